//! Decides whether our libcaliper can stand in for the one that a program has loaded.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use ergscope_wire::standalone::REPLACED_LIBRARY;

use super::Answer;
use crate::prefix::Prefix;
use crate::run::variables::Variables;

/// Gives the `LD_PRELOAD` with which the program has ours.
pub fn caliper(pid: u32) -> Result<Answer> {
    let ours = Prefix::unpack()?.root().join("lib").join(REPLACED_LIBRARY);
    let before = Variables::of(pid).get("LD_PRELOAD").unwrap_or_default();
    let after = format!("{before}:{}", ours.display());
    let lacking = undefined_symbols(pid, &after)?;
    if !lacking.is_empty()
        && let Some(name) = lacking.difference(&undefined_symbols(pid, &before)?).next()
    {
        let name = ergscope_symbols::demangle(&[name]).concat();
        bail!(
            "Caliper's regions are not recorded: the program uses {name}, which ergscope's \
             libcaliper lacks, so it keeps its own"
        );
    }
    Ok(Some(vec![("LD_PRELOAD".to_owned(), after.into())]))
}

/// Asks the loader as `ldd -r` does, which runs neither the program nor a constructor. Only it
/// knows what else goes with the program's library, such as an Adiak that was linked into that.
fn undefined_symbols(pid: u32, preloads: &str) -> Result<BTreeSet<String>> {
    // SAFETY: it takes no pointer. The program may have ignored the signal, and `wait` with it.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let listed = Command::new(format!("/proc/{pid}/exe"))
        .envs(["LD_TRACE_LOADED_OBJECTS", "LD_BIND_NOW", "LD_WARN"].map(|name| (name, "1")))
        .env("LD_PRELOAD", preloads)
        .env_remove("LD_DEBUG_OUTPUT")
        .stdin(Stdio::null())
        .output();
    let listed = listed.context("cannot find out what the program needs of its libcaliper")?;
    let text = [listed.stdout, listed.stderr].concat();
    let name = |line: &str| {
        let rest = line.split_once("undefined symbol: ")?.1;
        Some(rest.split([',', '\t']).next()?.to_owned())
    };
    Ok(BTreeSet::from_iter(
        String::from_utf8_lossy(&text).lines().filter_map(name),
    ))
}
