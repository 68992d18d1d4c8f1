//! Turns the records of MPI calls into sums, and for a trace into exchanges too.

use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::mpi::{
    Act, Collective, Exchange, Exchanges, Message, MpiFact, Pattern, Request, Route, Traffic,
    VOLUME_SPAN_NS, Volume,
};
use ergscope_model::{Clock, Fact, NameId, PathId, Paths};
use ergscope_store::Packer;
use ergscope_wire::mpi::{Kind, NONE, Record};
use rustc_hash::FxHashMap;

use crate::output::Output;
use crate::records::Reader;

/// The most channels on which a thread's unmeasured messages are counted.
const MAX_CHANNELS: usize = 1 << 16;

/// What a worker has read and not yet written.
#[derive(Default)]
pub struct Calls {
    /// `None` if only totals are kept.
    exchanges: Option<Vec<Exchange>>,
    /// By a span's first time: how many, and their bytes.
    sums: FxHashMap<(u64, Route), (u64, u64)>,
    facts: Vec<MpiFact>,
    paths: Paths,
    /// The regions around the last call, and their path.
    around: (Vec<NameId>, PathId),
    /// By process and span: when its first call was. Sums that share a time pack far smaller.
    firsts: FxHashMap<(u32, u64), u64>,
    span: Span,
}

/// The rest of the last sum's span.
#[derive(Default)]
struct Span {
    process: u32,
    ticks: Range<u64>,
    time_ns: u64,
}

/// What a thread's next exchange must first make up for, if its messages are to be matched.
#[derive(Default)]
pub struct Omitted {
    /// By communicator, direction, peer and tag.
    skipped: FxHashMap<(u64, bool, u32, u32), u64>,
    pub is_lost: bool,
}

impl Calls {
    pub fn new(keeps_exchanges: bool) -> Self {
        Self {
            exchanges: keeps_exchanges.then(Vec::new),
            ..Self::default()
        }
    }

    pub fn size(&self) -> usize {
        self.sums.len() + self.exchanges.as_ref().map_or(0, Vec::len)
    }

    fn path(&mut self, open: &[NameId], call: NameId) -> PathId {
        if self.around.0 != open {
            open.clone_into(&mut self.around.0);
            let child = |path, &name| self.paths.child(path, name);
            self.around.1 = open.iter().fold(PathId::ROOT, child);
        }
        self.paths.child(self.around.1, call)
    }

    fn add(&mut self, exchange: &Exchange, clock: &Clock) {
        let (process, ticks) = (exchange.process, exchange.start_ticks);
        if self.span.process != process || !self.span.ticks.contains(&ticks) {
            let time_ns = clock.boot_ns(ticks);
            let number = time_ns / VOLUME_SPAN_NS;
            self.span = Span {
                process,
                ticks: ticks..clock.ticks((number + 1).saturating_mul(VOLUME_SPAN_NS)),
                time_ns: *self.firsts.entry((process, number)).or_insert(time_ns),
            };
        }
        exchange.routes(|route, bytes| {
            let (count, sum) = self.sums.entry((self.span.time_ns, route)).or_default();
            (*count, *sum) = (*count + 1, sum.saturating_add(bytes));
        });
    }

    pub fn write(&mut self, packer: &mut Packer, output: &Output) {
        for fact in self.facts.drain(..) {
            output.fact(Fact::Mpi(fact));
        }
        let paths = std::mem::take(&mut self.paths);
        (self.around, self.firsts, self.span) = Default::default();
        if !self.sums.is_empty() {
            let volume = |((time_ns, route), (count, bytes))| Volume {
                route,
                time_ns,
                count,
                bytes,
            };
            let mut list: Vec<_> = self.sums.drain().map(volume).collect();
            list.sort_unstable_by_key(|volume| (volume.time_ns, volume.route));
            let paths = paths.clone();
            output.append(packer.traffic(&Traffic { paths, list }), 0);
        }
        if let Some(list) = self.exchanges.as_mut().filter(|list| !list.is_empty()) {
            let mut batch = Exchanges {
                paths,
                list: std::mem::take(list),
            };
            output.append(packer.exchanges(&batch), 0);
            batch.list.clear();
            *list = batch.list;
        }
    }
}

impl Omitted {
    fn skip(&mut self, communicator: u64, act: Act) {
        let (sent, message, change) = match act {
            Act::Send { message, .. } => (true, Some(message), 1),
            Act::Receive { message, .. } => (false, Some(message), 1),
            Act::Cancelled { sent, .. } => (true, sent, -1),
            _ => return,
        };
        let Some((peer, tag)) = message.and_then(|it| Some((it.peer?, it.tag))) else {
            return;
        };
        let count = self.skipped.entry((communicator, sent, peer, tag));
        let count = count.or_default();
        match count.checked_add_signed(change) {
            Some(changed) => *count = changed,
            None => self.is_lost = true,
        }
        if self.skipped.len() > MAX_CHANNELS {
            self.skipped.clear();
            self.is_lost = true;
        }
    }

