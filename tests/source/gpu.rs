//! GPU samples planted in real code objects and cubins.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::recording::{Origin, Recording, WATTS};
use crate::support::{RUN, Report, Scratch, assert_near, number, repository, skip, succeed, text};
use crate::{lines, view};

const KERNELS: &str = "tests/source/code/kernels.cu";
const HOT: &str = "_Z3hotIfEvPT_";
const EARLY: Origin = Origin {
    rank: 0,
    region: Some("early"),
    ms: 500,
};
const LATE: Origin = Origin {
    rank: 1,
    region: Some("late"),
    ms: 2500,
};

/// A run of `hot` and then `cool`, in a gfx942 code object whose source is `kernels.cu` here.
fn planted() -> Option<Scratch> {
    if Command::new("llvm-objdump-19").output().is_err() {
        skip("run scripts/test.sh first, which installs clang and LLVM");
        return None;
    }
    let scratch = Scratch::new();
    fs::copy(repository(KERNELS), scratch.path("kernels.cu")).unwrap();
    let script = "clang++-19 -x hip -nogpuinc -nogpulib --cuda-device-only --no-gpu-bundle-output \
                  --offload-arch=gfx942 -O2 -g kernels.cu -o code && llvm-objdump-19 -dl code";
    let listing = text(&succeed(scratch.command("sh").args(["-c", script])).stdout);
    let at = |function: &str, line: u32, instruction: &str| {
        let marks = [format!("<{function}>:"), format!("kernels.cu:{line}\n")];
        let marks = marks.iter().map(String::as_str).chain([instruction, "// "]);
        let rest = marks.fold(&*listing, |rest, mark| rest.split_once(mark).unwrap().1);
        (1, None, u64::from_str_radix(&rest[..12], 16).unwrap())
    };
    let mut run = Recording::new(&scratch);
    let code = fs::read(scratch.path("code")).unwrap();
    run.code(1, &code, code.len());
    let hot = format!("{HOT}.kd");
    run.kernel(EARLY, &hot);
    let stalls = [("alu_dependency", 600), ("issued", 100)];
    run.samples(EARLY, Some(&hot), at(HOT, 11, "v_fma"), &stalls);
    let store = at(HOT, 26, "global_store");
    run.samples(EARLY, Some(&hot), store, &[("waitcnt", 300)]);
    run.kernel(LATE, "cool.kd");
    let unknown = Origin {
        region: None,
        ..LATE
    };
    run.samples(unknown, None, at("cool", 32, "global_store"), &[("", 50)]);
    run.lost(LATE, 21);
    Some(scratch)
}

fn samples(report: &Report) -> Vec<f64> {
    let lines = lines(report).iter();
    lines.map(|line| number(&line["samples"])).collect()
}

#[test]
fn a_hot_line_has_its_calls_stalls_instructions_and_share_of_the_joules() {
    let Some(scratch) = planted() else { return };
    let report = scratch.report(&[]);
    assert_eq!(samples(&report), [700.0, 300.0, 50.0]);
    let [hot, store, cool] = lines(&report) else {
        unreachable!()
    };
    assert_eq!(hot["kernel"], "void hot<float>(float*)");
    assert_eq!(hot["function"], "inner(float)");
    assert_eq!(hot["file"], json!(scratch.path("kernels.cu")));
    assert_eq!(hot["text"], "return x * x + 1.5f; // inner");
    let calls = [hot, &hot["inlined_at"][0], &hot["inlined_at"][1]];
    assert_eq!(calls.map(|at| number(&at["line"])), [11.0, 16.0, 25.0]);
    assert_eq!(hot["stalls"], json!({"alu_dependency": 600, "issued": 100}));
    let instruction = hot["instructions"][0]["text"].as_str().unwrap();
    assert!(instruction.starts_with("v_fma"), "{instruction}");

    let kernel_j = number(&report.region("void hot<float>(float*)")["energy_j"]);
    assert_near(kernel_j, WATTS, 2.0);
    assert_near(number(&hot["energy_j"]), 0.7 * kernel_j, 1e-9);
    assert_near(number(&store["energy_j"]), 0.3 * kernel_j, 1e-9);
    assert_eq!(report["source"]["energy_method"], "apportioned_by_samples");
    assert_eq!(report["source"]["dropped_samples"], 21);
    report.assert_warns("events_dropped", &["21 PC samples"]);
    // Its samples name no kernel, but lie in one.
    assert_near(number(&cool["energy_j"]), WATTS, 2.0);
    assert_eq!([&cool["stalls"], &cool["time_s"]], [&Value::Null; 2]);

    let shown = view(&scratch, &[]);
    let row = |start: &str| shown.lines().find(|row| row.starts_with(start)).unwrap();
    assert!(row("kernels.cu:25  T x = middle(").contains("86% alu_dependency"));
    assert!(row("    kernels.cu:11  return x * x").contains(" 70.0 J"));
    assert!(shown.contains("apportioned by samples") && shown.contains("dropped 21 samples"));

    let table = view(&scratch, &["--csv"]);
    let kinds = table.lines().map(|row| row.split(',').next().unwrap());
    let wanted = "kind line instruction line instruction line instruction dropped";
    assert_eq!(Vec::from_iter(kinds).join(" "), wanted);
    assert!(table.contains("apportioned_energy_j,stall_alu_dependency,stall_issued,stall_waitcnt"));
    assert!(table.lines().nth(1).unwrap().ends_with(",600,100,0"));
}

