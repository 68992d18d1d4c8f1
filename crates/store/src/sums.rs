//! Reads profile frames for a sink that has no use for the time at which a thread did what.

use ergscope_model::{Cell, PathId, Paths, Profile, Sink, Slice, Thread, ThreadProfile};
use rustc_hash::FxHashMap;

use crate::profile;
use crate::varint::Take;

/// The sums are passed on once the threads times the call paths come to this.
const MAX_SUMS: usize = 1 << 18;

/// Visits and busy time.
type Sum = [u64; 2];

/// Joins all the stints of each thread into one, which has a single slice.
#[derive(Default)]
pub struct Sums {
    profile: Profile,
    /// Each thread's place in `profile.threads` and in `sums`.
    places: FxHashMap<Thread, usize>,
    /// By place and path.
    sums: Vec<Vec<Sum>>,
    /// By the frame's path, for the stint being read.
    stint: Vec<Sum>,
}

impl Sums {
    /// Takes a frame. GPU work is passed on as it is.
    pub fn add(&mut self, mut content: Take<'_>, sink: &mut impl Sink) -> Option<()> {
        if self.profile.paths.count() > MAX_SUMS {
            self.pass_on(sink);
            *self = Self::default();
        }
        let frame = content;
        let mut paths = vec![PathId::ROOT];
        for _ in 0..content.small()? {
            let parent = *paths.get(content.small()? as usize)?;
            paths.push(self.profile.paths.child(parent, content.name()?));
        }
        if paths.len() > Paths::MAX_DEPTH {
            // Only so many can nest too deep, which this finds.
            { frame }.paths()?;
        }
        for _ in 0..content.number()? {
            self.add_stint(&mut content, &paths, sink)?;
        }
        if { content }.number()? > 0 {
            let paths = { frame }.paths()?;
            sink.profile(Profile {
                devices: profile::decode_devices(content, &paths)?,
                paths,
                threads: Vec::new(),
            });
        }
        Some(())
    }

    fn add_stint(
        &mut self,
        content: &mut Take<'_>,
        paths: &[PathId],
        sink: &mut impl Sink,
    ) -> Option<()> {
        let (thread, last) = content.thread()?;
        let (start_ticks, events) = (content.number()?, content.number()?);
        let open = *paths.get(content.small()? as usize)?;
        self.stint.clear();
        self.stint.resize(paths.len(), Sum::default());
        let end = add_slices(content, start_ticks, &mut self.stint)?;
        let tallies = profile::decode_tallies(content)?;

        if self.sums.len() * self.profile.paths.count() > MAX_SUMS {
            self.pass_on(sink);
        }
        let place = *self.places.entry(thread).or_insert_with(|| {
            self.sums.push(Vec::new());
            self.profile.threads.push(ThreadProfile {
                thread,
                start_ticks,
                slices: vec![Slice::at(start_ticks)],
                ..ThreadProfile::default()
            });
            self.sums.len() - 1
        });
        let (joined, sums) = (&mut self.profile.threads[place], &mut self.sums[place]);
        (joined.open, joined.last) = (open, last);
        joined.events = joined.events.saturating_add(events);
        joined.slices[0].end = joined.slices[0].end.max(end);
        for (name, tally) in tallies {
            match joined.tallies.binary_search_by_key(&name, |known| known.0) {
                Ok(known) => joined.tallies[known].1.merge(tally),
                Err(before) => joined.tallies.insert(before, (name, tally)),
            }
        }
        sums.resize(self.profile.paths.count(), Sum::default());
        for (path, more) in paths.iter().zip(&self.stint) {
            let sum = &mut sums[path.index()];
            *sum = [0, 1].map(|field| sum[field].saturating_add(more[field]));
        }
        Some(())
    }

    /// Gives the threads' sums so far.
    pub fn pass_on(&mut self, sink: &mut impl Sink) {
        let mut threads = std::mem::take(&mut self.profile.threads);
        for (thread, sums) in threads.iter_mut().zip(self.sums.drain(..)) {
            let cells = &mut thread.slices[0].cells;
            cells.reserve_exact(sums.len());
            let used = (0..).zip(sums).skip(1).filter(|(_, sum)| *sum != [0; 2]);
            cells.extend(used.map(|(path, [visits, busy])| Cell {
                path: PathId(path),
                visits,
                busy,
                ..Cell::default()
            }));
        }
        self.places.clear();
        if !threads.is_empty() {
            sink.profile(Profile {
                paths: self.profile.paths.clone(),
                threads,
                devices: Vec::new(),
            });
        }
    }
}

/// Adds a stint's slices to `sums`, and gives the end of the last.
fn add_slices(content: &mut Take<'_>, mut end: u64, sums: &mut [Sum]) -> Option<u64> {
    // A copy stays in registers.
    let mut rest = *content;
    for _ in 0..rest.number()? {
        let gap = rest.number()?;
        end = end.wrapping_add(gap >> 1 ^ (gap & 1).wrapping_neg());
        end = end.checked_add(time(&mut rest)?)?;
        for _ in 0..rest.number()? {
            let [visits, busy] = sums.get_mut(rest.number()? as usize)?;
            *visits = visits.saturating_add(rest.number()?);
            *busy = busy.saturating_add(time(&mut rest)?);
        }
    }
    *content = rest;
    Some(end)
}

/// A number whose length cannot be foreseen, without a branch for each of up to four bytes.
#[inline(always)]
fn time(content: &mut Take<'_>) -> Option<u64> {
    let word = content
        .0
        .first_chunk()
        .map_or(u32::MAX, |&bytes| u32::from_le_bytes(bytes));
    let ends = !word & 0x8080_8080;
    if ends == 0 {
        return content.number();
    }
    let bits = word & (ends ^ (ends - 1));
    content.0 = &content.0[ends.trailing_zeros() as usize / 8 + 1..];
    let groups = bits & 0x7f | bits >> 1 & 0x3f80 | bits >> 2 & 0x1f_c000 | bits >> 3 & 0xfe0_0000;
    Some(groups.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::varint::Put;

    #[test]
    fn a_time_of_any_length_reads_as_any_number_does() {
        let values = (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (u64::MAX / 3) >> bits]);
        let mut content = Vec::new();
        values.clone().for_each(|value| content.put(value));
        let mut content = Take(&content);
        assert!(std::iter::from_fn(|| time(&mut content)).eq(values));
    }
}
