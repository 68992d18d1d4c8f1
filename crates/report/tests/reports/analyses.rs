//! Runs as an analysis would describe them. The figures are made up.

use ergscope_analysis::*;
use ergscope_model::{Kind, Scope, Shape, Warning, code};

pub fn row(name: &str, kind: Kind, visits: u64, inclusive_s: f64, exclusive_s: f64) -> Row {
    Row {
        name: name.to_owned(),
        kind,
        visits,
        threads: (!kind.runs_on_device()).then_some(1),
        inclusive_s,
        exclusive_s,
        energy: None,
        exclusive_energy: None,
    }
}

pub fn using(row: Row, method: Method, inclusive_j: f64, exclusive_j: f64) -> Row {
    let joules = |value: f64| {
        let interval = (method == Method::Integrated).then_some((value - 0.5, value + 0.25));
        Some(Joules {
            value,
            interval,
            method,
            above_idle: None,
        })
    };
    Row {
        energy: joules(inclusive_j),
        exclusive_energy: joules(exclusive_j),
        ..row
    }
}

pub fn domain(name: &str, scope: Scope, joules: f64, known_s: f64) -> DomainEnergy {
    DomainEnergy {
        name: name.to_owned(),
        scope,
        description: "AMD EPYC 7A53".to_owned(),
        parent: None,
        joules: Some(joules),
        known_s,
        counted: true,
        period_s: Some(0.001),
        source: Some("/sys/class/powercap/intel-rapl:0/energy_uj".to_owned()),
        from_power: false,
        setup: Default::default(),
        behaviour: Default::default(),
        conditions: Default::default(),
    }
}

/// A clean run of these call paths, each under a name of its own.
pub fn run_of(command: &[&str], wall_s: f64, paths: Vec<(usize, Row)>) -> Analysis {
    let mut regions: Vec<Row> = paths.iter().map(|(_, row)| row.clone()).collect();
    regions.sort_by(|left, right| right.inclusive_s.total_cmp(&left.inclusive_s));
    let events = regions.iter().map(|row| 2 * row.visits).sum();
    let tree = paths.into_iter().map(|(depth, row)| TreeRow {
        depth,
        rank_min_s: Some(row.inclusive_s),
        rank_avg_s: row.inclusive_s,
        rank_max_s: Some(row.inclusive_s),
        slowest_rank: None,
        first_seen: 0,
        row,
    });
    Analysis {
        run: Run {
            lacks: Default::default(),
            command: command.iter().map(|&word| word.to_owned()).collect(),
            wall_s,
            measured_s: wall_s,
            complete: true,
            exit_code: Some(0),
            signal: None,
            ranks: 1,
            unselected_ranks: 0,
            processes: 1,
            threads: Some(1),
            events,
            metadata: [("ergscope.mode", "auto"), ("host", "node17")]
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .into(),
            cpu: None,
            added: None,
        },
        regions,
        tree: tree.collect(),
        trust: Trust {
            overhead_s: Some(events as f64 / 1e8),
            ..Trust::default()
        },
        ..Analysis::default()
    }
}

fn no_sensor() -> Warning {
    Warning::new(
        code::NO_SENSOR,
        "cannot read /sys/class/powercap/intel-rapl:0/energy_uj, so CPU energy is missing; \
         ask for `chmod a+r /sys/class/powercap/*/energy_uj`",
    )
}

pub fn empty() -> Analysis {
    let mut analysis = run_of(&["true"], 0.0012, Vec::new());
    analysis.run.threads = Some(0);
    analysis.trust.warnings.push(no_sensor());
    analysis
}

pub fn threads_without_sensors() -> Analysis {
    let inner = Row {
        threads: Some(4),
        ..row("inner", Kind::User, 100, 3.96, 3.96)
    };
    let paths = vec![(0, inner), (0, row("outer", Kind::User, 1, 1.0, 1.0))];
    let mut analysis = run_of(&["./loop", "two words"], 1.02, paths);
    analysis.run.threads = Some(5);
    analysis.trust.warnings.push(no_sensor());
    analysis
}

