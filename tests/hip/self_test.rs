//! `doctor --self-test`, whose kernel AMD's real hiprtc compiles.

use serde_json::Value;

use crate::Node;
use crate::support::{Scratch, text};

/// The exit status, and the names of the checks that passed and of those that failed.
fn self_test(node: &Node, watts: u32) -> (Option<i32>, Vec<String>, Vec<String>) {
    let (rig, mut command) = (&node.programs.rig, node.on_it(node.scratch.ergscope()));
    let output = command
        .args(["doctor", "--self-test", "--json"])
        .env("TMPDIR", node.scratch.path(""))
        .env("ROCM_PATH", rig.join("hip"))
        .env("HIP_VISIBLE_DEVICES", "3")
        .env("FAKE_AMD_LOOP", format!("128,1000,{watts}"))
        .env("ERGSCOPE_START_PAUSED", "on")
        .output()
        .unwrap();
    println!("{}{}", text(&output.stdout), text(&output.stderr));
    let diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
    let names = |passed: bool| {
        let checks = diagnosis["self_test"].as_array().unwrap().iter();
        let checks = checks.filter(move |check| check["passed"] == passed);
        checks.map(|check| check["name"].as_str().unwrap().to_owned())
    };
    (
        output.status.code(),
        names(true).collect(),
        names(false).collect(),
    )
}

#[test]
fn a_sound_gpu_passes_every_check() {
    let Some(node) = Node::mi250x() else { return };
    let (status, passed, failed) = self_test(&node, 300);
    assert_eq!((status, passed.len(), failed), (Some(0), 7, vec![]));
}

#[test]
fn a_sensor_that_does_not_follow_its_gpu_fails() {
    let Some(node) = Node::mi250x() else { return };
    let (status, _, failed) = self_test(&node, 0);
    assert_eq!(
        (status, failed),
        (Some(1), vec!["GPU 0: joules".to_owned()])
    );
}

#[test]
fn without_a_gpu_it_fails_and_says_why() {
    let scratch = Scratch::new();
    let mut command = scratch.ergscope();
    command.envs([("CUDA_VISIBLE_DEVICES", ""), ("ROCR_VISIBLE_DEVICES", "")]);
    let output = command.args(["doctor", "--self-test"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stdout).contains("FAILED  no GPU was found (HIP: "));
}
