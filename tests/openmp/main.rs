//! OpenMP under LLVM's and GCC's real runtimes, and Debian's Kokkos, from `rigs/hosts.sh`.

mod kokkos;
#[path = "../support/mod.rs"]
mod support;

use std::fs;

use support::{Report, Scratch, number, repository, succeed, text};

const CLANG: &str = "clang-19";

fn rig() -> Option<String> {
    let rig = support::rig("hosts")?;
    Some(rig.display().to_string())
}

/// The folders of LLVM 14's runtime, whose reports differ, and of a recent one.
fn llvm_runtimes() -> Vec<String> {
    let both = rig().map(|rig| ["old", "new"].map(|age| format!("{rig}/omp-{age}")));
    both.into_iter().flatten().collect()
}

/// Compiles a file of this folder to `output`.
fn compile(scratch: &Scratch, compiler: &str, file: &str, output: &str, flags: &[&str]) {
    let mut command = scratch.command(compiler);
    command
        .args(["-O2", "-g", "-o", output])
        .arg(repository("tests/openmp").join(file));
    if let Some(rig) = rig().filter(|_| compiler == CLANG) {
        command.args(["-I", "-L", "-Wl,-rpath,"].map(|flag| format!("{flag}{rig}/omp-new")));
    }
    succeed(command.args(scratch.build_flags()).args(flags));
}

/// The file as `./app`, from each of these compilers that is here.
fn builds(file: &str, compilers: &[&str]) -> impl Iterator<Item = Scratch> {
    let usable = compilers
        .iter()
        .filter(|&&it| it != CLANG || rig().is_some());
    usable.map(move |compiler| {
        println!("{compiler}");
        let scratch = Scratch::new();
        compile(&scratch, compiler, file, "app", &["-fopenmp"]);
        scratch
    })
}

/// Measures `./app`, which must print what it does alone.
fn measure(scratch: &Scratch, case: &str, variables: &[(&str, &str)]) -> Report {
    let passive = [("OMP_WAIT_POLICY", "passive")];
    let variables = || variables.iter().chain(&passive).copied();
    let alone = succeed(scratch.command("./app").arg(case).envs(variables()));
    let measured = succeed(scratch.run(&[]).args(["./app", case]).envs(variables()));
    assert_eq!(text(&measured.stdout), text(&alone.stdout));
    scratch.report(&[])
}

/// The name of the construct on the line of `file` whose comment is `label`.
fn named(construct: &str, file: &str, label: &str) -> String {
    let source = fs::read_to_string(repository("tests/openmp").join(file)).unwrap();
    let is_labelled = |line: &str| line.trim_end_matches(" */").ends_with(&format!(" {label}"));
    let has_comment = |line: &str| ["/* ", "// ", " ! "].iter().any(|it| line.contains(it));
    let mut lines = source.lines();
    let index = lines.position(|line| is_labelled(line) && has_comment(line));
    format!("omp {construct} @{file}:{}", index.unwrap() + 1)
}

fn in_c(construct: &str, label: &str) -> String {
    named(construct, "constructs.c", label)
}

fn rows<'a>(report: &'a Report, start: &str) -> impl Iterator<Item = &'a serde_json::Value> {
    let rows = report["regions"].as_array().unwrap().iter();
    rows.filter(move |row| row["name"].as_str().unwrap().starts_with(start))
}

#[test]
fn workers_continue_under_the_region_that_was_open_at_the_fork() {
    for scratch in builds("constructs.c", &["gcc", CLANG]) {
        let report = measure(&scratch, "loop", &[]);
        report.assert_clean();
        let team = report.path(&format!("outer/{}", in_c("parallel", "team")));
        assert_eq!(team["kind"], "openmp");
        assert_eq!([&team["visits"], &team["threads"]], [40, 4]);
        assert_eq!((report.visits("outer"), report.visits("inner")), (1, 100));
        assert_eq!(report.region("outer")["threads"], 4);
        assert!(report.paths().iter().all(|it| it.starts_with("outer")));
    }
}

#[test]
fn ompt_gives_loops_and_barriers_their_lines() {
    for scratch in builds("constructs.c", &[CLANG]) {
        let report = measure(&scratch, "loop", &[]);
        let (team, work) = (in_c("parallel", "team"), in_c("loop", "loop"));
        assert_eq!(
            report.path(&format!("outer/{team}/{work}/inner"))["visits"],
            100
        );
        assert_eq!(report.visits(&in_c("barrier", "barrier")), 40);
    }
}

