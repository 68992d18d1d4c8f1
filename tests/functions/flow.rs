//! The call tree stays right however functions are entered and left.

use crate::support::{Report, Scratch, succeed, text};
use crate::{COMPILERS, build, calls, cc, source};

fn each_build(case: &str, check: impl Fn(&Report)) {
    let scratch = Scratch::new();
    for program in calls() {
        println!("{}", program.display());
        check(&scratch.measure(&[], program, &[case]));
    }
}

#[test]
fn functions_are_regions_of_their_own_kind() {
    each_build("nested", |report| {
        let paths = ["main", "main/branch", "main/branch/leaf", "main/leaf"];
        assert_eq!(report.paths(), paths);
        assert_eq!(
            paths.map(|path| report.path(path)["visits"].clone()),
            [1, 3, 6, 1]
        );
        assert_eq!(report.region("leaf")["kind"], "function");
        assert_eq!(report.region("leaf")["throttled"], false);
        report.assert_clean();
    });
}

#[test]
fn a_call_after_longjmp_sits_under_its_real_caller() {
    each_build("jumps", |report| {
        let left = ["", "/first", "/first/second", "/first/second/third"];
        let mut paths = vec![
            "main".to_owned(),
            "main/after".into(),
            "main/jumper/roomy".into(),
        ];
        paths.extend(
            ["jumper", "looper"]
                .iter()
                .flat_map(|it| left.map(|rest| format!("main/{it}{rest}"))),
        );
        paths.sort();
        assert_eq!(report.paths(), paths);
        assert_eq!(report.visits("third"), 4);
        report.assert_clean();
    });
}

#[test]
fn exceptions_end_the_calls_that_they_leave_and_system_headers_stay_out() {
    let scratch = Scratch::new();
    for compiler in ["g++ -O2", "clang++-19 -O2", "clang++-19 -O0 -g0"] {
        let report = scratch.measure(&[], build(&scratch, compiler, "throws.cpp"), &[]);
        for (path, visits) in [
            ("app::outer(int)/app::inner(int)", 4),
            ("app::recover(char const*)", 2),
            (
                "app::dispatch(app::Handler**, int)/app::Refuses::handle()",
                3,
            ),
            (
                "app::dispatch(app::Handler**, int)/app::Accepts::handle()",
                2,
            ),
        ] {
            assert_eq!(
                report.path(&format!("main/{path}"))["visits"],
                visits,
                "{compiler}"
            );
        }
        assert_eq!(report.visits("sorting"), 1);
        let paths = report.paths().join("\n");
        assert!(
            !paths.contains("std::") && !paths.contains("__gnu"),
            "{compiler}: {paths}"
        );
        assert!(!paths.contains("ergscope::"), "{compiler}: {paths}");
        let is_inlined = compiler == "clang++-19 -O2";
        assert_eq!(
            report.find_region("app::Grid::at(int)").is_none(),
            is_inlined
        );
        report.assert_clean();
    }
}

#[test]
fn a_region_may_begin_in_one_function_and_end_in_another() {
    each_build("crossing", |report| {
        let visits = ["phase", "start_phase", "stop_phase"].map(|name| report.visits(name));
        assert_eq!(visits, [1; 3]);
        assert_eq!(report.path("main/phase/nap")["visits"], 1);
        assert_eq!(report.path("main/after")["visits"], 1);
        assert!(report.seconds("phase") >= report.seconds("nap"));
        report.assert_clean();
    });
}

#[test]
fn recursion_past_the_depth_limit_is_still_counted() {
    each_build("deep", |report| {
        assert_eq!(report.visits("descend"), 20_000);
        assert_eq!(report.path("main/after")["visits"], 1);
        assert_eq!(report["trust"]["dropped_events"], 0);
    });
}

#[test]
fn coroutines_keep_their_visits_and_leave_the_main_stack_right() {
    each_build("coroutines", |report| {
        let visits = ["leaf", "yields", "resumes"].map(|name| report.visits(name));
        assert_eq!(visits, [100, 100, 101]);
        assert_eq!(report.path("main/after")["visits"], 1);
        report.assert_clean();
    });
}

#[test]
fn signal_handlers_lose_no_visit_and_keep_errno() {
    let scratch = Scratch::new();
    for (program, throttle) in calls().iter().zip(["on", "off", "on"]) {
        let output = succeed(
            scratch
                .run(&["--throttle", throttle])
                .arg(program)
                .arg("signals"),
        );
        let report = scratch.report(&[]);
        let [branches, ticks] = ["branch", "in_handler"].map(|name| report.visits(name));
        assert_eq!(text(&output.stdout), format!("{branches} {ticks} 1\n"));
        assert_eq!(report.path("main/branch/leaf")["visits"], 2 * branches);
    }
}

#[test]
fn a_library_at_an_unloaded_ones_address_has_its_own_names() {
    let scratch = Scratch::new();
    for (compiler, program) in COMPILERS.iter().zip(calls()) {
        for name in ["alpha", "omega"] {
            let words = format!("{compiler} -O2 -shared -fPIC -DNAME={name} -o {name}.so");
            succeed(cc(&scratch, &words).arg(source("plugin.c")));
        }
        let mut run = scratch.run(&[]);
        succeed(
            run.env("PLUGINS", scratch.path(""))
                .arg(program)
                .arg("plugins"),
        );
        let report = scratch.report(&[]);
        for name in ["alpha", "omega"] {
            assert_eq!(report.path(&format!("main/entry/{name}"))["visits"], 2);
        }
    }
}

#[test]
fn a_program_may_instrument_what_the_recorder_calls() {
    let scratch = Scratch::new();
    let program = build(&scratch, "gcc -O1 -pthread -rdynamic", "own_libc.c");
    for clock in ["auto", "boot"] {
        let report = scratch.measure(&["--clock", clock], &program, &[]);
        assert_eq!(report.path("worker/work")["visits"], 1000);
    }
}

#[test]
fn an_instrumented_ifunc_resolver_does_not_keep_the_rest_from_being_measured() {
    let scratch = Scratch::new();
    // Without `ergscope cc`, the library is relocated before the recorder.
    let flags = "-O2 -DLIBRARY -shared -fPIC -finstrument-functions -fno-plt -o libresolver.so";
    let mut library = scratch.command("gcc");
    succeed(library.args(flags.split(' ')).arg(source("resolver.c")));
    for compiler in COMPILERS {
        let words = format!("{compiler} -O2 -Wl,--no-as-needed,-rpath,$ORIGIN libresolver.so");
        let program = build(&scratch, &words, "resolver.c");
        let alone = succeed(&mut scratch.command(&program));
        assert_eq!(text(&alone.stdout), "84\n");
        let report = scratch.measure(&[], program, &[]);
        report.assert_clean();
        for path in ["program_call/program_chosen", "library_call/library_chosen"] {
            assert_eq!(report.path(&format!("main/{path}"))["visits"], 1);
        }
    }
}

#[test]
fn names_outlast_the_program_file_and_a_stripped_one_is_explained() {
    let scratch = Scratch::new();
    scratch.install(&calls()[0], "app");
    let script = "strip -o bare app && ./app nested && rm app && ./bare nested";
    let report = scratch.measure(&[], "sh", &["-c", script]);
    assert_eq!(report.visits("branch"), 3);
    assert_eq!(
        report
            .paths()
            .iter()
            .filter(|it| it.starts_with("bare+0x"))
            .count(),
        4
    );
    report.assert_warns("no_symbols", &["bare", "stripped"]);
}
