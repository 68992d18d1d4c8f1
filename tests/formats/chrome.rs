//! Chrome's trace events and PyTorch's traces as input.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::commands::{assert_refused, report};
use crate::corpus;
use crate::oracles::AWKWARD_NAMES;
use crate::support::*;
use crate::traces::{assert_survives_damage, gzipped, names_by_node};

fn span(category: &str, name: &str, [start_us, length_us]: [u64; 2], arguments: Value) -> Value {
    let is_on_gpu = category == "kernel" || category.starts_with("gpu_");
    let (pid, tid) = if is_on_gpu { (0, 7) } else { (40, 40) };
    json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
           "ts": start_us, "dur": length_us, "args": arguments})
}

/// In the order in which spans end, as many tools write them.
fn step(device: u32) -> Vec<Value> {
    let launch = json!({"correlation": 5, "device": device, "stream": 7, "grid": [8, 2, 1],
                        "block": [64, 1, 1], "registers per thread": 32});
    let copy = json!({"correlation": 6, "device": device});
    vec![
        span(
            "cuda_runtime",
            "cudaGraphLaunch",
            [20, 5],
            json!({"correlation": 5}),
        ),
        span(
            "cpu_op",
            "aten::mm",
            [10, 30],
            json!({"Input Dims": [[8, 8], []]}),
        ),
        span(
            "cuda_runtime",
            "hipMemcpy",
            [50, 9],
            json!({"correlation": 6, "size": "4096"}),
        ),
        span("user_annotation", "step", [0, 100], json!({})),
        span("kernel", "gemm", [30, 40], launch.clone()),
        span("kernel", "gemm", [70, 50], launch),
        span("gpu_memcpy", "Memcpy HtoD (Host -> Device)", [120, 3], copy),
        span("gpu_user_annotation", "step", [30, 93], json!({})),
    ]
}

fn write(scratch: &Scratch, name: &str, trace: &Value) {
    fs::write(scratch.path(name), format!("{trace:#}")).unwrap();
}

fn read(text: impl AsRef<[u8]>) -> Report {
    let scratch = Scratch::new();
    fs::write(scratch.path("trace"), text).unwrap();
    report(&scratch, &["trace"])
}

#[track_caller]
fn assert_totals(report: &Report, expected: &[u8]) {
    let expected: BTreeMap<String, (u64, f64)> = serde_json::from_slice(expected).unwrap();
    let mut found = BTreeMap::<_, (u64, f64)>::new();
    for row in report["regions"].as_array().unwrap() {
        if row["kind"] != "copy" {
            let sums = found.entry(row["name"].as_str().unwrap()).or_default();
            sums.0 += row["visits"].as_u64().unwrap();
            sums.1 += number(&row["inclusive_s"]);
        }
    }
    assert_eq!(found.len(), expected.len());
    // The report demangles.
    for (name, (visits, seconds)) in expected.iter().filter(|it| !it.0.starts_with("_Z")) {
        let found = found[name.as_str()];
        assert_eq!(found.0, *visits, "{name}");
        assert!(
            (found.1 - seconds).abs() < 1e-10,
            "{name}: {found:?}, {seconds}"
        );
    }
}

#[test]
fn the_corpus_gives_its_expected_values() {
    corpus::check("chrome");
}

#[test]
fn every_name_of_real_traces_has_its_exact_time_and_visits() {
    let (scratch, script) = (Scratch::new(), repository("tests/formats/chrome_totals.py"));
    for name in ["a100-alexnet", "mi250-minitoy", "rocm-vllm-graph"] {
        let Some(trace) = corpus::file(&format!("chrome/{name}.json.gz")) else {
            return;
        };
        let expected = succeed(scratch.command("python3").arg(&script).arg(&trace));
        let report = report(&scratch, &[trace.to_str().unwrap()]);
        assert_totals(&report, &expected.stdout);
        report.assert_clean();
    }
}

