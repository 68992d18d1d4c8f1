//! Another user on the same node, who got to a name first or calls at a socket.

use crate::Machine;

/// Starts a command as the rank `$rank` of two on one node.
const RANK: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_NODEID=0 \
                    SLURM_STEP_TASKS_PER_NODE=2 SLURM_PROCID=$rank";

#[test]
fn the_collector_answers_and_measures_only_its_own_user() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        "build && hold='until [ -e end ]; do sleep 0.02; done'
         for rank in 0 1; do
             ann {RANK} ergscope run -q -o run.erg -- \
                 ./work anns \"env >env.$rank && mv env.$rank $rank && $hold\" &
         done
         await test -e 0 -a -e 1
         bob python3 /mnt/tests/knock.py
         ann python3 /mnt/tests/knock.py
         bob $(grep -E '^(ERGSCOPE_|LD_PRELOAD)' 0) ./work bobs
         memory=$(sed -nE 's|^ERGSCOPE_TIMERS=([0-9]+):([0-9]+):.*|/proc/\\1/fd/\\2|p' 0)
         ann test -r $memory && ! bob test -r $memory && echo private
         touch end && wait"
    ));
    let (refuses, answers) = (
        ["door refuses", "desk refuses", "lobby refuses"],
        ["door answers", "desk answers", "lobby answers"],
    );
    output.assert_prints(&[&refuses[..], &answers, &["private"]].concat());
    let report = machine.report("run.erg");
    assert_eq!(report.visits("anns"), 2);
    assert!(report.find_region("bobs").is_none());
}

#[test]
fn ranks_are_measured_though_another_user_holds_the_names_of_their_socket() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"build
        job() {{
            rm -rf 0 1 run.erg
            for rank in 0 1; do
                ann {RANK} ergscope run -q -o run.erg -- ./work step \
                    "touch $rank; until [ -e 0 -a -e 1 ]; do sleep 0.02; done; $1" &
                ranks[rank]=$!
            done
            wait ${{ranks[0]}} && wait ${{ranks[1]}} && ls run.erg | grep -c ergs
        }}
        hold() {{
            exec {{held}}< <(sleep 200 | bob python3 /mnt/tests/squat.py "$@")
            read -ru $held
        }}
        job 'grep -om1 "ergscope-job-[0-9a-f]*" /proc/net/unix >name' && name=$(<name)
        hold $name-0 $name-1
        job : && mv run.erg shared.erg
        hold $name-2 $name-3!
        job :"#
    ));
    output.assert_prints(&["1", "1", "2"]);
    for run in ["shared.erg", "run.erg"] {
        let report = machine.report(run);
        assert_eq!(report.visits("step"), 2);
        assert_eq!(report["run"]["complete"], true);
    }
}

#[test]
fn a_temporary_run_is_private_and_steps_round_a_name_that_is_taken() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"build && umask 0
        job() {{
            for rank in 0 1; do
                ann {RANK} CALI_CONFIG=runtime-report,output=report ./work step \
                    'stat -c "%u %a %n" /tmp/.ergscope-temporary-*' >seen.$rank &
            done
            wait && await all_have_ended
        }}
        job && taken=$(cut -d' ' -f3 seen.0) && bob mkdir $taken && rm report*
        job && cut -d' ' -f1,2 seen.0 | sort
        grep -l step report && find /tmp -mindepth 1 ! -path $taken"#
    ));
    output.assert_prints(&["40001 700", "40002 777", "report"]);
}

#[test]
fn what_another_user_has_planted_in_an_open_folder_is_not_followed() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(
        r#"build && ann ergscope run -q -o run.erg -- ./work step
        ann sh -c 'echo precious >thesis' && home=$PWD && cd /tmp
        bob ln -s $home/thesis file && bob ln -s $home/run.erg link && bob mkdir -m 777 folder
        before=$(cksum $home/thesis $home/run.erg/*)
        refused() { ann "$@" 2>&1 | grep -c 'another user has made' || true; }
        refused ergscope export $home/run.erg --to folded --force -o file
        refused ergscope export $home/run.erg --to parquet --shard 0/1 -o folder
        refused ergscope report $home/run.erg --shard 0/1 -o folder
        refused ergscope run --force -o link/ -- true
        refused ergscope run -o folder -- true
        refused CALI_CONFIG=runtime-report,output=file $home/work step
        refused CALI_CONFIG=spot,output=file $home/work step
        bob sh -c "printf 'output = $home/run.erg\nforce = on\n' >ergscope.toml"
        ann ergscope run -q -- true
        [ "$before" = "$(cksum $home/thesis $home/run.erg/*)" ] && echo untouched
        ls -A folder"#,
    );
    let output = output.assert_prints(&["1", "1", "1", "1", "1", "1", "1", "untouched"]);
    output.assert_tells(&["ignoring ergscope.toml, which another user has put here"]);
}
