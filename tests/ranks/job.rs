//! A made-up trace of an MPI job, on nodes whose clocks are off. Its true waits are known.

use std::collections::BTreeMap;
use std::path::Path;

use ergscope_model::mpi::{Act, Collective, Exchange, Exchanges, Message, Pattern};
use ergscope_model::{Event, EventSink, Fact, Kind, NameId, PathId, Reading, Scope};
use ergscope_store::TraceEncoder;
use fastrand::Rng;

use crate::node_file::{self, MS, NodeFile, thread, ticks};

const NAMES: [&str; 14] = [
    "main",
    "assemble",
    "solve",
    "output",
    "MPI_Send",
    "MPI_Ssend",
    "MPI_Recv",
    "MPI_Irecv",
    "MPI_Wait",
    "MPI_Probe",
    "MPI_Allreduce",
    "MPI_Bcast",
    "MPI_Reduce",
    "MPI_Barrier",
];
const MAIN: NameId = NameId(0);
const WORLD: u64 = 0x9e37_79b9_7f4a_7c15;
/// What any call takes.
const CALL_NS: u64 = 300;
const LATENCY_NS: u64 = 2_000;
const BATCH_EVENTS: usize = 20_000;
const READING_NS: u64 = 20 * MS;

/// How a node's clock is wrong.
#[derive(Clone, Copy, Default)]
pub struct Skew {
    pub offset_ns: i64,
    pub drift_ppm: f64,
    /// From this time on it drifts the other way.
    pub turn_ns: Option<u64>,
}

struct Node {
    file: NodeFile,
    skew: Skew,
    start_ns: u64,
}

impl Node {
    fn boot_ns(&self, true_ns: u64) -> u64 {
        let turned_ns = true_ns.saturating_sub(self.skew.turn_ns.unwrap_or(u64::MAX));
        let drifted_ns = self.skew.drift_ppm * 1e-6 * (true_ns as f64 - 2.0 * turned_ns as f64);
        (self.start_ns + true_ns).saturating_add_signed(drifted_ns as i64)
    }
}

#[derive(Default)]
struct Rank {
    now_ns: u64,
    /// Where the events not yet written begin.
    written_ns: u64,
    events: Vec<(u64, Event)>,
    exchanges: Exchanges,
    is_paused: bool,
    /// By whether they were sent, and their peer.
    skipped: BTreeMap<(bool, u32), u64>,
}

pub struct Job {
    nodes: Vec<Node>,
    ranks: Vec<Rank>,
    sequence: u32,
    pub dice: Rng,
    /// The true seconds and joules of waiting that a trace can show, by kind.
    pub waited: BTreeMap<&'static str, (f64, f64)>,
}

/// A message on its way: its sender, when the send began, and whether that was recorded.
#[derive(Clone, Copy)]
pub struct Sent(u32, u64, bool);

pub fn message(peer: u32) -> Message {
    Message {
        peer: Some(peer),
        tag: 7,
        bytes: 8,
    }
}

/// What a node draws, all the time.
pub fn watts(node: usize) -> f64 {
    200.0 + 100.0 * (node % 3) as f64
}

impl Job {
    pub fn new(path: &Path, skews: &[Skew], ranks_a_node: u32, seed: u64) -> Self {
        let (folder, mut dice) = (node_file::folder(path), Rng::with_seed(seed));
        let kind = |name: &str| {
            if name.starts_with("MPI_") {
                Kind::Mpi
            } else {
                Kind::User
            }
        };
        let node = |(index, &skew): (usize, &Skew)| {
            let start_ns = dice.u64(100_000 * MS..100_000_000 * MS);
            let mut file = NodeFile::new(&folder, index, start_ns, skew.offset_ns);
            file.names(NAMES.iter().map(|&name| (kind(name), name)));
            (0..ranks_a_node).for_each(|local| file.add_rank(index as u32 * ranks_a_node + local));
            Node {
                file,
                skew,
                start_ns,
            }
        };
        let ranks = 0..skews.len() as u32 * ranks_a_node;
        Self {
            nodes: skews.iter().enumerate().map(node).collect(),
            ranks: ranks.map(|_| Rank::default()).collect(),
            sequence: 0,
            dice,
            waited: BTreeMap::new(),
        }
    }

    /// One that only this node knows, and never enters.
    pub fn add_name(&mut self, node: usize, text: &str) {
        let (id, kind, text) = (NameId(NAMES.len() as u32), Kind::User, text.into());
        (self.nodes[node].file.writer).fact(&Fact::Name { id, kind, text });
    }

