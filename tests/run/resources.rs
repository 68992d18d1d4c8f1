//! Each process's peak memory and I/O.

use serde_json::Value;

use crate::support::{Report, Scratch, assert_near, number};

fn process<'a>(report: &'a Report, name: &str) -> &'a Value {
    let mut processes = report["processes"].as_array().unwrap().iter();
    processes.find(|row| row["name"] == name).unwrap()
}

#[test]
fn each_process_has_its_own_peak_and_its_bytes() {
    let script = "dd if=/dev/zero of=/dev/null bs=100M count=3; exec cat /dev/null";
    let report = Scratch::new().measure(&[], "sh", &["-c", script]);
    let (dd, cat) = (process(&report, "dd"), process(&report, "cat"));
    assert_eq!(
        (&dd["at_exit"], &report["processes"][0]),
        (&true.into(), dd)
    );
    assert_near(number(&dd["peak_bytes"]), f64::from(103 << 20), 4.0);
    assert_near(number(&dd["read_bytes"]), f64::from(300 << 20), 0.1);
    assert_near(number(&dd["written_bytes"]), f64::from(300 << 20), 0.1);
    assert!(number(&cat["peak_bytes"]) < 20e6);
    assert_eq!(report["processes"].as_array().unwrap().len(), 2);
}

#[test]
fn a_killed_process_has_what_was_last_seen() {
    let script = "timeout -s KILL --foreground 2.5 dd if=/dev/zero of=/dev/null bs=50M; true";
    let report = Scratch::new().measure(&[], "sh", &["-c", script]);
    let dd = process(&report, "dd");
    assert_eq!(dd["at_exit"], false);
    assert_near(number(&dd["peak_bytes"]), f64::from(53 << 20), 8.0);
}
