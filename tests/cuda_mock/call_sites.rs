//! `--call-stacks`.

use crate::Machine;
use crate::support::{RUN, repository, succeed, text};

/// `function@file:line` for the line that has the function's name in its comment.
fn site(file: &str, function: &str) -> String {
    let source = std::fs::read_to_string(repository("tests/cuda_mock").join(file)).unwrap();
    let comments = [format!("/* {function} */"), format!("# {function}")];
    let is_marked = |line: &str| comments.iter().any(|comment| line.ends_with(comment));
    let line = source.lines().position(is_marked).unwrap() + 1;
    format!("{function}@{file}:{line}")
}

#[test]
fn a_launch_has_its_callers_and_their_lines_in_its_path() {
    let machine = Machine::with("call_sites.c");
    let flags = ["-g", "driver/libcuda.so.1"];
    machine
        .scratch
        .compile("tests/cuda_mock/call_sites.c", &flags);
    let [main, solve, boundary] = ["main", "solve", "boundary"].map(|it| site("call_sites.c", it));
    let (_, report) = machine.finish(&mut machine.run(&["--call-stacks"], &[]));
    assert_eq!(
        report.path(&format!("work/{main}/{solve}/step"))["visits"],
        10
    );
    assert_eq!(report.visits("step"), 15);
    assert!(report.find_region(&main).is_none());
    let sites = report["gpu"]["call_sites"].as_array().unwrap().iter();
    let sites: Vec<_> = sites
        .map(|it| (it["site"].as_str(), it["calls"].as_u64()))
        .collect();
    assert_eq!(
        sites,
        [(Some(&*solve), Some(10)), (Some(&*boundary), Some(5))]
    );
    let view = succeed(
        machine
            .scratch
            .ergscope()
            .args(["report", RUN, "--view", "gpu"]),
    );
    assert!(text(&view.stdout).contains(&format!("\n  {boundary}")));

    let (_, report) = machine.finish(&mut machine.run(&[], &[]));
    assert_eq!(report.path("work/step")["visits"], 15);
}

#[test]
fn in_python_the_callers_are_pythons() {
    let machine = Machine {
        program: "python3".into(),
        ..Machine::with("call_sites.c")
    };
    let script = repository("tests/cuda_mock/call_sites.py");
    let (_, report) =
        machine.finish(&mut machine.run(&["--call-stacks"], &[script.to_str().unwrap()]));
    let [module, forward] = ["<module>", "forward"].map(|it| site("call_sites.py", it));
    assert_eq!(
        report.path(&format!("{module}/{forward}/step"))["visits"],
        1
    );
}
