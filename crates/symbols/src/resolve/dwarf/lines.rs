//! Finds addresses in a unit's line table.

use std::path::PathBuf;
use std::sync::Arc;

use gimli::{IncompleteLineProgram, LineProgramHeader};
use rustc_hash::FxHashMap;

use super::super::debug_files::path_of;
use super::super::naming::Texts;
use super::{Bytes, Dwarf};

/// The index of a file in the unit's table, and a line or 0.
pub type At = (Option<u64>, u64);

/// The row of each of the sorted `addresses`.
pub fn find(program: IncompleteLineProgram<Bytes>, addresses: &[u64]) -> Vec<Option<At>> {
    let (mut found, mut missing) = (vec![None; addresses.len()], addresses.len());
    // Within a sequence: the first address that no row has passed, and the row before.
    let (mut next, mut before) = (0, None);
    let mut rows = program.rows();
    while missing > 0
        && let Ok(Some((_, row))) = rows.next_row()
    {
        let (begin, end) = (row.address(), u64::MAX);
        if before.is_none() {
            let ahead = super::within(addresses, gimli::Range { begin, end });
            next = addresses.len() - ahead.len();
        }
        while addresses.get(next).is_some_and(|&address| address < begin) {
            if found[next].is_none() && before.is_some() {
                (found[next], missing) = (before, missing - 1);
            }
            next += 1;
        }
        let line = row.line().map_or(0, u64::from);
        before = (!row.end_sequence()).then_some((Some(row.file_index()), line));
    }
    found
}

/// Spells out the files of a line table.
pub struct Files<'a, 'u> {
    dwarf: &'u Dwarf<'a>,
    header: &'u LineProgramHeader<Bytes<'a>>,
    /// Where the compiler ran.
    folder: Option<Bytes<'a>>,
    known: FxHashMap<u64, Option<Arc<str>>>,
}

impl<'a, 'u> Files<'a, 'u> {
    pub fn new(
        dwarf: &'u Dwarf<'a>,
        header: &'u LineProgramHeader<Bytes<'a>>,
        folder: Option<Bytes<'a>>,
    ) -> Self {
        Self {
            dwarf,
            header,
            folder,
            known: FxHashMap::default(),
        }
    }

    pub fn path(&mut self, index: u64, texts: &mut Texts) -> Option<Arc<str>> {
        let spell = || {
            let file = self.header.file(index)?;
            let text = |value| self.dwarf.attr_line_string(value).ok();
            // Folder 0 is the compiler's own.
            let is_named = file.directory_index() > 0 || self.folder.is_none();
            let folder = file.directory(self.header).filter(|_| is_named);
            let name = text(file.path_name())?;
            let parts = [self.folder, folder.and_then(text), Some(name)].into_iter();
            let path: PathBuf = parts.flatten().map(|part| path_of(part.slice())).collect();
            Some(texts.path(&path.to_string_lossy()))
        };
        self.known.entry(index).or_insert_with(spell).clone()
    }
}
