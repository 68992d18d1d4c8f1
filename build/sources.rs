//! Finds the folders of ergscope's other crates, in a checkout or unpacked from a registry.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cargo_variable;

const STEM: &str = "ergscope-";

/// Cargo tells us only where the recorder's crate is, and the others lie near it.
pub struct Sources {
    parent: PathBuf,
    /// What follows a crate's name in that of its folder: `-VERSION`, or nothing if it is
    /// vendored. `None` in a checkout.
    packaged_suffix: Option<String>,
}

impl Sources {
    pub fn find() -> Result<Self> {
        let mut parent = PathBuf::from(cargo_variable("DEP_ERGSCOPE_RUNTIME_FOLDER")?);
        let suffix = name(&parent).and_then(|name| name.strip_prefix("ergscope-runtime"));
        let packaged_suffix = suffix.map(str::to_owned);
        parent.pop();
        Ok(Self {
            parent,
            packaged_suffix,
        })
    }

    pub fn folder(&self, package: &str) -> PathBuf {
        self.parent.join(match &self.packaged_suffix {
            Some(suffix) => format!("{package}{suffix}"),
            None => (package.trim_start_matches(STEM)).replace("adapter-", "adapters/"),
        })
    }

    /// Our crates that name each other by version and not by path; none in a checkout.
    pub fn packaged(&self) -> Result<Vec<String>> {
        let Some(suffix) = &self.packaged_suffix else {
            return Ok(Vec::new());
        };
        let folders: Vec<_> = fs::read_dir(&self.parent)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .with_context(|| format!("cannot list {}", self.parent.display()))?;
        let mut packages: Vec<_> = (folders.iter())
            .filter_map(|folder| name(folder)?.strip_suffix(suffix))
            .filter(|package| package.starts_with(STEM))
            .map(str::to_owned)
            .collect();
        packages.sort();
        Ok(packages)
    }
}

fn name(folder: &Path) -> Option<&str> {
    folder.file_name()?.to_str()
}
