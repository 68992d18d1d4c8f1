//! HIP programs on AMD's real runtime, over the stand-in driver and sensors of `rigs/amd`.

#[path = "../support/amd_sensors.rs"]
mod amd_sensors;
mod caliper;
mod details;
mod example;
mod fallback;
#[path = "../support/live.rs"]
mod live;
mod neighbours;
mod self_test;
mod separate;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/text_table.rs"]
mod text_table;
mod tracing;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use amd_sensors::Sensors;
use support::{Report, Scratch, repository, succeed, text};

/// The test programs, built once.
struct Programs {
    rig: PathBuf,
    linked: PathBuf,
    loader: PathBuf,
    library: PathBuf,
}

fn programs() -> Option<&'static Programs> {
    static PROGRAMS: OnceLock<Programs> = OnceLock::new();
    let (rig, scratch) = (support::rig("amd")?, Path::new(env!("CARGO_TARGET_TMPDIR")));
    Some(PROGRAMS.get_or_init(|| build(rig, &scratch.join("hip"))))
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
    _sensors: Sensors,
    scratch: Scratch,
    programs: &'static Programs,
}

impl Node {
    /// `kind` may go on with options of `fake_sysfs.py`.
    fn new(kind: &str) -> Option<Self> {
        let (programs, scratch) = (programs()?, Scratch::new());
        Some(Self {
            _sensors: Sensors::start(&scratch, kind),
            scratch,
            programs,
        })
    }

    fn mi250x() -> Option<Self> {
        Self::new("mi250x")
    }

    fn run(&self, options: &[&str]) -> Command {
        self.on_it(self.scratch.run(options))
    }

    fn on_it(&self, mut command: Command) -> Command {
        for name in [
            "ROCR_VISIBLE_DEVICES",
            "HIP_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES",
        ] {
            command.env_remove(name);
        }
        command
            .env("ERGSCOPE_SYSFS", self.scratch.path("tree/sys"))
            .env("FAKE_AMD_ROOT", self.scratch.path("tree"))
            .env("LD_PRELOAD", self.programs.rig.join("fake_kfd.so"));
        command
    }

    fn case(&self, options: &[&str], case: &str) -> Command {
        let mut command = self.run(options);
        command.arg(&self.programs.linked).arg(case);
        command
    }

    /// What the case printed, and its report.
    fn measure(&self, options: &[&str], case: &str) -> (String, Report) {
        let output = succeed(&mut self.case(options, case));
        (text(&output.stdout), self.scratch.report(&[]))
    }
}
