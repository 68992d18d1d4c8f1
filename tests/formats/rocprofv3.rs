//! rocprofv3's CSV files, JSON and rocpd databases as input.

use std::fs;

use serde_json::json;

use crate::commands::{assert_refused, report};
use crate::corpus;
use crate::oracles::AWKWARD_NAMES;
use crate::support::*;
use crate::traces::{assert_survives_damage, gzipped};

const KINDS: [&str; 7] = [
    "agent_info",
    "counter_collection",
    "hip_api_trace",
    "kernel_stats",
    "kernel_trace",
    "marker_api_trace",
    "memory_copy_trace",
];
const CALLS: &str =
    "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";

fn plant(scratch: &Scratch, host: &str, pid: u32, steps: u64, names: &[&str]) {
    let mut python = scratch.command("python3");
    let script = python.arg(repository("tests/formats/rocprofv3.py"));
    succeed(
        script
            .args([host, &pid.to_string(), &steps.to_string()])
            .args(names),
    );
}

#[test]
fn the_corpus_gives_its_expected_values() {
    corpus::check("rocprofv3");
}

#[test]
fn all_three_formats_give_what_was_planted() {
    // Enough rows for a database's trees to have three levels.
    const STEPS: u64 = 800;
    let scratch = Scratch::new();
    let names = [
        AWKWARD_NAMES,
        &["two\nlines", "\"a\",\"b\",1,2", "ends in \""],
    ]
    .concat();
    plant(&scratch, "n1", 7, STEPS, &names);
    let database = fs::read(scratch.path("n1/7_results.db")).unwrap();
    fs::write(scratch.path("packed"), gzipped(&database)).unwrap();
    let tables = KINDS.map(|kind| format!("n1/7_{kind}.csv"));
    let tables = tables.each_ref().map(String::as_str);

    for inputs in [
        &tables[..],
        &["n1/7_results.json"],
        &["sorted-7.json"],
        &["packed"],
        &["n1"],
    ] {
        println!("{inputs:?}");
        let report = report(&scratch, inputs);
        report.assert_clean();
        let (gpu, kernel) = (
            &report["gpu"],
            report["gpu"]["kernels"][0]["name"].as_str().unwrap(),
        );
        assert_eq!(kernel.len(), 5433);
        for (path, ns) in [
            ("step", 90_000),
            ("step/hipMemcpy", 10_000),
            ("step/host_to_device", 8000),
            (&format!("step/{kernel}"), 40_001),
        ] {
            assert_eq!(report.path(path)["visits"], STEPS);
            assert_near(
                number(&report.path(path)["inclusive_s"]),
                (STEPS * ns) as f64 / 1e9,
                1e-7,
            );
        }
        names
            .iter()
            .for_each(|name| assert_eq!(report.visits(name), 1));
        assert_eq!(report.paths().len(), 5 + names.len());
        assert!(report.0.to_string().contains("\"done\""));
        assert_near(
            number(&gpu["launch"]["queued_s"]),
            STEPS as f64 * 4e-6,
            1e-7,
        );
        let bytes = (inputs.len() == 1).then_some(STEPS * 4096);
        assert_eq!(gpu["copies"][0]["bytes"], json!(bytes));
        assert_eq!(gpu["devices"][0]["device"], "device:1");
        let shape = ["grid", "registers", "shared_bytes"].map(|key| &gpu["shapes"][0][key]);
        assert_eq!(json!(shape), json!([[11, 2, 1], 24, 512]));
        let counters = json!({"SQ_WAVES": STEPS as f64 * 16.0, "VALUBusy": 40.0});
        for (name, value) in counters.as_object().unwrap() {
            assert_eq!(
                number(&report.region(kernel)["counters"][name]),
                number(value)
            );
        }
        assert_eq!(report["run"]["metadata"]["rocprofv3.gpu"], "MI300X");
        assert_eq!(
            (&report["run"]["ranks"], &report["run"]["threads"]),
            (&json!(1), &json!(1))
        );
        assert!(!report.0.to_string().contains("secret"));
    }
}

