//! Real files from other tools, and the values that the field's own readers get from them.
#![allow(dead_code, reason = "each format's tests use a part")]

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// A file or folder of the corpus, or `None` if the test has to be skipped.
pub fn file(name: &str) -> Option<PathBuf> {
    let corpus = repository("../shared/corpus");
    if !corpus.exists() {
        skip("../shared/corpus is missing");
        return None;
    }
    Some(corpus.join(name))
}

/// Checks the report on every input whose format starts with `format`.
pub fn check(format: &str) {
    let Some(expected) = file("expected.json") else {
        return;
    };
    let expected: Value = serde_json::from_slice(&std::fs::read(expected).unwrap()).unwrap();
    let mut inputs = expected["files"].as_object().unwrap().clone();
    inputs.retain(|_, it| it["format"].as_str().unwrap().starts_with(format));
    assert!(!inputs.is_empty(), "the corpus has no {format}");
    let scratch = Scratch::new();
    for (name, expected) in inputs {
        println!("{name}");
        let input = file(&name).unwrap();
        let report = Report::of(scratch.ergscope().args(["report", "--json"]).arg(input));
        // Caliper stores six digits.
        let is_rounded = matches!(format, "cali" | "json-split");
        compare(&report, &expected, if is_rounded { 1e-2 } else { 1e-4 });
    }
}

fn compare(report: &Report, expected: &Value, percent: f64) {
    assert_eq!(report["run"]["ranks"], expected["ranks"]);
    let sum = |rows: &[&Value], key: &str| rows.iter().map(|row| number(&row[key])).sum::<f64>();
    for region in expected["top_regions"].as_array().unwrap() {
        // A name may stand under two kinds.
        let rows = report["regions"].as_array().unwrap().iter();
        let rows: Vec<_> = rows.filter(|row| row["name"] == region["name"]).collect();
        assert!(!rows.is_empty(), "no region {}", region["name"]);
        let seconds = number(&region["inclusive_s"]);
        assert_near(sum(&rows, "inclusive_s"), seconds, percent);
        if let Some(visits) = region.get("visits") {
            assert_eq!(sum(&rows, "visits"), number(visits), "{region}");
        }
    }
    for key in ["messages", "bytes"] {
        if let Some(value) = expected.get(format!("mpi_{key}")) {
            assert_eq!(&report["mpi"][key], value, "{key}");
        }
    }
    let kernels = report["gpu"]["kernels"].as_array();
    let kernels: Vec<_> = kernels.into_iter().flatten().collect();
    if let Some(calls) = expected.get("gpu_kernels") {
        assert_eq!(sum(&kernels, "calls"), number(calls));
    }
    if let Some(seconds) = expected.get("gpu_kernel_seconds") {
        assert_near(sum(&kernels, "total_s"), number(seconds), percent);
    }
}
