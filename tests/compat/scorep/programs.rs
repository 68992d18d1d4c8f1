//! A wrapped program that runs by itself, and its experiment directory.

use serde_json::json;

use super::{assert_has, entries, report, site};
use crate::oracles::Oracles;
use crate::site::Site;
use crate::support::number;

#[test]
fn a_c_program_writes_a_trace_and_a_profile_where_it_started() {
    let Some(_) = Oracles::find() else { return };
    let site = site();
    let run = site.try_shell(
        "scorep --user gcc -O2 -Wall -Wextra -Werror app.c -o app && mkdir elsewhere &&
         SCOREP_ENABLE_TRACING=1 SCOREP_EXPERIMENT_DIRECTORY=runs/a SCOREP_MACHINE_NAME=big ./app elsewhere",
    );
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (3, "1 0\n", ""));
    let listed = site.shell("ls -A elsewhere runs runs/a | xargs").stdout;
    assert_eq!(
        listed,
        "elsewhere: runs: a runs/a: MANIFEST.md profile.cubex scorep.cfg traces traces.def traces.otf2\n"
    );
    for file in ["runs/a/profile.cubex", "runs/a/traces.otf2"] {
        let read = report(&site, file);
        let visits = ["global", "sweep", "tiny", "io 1"].map(|name| read.visits(name));
        assert_eq!(visits, [1, 4, 4000, 1], "{file}");
        assert!(number(&read.path("main/global/solve/sweep/native")["energy_j"]) > 0.0);
    }
    let trace = report(&site, "runs/a/traces.otf2");
    assert_eq!(trace["marks"], json!([{"name": "solver=cg", "count": 4}]));
    let printed = site.shell("otf2-print -A runs/a/traces.otf2").stdout;
    assert_eq!(entries(&printed, "sweep\""), 4);
    assert_has(&printed, &["Name: \"big\"", "Unit: \"Mcell\""]);
    let steps = super::values(&printed, "step").into_iter().map(|it| it.1);
    assert_eq!(Vec::from_iter(steps), [0.0, 1.0, 2.0, 3.0]);
}

#[test]
fn annotations_nest_under_ergscope_run_and_vanish_without_user() {
    let site = site();
    site.shell("scorep --user --nocompiler gcc app.c -o app && ergscope run -o run.erg -- ./app");
    assert_eq!(
        report(&site, "run.erg").path("global/sweep/native")["visits"],
        4
    );
    let plain = site.shell(
        "rm -r scorep-2* && scorep-gcc -Wall -Werror app.c -o app &&
         SCOREP_ENABLE_PROFILING=false ./app && ! ls -d scorep-* && ./app && mv scorep-2* default",
    );
    assert_eq!(plain.stdout, "0 0\n0 0\n");
    let profile = report(&site, "default/profile.cubex");
    assert_eq!(
        (profile.find_region("sweep"), profile.visits("solve")),
        (None, 5)
    );
    assert!(!site.path("default/traces.otf2").exists());
}

#[test]
fn scopes_end_with_an_exception_and_missing_macros_are_named() {
    let site = site();
    let run = site.shell(
        "scorep --user --nocompiler g++ -Wall -Wextra -Werror app.cpp -o app &&
         SCOREP_EXPERIMENT_DIRECTORY=out ./app",
    );
    let profile = report(&site, "out/profile.cubex");
    assert_eq!(
        profile.paths(),
        ["main", "main/direct", "main/direct/named", "main/scope"]
    );
    assert_eq!(profile.visits("scope"), 3);
    assert_has(
        &run.stderr,
        &["SCOREP_USER_REWIND_", "SCOREP_USER_CARTESIAN_TOPOLOGY_"],
    );
    assert_eq!(run.stderr.lines().count(), 2, "{}", run.stderr);
}

#[test]
fn functions_of_a_library_in_an_unwrapped_program_get_a_warning_or_are_recorded() {
    let site = site();
    site.write("library.c", "void work(void) {}");
    site.write(
        "host.c",
        r#"#include <dlfcn.h>
           int main(void) { ((void (*)(void))dlsym(dlopen("./lib.so", RTLD_NOW), "work"))(); }"#,
    );
    site.shell("cc host.c -ldl -o host");
    for (option, launcher, warns) in [
        ("--nocompiler", "", false),
        ("", "", true),
        ("", "ergscope run -q --", false),
    ] {
        let run = site.shell(&format!(
            "scorep {option} gcc -shared -fPIC library.c -o lib.so
             SCOREP_EXPERIMENT_DIRECTORY=out {launcher} ./host"
        ));
        let has_warned = run.stderr.contains("a library that dlopen loaded");
        assert_eq!(has_warned, warns, "{option}{launcher}: {}", run.stderr);
    }
    assert_eq!(report(&site, "out/profile.cubex").visits("work"), 1);
}

