//! A user's folder and shell, after `eval "$(ergscope env)"`, on a node with a CPU that draws 50 W.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::Sender;

use serde_json::Value;

pub use crate::support::sensor::WATTS;
use crate::support::{ERGSCOPE, Report, Scratch, repository, sensor, skip, succeed, text};

/// Debian's two, each with the words that launch ranks on this node alone.
const MPIS: [(&str, &str); 2] = [
    (
        "mpich",
        "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1",
    ),
    (
        "openmpi",
        "--oversubscribe --bind-to none --mca plm isolated --mca oob_tcp_if_include lo \
         --mca btl self,vader",
    ),
];

const MPI_VARIABLES: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_osc", "sm"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("UCX_TLS", "self,sm"),
];

pub struct Site {
    pub scratch: Scratch,
    variables: Vec<(OsString, OsString)>,
    /// The sensor moves until this is dropped.
    _is_powered: Sender<()>,
}

#[derive(Debug)]
pub struct Output {
    /// As a shell gives it: 128 and the number, for a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("tmp")).unwrap();
        let mut site = Self {
            _is_powered: sensor::plant(&scratch.path("sys")),
            scratch,
            variables: Vec::new(),
        };
        let path = std::env::var("PATH").unwrap();
        let own = Path::new(ERGSCOPE).parent().unwrap().display();
        site.set("PATH", format!("{own}:{path}"));
        site.set("ERGSCOPE_SYSFS", site.path("sys"));
        site.set("TMPDIR", site.path("tmp"));
        site.set("PROGRAMS", repository("tests/programs/compat"));
        for (name, value) in MPI_VARIABLES {
            site.set(name, value);
        }
        let script = r#"eval "$(ergscope env)" && env -0"#;
        let listed = succeed(site.command("sh").args(["-c", script])).stdout;
        for entry in listed.split(|&byte| byte == 0) {
            if let Some(at) = entry.iter().position(|&byte| byte == b'=') {
                let [name, value] = [&entry[..at], &entry[at + 1..]].map(OsStr::from_bytes);
                site.set(name, value);
            }
        }
        site
    }

    /// One with `$MPICC`, `$MPICXX` and `$MPIRUN` for `mpich` or `openmpi`, unless that is missing.
    pub fn with_mpi(family: &str) -> Option<Self> {
        let (_, options) = MPIS.iter().find(|(name, _)| *name == family).unwrap();
        if !Path::new(&format!("/usr/bin/mpicc.{family}")).exists() {
            skip(&format!(
                "{family} is not installed; scripts/test.sh does that"
            ));
            return None;
        }
        let mut site = Self::new();
        site.set("MPICC", format!("mpicc.{family}"));
        site.set("MPICXX", format!("mpicxx.{family}"));
        site.set("MPIRUN", format!("mpiexec.{family} {options}"));
        for family in ["OMPI", "MPICH"] {
            site.set(format!("{family}_CC"), "cc");
            site.set(format!("{family}_CXX"), "c++");
        }
        Some(site)
    }

    /// Sets a variable for all later commands.
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        text(&fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}")))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.scratch.command(program);
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::null());
        command
    }

    /// Runs a script with `bash -e`.
    pub fn try_shell(&self, script: &str) -> Output {
        let mut command = self.command("timeout");
        command.args(["-k", "5", "240", "bash", "-ec", &format!("{script}\nexit")]);
        let output = command.output().unwrap();
        Output {
            code: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs a script that must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        let output = self.try_shell(script);
        let (code, stdout, stderr) = (output.code, &output.stdout, &output.stderr);
        assert!(code == 0, "{script}\ngave {code}:\n{stdout}\n{stderr}");
        output
    }

    /// `ergscope report INPUT --json`.
    #[track_caller]
    pub fn report(&self, input: &str) -> Value {
        Report::of(self.command(ERGSCOPE).args(["report", input, "--json"])).0
    }

    /// The temporary runs that are left.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        let entries = ["", "tmp"].map(|folder| fs::read_dir(self.path(folder)).unwrap());
        let paths = entries.into_iter().flatten().map(|it| it.unwrap().path());
        Vec::from_iter(paths.filter(|path| path.to_string_lossy().contains(".ergscope-")))
    }
}
