//! Shapes, device memory, arguments, hardware counters and PC sampling.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::live::continue_when;
use crate::support::{Report, number, repository, succeed, text};
use crate::{CUPTI, Machine};

const WARPS: &str = "sm__warps_launched.sum";
const COUNT_WARPS: &str = "--gpu-counters=sm__warps_launched.sum";
const FOUR_PASSES: &str =
    "--gpu-counters=sm__warps_launched.sum,dram__bytes_read,lts__t_sector_hit_rate";

struct Depth(Machine);

impl Depth {
    fn new() -> Self {
        Self(Machine::with("depth.c"))
    }

    fn command(&self, options: &[&str], steps: &str) -> Command {
        let mut run = self.0.run(options, &[]);
        run.arg(repository("tests/cuda_mock/waits_sm90.cubin"));
        run.args(steps.split(' '));
        run
    }

    fn measure(&self, options: &[&str], steps: &str) -> Report {
        self.0.finish(&mut self.command(options, steps)).1
    }

    fn with(&self, (variable, value): (&str, &str), option: &str, steps: &str) -> Report {
        let mut run = self.command(&[option], steps);
        self.0.finish(run.env(variable, value)).1
    }
}

fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The value, the launches that it was counted in, and all launches.
fn counter(report: &Report, kernel: &str, counter: &str) -> Value {
    let found =
        rows(&report["counters"]).find(|it| it["name"] == kernel && it["counter"] == counter);
    found.map_or(Value::Null, |it| {
        json!([
            number(&it["value"]).round() as u64,
            it["counted_visits"],
            it["visits"]
        ])
    })
}

/// By kernel, offset and reason.
fn samples(report: &Report) -> Value {
    let mut all = BTreeMap::new();
    for line in rows(&report["source"]["lines"]).filter(|line| !line["kernel"].is_null()) {
        for at in rows(&line["instructions"]) {
            let place = format!("{}+{}", line["kernel"].as_str().unwrap(), at["offset"]);
            all.insert(place, at["stalls"].clone());
        }
    }
    json!(all)
}

/// What so many launches of `plain` give at the usual interval.
fn of_plain(launches: u64) -> Value {
    json!({"plain+16": {"issued": 100 * launches}, "plain+32": {"long_scoreboard": 300 * launches}})
}

#[test]
fn kernels_have_shapes_and_calls_have_arguments_on_request() {
    let depth = Depth::new();
    let report = depth.measure(&[], "one arguments");
    let shape = &report["gpu"]["shapes"][0];
    let fields = [
        "grid",
        "block",
        "registers",
        "shared_bytes",
        "scratch_bytes",
    ];
    assert_eq!(
        json!(fields.map(|it| &shape[it])),
        json!([[5, 2, 1], [64, 1, 1], 40, 612, 200])
    );
    assert_eq!(report["gpu"]["arguments"], json!([]));

    let report = depth.measure(&["--gpu-arguments"], "one arguments");
    let spell = |it: &Value| format!("{} {} {}", it["calls"], it["name"], it["arguments"]);
    let mut calls: Vec<_> = rows(&report["gpu"]["arguments"]).map(spell).collect();
    calls.sort();
    let expected = [
        r#"1 "cuLaunchKernelEx" "gridDim=5x2x1, blockDim=64x1x1, sharedMemBytes=512, hStream=0x0""#,
        r#"1 "cuMemAllocAsync" "bytesize=2001, stream=0x77""#,
        r#"3 "cudaMemcpy" "dst=0xd0, src=0x50, count=4096, kind=cudaMemcpyHostToDevice""#,
    ];
    assert_eq!(calls, expected);
}

#[test]
fn every_kind_of_device_memory_counts_while_it_is_held() {
    let report = Depth::new().measure(&[], "memory");
    let regions = rows(&report["gpu"]["regions"]).filter(|it| it["is_call"] == false);
    let peaks: BTreeMap<_, _> = regions
        .filter_map(|it| {
            Some((
                it["name"].as_str()?,
                it["devices"][0]["peak_bytes"].as_u64()?,
            ))
        })
        .collect();
    // A reset frees all but what came from a pool.
    let expected = json!({
        "plain": 5_000_001_000u64, "rows": 8168, "array": 25_000, "elsewhere": 333,
        "mapped": 3053, "pool": 3001, "after": 2078,
    });
    assert_eq!(json!(peaks), expected);
    assert_eq!(rows(&report["gpu"]["devices"]).count(), 2);
}

