//! The machine of the manual's reader: a CPU with a sensor, mock GPUs, Open MPI and a mock Slurm.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::support::{ERGSCOPE, Scratch, repository, skip, succeed};

/// Holds what all pages share.
pub struct Machine(Scratch);

impl Machine {
    /// `None` if the test has to be skipped.
    pub fn new() -> Option<Self> {
        let rigs = ["oracles-rig", "hosts-rig"].map(|it| target().join(it).join("complete"));
        if !rigs.iter().all(|it| it.exists()) || !repository("../shared").exists() {
            skip("the examples need ../shared, and the rigs that scripts/test.sh fetches");
            return None;
        }
        let machine = Self(Scratch::new());
        let mut set_up = machine.command("bash");
        succeed(set_up.arg(repository("tests/manual/machine/set-up.sh")));
        Some(machine)
    }

    /// A program with none of the variables of whoever runs the tests.
    pub fn command(&self, program: &str) -> Command {
        let own = [
            Path::new(ERGSCOPE).parent().unwrap().to_owned(),
            repository("tests/manual/machine/bin"),
            self.0.path("bin"),
        ];
        let path = env::var_os("PATH").unwrap();
        let path = env::join_paths(own.into_iter().chain(env::split_paths(&path))).unwrap();
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(self.0.path(""))
            .env("LANG", "C.UTF-8")
            .env("PATH", path)
            .env("ERGSCOPE_SYSFS", self.0.path("sys"))
            .env("CUDA_HOME", self.0.path("cuda"))
            .env("LD_LIBRARY_PATH", self.0.path("driver"))
            .env("MACHINE", self.0.path(""))
            .env("REPOSITORY", repository(""))
            .env("RIGS", target())
            // Rustup's own `rustc` would look for its toolchains in the reader's home.
            .env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"));
        command
    }
}

fn target() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}
