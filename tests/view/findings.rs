//! Planted losses of known size are found, once each, and healthy runs have none.

use ergscope_model::mpi::Pattern;
use serde_json::{Value, json};

use crate::job::{Job, Skew};
use crate::made_up::{IDLE_W, MS, Trace};
use crate::node_file;
use crate::support::{RUN, Report, Scratch, assert_near, number, repository, skip, succeed, text};

fn report(trace: &Trace, options: &[&str]) -> Report {
    let scratch = Scratch::new();
    trace.write(&scratch, "trace.json");
    trace.write_log(&scratch, "power.csv", 10 * MS);
    let arguments = ["report", "trace.json", "--json", "--sensor", "power.csv"];
    Report::of(scratch.ergscope().args(arguments).args(options))
}

/// They must be of just these kinds, in this order.
#[track_caller]
fn findings<'a, const N: usize>(report: &'a Report, kinds: [&str; N]) -> [&'a Value; N] {
    let found = report["findings"].as_array().unwrap();
    let found_kinds = Vec::from_iter(found.iter().map(|it| it["kind"].as_str().unwrap()));
    assert_eq!(found_kinds, kinds, "{found:#?}");
    std::array::from_fn(|index| &found[index])
}

#[track_caller]
fn assert_loss(finding: &Value, region: &str, seconds: f64, watts: f64) {
    assert_eq!(finding["look"]["region"], region, "{finding:#}");
    assert_near(number(&finding["time_s"]), seconds, 2.0);
    assert_near(number(&finding["energy_j"]), seconds * watts, 5.0);
}

/// The GPU's queue is full, and leaves 2 µs between kernels.
fn compute(trace: &mut Trace, length_ms: u64) {
    trace.region("compute", |trace| {
        for _ in 0..length_ms {
            trace.kernel("gemm", 998, 400.0);
            trace.now += 2;
        }
    });
}

/// Loses 18 ms for each thousand.
fn launch_tiny(trace: &mut Trace, kernels: u64) {
    trace.region("optimise", |trace| {
        for _ in 0..kernels {
            trace.kernel("axpy", 2, IDLE_W);
            trace.now += 18;
        }
    });
}

/// Loses 25 ms for each thousand.
fn copy_tiny(trace: &mut Trace, copies: u64) {
    trace.region("upload", |trace| {
        for _ in 0..copies {
            trace.copy(256, 5);
            trace.now += 20;
        }
    });
}

/// Loses 300 ms in `load`, 90 ms in `optimise` and 75 ms in `upload`, of 1,075 ms.
fn wasteful() -> Trace {
    let mut trace = Trace::default();
    trace.region("epoch", |trace| {
        compute(trace, 100);
        for load_ms in [60, 140, 100] {
            trace.host("load", load_ms * MS);
            compute(trace, 100);
        }
        launch_tiny(trace, 5000);
        compute(trace, 100);
        copy_tiny(trace, 3000);
        compute(trace, 100);
    });
    trace
}

#[test]
fn a_gpu_that_is_kept_busy_has_no_finding() {
    let mut trace = Trace::default();
    trace.host("start", 500 * MS);
    for _ in 0..4 {
        compute(&mut trace, 200);
        trace.copy(1 << 30, 30 * MS);
        launch_tiny(&mut trace, 50);
        copy_tiny(&mut trace, 50);
        trace.host("log", 5 * MS);
    }
    // These hide behind a kernel.
    trace.kernel("gemm", 200 * MS, 400.0);
    for from in (trace.now - 200 * MS..trace.now - 100).step_by(50) {
        let args = json!({"device": 0, "stream": 9, "bytes": 64});
        trace.span("gpu_memcpy", "Memcpy HtoD", 9, [from, from + 25], args);
    }
    findings(&report(&trace, &[]), []);
}