    pub fn ranks(&self) -> std::ops::Range<u32> {
        0..self.ranks.len() as u32
    }

    pub fn now_ns(&self, rank: u32) -> u64 {
        self.ranks[rank as usize].now_ns
    }

    /// Its node, and its process there.
    fn place(&self, rank: u32) -> (usize, u32) {
        let each = (self.ranks.len() / self.nodes.len()) as u32;
        ((rank / each) as usize, rank % each)
    }

    pub fn ticks(&self, rank: u32, true_ns: u64) -> u64 {
        ticks(self.nodes[self.place(rank).0].boot_ns(true_ns))
    }

    fn latency_ns(&mut self) -> u64 {
        let mishap = if self.dice.u32(..50) == 0 { 100 } else { 1 };
        LATENCY_NS + self.dice.u64(..mishap * LATENCY_NS)
    }

    pub fn work(&mut self, rank: u32, region: &str, length_ns: u64) {
        self.visit(rank, region, self.now_ns(rank) + length_ns);
    }

    fn visit(&mut self, rank: u32, name: &str, until_ns: u64) -> NameId {
        if self.ranks[rank as usize].events.len() > BATCH_EVENTS {
            self.write(rank, false);
        }
        let name = NameId(NAMES.iter().position(|&it| it == name).unwrap() as u32);
        let [from, to] = [self.now_ns(rank), until_ns].map(|ns| self.ticks(rank, ns));
        let rank = &mut self.ranks[rank as usize];
        if !rank.is_paused {
            rank.events
                .extend([(from, Event::Enter(name)), (to, Event::Exit)]);
        }
        rank.now_ns = until_ns;
        name
    }

    /// One that cannot end before `ready_ns`.
    pub fn call(&mut self, rank: u32, function: &str, ready_ns: u64, act: Act) {
        let (from_ns, process) = (self.now_ns(rank), self.place(rank).1);
        let to_ns = ready_ns.max(from_ns) + CALL_NS;
        let name = self.visit(rank, function, to_ns);
        let [start_ticks, end_ticks] = [from_ns, to_ns].map(|ns| self.ticks(rank, ns));
        let rank = &mut self.ranks[rank as usize];
        if rank.is_paused {
            if let Act::Send { message, .. } | Act::Receive { message, .. } = act {
                let key = (matches!(act, Act::Send { .. }), message.peer.unwrap());
                *rank.skipped.entry(key).or_default() += 1;
            }
            return;
        }
        let main = rank.exchanges.paths.child(PathId::ROOT, MAIN);
        let path = rank.exchanges.paths.child(main, name);
        let skipped = std::mem::take(&mut rank.skipped).into_iter();
        let skipped = skipped.map(|((sent, peer), count)| Act::Skipped {
            sent,
            peer,
            tag: message(peer).tag,
            count,
        });
        rank.exchanges
            .list
            .extend(skipped.chain([act]).map(|act| Exchange {
                process,
                tid: thread(process).tid,
                path,
                start_ticks,
                end_ticks,
                communicator: WORLD,
                act,
            }));
    }

    pub fn set_paused(&mut self, rank: u32, is_paused: bool) {
        self.write(rank, false);
        self.ranks[rank as usize].is_paused = is_paused;
    }

    /// As if its exchanges since it resumed had been dropped, and not just left out.
    pub fn forget_skipped(&mut self, rank: u32) {
        self.ranks[rank as usize].skipped.clear();
        self.call(rank, "MPI_Wait", 0, Act::Lost);
    }

    fn note_wait(&mut self, kind: &'static str, rank: u32, until_ns: u64) {
        if !self.ranks[rank as usize].is_paused {
            let seconds = until_ns.saturating_sub(self.now_ns(rank)) as f64 / 1e9;
            let share =
                watts(self.place(rank).0) * self.nodes.len() as f64 / self.ranks.len() as f64;
            let sum = self.waited.entry(kind).or_default();
            *sum = (sum.0 + seconds, sum.1 + seconds * share);
        }
    }

    /// It does not wait for the receiver.
    pub fn send(&mut self, from: u32, to: u32) -> Sent {
        let sent = Sent(
            from,
            self.now_ns(from),
            !self.ranks[from as usize].is_paused,
        );
        let (message, request) = (message(to), None);
        self.call(from, "MPI_Send", 0, Act::Send { message, request });
        sent
    }

    /// A call that waits for the message.
    pub fn await_with(&mut self, rank: u32, function: &str, sent: Sent, act: Act) {
        let Sent(_, sent_ns, is_recorded) = sent;
        if is_recorded {
            self.note_wait("late_sender", rank, sent_ns);
        }
        let ready_ns = sent_ns + self.latency_ns();
        self.call(rank, function, ready_ns, act);
    }

