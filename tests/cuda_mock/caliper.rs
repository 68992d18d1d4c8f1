//! Caliper's CUDA configs, with no launcher.

use crate::Machine;
use crate::support::{Report, assert_near, succeed, text};
use crate::text_table::TextTable;

#[test]
fn activity_outputs_have_kernels_and_copies_under_their_regions() {
    let machine = Machine::new();
    let prefix = text(&succeed(machine.scratch.ergscope().args(["config", "--prefix"])).stdout);
    let mut command = machine.on_it(machine.scratch.command(&machine.program));
    command
        .env("LD_PRELOAD", format!("{}/lib/libcaliper.so", prefix.trim()))
        .env(
            "CALI_CONFIG",
            "cuda-activity-report,cuda-activity-profile,event-trace(output=t.cali,cuda.activities)",
        );
    let tree = TextTable::new(&text(&succeed(command.arg("basics")).stderr));
    assert!(tree.paths().contains(&"solve/cudaLaunchKernel".into()));
    for file in ["cuda_profile.cali", "t.cali"] {
        let report = Report::of(machine.scratch.ergscope().args(["report", "--json", file]));
        assert_near(report.seconds("step(float*)"), 0.06, 0.001);
        let gpu_s = report.seconds("step(float*)") + report.seconds("gemm");
        assert_near(tree.number("solve", "Avg GPU Time"), gpu_s, 0.01);
        assert_eq!(report.path("solve/library/gemm")["visits"], 1);
        assert_eq!(report.region("memset")["kind"], "copy");
    }
}
