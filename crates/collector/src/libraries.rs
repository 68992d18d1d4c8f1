//! The shared libraries of the node's measured programs, for the run's metadata.

use std::collections::BTreeSet;

use ergscope_model::Fact;
use ergscope_wire::record::MAX_TEXT_BYTES;

use crate::output::Output;

/// A job script can start thousands of processes, and a job's ranks are much alike.
const MAX_LOOKS: u32 = 256;

#[derive(Default)]
pub struct Libraries {
    names: BTreeSet<String>,
    looks: u32,
}

impl Libraries {
    /// Adds the file names of those that a process has loaded by now.
    pub fn look_at(&mut self, pid: u32, output: &Output) {
        self.looks = self.looks.saturating_add(1);
        if self.looks > MAX_LOOKS {
            return;
        }
        let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        let (maps, known) = (String::from_utf8_lossy(&maps), self.names.len());
        let code = maps.lines().filter(|line| line.contains(" r-xp "));
        let names = code.filter_map(|line| Some(line.rsplit_once('/')?.1));
        let is_library = |name: &&str| {
            name.starts_with("lib") && name.contains(".so") && !name.starts_with("libergscope")
        };
        self.names.extend(names.filter(is_library).map(Into::into));
        if self.names.len() > known {
            let mut value = Vec::from_iter(self.names.iter().cloned()).join(" ");
            while value.len() > MAX_TEXT_BYTES {
                value.truncate(value.rfind(' ').unwrap_or(0));
            }
            let key = "ergscope.libraries".to_owned();
            output.fact(Fact::Metadata { key, value });
        }
    }
}