#[test]
fn what_pytorch_writes_now_is_read_with_annotations_whole() {
    let Some(rig) = crate::support::rig("hosts") else {
        return;
    };
    let (scratch, script) = (Scratch::new(), repository("tests/formats/chrome_totals.py"));
    let mut python = scratch.command(rig.join("3.12/bin/python3"));
    let expected = succeed(python.arg(script).args(["record", "trace.json"]));
    let report = report(&scratch, &["trace.json"]);
    assert_totals(&report, &expected.stdout);
    report.assert_clean();
    let is_step = |path: &&String| path.ends_with("/step");
    assert_eq!(report.paths().iter().filter(is_step).count(), 1);
    assert_eq!(report["run"]["threads"], 1);
}

#[test]
fn gpu_work_stands_under_the_region_that_launched_it() {
    let trace = json!({"traceEvents": step(0), "with_stack": 1, "HF_TOKEN": "secret",
                       "deviceProperties": [{"name": "H100"}, {"name": "H100"}]});
    let report = read(gzipped(trace.to_string().as_bytes()));
    let paths = [
        "step",
        "step/aten::mm",
        "step/aten::mm/cudaGraphLaunch",
        "step/aten::mm/gemm",
        "step/hipMemcpy",
        "step/host_to_device",
    ];
    assert_eq!(report.paths(), paths);
    assert_eq!((report.visits("step"), report.visits("gemm")), (1, 2));
    assert_eq!(report.copies(), [("host_to_device", 4096)]);
    assert_near(number(&report["gpu"]["launch"]["queued_s"]), 60e-6, 1e-6);
    assert_near(number(&report["run"]["wall_s"]), 123e-6, 1e-6);
    let shape = &report["gpu"]["shapes"][0];
    assert_eq!(
        (&shape["grid"], &shape["registers"]),
        (&json!([8, 2, 1]), &json!(32))
    );
    assert_eq!(report["run"]["processes"], 1);
    assert_eq!(report["run"]["metadata"]["torch.gpu"], "H100");
    assert!(!report.0.to_string().contains("secret"));
    report.assert_clean();
}

#[test]
fn work_without_its_launch_has_no_region_and_no_made_up_figures() {
    let report = read(json!(step(0)[3..]).to_string());
    assert_eq!(report.paths(), ["gemm", "host_to_device", "step"]);
    report.assert_warns("not_measured", &["3 of 3"]);
    assert!(report["gpu"]["launch"]["queued_s"].is_null());
    assert!(report["gpu"]["copies"][0]["bytes"].is_null());
}

#[test]
fn every_phase_is_read_in_any_order_and_without_the_last_bracket() {
    let report = read(concat!(
        "\u{feff}",
        r#"[{"ph": "E", "pid": "app", "tid": 1, "ts": 9},
        {"ph": "B", "name": "outer", "pid": "app", "tid": "1", "ts": -1.5},
        {"ph": "B", "name": "inner", "pid": "app", "tid": 1, "ts": "2"},
        {"ph": "E", "pid": "app", "tid": 1, "ts": 0.3e1}, {},
        {"ph": "E", "pid": "app", "tid": 2, "ts": 1},
        {"ph": "B", "name": "open", "pid": "app", "tid": 2, "ts": 4},
        {"ph": "b", "name": "load", "cat": "io", "id": "0x1", "pid": "app", "tid": 1, "ts": 1},
        {"ph": "b", "name": "load", "cat": "io", "id": "0x2", "pid": "app", "tid": 1, "ts": 2},
        {"ph": "e", "cat": "io", "id": "0x1", "pid": "app", "tid": 2, "ts": 4},
        {"ph": "e", "cat": "io", "id": "0x2", "pid": "app", "tid": 2, "ts": 12},
        {"ph": "i", "name": "tick", "pid": "app", "tid": 1, "ts": 5},
        {"ph": "C", "name": "queue", "pid": "counters", "ts": 5, "args": {"depth": 3}},
        {"ph": "O", "name": "snapshot", "args": {"snapshot": [{"a": [null, true]}]}},
        "#
    ));
    assert_eq!(report.paths(), ["load", "open", "outer", "outer/inner"]);
    for (name, us) in [
        ("outer", 10.5),
        ("inner", 1.0),
        ("open", 8.0),
        ("load", 13.0),
    ] {
        assert_near(report.seconds(name), us / 1e6, 1e-6);
    }
    let all = report.0.to_string();
    assert!(all.contains("\"tick\"") && all.contains("\"queue depth\""));
    report.assert_warns("region_left_open", &["\"open\""]);
    report.assert_warns("region_mismatch", &["without a beginning"]);
    assert_eq!(
        (&report["run"]["complete"], &report["run"]["processes"]),
        (&json!(true), &json!(1))
    );
}

