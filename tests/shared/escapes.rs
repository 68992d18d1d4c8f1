//! Nothing in an input, or in a folder that came from elsewhere, leads a write out of the output.

use crate::Machine;

/// Works deep in Ann's home. `outside` describes all that she can write but `out`, and `same` says
/// whether that is as at the last `note`.
const WATCH: &str = r#"build && ann mkdir -p a/b/c/out && mv work a/b/c && cd a/b/c
outside() {
    find /mnt/home /tmp /var/tmp /dev/shm \( -path "$PWD/out" -o -name .cache \) -prune \
        -o -type d -print -o -printf '%p %s %T@\n' | sort
}
note() { noted=$(outside); }
same() { await all_have_ended && diff <(echo "$noted") <(outside) && echo same; }"#;

#[test]
fn names_of_hosts_regions_and_archive_members_stay_names() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"{WATCH}
        name=/../../../../escaped && note
        echo $name >/proc/sys/kernel/hostname
        ann ergscope run -q -o out/run.erg -- ./work $name
        ann ergscope export out/run.erg --to otf2 -o out/in.otf2
        for format in cali json-split cubex chrome; do
            ann ergscope export out/run.erg --to $format -o out/in.$format
        done
        for member in ../../escaped /tmp/escaped; do
            tar -rPf out/in.cubex --transform "s|.*|$member|" /mnt/tests/work.c
        done
        for input in out/run.erg out/in.{{otf2,cali,json-split,cubex,chrome}}; do
            ann ergscope report $input --view flat --csv | grep -c $name
            for format in parquet cubex folded; do
                ann ergscope export $input --to $format -o $input.$format
            done
            ann ergscope view $input -o $input.html
        done
        ann ergscope export out/in.otf2 --to otf2 -o out/again
        ann ergscope export out/run.erg --to perfetto -o out/run.pftrace
        ann ergscope export out/run.erg --to parquet --shard 0/1 -o out/shards
        ann ergscope report out/run.erg --shard 0/1 -o out/sums
        ls out/run.erg out/shards/nodes -1 | grep escaped
        same"#
    ));
    let files = [
        "node-_____________escaped.ergs",
        "node=%2F..%2F..%2F..%2F..%2Fescaped",
    ];
    output.assert_prints(&[&["1"; 6][..], &files, &["same"]].concat());
}

#[test]
fn metadata_fills_in_one_part_of_the_name_of_an_output_of_caliper() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"{WATCH}
        note && cd out
        for case in .. ../../x ''; do
            for name in %case%/report %case%%unset%/tmp/report; do
                ann CALI_CONFIG=runtime-report,output=$name ../work "$case"
            done
        done
        find . -type f | LC_ALL=C sort
        cd .. && same"#
    ));
    output.assert_prints(&[
        "./.._.._x/report",
        "./.._.._x/tmp/report",
        "./_../report",
        "./_../tmp/report",
        "./_/report",
        "./_/tmp/report",
        "same",
    ]);
}

#[test]
fn an_experiment_of_score_p_has_only_its_usual_files() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"{WATCH}
        name=/../../../escaped && echo $name >/proc/sys/kernel/hostname
        ann "$(ann ergscope config --prefix)/bin/scorep" --user --nocompiler \
            cc /mnt/tests/scored.c -o scored
        note
        ann SCOREP_EXPERIMENT_DIRECTORY=out/experiment SCOREP_ENABLE_TRACING=1 \
            SCOREP_MACHINE_NAME=$name ./scored $name
        ann ergscope report out/experiment/traces.otf2 --view flat --csv | grep -c $name
        find out -name '*escaped*'
        same"#
    ));
    output.assert_prints(&["1", "same"]);
}

#[test]
fn links_in_a_folder_that_is_written_again_are_not_followed() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"{WATCH}
        ann ergscope run -q -o other.erg -- ./work step && other=$PWD/other.erg
        ann ergscope export other.erg --to parquet --shard 0/2 -o out/tables
        note && cd out
        for launcher in '' 'SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2'; do
            rm -rf run.erg && ann cp -r $other run.erg
            ann ln -s $other run.erg/open && ann ln -s $other/run.json run.erg/running.json
            ann $launcher ergscope run -q --force -o run.erg -- false || echo $?
        done
        ann mkdir repeats && ann ln -s $other repeats/repeat-002.erg
        ann ergscope run --force --repeat 2 -o repeats -- true || echo $?
        rm -r tables/nodes && ann ln -s $other tables/nodes
        ann ergscope export $other --to parquet --shard 0/2 --force -o tables || echo $?
        cd .. && same"#
    ));
    let output = output.assert_prints(&["1", "1", "125", "2", "same"]);
    output.assert_tells(&["repeat-002.erg\" is a link", "nodes\" is a link"]);
}
