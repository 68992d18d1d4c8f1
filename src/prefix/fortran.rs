//! Compiles the Fortran modules, ours and Caliper's, on first use.
//!
//! A compiled module suits one version of one compiler, so it cannot be
//! embedded. Its procedures go in a static archive, from which a C or C++
//! program that is given the same flags takes nothing.

use std::fs::Permissions;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{Prefix, publish};
use crate::scratch::Scratch;

/// The archive's name, as `-l` takes it.
pub const LIBRARY: &str = "ergscope_fortran";

/// Where Caliper's installation has its module, and so where its users' builds look.
const CALIPER_FOLDER: &str = "include/caliper/fortran";
const CALIPER_MODULE: &str = "caliper_mod";

/// Puts Caliper's module, as `$FC` or else `gfortran` compiles it, in its usual folder.
pub fn install_caliper_module(prefix: &Prefix) -> Result<()> {
    let Some(module) = compiled_module(prefix)?.and_then(|it| module_file(&it, CALIPER_MODULE))
    else {
        return Ok(());
    };
    let name = module.file_name().unwrap_or_default();
    let place = prefix.root().join(CALIPER_FOLDER).join(name);
    if fs::read(&place).ok() != Some(fs::read(&module)?) {
        let scratch = Scratch::new(prefix.root())?;
        let staged = scratch.path().join(name);
        fs::copy(&module, &staged)?;
        fs::rename(staged, place)?;
    }
    Ok(())
}

/// The folder with the modules and its archive, or nothing if there is no compiler.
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

fn is_filled(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() > 0)
}

fn module_file(folder: &Path, module: &str) -> Option<PathBuf> {
    // Cray's compiler writes the name in capitals.
    let names = [module.to_owned(), module.to_uppercase()];
    let files = names.map(|name| folder.join(name).with_extension("mod"));
    files.into_iter().find(|file| is_filled(file))
}

fn is_complete(folder: &Path) -> bool {
    is_filled(&folder.join(format!("lib{LIBRARY}.a"))) && module_file(folder, "ergscope").is_some()
}

fn compile(compiler: &str, prefix: &Prefix, destination: &Path) -> Result<()> {
    let scratch = Scratch::new(prefix.root())?;
    let staged = scratch.path().join("module");
    fs::create_dir(&staged)?;
    let archive = format!("lib{LIBRARY}.a");
    let add = |source: &Path, level: &str, object: &str| {
        let flags = [level, "-fPIC", "-c", "-o", object];
        succeed(command(compiler).args(flags).arg(source), &staged)?;
        succeed(command("ar").args(["rcs", &archive, object]), &staged)
    };
    add(&prefix.fortran_source(), "-O2", "ergscope.o")?;
    // It only forwards, so optimising would just take time. An old compiler may refuse it, and
    // then only a program that uses it should fail.
    let caliper = prefix.root().join(CALIPER_FOLDER).join(CALIPER_MODULE);
    let _ = add(&caliper.with_extension("f90"), "-O0", "caliper.o");
    ensure!(is_complete(&staged), "it wrote no ergscope.mod");
    // Programs are linked with these, whatever the umask lets others do to them.
    for entry in fs::read_dir(&staged)? {
        fs::set_permissions(entry?.path(), Permissions::from_mode(0o644))?;
    }
    fs::set_permissions(&staged, Permissions::from_mode(0o755))?;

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
