//! Programs that are annotated for Caliper, built and run as their users do.

use serde_json::json;

use crate::site::Site;
use crate::support::Report;

const STRICT: &str = "-Wall -Wextra -Werror -pedantic";

fn built(compiler: &str, source: &str, flags: &str) -> Site {
    let site = Site::new();
    site.shell(&format!(
        "{compiler} $PROGRAMS/caliper/{source} -lcaliper {flags} -o app"
    ));
    site
}

/// Each row of a report: its indented name, and its figure under `column` as an integer.
fn rows(report: &str, column: &str) -> Vec<String> {
    let mut lines = report.lines().skip_while(|line| !line.starts_with("Path"));
    let header = lines
        .next()
        .unwrap_or_else(|| panic!("no report in {report:?}"));
    let end = header.find(column).unwrap() + column.len();
    let row = |line: &str| {
        let name = line.split_whitespace().next().unwrap();
        let figure = line[..end].rsplit(' ').next().unwrap();
        format!("{}{name} {figure}", &line[..line.find(name).unwrap()])
    };
    let is_row = |line: &&str| !line.starts_with("Path") && !line.starts_with("ergscope:");
    lines.take_while(is_row).map(row).collect()
}

fn calls(report: &str) -> Vec<String> {
    rows(report, "Calls (total)")
}