#[test]
fn a_wait_ends_with_its_region_and_not_when_the_worker_is_next_woken() {
    for scratch in builds("constructs.c", &[CLANG]) {
        for runtime in llvm_runtimes() {
            let report = measure(&scratch, "imbalance", &[("LD_LIBRARY_PATH", &runtime)]);
            report.assert_clean();
            let wait = report.region("omp implicit barrier");
            assert_eq!(wait["visits"], 6);
            // Two workers wait for the slow one, which starts once they are done.
            assert!(
                number(&wait["inclusive_s"]) > report.seconds("slow"),
                "{wait}"
            );
            let busy_s = number(&report["run"]["wall_s"]) - 1.2;
            assert!(report.seconds("uneven") < 3.0 * busy_s, "{wait}");
        }
    }
}

#[test]
fn tasks_stay_in_their_region_and_recursion_adds_no_paths() {
    for (index, scratch) in builds("constructs.c", &["gcc", CLANG]).enumerate() {
        let report = measure(&scratch, "tasks", &[]);
        report.assert_clean();
        assert_eq!(report.visits("leaf"), 1597);
        let (paths, team) = (
            report.paths(),
            format!("outer/{}", in_c("parallel", "tasks")),
        );
        assert!(
            paths[1..].iter().all(|it| it.starts_with(&team)),
            "{paths:?}"
        );
        assert!(paths.len() < 30, "{paths:?}");
        if index == 1 {
            for (construct, label) in [
                ("task", "first"),
                ("task", "second"),
                ("taskwait", "taskwait"),
            ] {
                assert_eq!(report.visits(&in_c(construct, label)), 1596);
            }
        }
    }
}

#[test]
fn teams_nest() {
    for scratch in builds("constructs.c", &["gcc", CLANG]) {
        let report = measure(&scratch, "nested", &[]);
        report.assert_clean();
        let path = [in_c("parallel", "above"), in_c("parallel", "below")].join("/");
        assert_eq!(report.path(&path)["visits"], 6);
    }
}

#[test]
fn every_form_of_gccs_is_passed_on_to_either_runtime() {
    for scratch in builds("constructs.c", &["gcc"]) {
        for runtime in [String::new()].into_iter().chain(llvm_runtimes()) {
            let report = measure(&scratch, "forms", &[("LD_LIBRARY_PATH", &runtime)]);
            report.assert_clean();
            let visits = |start| {
                rows(&report, start)
                    .map(|row| number(&row["visits"]))
                    .sum::<f64>()
            };
            assert_eq!(visits("omp parallel @constructs.c:"), 18.0);
            assert_eq!(report.visits(&in_c("parallel", "sections")), 2);
            assert_eq!(visits("omp loop"), visits("omp loop @constructs.c:"));
            let has_waits = report.find_region("omp implicit barrier").is_some();
            assert_eq!(has_waits, !runtime.is_empty());
        }
    }
}

#[test]
fn cancellation_teams_and_fork_leave_nothing_open() {
    for scratch in builds("unusual.c", &["gcc", CLANG]) {
        let report = measure(&scratch, "", &[("OMP_CANCELLATION", "true")]);
        report.assert_clean();
        assert_eq!(report.path("after")["visits"], 1);
        for work in rows(&report, "omp loop") {
            assert_eq!(work["inclusive_s"], work["exclusive_s"]);
        }
    }
}

#[test]
fn fortran_is_named_by_its_line_and_the_option_turns_it_off() {
    for scratch in builds("sum.f90", &["gfortran"]) {
        let report = measure(&scratch, "", &[]);
        assert_eq!(report.visits(&named("parallel", "sum.f90", "team")), 3);
        let report = scratch.measure(&["--openmp", "off"], "./app", &[]);
        assert_eq!(report.paths(), [""; 0]);
    }
}