#[test]
fn samples_are_narrowed_where_their_launch_is_known() {
    let Some(scratch) = planted() else { return };
    for (options, wanted, dropped, unplaced) in [
        (["--until", "2s"], &[700.0, 300.0][..], 0, 0),
        (["--since", "2s"], &[50.0], 21, 0),
        (["--ranks", "1"], &[50.0], 21, 0),
        (["--region", "early"], &[700.0, 300.0], 21, 50),
        (["--region", "late"], &[], 21, 50),
    ] {
        let report = scratch.report(&options);
        assert_eq!(samples(&report), wanted, "{options:?}");
        assert_eq!(report["source"]["dropped_samples"], dropped);
        assert_eq!(report["source"]["unplaced_samples"], unplaced);
    }
    assert!(view(&scratch, &["--region", "late"]).contains("50 GPU samples"));
}

#[test]
fn a_source_that_was_edited_since_lends_no_text() {
    let Some(scratch) = planted() else { return };
    let edit = "sed -i 1d kernels.cu && touch -d '1 minute' kernels.cu";
    succeed(scratch.command("sh").args(["-c", edit]));
    let report = scratch.report(&[]);
    assert_eq!(lines(&report)[0]["line"], 11);
    assert_eq!(lines(&report)[0]["text"], Value::Null);
    assert!(view(&scratch, &[]).contains("kernels.cu:11  in inner"));
}

#[test]
fn cubins_have_instructions_and_lost_code_has_offsets() {
    let Some(rig) = crate::support::rig("nvcc") else {
        return;
    };
    let (scratch, toolkit) = (Scratch::new(), rig.join("nvidia/cu13"));
    let mut nvcc = scratch.command(toolkit.join("bin/nvcc"));
    nvcc.args(["-arch=sm_90", "-cubin", "-o", "code"]);
    succeed(nvcc.arg(repository(KERNELS)));
    let code = fs::read(scratch.path("code")).unwrap();
    let mut run = Recording::new(&scratch);
    run.code(1, &code, code.len());
    run.code(2, &code, code.len() / 2);
    let odd = "=\x1b[2J";
    run.samples(EARLY, Some("cool"), (1, Some("cool"), 0x80), &[(odd, 9)]);
    run.samples(EARLY, Some(HOT), (2, Some(HOT), 0x40), &[("wait", 5)]);
    run.samples(EARLY, None, (0, None, 0x7f00), &[("wait", 2)]);

    let mut report = scratch.ergscope();
    report.args(["report", RUN, "--json"]);
    let report = Report::of(report.env("CUDA_HOME", toolkit));
    let found = lines(&report).iter().map(|line| {
        let it = &line["instructions"][0];
        json!([line["kernel"], line["line"], it["offset"], it["text"]])
    });
    let wanted = json!([
        ["cool", null, 0x80, "FFMA R0, R2, R2, 1.5"],
        ["void hot<float>(float*)", null, 0x40, null],
        ["(unknown kernel)", null, 0x7f00, null],
    ]);
    assert_eq!(Value::from_iter(found), wanted);
    report.assert_warns("no_symbols", &["GPU code 0000000000000002"]);
    let shown = view(&scratch, &[]);
    assert!(shown.contains("+0x40") && shown.contains("-lineinfo") && !shown.contains('\x1b'));
}