#[test]
fn names_stay_as_they_were_even_where_kineto_wrote_no_valid_json() {
    let names = AWKWARD_NAMES.iter().zip(0..);
    let spans = names.map(|(name, at)| span("cpu_op", name, [at, 1], json!({})).to_string());
    let text = format!(
        r#"{{"traceEvents": [{},
        {{"ph": "X", "name": "f({{"device": "cpu", "n": 1}})", "pid": 1, "ts": 9, "dur": 1}},
        {{"ph": "X", "name": "a	tab", "ts": 9, "dur": 1, "args": {{"GB/s": inf, "a": -nan,}}}},
        ]}}"#,
        Vec::from_iter(spans).join(",")
    );
    let report = read(text);
    for name in AWKWARD_NAMES
        .iter()
        .chain(&[r#"f({"device": "cpu", "n": 1})"#, "a\ttab"])
    {
        assert_eq!(report.visits(name), 1);
    }
    report.assert_clean();
}

#[test]
fn regions_that_cross_keep_their_times_and_the_longer_stays_whole() {
    let spans = [("short", [0, 20]), ("long", [10, 100]), ("last", [100, 30])];
    let report = read(json!(spans.map(|it| span("app", it.0, it.1, json!({})))).to_string());
    assert_eq!(
        report.paths(),
        ["last", "long", "long/last", "long/short", "short"]
    );
    for (name, [_, us]) in spans {
        assert_eq!(report.visits(name), 1);
        assert_near(report.seconds(name), us as f64 / 1e6, 1e-6);
    }
    report.assert_warns("region_mismatch", &["\"long\" starts inside \"short\""]);
}

#[test]
fn files_are_ranks_and_share_a_node_only_if_they_can() {
    let scratch = Scratch::new();
    let ranked =
        |rank: u32, device| json!({"traceEvents": step(device), "distributedInfo": {"rank": rank}});
    write(&scratch, "a.json", &ranked(5, 0));
    write(&scratch, "b.json", &ranked(2, 1));
    write(&scratch, "elsewhere.json", &ranked(3, 0));
    write(&scratch, "copy.json", &ranked(5, 0));
    let log = "time_us,gpu0_w,gpu1_w\n0,100,300\n200,100,300\n";
    fs::write(scratch.path("power.csv"), log).unwrap();

    let both = report(&scratch, &["a.json", "b.json", "--sensor", "power.csv"]);
    assert_eq!((&both["run"]["ranks"], both.visits("gemm")), (&json!(2), 4));
    assert_near(number(&both["energy"]["total_j"]), 400.0 * 123e-6, 0.01);
    assert_eq!(
        report(&scratch, &["a.json", "b.json", "--ranks", "5"]).visits("gemm"),
        2
    );
    let apart = ["a.json", "elsewhere.json", "--sensor", "power.csv"];
    assert_refused(&scratch, &apart, &["of one node"]);
    assert_refused(
        &scratch,
        &["a.json", "copy.json"],
        &["a.json", "copy.json", "rank 5"],
    );
}

#[test]
fn files_without_ranks_are_numbered_by_name_however_many() {
    for count in [12, 70] {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("traces")).unwrap();
        for rank in 0..count {
            let spans = json!([span("cpu_op", "work", [0, rank + 1], json!({}))]);
            write(&scratch, &format!("traces/rank-{rank}.json"), &spans);
        }
        assert_eq!(report(&scratch, &["traces"])["run"]["ranks"], count);
        let tenth = report(&scratch, &["traces", "--ranks", "10"]);
        assert_near(tenth.seconds("work"), 11e-6, 1e-6);
    }
}

