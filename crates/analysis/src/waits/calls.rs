//! An MPI call as it lies on a tape. Times are on its node's boot clock.

use ergscope_model::PathId;
use ergscope_model::mpi::Pattern;

use super::times;
use crate::tape::{Reader, Writer};

/// The messages between the thread's rank and one other that MPI keeps in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lane {
    pub communicator: u64,
    /// Whether the thread's rank is the sender.
    pub sends: bool,
    pub peer: u32,
    pub tag: u32,
}

/// One collective operation, the same on all its members.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gathering {
    pub communicator: u64,
    pub sequence: u32,
    pub members: u32,
    pub pattern: Pattern,
    pub root: Option<u32>,
}

/// When a receive ended, as is known at its posting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Receipt {
    /// From the start of the call that holds the item.
    pub posted_ns: i64,
    pub ended_ns: i64,
    /// How long a call waited for this small message alone, which so arrived just before its end.
    pub blocked_ns: i64,
}

/// What a call does. With a `request` of 0, what it starts also ends in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Message {
        lane: Lane,
        request: u64,
        receipt: Receipt,
    },
    Collective {
        gathering: Gathering,
        request: u64,
        is_small: bool,
    },
    Finish {
        request: u64,
    },
    Probe(Lane),
    /// So many messages went unrecorded.
    Skipped(Lane, u64),
    /// An unknown number did.
    Lost,
    /// Stands for what was taken back, or is not known yet.
    Nothing,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub begin_ns: i64,
    pub end_ns: i64,
    pub path: PathId,
    /// The rank's share of its node's watts, in equal parts of the call. Empty if not measured.
    pub watts: Vec<f32>,
    pub items: Vec<Item>,
}

impl Call {
    /// Between two times within it.
    pub fn joules(&self, from_ns: i64, to_ns: i64) -> Option<f64> {
        let part_ns = (self.end_ns - self.begin_ns) as f64 / self.watts.len() as f64;
        let [from_ns, to_ns] = [from_ns, to_ns].map(|ns| (ns - self.begin_ns) as f64);
        let parts = self.watts.iter().zip(0..).map(|(&watts, part)| {
            let start_ns = f64::from(part) * part_ns;
            f64::from(watts) * (to_ns.min(start_ns + part_ns) - from_ns.max(start_ns)).max(0.0)
        });
        Some(parts.reduce(|sum, part| sum + part)? / 1e9)
    }
}

/// What the next call is written against.
#[derive(Default)]
pub struct Context {
    time_ns: i64,
    communicator: u64,
}

impl Context {
    pub fn write(&mut self, call: &Call, tape: &mut Writer) {
        tape.put_signed(call.begin_ns - self.time_ns);
        tape.put_signed(call.end_ns - call.begin_ns);
        self.time_ns = call.end_ns;
        tape.put(call.path.0.into());
        tape.put(call.watts.len() as u64);
        for watts in &call.watts {
            tape.put(watts.to_bits().into());
        }
        for &item in &call.items {
            self.write_item(item, tape);
        }
        tape.put(0);
    }

    fn write_item(&mut self, item: Item, tape: &mut Writer) {
        let mut put_lane = |code, lane: Lane, tape: &mut Writer| {
            let change = lane.communicator ^ self.communicator;
            self.communicator = lane.communicator;
            let (peer, tag) = (lane.peer.into(), lane.tag.into());
            for number in [code, change, lane.sends.into(), peer, tag] {
                tape.put(number);
            }
        };
        match item {
            Item::Message {
                lane,
                request,
                receipt,
            } => {
                put_lane(1, lane, tape);
                tape.put(request);
                for ns in [receipt.posted_ns, receipt.ended_ns, receipt.blocked_ns] {
                    tape.put_signed(ns);
                }
            }
            Item::Probe(lane) => put_lane(2, lane, tape),
            Item::Skipped(lane, count) => {
                put_lane(3, lane, tape);
                tape.put(count);
            }
            Item::Collective {
                gathering,
                request,
                is_small,
            } => {
                let change = gathering.communicator ^ self.communicator;
                self.communicator = gathering.communicator;
                let (sequence, members) = (gathering.sequence.into(), gathering.members.into());
                let root = gathering.root.map_or(0, |root| u64::from(root) + 1);
                let (pattern, is_small) = (gathering.pattern as u64, is_small.into());
                for number in [
                    4, change, sequence, members, pattern, root, request, is_small,
                ] {
                    tape.put(number);
                }
            }
            Item::Finish { request } => [5, request].into_iter().for_each(|it| tape.put(it)),
            Item::Lost => tape.put(6),
            Item::Nothing => {}
        }
    }

    /// Overwrites `call` with the next. `None` at the end.
    pub fn read(&mut self, tape: &mut Reader<'_>, call: &mut Call) -> Option<()> {
        call.begin_ns = times::after(self.time_ns, tape)?;
        call.end_ns = times::after(call.begin_ns, tape).filter(|&ns| ns >= call.begin_ns)?;
        self.time_ns = call.end_ns;
        call.path = PathId(tape.small()?);
        call.watts.clear();
        for _ in 0..tape.number()? {
            call.watts.push(f32::from_bits(tape.small()?));
        }
        call.items.clear();
        while let code @ 1.. = tape.number()? {
            call.items.push(self.read_item(code, tape)?);
        }
        Some(())
    }

    fn read_item(&mut self, code: u64, tape: &mut Reader<'_>) -> Option<Item> {
        if code <= 4 {
            self.communicator ^= tape.number()?;
        }
        let communicator = self.communicator;
        let lane = |tape: &mut Reader<'_>| {
            Some(Lane {
                communicator,
                sends: tape.number()? == 1,
                peer: tape.small()?,
                tag: tape.small()?,
            })
        };
        Some(match code {
            1 => Item::Message {
                lane: lane(tape)?,
                request: tape.number()?,
                receipt: Receipt {
                    posted_ns: times::difference(tape)?,
                    ended_ns: times::difference(tape)?,
                    blocked_ns: times::difference(tape)?,
                },
            },
            2 => Item::Probe(lane(tape)?),
            3 => Item::Skipped(lane(tape)?, tape.number()?),
            4 => Item::Collective {
                gathering: Gathering {
                    communicator,
                    sequence: tape.small()?,
                    members: tape.small()?,
                    pattern: Pattern::from_byte(tape.number()? as u8)?,
                    root: tape.number()?.checked_sub(1).map(|root| root as u32),
                },
                request: tape.number()?,
                is_small: tape.number()? == 1,
            },
            5 => Item::Finish {
                request: tape.number()?,
            },
            _ => Item::Lost,
        })
    }
}
