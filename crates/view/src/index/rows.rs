//! Visits of regions and kernels: one row for each depth of a thread, or level of a stream.

use std::io;

use ergscope_store::varint::{Put, Take};
use serde::Serialize;

use super::pyramid::{Go, Load, Piece, Window};
use super::{Index, Times};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Visits {
    pub count: u64,
    pub busy_ns: u64,
    /// The winner of a majority vote by time, and its lead. Such votes can be added up.
    name: u32,
    lead_ns: u64,
    /// The [`bit`] of every name, which lets a search pass most pieces.
    names: u64,
}

#[inline(always)]
fn bit(name: u32) -> u64 {
    1 << (name % u64::BITS)
}

impl Visits {
    #[inline(always)]
    pub fn of(start_ns: u64, end_ns: u64, name: u32, count: u64) -> Piece<Self> {
        Piece {
            start_ns,
            end_ns,
            load: Self {
                count,
                busy_ns: end_ns - start_ns,
                name,
                lead_ns: end_ns - start_ns,
                names: bit(name),
            },
        }
    }
}

impl Load for Visits {
    #[inline(always)]
    fn absorb(&mut self, later: &Self) {
        self.count = self.count.saturating_add(later.count);
        self.busy_ns += later.busy_ns;
        self.names |= later.names;
        // The lengths of short visits are noise, so a branch on them would often be mispredicted.
        let (ours, theirs) = (self.lead_ns, later.lead_ns);
        let is_same = self.name == later.name;
        self.lead_ns =
            std::hint::select_unpredictable(is_same, ours + theirs, ours.abs_diff(theirs));
        self.name = std::hint::select_unpredictable(theirs > ours, later.name, self.name);
    }

    #[inline(always)]
    fn write(piece: &Piece<Self>, out: &mut impl Put) {
        let load = &piece.load;
        let is_plain =
            load.count == 1 && load.names == bit(load.name) && load.lead_ns == piece.length_ns();
        out.put(u64::from(load.name) << 1 | u64::from(!is_plain));
        if !is_plain {
            out.put(load.count);
            out.put(load.busy_ns);
            out.put(load.lead_ns);
            out.put(load.names);
        }
    }

    #[inline(always)]
    fn read(_: u64, length_ns: u64, bytes: &mut Take<'_>) -> Option<Self> {
        let word = bytes.number()?;
        let name = (word >> 1) as u32;
        Some(match word & 1 {
            0 => Self::of(0, length_ns, name, 1).load,
            _ => Self {
                name,
                count: bytes.number()?,
                busy_ns: bytes.number()?,
                lead_ns: bytes.number()?,
                names: bytes.number()?,
            },
        })
    }
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    times: Times,
    name: Vec<u32>,
    count: Vec<u64>,
    idle: Vec<u64>,
}

#[derive(Serialize)]
pub struct Found {
    row: usize,
    start_ns: i64,
    length_ns: u64,
    name: u32,
}

impl Index {
    pub(super) fn row(&self, id: usize, window: Window) -> io::Result<Row> {
        let mut row = Row::default();
        self.rows[id].slice(&self.disk, window, |piece| {
            row.times.push(piece, self.origin_ns);
            row.name.push(piece.load.name);
            row.count.push(piece.load.count);
            row.idle.push(piece.length_ns() - piece.load.busy_ns);
        })?;
        Ok(row)
    }

    /// The next visit from a time and row whose name holds `text`, by its start and then its row.
    pub(crate) fn find(
        &self,
        text: &str,
        (at_ns, at_row): (i64, i64),
        backwards: bool,
    ) -> io::Result<Option<Found>> {
        let (text, names) = (text.to_lowercase(), self.outline.names.iter());
        let is_wanted = Vec::from_iter(names.map(|it| it.text.to_lowercase().contains(&text)));
        let wanted = (0..).zip(&is_wanted).filter(|it| *it.1);
        let wanted = wanted.fold(0, |bits, (name, _)| bits | bit(name));
        // With these keys, a search runs upwards in either direction.
        let sign = if backwards { -1 } else { 1 };
        let key = |time_ns: u64, row: usize| (sign * self.relative(time_ns), sign * row as i64);
        let (start, mut best) = ((sign * at_ns, sign * at_row), (i64::MAX, 0));
        let mut found = None;
        for (row, pyramid) in self.rows.iter().enumerate().filter(|_| wanted != 0) {
            pyramid.walk(&self.disk, backwards, |piece, is_joined| {
                let latest_ns = if is_joined {
                    piece.end_ns
                } else {
                    piece.start_ns
                };
                let (a, b) = (key(piece.start_ns, row), key(latest_ns, row));
                if a.min(b) >= best {
                    Go::Home
                } else if a.max(b) <= start || piece.load.names & wanted == 0 {
                    Go::Past
                } else if is_joined || !is_wanted[piece.load.name as usize] {
                    Go::Inside
                } else {
                    best = a;
                    found = Some(Found {
                        row,
                        start_ns: self.relative(piece.start_ns),
                        length_ns: piece.length_ns(),
                        name: piece.load.name,
                    });
                    Go::Home
                }
            })?;
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merged_piece_is_named_after_what_took_most_of_its_time() {
        let mut dice = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let other = |_| Visits::of(0, dice.u64(1..100), dice.u32(1..4), 1).load;
            let mut loads: Vec<_> = (0..20).map(other).collect();
            let others_ns: u64 = loads.iter().map(|it| it.busy_ns).sum();
            loads.extend((0..=others_ns).map(|_| Visits::of(0, 1, 0, 1).load));
            dice.shuffle(&mut loads);
            while loads.len() > 1 {
                let later = dice.usize(1..loads.len());
                let taken = loads.remove(later);
                loads[later - 1].absorb(&taken);
            }
            assert_eq!((loads[0].name, loads[0].busy_ns), (0, 2 * others_ns + 1));
        }
    }
}
