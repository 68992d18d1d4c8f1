//! Where the kernels ran corrects what the variables said of the GPUs.

use crate::Node;
use crate::support::{assert_near, number, succeed};

#[test]
fn an_apu_that_a_rank_chooses_for_itself_is_the_jobs() {
    let Some(node) = Node::new("mi300a") else {
        return;
    };
    let mut run = node.run(&[]);
    run.env("ROCR_VISIBLE_DEVICES", "0")
        .args(["env", "ROCR_VISIBLE_DEVICES=2"]);
    succeed(run.arg(&node.programs.linked).arg("phases"));
    let report = node.scratch.report(&[]);
    let domains = report["energy"]["domains"].as_array().unwrap().iter();
    let counted = domains.filter(|domain| domain["counted"] == true);
    assert_eq!(
        counted.map(|domain| &domain["name"]).collect::<Vec<_>>(),
        ["apu-0", "apu-2"]
    );
    assert_near(
        number(&report.region("hot(Plant)")["energy_j"]),
        1.2 * (400.0 + 140.0),
        3.0,
    );
}

#[test]
fn a_counted_gpu_that_another_program_keeps_busy_is_named() {
    let Some(node) = Node::new("mi300x") else {
        return;
    };
    // `env -i` hides the second program from ergscope.
    let script = r#"env -i LD_PRELOAD="$1" FAKE_AMD_ROOT=tree ROCR_VISIBLE_DEVICES=3 "$0" phases &
        "$0" phases; wait"#;
    let mut run = node.run(&[]);
    run.args(["sh", "-c", script]).arg(&node.programs.linked);
    succeed(run.arg(node.programs.rig.join("fake_kfd.so")));
    let report = node.scratch.report(&[]);
    let warnings = report.warnings("shared_hardware");
    assert!(
        matches!(warnings[..], [one] if one.starts_with("gpu-3: counted, but busy")),
        "{warnings:?}"
    );
}
