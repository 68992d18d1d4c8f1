//! Programs that are built with `ergscope cc`, and CPU counters.

mod counters;
mod filters;
mod flow;
mod generated;
#[path = "../support/mod.rs"]
mod support;
mod throttling;
mod wrapper;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use support::{Scratch, repository, succeed};

/// Both families, which place their hooks differently.
const COMPILERS: [&str; 2] = ["gcc", "clang-19"];

fn source(name: &str) -> PathBuf {
    repository("tests/functions").join(name)
}

/// `ergscope cc` and these words.
fn cc(scratch: &Scratch, words: &str) -> Command {
    let mut command = scratch.ergscope();
    command.arg("cc").args(words.split_whitespace());
    command
}

/// Builds a file of this folder into a program in `scratch`.
#[track_caller]
fn build(scratch: &Scratch, words: &str, name: &str) -> PathBuf {
    let program = scratch.path(name.split('.').next().unwrap());
    succeed(cc(scratch, words).arg(source(name)).arg("-o").arg(&program));
    program
}

/// `calls.c` as each compiler optimises it, and as GCC does not.
fn calls() -> &'static [PathBuf; 3] {
    static PROGRAMS: OnceLock<[PathBuf; 3]> = OnceLock::new();
    PROGRAMS.get_or_init(|| {
        let scratch = Scratch::new();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("functions");
        std::fs::create_dir_all(&folder).unwrap();
        [("gcc", "-O2"), ("clang-19", "-O2"), ("gcc", "-O0")].map(|(compiler, level)| {
            let program = folder.join(format!("calls-{compiler}{level}"));
            let mut command = cc(&scratch, &format!("{compiler} {level} -pthread -o"));
            succeed(command.arg(&program).arg(source("calls.c")).arg("-ldl"));
            program
        })
    })
}
