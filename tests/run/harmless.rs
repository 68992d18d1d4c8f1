//! The program behaves as it would alone.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use crate::live::{Live, signal};
use crate::support::{ERGSCOPE, RUN, Scratch, repository, succeed, text};
use crate::{build, measure};

#[test]
fn status_input_and_output_are_the_programs() {
    let scratch = Scratch::new();
    fs::write(scratch.path("input"), b"\x00\xff in\n").unwrap();
    let mut command = scratch.run(&[]);
    command.args([
        "sh",
        "-c",
        "cat; echo \"$0\" \"$1\" >&2; exit 42",
        "zero",
        "--quiet",
    ]);
    let output = command
        .stdin(fs::File::open(scratch.path("input")).unwrap())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(42), &b"\x00\xff in\n"[..])
    );
    assert!(text(&output.stderr).starts_with("zero --quiet\n"));
    assert_eq!(scratch.report(&[])["run"]["exit_code"], 42);
    assert!(
        succeed(scratch.run(&["--quiet"]).arg("true"))
            .stderr
            .is_empty()
    );
}

#[test]
fn the_program_inherits_the_same_signals_descriptors_and_limits() {
    let scratch = Scratch::new();
    let observe = |wrapper: &str| {
        let script = format!(
            "trap '' PIPE HUP CHLD; exec 7</dev/null
             {wrapper} grep -E '^(Sig(Blk|Ign|Cgt)|Threads|Cpus_allowed):' /proc/self/status
             {wrapper} ls /proc/self/fd; {wrapper} cat /proc/self/limits
             trap - PIPE HUP CHLD; {wrapper} grep SigIgn /proc/self/status"
        );
        text(
            &succeed(
                scratch
                    .command("bash")
                    .args(["-c", &script])
                    .env("E", ERGSCOPE),
            )
            .stdout,
        )
    };
    assert_eq!(observe("\"$E\" run --quiet --"), observe(""));
}

#[test]
fn the_programs_wait_sees_no_child_of_ours() {
    measure("processes", "waits_for_any_child", &[]).assert_clean();
}

#[test]
fn ctrl_c_ends_the_program_and_the_report_still_comes() {
    let (scratch, program) = build("faults");
    let mut live = Live::start(scratch.run(&[]).arg(program).arg("waits"));
    live.expect("ready");
    signal(-live.pid(), libc::SIGINT);
    live.expect("");
    let output = live.finish();
    assert_eq!(output.status.signal(), Some(libc::SIGINT));
    assert!(
        text(&output.stderr).contains("1,000"),
        "{}",
        text(&output.stderr)
    );
    assert_eq!(scratch.report(&[])["run"]["signal"], libc::SIGINT);
}

#[test]
fn a_signal_to_the_group_or_to_ergscope_reaches_the_program_once() {
    let (scratch, program) = build("processes");
    for (number, to_group) in [
        (libc::SIGINT, true),
        (libc::SIGTERM, false),
        (libc::SIGUSR1, true),
        (libc::SIGUSR1, false),
    ] {
        let mut live = Live::start(
            scratch
                .run(&[])
                .arg(&program)
                .args(["counts_signals", &number.to_string()]),
        );
        live.expect("ready");
        live.child("signal-witness");
        signal(live.collector(), number);
        signal(if to_group { -live.pid() } else { live.pid() }, number);
        live.expect("1");
        assert!(live.finish().status.success());
        scratch.report(&[]).assert_clean();
    }
}

#[test]
fn a_program_that_cannot_start_gives_a_shells_status_and_leaves_nothing() {
    let scratch = Scratch::new();
    fs::write(scratch.path("plain"), "").unwrap();
    scratch.script("no-shell", "#!/no/such/shell\n");
    let cases = [
        ("no-such-program", 127, "PATH"),
        ("./no-such-program", 127, "current folder"),
        ("app --size=3", 127, "separate words"),
        ("THREADS=4", 127, "set variables before"),
        ("no-shell", 127, "write ./"),
        ("./no-shell", 127, "interpreter"),
        ("./plain", 126, "Permission denied"),
        ("/", 126, "directory"),
    ];
    for (program, status, hint) in cases {
        let output = scratch.run(&[]).arg(program).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{program}");
        assert!(
            text(&output.stderr).contains(hint),
            "{}",
            text(&output.stderr)
        );
        assert!(!scratch.path(RUN).exists());
    }
}

#[test]
fn a_program_that_closes_every_descriptor_is_still_measured() {
    let report = measure("processes", "closes_everything", &[]);
    report.assert_clean();
    assert_eq!(
        (report.visits("after"), report.visits("child")),
        (2_000_000, 7)
    );
}

#[test]
fn locking_all_memory_does_not_fill_the_pool() {
    let (scratch, program) = build("processes");
    let line = text(&succeed(scratch.run(&[]).arg(program).arg("locks_memory")).stdout);
    let resident_kib: u64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(resident_kib < 64 << 10, "{line}");
}