#[test]
fn a_folder_of_hosts_is_one_run_with_a_rank_for_each_process() {
    let scratch = Scratch::new();
    for (host, pid, steps) in [("out/n1", 9, 1), ("out/n1", 10, 2), ("out/n2", 8, 4)] {
        plant(&scratch, host, pid, steps, &[]);
        fs::remove_file(scratch.path(&format!("out/sorted-{pid}.json"))).unwrap();
    }
    // Only a database records the rank.
    for (removed, rank) in [("db", "110"), ("json", "1"), ("", "1")] {
        let all = report(&scratch, &["out"]);
        assert_eq!((&all["run"]["ranks"], all.visits("step")), (&json!(3), 7));
        assert_eq!(
            report(&scratch, &["out", "--ranks", rank]).visits("step"),
            2
        );
        for prefix in ["n1/9", "n1/10", "n2/8"]
            .iter()
            .filter(|_| !removed.is_empty())
        {
            fs::remove_file(scratch.path(&format!("out/{prefix}_results.{removed}"))).unwrap();
        }
    }
}

#[test]
fn a_log_joins_the_gpu_that_amd_smi_means() {
    let scratch = Scratch::new();
    plant(&scratch, "n1", 7, 100, &[]);
    let rows =
        (0..=11).map(|ms| format!("{},100,500\n", 9_100_000_000_000_001_u64 + ms * 1_000_000));
    let rows = String::from_iter(rows);
    fs::write(
        scratch.path("both.csv"),
        format!("time_ns,gpu0_w,gpu1_w\n{rows}"),
    )
    .unwrap();
    fs::write(
        scratch.path("one.csv"),
        format!("time_ns,fan_rpm,gpu6_w\n{rows}"),
    )
    .unwrap();
    // Without the list of agents, the only GPU is that of a log of one.
    for (input, log) in [("n1", "both.csv"), ("n1/7_kernel_trace.csv", "one.csv")] {
        let report = report(&scratch, &[input, "--sensor", log]);
        assert_near(
            number(&report["gpu"]["kernels"][0]["energy_j"]),
            500.0 * 100.0 * 40e-6,
            2.0,
        );
    }
}

#[test]
fn converted_and_resaved_tables_are_read() {
    let scratch = Scratch::new();
    let text = format!(
        "\u{feff}Guid,{}\r\n\
         b,HIP_RUNTIME_API,\" hipMalloc\u{a0}\",21,21,1,100.0,1.5E+2\r\n\
         ,,,,,,,\r\n\
         a,MARKER_CORE_API,\"say \"\"hi\"\", twice\",20,20,1,100,200\r\n\
         a,MARKER_CORE_API,anywhere,20,0,2,150,400\r\n\
         a,MARKER_CONTROL_API,roctxProfilerPause,20,20,3,300,310\r\n\
         a,HIP_RUNTIME_API,hipFree,20,20,4,320,310\r\n\r\n\
         a,HIP_RUNTIME_API,hipMalloc,20,20,5,500,600",
        CALLS.to_lowercase()
    );
    fs::write(scratch.path("calls.csv"), text).unwrap();
    let report = report(&scratch, &["calls.csv"]);
    assert_eq!(
        report.paths(),
        ["anywhere", "hipMalloc", "say \"hi\", twice"]
    );
    assert_eq!(
        (&report["run"]["ranks"], report.visits("hipMalloc")),
        (&json!(2), 2)
    );
    report.assert_warns("damaged_input", &["end before they start (1 "]);
    assert_eq!(report["run"]["complete"], true);
}

#[test]
fn counters_alone_give_their_kernels() {
    let scratch = Scratch::new();
    plant(&scratch, "n1", 7, 3, &[]);
    let report = report(&scratch, &["n1/7_counter_collection.csv"]);
    let kernel = &report["regions"][0];
    assert_eq!(
        (&kernel["visits"], number(&kernel["counters"]["SQ_WAVES"])),
        (&json!(3), 48.0)
    );
}

