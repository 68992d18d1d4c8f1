//! An export appears whole or not at all, and replaces nothing by mistake.

use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::*;

fn listing(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn only_force_replaces_and_never_an_input_or_a_strange_folder() {
    let scratch = Scratch::new();
    write_job(&scratch);
    let table = awkward(&scratch)[0];
    fs::create_dir(scratch.path("mine")).unwrap();
    fs::write(scratch.path("mine/notes"), "kept").unwrap();
    export(&scratch, &[table], "parquet", "tables");
    let before = listing(&scratch);
    for (arguments, words) in [
        (&[table, "--to=chrome", "-o", "mine/notes"][..], "--force"),
        (&[table, "--to=parquet", "-o", "tables"], "--force"),
        (
            &[table, "--to=parquet", "-o", "mine", "--force"],
            "other files",
        ),
        (
            &[table, "--to=chrome", "-o", "mine", "--force"],
            "is a folder",
        ),
        (
            &[table, "--to=chrome", "-o", table, "--force"],
            "is an input",
        ),
        (
            &[RUN, "--to=chrome", "-o", "run.erg/run.json", "--force"],
            "is an input",
        ),
        (&[RUN, "--to=parquet", "-o", ".", "--force"], "is an input"),
        (&[RUN, "--to=parquet", "-o", "-"], "is a folder"),
        (
            &[RUN, "--to=parquet", "-o", "tables", "--force", "--ranks=9"],
            "--ranks",
        ),
        (
            &[RUN, "--to=chrome", "-o", "new", "--weight=time"],
            "folded",
        ),
    ] {
        let message = refusal(&scratch, arguments);
        assert!(message.contains(words), "{arguments:?}: {message}");
    }
    assert_eq!(listing(&scratch), before);
    assert_eq!(fs::read(scratch.path("mine/notes")).unwrap(), b"kept");
    assert!(scratch.path("tables/nodes/node=node").exists());
    export(&scratch, &[RUN], "parquet", "tables");
    assert!(!scratch.path("tables/nodes/node=node").exists());
    assert_eq!(listing(&scratch), before);
}

#[test]
fn a_file_gzip_and_standard_output_get_the_same_bytes() {
    let scratch = Scratch::new();
    let table = awkward(&scratch)[0];
    export(&scratch, &[table], "chrome", "new/folder/trace.json");
    let plain = fs::read(scratch.path("new/folder/trace.json")).unwrap();
    export(&scratch, &[table], "chrome", "trace.json.gz");
    let (packed, mut unpacked) = (fs::File::open(scratch.path("trace.json.gz")), Vec::new());
    let mut decoder = flate2::read::GzDecoder::new(packed.unwrap());
    decoder.read_to_end(&mut unpacked).unwrap();
    let printed = succeed(
        scratch
            .ergscope()
            .args(["export", table, "--to=chrome", "-o-"]),
    );
    assert!(plain.len() > 500 && unpacked == plain && printed.stdout == plain);
}

#[test]
fn a_write_that_fails_leaves_the_earlier_export() {
    let scratch = Scratch::new();
    fs::write(scratch.path("trace"), "earlier").unwrap();
    let before = listing(&scratch);
    let mut limited = scratch.command("sh");
    limited.args(["-c", "ulimit -f 100; exec \"$@\"", "sh", ERGSCOPE, "export"]);
    let output = limited.args([&training(), "--to=perfetto", "--force", "-otrace"]);
    let output = output.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("cannot export to \"trace\""));
    assert_eq!(fs::read(scratch.path("trace")).unwrap(), b"earlier");
    assert_eq!(listing(&scratch), before);
}

#[test]
fn a_signal_leaves_nothing_behind() {
    use rustix::process::{Pid, Signal, kill_process};
    let scratch = Scratch::new();
    write_job(&scratch);
    // The export stops for good where it opens this node.
    let node = scratch.path("run.erg/node-n00002.ergs");
    let lease = fs::File::options().write(true).open(node).unwrap();
    // Another test's child holds a copy of the descriptor that wrote the file, until it has started.
    eventually("the lease", || {
        // SAFETY: the descriptor is open, and ignoring the lease's signal affects no other test.
        let leased = unsafe {
            libc::signal(libc::SIGIO, libc::SIG_IGN);
            libc::fcntl(lease.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK)
        };
        (leased == 0).then_some(())
    });
    let before = listing(&scratch);
    let mut command = scratch.ergscope();
    command.args(["export", RUN, "--to=parquet", "-o", "tables"]);
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    eventually("the hidden folder", || {
        (listing(&scratch) != before).then_some(())
    });
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(listing(&scratch), before);
}

#[test]
fn force_spares_files_that_only_have_an_exports_names() {
    let scratch = Scratch::new();
    let table = awkward(&scratch)[0];
    export(&scratch, &[table], "otf2", "x.otf2");
    export(&scratch, &[table], "parquet", "tables");
    for (file, format, out) in [
        ("a/traces/0.evt", "otf2", "a"),
        ("x/notes", "otf2", "x.otf2"),
        ("program", "otf2", "program.otf2"),
        ("b/profile/notes", "parquet", "b"),
        ("c/nodes", "parquet", "c"),
        ("tables/nodes/node=node/notes", "parquet", "tables"),
    ] {
        let file = scratch.path(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "kept").unwrap();
        let message = refusal(&scratch, &[table, "--to", format, "-o", out, "--force"]);
        assert!(message.contains("other files"), "{out}: {message}");
        assert_eq!(fs::read(file).unwrap(), b"kept");
    }
}

#[test]
fn force_spares_what_is_read_but_was_not_named() {
    let scratch = Scratch::new();
    write_job(&scratch);
    export(&scratch, &[RUN], "chrome", "traces/rank0.json");
    export(&scratch, &[RUN], "otf2", "x.otf2");
    for (input, out) in [
        ("traces", "traces/rank0.json"),
        ("run.erg/node-n00000.ergs", "run.erg/run.json"),
        ("run.erg/run.json", "run.erg/node-n00001.ergs"),
        ("x.otf2", "x.def"),
    ] {
        let message = refusal(&scratch, &[input, "--to=chrome", "-o", out, "--force"]);
        assert!(message.contains("is an input"), "{out}: {message}");
    }
}

#[test]
fn an_archive_behind_a_link_keeps_its_name() {
    let scratch = Scratch::new();
    let table = awkward(&scratch)[0];
    export(&scratch, &[table], "otf2", "runs/x.otf2");
    std::os::unix::fs::symlink("runs/x.otf2", scratch.path("latest.otf2")).unwrap();
    fs::write(scratch.path("runs/x.def"), "earlier").unwrap();
    export(&scratch, &[table], "otf2", "latest.otf2");
    assert_eq!(fs::read_dir(scratch.path("runs")).unwrap().count(), 3);
    assert_ne!(fs::read(scratch.path("runs/x.def")).unwrap(), b"earlier");
}
