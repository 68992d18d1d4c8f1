//! How to build and launch with each MPI, on shared memory and loopback.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::support::{Report, Scratch, repository, skip, succeed};

#[derive(Clone, Debug)]
pub struct Mpi {
    pub is_open_mpi: bool,
    /// Whether programs are built for the ABI of MPI 5.
    pub is_standard_abi: bool,
    /// `None` for Debian's.
    pub prefix: Option<PathBuf>,
}

/// Runs `test` with each MPI, in a folder of its own.
pub fn each_mpi(test: impl Fn(&Mpi, &Scratch)) {
    // Ranks spin while they wait, so several jobs at once starve each other.
    static TURN: Mutex<()> = Mutex::new(());
    let new = |family: &str, prefix| Mpi {
        is_open_mpi: family == "openmpi",
        is_standard_abi: family == "abi",
        prefix,
    };
    let chosen = std::env::var("TEST_MPI").unwrap_or_default();
    let all = match chosen.split_once(':') {
        Some((family, prefix)) => vec![new(family, Some(prefix.into()))],
        None => vec![new("openmpi", None), new("mpich", None)],
    };
    for mpi in all {
        if !mpi.tool("mpicc").exists() {
            skip(&format!(
                "{mpi:?} is not installed; scripts/test.sh does that"
            ));
            continue;
        }
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        println!("with {mpi:?}");
        test(&mpi, &Scratch::new());
    }
}

impl Mpi {
    pub fn tool(&self, name: &str) -> PathBuf {
        match &self.prefix {
            Some(prefix) => prefix.join("bin").join(name),
            None if self.is_open_mpi => format!("/usr/bin/{name}.openmpi").into(),
            None => format!("/usr/bin/{name}.mpich").into(),
        }
    }

    /// Builds a file of `tests/mpi` against ergscope, under its stem.
    pub fn compile(&self, scratch: &Scratch, source: &str, flags: &[&str]) -> PathBuf {
        let (stem, extension) = source.split_once('.').unwrap();
        let (wrapper, variable, compiler) = match extension {
            "c" => ("mpicc", "CC", "cc"),
            "cpp" => ("mpicxx", "CXX", "c++"),
            _ => ("mpifort", "FC", "gfortran"),
        };
        let mut command = scratch.command(self.tool(wrapper));
        for family in ["OMPI", "MPICH"] {
            command.env(format!("{family}_{variable}"), compiler);
        }
        command.args(self.is_standard_abi.then_some("-mpi-abi"));
        let libraries = self.prefix.iter().map(|prefix| prefix.join("lib"));
        command.args(libraries.map(|folder| format!("-Wl,-rpath,{}", folder.display())));
        command.arg(repository("tests/mpi").join(source));
        command.args(["-O1", "-w", "-pthread", "-o", stem]);
        succeed(command.args(scratch.build_flags()).args(flags));
        scratch.path(stem)
    }

    /// Makes `command`, which wants a program next, start the launcher; it wants one next again.
    pub fn launch<'a>(&self, command: &'a mut Command, ranks: u32) -> &'a mut Command {
        let options = match (self.is_open_mpi, &self.prefix) {
            (true, None) => {
                "--oversubscribe --bind-to none --mca plm isolated --mca oob_tcp_if_include lo \
                 --mca btl self,vader"
            }
            (true, Some(_)) => "--oversubscribe --bind-to none --mca btl self,sm",
            (false, _) => "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1",
        };
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_osc", "sm"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("UCX_TLS", "self,sm"),
        ]);
        command.arg(self.tool("mpiexec"));
        command.args(options.split_whitespace());
        command.args(["-n", &ranks.to_string()])
    }

    /// `ergscope run OPTIONS -- mpiexec -n RANKS`, which wants the program next.
    pub fn run(&self, scratch: &Scratch, options: &[&str], ranks: u32) -> Command {
        let mut command = scratch.run(options);
        self.launch(&mut command, ranks);
        command
    }

    /// Measures a job that must succeed, and reads its report.
    #[track_caller]
    pub fn measure(
        &self,
        scratch: &Scratch,
        ranks: u32,
        program: &Path,
        argument: impl AsRef<OsStr>,
    ) -> Report {
        succeed(self.run(scratch, &[], ranks).arg(program).arg(argument));
        scratch.report(&[])
    }
}
