//! A machine whose sensors the test plants, and advances by the clock while a program runs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::sensor::keep_moving;
use crate::support::{Report, Scratch, assert_near, number, repository, succeed};

/// On a loaded machine the thread that advances the sensors is late now and then.
pub const PERCENT: f64 = 3.0;

/// A file's content after so many seconds.
type Content = Box<dyn Fn(f64) -> Vec<u8> + Sync>;

pub struct Node {
    pub scratch: Scratch,
    files: Vec<(File, Content)>,
    variables: Vec<(&'static str, OsString)>,
    born: Instant,
}

impl Node {
    /// A node without sensors. Its stand-ins for NVML and CUDA hide any real GPU.
    pub fn new() -> Self {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("sys")).unwrap();
        let mut compiler = scratch.command("cc");
        compiler.args("-Wall -Wextra -Werror -shared -fPIC -o libnvidia-ml.so.1".split(' '));
        compiler.args(["tests/energy/nvml.c", "tests/energy/cuda.c"].map(repository));
        succeed(compiler.arg("-lm"));
        symlink("libnvidia-ml.so.1", scratch.path("libcuda.so.1")).unwrap();
        scratch.compile("tests/energy/regions.c", &[]);
        Self {
            scratch,
            files: Vec::new(),
            variables: Vec::new(),
            born: Instant::now(),
        }
    }

    /// Sets up the stand-in NVML, with one GPU unless the settings say otherwise.
    pub fn with_nvml(settings: &[(&'static str, u32)]) -> Self {
        let mut node = Self::new();
        for (name, value) in [("MOCK_GPUS", 1)].iter().chain(settings) {
            node.set(name, value.to_string());
        }
        node
    }

    /// Sets a variable for all later commands.
    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    /// Writes a file of sysfs.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.scratch.path("sys").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn plant(&mut self, name: &str, content: Content) -> PathBuf {
        let path = self.put(name, content(0.0));
        self.files
            .push((File::options().write(true).open(&path).unwrap(), content));
        path
    }

    /// A RAPL zone, whose `joules` are a function of the seconds since the node was made.
    pub fn zone(
        &mut self,
        id: &str,
        name: &str,
        joules: impl Fn(f64) -> f64 + Sync + 'static,
    ) -> PathBuf {
        self.put(&format!("class/powercap/{id}/name"), name);
        let text = move |seconds| format!("{}\n", (joules(seconds) * 1e6) as u64).into_bytes();
        self.plant(&format!("class/powercap/{id}/energy_uj"), Box::new(text))
    }

    /// An AMD GPU with a table of version 1.3, whose timestamps stand still.
    pub fn amd_gpu(&mut self, counts: impl Fn(f64) -> u64 + Sync + 'static) {
        self.put("class/drm/card0/device/vendor", "0x1002\n");
        self.put(
            "class/drm/card0/device/hwmon/hwmon3/power1_average",
            "90000000\n",
        );
        let table = move |seconds| {
            let mut table = vec![0; 120];
            table[..4].copy_from_slice(&[120, 0, 1, 3]);
            table[24..32].copy_from_slice(&counts(seconds).to_le_bytes());
            table
        };
        self.plant("class/drm/card0/device/gpu_metrics", Box::new(table));
    }

    /// Seconds since the program began the region `name`, or `None` before that.
    pub fn since(&self, name: &str) -> impl Fn() -> Option<f64> + Sync + use<> {
        let path = self.scratch.path(name);
        move || {
            Some(
                fs::metadata(&path)
                    .ok()?
                    .modified()
                    .ok()?
                    .elapsed()
                    .ok()?
                    .as_secs_f64(),
            )
        }
    }

    /// Points a command at this node's sensors.
    pub fn on_node<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for vendor in ["CUDA", "HIP", "ROCR"] {
            command.env_remove(format!("{vendor}_VISIBLE_DEVICES"));
        }
        command
            .env_remove("CUDA_DEVICE_ORDER")
            .env("ERGSCOPE_SYSFS", self.scratch.path("sys"))
            .env("LD_LIBRARY_PATH", self.scratch.path(""))
            .envs(self.variables.iter().cloned())
    }

    /// Runs a command that must succeed, while the sensors move.
    pub fn execute(&self, command: &mut Command) -> Output {
        let advance = || {
            let seconds = self.born.elapsed().as_secs_f64();
            for (file, content) in &self.files {
                file.write_all_at(&content(seconds), 0).unwrap();
            }
        };
        advance();
        thread::scope(|scope| {
            let (_is_running, running) = mpsc::channel::<()>();
            scope.spawn(move || keep_moving(Duration::from_millis(1), running, advance));
            succeed(self.on_node(command))
        })
    }

    /// The rows of `list --json NAMES`.
    pub fn list(&self, names: &[&str]) -> Vec<Value> {
        let list =
            Report::of(self.on_node(self.scratch.ergscope().args(["list", "--json"]).args(names)));
        list["sensors"].as_array().unwrap().clone()
    }

    /// A row of `doctor --json`.
    #[track_caller]
    pub fn component(&self, name: &str) -> Value {
        let doctor = Report::of(self.on_node(self.scratch.ergscope().args(["doctor", "--json"])));
        let mut rows = doctor["components"].as_array().unwrap().iter();
        let row = rows.find(|row| row["name"] == name);
        row.unwrap_or_else(|| panic!("no {name} in {:#}", doctor.0))
            .clone()
    }

    /// Measures a shell line, in which `./regions` is the program of that name.
    pub fn measure(&self, line: &str) -> Report {
        self.execute(self.scratch.run(&[]).args(["sh", "-c", line]));
        self.scratch.report(&[])
    }
}

pub fn domains(report: &Report) -> &[Value] {
    report["energy"]["domains"].as_array().unwrap()
}

/// The names of the domains that the total adds.
pub fn counted(report: &Report) -> Vec<&str> {
    let counted = domains(report)
        .iter()
        .filter(|domain| domain["counted"] == true);
    counted
        .map(|domain| domain["name"].as_str().unwrap())
        .collect()
}

#[track_caller]
pub fn domain<'a>(report: &'a Report, name: &str) -> &'a Value {
    let found = domains(report).iter().find(|domain| domain["name"] == name);
    found.unwrap_or_else(|| panic!("no domain {name} in {:#}", report["energy"]))
}

/// Checks `joules` against a steady draw for the whole run, however long that took.
#[track_caller]
pub fn assert_watts(report: &Report, joules: &Value, watts: f64) {
    assert!(
        joules.is_number(),
        "{:#}\n{:#}",
        report["energy"],
        report["trust"]
    );
    assert_near(
        number(joules),
        watts * number(&report["run"]["wall_s"]),
        PERCENT,
    );
}

#[track_caller]
pub fn assert_total_watts(report: &Report, watts: f64) {
    assert_watts(report, &report["energy"]["total_j"], watts);
}

/// As [`assert_watts`], for the time of the region `work`.
#[track_caller]
pub fn assert_work_watts(report: &Report, watts: f64) {
    let joules = number(&report.region("work")["energy_j"]);
    assert_near(joules, watts * report.seconds("work"), PERCENT);
}

/// Checks that the region `work` has its time, and that no joules are given.
#[track_caller]
pub fn assert_time_only(report: &Report) {
    assert!(report.seconds("work") > 0.0);
    assert_eq!(report.region("work")["energy_j"], Value::Null);
    assert_eq!(report["energy"]["total_j"], Value::Null);
    assert!(
        domains(report)
            .iter()
            .all(|domain| domain["joules"].is_null())
    );
}
