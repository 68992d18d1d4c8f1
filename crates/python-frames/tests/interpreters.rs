//! Runs `check.py` in each interpreter of `rigs/hosts.sh`.

use std::path::Path;
use std::process::Command;

fn check(python: &str, expectation: &str) {
    let rig = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("hosts-rig");
    if !rig.join("complete").exists() {
        let reason = "run `rigs/hosts.sh target/hosts-rig` first";
        assert!(std::env::var_os("CI").is_none(), "{reason}");
        return println!("skipped: {reason}");
    }
    let deps = std::env::current_exe().unwrap().with_file_name("");
    let mut command = Command::new(rig.join(python).join("bin/python3"));
    command
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/check.py"))
        .arg(deps.join("../examples/libframes_probe.so"))
        .arg(expectation);
    assert!(command.status().unwrap().success(), "{command:?}");
}

#[test]
fn frames_are_pythons_own_and_no_moment_is_unsafe() {
    for version in ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"] {
        check(version, "known");
    }
}

#[test]
fn unknown_versions_and_free_threaded_builds_are_left_alone() {
    for version in ["3.8", "3.14t"] {
        check(version, "unknown");
    }
}
