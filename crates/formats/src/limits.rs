//! The limits that several formats share. `docs/formats.md` lists them with each format's own.

use ergscope_model::{MAX_DEPTH, NameId};

const MAX_NAME_BYTES: usize = 1 << 20;
const MAX_ALL_NAMES_BYTES: usize = 256 << 20;
const MAX_LABEL_BYTES: usize = 1 << 10;

/// Refuses so many names of so many bytes in all, if they are too many.
pub(crate) fn check_names(count: usize, bytes: usize) -> Result<(), String> {
    if count < NameId::LIMIT as usize && bytes <= MAX_ALL_NAMES_BYTES {
        return Ok(());
    }
    Err(format!(
        "there are over {} different names, or over {} MiB of them; take counters and addresses \
         out of the names",
        NameId::LIMIT - 1,
        MAX_ALL_NAMES_BYTES >> 20
    ))
}

/// Refuses a name of so many bytes, if it is too long.
pub(crate) fn check_name(bytes: usize) -> Result<(), String> {
    if bytes <= MAX_NAME_BYTES {
        return Ok(());
    }
    let limit = MAX_NAME_BYTES >> 20;
    Err(format!("a name is longer than {limit} MiB; shorten it"))
}

pub(crate) fn too_deep() -> String {
    format!("regions nest over {MAX_DEPTH} deep; filter the recursion out, and record it again")
}

/// The start of a host's, process's or device's name, which any number of records may repeat.
pub(crate) fn label(name: &str) -> String {
    let mut ends = (0..=name.len().min(MAX_LABEL_BYTES)).rev();
    ends.find_map(|end| name.get(..end))
        .unwrap_or_default()
        .into()
}
