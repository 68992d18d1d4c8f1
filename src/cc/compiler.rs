//! Tells which family a compiler belongs to, through launchers and wrappers.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow};

use super::line::Line;

/// Programs that run the compiler that follows them.
const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

/// Compilers that take the same flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Gcc,
    Clang,
    /// Clang behind `hipcc`, which offloads without being asked.
    Hip,
    Flang,
    Nvcc {
        with_clang: bool,
    },
}

/// A compiler, after its launchers.
pub struct Compiler<'a>(&'a [OsString]);

fn file_name(word: &OsStr) -> String {
    let name = Path::new(word).file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

impl<'a> Compiler<'a> {
    /// The compiler and its arguments. `command` is not empty.
    pub fn split(command: &'a [OsString]) -> (Self, &'a [OsString]) {
        let launchers = command.windows(2).take_while(|pair| {
            let is_flag = pair[1].as_encoded_bytes().starts_with(b"-");
            LAUNCHERS.contains(&file_name(&pair[0]).as_str()) && !is_flag
        });
        let (compiler, words) = command.split_at(launchers.count() + 1);
        (Self(compiler), words)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        command
    }

    fn program(&self) -> &OsStr {
        &self.0[self.0.len() - 1]
    }

    /// Without its launchers.
    pub fn name(&self) -> String {
        self.program().to_string_lossy().into_owned()
    }

    pub fn is_for_fortran(&self) -> bool {
        let name = file_name(self.program());
        ["fort", "flang", "ftn", "f77", "f90", "f95"]
            .iter()
            .any(|it| name.contains(it))
    }

    /// The outer error means that it cannot be run; the inner, that it is of no known family.
    pub fn family(&self, line: &Line) -> io::Result<Result<Family>> {
        let name = file_name(self.program());
        let has_part = |parts: &[&str]| name.split('-').any(|part| parts.contains(&part));
        // Asking costs a process for each file, so names that say it all are believed.
        let text = if has_part(&["gcc", "g++", "gfortran"]) {
            return Ok(Ok(Family::Gcc));
        } else if has_part(&["clang", "clang++"]) {
            return Ok(Ok(Family::Clang));
        } else {
            version(self.program(), &line.compiler_choices)?
        };
        let family = if text.contains("NVIDIA (R) Cuda") {
            let host = line
                .host_compiler
                .clone()
                .or_else(|| std::env::var_os("NVCC_CCBIN"));
            let host = host.and_then(|host| version(&host, &[]).ok());
            Family::Nvcc {
                with_clang: host.is_some_and(|text| text.contains("clang version")),
            }
        } else if text.contains("HIP version") {
            Family::Hip
        } else if text.contains("flang version") || text.contains("flang-new version") {
            Family::Flang
        } else if text.contains("clang version") || text.contains("DPC++") {
            Family::Clang
        } else if text.contains("Free Software Foundation") {
            Family::Gcc
        } else {
            return Ok(Err(anyhow!(
                "cannot instrument with {name}: its --version names none of GCC, Clang, Flang, \
                 hipcc and nvcc; give it its own flag that calls __cyg_profile_func_enter, such \
                 as -finstrument-functions, and leave `ergscope cc` out"
            )));
        };
        Ok(Ok(family))
    }
}

fn version(program: &OsStr, choices: &[OsString]) -> io::Result<String> {
    let mut command = Command::new(program);
    command.args(choices).arg("--version").env("LC_ALL", "C");
    let output = command.stdin(Stdio::null()).output()?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}
