//! Gathers the members of each collective operation.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::calls::Gathering;
use super::strands::Strand;

/// Past this many arrivals at meetings that lack a member, the older of those are given up.
const MAX_ARRIVALS: usize = 1 << 19;
/// The very first are kept, since a node whose clock is far off comes to them last.
const FIRST_KEPT: u64 = 4;

struct Open<T> {
    serial: u64,
    arrived: u32,
    meeting: T,
}

#[derive(Default)]
pub struct Meetings<T> {
    /// By job, communicator and sequence.
    open: FxHashMap<(u32, u64, u32), Open<T>>,
    serial: u64,
    arrivals: usize,
    /// What could not be given up last time.
    kept: usize,
}

impl<T: Default> Meetings<T> {
    /// Has `join` add a member, and gives the meeting away if that was the last.
    pub fn arrive(&mut self, by: &Strand, at: Gathering, join: impl FnOnce(&mut T)) -> Option<T> {
        let mut entry = match self.open.entry((by.job, at.communicator, at.sequence)) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => {
                self.serial += 1;
                entry.insert_entry(Open {
                    serial: self.serial,
                    arrived: 0,
                    meeting: T::default(),
                })
            }
        };
        let open = entry.get_mut();
        join(&mut open.meeting);
        open.arrived += 1;
        self.arrivals += 1;
        (open.arrived >= at.members).then(|| {
            let open = entry.remove();
            self.arrivals -= open.arrived as usize;
            open.meeting
        })
    }

    /// Gives up the older meetings if there are too many.
    pub fn make_room(&mut self, mut each: impl FnMut(T)) {
        if self.arrivals < MAX_ARRIVALS.max(2 * self.kept) {
            return;
        }
        let mut serials: Vec<_> = self.open.values().map(|open| open.serial).collect();
        let middle = serials.len() / 2;
        let older = FIRST_KEPT + 1..*serials.select_nth_unstable(middle).1;
        for (_, open) in self.open.extract_if(|_, open| older.contains(&open.serial)) {
            self.arrivals -= open.arrived as usize;
            each(open.meeting);
        }
        self.kept = self.arrivals;
    }

    /// Those that lack a member.
    pub fn finish(self) -> impl Iterator<Item = T> {
        self.open.into_values().map(|open| open.meeting)
    }
}