#[test]
fn under_tight_limits_the_program_runs_and_is_measured_or_named() {
    let (scratch, _) = build("regions");
    let under = |limit: &str| {
        scratch.measure(
            &[],
            "bash",
            &["-c", &format!("ulimit {limit}; exec ./regions nested")],
        )
    };
    for limit in ["-v 300000", "-f 10000", "-n 6"] {
        let report = under(limit);
        report.assert_clean();
        assert_eq!(report.visits("step"), 300_000);
    }
    under("-f 1").assert_warns("not_measured", &["regions", "ulimit -f"]);
    under("-n 4").assert_warns("not_measured", &["regions", "-n"]);
}

#[test]
fn a_static_program_runs_and_the_report_says_what_is_missing() {
    let scratch = Scratch::new();
    fs::write(scratch.path("main.c"), "int main(void) { return 0; }").unwrap();
    succeed(
        scratch
            .command("cc")
            .args(["-static", "main.c", "-o", "static"]),
    );
    let report = scratch.measure(&[], "./static", &[]);
    report.assert_warns("not_measured", &["static is linked statically"]);
    assert_eq!(report["run"]["complete"], true);
}

#[test]
fn a_setuid_program_runs_and_the_report_says_what_is_missing() {
    let scratch = Scratch::new();
    // Root needs a file of another user's; anyone else has root's.
    let program = if rustix::process::geteuid().is_root() {
        let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("setuid-true");
        scratch.install("/bin/true", &copy);
        std::os::unix::fs::chown(&copy, Some(65534), None).unwrap();
        fs::set_permissions(&copy, Permissions::from_mode(0o4700)).unwrap();
        copy
    } else {
        "/bin/su".into()
    };
    scratch
        .measure(&[], program, &["--help"])
        .assert_warns("not_measured", &["setuid"]);
}

#[test]
fn a_program_built_with_address_sanitizer_runs() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/regions.c", &["-fsanitize=address", "-ldl"]);
    assert_eq!(
        scratch
            .measure(&[], program, &["reused_buffer"])
            .visits("other"),
        30
    );
}

#[test]
fn the_programs_own_preload_stays_and_comes_first() {
    let scratch = Scratch::new();
    let output = succeed(
        scratch
            .run(&[])
            .args(["printenv", "LD_PRELOAD"])
            .env("LD_PRELOAD", "libm.so.6"),
    );
    let list = text(&output.stdout);
    let files: Vec<_> = list
        .trim()
        .split(':')
        .map(|path| path.rsplit('/').next().unwrap())
        .collect();
    assert_eq!(
        files,
        [
            "libm.so.6",
            "libergscope.so",
            "libergscope_mpi.so",
            "libergscope_timer.so",
            "libergscope_markers.so",
            "libergscope_openmp.so"
        ]
    );
}

#[test]
fn the_preloaded_libraries_need_only_libc_and_cannot_abort_allocate_or_lock() {
    assert_needs_only_libc("libergscope.so", "mmap");
    assert_needs_only_libc("libergscope_markers.so", "dlsym");
    assert_needs_only_libc("libergscope_rocm_gate.so", "dlsym");
    assert_needs_only_libc("libergscope_timer.so", "dlsym");
}

#[track_caller]
fn assert_needs_only_libc(file: &str, known_import: &str) {
    let scratch = Scratch::new();
    let prefix = text(&succeed(scratch.ergscope().args(["config", "--prefix"])).stdout);
    let library = repository(prefix.trim()).join("lib").join(file);
    let dump = text(
        &succeed(
            scratch
                .command("readelf")
                .args(["-W", "-d", "--dyn-syms"])
                .arg(library),
        )
        .stdout,
    );
    let mut needed = dump.lines().filter(|line| line.contains("(NEEDED)"));
    assert!(
        needed.all(|line| ["[libc.so", "[libpthread.so", "[libdl.so"]
            .iter()
            .any(|it| line.contains(it))),
        "{dump}"
    );
    assert!(dump.contains(&format!(" {known_import}@")), "{dump}");
    for function in [
        "abort",
        "malloc",
        "calloc",
        "write",
        "pthread_mutex_lock",
        "__tls_get_addr",
    ] {
        assert!(
            !dump.contains(&format!(" {function}@")),
            "it calls {function}"
        );
    }
}

#[test]
fn a_pipe_that_the_program_closes_is_closed() {
    let scratch = Scratch::new();
    let script = format!(
        "exec 4<&0; {{ \"$0\" run -q -o {RUN} -- sh -c 'exec 3>&-; cat' 3>&1 >/dev/null <&4 & }} \
         | cat; echo closed"
    );
    let mut live = Live::start(
        scratch
            .command("timeout")
            .args(["60", "sh", "-c", &script, ERGSCOPE]),
    );
    live.expect("closed");
    live.finish();
}

#[test]
fn a_program_that_stops_itself_gives_the_shell_its_terminal_back() {
    let (scratch, _) = build("processes");
    let mut shell = scratch.command("python3");
    shell.arg(repository("tests/programs/job_control.py"));
    let run = [
        ERGSCOPE,
        "run",
        "-o",
        RUN,
        "--",
        "./processes",
        "stops_itself",
    ];
    succeed(shell.args(run));
    assert_eq!(scratch.report(&[]).paths(), ["continued"]);
}
