//! Unpacking, repairing and cleaning the prefix.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::sandbox::{Outcome, Sandbox, assert_mentions};

const OTHER_VERSION: &str = "prefix-0123456789abcdef";

fn config(sandbox: &Sandbox) -> Command {
    sandbox.ergscope(&["config", "--prefix"])
}

#[track_caller]
fn prefix(command: &mut Command) -> PathBuf {
    command.stdout_text().trim_end().into()
}

/// Names the home, so that `clean` stays away from the real user's folders.
fn clean(sandbox: &Sandbox) -> String {
    let home = sandbox.path("home/.cache/ergscope");
    sandbox
        .ergscope(&["clean"])
        .env("ERGSCOPE_HOME", home)
        .stdout_text()
}

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flat_map(name).collect();
    names.sort();
    names
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Makes even root obey the permission bits.
fn unprivileged(command: &mut Command) -> &mut Command {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    // SAFETY: the closure makes one system call. It fails for ordinary users, who need none.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        })
    }
}

#[test]
fn the_home_is_the_first_that_is_set() {
    let sandbox = Sandbox::new();
    let mut config = config(&sandbox);
    let home = |command: &mut Command| prefix(command).parent().unwrap().to_owned();
    assert_eq!(home(&mut config), sandbox.path("home/.cache/ergscope"));
    config.env("XDG_CACHE_HOME", sandbox.path("xdg"));
    assert_eq!(home(&mut config), sandbox.path("xdg/ergscope"));
    config.env("ERGSCOPE_HOME", "relative");
    assert_eq!(
        home(&mut config),
        sandbox
            .path("work")
            .canonicalize()
            .unwrap()
            .join("relative")
    );
}

#[test]
fn a_read_only_home_gives_way_to_a_private_temporary_folder() {
    let sandbox = Sandbox::new();
    set_mode(&sandbox.path("home"), 0o555);
    let root = prefix(unprivileged(&mut config(&sandbox)));
    assert!(root.starts_with(sandbox.path("tmp")), "{root:?}");
    assert_eq!(
        root.parent().unwrap().metadata().unwrap().mode() & 0o777,
        0o700
    );

    let mut run = sandbox.ergscope(&["run", "--sysfs", "../sys", "--", "cat", "/proc/self/maps"]);
    let (maps, _) = unprivileged(&mut run).ends_with(0);
    assert_mentions(&maps, &[root.join("lib/libergscope.so").to_str().unwrap()]);
}

#[test]
fn an_intact_copy_serves_after_its_home_has_become_read_only() {
    let sandbox = Sandbox::new();
    let root = prefix(&mut config(&sandbox));
    sandbox.shell("chmod -R a-w ../home").stdout_text();
    let found = prefix(unprivileged(&mut config(&sandbox)));
    sandbox.shell("chmod -R u+w ../home").stdout_text();
    assert_eq!(found, root);
}

#[test]
fn an_unfit_home_is_passed_over_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    sandbox.write("public/file", "");
    set_mode(&sandbox.path("public"), 0o777);
    for (home, cause) in [
        ("my files", "' '"),
        ("a:b", "':'"),
        ("$LIB", "'$'"),
        ("file", "not a folder"),
        ("public", "every user can write"),
    ] {
        let (root, stderr) = config(&sandbox)
            .env("ERGSCOPE_HOME", sandbox.path(home))
            .ends_with(0);
        assert!(Path::new(&root).starts_with(sandbox.path("home")), "{root}");
        assert_mentions(&stderr, &["ERGSCOPE_HOME", home, cause]);
    }
}

#[test]
fn first_runs_at_once_agree_on_one_whole_copy() {
    let sandbox = Sandbox::new();
    let script = r#"for _ in $(seq 16); do
            (cksum "$(ergscope config --prefix)/lib/libergscope_cupti.so") &
        done | sort | uniq -c"#;
    let counted = sandbox.shell(script).stdout_text();
    assert!(counted.trim_start().starts_with("16 "), "{counted}");
    let root = prefix(&mut config(&sandbox));
    let name = root.file_name().unwrap().to_str().unwrap();
    assert_eq!(names(root.parent().unwrap()), ["current", name]);
}

#[test]
fn damage_is_repaired_and_sound_files_are_left_alone() {
    let sandbox = Sandbox::new();
    let root = prefix(&mut config(&sandbox));
    let checksums = || {
        let script = "find ../home -type f ! -name .lock -exec cksum {} + | sort";
        sandbox.shell(script).stdout_text()
    };
    let sound_inode = || {
        root.join("lib/libergscope_rocprofiler.so")
            .metadata()
            .unwrap()
            .ino()
    };
    let before = (checksums(), sound_inode());

    let mut recorder = fs::read(root.join("lib/libergscope.so")).unwrap();
    *recorder.last_mut().unwrap() ^= 1;
    fs::write(root.join("lib/libergscope.so"), recorder).unwrap();
    fs::write(root.join("lib/libergscope_cupti.so"), "").unwrap();
    fs::remove_dir_all(root.join("include")).unwrap();
    assert_eq!(prefix(&mut config(&sandbox)), root);
    assert_eq!((checksums(), sound_inode()), before);
}

