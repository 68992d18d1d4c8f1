//! `--separate`. The stand-in driver aborts if a repeat sees other memory than the real launch did.

use crate::Node;
use crate::support::{Report, assert_near, number};

const PUSH: &str = "push(Plant, Count)";
const PULL: &str = "pull(Plant, Count)";

fn separate(node: &Node, hazard: &str) -> Report {
    let options = ["--separate", "--separate-limit=4s"];
    let (counted, report) = node.measure(&options, &format!("lockstep-{hazard}"));
    assert_eq!(counted, "600 600\n");
    assert_eq!(report.path(&format!("loop/{PULL}"))["visits"], 600);
    assert_near(report.seconds(PULL), 1.2, 0.001);
    report
}

#[test]
fn repeats_tell_the_joules_of_kernels_in_lockstep_apart() {
    let Some(node) = Node::mi250x() else { return };
    let report = separate(&node, "none");
    assert_eq!(report.warnings("not_repeated"), [""; 0]);
    assert!(number(&report["run"]["added"]["repeats"]) > 0.0);
    assert_eq!(report["gpu"]["launch"]["calls"], 1200);
    // On a loaded machine the stand-in sensor runs late, and the intervals widen.
    let [push, pull] = [(PUSH, 490.0), (PULL, 190.0)].map(|(kernel, watts)| {
        let row = report.region(kernel);
        let [joules, low, high] =
            ["", "_low", "_high"].map(|end| number(&row[format!("energy{end}_j")]));
        if !(low..high).contains(&(1.2 * watts)) {
            assert_near(joules, 1.2 * watts, 10.0);
        }
        joules
    });
    // A share by time would make them equal.
    assert!(push > 1.5 * pull, "{push} J and {pull} J");
}

#[test]
fn kernels_are_not_repeated_on_variables_or_memory_that_the_host_can_use() {
    let cases = [
        ("mi250x", "variable", "variables"),
        ("mi250x", "pinned", "host memory"),
        ("mi250x", "fine", "host threads"),
        ("mi300a", "none", "host threads"),
    ];
    std::thread::scope(|scope| {
        for (kind, hazard, reason) in cases {
            scope.spawn(move || {
                let Some(node) = Node::new(&format!("{kind} --period-ms 20")) else {
                    return;
                };
                separate(&node, hazard).assert_warns("not_repeated", &[reason]);
            });
        }
    });
}