#[test]
fn one_pass_counts_every_launch_but_the_first_of_a_kernel_that_may_wait() {
    let report = Depth::new().measure(&[COUNT_WARPS], "cycle");
    assert_eq!(counter(&report, "plain", WARPS), json!([30 * 420, 90, 90]));
    assert_eq!(counter(&report, "locking", WARPS), json!([30 * 4, 29, 30]));
    assert_eq!(rows(&report["gpu"]["kernels"]).count(), 2);
    assert_eq!(report.warnings("not_measured"), [""; 0]);
    report.assert_warns("serialised", &["--gpu-counters"]);
}

#[test]
fn several_passes_are_spread_over_launches_of_one_grid() {
    let depth = Depth::new();
    let report = depth.measure(&[FOUR_PASSES], "cycle");
    let value = |name| counter(&report, "plain", name)[0].as_f64();
    assert_eq!(value(WARPS), Some(30.0 * 420.0));
    assert_eq!(value("dram__bytes_read"), Some(30.0 * 52.5));
    assert_eq!(value("lts__t_sector_hit_rate"), Some(105.0));
    assert!(rows(&report["counters"]).all(|row| row["scaled"] == true));
    report.assert_warns("serialised", &["4 passes", "different launches"]);

    let report = depth.measure(&[FOUR_PASSES], "one one");
    assert_eq!(
        counter(&report, "plain", "dram__bytes_read"),
        json!([5, 1, 2])
    );
    assert_eq!(
        counter(&report, "plain", "lts__t_sector_hit_rate"),
        Value::Null
    );
    report.assert_warns("not_measured", &["takes 4 launches"]);
}

#[test]
fn counting_harms_no_program() {
    let depth = Depth::new();
    for (steps, counted, launches, warning) in [
        ("one capture graph one", 2, 4, Some("CUDA graphs")),
        ("threads", 100, 100, None),
        ("one refused one", 2, 2, None),
        ("one reset one second one", 3, 3, None),
        ("one stop one start one", 2, 2, None),
        ("nccl one", 1, 1, Some("communicate")),
        ("unjoined one", 1, 1, None),
        ("warm waiter one", 1, 1, Some("may wait for the host")),
        ("one profile one", 1, 1, Some("yielded CUPTI")),
    ] {
        let report = depth.measure(&[COUNT_WARPS], steps);
        let expected = json!([20 * launches, counted, launches]);
        assert_eq!(counter(&report, "plain", WARPS), expected, "{steps}");
        match warning {
            Some(words) => report.assert_warns("not_measured", &[words]),
            None => assert_eq!(report.warnings("not_measured"), [""; 0], "{steps}"),
        }
    }
}

#[test]
fn a_chosen_kernel_that_does_not_finish_alone_is_given_up() {
    let report = Depth::new().measure(&[COUNT_WARPS, "--kernels=spin|plain"], "waiter waiter one");
    report.assert_warns("not_measured", &["alone it did not finish"]);
    assert_eq!(counter(&report, "spinning", WARPS), Value::Null);
    assert_eq!(counter(&report, "plain", WARPS), json!([20, 1, 1]));
}

#[test]
fn the_runtime_is_still_heard_after_a_library_destroys_its_own_context() {
    let report = Depth::new().measure(&[], "one destroy");
    assert_eq!(report.visits("cudaEventQuery"), 1);
}

#[test]
fn wrong_names_get_the_nearest_and_the_rest_is_counted() {
    let depth = Depth::new();
    let names = "--gpu-counters=sm__warp_launched.sum,dram__bytes_read.summ,sm__throughput";
    let report = depth.measure(&[names, "--kernels=^t"], "one tally");
    report.assert_warns(
        "not_measured",
        &["Stand-in H100", "nearest are sm__warps_launched.sum"],
    );
    report.assert_warns("not_measured", &["nearest are dram__bytes_read.sum"]);
    assert_eq!(
        counter(&report, "tally", "sm__throughput"),
        json!([6, 1, 1])
    );
    assert_eq!(rows(&report["counters"]).count(), 1);
    let report = depth.measure(&[COUNT_WARPS, "--kernels=gemm"], "one");
    report.assert_warns("not_measured", &["matched none"]);
}