#[test]
fn the_recorder_needs_only_libc_and_exports_only_its_interface() {
    let sandbox = Sandbox::new();
    let recorder = prefix(&mut config(&sandbox)).join("lib/libergscope.so");
    let dynamic = sandbox
        .command("readelf")
        .arg("-d")
        .arg(&recorder)
        .stdout_text();
    assert_mentions(
        &dynamic,
        &["soname: [libergscope.so]", "NOW", "NODELETE", "[libc.so.6]"],
    );
    // Before glibc 2.34 the first two are parts of libc with files of their own.
    let of_libc = ["[libpthread.so", "[libdl.so", "[libc.so", "[ld-linux"];
    for needed in dynamic.lines().filter(|line| line.contains("(NEEDED)")) {
        assert!(of_libc.iter().any(|name| needed.contains(name)), "{needed}");
    }
    let exports = sandbox
        .command("nm")
        .args(["-D", "--defined-only"])
        .arg(&recorder)
        .stdout_text();
    assert_mentions(&exports, &[" ergscope_begin\n"]);
    let starts = [" ergscope_", " __cyg_profile_func_", " dlclose"];
    let is_meant = |line: &str| starts.iter().any(|start| line.contains(start));
    assert!(exports.lines().all(is_meant), "{exports}");
}

#[test]
fn the_binary_exports_no_entry_point_of_an_adapter() {
    let sandbox = Sandbox::new();
    let exports = |file: &Path| {
        let mut nm = sandbox.command("nm");
        nm.args(["-D", "--defined-only"]).arg(file).ends_with(0).0
    };
    let root = prefix(&mut config(&sandbox));
    for (adapter, entry) in [
        ("cupti", " InitializeInjection\n"),
        ("rocprofiler", " OnLoad\n"),
    ] {
        assert_mentions(
            &exports(&root.join(format!("lib/libergscope_{adapter}.so"))),
            &[entry],
        );
        assert!(!exports(Path::new(crate::sandbox::ERGSCOPE)).contains(entry));
    }
}

#[test]
fn a_linked_program_starts_after_an_upgrade_and_after_clean_is_undone() {
    let sandbox = Sandbox::new();
    let root = prefix(&mut config(&sandbox));
    let name = root.file_name().unwrap().to_str().unwrap();
    let old = root.with_file_name(OTHER_VERSION);
    sandbox.write(
        "work/app.c",
        "#include <ergscope.h>\nint main(void) { ergscope_pause(); }",
    );
    let flags = sandbox
        .ergscope(&["config", "--cflags", "--libs"])
        .stdout_text();
    fs::rename(&root, &old).unwrap();
    fs::remove_file(root.with_file_name("current")).unwrap();
    symlink(OTHER_VERSION, root.with_file_name("current")).unwrap();
    let old_flags = flags.replace(name, OTHER_VERSION);
    sandbox
        .shell(&format!("cc app.c -o app {old_flags}"))
        .stdout_text();

    prefix(&mut config(&sandbox));
    fs::remove_dir_all(&old).unwrap();
    sandbox.shell("./app").stdout_text();

    assert_mentions(
        &clean(&sandbox),
        &["removed", name, "ergscope config --prefix"],
    );
    sandbox.shell("./app").ends_with(127);
    prefix(&mut config(&sandbox));
    sandbox.shell("./app").stdout_text();
}

#[test]
fn clean_removes_only_what_ergscope_made() {
    let sandbox = Sandbox::new();
    assert_eq!(clean(&sandbox), "nothing to remove\n");
    let home = prefix(&mut config(&sandbox)).parent().unwrap().to_owned();
    let (abandoned, busy) = (".ergscope-scratch-old", ".ergscope-scratch-young");
    for folder in [OTHER_VERSION, abandoned, busy, "prefix-mine", "run.erg"] {
        sandbox.write(&format!("home/.cache/ergscope/{folder}/file"), "");
    }
    for idle in [abandoned, busy, &format!("{abandoned}/file")] {
        let idle = File::open(home.join(idle)).unwrap();
        idle.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    clean(&sandbox);
    assert_eq!(names(&home), [busy, "prefix-mine", "run.erg"]);
}

#[test]
fn clean_keeps_the_prefix_of_a_running_program() {
    let sandbox = Sandbox::new();
    let root = prefix(&mut config(&sandbox));
    let mut run = sandbox
        .ergscope(&[
            "run",
            "--sysfs",
            "../sys",
            "--",
            "sh",
            "-c",
            "echo started; cat",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut started = String::new();
    BufReader::new(run.stdout.as_mut().unwrap())
        .read_line(&mut started)
        .unwrap();
    assert_eq!(started, "started\n");

    assert_mentions(&clean(&sandbox), &["kept", "a running ergscope uses it"]);
    assert!(root.with_file_name("current/lib/libergscope.so").exists());
    assert!(run.wait().unwrap().success());
}
