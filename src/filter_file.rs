//! Reads a Score-P filter file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use ergscope_collector::filter::Filter;

use crate::settings;

/// Each new name is matched against every rule.
const MAX_FILTER_BYTES: u64 = 16 << 20;

pub fn read(path: &Path) -> Result<Filter> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)
            .map_err(|cause| anyhow!("{cause}; check its name and the current folder"))?
            .take(MAX_FILTER_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_FILTER_BYTES,
            "it is over 16 MiB; use wildcards"
        );
        // Files that were joined keep their byte-order marks.
        Ok(Filter::parse(
            &settings::decode(&bytes).replace('\u{feff}', ""),
        )?)
    };
    read().with_context(|| format!("cannot use the filter {}", path.display()))
}