#[test]
fn fortran_is_annotated_with_both_compilers() {
    let site = site();
    for compiler in ["gfortran", "flang"] {
        let run = site.shell(&format!(
            "SCOREP_WRAPPER_INSTRUMENTER_FLAGS='--user --nocompiler' scorep-{compiler} app.F90 -o app &&
             SCOREP_ENABLE_TRACING=yes SCOREP_EXPERIMENT_DIRECTORY={compiler} ./app"
        ));
        assert_eq!(run.stdout, "1\n");
        site.write(
            "fixed.F",
            "#include \"scorep/SCOREP_User.inc\"\n      SCOREP_RECORDING_ON()\n      end\n",
        );
        site.shell(&format!(
            "scorep-{compiler} -DSCOREP_USER_ENABLE -fsyntax-only fixed.F"
        ));
        let trace = report(&site, &format!("{compiler}/traces.otf2"));
        assert_eq!(trace.path("whole/loop/by name")["visits"], 3);
        assert_eq!(trace["marks"], json!([{"name": "solver=cg", "count": 3}]));
        assert_eq!(
            (&trace["metrics"][0]["name"], &trace["metrics"][0]["sum"]),
            (&json!("cells"), &json!(21.0))
        );
    }
}

#[test]
fn ranks_share_one_experiment() {
    let Some(site) = Site::with_mpi("mpich") else {
        return;
    };
    site.shell(
        r#"scorep $MPICC "$PROGRAMS/scorep/ranks.c" -o ranks &&
           SCOREP_ENABLE_TRACING=true $MPIRUN -np 3 ./ranks && mv scorep-2* out"#,
    );
    let trace = report(&site, "out/traces.otf2");
    assert_eq!(
        (&trace["run"]["ranks"], &trace["mpi"]["messages"]),
        (&json!(3), &json!(1))
    );
    assert_eq!(report(&site, "out/profile.cubex").visits("work"), 6);
    let table = super::commands::rows(&site.shell("scorep-score -r out/profile.cubex").stdout);
    assert_has(
        &table,
        &[
            "USR 78 6 work\n",
            "COM 26 3 exchange\n",
            "MPI 26 1 MPI_Send\n",
        ],
    );
}

#[test]
fn nothing_in_an_experiment_directory_is_lost() {
    let site = site();
    let run = |variables: &str| {
        site.shell(&format!("SCOREP_EXPERIMENT_DIRECTORY={variables} ./app"))
            .stderr
    };
    let files = |pattern: &str| site.shell(&format!("ls -d {pattern} | wc -l")).stdout;
    site.shell("echo 'int main() {}' > empty.c && scorep-gcc empty.c -o app");
    site.shell("mkdir mine && echo notes > mine/notes && echo mine > MANIFEST.md");

    assert_eq!(run("mine"), "");
    assert_eq!(files("mine/notes mine/profile.cubex"), "2\n");
    assert_eq!(run("mine/"), "");
    assert_eq!(
        files("mine-2*/notes mine-2*/profile.cubex mine/profile.cubex"),
        "3\n"
    );

    site.write("mine/notes", "later");
    assert_has(
        &run("mine SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY=false"),
        &["the new one is in"],
    );
    assert_eq!(files("mine/notes mine-2*/profile.cubex"), "3\n");

    assert_has(&run("."), &["the new one is in"]);
    assert_has(&run("empty.c/out"), &["cannot write", "goes to"]);
    assert_has(&run("empty.c"), &["the new one is in"]);
    assert_eq!(
        files("scorep-2*/profile.cubex empty.c-2*/profile.cubex"),
        "3\n"
    );
    assert_eq!(
        [site.read("MANIFEST.md"), site.read("empty.c")],
        ["mine\n", "int main() {}\n"]
    );
    assert_eq!(site.shell("find . -name '.scorep-*'").stdout, "");
}

#[test]
fn settings_that_are_not_followed_are_named_in_one_warning() {
    let site = site();
    site.shell("echo 'int main() {}' > empty.c && scorep-gcc empty.c -o app");
    let run = site.shell(
        "SCOREP_ENABLE_TRACNG=true SCOREP_MEMORY_RECORDING=true SCOREP_IO_POSIX=no SCOREP_TOTAL_MEMORY=4G \
         SCOREP_HIP_ENABLE=yes,kernal SCOREP_ROOT=/opt SCOREP_VERBOSE=maybe \
         SCOREP_EXPERIMENT_DIR=a SCOREP_METRIC_RUSAGE=ru_utiem SCOREP_KOKKOS_ENABLE=regions,malloc ./app",
    );
    assert_eq!(
        run.stderr,
        "ergscope: Score-P: not supported, and ignored: \
         SCOREP_ENABLE_TRACNG (unknown; did you mean SCOREP_ENABLE_TRACING?), \
         SCOREP_EXPERIMENT_DIR (unknown; did you mean SCOREP_EXPERIMENT_DIRECTORY?), \
         SCOREP_VERBOSE=maybe (taken as false; give true or false), SCOREP_MEMORY_RECORDING=true, \
         ru_utiem in SCOREP_METRIC_RUSAGE (unknown; did you mean ru_utime?), \
         kernal in SCOREP_HIP_ENABLE (unknown; did you mean kernel?), malloc in SCOREP_KOKKOS_ENABLE\n"
    );
    site.write("bad.filter", "EXCLUDE main\n");
    let run = site
        .shell("rm -r scorep-2* && SCOREP_FILTERING_FILE=bad.filter ./app && ! ls -d scorep-2*");
    assert_has(&run.stderr, &["bad.filter", "line 1", "not measured"]);
}