#[test]
fn power_in_a_log_or_in_counters_gives_kernels_their_joules() {
    const BASE_S: u64 = 1_772_636_400;
    let watts = |second: u64| if (20..60).contains(&second) { 300 } else { 100 };
    let mut events = vec![
        span("user_annotation", "run", [0, 80_000_000], json!({})),
        span(
            "cuda_runtime",
            "cudaLaunchKernel",
            [9, 1],
            json!({"correlation": 1}),
        ),
        span(
            "kernel",
            "gemm",
            [20_000_000, 40_000_000],
            json!({"correlation": 1, "device": 1}),
        ),
    ];
    let scratch = Scratch::new();
    let trace = json!({"traceEvents": events, "baseTimeNanoseconds": BASE_S * 1_000_000_000});
    write(&scratch, "plain.json", &trace);
    let rows = (0..=80).map(|second| format!("{},50,{}\n", BASE_S + second, watts(second)));
    let log = "time_s,gpu0_w,gpu1_w\n".to_owned() + &String::from_iter(rows);
    fs::write(scratch.path("power.csv"), log).unwrap();
    events.extend((0..=80).map(|second| {
        json!({"ph": "C", "name": "power", "pid": "meter", "ts": second * 1_000_000,
               "args": {"gpu0_w": 50, "gpu1_w": watts(second)}})
    }));
    write(&scratch, "counters.json", &json!(events));

    for inputs in [
        &["plain.json", "--sensor", "power.csv"][..],
        &["counters.json"],
    ] {
        let report = report(&scratch, inputs);
        assert_near(number(&report["energy"]["total_j"]), 20_000.0, 0.01);
        assert_near(number(&report.region("gemm")["energy_j"]), 12_000.0, 1.0);
        assert_near(number(&report.region("run")["energy_j"]), 12_000.0, 1.0);
    }
}

#[test]
fn our_export_reads_back_as_the_trace_that_it_came_from() {
    let scratch = Scratch::new();
    let mut chance = fastrand::Rng::with_seed(7);
    for (rank, host) in [(0, "n1"), (1, "n1"), (2, "n2")] {
        let mut events = step(rank % 2);
        // They nest and cross at random.
        events.extend((0..200).map(|_| {
            let times = [chance.u64(200..5000), chance.u64(1..90)];
            span(
                "cpu_op",
                chance.choice(AWKWARD_NAMES).unwrap(),
                times,
                json!({}),
            )
        }));
        let trace = json!({"traceEvents": events, "distributedInfo": {"rank": rank}, "host_name": host,
                           "baseTimeNanoseconds": 1_772_636_400_000_000_000_u64, "with_stack": 1});
        write(&scratch, &format!("{rank}.json"), &trace);
    }
    let inputs = ["0.json", "1.json", "2.json"];
    let options = ["--to", "chrome", "-o", "all.json"];
    succeed(scratch.ergscope().arg("export").args(inputs).args(options));
    let (before, after) = (report(&scratch, &inputs), report(&scratch, &["all.json"]));
    assert_eq!(before.paths(), after.paths());
    for name in AWKWARD_NAMES.iter().chain(&["step", "gemm", "hipMemcpy"]) {
        assert_eq!(before.visits(name), after.visits(name), "{name}");
        assert_near(after.seconds(name), before.seconds(name), 1e-7);
    }
    assert_eq!(before.copies(), after.copies());
    for key in ["ranks", "metadata", "command"] {
        assert_eq!(before["run"][key], after["run"][key]);
    }
}

