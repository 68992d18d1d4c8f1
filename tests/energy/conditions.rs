//! What a paper needs beside the joules: set-up, gauges, throttling, and who used the CPUs.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::node::{Node, domain};
use crate::support::{Report, assert_near, number, succeed};

fn means(domain: &Value) -> [f64; 4] {
    [
        "busy_percent",
        "clock_mhz",
        "memory_clock_mhz",
        "temperature_c",
    ]
    .map(|gauge| number(&domain["gauges"][gauge]["mean"]))
}

fn setup(domain: &Value) -> Value {
    json!(["power_cap_w", "clocks", "partition_mode", "driver"].map(|key| &domain[key]))
}

fn share_of_run(report: &Report, seconds: &Value) -> f64 {
    number(seconds) / number(&report["run"]["wall_s"])
}

#[test]
fn every_table_version_gives_its_gauges_and_only_those() {
    for minor in 3..=9 {
        let mut node = Node::amd(&format!("mi300a --partition CPX --metrics 1.{minor}"));
        node.set("ERGSCOPE_SENSORS", "apu-0");
        let report = node.measure("./regions work 50 1");
        let apu = domain(&report, "apu-0");
        assert_eq!(means(apu), [0.0, 1700.0, 1300.0, 55.0], "1.{minor}");
        let clocks = "sclk up to 1700 MHz, mclk up to 1300 MHz, auto";
        assert_eq!(
            setup(apu),
            json!([550.0, clocks, "CPX, NPS1", "amdgpu 6.10.5"])
        );
        let names: Vec<_> = node
            .list(&["apu-0"])
            .iter()
            .map(|row| row["name"].clone())
            .collect();
        let has = |label| names.contains(&json!(format!("apu-0:{label}")));
        assert_eq!(
            [has("average_power"), has("power")],
            [minor == 3, minor > 3]
        );
        assert_eq!(has("capped"), ![4, 5].contains(&minor), "1.{minor}");
    }
}

#[test]
fn amds_cycle_counts_give_the_time_at_the_cap_across_a_wrap() {
    for version in ["1.6", "1.9"] {
        let options = format!("mi300a --metrics {version} --capped 0.4 --hot 0.2");
        let (node, _clockwork) = Node::moving_amd(&options);
        let report = node.measure("./regions work 2000 1");
        let apu = domain(&report, "apu-0");
        assert_near(share_of_run(&report, &apu["capped_s"]), 0.4, 10.0);
        assert_near(share_of_run(&report, &apu["overheated_s"]), 0.2, 10.0);
        assert_eq!(domain(&report, "apu-1")["capped_s"], 0.0);
        report.assert_warns("throttled", &["the power cap slowed down apu-0 for"]);
        report.assert_warns("throttled", &["heat slowed down apu-0 for"]);
    }
}

#[test]
fn an_mi250s_throttle_bits_give_it_too() {
    let report = Node::amd("mi250x --capped 1").measure("./regions work 500 1");
    let gpu = domain(&report, "gpu-0");
    assert_near(share_of_run(&report, &gpu["capped_s"]), 1.0, 3.0);
    assert_eq!(gpu["overheated_s"], 0.0);
}

#[test]
fn nvml_gives_the_set_up_the_gauges_and_the_time_at_the_cap() {
    const POWER_CAP: u32 = 4;
    let settings = [
        ("MOCK_GPUS", 2),
        ("MOCK_ENERGY_W", 690),
        ("MOCK_BUSY", 97),
        ("MOCK_SLOWDOWNS", POWER_CAP),
    ];
    let report = Node::with_nvml(&settings).measure("./regions work 1000 1");
    let gpu = domain(&report, "gpu-0");
    assert_eq!(means(gpu), [97.0, 1410.0, 2619.0, 61.0]);
    let clocks = "SM set to 1980 MHz, memory to 2619 MHz";
    assert_eq!(setup(gpu), json!([700.0, clocks, null, "NVIDIA 580.1"]));
    assert_near(share_of_run(&report, &gpu["capped_s"]), 1.0, 3.0);
    let warnings = report.warnings("throttled");
    assert!(
        matches!(warnings[..], [one] if one.contains("gpu-0") && !one.contains("gpu-1")),
        "{warnings:?}"
    );

    let report = Node::with_nvml(&[("MOCK_ENERGY_W", 690)]).measure("./regions work 50 1");
    let gpu = domain(&report, "gpu-0");
    assert!(
        gpu["capped_s"].is_null() && gpu["power_cap_w"].is_null() && gpu["gauges"] == json!({})
    );
}

#[test]
fn a_cpu_package_has_its_cap_and_clocks_and_is_flagged_if_the_job_lacks_some_cores() {
    let mut node = Node::new();
    node.zone("intel-rapl:0", "package-0", |s| 80.0 * s);
    node.put(
        "class/powercap/intel-rapl:0/constraint_0_power_limit_uw",
        "125000000",
    );
    for (name, content) in [
        ("online", "0-1023"),
        ("cpu0/topology/physical_package_id", "0"),
        ("cpu0/topology/core_siblings_list", "0-1023"),
        ("cpu0/cpufreq/scaling_max_freq", "3500000"),
        ("cpu0/cpufreq/scaling_governor", "performance"),
    ] {
        node.put(&format!("devices/system/cpu/{name}"), content);
    }
    let report = node.measure("./regions work 300 1");
    let package = domain(&report, "package-0");
    assert_eq!(package["power_cap_w"], 125.0);
    assert_eq!(package["clocks"], "up to 3500 MHz, performance");
    assert_eq!(package["counted"], true);
    report.assert_warns("shared_hardware", &["package-0: the job had only part"]);
}

#[test]
fn cpu_time_is_the_jobs_in_every_descendant_and_else_other_programs() {
    let mut node = Node::new();
    node.scratch.compile("tests/energy/burn.c", &[]);
    // The outsider waits for the job, and the job for the outsider.
    succeed(node.scratch.command("mkfifo").args(["go", "done"]));
    let mut outsider = node.scratch.command("timeout");
    outsider.args(["300", "sh", "-c", ": <go; ./burn 700; : >done"]);
    let mut outsider = outsider.stdin(Stdio::null()).spawn().unwrap();
    // Unwinding would cost the collector time that follows the machine's speed.
    node.set("ERGSCOPE_SAMPLE_HZ", "0");
    let report = node.measure(": >go; ./burn 400 & sh -c './burn 400'; wait; : <done");
    assert!(outsider.wait().unwrap().success());
    let [job_s, others_s] = ["job_s", "others_s"].map(|key| number(&report["run"]["cpu"][key]));
    // The job includes the collector.
    let most_s = 0.9 + 0.05 * number(&report["run"]["wall_s"]);
    assert!(
        (0.74..most_s).contains(&job_s) && others_s > 0.5,
        "{job_s} s and {others_s} s"
    );
}