#[test]
fn c_annotations_reach_every_kind_of_output() {
    let site = built("cc -std=c99", "marks.c", STRICT);
    let seen = "in step: region=step iteration#steps=2 loop=steps phase=solve region=main";
    let dormant = site.shell("./app; test \"$(ls)\" = \"$(./app > /dev/null; ls)\"");
    assert_eq!((&*dormant.stdout, &*dormant.stderr), (seen, ""));

    site.shell("ergscope run -o run.erg -- ./app");
    let run = Report(site.report("run.erg"));
    run.assert_clean();
    assert_eq!(run.path("main/solve/steps/step")["visits"], 3);
    assert_eq!(run.path("main/solve/second")["visits"], 1);
    assert_eq!(run.visits("mode=fast"), 1);
    let metadata = &run.0["run"]["metadata"];
    let globals = json!([metadata["size"], metadata["case"], metadata["dt"]]);
    assert_eq!(globals, json!(["-4", "big one", "0.25"]));

    let tree = [
        "main 1",
        "  solve 1",
        "    steps 1",
        "      step 3",
        "    first 1",
        "    second 1",
    ];
    let config = "runtime-report,region.count,print.metadata";
    for command in [
        format!("CALI_CONFIG={config} ./app"),
        format!("./app {config}"),
    ] {
        let output = site.shell(&command);
        assert_eq!(output.stdout, seen);
        assert_eq!(calls(&output.stderr), tree, "{command}");
        let has_size = |line: &str| line.split_whitespace().eq(["size", ":", "-4"]);
        assert!(output.stderr.lines().any(has_size), "{}", output.stderr);
    }

    site.write(
        "caliper.config",
        "# [mine]\r\nCALI_SERVICES_ENABLE=event:trace:timer:recorder\r\n",
    );
    site.shell("CALI_CONFIG_PROFILE=mine CALI_RECORDER_FILENAME=%case%.cali ./app");
    assert_eq!(Report(site.report("big one.cali")).visits("step"), 3);
    assert_eq!(site.leftovers(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn phases_keep_their_attribute_on_the_hot_path() {
    let site = built("cc", "phases.c", STRICT);
    let report = site.shell("CALI_CONFIG=runtime-report,region.count,level=phase ./app");
    assert_eq!(calls(&report.stderr), ["many 5000", "a 2", "b 1"]);
    assert_eq!(report.stdout, "last\n");
}

#[test]
fn wrong_settings_are_named_once_and_the_program_runs_on() {
    let mut site = built("cc", "marks.c", "");
    // So short a run would warn of its joules.
    site.set("ERGSCOPE_SYSFS", site.path("tmp"));
    for (command, message) in [
        (
            "CALI_CONFIG=runtime-reprot ./app",
            "== CALIPER: CALI_CONFIG: error: Unknown config or parameter: runtime-reprot \
             (did you mean runtime-report?)",
        ),
        (
            "CALI_CONFIG='spot(io.bytes,output=s.cali),nvtx' CALI_PAPI_COUNTERS=x ./app",
            "ergscope: Caliper: not supported, and ignored: io.bytes, nvtx, CALI_PAPI_COUNTERS",
        ),
        (
            "CALI_CONFIG=spot,adiak.import_categories=3,output=a.cali CALI_REPORT_APPEND=maybe ./app",
            "ergscope: Caliper: not supported, and ignored: adiak.import_categories, \
             CALI_REPORT_APPEND=maybe (give true or false)",
        ),
        (
            "CALI_CONFIG=sample-report,sample.frequency=0 ./app",
            "== CALIPER: CALI_CONFIG: error: Invalid value \"0\" for sample.frequency",
        ),
        (
            "CALI_CONFIG=spot,level=phsae ./app",
            "ergscope: spot: level=phsae: give phase, or a number from 0 to 7",
        ),
        (
            "CALI_CONFIG=profile.mpi ./app",
            "ergscope: Caliper: not supported, and ignored: CALI_CONFIG=profile.mpi \
             (add a config, such as runtime-report)",
        ),
        (
            "CALI_CONFGI=spot ./app",
            "ergscope: Caliper: not supported, and ignored: CALI_CONFGI (did you mean CALI_CONFIG?)",
        ),
    ] {
        let output = site.shell(command);
        assert!(output.stdout.starts_with("in step"));
        assert_eq!(output.stderr, format!("{message}\n"));
    }
    assert_eq!(Report(site.report("s.cali")).visits("step"), 3);
    let output = site.shell("./app 'spot(outptu=x)'");
    assert!((output.stdout).starts_with("Unknown option: outptu (did you mean output?)\n"));
    assert_eq!(output.stderr, "");
}

#[test]
fn guards_nest_with_other_annotations() {
    let flags = format!("{STRICT} -lergscope -pthread");
    let site = built("c++ -std=c++11", "guards.cpp", &flags);
    site.shell("./app; ergscope run -o run.erg -- ./app");
    let run = Report(site.report("run.erg"));
    assert!(
        run.warnings("region_mismatch").is_empty() && run.warnings("region_left_open").is_empty()
    );
    let own = "main/steps/a_function_whose_name_is_longer_than_most/own";
    for (path, visits) in [
        (&*format!("{own}/odd"), 1500),
        ("main/outer/inner", 1),
        ("worker", 1),
    ] {
        assert_eq!(run.path(path)["visits"], visits, "{path}");
    }
    assert_eq!(run.visits("handover"), 1);
    assert_eq!(run.0["run"]["metadata"]["cells"], "1099511627776");
}

#[test]
fn ascents_three_settings_work_each_time_that_it_is_opened() {
    let site = built("c++", "ascent.cpp", "");
    let output = site.shell("./app runtime-report,region.count event,trace,timer,recorder out.txt");
    // The services go on recording while the manager is stopped.
    let told = Vec::from_iter(output.stderr.lines().filter(|it| it.contains("Caliper")));
    assert!(
        matches!(told[..], [only] if only.contains("between a stop and the next start")),
        "{told:?}"
    );
    let reports = site.read("out.txt");
    assert_eq!(calls(&reports)[0], "first_session 2");
    assert_eq!(
        calls(&reports[reports.rfind("Path").unwrap()..])[0],
        "second_session 2"
    );
    let trace = site.shell("ls *.cali").stdout;
    assert_eq!(Report(site.report(trace.trim())).visits("while_stopped"), 2);

    let alone = site.shell("./app runtime-report,region.count '' ''").stderr;
    assert_eq!(calls(&alone), ["first_session 2"]);
    assert!(!alone.contains("Caliper"), "{alone}");
    assert_eq!(
        calls(&alone[alone.rfind("Path").unwrap()..]),
        ["second_session 2"]
    );
    let unchecked = site.shell("./app sopt '' ''").stderr;
    assert!(
        unchecked.ends_with("parameter: sopt (did you mean spot?)\n"),
        "{unchecked}"
    );
}

#[test]
fn fortran_builds_with_plain_flags_and_with_cmake() {
    let flags = "$(pkg-config --cflags --libs caliper)";
    let site = built("gfortran", "marks.f90", flags);
    site.shell("cmake -S $PROGRAMS/caliper -B build && cmake --build build");
    site.shell("gfortran $PROGRAMS/caliper/marks.f90 $(ergscope config --cflags --libs) -lcaliper");
    for program in ["./app", "build/in_fortran", "./a.out"] {
        let output = site.shell(&format!("{program} runtime-report,region.count,foo"));
        assert!(output.stdout.contains("Unknown config or parameter: foo\n"));
        let report = output
            .stdout
            .replace("Unknown config or parameter: foo\n", "");
        assert_eq!(
            calls(&report),
            ["main 1", "  solve 1", "    steps 1", "      step 3"]
        );
    }
    let bare = site.shell("eval \"$(ergscope env --undo)\"; CALI_CONFIG=runtime-report build/in_c");
    assert!(bare.stderr.contains("second"), "{}", bare.stderr);
}

#[test]
fn fortran_classes_work_and_do_no_harm_in_a_program_from_calipers_own_module() {
    let flags = "$(pkg-config --cflags --libs caliper)";
    let site = built("gfortran", "classes.f90", flags);
    let ours = site.shell("CALI_CONFIG=runtime-report,region.count,level=phase ./app");
    assert_eq!(ours.stdout, "FT[Unknown config or parameter: foo]\n0.0\n");
    assert_eq!(calls(&ours.stderr), ["many 5000", "last 2"]);

    // Caliper's bindings can be overridden, and each type has two more.
    let theirs = site.shell(
        r#"sed 's/, non_overridable//; s/.*:: associated\(.*\)/&\nprocedure :: a\1\nprocedure :: b\1/' \
               "$(ergscope config --prefix)/include/caliper/fortran/caliper_mod.f90" > theirs.f90
           gfortran -shared -fPIC theirs.f90 -Wl,-soname,libcaliper.so.2 -o theirs.so
           gfortran $PROGRAMS/caliper/classes.f90 theirs.so -Wl,--allow-shlib-undefined -o old
           ./old"#,
    );
    assert_eq!(theirs.stdout, "FF[]\n0.0\n");
    let told = Vec::from_iter(theirs.stderr.lines());
    assert!(
        matches!(told[..], [only] if only.contains("class(…)") && only.contains("build it again")),
        "{told:?}"
    );
}

#[test]
fn ranks_give_one_report() {
    let Some(site) = Site::with_mpi("mpich") else {
        return;
    };
    site.shell("$MPICXX $PROGRAMS/caliper/ranks.cpp -lcaliper -o app");
    let config = "runtime-report,region.count,profile.mpi";
    let at_exit = site.shell(&format!("CALI_CONFIG={config} $MPIRUN -n 3 ./app"));
    let flushed = site.shell(&format!("$MPIRUN -n 3 ./app {config}"));
    let own = flushed.stderr;
    assert!(own.contains("region=work,sum#region.count=3\n"), "{own}");
    for report in [at_exit.stderr, flushed.stdout] {
        assert_eq!(report.matches("Path").count(), 1, "{report}");
        let mut rows = calls(&report);
        rows.retain(|row| !row.starts_with("MPI_"));
        assert_eq!(rows, ["work 6", "sync 3", "  MPI_Barrier 3"]);
    }
    assert_eq!(site.leftovers(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn processes_without_mpi_write_their_own_outputs_with_their_own_metadata() {
    let site = built("cc", "task.c", &format!("{STRICT} -ladiak"));
    site.shell(
        "export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_NODEID=0 \
                SLURM_STEP_TASKS_PER_NODE=2 SLURM_CLUSTER_NAME=$PWD
         mkfifo turn
         task() {
             export SLURM_PROCID=$1
             CALI_CONFIG=runtime-report,region.count,print.metadata,output=exit.$2 ./app $2 $3
         }
         task 0 first r & task 1 second w; wait $!",
    );
    for task in ["first", "second"] {
        for (occasion, stage) in [("flush", "early"), ("exit", "late")] {
            let report = site.read(&format!("{occasion}.{task}"));
            assert_eq!(calls(&report), [format!("{task} 1")]);
            for (key, value) in [("case", task), ("input", task), ("stage", stage)] {
                let states = |line: &str| line.split_whitespace().eq([key, ":", value]);
                assert!(report.lines().any(states), "{key} in\n{report}");
            }
        }
    }
    assert_eq!(site.leftovers(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_program_linked_with_another_libcaliper_is_measured_unless_it_needs_more() {
    let site = Site::new();
    let undo = "eval \"$(ergscope env --undo)\"; source=$PROGRAMS/caliper/foreign.cpp";
    site.shell(&format!(
        "{undo}
         c++ -DLIBRARY -shared -fPIC $source -Wl,-soname,libcaliper.so.2 -o libcaliper.so.2
         cc -shared -fPIC $PROGRAMS/caliper/foreign_adiak.c -o libadiak.so
         link=\"libcaliper.so.2 -Wl,--disable-new-dtags,-rpath,$PWD\"
         c++ -c $source; c++ foreign.o $link -L. -ladiak -o app
         c++ -DBEYOND $source $link -L. -ladiak -o beyond
         c++ -DFORTRAN_TYPE $source $link -L. -ladiak -o typed
         mkdir whole; cd whole
         c++ -DLIBRARY -shared -fPIC $source -xc $PROGRAMS/caliper/foreign_adiak.c \
             -Wl,-soname,libcaliper.so.2 -o libcaliper.so.2
         c++ ../foreign.o libcaliper.so.2 -Wl,-rpath,$PWD -o app"
    ));
    let output = site.shell(&format!("{undo}; ./app; ergscope run -o run.erg -- ./app"));
    assert_eq!(
        output.stdout,
        "theirs\n; \nUnknown config or parameter: foo; spot\n"
    );
    let run = Report(site.report("run.erg"));
    assert_eq!(run.visits("main"), 1);
    assert_eq!(run["run"]["metadata"]["sizes"], "[-4,7]");

    // The second has its Adiak inside its libcaliper.
    for (program, lacking) in [
        ("./beyond", "cali::beyond_ergscope()"),
        ("whole/app", "set_sizes"),
        ("./typed", "Fortran types"),
    ] {
        let output = site.shell(&format!("{undo}; ergscope run -- {program}"));
        assert_eq!(output.stdout, "theirs\n; \n");
        assert!(output.stderr.contains(lacking), "{}", output.stderr);
    }
}