#[test]
fn a_refusal_gets_its_cause_and_cure_and_tracing_goes_on() {
    let (depth, sample) = (Depth::new(), "--pc-sampling");
    for (option, refusal, cure) in [
        (
            COUNT_WARPS,
            "ProfilerInitialize=35",
            "NVreg_RestrictProfilingToAdminUsers=0",
        ),
        (
            COUNT_WARPS,
            "RangeProfilerStart=26",
            "dcgmi profile --pause",
        ),
        (
            COUNT_WARPS,
            "RangeProfilerDecodeData=999",
            "cuptiRangeProfilerDecodeData",
        ),
        (
            sample,
            "PCSamplingEnable=35",
            "NVreg_RestrictProfilingToAdminUsers=0",
        ),
        (sample, "PCSamplingStart=26", "one process a GPU"),
        ("--pc-sampling=host-trap", "", "no host-trap"),
    ] {
        let report = depth.with(("MOCK_REFUSE", refusal), option, "one one");
        report.assert_warns("not_measured", &[cure]);
        assert_eq!(report.visits("plain"), 2, "{refusal}");
        assert_eq!(
            (&report["counters"], samples(&report)),
            (&json!([]), json!({}))
        );
    }
    let helper = depth
        .0
        .scratch
        .path(CUPTI)
        .with_file_name("libnvperf_host.so");
    fs::remove_file(helper).unwrap();
    let report = depth.measure(&[COUNT_WARPS], "one");
    report.assert_warns("not_measured", &["libnvperf_host.so"]);
}

#[test]
fn list_describes_the_counters() {
    let depth = Depth::new();
    let listed = text(&succeed(depth.0.on_it(depth.0.scratch.ergscope()).arg("list")).stdout);
    let line = listed
        .lines()
        .find(|line| line.contains("lts__t_sector_hit_rate.pct"));
    let line = line.unwrap_or_else(|| panic!("{listed}"));
    assert!(
        line.contains("percent") && line.contains("what the stand-in counts"),
        "{line}"
    );
}

#[test]
fn every_sample_arrives_with_its_instruction_and_reason() {
    let (depth, sample) = (Depth::new(), "--pc-sampling");
    for (steps, launches, read) in [
        ("one capture graph", 3, 3),
        ("one reset one second one", 3, 3),
        ("stop one one start one stop one", 1, 4),
        ("one profile one", 1, 1),
    ] {
        let report = depth.measure(&[sample], steps);
        assert_eq!(samples(&report), of_plain(launches), "{steps}");
        let dropped = report["source"]["dropped_samples"].as_u64().unwrap();
        assert!((5..=5 * read).contains(&dropped), "{steps}: {dropped}");
    }
    let report = depth.with(("MOCK_CUPTI", "18"), sample, "one one");
    assert_eq!(samples(&report), of_plain(2));
    assert_eq!(report["source"]["dropped_samples"], 10);
    let report = depth.measure(&[sample, "--pc-interval=17000"], "one");
    assert_eq!(samples(&report), of_plain(4));
    let report = depth.measure(&[sample, "--pc-interval=1"], "one");
    report.assert_warns("events_dropped", &["--pc-interval above 32"]);
}

#[test]
fn samples_belong_to_a_region_only_where_all_launches_do() {
    let depth = Depth::new();
    depth.measure(&["--pc-sampling"], "one one");
    assert_eq!(
        samples(&depth.0.scratch.report(&["--region=first"])),
        of_plain(2)
    );
    depth.measure(&["--pc-sampling"], "one other");
    assert_eq!(
        samples(&depth.0.scratch.report(&["--region=second"])),
        json!({})
    );
}

#[test]
fn a_killed_program_keeps_the_samples_that_were_decoded() {
    let depth = Depth::new();
    let mut run = depth.command(&["--pc-sampling", "--quiet"], "one one one killed");
    let is_decoded = |report: &Report| samples(report) == of_plain(2);
    let (output, report) = continue_when(&depth.0.scratch, &mut run, is_decoded);
    assert!(!output.status.success());
    assert_eq!(samples(&report), of_plain(2));
}