    pub fn receive(&mut self, rank: u32, sent: Sent) {
        let (message, request) = (message(sent.0), None);
        self.await_with(rank, "MPI_Recv", sent, Act::Receive { message, request });
    }

    /// Each side waits for the other.
    pub fn hand_over(&mut self, from: u32, to: u32) {
        let (sent, posted_ns) = (Sent(from, self.now_ns(from), true), self.now_ns(to));
        self.note_wait("late_receiver", from, posted_ns);
        self.receive(to, sent);
        let (message, request) = (message(to), None);
        self.call(
            from,
            "MPI_Ssend",
            self.now_ns(to),
            Act::Send { message, request },
        );
    }

    pub fn collective(&mut self, pattern: Pattern, root: Option<u32>) {
        let last_ns = self.ranks().map(|rank| self.now_ns(rank)).max().unwrap();
        let root_ns = root.map_or(0, |root| self.now_ns(root));
        for rank in self.ranks() {
            let (function, ready_ns) = match pattern {
                Pattern::OneToAll => ("MPI_Bcast", root_ns),
                Pattern::AllToOne if root == Some(rank) => ("MPI_Reduce", last_ns),
                Pattern::AllToOne => ("MPI_Reduce", 0),
                Pattern::AllToAll => ("MPI_Allreduce", last_ns),
                _ => ("MPI_Barrier", last_ns),
            };
            self.note_wait("collective", rank, ready_ns);
            let collective = Collective {
                pattern,
                sequence: self.sequence,
                members: self.ranks.len() as u32,
                root,
                sent_bytes: 8,
                received_bytes: 8,
            };
            let (ready_ns, request) = (ready_ns + self.latency_ns(), None);
            self.call(
                rank,
                function,
                ready_ns,
                Act::Collective {
                    collective,
                    request,
                },
            );
        }
        self.sequence += 1;
    }

    fn write(&mut self, number: u32, is_last: bool) {
        let (node, process) = self.place(number);
        let rank = &self.ranks[number as usize];
        let [from, to] = [rank.written_ns, rank.now_ns].map(|ns| self.ticks(number, ns));
        let (rank, file) = (&mut self.ranks[number as usize], &mut self.nodes[node].file);
        rank.written_ns = rank.now_ns;
        if rank.is_paused {
            return;
        }
        let mut encoder = TraceEncoder::default();
        encoder.begin(thread(process), from, &[MAIN]);
        for (ticks, event) in rank.events.drain(..) {
            encoder.event(ticks, event);
        }
        encoder.end(to, is_last);
        let exchanges = file.packer.exchanges(&std::mem::take(&mut rank.exchanges));
        for frame in [file.packer.trace(&mut encoder), exchanges] {
            file.writer.append(&frame.unwrap()).unwrap();
        }
    }

    /// Closes the run, and gives how long it lasted.
    pub fn finish(&mut self, with_sensors: bool) -> f64 {
        let end_ns = self.ranks().map(|rank| self.now_ns(rank)).max().unwrap();
        self.ranks().for_each(|rank| self.write(rank, true));
        for (index, mut node) in self.nodes.drain(..).enumerate() {
            if with_sensors {
                node.file.add_sensor("package-0", Scope::Package);
                let reading = |tick| Reading {
                    time_ns: node.boot_ns(tick * READING_NS),
                    value: (watts(index) * (tick * READING_NS) as f64 / 1e3) as u64,
                };
                let readings = (0..end_ns / READING_NS + 3).map(reading).collect();
                node.file.readings(&[readings]);
            }
            let end_ns = node.boot_ns(end_ns);
            node.file.close(end_ns);
        }
        end_ns as f64 / 1e9
    }

    /// One step of a solver: uneven work, an exchange around a ring, and a sum.
    pub fn step(&mut self, work_ns: impl Fn(u32) -> u64) {
        let count = self.ranks.len() as u32;
        let compute = |rank| {
            let length_ns = work_ns(rank) + self.dice.u64(..=work_ns(rank) / 100);
            self.work(rank, "assemble", length_ns);
            self.send(rank, (rank + 1) % count)
        };
        let sent: Vec<_> = (0..count).map(compute).collect();
        for rank in 0..count {
            self.receive(rank, sent[((rank + count - 1) % count) as usize]);
            self.work(rank, "solve", work_ns(0));
        }
        self.collective(Pattern::AllToAll, None);
    }
}
