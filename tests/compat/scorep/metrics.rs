//! Metric plug-ins, PAPI's events and `getrusage`, in the trace and in the profile.

use serde_json::Value;

use super::{assert_has, report, site, values};
use crate::oracles::Oracles;
use crate::support::{number, repository};

#[test]
fn plug_ins_of_every_kind_and_counters_reach_both_outputs() {
    let Some(oracles) = Oracles::find() else {
        return;
    };
    let site = site();
    let run = site.shell(
        "gcc -shared -fPIC -Wall -Wextra -Werror $(scorep-config --cppflags) plugins.c -o libstrict.so &&
         for name in optional eager late nameless; do cp libstrict.so lib$name.so; done &&
         scorep-gcc -pthread threads.c -o app &&
         export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH SCOREP_EXPERIMENT_DIRECTORY=out SCOREP_ENABLE_TRACING=true &&
         SCOREP_METRIC_PLUGINS=strict,optional,eager,late,absent,nameless SCOREP_METRIC_LATE=watts \
         SCOREP_METRIC_STRICT='reads;unknown;refused' SCOREP_METRIC_STRICT_SEP=';' \
         SCOREP_METRIC_OPTIONAL=seven SCOREP_METRIC_EAGER=batches SCOREP_METRIC_RUSAGE=ru_minflt \
         SCOREP_METRIC_PAPI=perf::PAGE-FAULTS,rapl:::PACKAGE_ENERGY:PACKAGE0,PAPI_TOT_INZ ./app",
    );
    assert_eq!(run.stdout, "finalized\n".repeat(4));
    assert_has(
        &run.stderr,
        &[
            "absent was not loaded: libabsent.so",
            "nameless was not loaded: it has no SCOREP_METRIC_PLUGIN_ENTRY",
            "strict gave no new metric for unknown",
            "strict could not start refused",
            "PAPI_TOT_INZ cannot be counted: no preset has this name; did you mean PAPI_TOT_INS?",
        ],
    );
    assert_eq!(run.stderr.matches("PAPI_TOT_INZ").count(), 1);

    let printed = site.shell("otf2-print -A out/traces.otf2").stdout;
    let only_values = |metric| Vec::from_iter(values(&printed, metric).into_iter().map(|it| it.1));
    assert_eq!(only_values("watts"), [1.0, 2.0, 3.0, 4.0, 5.0]);
    // Two of the three 10 ms sleeps lie between the first value and the last.
    let watts = values(&printed, "watts");
    assert!(watts[4].0 - watts[0].0 > 19_000_000, "{watts:?}");
    assert_eq!(
        (only_values("seven"), only_values("batches").len()),
        (vec![7.0], 10)
    );
    assert_eq!(
        [
            values(&printed, "reads").len(),
            values(&printed, "perf::PAGE-FAULTS").len()
        ],
        [14; 2]
    );

    let read = oracles.ask(
        &site.scratch,
        "profiles.py",
        &["pycubexr out/profile.cubex"],
    );
    let sum = |region: &str, metric: &str| -> f64 {
        let is_region = |row: &&Value| row["path"].as_array().unwrap().last().unwrap() == region;
        let rows = read[0]["paths"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_region);
        rows.map(|row| number(&row[metric])).sum()
    };
    assert_eq!(
        [
            sum("touch", "reads"),
            sum("outer", "reads"),
            sum("outer", "reads (inc)")
        ],
        [3.0, 6.0, 9.0]
    );
    for faults in ["ru_minflt", "perf::PAGE-FAULTS"] {
        assert!(
            (900.0..1000.0).contains(&sum("touch", faults)),
            "{faults}: {read}"
        );
    }
    assert!(sum("main", "rapl:::PACKAGE_ENERGY:PACKAGE0 (inc)") >= 0.0);
    let anchor = site.shell("tar xOf out/profile.cubex anchor.xml").stdout;
    assert_has(
        &anchor,
        &[r#"key="values:watts" value="count=5 min=1 mean=3 max=5""#],
    );
}

#[test]
fn a_program_s_own_use_of_papi_is_kept_apart() {
    let site = site();
    site.shell(
        r#"scorep-gcc -I"$PROGRAMS/papi" own_papi.c -o app -lpapi &&
           SCOREP_METRIC_PAPI=faults SCOREP_ENABLE_TRACING=true SCOREP_EXPERIMENT_DIRECTORY=out ./app"#,
    );
    let faults = number(&report(&site, "out/traces.otf2").region("touch")["counters"]["faults"]);
    assert!((600.0..700.0).contains(&faults), "{faults}");
}

#[test]
fn a_gpu_s_counter_is_read_at_each_enter_and_exit() {
    let Some(_) = Oracles::find() else { return };
    let (site, tests) = (site(), repository("tests"));
    let run = site.shell(&format!(
        "mkdir sys/class/kfd && {tests:?}/rocprofiler/mock/build.sh rocm 1 0 &&
         scorep-gcc -I{tests:?} -DMAJOR=1 -DMINOR=0 waves.c -Lrocm/lib -Wl,-rpath,$PWD/rocm/lib -lamdhip64 -o app &&
         ROCM_PATH=$PWD/rocm SCOREP_METRIC_PAPI=rocm:::SQ_WAVES:device=0 SCOREP_ENABLE_TRACING=true \
         SCOREP_EXPERIMENT_DIRECTORY=out ./app"
    ));
    let trace = report(&site, "out/traces.otf2");
    let waves = |name| &trace.region(name)["counters"]["rocm:::SQ_WAVES:device=0"];
    assert_eq!(
        ["small", "large", "main"].map(waves),
        [80, 1000, 1080],
        "{}",
        run.stderr
    );
    assert_eq!(trace.visits("solve"), 3);
}
