//! The field's own readers, as `rigs/oracles.sh` installs them.
#![allow(dead_code, reason = "each format's tests use a part")]

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// Names that break careless writers.
pub const AWKWARD_NAMES: &[&str] = &[
    "f<int, 2>(a, b)",
    "say \"hi\" & 'bye'",
    "key=value",
    "back\\slash\\n",
    "größe 温度 🔥",
    "semi;colon 7",
];

pub struct Oracles(PathBuf);

impl Oracles {
    /// `None` if the test has to be skipped. Otherwise `otf2-print` is on the path too.
    pub fn find() -> Option<Self> {
        let rig = crate::support::rig("oracles")?;
        Some(Self(rig))
    }

    /// The Python that has the readers, to be run in the scratch folder.
    pub fn python(&self, scratch: &Scratch) -> Command {
        let mut command = scratch.command(self.0.join("bin/python3"));
        command
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("PYTHONPATH", repository("python"));
        command
    }

    /// What a script in `tests/formats` prints as JSON.
    #[track_caller]
    pub fn ask(&self, scratch: &Scratch, script: &str, arguments: &[&str]) -> Value {
        let script = repository("tests/formats").join(script);
        let output = succeed(self.python(scratch).arg(script).args(arguments));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}
