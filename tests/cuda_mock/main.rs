//! The CUDA adapter against strict stand-ins for the driver and CUPTI, for machines without a GPU.

#[path = "../support/amd_sensors.rs"]
mod amd_sensors;
mod caliper;
mod call_sites;
mod depth;
#[path = "../support/live.rs"]
mod live;
mod separate;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/text_table.rs"]
mod text_table;
mod tracing;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use support::{Report, Scratch, repository, succeed, text};

/// A machine with a driver in `driver/` and a toolkit in `cuda/`.
struct Machine {
    scratch: Scratch,
    program: PathBuf,
}

const CUPTI: &str = "cuda/extras/CUPTI/lib64/libcupti.so.13";

impl Machine {
    fn new() -> Self {
        Self::with("program.c")
    }

    fn with(program: &str) -> Self {
        let scratch = Scratch::new();
        let driver = "driver/libcuda.so.1";
        let beside_cupti = |name| CUPTI.replace("libcupti.so.13", name);
        for (sources, library, needs) in [
            ("libcuda.c memory.c", driver, "-ldl"),
            ("libcupti.c profiler.c", CUPTI, driver),
            ("nvperf.c", &beside_cupti("libnvperf_host.so"), "-ldl"),
            ("nvperf.c", &beside_cupti("libnvperf_target.so"), "-ldl"),
        ] {
            fs::create_dir_all(scratch.path(library).parent().unwrap()).unwrap();
            let name = library.rsplit('/').next().unwrap();
            succeed(
                scratch
                    .command("cc")
                    .args([
                        "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread",
                    ])
                    .args(
                        sources
                            .split(' ')
                            .map(|source| repository("tests/cuda_mock").join(source)),
                    )
                    .args([needs, "-o", library, &format!("-Wl,-soname,{name}")]),
            );
        }
        let program = scratch.compile(&format!("tests/cuda_mock/{program}"), &[driver, "-ldl"]);
        Self { scratch, program }
    }

    fn on_it(&self, mut command: Command) -> Command {
        command
            .env("LD_LIBRARY_PATH", self.scratch.path("driver"))
            .env("CUDA_HOME", self.scratch.path("cuda"))
            .env_remove("CUDA_INJECTION64_PATH")
            .env_remove("VIRTUAL_ENV")
            .env_remove("CONDA_PREFIX");
        command
    }

    fn run(&self, options: &[&str], case: &[&str]) -> Command {
        let mut command = self.on_it(self.scratch.run(options));
        command.arg(&self.program).args(case);
        command
    }

    /// What the program printed, and its report.
    fn finish(&self, run: &mut Command) -> (String, Report) {
        (text(&succeed(run).stdout), self.scratch.report(&[]))
    }

    fn measure(&self, case: &str) -> Report {
        self.finish(&mut self.run(&[], &[case])).1
    }

    /// For programs that load CUPTI themselves.
    fn with_own_profiler(&self, case: &[&str]) -> (String, Report) {
        let cupti = self.scratch.path(CUPTI);
        let folders = [&self.scratch.path("driver"), cupti.parent().unwrap()].map(PathBuf::from);
        let path = std::env::join_paths(folders).unwrap();
        self.finish(self.run(&[], case).env("LD_LIBRARY_PATH", path))
    }
}
