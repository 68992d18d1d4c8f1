//! Follows the advice of `doctor`, with the stand-in for container engines in `engine.sh`.

use std::collections::BTreeMap;

use crate::Machine;
use crate::support::{Report, number, sensor};

/// `paste ENGINE PLACE PROGRAM` runs the command that `doctor` gives, in `work.d`.
const PASTE: &str = r##"build && ann mkdir -p work.d && mv work work.d && cd work.d
advice() {
    ann ergscope doctor --container $1 | sed -n "/^# $1, with ergscope $2/,/^$/{s|PROGRAM|$3|;p}"
}
paste() { ann ERGSCOPE_QUIET=1 ${options:-} bash -ec "$(advice "$@")"; }
keep() { mv ergscope-*.erg $1.erg; }"##;

const ENGINES: [&str; 3] = ["apptainer", "podman", "docker"];

/// Regions, joules, and samples that have names and lie under their regions.
#[track_caller]
fn assert_is_full(report: &Report) {
    assert_eq!(report["run"]["complete"], true);
    assert_eq!(report.warnings("not_measured"), [""; 0]);
    let watts = number(&report["energy"]["total_j"]) / number(&report["run"]["wall_s"]);
    assert!(watts > 0.5 * sensor::WATTS, "{watts} W");
    let (mut outermost, mut burnt_in) = ("", BTreeMap::<_, f64>::new());
    for row in report["sampling"]["tree"].as_array().unwrap() {
        if row["depth"] == 0 {
            outermost = row["name"].as_str().unwrap();
        } else if row["name"] == "burn" {
            *burnt_in.entry(outermost).or_default() += number(&row["total_s"]);
        }
    }
    for region in ["parent", "thread", "child"] {
        assert_eq!(report.visits(region), 1);
        assert!(burnt_in.get(region) > Some(&0.12), "{region}: {burnt_in:?}");
    }
}

#[test]
fn ergscope_measures_inside_a_container() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let each = ENGINES.map(|it| format!("paste {it} inside './work burn' && keep {it}"));
    machine.shell(&format!("{PASTE}\n{}", each.join("\n")));
    for engine in ENGINES {
        assert_is_full(&machine.report(&format!("work.d/{engine}.erg")));
    }
}

#[test]
fn ergscope_measures_a_container_from_outside() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        "{PASTE}
         paste apptainer outside './work burn' && keep apptainer
         paste podman outside './work burn' && keep podman
         options=ERGSCOPE_SAMPLER=timer paste docker outside './work burn' && keep docker
         paste apptainer outside 'env CALI_CONFIG=runtime-report,output=report ./work step'
         grep -c ^step report && keep caliper
         cp /mnt/tests/spin.py . && paste podman outside 'python3 spin.py' && keep python"
    ));
    output.assert_prints(&["1"]);
    let python = machine.report("work.d/python.erg");
    let mut functions = python["samples"].as_array().unwrap().iter();
    assert!(functions.any(|it| it["function"] == "spin"));
    for engine in ENGINES {
        assert_is_full(&machine.report(&format!("work.d/{engine}.erg")));
    }
}

#[test]
fn doctor_in_a_container_names_what_that_lacks() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let output = machine.shell(&format!(
        r#"{PASTE}
        rows() {{ awk '$1 == "container" || $1 == "rapl" {{ print $1, $2 }}'; }}
        bare='docker run --volume /mnt/bin:/mnt/bin'
        ann $bare IMAGE /mnt/bin/ergscope doctor >said && rows <said
        flags=$(grep -o '`--volume /sys[^`]*' said | tr -d '`')
        ann $bare $flags IMAGE /mnt/bin/ergscope doctor | rows
        outside=$(advice docker outside '/mnt/bin/ergscope doctor')
        ann bash -ec "$outside" | grep -o 'command is .* reach'
        ann bash -ec "${{outside/--network host/}}" | grep -oE "command is .* reach|host's network""#
    ));
    output.assert_prints(&[
        "container disabled",
        "rapl disabled",
        "container enabled",
        "rapl enabled",
        "command is in reach",
        "command is out of reach",
        "host's network",
    ]);
}

#[test]
fn ranks_in_containers_of_their_own_give_one_run() {
    let Some(machine) = Machine::new() else {
        return;
    };
    machine.shell(&format!(
        r#"{PASTE}
        for rank in 0 1; do
            for variable in JOB_ID=7 STEP_ID=0 STEP_NUM_TASKS=2 PROCID=$rank; do
                options+=" APPTAINERENV_SLURM_$variable"
            done
            paste apptainer inside "./work step 'touch $rank; until [ -e 0 -a -e 1 ]; do sleep 0.02; done'" &
            ranks[rank]=$!
        done
        wait ${{ranks[0]}} && wait ${{ranks[1]}} && keep job"#
    ));
    let report = machine.report("work.d/job.erg");
    assert_eq!(report.visits("step"), 2);
    assert_eq!(report["run"]["ranks"], 2);
    assert_eq!(report["run"]["complete"], true);
}
