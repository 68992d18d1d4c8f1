//! Runs the built binary on compiled programs, as a user would.
#![allow(dead_code, reason = "each test file uses a part")]

pub mod sensor;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const ERGSCOPE: &str = env!("CARGO_BIN_EXE_ergscope");

/// The run folder that [`Scratch::run`] writes.
pub const RUN: &str = "run.erg";

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        text(&output.stderr)
    );
    output
}

/// Waits for something that is sure to happen, however loaded the machine.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Says that a test is skipped, which in CI is a failure.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    println!("skipped: {reason}");
}

/// The folder of the rig `amd`, `hosts`, `markers`, `nvcc` or `oracles`. `None` skips the test.
pub fn rig(name: &str) -> Option<PathBuf> {
    let rig = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(format!("{name}-rig"));
    let parts: &[_] = if name == "amd" {
        &["hip", "smi"]
    } else {
        &[""]
    };
    let is_complete = (parts.iter()).all(|part| rig.join(part).join("complete").exists());
    if !is_complete {
        skip(&format!("scripts/test.sh sets up {}", rig.display()));
    }
    is_complete.then_some(rig)
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, percent: f64) {
    let off = 100.0 * (value - expected).abs() / expected.abs();
    assert!(
        off <= percent,
        "{value} is {off:.2}% off {expected}, more than {percent}%"
    );
}

/// Memory, where that can hold programs: on a busy disk a stand-in sensor's writes stall.
fn scratch_parent() -> PathBuf {
    use rustix::fs::{StatVfsMountFlags as Flags, statvfs};
    match statvfs("/dev/shm") {
        Ok(memory)
            if !memory.f_flag.intersects(Flags::NOEXEC | Flags::RDONLY)
                && memory.f_bavail * memory.f_frsize > 1 << 30 =>
        {
            "/dev/shm".into()
        }
        _ => std::env::temp_dir(),
    }
}

/// A test's working folder.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(TempDir::new_in(scratch_parent()).unwrap());
        fs::create_dir(scratch.path("no-sensors")).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A command that runs here, with none of the user's settings and an empty sensor tree.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("ERGSCOPE_") {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.0.path())
            .env(
                "ERGSCOPE_HOME",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("home"),
            )
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("ERGSCOPE_SYSFS", self.path("no-sensors"))
            // Jobs of Open MPI that share a folder remove it under each other.
            .env("OMPI_MCA_orte_tmpdir_base", self.0.path());
        command
    }

    /// Copies a program here. Another process writes it: while this one had it open, any thread's
    /// child would inherit that, and starting the program would fail with `ETXTBSY`.
    pub fn install(&self, from: impl AsRef<OsStr>, name: impl AsRef<OsStr>) {
        succeed(self.command("install").arg(from).arg(name));
    }

    /// Writes a file that can be run.
    pub fn script(&self, name: &str, text: &str) {
        let draft = tempfile::NamedTempFile::new().unwrap();
        fs::write(&draft, text).unwrap();
        self.install(draft.path(), name);
    }

    pub fn ergscope(&self) -> Command {
        self.command(ERGSCOPE)
    }

    /// The words of `ergscope config --cflags --libs`.
    pub fn build_flags(&self) -> Vec<String> {
        let output = succeed(self.ergscope().args(["config", "--cflags", "--libs"]));
        text(&output.stdout)
            .split_whitespace()
            .map(str::to_owned)
            .collect()
    }

    /// Builds a C or C++ file of the repository against ergscope, here and under its stem.
    pub fn compile(&self, source: &str, flags: &[&str]) -> PathBuf {
        let source = repository(source);
        let program = self.path(source.file_stem().unwrap().to_str().unwrap());
        let compiler = if source.extension().unwrap() == "c" {
            "cc"
        } else {
            "c++"
        };
        let mut command = self.command(compiler);
        command
            .args(["-O2", "-Wall", "-Wextra", "-Werror", "-pthread"])
            .arg(&source);
        succeed(
            command
                .arg("-o")
                .arg(&program)
                .args(self.build_flags())
                .args(flags),
        );
        program
    }

    /// `ergscope run -o RUN --force OPTIONS --`, which wants the program next.
    pub fn run(&self, options: &[&str]) -> Command {
        let mut command = self.ergscope();
        command
            .args(["run", "-o", RUN, "--force"])
            .args(options)
            .arg("--");
        command
    }

    /// Measures a program that must succeed, and reads its report.
    #[track_caller]
    pub fn measure(
        &self,
        options: &[&str],
        program: impl AsRef<OsStr>,
        arguments: &[&str],
    ) -> Report {
        succeed(self.run(options).arg(program).args(arguments));
        self.report(&[])
    }

    /// `ergscope report RUN --json OPTIONS`.
    #[track_caller]
    pub fn report(&self, options: &[&str]) -> Report {
        Report::of(
            self.ergscope()
                .args(["report", RUN, "--json"])
                .args(options),
        )
    }
}

