//! Launches and messages. Each is kept at both its ends, so that either lane can find it.

use std::io;

use ergscope_analysis::{MessageEnd, Sorter};
use ergscope_store::varint::{Put, Take};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Index;
use super::disk::Disk;
use super::pyramid::{Builder, Load, Piece, Pyramid, Window};

/// The other end of the first of some arrows. The piece starts at its own end.
#[derive(Clone, Copy, Default)]
pub struct Far {
    /// Its place in [`Index::lane_of`].
    end: u32,
    time_ns: u64,
    has_more: bool,
}

impl Far {
    pub fn seen_from(own_ns: u64, end: u32, time_ns: u64) -> Piece<Self> {
        Piece {
            start_ns: own_ns,
            end_ns: own_ns,
            load: Self {
                end,
                time_ns,
                has_more: false,
            },
        }
    }
}

impl Load for Far {
    fn absorb(&mut self, _: &Self) {
        self.has_more = true;
    }

    fn write(piece: &Piece<Self>, out: &mut impl Put) {
        out.put(u64::from(piece.load.end) << 1 | u64::from(piece.load.has_more));
        out.put_difference(piece.load.time_ns, piece.start_ns);
    }

    fn read(start_ns: u64, _: u64, bytes: &mut Take<'_>) -> Option<Self> {
        let word = bytes.number()?;
        Some(Self {
            end: (word >> 1) as u32,
            time_ns: bytes.difference(start_ns)?,
            has_more: word & 1 == 1,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Launch,
    Message,
}

/// Arrows of one kind that leave a lane, or that arrive there.
pub struct Quiver {
    pub cause: Cause,
    pub leaves: bool,
    pub arrows: Pyramid<Far>,
}

/// Gathers the messages that an analysis matches.
#[derive(Default)]
pub struct Messages {
    /// Numbers each rank and thread.
    ends: FxHashMap<(u32, u32), u64>,
    /// An end with whether it sends, its time, and the other end with its time.
    sorter: Sorter<4>,
}

impl Messages {
    /// Adds one, in any order.
    pub fn add(&mut self, sent: MessageEnd, received: MessageEnd) {
        let [from, to] = [sent, received].map(|end| {
            let next = self.ends.len() as u64;
            *self.ends.entry((end.rank, end.tid)).or_insert(next)
        });
        (self.sorter).push([from << 1 | 1, sent.time_ns, to, received.time_ns]);
        (self.sorter).push([to << 1, received.time_ns, from, sent.time_ns]);
    }

    /// Adds its ends to `lane_of`, and gives the quivers of those that have a lane.
    pub(super) fn finish(
        self,
        threads: &FxHashMap<(u32, u32), usize>,
        lane_of: &mut Vec<Option<usize>>,
        disk: &mut Disk,
    ) -> io::Result<Vec<(usize, Quiver)>> {
        let first = lane_of.len();
        lane_of.resize(first + self.ends.len(), None);
        for (thread, &end) in &self.ends {
            lane_of[first + end as usize] = threads.get(thread).copied();
        }
        let (mut quivers, mut open) = (Vec::new(), None::<(u64, usize, Builder<Far>)>);
        let mut close = |(key, lane, builder): (u64, usize, Builder<Far>), disk: &mut Disk| {
            let quiver = Quiver {
                cause: Cause::Message,
                leaves: key & 1 == 1,
                arrows: builder.finish(disk),
            };
            quivers.push((lane, quiver));
        };
        self.sorter.finish(|[key, own_ns, other, other_ns]| {
            let (own, other) = (first + (key >> 1) as usize, first + other as usize);
            let (Some(lane), Some(_)) = (lane_of[own], lane_of[other]) else {
                return;
            };
            if let Some(done) = open.take_if(|it| it.0 != key) {
                close(done, disk);
            }
            let (.., builder) = open.get_or_insert_with(|| (key, lane, Builder::default()));
            builder.push(Far::seen_from(own_ns, other as u32, other_ns), disk);
        })?;
        open.into_iter().for_each(|done| close(done, disk));
        Ok(quivers)
    }
}

#[derive(Default, Serialize)]
pub struct Arrows {
    kind: Vec<u8>,
    from_lane: Vec<usize>,
    from_ns: Vec<i64>,
    to_lane: Vec<usize>,
    to_ns: Vec<i64>,
    thinned: bool,
}

impl Index {
    pub(super) fn arrows(
        &self,
        lanes: impl Iterator<Item = usize>,
        window: Window,
    ) -> io::Result<Arrows> {
        let (mut all, mut arrows) = (Vec::new(), Arrows::default());
        for lane in lanes {
            for quiver in &self.quivers[lane] {
                quiver.arrows.slice(&self.disk, window, |piece| {
                    let far = piece.load;
                    arrows.thinned |= far.has_more;
                    if let Some(other) = self.lane_of[far.end as usize] {
                        let (own, other) = ((piece.start_ns, lane), (far.time_ns, other));
                        all.push(match quiver.leaves {
                            true => (own, other, quiver.cause),
                            false => (other, own, quiver.cause),
                        });
                    }
                })?;
            }
        }
        all.sort_unstable();
        all.dedup();
        for (from, to, cause) in all {
            arrows.kind.push(cause as u8);
            arrows.from_lane.push(from.1);
            arrows.from_ns.push(self.relative(from.0));
            arrows.to_lane.push(to.1);
            arrows.to_ns.push(self.relative(to.0));
        }
        Ok(arrows)
    }
}