fn of_process(pid: u32, mut event: Value) -> Value {
    event["pid"] = pid.into();
    event
}

#[test]
fn each_host_of_a_merged_trace_has_only_its_own_names() {
    let (scratch, mut events) = (Scratch::new(), Vec::new());
    for (pid, host) in [(1, "a"), (2, "b")] {
        let (name, launch) = (|it| format!("{it} {host}"), json!({"correlation": pid}));
        let own = [
            json!({"ph": "M", "name": "process_labels", "args": {"labels": name("host")}}),
            span("cpu_op", &name("step"), [0, 100], json!({})),
            span("cuda_runtime", "(launch)", [10, 0], launch.clone()),
            span("kernel", &name("gemm"), [20, 30], launch),
            json!({"ph": "i", "name": name("mark"), "tid": 40, "ts": 5}),
        ];
        events.extend(own.map(|it| of_process(pid, it)));
    }
    write(&scratch, "all.json", &json!(events));
    let read = report(&scratch, &["all.json"]);
    let paths = ["step a", "step a/gemm a", "step b", "step b/gemm b"];
    assert_eq!(read.paths(), paths);
    assert_eq!(
        names_by_node(&[scratch.path("all.json")])[1],
        ["(launch)", "device:2", "gemm b", "mark b", "step b"]
    );
}

#[test]
fn a_process_that_only_launches_keeps_its_kernels() {
    let launch = json!({"correlation": 5});
    let events = json!([
        span("cpu_op", "step", [0, 100], json!({})),
        of_process(
            41,
            span("cuda_runtime", "(launch)", [10, 0], launch.clone())
        ),
        span("kernel", "gemm", [20, 30], launch),
    ]);
    assert_eq!(read(events.to_string()).visits("gemm"), 1);
}

#[test]
fn a_cut_off_trace_gives_what_it_holds() {
    let spans = (0..5000).map(|at| span("cpu_op", &format!("op {}", at % 9), [at, 1], json!({})));
    let text = json!({"traceEvents": Vec::from_iter(spans)}).to_string();
    let report = read(&text[..text.find("\"ts\":4000").unwrap()]);
    assert_eq!(report["run"]["events"], 2 * 4000);
    report.assert_warns("damaged_input", &["trace breaks off at line 1 (byte "]);
    assert_eq!(report["run"]["complete"], false);

    let packed = gzipped(text.as_bytes());
    let report = read(&packed[..packed.len() / 2]);
    assert!((100..500).contains(&report.visits("op 0")));
    report.assert_warns("damaged_input", &["breaks off"]);

    let scratch = Scratch::new();
    write(&scratch, "step.json", &json!({"traceEvents": step(0)}));
    assert_survives_damage(&scratch, "step.json", 7);
}

