//! Instruments through LLVM's own attributes, since Flang has no flag that does so after inlining.
//!
//! Each source is compiled to LLVM's text, which is marked and then takes the source's place.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;
use std::{fs, io};

use anyhow::{Context, Result};

use super::compiler::Compiler;
use super::line::{Line, Role};
use crate::scratch::Scratch;

const ATTRIBUTES: &str = " \"instrument-function-entry-inlined\"=\"__cyg_profile_func_enter\" \
                          \"instrument-function-exit-inlined\"=\"__cyg_profile_func_exit\"";

/// The starts of the flags that one of the two steps would call unused.
const FIRST_STEP_ONLY: &[&str] = &[
    "-cpp", "-nocpp", "-D", "-U", "-I", "-x", "-ffixed", "-ffree",
];
const LAST_STEP_ONLY: &[&str] = &[
    "-o",
    "-l",
    "-L",
    "-Wl,",
    "-Xlinker",
    "-shared",
    "-static",
    "-rdynamic",
    "-pie",
    "-no-pie",
    "-fuse-ld",
];

/// The inner error means that the compiler cannot be run.
pub fn compile(
    compiler: &Compiler,
    line: &Line,
    searching: &[String],
    linking: &[String],
) -> Result<io::Result<ExitStatus>> {
    let scratch = Scratch::temporary()?;
    let is_for_first = |word: &&(OsString, Role)| {
        matches!(word.1, Role::Flag | Role::Value) && word.0 != "-c" && word.0 != "-S"
    };
    let mut last = compiler.command();
    for (index, (word, role)) in without(line, FIRST_STEP_ONLY).enumerate() {
        if *role != Role::Fortran {
            last.arg(word);
            continue;
        }
        // The object is named after its source, and two sources can have one name.
        let mut name = Path::new(word).file_stem().unwrap_or_default().to_owned();
        name.push(".ll");
        let text = scratch.path().join(index.to_string()).join(name);
        text.parent().map_or(Ok(()), fs::create_dir)?;
        let mut first = compiler.command();
        first.args((!line.has_debug_flag).then_some("-g1"));
        first.args(
            without(line, LAST_STEP_ONLY)
                .filter(is_for_first)
                .map(|it| &it.0),
        );
        first
            .args(searching)
            .args(["-S", "-emit-llvm", "-o"])
            .arg(&text)
            .arg(word);
        match first.status() {
            Ok(status) if status.success() => {}
            failure => return Ok(failure),
        }
        let marked = fs::read_to_string(&text).and_then(|it| fs::write(&text, marked(&it)));
        marked.with_context(|| format!("cannot instrument {}", word.display()))?;
        last.arg(text);
    }
    Ok(last.args(linking).status())
}

/// The line's words, less the flags with one of these starts and their values.
fn without<'a>(line: &'a Line, starts: &[&str]) -> impl Iterator<Item = &'a (OsString, Role)> {
    let mut is_dropped = false;
    line.words.iter().filter(move |(word, role)| {
        let has_start = |start: &&str| word.as_encoded_bytes().starts_with(start.as_bytes());
        is_dropped = match role {
            Role::Flag => starts.iter().any(has_start),
            Role::Value => is_dropped,
            _ => false,
        };
        !is_dropped
    })
}

/// With the attributes on each function of the host. Device code is only embedded, as data.
fn marked(module: &str) -> String {
    let lines = module.split_inclusive('\n').map(|line| {
        let after_parameters = line.rfind(')').filter(|_| line.starts_with("define "));
        let Some((head, tail)) = after_parameters.map(|at| line.split_at(at + 1)) else {
            return line.to_owned();
        };
        // The grammar puts these two before the attributes.
        let words = [" local_unnamed_addr", " unnamed_addr"];
        let first = words.into_iter().find(|it| tail.starts_with(it));
        let (first, rest) = tail.split_at(first.map_or(0, str::len));
        [head, first, ATTRIBUTES, rest].concat()
    });
    lines.collect()
}
