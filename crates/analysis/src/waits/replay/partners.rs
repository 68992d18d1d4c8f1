//! Finds, for each call, the arrival of another thread that it could not end without.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use ergscope_model::mpi::Pattern;
use rustc_hash::FxHashSet;

use crate::waits::calls::{Call, Gathering, Item, Lane};
use crate::waits::channels::{Channels, Met};
use crate::waits::meetings::Meetings;
use crate::waits::results::{Matching, WaitKind};
use crate::waits::strands::Strand;
use crate::waits::trail::Mark;

/// Over all processes. Past its part of these, a process's oldest request is forgotten.
const MAX_REQUESTS: usize = 1 << 19;
/// A small send ends at once, so a call that also receives has waited for its late receiver only
/// if that came clearly after its late senders.
const CLEARLY: f64 = 1.1;

/// The start of a call that sends, posts or enters something.
#[derive(Clone)]
pub struct Arrival {
    pub strand: usize,
    pub time_ns: i64,
    pub mark: Mark,
}

pub struct Late {
    pub kind: WaitKind,
    pub arrival: Arrival,
    /// False if a member of the collective is missing, who may have come later.
    pub is_last: bool,
}

/// The other end of a message, once that is known.
type Slot = Rc<OnceCell<Arrival>>;

#[derive(Default)]
struct Meeting {
    arrived: u32,
    last: Option<Arrival>,
    root: Option<Arrival>,
}

/// What a call may wait for.
enum Need {
    Sender(Slot),
    Receiver(Slot),
    Probed(Lane),
    Members(Gathering, Rc<RefCell<Meeting>>),
}

pub struct Partners<'a> {
    strands: &'a [Strand],
    /// By strand: the first strand of its process.
    processes: Vec<usize>,
    channels: Channels<(Arrival, Slot)>,
    meetings: Meetings<Rc<RefCell<Meeting>>>,
    /// By process and request.
    requests: Vec<BTreeMap<u64, Need>>,
    /// By strand: those of its call in hand.
    needs: Vec<Vec<Need>>,
    /// By job: the communicators whose latest collective lacked a member. Giving the next more
    /// time would only put its members out of turn.
    lacking: FxHashSet<(u32, u64)>,
    /// The unmatched ones still include the matched.
    matching: Matching,
}

impl<'a> Partners<'a> {
    pub fn new(strands: &'a [Strand], processes: Vec<usize>) -> Self {
        Self {
            strands,
            processes,
            channels: Channels::new(strands),
            meetings: Meetings::default(),
            requests: strands.iter().map(|_| BTreeMap::new()).collect(),
            needs: strands.iter().map(|_| Vec::new()).collect(),
            lacking: FxHashSet::default(),
            matching: Matching::default(),
        }
    }

    /// Announces a call, and says whether it may wait for anything.
    pub fn begin(
        &mut self,
        index: usize,
        call: &Call,
        mut arrival: impl FnMut() -> Arrival,
    ) -> bool {
        let (strand, process) = (&self.strands[index], self.processes[index]);
        for &item in &call.items {
            let (need, request) = match item {
                Item::Message {
                    lane,
                    request,
                    receipt,
                } => {
                    let mut arrival = arrival();
                    arrival.time_ns += receipt.posted_ns;
                    (self.message(strand, lane, arrival), request)
                }
                Item::Collective {
                    gathering, request, ..
                } => (self.collective(strand, gathering, arrival()), request),
                Item::Finish { request } => (self.requests[process].remove(&request), 0),
                Item::Probe(lane) => (Some(Need::Probed(lane)), 0),
                Item::Skipped(lane, count) => {
                    self.channels.skip(strand, lane, count);
                    continue;
                }
                Item::Lost => {
                    self.channels.lose(strand);
                    continue;
                }
                Item::Nothing => continue,
            };
            match need {
                Some(need) if request != 0 => {
                    let requests = &mut self.requests[process];
                    requests.insert(request, need);
                    if requests.len() > (MAX_REQUESTS / self.strands.len()).max(256) {
                        requests.pop_first();
                    }
                }
                need => self.needs[index].extend(need),
            }
        }
        !self.needs[index].is_empty()
    }

    fn message(&mut self, strand: &Strand, lane: Lane, arrival: Arrival) -> Option<Need> {
        self.matching.unmatched_sends += u64::from(lane.sends);
        self.matching.unmatched_receives += u64::from(!lane.sends);
        let slot = Slot::default();
        match self
            .channels
            .meet(strand, lane, (arrival, Rc::clone(&slot)))
        {
            Met::Pair { own, other } => {
                self.matching.messages += 1;
                own.1.get_or_init(|| other.0);
                other.1.get_or_init(|| own.0);
            }
            Met::Waiting => {}
            Met::Unmatched => return None,
        }
        Some(match lane.sends {
            true => Need::Receiver(slot),
            false => Need::Sender(slot),
        })
    }