    #[cold]
    fn tell(&mut self, next: Exchange, list: &mut Vec<Exchange>) {
        let Self { skipped, is_lost } = std::mem::take(self);
        let act = Act::Lost;
        list.extend(is_lost.then_some(Exchange { act, ..next }));
        for ((communicator, sent, peer, tag), count) in skipped {
            let act = Act::Skipped {
                sent,
                peer,
                tag,
                count,
            };
            list.push(Exchange {
                communicator,
                act,
                ..next
            });
        }
    }
}

impl Reader<'_> {
    /// Takes the record of a call that ended at `end_ticks`, inside the regions `open`.
    pub fn mpi_record(
        &mut self,
        (argument, payload): (u32, &[AtomicU64]),
        end_ticks: u64,
        open: &[NameId],
        omitted: &mut Omitted,
    ) {
        let words = from_fn(|index| payload.get(index).map_or(0, |word| word.load(Relaxed)));
        let Some(record) = Record::from_words(argument, words) else {
            omitted.is_lost = true;
            return self.context.damage.note();
        };
        let (calls, context, thread) = (&mut *self.mpi, self.context, self.thread);
        let act = match meaning(&record, thread.process) {
            Meaning::Act(act) => act,
            Meaning::Fact(fact) => return calls.facts.push(fact),
        };
        // What a call did counts if its visit does.
        let start_ticks = record.start_ticks.min(end_ticks);
        let (is_measured, _) = context.schedule_of(thread.tid).at(start_ticks);
        if !is_measured {
            if calls.exchanges.is_some() {
                omitted.skip(record.communicator, act);
            }
            return;
        }
        let exchange = Exchange {
            process: thread.process,
            tid: thread.tid,
            path: calls.path(open, context.names.on_node(record.call)),
            start_ticks,
            end_ticks,
            communicator: record.communicator,
            act,
        };
        calls.add(&exchange, context.clock);
        if let Some(list) = &mut calls.exchanges {
            if omitted.is_lost || !omitted.skipped.is_empty() {
                omitted.tell(exchange, list);
            }
            list.push(exchange);
        }
    }
}

enum Meaning {
    Act(Act),
    Fact(MpiFact),
}

#[inline]
fn meaning(record: &Record, process: u32) -> Meaning {
    let known = |number| (number != NONE).then_some(number);
    let (peer, tag, bytes) = (known(record.peer), record.tag, record.bytes);
    let message = Message { peer, tag, bytes };
    let [started, ended] = [record.start_ticks, record.other].map(|posted_ticks| Request {
        id: record.request,
        posted_ticks,
    });
    let if_any = |request: Request| (request.id != 0).then_some(request);
    let collective = |pattern| Act::Collective {
        collective: Collective {
            pattern,
            sequence: tag,
            members: record.members,
            root: peer,
            sent_bytes: bytes,
            received_bytes: record.other,
        },
        request: if_any(started),
    };
    Meaning::Act(match record.kind {
        Kind::Started => {
            let (rank, size) = (record.peer, record.members);
            return Meaning::Fact(MpiFact::Started {
                process,
                rank,
                size,
            });
        }
        Kind::Finalized => return Meaning::Fact(MpiFact::Finalized { process }),
        Kind::Aborted => {
            let code = tag as i32;
            return Meaning::Fact(MpiFact::Aborted { process, code });
        }
        Kind::Send => Act::Send {
            message,
            request: if_any(started),
        },
        Kind::Post => Act::Post {
            peer,
            tag: known(tag),
            request: started,
        },
        Kind::Receive => Act::Receive {
            message,
            request: if_any(ended),
        },
        Kind::Probe => Act::Probe { message },
        Kind::Done => Act::Done { request: ended },
        Kind::Cancelled | Kind::CancelledSend => Act::Cancelled {
            request: ended,
            sent: (record.kind == Kind::CancelledSend).then_some(message),
        },
        Kind::OneSided => Act::OneSided {
            peer,
            put_bytes: bytes,
            got_bytes: record.other,
        },
        Kind::File => Act::File {
            read_bytes: record.other,
            written_bytes: bytes,
        },
        Kind::Barrier => collective(Pattern::Barrier),
        Kind::AllToAll => collective(Pattern::AllToAll),
        Kind::OneToAll => collective(Pattern::OneToAll),
        Kind::AllToOne => collective(Pattern::AllToOne),
        Kind::Loose => collective(Pattern::Loose),
    })
}
