//! Decides whether our libcaliper can stand in for the one that a program has loaded.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use ergscope_wire::standalone::REPLACED_LIBRARY;

use super::Answer;
use crate::prefix::Prefix;
use crate::run::variables::Variables;

/// gfortran's tables of a type's bindings. Ours only warn, since their order is up to the compiler,
/// and a program that was built with Caliper's own module may call through them.
const FORTRAN_TABLE: &str = "`__caliper_mod_MOD___vtab_";

/// Gives the `LD_PRELOAD` with which the program has ours.
pub fn caliper(pid: u32) -> Result<Answer> {
    let ours = Prefix::unpack()?.root().join("lib").join(REPLACED_LIBRARY);
    let before = Variables::of(pid).get("LD_PRELOAD").unwrap_or_default();
    let after = format!("{before}:{}", ours.display());
    let linked = link(pid, &after)?;
    let lacking = undefined_symbols(&linked);
    if !lacking.is_empty()
        && let Some(name) = (lacking.difference(&undefined_symbols(&link(pid, &before)?))).next()
    {
        let name = ergscope_symbols::demangle(&[name]).concat();
        bail!(
            "Caliper's regions are not recorded: the program uses {name}, which ergscope's \
             libcaliper lacks, so it keeps its own"
        );
    }
    ensure!(
        !linked.contains(FORTRAN_TABLE),
        "Caliper's regions are not recorded: the program uses Caliper's Fortran types, so it keeps \
         its own libcaliper; build it again after `eval \"$(ergscope env)\"`"
    );
    Ok(Some(vec![("LD_PRELOAD".to_owned(), after.into())]))
}

/// Asks the loader as `ldd -r` does, which runs neither the program nor a constructor. Only it
/// knows what else goes with the program's library, such as an Adiak that was linked into that.
fn link(pid: u32, preloads: &str) -> Result<String> {
    // SAFETY: it takes no pointer. The program may have ignored the signal, and `wait` with it.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let listed = Command::new(format!("/proc/{pid}/exe"))
        .envs(["LD_TRACE_LOADED_OBJECTS", "LD_BIND_NOW", "LD_WARN"].map(|name| (name, "1")))
        .env("LD_PRELOAD", preloads)
        .env("LD_DEBUG", "bindings")
        .env_remove("LD_DEBUG_OUTPUT")
        .stdin(Stdio::null())
        .output();
    let listed = listed.context("cannot find out what the program needs of its libcaliper")?;
    Ok(String::from_utf8_lossy(&[listed.stdout, listed.stderr].concat()).into_owned())
}

fn undefined_symbols(linked: &str) -> BTreeSet<String> {
    let name = |line: &str| {
        let rest = line.split_once("undefined symbol: ")?.1;
        Some(rest.split([',', '\t']).next()?.to_owned())
    };
    // The loader's own lines begin with its process id, and tell of weak symbols too.
    let complaints = linked
        .lines()
        .filter(|it| !it.trim_start().starts_with(char::is_numeric));
    complaints.filter_map(name).collect()
}
