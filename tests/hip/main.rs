//! HIP programs on AMD's real runtime, over the stand-in driver and sensors of `rigs/amd`.

mod caliper;
mod details;
mod example;
mod fallback;
mod neighbours;
mod self_test;
mod separate;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/text_table.rs"]
mod text_table;
mod tracing;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use support::{Report, Scratch, repository, skip, succeed, text};

/// The test programs, built once.
struct Programs {
    rig: PathBuf,
    linked: PathBuf,
    loader: PathBuf,
    library: PathBuf,
}

fn programs() -> Option<&'static Programs> {
    static PROGRAMS: OnceLock<Option<Programs>> = OnceLock::new();
    let programs = PROGRAMS.get_or_init(|| {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let rig = scratch.with_file_name("amd-rig");
        rig.join("fake_kfd.so")
            .exists()
            .then(|| build(rig, &scratch.join("hip")))
    });
    if programs.is_none() {
        skip("run `rigs/amd/setup.sh target/amd-rig` first");
    }
    programs.as_ref()
}

fn build(rig: PathBuf, folder: &Path) -> Programs {
    std::fs::create_dir_all(folder).unwrap();
    let run = |program: &str, words: &str, more: &[String]| {
        let mut command = Command::new(program);
        succeed(
            command
                .current_dir(folder)
                .args(words.split(' '))
                .args(more),
        );
    };
    let file = |path: &str| repository(path).display().to_string();
    run(
        "clang++-19",
        "-x hip -nogpuinc -nogpulib -O1 -fPIC --offload-arch=gfx90a --offload-arch=gfx942 -c",
        &[
            file("tests/hip/planted.hip"),
            file("tests/hip/variable.hip"),
            format!("-I{}", file("include")),
        ],
    );
    run("cc", "-c", &[file("tests/hip/loader.c")]);
    run("cc", "loader.o -o loader -ldl", &[]);
    let hip = rig.join("hip/lib").display().to_string();
    let mut libraries = Scratch::new().build_flags();
    libraries.extend([
        format!("-L{hip}"),
        format!("-Wl,-rpath,{hip}"),
        "-lamdhip64".into(),
    ]);
    run(
        "c++",
        "loader.o planted.o variable.o -o linked -pthread -ldl",
        &libraries,
    );
    run(
        "c++",
        "planted.o variable.o -o planted.so -pthread -shared",
        &libraries,
    );
    Programs {
        rig,
        linked: folder.join("linked"),
        loader: folder.join("loader"),
        library: folder.join("planted.so"),
    }
}

/// A machine with AMD GPUs.
struct Node {
    scratch: Scratch,
    programs: &'static Programs,
    /// Keeps the energy counters moving.
    sensors: Child,
}

impl Node {
    fn new(kind: &str, partition: &str) -> Option<Self> {
        let (programs, scratch) = (programs()?, Scratch::new());
        let mut sensors = scratch
            .command("python3")
            .arg(repository("rigs/amd/fake_sysfs.py"))
            .args(["tree", "--node", kind, "--partition", partition])
            .args(["--advance", "120", "--period-ms", "4"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(sensors.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(line, "ready\n");
        Some(Self {
            scratch,
            programs,
            sensors,
        })
    }

    fn mi250x() -> Option<Self> {
        Self::new("mi250x", "SPX")
    }

    fn run(&self, options: &[&str]) -> Command {
        let mut command = self
            .scratch
            .run(&[&["--sysfs", "tree/sys"], options].concat());
        for name in [
            "ROCR_VISIBLE_DEVICES",
            "HIP_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES",
        ] {
            command.env_remove(name);
        }
        command
            .env("FAKE_AMD_ROOT", self.scratch.path("tree"))
            .env("LD_PRELOAD", self.programs.rig.join("fake_kfd.so"));
        command
    }

    /// What the case printed, and its report.
    fn measure(&self, options: &[&str], case: &str) -> (String, Report) {
        let output = succeed(self.run(options).arg(&self.programs.linked).arg(case));
        (text(&output.stdout), self.scratch.report(&[]))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.sensors.kill();
        let _ = self.sensors.wait();
    }
}
