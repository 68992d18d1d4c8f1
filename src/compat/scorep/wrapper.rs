//! `scorep-COMPILER`, for build systems that take only one word as the compiler.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use ergscope_unsupported::Unsupported;

use super::{instrumenter, variables};
use crate::prefix::Prefix;
use crate::{commands, terminal};

const USAGE: &str = "\
Usage: scorep-COMPILER ARGS...
       scorep-wrapper --create COMPILER [DIR]

The first runs `scorep $SCOREP_WRAPPER_INSTRUMENTER_FLAGS COMPILER $SCOREP_WRAPPER_COMPILER_FLAGS
ARGS...`, or with SCOREP_WRAPPER=off the compiler alone, as cmake and configure need:

  SCOREP_WRAPPER=off cmake -B build -DCMAKE_C_COMPILER=scorep-gcc
  make -C build SCOREP_WRAPPER_INSTRUMENTER_FLAGS=--user

The second makes such a command for another compiler, in DIR or beside the others.
";

const SWITCH: &str = "SCOREP_WRAPPER";
const INSTRUMENTER_FLAGS: &str = "SCOREP_WRAPPER_INSTRUMENTER_FLAGS";
const COMPILER_FLAGS: &str = "SCOREP_WRAPPER_COMPILER_FLAGS";

/// Those that have a wrapper from the start.
const COMPILERS: &str = "gcc g++ gfortran clang clang++ flang flang-new hipcc nvcc amdclang \
    amdclang++ amdflang icx icpx cc CC c++ ftn craycc crayCC crayftn mpicc mpicxx mpic++ mpiCC \
    mpifort mpif77 mpif90 mpiicx mpiicpx mpifc mpigcc mpigxx";

/// The names of their commands.
pub fn names() -> impl Iterator<Item = String> {
    COMPILERS
        .split_whitespace()
        .map(|it| format!("scorep-{it}"))
}

pub fn main(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let compiler = match name.strip_prefix("scorep-") {
        Some("wrapper") | None => return manage(&arguments).map(|()| ExitCode::SUCCESS),
        Some(compiler) => installed(compiler),
    };
    if find(&compiler).is_none() {
        terminal::note_as(name, &format!("there is no {compiler}; put it on the PATH"));
        return Ok(ExitCode::from(127));
    }
    if env::var(SWITCH).is_ok_and(|it| it.trim().eq_ignore_ascii_case("off")) {
        let cause = Command::new(&compiler).args(arguments).exec();
        bail!("cannot run {compiler}: {cause}");
    }
    check_variables(name);
    let words = |variable| {
        let text = env::var_os(variable).unwrap_or_default();
        Vec::from_iter(
            text.to_string_lossy()
                .split_whitespace()
                .map(OsString::from),
        )
    };
    let command = [
        words(INSTRUMENTER_FLAGS),
        vec![compiler.into()],
        words(COMPILER_FLAGS),
        arguments,
    ];
    instrumenter::main(name, command.concat())
}

fn check_variables(command: &str) {
    let (known, mut unsupported) = (
        [SWITCH, INSTRUMENTER_FLAGS, COMPILER_FLAGS],
        Unsupported::default(),
    );
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if name.starts_with(SWITCH) && !known.contains(&&*name) {
            unsupported.unknown(name, known);
        } else if name == SWITCH && !value.is_empty() && variables::boolean(&value) != Some(true) {
            unsupported.add(
                format!("{name}={value:.80}"),
                "only off turns the wrapper off",
            );
        }
    }
    let message = unsupported.message();
    message.inspect(|it| terminal::note_as(command, it));
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

pub fn find(command: &str) -> Option<PathBuf> {
    search_path()
        .iter()
        .map(|it| it.join(command))
        .find(|it| it.is_file())
}

/// Distributions give LLVM's compilers only names such as `clang-19` and `flang-new-19`.
pub fn installed(compiler: &str) -> String {
    let is_llvm = ["clang", "clang++", "flang", "flang-new"].contains(&compiler);
    if !is_llvm || find(compiler).is_some() {
        return compiler.to_owned();
    }
    let entries = search_path()
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let versioned = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let rest = name.strip_prefix(compiler)?;
        let version = match rest.strip_prefix("-new").unwrap_or(rest) {
            "" => u32::MAX,
            number => number.strip_prefix('-')?.parse().ok()?,
        };
        Some((version, name))
    });
    versioned.max().map_or(compiler.to_owned(), |it| it.1)
}

fn manage(arguments: &[OsString]) -> Result<()> {
    let (compiler, folder) = match arguments {
        [flag] if flag == "--help" || flag == "-h" => return commands::print(USAGE),
        [flag, compiler, folder @ ..] if flag == "--create" && folder.len() <= 1 => {
            (compiler.to_string_lossy(), folder.first())
        }
        _ => bail!("give --create COMPILER [DIR], or --help"),
    };
    ensure!(
        !compiler.is_empty() && !compiler.contains('/'),
        "give the compiler's name without a folder"
    );
    let own = Prefix::unpack()?.root().join("bin");
    let link = folder
        .map_or(own.clone(), PathBuf::from)
        .join(format!("scorep-{compiler}"));
    let target = own.join("scorep-wrapper");
    let is_same = |it: &Path| it.canonicalize().ok() == target.canonicalize().ok();
    if is_same(&link) {
        return Ok(());
    }
    std::os::unix::fs::symlink(&target, &link).with_context(|| format!("cannot make {link:?}"))
}