#[test]
fn each_loss_of_a_gpu_has_its_own_seconds_joules_and_place() {
    let mut trace = wasteful();
    // It calls no runtime, so it keeps no GPU waiting.
    trace.span("user_annotation", "listen", 41, [0, trace.now], json!({}));
    let whole = report(&trace, &[]);
    let [idle, launches, copies] =
        findings(&whole, ["gpu_idle", "launch_bound", "small_transfers"]);
    assert_loss(idle, "load", 0.3, IDLE_W);
    assert_loss(launches, "optimise", 0.09, IDLE_W);
    assert_loss(copies, "upload", 0.075, IDLE_W);
    assert_near(number(&idle["share"]), 300.0 / 1075.0, 2.0);
    assert_eq!(idle["look"]["path"], json!(["epoch", "load"]));
    assert_eq!(idle["look"]["device"], whole["gpu"]["devices"][0]["device"]);
    for (finding, from_s, until_s) in [
        (idle, 0.26, 0.4),
        (launches, 0.7, 0.8),
        (copies, 0.9, 0.975),
    ] {
        assert_near(number(&finding["look"]["start_s"]), from_s, 1.0);
        assert_near(number(&finding["look"]["end_s"]), until_s, 1.0);
    }
    for (finding, words) in [
        (launches, "5,000 kernels of 2.00 µs"),
        (copies, "3,000 small transfers of 256 B"),
    ] {
        assert!(
            finding["evidence"].as_str().unwrap().contains(words),
            "{finding:#}"
        );
    }

    let inside = report(&trace, &["--region", "optimise"]);
    assert_loss(
        findings(&inside, ["launch_bound"])[0],
        "optimise",
        0.09,
        IDLE_W,
    );
    let early = report(&trace, &["--until", "0.45"]);
    assert_loss(findings(&early, ["gpu_idle"])[0], "load", 0.2, IDLE_W);
}

#[test]
fn time_at_the_power_cap_comes_last_with_what_was_drawn_meanwhile() {
    let mut trace = Trace::default();
    compute(&mut trace, 200);
    trace.host("load", 100 * MS);
    trace.kernel("tensor", 500 * MS, 700.0);
    compute(&mut trace, 200);
    let report = report(&trace, &[]);
    let [_, cap] = findings(&report, ["gpu_idle", "power_cap"]);
    assert_near(number(&cap["time_s"]), 0.5, 1.0);
    assert_near(number(&cap["energy_j"]), 350.0, 2.0);
    assert_near(number(&cap["look"]["start_s"]), 0.3, 1.0);
    assert_eq!(
        cap["look"]["domain"],
        report["energy"]["domains"][0]["name"]
    );
}

#[test]
fn shards_merge_to_the_same_findings_which_have_no_joules_without_a_sensor() {
    let scratch = Scratch::new();
    let files = ["0.json", "1.json"];
    for (rank, file) in files.into_iter().enumerate() {
        let mut trace = Trace::default();
        // The nodes meet their call paths in different orders.
        compute(&mut trace, 100);
        launch_tiny(&mut trace, 3000 * rank as u64);
        trace.host("load", (100 + 50 * rank as u64) * MS);
        compute(&mut trace, 100);
        trace
            .header
            .insert("host_name".into(), format!("n{rank}").into());
        trace
            .header
            .insert("distributedInfo".into(), json!({"rank": rank}));
        trace.write(&scratch, file);
    }
    for shard in ["0/2", "1/2"] {
        succeed(
            scratch
                .ergscope()
                .arg("report")
                .args(files)
                .args(["--shard", shard, "-o", "shards"]),
        );
    }
    let whole = Report::of(scratch.ergscope().args(["report", "--json"]).args(files));
    let merged = Report::of(scratch.ergscope().args(["report", "--json", "shards"]));
    assert_eq!(merged["findings"], whole["findings"]);
    let [idle, _] = findings(&merged, ["gpu_idle", "launch_bound"]);
    assert_near(number(&idle["time_s"]), 0.25, 2.0);
    assert_eq!(
        (&idle["energy_j"], &idle["look"]["node"]),
        (&Value::Null, &json!("n1"))
    );
}

fn job(scratch: &Scratch) -> Job {
    Job::new(&scratch.path(RUN), &[Skew::default(); 2], 2, 1)
}

#[test]
fn ranks_with_equal_work_have_no_finding() {
    let scratch = Scratch::new();
    let mut job = job(&scratch);
    (0..50).for_each(|_| job.step(|_| 10 * node_file::MS));
    job.finish(true);
    findings(&scratch.report(&[]), []);
}

#[test]
fn waiting_is_put_down_to_an_imbalance_or_else_is_summed_up_but_never_both() {
    let scratch = Scratch::new();
    let mut job = job(&scratch);
    for _ in 0..50 {
        // The last two make the others wait for 4% of the time each.
        for (rank, region, length_ms) in [(3, "assemble", 30), (0, "solve", 3), (1, "output", 3)] {
            job.ranks()
                .for_each(|any| job.work(any, "solve", 7 * node_file::MS));
            job.work(rank, region, length_ms * node_file::MS);
            job.collective(Pattern::Barrier, None);
        }
    }
    job.finish(true);
    let report = scratch.report(&[]);
    let [imbalance, rest] = findings(&report, ["imbalance", "waiting"]);
    assert_loss(imbalance, "assemble", 4.5, (100.0 + 100.0 + 150.0) / 3.0);
    assert_eq!(imbalance["look"]["rank"], 3);
    assert_loss(rest, "MPI_Barrier", 0.9, (100.0 + 150.0 + 150.0) / 3.0);

    // A profile of it shows only that rank 3 spent least time in the barrier.
    succeed(
        scratch
            .ergscope()
            .args(["export", RUN, "--to", "cubex", "-o", "run.cubex"]),
    );
    let profile = Report::of(scratch.ergscope().args(["report", "run.cubex", "--json"]));
    let [waiting] = findings(&profile, ["waiting"]);
    assert_near(number(&waiting["time_s"]), 5.4 - 4.0 * 0.3, 1.0);
}