pub fn solver() -> Analysis {
    use Method::{Estimated, Integrated};
    let paths = vec![
        (
            0,
            using(
                row("main", Kind::User, 1, 2.0, 0.125),
                Integrated,
                200.0,
                10.0,
            ),
        ),
        (
            1,
            using(
                row("solve", Kind::User, 10, 1.5, 1.25),
                Integrated,
                160.0,
                135.0,
            ),
        ),
        (
            2,
            using(
                row("Grid<int, 3>::step", Kind::User, 12_000, 0.25, 0.25),
                Estimated,
                25.0,
                25.0,
            ),
        ),
        (
            1,
            using(
                row("read input", Kind::User, 1, 0.375, 0.375),
                Integrated,
                30.0,
                30.0,
            ),
        ),
    ];
    let mut analysis = run_of(&["./solver", "--size", "4096"], 2.1, paths);
    let cores = DomainEnergy {
        parent: Some("package-0".to_owned()),
        counted: false,
        source: Some("/sys/class/powercap/intel-rapl:0:0/energy_uj".to_owned()),
        ..domain("core-0", Scope::PackagePart, 150.0, 2.1)
    };
    analysis.energy = Energy {
        total_j: Some(208.0),
        unattributed_j: Some(8.0),
        domains: vec![domain("package-0", Scope::Package, 208.0, 2.1), cores],
        inseparable: Vec::new(),
    };
    analysis.marks.insert("checkpoint".to_owned(), 3);
    let residual = Metric {
        count: 10,
        sum: 0.75,
        min: 1e-7,
        max: 0.5,
    };
    analysis.metrics.insert("residual".to_owned(), residual);
    analysis
}

pub const FILL_KERNEL: &str = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_";

