//! AMD nodes: what their totals count, and the ways to a layout that is unknown.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::node::{Node, assert_total_watts, assert_watts, assert_work_watts, counted, domain};
use crate::support::{repository, succeed};

#[test]
fn a_cray_node_holds_its_meters_and_those_hold_the_chips_own() {
    let (node, _clockwork) = Node::moving_amd("mi250x");
    let report = node.measure("./regions work 2000 1");
    assert_eq!(counted(&report), ["node"]);
    assert_total_watts(&report, 1.05 * 420.0 + 100.0 + 70.0 + 60.0);
    for (name, parent, watts) in [
        ("accel-1", "node", 105.0),
        ("gpu-1", "accel-1", 100.0),
        ("package-0", "cpu", 100.0),
        ("memory", "node", 70.0),
    ] {
        assert_eq!(domain(&report, name)["parent"], parent);
        assert_watts(&report, &domain(&report, name)["joules"], watts);
    }
    report.assert_clean();
}

#[test]
fn an_apus_cpu_is_never_added_to_it() {
    let (mut node, _clockwork) = Node::moving_amd("mi300a --partition TPX");
    node.zone(
        "../../../tree/sys/class/powercap/intel-rapl:1",
        "package-1",
        |s| 40.0 * s,
    );
    node.set("ERGSCOPE_SENSORS", "amdgpu,rapl");
    let report = node.measure("./regions work 2000 1");
    assert_eq!(counted(&report), ["apu-0", "apu-1", "apu-2", "apu-3"]);
    assert_eq!(domain(&report, "package-1")["parent"], "apu-1");
    assert_total_watts(&report, 540.0);
    assert_work_watts(&report, 540.0);
}

#[test]
fn the_real_rocm_smi_reads_a_layout_that_is_unknown() {
    let (mut node, _clockwork) = Node::moving_amd("mi250x --metrics 1.2");
    if node.load_rocm("smi").is_none() {
        return;
    }
    assert_eq!(node.component("amd-smi")["enabled"], true);
    let counter = &node.list(&["gpu-2:energy"])[0];
    assert_eq!(counter["source"], "rsmi_dev_energy_count_get");
    assert_eq!(counter["resolution"], 2f64.powi(-16));
    node.set("ERGSCOPE_SENSORS", "amdgpu");
    let report = node.measure("./regions work 2000 1");
    assert_eq!(domain(&report, "gpu-2")["from_power"], false);
    assert_watts(&report, &domain(&report, "gpu-2")["joules"], 110.0);
    assert_total_watts(&report, 420.0);
}

#[test]
fn amd_smi_is_matched_by_address_and_named_in_the_cure_where_it_is_missing() {
    let mut node = Node::amd("mi300x");
    let table = node
        .scratch
        .path("tree/sys/bus/pci/devices/0000:45:00.0/gpu_metrics");
    let table = File::options().write(true).open(table).unwrap();
    table.write_all_at(&[77], 3).unwrap();
    let refusal = node.component("amdgpu 0000:45:00.0");
    assert!(
        refusal["reason"].to_string().contains("layout 1.77"),
        "{refusal}"
    );
    assert!(refusal["cure"].to_string().contains("amd-smi"), "{refusal}");

    let mut compiler = node.scratch.command("cc");
    compiler.args("-Wall -Wextra -Werror -shared -fPIC -o libamd_smi.so.26".split(' '));
    succeed(compiler.arg(repository("tests/energy/amd_smi.c")));
    node.set("ERGSCOPE_SENSORS", "rocm_smi:::energy_count:device=2");
    let report = node.measure("./regions work 1000 1");
    assert_eq!(
        domain(&report, "gpu-2")["source"],
        "amdsmi_get_energy_count"
    );
    assert_total_watts(&report, 270.0);
}
