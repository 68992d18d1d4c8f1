//! What scripts and spreadsheets get.

use std::io::{self, Write};

use ergscope_model::Kind;
use ergscope_report::{Terminal, View};
use serde_json::{Value, json};

use crate::analyses::{self, FILL_KERNEL, row, run_of};
use crate::{csv, json, records};

fn parsed(analysis: &ergscope_analysis::Analysis) -> Value {
    serde_json::from_str(&json(analysis)).unwrap()
}

#[test]
fn json_of_a_host_run() {
    insta::assert_snapshot!(json(&analyses::solver()));
}

#[test]
fn csv_of_every_view() {
    let (solver, training) = (analyses::solver(), analyses::training());
    let tables = View::ALL.map(|view| {
        let analysis = if view == View::Gpu {
            &training
        } else {
            &solver
        };
        format!("==== {}\n{}", view.name(), csv(analysis, view))
    });
    insta::assert_snapshot!(tables.join("\n"));
}

#[test]
fn what_was_not_measured_is_null_or_empty() {
    let analysis = analyses::threads_without_sensors();
    let report = parsed(&analysis);
    let energy = json!({
        "total_j": null, "unattributed_j": null, "mean_w": null, "above_idle_j": null,
        "edp_js": null, "domains": [], "inseparable": [], "groups": [], "left_out": [],
        "partial": false,
    });
    assert_eq!(report["energy"], energy);
    for pointer in [
        "/gpu",
        "/mpi",
        "/regions/0/energy_j",
        "/regions/0/energy_low_j",
        "/tree/0/energy_j",
    ] {
        assert_eq!(report.pointer(pointer), Some(&Value::Null), "{pointer}");
    }
    assert!(csv(&analysis, View::Flat).contains("\nouter,user,1,1,1.0,1.0,,,,,,\n"));
}

#[test]
fn a_kernel_has_its_whole_name_everywhere() {
    let analysis = analyses::training();
    let report = parsed(&analysis);
    let whole = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, \
        std::array<char*, 1ul> >(int, at::native::FillFunctor<float>, std::array<char*, 1ul>)";
    let kernel = json!({
        "name": whole, "mangled_name": FILL_KERNEL, "calls": 10_000, "total_s": 2.0,
        "energy_j": 1200.0, "energy_low_j": null, "energy_high_j": null, "energy_method": "estimated",
        "above_idle_j": null, "mean_w": 600.0, "per_call_j": 0.12, "edp_js": 2400.0,
    });
    assert_eq!(report["gpu"]["kernels"][1], kernel);
    assert_eq!(
        report["gpu"]["launch"],
        json!({"calls": 40_000, "api_s": 0.25, "queued_s": 52.0})
    );
    assert_eq!(
        report["gpu"]["copies"],
        json!([{"direction": "host_to_device", "calls": 100, "bytes": 3_u64 << 30, "total_s": 0.125, "bytes_per_s": 25_769_803_776.0}])
    );
    assert_eq!(report["regions"][3]["name"], whole);
    assert_eq!(
        report["tree"][4]["path"],
        json!(["train", "cudaLaunchKernel", whole])
    );
    for view in [View::Flat, View::Tree, View::Energy, View::Gpu] {
        assert!(
            records(&csv(&analysis, view))
                .iter()
                .flatten()
                .any(|cell| cell == whole)
        );
    }
}

#[test]
fn a_sum_that_overflowed_is_not_a_number_in_any_format() {
    let mut analysis = analyses::solver();
    analysis.metrics.get_mut("residual").unwrap().sum = f64::INFINITY;
    assert_eq!(parsed(&analysis)["metrics"][0]["sum"], Value::Null);
    assert!(csv(&analysis, View::Metadata).contains("metric_sum,residual,\n"));
    assert!(!crate::text(&analysis, View::Flat, 80).contains("inf"));
}

#[test]
fn formulas_are_defused_and_numbers_are_not() {
    let names = [
        "=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "-inf", "-1.5", "a=b",
    ];
    let paths = names.map(|name| (0, row(name, Kind::User, 1, 1.0, 1.0)));
    let records = records(&csv(&run_of(&["./app"], 1.0, paths.into()), View::Flat));
    let cells: Vec<&str> = records.iter().map(|record| &record[0]).collect();
    assert_eq!(
        cells,
        [
            "'=1+1",
            "'+A1",
            "'-A1",
            "'@SUM(A1)",
            "'\t=1",
            "' =1",
            "'-inf",
            "-1.5",
            "a=b"
        ]
    );
}

struct ClosedPipe;

impl Write for ClosedPipe {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_closed_pipe_is_recognisable_however_much_was_buffered() {
    for rows in [1, 5000] {
        let paths = (0..rows).map(|n| (0, row(&n.to_string(), Kind::User, 1, 1.0, 1.0)));
        let analysis = run_of(&["./app"], 1.0, paths.collect());
        let terminal = Terminal {
            colour: false,
            width: 80,
        };
        for result in [
            ergscope_report::text(&analysis, View::Flat, terminal, &mut ClosedPipe),
            ergscope_report::json(&analysis, &mut ClosedPipe),
            ergscope_report::csv(&analysis, View::Flat, &mut ClosedPipe),
        ] {
            assert_eq!(result.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
        }
    }
}
