//! Resolves addresses in code that real compilers made, beside the vendors' own readers.

mod cpu;
mod damage;
mod gpu;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_model::{Location, Module};
use tempfile::TempDir;

/// A folder in which the files of `tests/source/code` are compiled.
struct Build(TempDir);

fn source(name: &str) -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    repository.unwrap().join("tests/source/code").join(name)
}

/// The number of the line that ends in this comment.
fn line(file: &str, comment: &str) -> u32 {
    let text = fs::read_to_string(source(file)).unwrap();
    let ends = |mark| [format!("{mark} {comment}"), format!("/* {comment} */")];
    let ends = ["//", "!", "#"].map(ends).concat();
    let at = (text.lines()).position(|line| ends.iter().any(|end| line.ends_with(end)));
    at.unwrap_or_else(|| panic!("no {comment:?} in {file}")) as u32 + 1
}

/// Whether the tools are there. If not, says that the test is skipped, which in CI is a failure.
fn has(tools: &[&str]) -> bool {
    let is_missing = |tool: &&&str| Command::new(tool).arg("--version").output().is_err();
    let Some(tool) = tools.iter().find(is_missing) else {
        return true;
    };
    assert!(std::env::var_os("CI").is_none(), "{tool} is missing");
    println!("skipped: {tool} is missing; scripts/test.sh installs it");
    false
}

impl Build {
    fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a script, in which `$CODE` is the folder of the sources, and gives its output.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script])
            .env("CODE", source("").components().as_path());
        let output = shell.current_dir(self.0.path()).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}\n{complaint}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn module(&self, name: &str) -> Module {
        let path = self.path(name);
        ergscope_symbols::identify(path.to_str().unwrap(), &File::open(&path).unwrap())
    }
}

/// Each frame's function and line.
fn chain(location: &Location) -> Vec<(&str, u32)> {
    let frames = location.frames.iter();
    let frames = frames.map(|frame| (&*frame.function, frame.line.unwrap_or(0)));
    frames.collect()
}

#[track_caller]
fn assert_has_chain(locations: &[Location], file: &str, wanted: &[(&str, &str)]) {
    let wanted = wanted.iter().map(|&(name, at)| (name, line(file, at)));
    let wanted: Vec<_> = wanted.collect();
    let mut all: Vec<_> = locations.iter().map(chain).collect();
    all.dedup();
    let found = locations.iter().find(|it| chain(it) == wanted);
    let found = found.unwrap_or_else(|| panic!("no {wanted:?} in {all:?}"));
    for frame in &found.frames {
        let path = Path::new(frame.file.as_deref().unwrap());
        assert!(path.is_absolute() && path.ends_with(file), "{frame:?}");
    }
}
