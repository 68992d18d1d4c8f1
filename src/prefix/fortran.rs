//! Compiles the Fortran module on first use.
//!
//! A compiled module suits one version of one compiler, so it cannot be
//! embedded. Its procedures go in a static archive, from which a C or C++
//! program that is given the same flags takes nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{Prefix, publish, scratch_folder};

/// The archive's name, as `-l` takes it.
pub const LIBRARY: &str = "ergscope_fortran";

/// The folder with the module and its archive, or nothing if there is no compiler.
///
/// The compiler is `$FC`, or else `gfortran`.
pub fn compiled_module(prefix: &Prefix) -> Result<Option<PathBuf>> {
    let chosen = env::var("FC").ok().filter(|name| !name.trim().is_empty());
    module_for(chosen.as_deref(), prefix)
}

/// As [`compiled_module`], with `chosen` in place of `$FC`.
pub fn module_for(chosen: Option<&str>, prefix: &Prefix) -> Result<Option<PathBuf>> {
    let compiler = chosen.unwrap_or("gfortran");
    // Wrappers such as `ftn` and `mpifort` change compilers under one path.
    let version = match command(compiler).arg("--version").output() {
        Err(_) if chosen.is_none() => return Ok(None),
        output => {
            output
                .with_context(|| format!("cannot run FC={compiler}"))?
                .stdout
        }
    };
    let mut hasher = DefaultHasher::new();
    (compiler, version).hash(&mut hasher);
    let folder = prefix
        .root()
        .join(format!("fortran-{:016x}", hasher.finish()));

    if !is_complete(&folder) {
        compile(compiler, prefix, &folder).with_context(|| {
            format!("cannot compile the module with {compiler}; set FC to a compiler that works")
        })?;
    }
    Ok(Some(folder))
}

/// `FC` may carry arguments, as in `ccache gfortran`.
fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let program = Path::new(words.next().unwrap_or_default());
    // The compiler runs in another folder, where a relative path would miss.
    let located = (program.components().count() > 1).then(|| std::path::absolute(program));
    let mut command = Command::new(located.and_then(Result::ok).as_deref().unwrap_or(program));
    command.args(words).env("LC_ALL", "C").stdin(Stdio::null());
    command
}

fn is_complete(folder: &Path) -> bool {
    let has = |name: &str| {
        folder
            .join(name)
            .metadata()
            .is_ok_and(|file| file.len() > 0)
    };
    // Cray's compiler writes the name in capitals.
    has(&format!("lib{LIBRARY}.a")) && (has("ergscope.mod") || has("ERGSCOPE.mod"))
}

fn compile(compiler: &str, prefix: &Prefix, destination: &Path) -> Result<()> {
    let scratch = scratch_folder(prefix.root())?;
    let staged = scratch.path().join("module");
    fs::create_dir(&staged)?;
    let flags = ["-O2", "-fPIC", "-c", "-o", "ergscope.o"];
    succeed(
        command(compiler).args(flags).arg(prefix.fortran_source()),
        &staged,
    )?;
    let archive = format!("lib{LIBRARY}.a");
    succeed(command("ar").args(["rcs", &archive, "ergscope.o"]), &staged)?;
    ensure!(is_complete(&staged), "it wrote no ergscope.mod");

    if destination.exists() && !is_complete(destination) {
        // A rival that repairs it too may have moved it first.
        let _ = fs::rename(destination, scratch.path().join("damaged"));
    }
    Ok(publish(&staged, destination)?)
}

fn succeed(command: &mut Command, folder: &Path) -> Result<()> {
    let program = command.get_program().to_owned();
    let output = command.current_dir(folder).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}\n{}",
        output.status,
        messages.trim()
    );
    Ok(())
}
