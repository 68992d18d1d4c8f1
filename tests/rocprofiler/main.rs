//! Programs on a mock ROCm whose rocprofiler-sdk refuses what the real one refuses.
//!
//! `tests/hip/fallback.rs` has the cases that need AMD's real HIP runtime.

mod choice;
mod company;
mod counters;
mod details;
mod handover;
#[path = "../support/live.rs"]
mod live;
mod sampling;
#[path = "../support/mod.rs"]
mod support;
mod tracing;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;
use support::{Report, Scratch, repository, succeed, text};

/// One for each layout of the interface.
const VERSIONS: [[u32; 2]; 4] = [[0, 4], [0, 5], [0, 6], [1, 0]];

/// A machine with an AMD driver and a mock ROCm in `rocm`.
struct Node {
    scratch: Scratch,
    version: [u32; 2],
}

impl Node {
    /// With this version of the SDK, and the program `linked`.
    fn new(version: [u32; 2]) -> Self {
        let scratch = Scratch::new();
        fs::create_dir_all(scratch.path("no-sensors/class/kfd")).unwrap();
        let node = Self { scratch, version };
        node.install("rocm", version);
        node.build("linked", &["hip/loader.c", "rocprofiler/cases.c"], &[]);
        node
    }

    fn install(&self, folder: &str, version: [u32; 2]) {
        static BUILT: Mutex<BTreeSet<[u32; 2]>> = Mutex::new(BTreeSet::new());
        let name = format!("mock-rocm-{}.{}", version[0], version[1]);
        let original = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let mut built = BUILT.lock().unwrap();
        if built.insert(version) {
            let script = repository("tests/rocprofiler/mock/build.sh");
            let mut build = self.scratch.command(script);
            succeed(build.arg(&original).args(version.map(|it| it.to_string())));
        }
        drop(built);
        let mut copy = self.scratch.command("cp");
        succeed(copy.arg("-a").arg(original).arg(folder));
    }

    /// Compiles files of `tests` against the mocks.
    fn build(&self, output: &str, sources: &[&str], flags: &[&str]) -> PathBuf {
        let ([major, minor], lib) = (self.version, self.scratch.path("rocm/lib"));
        let mut cc = self.scratch.command("cc");
        cc.args(["-Wall", "-Werror", "-pthread", "-o", output])
            .args([format!("-DMAJOR={major}"), format!("-DMINOR={minor}")])
            .arg(format!("-DSDK_MAJOR=\"{major}\""))
            .args(sources.iter().map(|it| repository("tests").join(it)))
            .args([
                "-Lrocm/lib",
                "-Wl,--as-needed",
                "-lamdhip64",
                "-lrocprofiler-sdk",
                "-ldl",
            ])
            .arg(format!("-Wl,-rpath,{}", lib.display()));
        succeed(cc.args(self.scratch.build_flags()).args(flags));
        self.scratch.path(output)
    }

    /// Moves the SDK's files out of the runtime's folder.
    fn move_sdk_to(&self, folder: &str) {
        fs::create_dir_all(self.scratch.path(folder)).unwrap();
        let script = format!("mv rocm/lib/librocprofiler-sdk.so* {folder}");
        succeed(self.scratch.command("sh").args(["-c", &script]));
    }

    fn run(&self, options: &[&str], program: impl AsRef<Path>) -> Command {
        let mut command = self.scratch.run(&[&["--quiet"], options].concat());
        for name in [
            "ROCM_PATH",
            "PAPI_ROCM_ROOT",
            "ROCP_TOOL_LIBRARIES",
            "HSA_TOOLS_LIB",
        ] {
            command.env_remove(name);
        }
        command.arg(self.scratch.path(".").join(program));
        command
    }

    fn case(&self, options: &[&str], case: &str) -> Command {
        let mut command = self.run(options, "linked");
        command.arg(case);
        command
    }

    /// What the program printed, and its report. Nothing may appear on its stderr.
    #[track_caller]
    fn finish(&self, command: &mut Command) -> (String, Report) {
        let output = succeed(command);
        assert_eq!(text(&output.stderr), "");
        (text(&output.stdout), self.scratch.report(&[]))
    }

    #[track_caller]
    fn measure(&self, options: &[&str], case: &str) -> Report {
        self.finish(&mut self.case(options, case)).1
    }
}

/// These fields of each GPU, in the order of their nodes.
fn by_device(list: &Value, fields: &[&str]) -> Vec<Value> {
    let mut devices = list.as_array().unwrap().clone();
    devices.sort_by_key(|device| device["device"].to_string());
    rows(&devices.into(), fields)
}

/// These fields of each object in a list.
fn rows(list: &Value, fields: &[&str]) -> Vec<Value> {
    let row = |object: &Value| fields.iter().map(|&name| object[name].clone()).collect();
    list.as_array().unwrap().iter().map(row).collect()
}

fn metadata<'a>(report: &'a Report, key: &str) -> &'a str {
    report["run"]["metadata"][key].as_str().unwrap_or_default()
}

/// Checks that the SDK gave the 95 launches of most cases.
#[track_caller]
fn assert_traced(report: &Report) {
    assert_eq!(metadata(report, "gpu.backend"), "rocprofiler");
    assert_eq!(report.path("steps/step(int)")["visits"], 95);
    assert_eq!(report.path("steps/hipLaunchKernel")["visits"], 95);
    report.assert_clean();
}
