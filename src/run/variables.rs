//! The environment of this process, or of another.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::{env, fs};

pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn own() -> Self {
        let text = |text: OsString| text.into_string().ok();
        let pairs = env::vars_os().filter_map(|(name, value)| text(name).zip(text(value)));
        Self(pairs.collect())
    }

    /// As it was started with: MPI changes them later.
    pub fn of(pid: u32) -> Self {
        let bytes = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let pairs = text.split('\0').filter_map(|entry| entry.split_once('='));
        Self(pairs.map(|(name, it)| (name.into(), it.into())).collect())
    }

    /// An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }
}
