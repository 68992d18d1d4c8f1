//! A process in a container knows itself and its threads by other ids than we do.

use std::fs;

/// The id by which a thread knows itself, if that is not `tid` and it is still there.
pub fn inner_id(pid: u32, tid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/task/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|it| it.strip_prefix("NSpid:"))?;
    ids.split_whitespace().skip(1).last()?.parse().ok()
}

/// Which of `candidates` the process `asker` means by `pid`.
pub fn outer_id(pid: u32, asker: u32, mut candidates: impl Iterator<Item = u32>) -> Option<u32> {
    if inner_id(asker, asker).is_none() {
        return Some(pid);
    }
    let namespace = |pid| fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
    candidates.find(|&it| inner_id(it, it) == Some(pid) && namespace(it) == namespace(asker))
}