    fn collective(&mut self, strand: &Strand, at: Gathering, arrival: Arrival) -> Option<Need> {
        if strand.is_ambiguous {
            self.matching.incomplete_collectives += 1;
            return None;
        }
        let mut joined = None;
        self.meetings.arrive(strand, at, |meeting| {
            joined = Some(Rc::clone(meeting));
        });
        self.meetings.make_room(drop);
        let (joined, is_root) = (joined?, at.root == Some(strand.rank));
        let mut meeting = joined.borrow_mut();
        meeting.arrived += 1;
        if is_root {
            meeting.root = Some(arrival.clone());
        }
        // The root does not wait for a member that gives it nothing.
        let is_awaited = at.pattern != Pattern::AllToOne || at.root.is_some();
        if is_awaited && (meeting.last.as_ref()).is_none_or(|last| last.time_ns < arrival.time_ns) {
            meeting.last = Some(arrival);
        }
        drop(meeting);
        let may_wait = match at.pattern {
            Pattern::OneToAll => at.root.is_some() && !is_root,
            Pattern::AllToOne => is_root,
            Pattern::Barrier | Pattern::AllToAll | Pattern::Loose => true,
        };
        may_wait.then_some(Need::Members(at, joined))
    }

    /// Whether all has come that must precede the end of the strand's call.
    pub fn is_settled(&self, index: usize) -> bool {
        let job = self.strands[index].job;
        self.needs[index].iter().all(|need| match need {
            Need::Sender(slot) => slot.get().is_some(),
            Need::Receiver(_) | Need::Probed(_) => true,
            Need::Members(at, _) if self.lacking.contains(&(job, at.communicator)) => true,
            Need::Members(at, meeting) => match at.pattern {
                Pattern::OneToAll => meeting.borrow().root.is_some(),
                Pattern::Loose => true,
                _ => meeting.borrow().arrived >= at.members,
            },
        })
    }

    /// The latest of what the call needed, if that came after its start. `left` is told the
    /// communicator and the last arrival of a collective that holds all its members up.
    pub fn end(
        &mut self,
        index: usize,
        [begin_ns, end_ns]: [i64; 2],
        mut left: impl FnMut(u64, i64),
    ) -> Option<Late> {
        let mut latest: Option<(f64, Late)> = None;
        for need in self.needs[index].drain(..) {
            let (mut kind, mut is_last) = (WaitKind::LateSender, true);
            let in_time = |arrival: &Arrival| arrival.time_ns <= end_ns;
            let arrival = match need {
                Need::Sender(slot) => slot.get().cloned(),
                Need::Receiver(slot) => {
                    kind = WaitKind::LateReceiver;
                    slot.get().cloned().filter(in_time)
                }
                Need::Probed(lane) => {
                    let sent = self.channels.peek(&self.strands[index], lane);
                    sent.map(|end| end.0.clone()).filter(in_time)
                }
                Need::Members(at, meeting) => {
                    let meeting = meeting.borrow();
                    let is_whole = meeting.arrived >= at.members;
                    kind = WaitKind::Collective;
                    let (arrival, is_known) = match at.pattern {
                        Pattern::OneToAll => (meeting.root.clone(), meeting.root.is_some()),
                        // It may well leave before all have come.
                        Pattern::Loose => {
                            let last = meeting.last.clone();
                            (last.filter(|it| is_whole && in_time(it)), true)
                        }
                        _ => (meeting.last.clone(), is_whole),
                    };
                    is_last = is_known;
                    let communicator = (self.strands[index].job, at.communicator);
                    if !is_known {
                        self.lacking.insert(communicator);
                    } else if is_whole {
                        self.lacking.remove(&communicator);
                    }
                    self.matching.incomplete_collectives += u64::from(!is_known);
                    let holds_all = !matches!(at.pattern, Pattern::OneToAll | Pattern::AllToOne);
                    if let Some(last) = arrival.as_ref().filter(|_| holds_all && is_whole) {
                        left(at.communicator, last.time_ns);
                    }
                    arrival
                }
            };
            let Some(arrival) = arrival.filter(|it| it.time_ns > begin_ns) else {
                continue;
            };
            let handicap = if kind == WaitKind::LateReceiver {
                CLEARLY
            } else {
                1.0
            };
            let weight = (arrival.time_ns - begin_ns) as f64 / handicap;
            if latest.as_ref().is_none_or(|latest| latest.0 < weight) {
                let late = Late {
                    kind,
                    arrival,
                    is_last,
                };
                latest = Some((weight, late));
            }
        }
        latest.map(|(_, late)| late)
    }

    pub fn retire(&mut self, index: usize) {
        self.channels.retire(&self.strands[index]);
    }

    pub fn finish(mut self) -> Matching {
        self.matching.unmatched_sends -= self.matching.messages;
        self.matching.unmatched_receives -= self.matching.messages;
        self.matching
    }
}