#[test]
fn a_rank_that_is_late_in_mpi_is_not_told_to_share_its_work() {
    for (region, advice) in [("solve", "Share that work"), ("MPI_Send", "not at work")] {
        let scratch = Scratch::new();
        let mut job = job(&scratch);
        job.work(3, region, 100 * node_file::MS);
        job.collective(Pattern::Barrier, None);
        job.finish(true);
        let report = scratch.report(&[]);
        let [imbalance] = findings(&report, ["imbalance"]);
        assert_eq!(imbalance["look"]["region"], region);
        assert!(imbalance["advice"].as_str().unwrap().contains(advice));
    }
}

#[test]
fn a_gpu_that_idles_while_its_rank_waits_is_not_a_second_loss() {
    let scratch = Scratch::new();
    for (rank, [compute_ms, wait_ms]) in [[100, 100], [199, 1]].into_iter().enumerate() {
        let mut trace = Trace::default();
        compute(&mut trace, compute_ms);
        trace.span(
            "mpi",
            "MPI_Barrier",
            40,
            [trace.now, trace.now + wait_ms * MS],
            json!({}),
        );
        trace.now += wait_ms * MS;
        trace.host("load", 30 * MS);
        compute(&mut trace, 10);
        trace
            .header
            .insert("host_name".into(), format!("n{rank}").into());
        trace
            .header
            .insert("distributedInfo".into(), json!({"rank": rank}));
        trace.write(&scratch, &format!("{rank}.json"));
    }
    let report = Report::of(
        scratch
            .ergscope()
            .args(["report", "0.json", "1.json", "--json"]),
    );
    let [waiting, idle] = findings(&report, ["waiting", "gpu_idle"]);
    assert_near(number(&waiting["time_s"]), 0.099, 1.0);
    assert_near(number(&idle["time_s"]), 0.062, 2.0);
    assert_eq!(idle["look"]["region"], "load");
}

#[test]
fn the_summary_and_the_view_tell_them_with_names_as_text() {
    let (scratch, mut trace) = (Scratch::new(), Trace::default());
    compute(&mut trace, 50);
    trace.host("=1+1\x1b[2J", 100 * MS);
    compute(&mut trace, 50);
    trace.write(&scratch, "trace.json");
    let printed = |options: &[&str]| {
        text(
            &succeed(
                scratch
                    .ergscope()
                    .args(["report", "trace.json"])
                    .args(options),
            )
            .stdout,
        )
    };
    let title = r"The GPU idles while the host is in `=1+1\x1b[2J`: 100 ms (50.0%)";
    let (summary, view) = (printed(&[]), printed(&["--view", "findings"]));
    assert!(
        summary.contains(title) && !summary.contains('\x1b'),
        "{summary}"
    );
    assert!(view.contains(title) && !view.contains('\x1b'), "{view}");
    assert!(view.contains("--since 0.050 --until 0.150"), "{view}");
    assert!(printed(&["--view", "findings", "--csv"]).contains(",gpu,'=1+1"));
}

#[test]
fn a_real_runs_findings_stay_within_what_its_other_sections_say() {
    let scratch = Scratch::new();
    let run = repository("examples/h100-training.erg");
    let report = Report::of(scratch.ergscope().args(["report", "--json"]).arg(run));
    let [idle, cap] = findings(&report, ["gpu_idle", "power_cap"]);
    assert!(idle["title"].as_str().unwrap().ends_with("in no region"));
    let within =
        |part: &Value, whole: &Value| (0.8..=1.0).contains(&(number(part) / number(whole)));
    assert!(within(
        &idle["time_s"],
        &report["gpu"]["devices"][0]["idle_s"]
    ));
    assert!(within(
        &cap["time_s"],
        &report["energy"]["domains"][0]["capped_s"]
    ));
    assert!(number(&idle["energy_j"]) < number(&report["energy"]["unattributed_j"]));

    let recording = repository("../shared/corpus/chrome/rocm-vllm-graph.json.gz");
    if !recording.exists() {
        return skip("the corpus is absent");
    }
    // A graph keeps this GPU busy.
    findings(
        &Report::of(scratch.ergscope().args(["report", "--json"]).arg(recording)),
        [],
    );
}
