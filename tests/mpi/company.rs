//! Programs without MPI, unknown MPIs, and other tools.

use crate::support::{ERGSCOPE, RUN, Scratch, repository, succeed, text};
use crate::trace::assert_matched;
use crate::{each_mpi, function, sent};

#[test]
fn a_program_that_looks_for_mpi_finds_none() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/mpi/probes.c", &["-ldl"]);
    let report = scratch.measure(&[], program, &[]);
    report.assert_clean();
    assert!(report["mpi"].is_null());
}

#[test]
fn an_unknown_mpi_is_left_alone_with_a_warning() {
    let scratch = Scratch::new();
    let library = scratch.compile("tests/mpi/stranger.c", &["-shared", "-fPIC"]);
    let program = scratch.compile("tests/mpi/probes.c", &["-ldl"]);
    let output = succeed(scratch.run(&[]).arg(program).arg(library));
    assert_eq!(text(&output.stdout), "the stranger started\n");
    let report = scratch.report(&[]);
    report.assert_warns("not_measured", &["MPI calls", "stranger", "MPICH"]);
    assert!(report["mpi"].is_null());
}

#[test]
fn an_mpi_is_noticed_where_other_libraries_have_gone() {
    let scratch = Scratch::new();
    let library = scratch.compile("tests/mpi/stranger.c", &["-shared", "-fPIC"]);
    let program = scratch.compile("tests/mpi/probes.c", &["-ldl"]);
    std::fs::write(scratch.path("empty.c"), "int nothing;").unwrap();
    let others = Vec::from_iter((0..8).map(|it| format!("./other{it}.so")));
    for other in &others {
        succeed(
            scratch
                .command("cc")
                .args(["-shared", "empty.c", "-o", other]),
        );
    }
    succeed(scratch.run(&[]).arg(program).arg(library).args(others));
    (scratch.report(&[])).assert_warns("not_measured", &["MPI calls", "stranger"]);
}

#[test]
fn functions_from_dlsym_are_timed_and_mpi_overrules_the_launcher() {
    each_mpi(|mpi, scratch| {
        let library = match (mpi.is_open_mpi, &mpi.prefix) {
            (_, Some(prefix)) if mpi.is_standard_abi => prefix.join("lib/libmpi_abi.so"),
            (_, Some(prefix)) => prefix.join("lib/libmpi.so"),
            (true, None) => "libmpi.so.40".into(),
            (false, None) => "libmpich.so.12".into(),
        };
        let program = scratch.compile("tests/mpi/probes.c", &["-ldl"]);
        // Open MPI does not need this variable, and MPICH does not know it.
        let mut command = mpi.run(scratch, &[], 2);
        succeed(
            command
                .args(["env", "OMPI_COMM_WORLD_RANK=9"])
                .arg(&program)
                .arg(&library),
        );
        assert_eq!(scratch.report(&["--ranks", "1"]).visits("MPI_Init"), 1);
        assert_eq!(scratch.report(&[])["mpi"]["world_size"], 2);

        succeed(
            mpi.run(scratch, &["--mpi", "off"], 1)
                .arg(&program)
                .arg(&library),
        );
        assert!(scratch.report(&[])["mpi"].is_null());
    });
}

#[test]
fn a_program_that_is_built_for_gprof_is_followed() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &["-pg"]);
        assert_eq!(sent(&mpi.measure(scratch, 1, &program, "once")), [1, 4]);
        assert!(scratch.path("gmon.out").exists());
    });
}

#[test]
fn each_rank_can_be_started_by_ergscope() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &[]);
        let mut command = scratch.command("env");
        mpi.launch(&mut command, 3)
            .args([ERGSCOPE, "run", "-o", RUN, "--"]);
        succeed(command.arg(program).arg("all"));
        assert_matched(scratch);
        assert_eq!(sent(&scratch.report(&[])), [515, 9504]);
    });
}

#[test]
fn another_tool_keeps_working_and_its_calls_are_not_the_programs() {
    each_mpi(|mpi, scratch| {
        let tool = mpi.compile(scratch, "tool.c", &["-shared", "-fPIC"]);
        let source = repository("tests/mpi/tool.c");
        let [tool, source] = [&tool, &source].map(|path| path.to_str().unwrap());
        // Bound at load and not position-independent, or with the tool inside the program.
        for flags in [&[tool, "-Wl,-z,now", "-no-pie", "-fno-plt"][..], &[source]] {
            let program = mpi.compile(scratch, "messages.c", flags);
            let output = succeed(mpi.run(scratch, &[], 2).arg(program).arg("once"));
            assert_eq!(text(&output.stdout), "the tool saw 4 bytes\n".repeat(2));
            let report = scratch.report(&[]);
            report.assert_clean();
            assert_eq!(function(&report, "MPI_Sendrecv"), [2, 8, 8]);
            // A tool inside the program cannot be told from it.
            assert_eq!(
                report.find_region("MPI_Barrier").is_some(),
                flags == [source]
            );
        }
    });
}

#[test]
fn a_job_ends_though_only_one_rank_is_measured() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &[]);
        let mut command = mpi.run(scratch, &[], 1);
        command
            .arg(&program)
            .args(["all", ":", "-n", "2", "env", "-u", "LD_PRELOAD"]);
        succeed(
            command
                .args(["-u", "ERGSCOPE_COLLECTOR"])
                .arg(&program)
                .arg("all"),
        );
        assert_eq!(sent(&scratch.report(&[]))[0], 175);
    });
}
