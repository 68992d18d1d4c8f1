//! PC samples in real code objects. Each launch gives 10 on a square root, and 2 on the last line.

use serde_json::{Value, json};

use crate::support::{Report, repository, succeed, text};
use crate::{Node, VERSIONS, metadata, rows};

/// A node whose GPUs have `solve.hip`, with the variables that tell the program of it.
struct Sampled(Node, [(&'static str, String); 2]);

impl Sampled {
    fn new(version: [u32; 2]) -> Self {
        let node = Node::new(version);
        let compile = |target: &str| {
            let mut clang = node.scratch.command("clang++-19");
            let flags = "-x hip -nogpuinc -nogpulib -g -O2 --offload-device-only \
                         --no-gpu-bundle-output -o";
            clang.args(flags.split(' ')).arg(target);
            clang.arg(format!("--offload-arch={target}"));
            succeed(clang.arg(repository("tests/rocprofiler/solve.hip")));
            let mut objdump = node.scratch.command("llvm-objdump-19");
            let listing = text(&succeed(objdump.args(["-d", target])).stdout);
            let address = |instruction| {
                let line = listing.lines().find(|it| it.contains(instruction)).unwrap();
                line.split(['/', ':']).nth(2).unwrap()
            };
            format!("{target} {} {}", address("v_sqrt"), address("s_endpgm"))
        };
        let variables = [("CODE_A", compile("gfx90a")), ("CODE_B", compile("gfx942"))];
        Self(node, variables)
    }

    fn measure(&self, options: &[&str], fault: &str) -> Report {
        let mut run = self.0.case(options, "sampled");
        if fault.starts_with("client") {
            run.env("ROCP_TOOL_LIBRARIES", "rocm/client.so");
        }
        let run = run.envs(self.1.clone()).env("MOCK_FAULT", fault);
        let (_, report) = self.0.finish(run);
        assert_eq!(report.visits("solve(float*)"), 300);
        report
    }
}

fn methods(report: &Report) -> [&str; 2] {
    ["gpu.pc_sampling.kfd4", "gpu.pc_sampling.kfd6"].map(|key| metadata(report, key))
}

fn lines(report: &Report) -> Vec<Value> {
    let mut all = rows(&report["source"]["lines"], &["kernel", "line", "samples"]);
    all.retain(|row| !row[0].is_null());
    all
}

fn planted(launches: u64) -> [Value; 2] {
    [(3, 10), (9, 2)].map(|(line, each)| json!(["solve(float*)", line, each * launches]))
}

const HOST_TRAP: &str = "host-trap, every 1000 µs";
const STOCHASTIC: &str = "stochastic, every 1048576 cycles";

#[test]
fn the_hot_line_is_found_through_inlining_with_each_layout_of_sample() {
    for version in VERSIONS {
        let sampled = Sampled::new(version);
        let report = sampled.measure(&["--pc-sampling"], "");
        report.assert_clean();
        assert_eq!(lines(&report), planted(300));
        let hot = &report["source"]["lines"][0];
        assert!(hot["file"].as_str().unwrap().ends_with("solve.hip"));
        assert_eq!(hot["inlined_at"][0]["line"], 8);
        assert_eq!(report["source"]["dropped_samples"], 0);
        if version[0] == 0 {
            assert_eq!(methods(&report), [HOST_TRAP; 2]);
            assert_eq!(hot["stalls"], Value::Null);
        } else {
            assert_eq!(methods(&report), [HOST_TRAP, STOCHASTIC]);
            assert_eq!(hot["stalls"], json!({"issued": 300, "waitcnt": 700}));
        }
        let narrowed = sampled.0.scratch.report(&["--region", "second"]);
        assert_eq!(lines(&narrowed), planted(100));
    }
}

#[test]
fn the_method_and_the_interval_are_the_nearest_that_each_gpu_offers() {
    let sampled = Sampled::new([1, 0]);
    let report = sampled.measure(&["--pc-sampling=host-trap", "--pc-interval", "600"], "");
    assert_eq!(methods(&report), ["host-trap, every 600 µs"; 2]);
    report.assert_clean();

    let report = sampled.measure(&["--pc-sampling", "--pc-interval", "300"], "");
    let nearest = ["host-trap, every 512 µs", "stochastic, every 256 cycles"];
    assert_eq!(methods(&report), nearest);
    report.assert_warns("not_measured", &["gfx942 at KFD node 6", "300", "256"]);

    let report = sampled.measure(&["--pc-sampling"], "race-for-b");
    assert_eq!(methods(&report), [HOST_TRAP, "host-trap, every 777 µs"]);
    assert_eq!(lines(&report), planted(300));
}

#[test]
fn a_gpu_that_cannot_be_sampled_is_named_and_the_other_is_sampled() {
    let sampled = Sampled::new([1, 0]);
    for (option, fault, reason) in [
        ("--pc-sampling=stochastic", "", "only another method"),
        ("--pc-sampling", "none-on-a", "no method"),
        ("--pc-sampling", "a-is-taken", "taken"),
    ] {
        let report = sampled.measure(&[option], fault);
        report.assert_warns("not_measured", &["gfx90a at KFD node 4", reason]);
        assert_eq!(methods(&report), ["", STOCHASTIC]);
        assert_eq!(lines(&report), planted(100));
    }
}

#[test]
fn a_gpu_that_is_hidden_from_the_job_is_left_alone() {
    let report = Sampled::new([0, 6]).measure(&["--pc-sampling"], "a-is-hidden");
    assert_eq!(methods(&report), ["", HOST_TRAP]);
    report.assert_clean();
}

#[test]
fn where_no_gpu_can_be_sampled_the_cause_is_named_and_tracing_goes_on() {
    for version in [[0, 4], [1, 0]] {
        let sampled = Sampled::new(version);
        for (fault, reason) in [
            ("old-driver", "install the driver"),
            ("short-offer", "unknown way"),
            ("client-samples", "other profilers"),
        ] {
            let report = sampled.measure(&["--pc-sampling"], fault);
            report.assert_warns("not_measured", &["gfx942 at KFD node 6", reason]);
            assert_eq!(methods(&report), [""; 2]);
        }
    }
}

#[test]
fn samples_that_are_lost_or_in_unknown_code_are_counted_and_never_placed() {
    let sampled = Sampled::new([1, 0]);
    for fault in ["dropped-samples", "invalid-samples", "short-samples"] {
        let report = sampled.measure(&["--pc-sampling"], fault);
        assert_eq!(report["source"]["dropped_samples"], 300, "{fault}");
        assert_eq!(lines(&report)[1], json!(["solve(float*)", 9, 300]));
    }
    for sampled in [Sampled::new([0, 4]), sampled] {
        let report = sampled.measure(&["--pc-sampling"], "unknown-code");
        let unknown = json!(["solve(float*)", null, 600]);
        assert_eq!(lines(&report), [planted(300)[0].clone(), unknown]);
    }
}
