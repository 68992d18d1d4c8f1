//! Caliper's ROCm configs, with no launcher.

use std::fs;

use crate::Node;
use crate::support::{Report, assert_near, number, succeed, text};
use crate::text_table::TextTable;

#[test]
fn activity_outputs_have_the_planted_times_and_joules() {
    let Some(node) = Node::mi250x() else { return };
    let prefix = text(&succeed(node.scratch.ergscope().args(["config", "--prefix"])).stdout);
    let preloaded = format!(
        "{}/fake_kfd.so {}/lib/libcaliper.so",
        node.programs.rig.display(),
        prefix.trim()
    );
    let configs = "rocm-activity-report(output=gpu),rocm-activity-profile,\
                   runtime-report(output=plain),runtime-report(profile.hip,output=calls)";
    let mut command = node.on_it(node.scratch.command(&node.programs.linked));
    command.envs([("LD_PRELOAD", &*preloaded), ("CALI_CONFIG", configs)]);
    succeed(command.arg("phases"));
    let read = |name| TextTable::new(&fs::read_to_string(node.scratch.path(name)).unwrap());
    let [gpu, plain, calls] = ["gpu", "plain", "calls"].map(read);
    assert_eq!(gpu.number("hot phase", "Avg GPU Time"), 1.2);
    assert_near(gpu.number("hot phase", "GPU Energy (J)"), 490.0 * 1.2, 3.0);
    assert_eq!(plain.paths(), ["hot phase", "cool phase"]);
    assert_near(
        plain.number("hot phase", "Energy (J)"),
        gpu.number("hot phase", "Energy (J)"),
        1e-3,
    );
    assert!(calls.paths().contains(&"hot phase/hipLaunchKernel".into()));

    let profile =
        Report::of(
            node.scratch
                .ergscope()
                .args(["report", "--json", "rocm_profile.cali"]),
        );
    let kernel = profile.path("cool phase/cool(Plant)");
    assert_near(number(&kernel["inclusive_s"]), 1.0, 0.001);
    assert_near(number(&kernel["energy_j"]), 220.0, 3.0);
}