#[test]
fn each_wheel_keeps_its_own_renamed_runtime() {
    let scratch = Scratch::new();
    let found = succeed(scratch.command("gcc").arg("-print-file-name=libgomp.so.1"));
    let original = fs::read(text(&found.stdout).trim()).unwrap();
    let soname = original.windows(13).position(|it| it == b"libgomp.so.1\0");
    for (wheel, flag) in [("a", "-fno-plt"), ("b", "-Wl,-z,lazy"), ("c", "-DEARLY")] {
        let (runtime, mut bytes) = (format!("libgomp-{wheel}.so"), original.clone());
        bytes[soname.unwrap()..][..12].copy_from_slice(runtime.as_bytes());
        fs::write(scratch.path(&runtime), bytes).unwrap();
        let flags = ["-c", "-fopenmp", "-fPIC", flag];
        compile(&scratch, "g++", "wheel.cpp", "wheel.o", &flags);
        let mut link = scratch.command("g++");
        link.args(["-shared", "wheel.o", &runtime, "-Wl,-rpath,$ORIGIN", flag]);
        succeed(link.arg(format!("-o{wheel}.so")));
    }
    let script = repository("tests/openmp/wheels.py");
    let report = scratch.measure(&[], "python3", &[script.to_str().unwrap()]);
    report.assert_clean();
    assert_eq!(report.visits(&named("parallel", "wheel.cpp", "team")), 12);
}

#[test]
fn a_constructor_may_wait_for_another_threads_team() {
    let scratch = Scratch::new();
    let flags = ["-shared", "-fPIC", "-fopenmp", "-pthread", "-DAWAITED"];
    compile(&scratch, "g++", "wheel.cpp", "wheel.so", &flags);
    let script = "import ctypes; assert ctypes.CDLL('./wheel.so').add_thread_numbers() == 3";
    let report = scratch.measure(&[], "timeout", &["60", "python3", "-c", script]);
    report.assert_clean();
    assert_eq!(report.visits(&named("parallel", "wheel.cpp", "team")), 6);
}

#[test]
fn a_dlclose_at_the_exit_does_not_start_the_runtime_again() {
    let scratch = Scratch::new();
    let library = ["-shared", "-fPIC", "-DCLOSER"];
    compile(&scratch, "gcc", "unloading.c", "closer.so", &library);
    let program = ["-fopenmp", "-Wl,--no-as-needed", "-lgomp", "./closer.so"];
    compile(&scratch, "gcc", "unloading.c", "app", &program);
    let output = succeed(scratch.run(&[]).arg("./app").env("OMP_DISPLAY_ENV", "true"));
    let said = text(&output.stderr);
    assert_eq!(said.matches("ENVIRONMENT BEGIN").count(), 1, "{said}");
}

#[test]
fn a_library_in_an_unloaded_runtimes_place_is_unloaded_too() {
    let scratch = Scratch::new();
    compile(&scratch, "gcc", "unloading.c", "app", &[]);
    let build = |output: &str, flags: &[&str]| {
        let flags = [&["-shared", "-fPIC"], flags].concat();
        compile(&scratch, "gcc", "unloading.c", output, &flags);
    };
    build("late.so", &["-fopenmp", "-DLATE"]);
    // One of these sizes fills the gap that libgomp leaves.
    for kilobytes in (280..400).step_by(20) {
        build("next.so", &[&format!("-DROOM={kilobytes}000")]);
        let output = succeed(scratch.run(&[]).args(["./app", "./late.so", "./next.so"]));
        let printed = text(&output.stdout);
        assert!(printed.ends_with("unloaded\n./next.so\n"), "{printed}");
    }
}

#[test]
fn a_users_own_tool_keeps_working_however_it_is_loaded() {
    for scratch in builds("constructs.c", &[CLANG]) {
        compile(&scratch, CLANG, "tool.c", "tool.so", &["-shared", "-fPIC"]);
        let tool = scratch.path("tool.so").display().to_string();
        let with = |variable: &str| {
            let mut run = scratch.run(&[]);
            let output = succeed(run.args(["./app", "loop"]).env(variable, &tool));
            assert!(
                text(&output.stdout).contains("the tool saw 10"),
                "{variable}"
            );
            scratch.report(&[])
        };
        with("OMP_TOOL_LIBRARIES").assert_warns("not_measured", &["OMP_TOOL_LIBRARIES"]);
        assert_eq!(with("LD_PRELOAD").visits("inner"), 100);
        compile(&scratch, CLANG, "constructs.c", "app", &["-fopenmp", &tool]);
        with("UNUSED").assert_warns("not_measured", &["OpenMP", "libraries"]);
    }
}
