//! Fitted joules, and the conditions under which they were used.

use ergscope_analysis::*;
use ergscope_model::{Kind, Quantity, Scope, Setup, Tenancy, Warning, code};
use ergscope_report::View;
use serde_json::{Value, json};

use crate::analyses::{domain, row, run_of, using};
use crate::{csv, json, records, text};

fn fitted(value: f64, percent: f64, idle_j: f64) -> Joules {
    let margin = value * percent / 100.0;
    Joules {
        value,
        interval: Some((value - margin, value + margin)),
        above_idle: Some(value - idle_j),
        method: Method::Fitted,
    }
}

fn kernel(name: &str, calls: u64, seconds: f64, joules: f64, percent: f64) -> (usize, Row) {
    let energy = Some(fitted(joules, percent, 100.0 * seconds));
    let row = Row {
        energy,
        exclusive_energy: energy,
        ..row(name, Kind::Kernel, calls, seconds, seconds)
    };
    (2, row)
}

fn gpu() -> DomainEnergy {
    let gauge = |min, mean, max| Gauge { min, mean, max };
    let watts = |span| match span {
        0..2 => Some(100.0),
        10 => None,
        _ => Some(if span < 15 { 560.0 } else { 300.0 }),
    };
    DomainEnergy {
        description: "AMD Instinct MI300X".to_owned(),
        source: Some("/sys/class/drm/card1/device/gpu_metrics".to_owned()),
        setup: Setup {
            tenancy: Tenancy::Own,
            power_cap_w: Some(560.0),
            clocks: Some("sclk up to 2100 MHz, auto".to_owned()),
            partition_mode: Some("SPX, NPS1".to_owned()),
            driver: Some("amdgpu 6.8.5".to_owned()),
        },
        behaviour: Behaviour {
            power_w: (0..20).map(watts).collect(),
            idle_w: Some(100.0),
            lag_s: Some(0.002),
            smoothing_s: Some(0.011),
        },
        conditions: Conditions {
            measured_s: None,
            capped_s: Some(4.5),
            overheated_s: Some(0.0),
            gauges: [
                (Quantity::ClockMhz, gauge(1400.0, 1950.0, 2100.0)),
                (Quantity::TemperatureC, gauge(44.0, 61.0, 70.0)),
            ]
            .into(),
        },
        ..domain("gpu-0", Scope::Gpu, 4000.0, 10.0)
    }
}

/// A run with `--separate` on a shared node, in which two kernels stayed in lockstep.
fn separated() -> Analysis {
    let host = |name, kind, visits, [all_s, own_s, all_j, own_j]: [f64; 4]| {
        using(
            row(name, kind, visits, all_s, own_s),
            Method::Integrated,
            all_j,
            own_j,
        )
    };
    let paths = vec![
        (0, host("solve", Kind::User, 10, [9.0, 8.75, 4700.0, 880.0])),
        (
            1,
            host(
                "hipLaunchKernel",
                Kind::GpuApi,
                9000,
                [0.25, 0.25, 3820.0, 20.0],
            ),
        ),
        kernel("gemm", 5000, 4.0, 2200.0, 2.0),
        kernel("pack", 2000, 2.5, 1000.0, 30.0),
        kernel("unpack", 2000, 1.5, 600.0, 50.0),
    ];
    let mut analysis = run_of(&["./solver"], 14.0, paths);
    let mut neighbour = domain("gpu-1", Scope::Gpu, 3000.0, 10.0);
    (neighbour.counted, neighbour.setup.tenancy) = (false, Tenancy::Foreign);
    (neighbour.description, neighbour.source) = (gpu().description, None);
    analysis.energy = Energy {
        total_j: Some(5000.0),
        unattributed_j: Some(300.0),
        domains: vec![
            domain("package-0", Scope::Package, 1000.0, 10.0),
            gpu(),
            neighbour,
        ],
        inseparable: vec![Group {
            names: vec!["pack".to_owned(), "unpack".to_owned()],
            energy: fitted(1600.0, 1.5, 400.0),
        }],
    };
    analysis.gpu = Some(Gpu::default());
    analysis.run.measured_s = 10.0;
    analysis.run.cpu = Some(CpuUse {
        job_s: 9.0,
        others_s: 3.0,
    });
    analysis.run.added = Some(Added {
        seconds: 4.0,
        joules: Some(1900.0),
        repeats: 3200,
        pauses: 12,
    });
    let message = "pack and unpack always ran in the same proportion; run for longer";
    analysis.trust.warnings = vec![Warning::new(code::INSEPARABLE, message)];
    analysis
}

#[test]
fn views_of_a_fitted_run() {
    let analysis = separated();
    let views = [
        (View::Summary, 80),
        (View::Energy, 100),
        (View::Energy, 60),
        (View::Gpu, 80),
    ];
    let texts = views.map(|(view, width)| text(&analysis, view, width));
    assert!(texts[0].lines().count() <= 22, "{}", texts[0]);
    insta::assert_snapshot!(
        [&texts[..], &[csv(&analysis, View::Energy)]]
            .concat()
            .join("\n====\n")
    );
}

#[test]
fn the_summary_splits_a_whole_nodes_joules_into_its_parts() {
    let mut analysis = separated();
    for part in &mut analysis.energy.domains {
        (part.parent, part.counted) = (Some("node".to_owned()), false);
    }
    analysis
        .energy
        .domains
        .insert(0, domain("node", Scope::Platform, 9000.0, 10.0));
    let summary = text(&analysis, View::Summary, 100);
    let line = "node 9.00 kJ, of which gpu-0 4.00 kJ, gpu-1 3.00 kJ, package-0 1.00 kJ;";
    assert!(summary.contains(line), "{summary}");
}

#[test]
fn rates_follow_from_joules_and_time() {
    let report: Value = serde_json::from_str(&json(&separated())).unwrap();
    let rates =
        |row: &Value| json!(["mean_w", "above_idle_j", "per_call_j", "edp_js"].map(|f| &row[f]));
    assert_eq!(
        rates(&report["gpu"]["kernels"][0]),
        json!([550.0, 1800.0, 0.44, 8800.0])
    );
    assert_eq!(
        rates(&report["energy"]["domains"][1]),
        json!([400.0, 3000.0, null, 40_000.0])
    );
    // The package's idle draw is not known.
    assert_eq!(
        rates(&report["energy"]),
        json!([500.0, null, null, 50_000.0])
    );
    // A launch is over long before the kernels whose joules it holds.
    let launch = &report["regions"][4];
    assert_eq!(launch["name"], "hipLaunchKernel");
    assert!(launch["mean_w"].is_null() && launch["edp_js"].is_null());
    assert_eq!(report["energy"]["inseparable"], json!([["pack", "unpack"]]));
    assert_eq!(report["energy"]["groups"][0]["energy_high_j"], 1624.0);
}

#[test]
fn the_csvs_own_joules_and_the_rest_make_its_total() {
    let rows = records(&csv(&separated(), View::Energy));
    let number = |row: &csv::StringRecord, column: usize| row[column].parse().unwrap_or(0.0);
    let own_j: f64 = rows.iter().map(|row| number(row, 6)).sum();
    assert_eq!((&rows[0][0], &rows[1][0]), ("total", "unattributed"));
    assert_eq!(own_j + number(&rows[1], 2), number(&rows[0], 2));
}
