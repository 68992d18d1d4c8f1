//! hwmon's meters, and RAPL through perf.

use std::fs;

use crate::node::{
    Node, assert_total_watts, assert_watts, assert_work_watts, counted, domain, domains,
};

impl Node {
    /// The kernel's software clock stands in for RAPL's event: its nanoseconds make 45 W.
    fn with_perf_event(event: &str) -> Self {
        let node = Self::new();
        for (name, content) in [
            ("type", "1"),
            ("cpumask", "0"),
            (&format!("events/{event}"), "event=0x00"),
            (&format!("events/{event}.scale"), "4.5e-8"),
        ] {
            node.put(&format!("bus/event_source/devices/power/{name}"), content);
        }
        node
    }

    /// A steady draw in a file of hwmon, such as `hwmon0/energy1_input`.
    fn meter(&mut self, driver: &str, file: &str, watts: f64) {
        let (chip, name) = file.split_once('/').unwrap();
        self.put(&format!("class/hwmon/{chip}/name"), driver);
        let is_counter = name.starts_with("energy");
        let text = move |seconds: f64| {
            let value = if is_counter { watts * seconds } else { watts };
            format!("{}\n", (value * 1e6) as u64).into_bytes()
        };
        self.plant(&format!("class/hwmon/{file}"), Box::new(text));
    }
}

#[test]
fn of_meters_that_may_overlap_the_largest_counts_with_its_peers() {
    let mut node = Node::new();
    node.meter("pmbus", "hwmon0/power1_input", 210.0);
    node.meter("pmbus", "hwmon0/power2_input", 190.0);
    node.meter("pmbus", "hwmon1/power1_average", 150.0);
    node.meter("ina238", "hwmon10/energy1_input", 30.0);
    let report = node.measure("./regions work 2000 1");
    assert_eq!(counted(&report), ["hwmon0-1", "hwmon1-1"]);
    assert_total_watts(&report, 360.0);
    assert_work_watts(&report, 360.0);
    assert_watts(&report, &domain(&report, "hwmon10-1")["joules"], 30.0);
    report.assert_warns(
        "sensor_duplicate",
        &["hwmon0-2, hwmon10-1 may overlap", "--sensors"],
    );
}

#[test]
fn a_package_that_two_drivers_show_counts_once_and_an_unplaced_meter_not_at_all() {
    let mut node = Node::new();
    node.zone("intel-rapl:0", "package-0", |s| 80.0 * s);
    for (number, label, watts) in [
        (1, "Ecore000", 3.0),
        (2, "Esocket0", 80.0),
        (3, "Esocket1", 60.0),
    ] {
        node.meter("amd_energy", &format!("hwmon1/energy{number}_input"), watts);
        node.put(&format!("class/hwmon/hwmon1/energy{number}_label"), label);
    }
    node.meter("power_meter", "hwmon2/power1_average", 400.0);
    let report = node.measure("./regions work 2000 1");
    assert_eq!(counted(&report), ["package-0", "package-1"]);
    assert_eq!(domains(&report).len(), 3);
    assert_total_watts(&report, 140.0);
    assert_watts(&report, &domain(&report, "hwmon2-1")["joules"], 400.0);
    report.assert_clean();
}

#[test]
fn files_that_hold_no_number_are_refused_by_name() {
    let node = Node::new();
    node.put("class/hwmon/hwmon0/power1_input", "N/A\n");
    node.put("cray/pm_counters/energy", "12 kWh\n");
    for (name, file) in [
        ("hwmon hwmon0-1", "power1_input"),
        ("cray node", "pm_counters/energy"),
    ] {
        let reason = node.component(name)["reason"].to_string();
        assert!(
            reason.contains(file) && reason.contains("whole number"),
            "{reason}"
        );
    }
    assert!(node.list(&[]).is_empty());
}

#[test]
fn perf_serves_where_powercap_is_missing() {
    let node = Node::with_perf_event("energy-pkg");
    let perf = node.component("perf");
    if perf["enabled"] == false {
        assert!(
            perf["cure"].to_string().contains("perf_event_paranoid"),
            "{perf}"
        );
        return println!("skipped the measurement: {}", perf["reason"]);
    }
    let report = node.measure("./regions work 1000 1");
    assert_eq!(
        domain(&report, "package-0")["source"],
        "perf event power/energy-pkg/ on CPU 0"
    );
    assert_total_watts(&report, 45.0);

    fs::write(
        node.scratch.path("sys/bus/event_source/devices/power/type"),
        "999999",
    )
    .unwrap();
    assert!(
        node.component("perf")["reason"]
            .to_string()
            .contains("cannot open")
    );
}

#[test]
fn the_platform_event_that_virtual_machines_show_is_passed_over() {
    let node = Node::with_perf_event("energy-psys");
    assert!(
        node.component("perf")["cure"]
            .to_string()
            .contains("virtual machine")
    );
    assert!(node.list(&[]).is_empty());
}