/// The output of `report --json`.
#[derive(Debug)]
pub struct Report(pub Value);

impl<I: serde_json::value::Index> std::ops::Index<I> for Report {
    type Output = Value;

    fn index(&self, index: I) -> &Value {
        &self.0[index]
    }
}

impl Report {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Self(serde_json::from_slice(&succeed(command).stdout).unwrap())
    }

    pub fn find_region(&self, name: &str) -> Option<&Value> {
        self["regions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == name)
    }

    #[track_caller]
    pub fn region(&self, name: &str) -> &Value {
        self.find_region(name)
            .unwrap_or_else(|| panic!("no region {name:?} in {:?}", self.paths()))
    }

    #[track_caller]
    pub fn visits(&self, name: &str) -> u64 {
        self.region(name)["visits"].as_u64().unwrap()
    }

    /// A region's inclusive time.
    #[track_caller]
    pub fn seconds(&self, name: &str) -> f64 {
        self.region(name)["inclusive_s"].as_f64().unwrap()
    }

    /// The tree's row for a path, whose names are joined by `/`.
    #[track_caller]
    pub fn path(&self, path: &str) -> &Value {
        let mut rows = self["tree"].as_array().unwrap().iter();
        rows.find(|row| joined(row) == path)
            .unwrap_or_else(|| panic!("no path {path:?} in {:?}", self.paths()))
    }

    /// Every path of the tree, sorted.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self["tree"]
            .as_array()
            .unwrap()
            .iter()
            .map(joined)
            .collect();
        paths.sort();
        paths
    }

    /// The directions of transfers with their bytes, sorted.
    pub fn copies(&self) -> Vec<(&str, u64)> {
        let rows = self["gpu"]["copies"].as_array().unwrap().iter();
        let mut copies: Vec<_> = rows
            .map(|row| {
                (
                    row["direction"].as_str().unwrap(),
                    row["bytes"].as_u64().unwrap(),
                )
            })
            .collect();
        copies.sort();
        copies
    }

    /// The messages of the warnings with this code.
    pub fn warnings(&self, code: &str) -> Vec<&str> {
        let all = self["trust"]["warnings"].as_array().unwrap().iter();
        all.filter(|warning| warning["code"] == code)
            .map(|warning| warning["message"].as_str().unwrap())
            .collect()
    }

    /// Checks that some warning with this code holds all these words.
    #[track_caller]
    pub fn assert_warns(&self, code: &str, words: &[&str]) {
        let found = self
            .warnings(code)
            .iter()
            .any(|message| words.iter().all(|word| message.contains(word)));
        assert!(
            found,
            "no {code} warning with {words:?} in {:#}",
            self["trust"]
        );
    }

    /// Checks that nothing was lost or mended; a machine may lack sensors.
    #[track_caller]
    pub fn assert_clean(&self) {
        let all = self["trust"]["warnings"].as_array().unwrap().iter();
        // Whether a short live run gets a fit, and so has groups, depends on the machine's load.
        let is_live = self["run"]["metadata"]["ergscope.mode"].is_string();
        let grave = all.filter(|warning| match warning["code"].as_str() {
            Some("no_sensor" | "below_resolution") => false,
            Some("inseparable") => !is_live,
            _ => true,
        });
        assert_eq!(grave.count(), 0, "{:#}", self["trust"]);
        assert_eq!(self["trust"]["dropped_events"], 0);
        assert_eq!(self["run"]["complete"], true);
    }
}

fn joined(row: &Value) -> String {
    let names: Vec<_> = row["path"]
        .as_array()
        .unwrap()
        .iter()
        .map(|name| name.as_str().unwrap())
        .collect();
    names.join("/")
}