#[test]
fn cut_off_files_give_what_they_hold() {
    let scratch = Scratch::new();
    plant(&scratch, "n1", 7, 12, &[]);
    for (name, step, place) in [
        ("n1/7_hip_api_trace.csv", 13, "line 25"),
        ("n1/7_results.json", 257, "line 1 (byte "),
        ("n1/7_results.db", 509, "byte "),
    ] {
        let whole = fs::read(scratch.path(name)).unwrap();
        fs::write(scratch.path("cut"), &whole[..whole.len() - 5]).unwrap();
        let report = report(&scratch, &["cut"]);
        report.assert_warns("damaged_input", &["cut breaks off at", place]);
        assert_eq!(report.visits("hipLaunchKernel"), 12);
        assert_survives_damage(&scratch, name, step);
    }
}

#[test]
fn damaged_and_foreign_files_are_refused_with_the_place() {
    let scratch = Scratch::new();
    plant(&scratch, "n1", 7, 3, &[]);
    let refuse = |content: &[u8], words: &[&str]| {
        fs::write(scratch.path("bad"), content).unwrap();
        assert_refused(&scratch, &["bad"], &[&["\"bad\""], words].concat());
    };
    let good = "\"HIP_RUNTIME_API\",\"hipFree\",1,1,1,100,200\n";
    for (row, words) in [
        (
            "\"HIP_RUNTIME_API\",\"hipFree\",1,1,100,200\n",
            ["line 3", "7 cells"],
        ),
        (
            "\"HIP_RUNTIME_API\",\"hipFree\",1,1,1,1.6E+14,200\n",
            ["line 3", "spreadsheet"],
        ),
        (
            "\"HIP_RUNTIME_API\",\"hipFree\",1,1,1,100,2x0\n",
            ["line 3", "\"2x0\" as end_timestamp"],
        ),
    ] {
        refuse(format!("{CALLS}\n{good}{row}{good}").as_bytes(), &words);
    }
    let json = fs::read_to_string(scratch.path("n1/7_results.json")).unwrap();
    refuse(
        json.replace("end_timestamp", "end").as_bytes(),
        &["byte ", "lacks its times"],
    );
    refuse(
        json.replace("kernel_symbols", "lost").as_bytes(),
        &["a kernel without a name"],
    );
    let mut database = fs::read(scratch.path("n1/7_results.db")).unwrap();
    database[1024..2048].fill(0);
    refuse(&database, &["page 2 (byte 1024)", "rocpd_string"]);
    refuse(&database[..60], &["header"]);
    assert_refused(
        &scratch,
        &["n1/7_kernel_stats.csv"],
        &["no events", "--kernel-trace"],
    );
    fs::write(scratch.path("n1/7_results.db-wal"), "rows").unwrap();
    assert_refused(&scratch, &["n1/7_results.db"], &["wal_checkpoint"]);
}

#[test]
fn lost_starts_and_mixed_boot_clocks_are_told() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("all")).unwrap();
    for (pid, start_ns) in [(1, 1_000_000_000_000_u64), (2, 900_000_000_000_000)] {
        let end_ns = start_ns + 1000;
        let rows = format!(
            "Kernel_Name,Agent_Id,Start_Timestamp,End_Timestamp\n\
             gemm,1,0,{end_ns}\ngemm,1,{start_ns},{end_ns}\n"
        );
        fs::write(scratch.path(&format!("all/{pid}_kernel_trace.csv")), rows).unwrap();
    }
    let one = report(&scratch, &["all/1_kernel_trace.csv"]);
    assert_near(number(&one["run"]["wall_s"]), 1e-6, 1e-6);
    one.assert_warns("damaged_input", &["start at 0"]);
    report(&scratch, &["all"]).assert_warns("clock_offset", &["several hosts"]);
}
