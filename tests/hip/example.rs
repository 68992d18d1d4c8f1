//! `examples/gpu/streams.cu`, on the real HIP runtime and ROCTx.

use serde_json::{Value, json};

use crate::Node;
use crate::support::{number, repository, rig, succeed};

const MIB: u64 = 1 << 20;

fn build(node: &Node) -> Option<()> {
    let hip = node.programs.rig.join("hip/lib").display().to_string();
    let markers = rig("markers")?;
    let mut compile = node.scratch.command("clang++-19");
    compile.args("-x hip -nogpuinc -nogpulib -O1 -fPIC --offload-arch=gfx90a -c -I".split(' '));
    succeed(compile.args(["tests/hip/include", "examples/gpu/streams.cu"].map(repository)));
    let mut link = node.scratch.command("c++");
    link.args([
        "streams.o",
        "-o",
        "streams",
        "-pthread",
        "-lamdhip64",
        "-L",
        &hip,
    ]);
    link.arg(format!("-Wl,-rpath,{hip}:{}", markers.display()));
    succeed(link.arg(markers.join("libroctx64.so.4")));
    Some(())
}

fn copies(usage: &Value) -> Value {
    let rows = usage["copies"].as_array().unwrap().iter();
    rows.map(|row| json!([row["direction"], row["calls"], row["bytes"]]))
        .collect()
}

#[test]
fn the_example_is_answered_by_region_in_both_modes() {
    let Some(node) = Node::mi250x() else { return };
    let Some(()) = build(&node) else { return };
    for mode in ["trace", "profile"] {
        succeed(node.run(&["--mode", mode]).arg("./streams"));
        let report = node.scratch.report(&[]);
        assert_eq!(report.warnings("region_mismatch"), [""; 0]);
        assert_eq!(report.find_region("warm up, unseen"), None);
        let visits = ["step", "thread start", "all workers"].map(|name| report.visits(name));
        assert_eq!(visits, [60, 3, 1]);
        assert_eq!(report["marks"], json!([{"name": "step done", "count": 60}]));
        let metadata = report["run"]["metadata"].as_object().unwrap().values();
        assert_eq!(
            metadata
                .filter(|it| it.as_str().unwrap().starts_with("worker "))
                .count(),
            3
        );

        let regions = report["gpu"]["regions"].as_array().unwrap();
        let region = |name| regions.iter().find(|row| row["name"] == name).unwrap();
        let usage = |name| &region(name)["devices"][0];
        assert_eq!(
            copies(usage("upload")),
            json!([["host_to_device", 120, 120 * MIB]])
        );
        assert_eq!(
            copies(usage("download")),
            json!([["device_to_host", 120, 60 * MIB]])
        );
        assert_eq!(
            [
                &usage("step")["kernels"],
                &region("compute")["launch"]["calls"]
            ],
            [240, 240]
        );
        assert_eq!(region("download")["sync"]["calls"], 120);
        assert_eq!(usage("set up")["allocated_bytes"], 6 * MIB);
        assert_eq!(usage("write results")["peak_bytes"], 6 * MIB);
        assert_eq!(usage("after the reset")["kernels"], 1);
        assert_eq!(usage("after the reset")["peak_bytes"], 4 * MIB);

        let device = &report["gpu"]["devices"][0];
        assert_eq!(device["peak_bytes"], 6 * MIB, "the pause hides the 64 MiB");
        let mut gaps = device["gaps"].as_array().unwrap().iter();
        assert!(gaps.any(|gap| number(&gap["length_s"]) > 0.3));
        let idle_s = number(&usage("write results")["idle_s"]);
        assert!(
            (idle_s - report.seconds("write results")).abs() < 0.002,
            "{idle_s}"
        );
        assert_eq!(report["gpu"]["shapes"][0]["grid"], json!([1024, 1, 1]));
    }
}