#[test]
fn damage_and_excess_are_refused_with_the_place() {
    let good = r#"{"ph": "X", "name": "a", "ts": 1, "dur": 1}"#;
    let nested = (0..5000).map(|at| span("", "a", [at, 20_000 - 2 * at], json!({})).to_string());
    let stairs = (0..3000).map(|at| span("", "a", [at, 4000], json!({})).to_string());
    for (second, words) in [
        (
            r#"{"ph": "X" "ts": 1}"#.into(),
            &["line 3 (byte 74)", "a comma"][..],
        ),
        (
            r#"{"ph": "X", "name": "b", "ts": "noon"}"#.into(),
            &["line 3", "\"b\"", "\"noon\""],
        ),
        (
            r#"{"ph": "X", "ts": 1695835542514261007, "dur": 1}"#.into(),
            &["microseconds"],
        ),
        (
            "{\"name\": \"a\0\0\0\0\"}".into(),
            &["line 3", "in place of text"],
        ),
        ("7".into(), &["line 3", "an object"]),
        (format!("{good}]}}{{"), &["line 3", "the end of the file"]),
        (
            format!("{{\"args\": {}", "[".repeat(100_000)),
            &["nest over 128"],
        ),
        (
            span("", &"n".repeat(2 << 20), [0, 1], json!({})).to_string(),
            &["longer than 1 MiB"],
        ),
        (Vec::from_iter(nested).join(","), &["over 4096 deep"]),
        (
            Vec::from_iter(stairs).join(","),
            &["overlap without nesting"],
        ),
    ] {
        let (scratch, second): (_, String) = (Scratch::new(), second);
        let text = format!("{{\"traceEvents\": [\n{good},\n{second},\n{good}]}}");
        fs::write(scratch.path("bad.json"), text).unwrap();
        assert_refused(&scratch, &["bad.json"], &[&["bad.json"], words].concat());
    }
    let scratch = Scratch::new();
    write(&scratch, "empty.json", &json!({"traceEvents": []}));
    assert_refused(&scratch, &["empty.json"], &["empty.json", "no events"]);
}

#[test]
fn the_windows_of_one_process_are_one_rank_and_take_a_log() {
    for count in [3, 70] {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("traces")).unwrap();
        for window in 0..count {
            let trace = json!({"traceEvents": step(0), "baseTimeNanoseconds": window * 1_000_000});
            write(&scratch, &format!("traces/{window}.json"), &trace);
        }
        let first = report(&scratch, &["traces", "--ranks", "0"]);
        assert_eq!(first.visits("step"), count);
        let rows = String::from_iter((0..=70).map(|ms| format!("{ms},100\n")));
        fs::write(scratch.path("power.csv"), format!("time_ms,gpu0_w\n{rows}")).unwrap();
        let joined = report(&scratch, &["traces", "--sensor", "power.csv"]);
        assert_eq!(joined["run"]["ranks"], 1);
        assert!(number(&joined["energy"]["total_j"]) > 0.0);
    }
}

#[test]
fn two_processes_of_one_rank_are_told() {
    let scratch = Scratch::new();
    for pid in [1, 2] {
        let events = [json!({"ph": "X", "name": "a", "pid": pid, "ts": 1, "dur": 1})];
        let trace = json!({"traceEvents": events, "distributedInfo": {"rank": 0}});
        write(&scratch, &format!("{pid}.json"), &trace);
    }
    report(&scratch, &["1.json", "2.json"]).assert_warns("mixed_runs", &["rank 0", "--by"]);
}

#[test]
fn a_kernel_at_0_is_left_out_only_if_all_else_is_far_later() {
    let kernels = |starts: [u64; 2]| {
        read(json!(starts.map(|us| span("kernel", "gemm", [us, 10], json!({})))).to_string())
    };
    let lost = kernels([0, 1_700_000_000_000_000]);
    assert_near(number(&lost["run"]["wall_s"]), 10e-6, 1e-6);
    lost.assert_warns("damaged_input", &["start at 0", "(1 in all)"]);
    assert_eq!(
        (lost.visits("gemm"), kernels([0, 20]).visits("gemm")),
        (1, 2)
    );
}

#[test]
fn other_archives_and_databases_do_not_hide_a_folders_traces() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("traces")).unwrap();
    write(&scratch, "traces/step.json", &json!(step(0)));
    let mut tar = [0; 1024];
    (tar[0], tar[156]) = (b'd', b'5');
    tar[257..262].copy_from_slice(b"ustar");
    fs::write(scratch.path("traces/code.tar"), tar).unwrap();
    fs::write(scratch.path("traces/runs.db"), b"SQLite format 3\0").unwrap();
    assert_eq!(report(&scratch, &["traces"]).visits("gemm"), 2);
}
