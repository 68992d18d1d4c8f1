//! Tells a rank of an MPI job from a process that a launcher has only started beside others.

use std::fs::{self, File};

use object::read::ReadCache;
use object::{Object, ObjectSymbol};

/// Whether the process has an MPI library, or may have one.
pub fn has_mpi(pid: u32) -> bool {
    let Ok(maps) = fs::read(format!("/proc/{pid}/maps")) else {
        return true;
    };
    let is_mpi = |line: &str| (line.rsplit('/').next()).is_some_and(|it| it.starts_with("libmpi"));
    String::from_utf8_lossy(&maps).lines().any(is_mpi) || is_linked_in(pid).unwrap_or(true)
}

fn is_linked_in(pid: u32) -> Option<bool> {
    let cache = ReadCache::new(File::open(format!("/proc/{pid}/exe")).ok()?);
    let program = object::File::parse(&cache).ok()?;
    let mut symbols = program.symbols().chain(program.dynamic_symbols());
    Some(symbols.any(|it| matches!(it.name(), Ok("MPI_Init" | "PMPI_Init"))))
}
