//! Writes PAPI's header of presets, and its Fortran files, from `presets.txt` and `papi.h`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::sources::Sources;
use crate::watch;

/// Returns the files, which lie in `out`.
pub fn headers(sources: &Sources, package: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    let adapter = sources.folder("ergscope-adapter-papi");
    let mut presets =
        String::from("/* PAPI's presets. papi_avail says which this machine has. */\n");
    for (index, line) in read(&adapter.join("src/presets.txt"))?.lines().enumerate() {
        let (name, description) = line
            .split_once(' ')
            .context("a preset has no description")?;
        presets += &format!(
            "#define {name} ((int){:#x}) /* {description} */\n",
            1 << 31 | index
        );
    }
    let constants = constants(&(read(&package.join("include/papi.h"))? + &presets));
    let fortran = |line: fn(&str, &str) -> String| -> String {
        let spell = |value: i32| match value {
            // Its magnitude is no default integer.
            i32::MIN => "(-2147483647-1)".to_owned(),
            _ => value.to_string(),
        };
        let lines = constants
            .iter()
            .map(|(name, value)| line(name, &spell(*value)));
        lines.collect()
    };
    // Each line fits both of Fortran's source forms.
    let files = [
        (
            "fpapi.h",
            fortran(|name, value| format!("#define {name} {value}\n")),
        ),
        (
            "f77papi.h",
            fortran(|name, value| {
                format!("      INTEGER {name}\n      PARAMETER ({name}={value})\n")
            }),
        ),
        (
            "f90papi.h",
            fortran(|name, value| format!("      INTEGER, PARAMETER :: {name} = {value}\n")),
        ),
        ("papiStdEventDefs.h", presets),
    ];
    let write = |(name, text): (&str, String)| {
        let path = out.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    };
    files.into_iter().map(write).collect()
}

fn read(path: &Path) -> Result<String> {
    watch(path);
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The macros that stand for a number.
fn constants(header: &str) -> Vec<(String, i32)> {
    let mut constants = Vec::<(String, i32)>::new();
    for line in header.lines() {
        let mut words = line.split_whitespace();
        let (Some("#define"), Some(name), Some(value)) = (words.next(), words.next(), words.next())
        else {
            continue;
        };
        let value = value.trim_start_matches("((int)").trim_matches(['(', ')']);
        let earlier = constants.iter().find(|(name, _)| name == value);
        let number = match value.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok().map(u32::cast_signed),
            None => value.parse().ok().or(earlier.map(|(_, number)| *number)),
        };
        constants.extend(number.map(|number| (name.to_owned(), number)));
    }
    constants
}
