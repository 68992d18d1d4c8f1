//! Programs marked with NVIDIA's real NVTX and AMD's real ROCTx, from `rigs/markers.sh`.

#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use support::{Report, Scratch, assert_near, repository, succeed, text};

fn rig() -> Option<PathBuf> {
    support::rig("markers")
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    Nvtx,
    Roctx,
}

fn build(api: Api) -> Option<Scratch> {
    let (rig, scratch) = (rig()?.display().to_string(), Scratch::new());
    let flags = match api {
        Api::Nvtx => format!("-DNVTX -isystem{rig}/python/nvidia/nvtx/include -ldl"),
        Api::Roctx => format!("{rig}/libroctx64.so.4 -Wl,-rpath,{rig} -ldl"),
    };
    scratch.compile(
        "tests/markers/marked.c",
        &flags.split(' ').collect::<Vec<_>>(),
    );
    Some(scratch)
}

fn both() -> impl Iterator<Item = Scratch> {
    [Api::Nvtx, Api::Roctx].into_iter().filter_map(build)
}

/// Checks that a range lasted from its `regions`' time to `most_s`, as far as the clocks agree.
#[track_caller]
fn assert_spans(report: &Report, range: &str, regions: [&str; 2], most_s: f64) {
    let least_s: f64 = regions.map(|name| report.seconds(name)).iter().sum();
    let (bounds, seconds) = (0.999 * least_s..1.001 * most_s, report.seconds(range));
    assert!(bounds.contains(&seconds), "{seconds} is not in {bounds:?}");
}

#[test]
fn pushed_ranges_nest_with_annotations_on_every_thread() {
    for scratch in both() {
        let report = scratch.measure(&[], "./marked", &["nested"]);
        report.assert_clean();
        assert_eq!(
            report.paths(),
            ["main", "main/step", "main/step/annotated", "worker"]
        );
        assert_eq!((report.visits("step"), report.visits("worker")), (1000, 3));
        assert_eq!(report["marks"][0]["name"], "tick");
        assert_eq!(report["marks"][0]["count"], 1000);
    }
}

#[test]
fn started_ranges_overlap_and_cross_threads_in_both_modes() {
    for scratch in both() {
        for mode in ["trace", "profile"] {
            let mut run = scratch.run(&["--mode", mode]);
            let printed = text(&succeed(run.args(["./marked", "overlapping"])).stdout);
            let report = scratch.report(&[]);
            report.assert_clean();
            assert_eq!(report.paths(), ["a", "b", "brief", "c", "first", "second"]);
            assert_eq!(report.region("first")["kind"], "user");
            assert_eq!(
                (report.visits("first"), report.visits("brief")),
                (1, 100_000)
            );
            let (first_s, second_s) = printed.split_once(' ').unwrap();
            assert_spans(&report, "first", ["a", "b"], first_s.parse().unwrap());
            assert_spans(&report, "second", ["b", "c"], second_s.parse().unwrap());
            assert!(report["gpu"].is_null());
        }
    }
}

#[test]
fn a_long_range_gets_the_nodes_joules_and_takes_none_from_regions() {
    let Some(scratch) = build(Api::Nvtx) else {
        return;
    };
    let now_s = UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let row = |step: u32| format!("{:.4},{}\n", now_s + f64::from(step) * 0.005, step * 500);
    let log: String = (0..12_000).map(row).collect();
    std::fs::write(scratch.path("log.csv"), format!("time_s,energy_mj\n{log}")).unwrap();
    scratch.measure(&[], "./marked", &["overlapping"]);
    let report = scratch.report(&["--sensor", "log.csv"]);
    let joules = |name: &str| report.region(name)["energy_j"].as_f64();
    assert_near(
        joules("first").unwrap(),
        100.0 * report.seconds("first"),
        1.0,
    );
    assert_near(joules("b").unwrap(), 100.0 * report.seconds("b"), 1.0);
    assert!(report.region("first")["exclusive_energy_j"].is_null());
    assert_eq!(joules("brief"), None);
}

#[test]
fn stray_ends_and_ranges_left_open_are_named() {
    for scratch in both() {
        let report = scratch.measure(&[], "./marked", &["careless"]);
        report.assert_warns("region_mismatch", &["popped"]);
        report.assert_warns("region_mismatch", &["not open (1)"]);
        report.assert_warns("region_left_open", &["never stopped"]);
        assert!(report.seconds("never stopped") >= report.seconds("rest"));
    }
}

#[test]
fn leaks_are_bounded_and_recording_goes_on() {
    for scratch in both() {
        succeed(scratch.run(&["--quiet"]).args(["./marked", "floods"]));
        let view = |arguments: &str| {
            let mut report = scratch.ergscope();
            text(
                &succeed(
                    report
                        .args(["report", "run.erg"])
                        .args(arguments.split(' ')),
                )
                .stdout,
            )
        };
        let flat = view("--view flat --csv");
        for row in ["leak,user,65536,", "deep,user,4096,", "after,user,1,"] {
            assert!(flat.contains(row), "{flat}");
        }
        assert!(view("--view metadata").contains("65536"));
    }
}

/// Runs the scenario that differs by vendor, which names a thread.
fn vendors_own(api: Api) -> Option<Report> {
    let scratch = build(api)?;
    let output = succeed(scratch.run(&[]).args(["./marked", "vendors_own"]));
    let report = scratch.report(&[]);
    report.assert_clean();
    assert_eq!(report["run"]["metadata"][text(&output.stdout)], "solver");
    Some(report)
}

#[test]
fn nvtx_domains_registered_strings_and_wide_text_give_names() {
    if let Some(report) = vendors_own(Api::Nvtx) {
        assert_eq!(
            report.paths(),
            ["", "library:send", "求解", "求解/library:réduire"]
        );
    }
}

#[test]
fn roctx_pauses_one_thread_or_all() {
    if let Some(report) = vendors_own(Api::Roctx) {
        assert_eq!(report.paths(), ["other", "other resumed", "own"]);
        assert_eq!(report.visits("own"), 2);
    }
}

#[test]
fn the_programs_own_roctx_tool_still_hears_every_call() {
    if let Some(scratch) = build(Api::Roctx) {
        let report = scratch.measure(&[], "./marked", &["own_tool"]);
        assert_eq!(report.paths(), ["range", "shared"]);
    }
}

#[test]
fn another_nvtx_tool_is_left_in_place_and_named() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&[]);
    run.env("NVTX_INJECTION64_PATH", "theirs.so");
    let output = succeed(run.args(["printenv", "NVTX_INJECTION64_PATH"]));
    assert_eq!(text(&output.stdout), "theirs.so\n");
    scratch
        .report(&[])
        .assert_warns("not_measured", &["NVTX", "theirs.so"]);
}

#[test]
fn python_is_recorded_through_nvtx_and_a_privately_loaded_roctx() {
    let (Some(rig), scratch) = (rig(), Scratch::new()) else {
        return;
    };
    let mut run = scratch.run(&[]);
    run.env("PYTHONPATH", rig.join("python")).arg("python3");
    succeed(
        run.arg(repository("tests/markers/marked.py"))
            .arg(rig.join("libroctx64.so.4")),
    );
    let report = scratch.report(&[]);
    assert_eq!(
        report.paths(),
        ["epoch", "epoch/data:load", "epoch/extension"]
    );
    assert_eq!(report.visits("data:load"), 3);
}
