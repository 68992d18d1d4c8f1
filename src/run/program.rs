//! The program to measure: finding it, looking at it and starting it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, fmt, io};

use ergscope_model::{Warning, code};
use rustix::fs::{Access, access};

use super::signals::Relay;

/// What `execvp` searches without a `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

pub struct Program {
    path: PathBuf,
    /// The name as typed, then the arguments.
    words: Vec<OsString>,
}

/// Why a program cannot be started.
pub struct Unstartable {
    /// The name as typed, then the arguments.
    words: Vec<OsString>,
    cause: io::Error,
}

impl Unstartable {
    /// The status that a shell would give.
    pub fn status(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        }
    }
}

impl fmt::Display for Unstartable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let typed = &self.words[0];
        let (name, holds) = (Path::new(typed), |byte| typed.as_bytes().contains(&byte));
        let cure = match self.cause.kind() {
            io::ErrorKind::NotFound if name.is_file() && is_bare(typed) => {
                "write ./ before its name"
            }
            io::ErrorKind::NotFound if name.is_file() => "check the interpreter that it names",
            io::ErrorKind::NotFound if self.words.get(1).is_some_and(|it| it == "--") => {
                "if it is the value of the option before it, join the two with ="
            }
            io::ErrorKind::NotFound if holds(b' ') => {
                "give the program and its arguments as separate words, or a whole line to `sh -c`"
            }
            io::ErrorKind::NotFound if holds(b'=') => "set variables before `ergscope run`",
            io::ErrorKind::NotFound if is_bare(typed) => "check its name and PATH",
            io::ErrorKind::NotFound => "check its name and the current folder",
            _ => "check that it is a program for this machine and that you may run it",
        };
        write!(
            out,
            "cannot start {}: {}; {cure}",
            name.display(),
            self.cause
        )
    }
}

fn is_bare(name: &OsStr) -> bool {
    !name.as_encoded_bytes().contains(&b'/')
}

fn check_runnable(path: &Path) -> io::Result<()> {
    if path.metadata()?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    Ok(access(path, Access::EXEC_OK)?)
}

fn search(name: &OsStr) -> io::Result<PathBuf> {
    if !is_bare(name) {
        return check_runnable(name.as_ref()).map(|()| name.into());
    }
    let mut failure = io::Error::from_raw_os_error(libc::ENOENT);
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())) {
        // An empty entry means the current folder.
        let path = Path::new(".").join(&folder).join(name);
        match check_runnable(&path) {
            Ok(()) => return Ok(path),
            Err(cause) if path.is_file() => failure = cause,
            Err(_) => {}
        }
    }
    Err(failure)
}

impl Program {
    /// Looks for the first word as a shell would, before anything is written or replaced.
    pub fn find(words: Vec<OsString>) -> Result<Self, Unstartable> {
        match search(&words[0]) {
            Ok(path) => Ok(Self { path, words }),
            Err(cause) => Err(Unstartable { words, cause }),
        }
    }

    /// The one that the process `pid` runs.
    pub fn running(pid: u32) -> io::Result<Self> {
        let line = std::fs::read(format!("/proc/{pid}/cmdline"))?;
        let words = line
            .strip_suffix(&[0])
            .unwrap_or(&line)
            .split(|&it| it == 0);
        Ok(Self {
            path: std::fs::read_link(format!("/proc/{pid}/exe"))?,
            words: words.map(|word| OsStr::from_bytes(word).into()).collect(),
        })
    }

    /// Its file's name.
    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn command(&self) -> Vec<String> {
        self.words
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    pub fn start(
        &self,
        variables: Vec<(&str, OsString)>,
        relay: &Relay,
    ) -> Result<Child, Unstartable> {
        let mut command = Command::new(&self.path);
        command
            .arg0(&self.words[0])
            .args(&self.words[1..])
            .envs(variables);
        relay.restore_in(&mut command);
        command.spawn().map_err(|cause| Unstartable {
            words: self.words.clone(),
            cause,
        })
    }

    /// What to say if it turns out not to load the recorder.
    pub fn if_unmeasured(&self) -> Warning {
        let privileged = self
            .path
            .metadata()
            .is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0);
        let (cause, cure) = if privileged {
            ("is setuid or setgid", "measure a copy without that bit")
        } else if self.is_static().unwrap_or(false) {
            ("is linked statically", "link it dynamically")
        } else {
            (
                "did not load ergscope's library",
                "check that it is a 64-bit glibc program without file capabilities",
            )
        };
        let message = format!(
            "{} {cause}, so its regions, GPU calls and kernels could not be measured, only the \
             run's time and energy; {cure}",
            self.name()
        );
        Warning::new(code::NOT_MEASURED, message)
    }

    /// Whether it is a 64-bit ELF file that names no loader.
    fn is_static(&self) -> io::Result<bool> {
        let file = File::open(&self.path)?;
        let number = |offset: u64, len: usize| {
            let mut bytes = [0; 8];
            file.read_exact_at(&mut bytes[..len], offset)
                .map(|()| u64::from_le_bytes(bytes))
        };
        if number(0, 6)? != u64::from_le_bytes(*b"\x7fELF\x02\x01\0\0") {
            return Ok(false);
        }
        let (table, entry_bytes, entries) = (number(0x20, 8)?, number(0x36, 2)?, number(0x38, 2)?);
        for entry in 0..entries {
            if number(table.saturating_add(entry * entry_bytes), 4)? == u64::from(libc::PT_INTERP) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