pub fn training() -> Analysis {
    use Method::{Estimated, Integrated};
    let kernel = |name: &str, calls, total_s: f64| {
        let row = row(name, Kind::Kernel, calls, total_s, total_s);
        using(row, Estimated, total_s * 600.0, total_s * 600.0)
    };
    let mut paths = vec![
        (
            0,
            using(
                row("train", Kind::User, 1, 9.5, 2.0),
                Integrated,
                4800.0,
                0.0,
            ),
        ),
        (
            1,
            row("cudaStreamSynchronize", Kind::GpuApi, 100, 7.25, 7.25),
        ),
        (
            1,
            using(
                row("cudaLaunchKernel", Kind::GpuApi, 40_000, 0.25, 0.25),
                Estimated,
                4725.0,
                0.0,
            ),
        ),
        (
            2,
            kernel(
                "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_bias_NNT",
                12_000,
                4.0,
            ),
        ),
        (2, kernel(FILL_KERNEL, 10_000, 2.0)),
        (
            2,
            kernel(
                &FILL_KERNEL.replace("11FillFunctor", "10MulFunctor"),
                9_000,
                1.0,
            ),
        ),
    ];
    paths.extend((1..=9).map(|n| {
        (
            2,
            kernel(&format!("_Z7stencilILi{n}EEvPf"), 1_000, 0.875 / 9.0),
        )
    }));
    let copy = row("host_to_device", Kind::Copy, 100, 0.125, 0.125);
    paths.push((1, using(copy, Estimated, 75.0, 75.0)));
    paths[0].1.exclusive_energy = None;
    paths[2].1.exclusive_energy = None;

    let mut analysis = run_of(&["python", "train.py"], 10.0, paths);
    let gpu = DomainEnergy {
        description: "NVIDIA H100".to_owned(),
        period_s: Some(0.1),
        source: Some("nvmlDeviceGetPowerUsage".to_owned()),
        from_power: true,
        ..domain("gpu-0", Scope::Gpu, 5000.0, 10.0)
    };
    analysis.energy = Energy {
        total_j: Some(5000.0),
        unattributed_j: Some(200.0),
        domains: vec![gpu],
        inseparable: Vec::new(),
    };
    let copies = vec![Copies {
        direction: "host_to_device".to_owned(),
        calls: 100,
        bytes: 3 << 30,
        total_s: 0.125,
    }];
    let time = |calls, total_s| CallTime { calls, total_s };
    let calls = GpuCalls {
        launch: time(40_000, 0.25),
        copy: time(0, 0.0),
        sync: time(100, 7.25),
    };
    let usage = Usage {
        kernels: 40_000,
        kernel_s: 7.875,
        queued_s: 52.0,
        copies: copies.clone(),
        idle_s: Some(1.25),
        memory: Some(Memory {
            allocations: 12,
            allocated_bytes: 9 << 30,
            peak_bytes: 8 << 30,
        }),
    };
    analysis.gpu = Some(Gpu {
        copies,
        calls,
        queued_s: 52.0,
        devices: vec![Device {
            id: "pci:0000:1b:00.0".to_owned(),
            domain: Some("gpu-0".to_owned()),
            usage: usage.clone(),
            busy_s: Some(8.0),
            gaps: vec![Gap {
                node: "node0".to_owned(),
                start_s: 1.5,
                length_s: 0.75,
                host: Some((vec!["train".to_owned()], 0.5)),
            }],
        }],
        regions: vec![GpuRegion {
            name: "train".to_owned(),
            is_call: false,
            calls,
            devices: vec![(0, usage)],
        }],
        shapes: vec![Launches {
            kernel: FILL_KERNEL.to_owned(),
            shape: Shape {
                grid: Some([64, 4, 1]),
                block: Some([128, 1, 1]),
                registers: Some(32),
                shared_bytes: Some(49_152),
                scratch_bytes: None,
            },
            calls: 10_000,
            total_s: 2.0,
        }],
        arguments: vec![Arguments {
            call: "cudaStreamSynchronize".to_owned(),
            text: "stream=0x0".to_owned(),
            calls: 100,
        }],
    });
    let counter = |counter: &str, unit: &str, value, adds, counted| KernelCounter {
        kernel: FILL_KERNEL.to_owned(),
        counter: counter.to_owned(),
        unit: Some(unit.to_owned()),
        value,
        adds,
        range: (0.5, 4096.0),
        counted,
        launches: 10_000,
    };
    analysis.kernel_counters = vec![
        counter("dram__bytes.sum", "byte", 4e7, true, 10_000),
        counter("sm__inst_executed.sum", "inst", 1_234_567.5, true, 5_000),
        counter("sm__throughput.avg.pct", "percent", 61.25, false, 5_000),
    ];
    analysis
}

/// Killed, paused, short of events and of readings, on several ranks.
pub fn troubled() -> Analysis {
    let mut analysis = training();
    let solver = solver();
    analysis.run = Run {
        measured_s: 9.5,
        wall_s: 14.0,
        complete: false,
        exit_code: None,
        signal: Some(9),
        ranks: 2,
        processes: 3,
        threads: Some(3),
        ..analysis.run
    };
    (analysis.marks, analysis.metrics) = (solver.marks, solver.metrics);
    analysis.energy.domains[0].known_s = 6.0;
    let frozen = domain("package-0", Scope::Package, 0.0, 0.0);
    let frozen = DomainEnergy {
        joules: None,
        counted: false,
        period_s: None,
        source: None,
        ..frozen
    };
    analysis.energy.domains.push(frozen);
    analysis.trust.dropped_events = 1234;
    analysis.trust.warnings = vec![
        Warning::new(code::INCOMPLETE, "the program was killed by SIGKILL"),
        Warning::new(
            code::EVENTS_DROPPED,
            "1234 events were lost while the collector stood still",
        ),
        Warning::new(
            code::SENSOR_FROZEN,
            "package-0 did not change for 9.5 s; its energy is left out",
        ),
        Warning::new(
            code::REGION_LEFT_OPEN,
            "\"train\" was still open at the end",
        ),
        no_sensor(),
    ];
    analysis
}
