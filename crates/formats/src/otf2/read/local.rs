//! A location's own definitions: how its ids and times become the archive's.

use rustc_hash::FxHashMap;

use crate::otf2::codes::{definition, mapping};
use crate::otf2::fields::Fields;

enum Table {
    Dense(Vec<u32>),
    Sparse(FxHashMap<u32, u32>),
}

#[derive(Default)]
pub struct Local {
    tables: [Option<Table>; mapping::CONTEXT as usize + 1],
    /// Rising times, each with what is to be added there.
    offsets: Vec<(u64, i64)>,
}

/// The correction of the times up to `until`.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub until: u64,
    from: u64,
    offset: i64,
    slope: f64,
}

impl Line {
    #[inline(always)]
    pub fn correct(&self, ticks: u64) -> u64 {
        // Adding this rounds to even, as the OTF2 library does, with no call of a function.
        const ROUNDER: f64 = (3_u64 << 51) as f64;
        let drift = self.slope * ticks.wrapping_sub(self.from) as i64 as f64;
        let drift = ((drift + ROUNDER) - ROUNDER) as i64;
        ticks.saturating_add_signed(self.offset.saturating_add(drift))
    }
}

impl Local {
    /// Takes a record, unless it makes no sense.
    pub fn take(&mut self, kind: u8, it: &mut Fields<'_>) -> Option<()> {
        match kind {
            definition::MAPPING => {
                let (mapped, count, is_dense) = (it.byte()?, it.long()?, it.byte()? == 0);
                let id = |it: &mut Fields<'_>| Some(it.long()? as u32);
                let table = match is_dense {
                    true => Table::Dense(it.list(count, id)?),
                    false => Table::Sparse(
                        (0..count)
                            .map(|_| Some((id(it)?, id(it)?)))
                            .collect::<Option<_>>()?,
                    ),
                };
                if let Some(slot) = self.tables.get_mut(usize::from(mapped)) {
                    *slot = Some(table);
                }
            }
            definition::CLOCK_OFFSET => {
                let (ticks, offset) = (it.fixed(8)?, it.long()? as i64);
                let rises = self.offsets.last().is_none_or(|last| last.0 < ticks);
                rises.then(|| self.offsets.push((ticks, offset)))?;
            }
            _ => {}
        }
        Some(())
    }

    pub fn changes_anything(&self) -> bool {
        self.tables.iter().any(Option::is_some) || self.offsets.len() > 1
    }

    /// An id that no table lists is global already.
    #[inline]
    pub fn global(&self, mapped: u8, id: u32) -> u32 {
        let listed = match &self.tables[usize::from(mapped)] {
            Some(Table::Dense(ids)) => ids.get(id as usize),
            Some(Table::Sparse(ids)) => ids.get(&id),
            None => None,
        };
        listed.copied().unwrap_or(id)
    }

    /// Through the offsets around a time, or the nearest two. A lone offset is ignored.
    pub fn line(&self, ticks: u64) -> Line {
        let Some(last @ 1..) = self.offsets.len().checked_sub(1) else {
            return Line {
                until: u64::MAX,
                ..Line::default()
            };
        };
        let after = self.offsets.partition_point(|offset| offset.0 < ticks);
        let after = after.clamp(1, last);
        let ((from, offset), (to, next)) = (self.offsets[after - 1], self.offsets[after]);
        Line {
            until: if after == last { u64::MAX } else { to },
            from,
            offset,
            slope: next.wrapping_sub(offset) as f64 / (to - from) as f64,
        }
    }
}
