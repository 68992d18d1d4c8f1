//! Plays all threads' calls on the common clock, and finds how long each waited, and for whom.
//!
//! At its start a call announces what it starts. At its end, whatever it can have waited for has
//! been announced, because that came first.

mod partners;

use std::collections::BTreeSet;

use ergscope_model::PathId;

use super::NodeClock;
use super::charged::Charged;
use super::costs::{Costs, Sum};
use super::history::{self, Cause, History, Side};
use super::results::{Matching, WaitKind};
use super::strands::{self, Cursor, Strand};
use super::trail::{Critical, Trail};
use super::work::Work;
use crate::Selection;
use crate::tape::Store;
use crate::totals::Totals;
use partners::{Arrival, Late, Partners};

/// A call whose partner is missing at its end is tried again so much later, in case the clocks
/// are still off.
const RETRIES_NS: [i64; 2] = [20_000, 10_000_000];

pub struct Found {
    pub costs: Costs,
    pub critical: Critical,
    pub matching: Matching,
    /// The calls that ended before their partner began, and by how many seconds at worst.
    pub reversed: (u64, f64),
}

#[derive(Clone, Copy)]
enum Due {
    /// It has no call in hand.
    Next,
    Begin,
    End {
        retries: usize,
    },
}

struct Player<'a> {
    strand: &'a Strand,
    clock: &'a NodeClock,
    cursor: Cursor<'a>,
    work: Work<'a>,
    history: History,
    trail: Trail,
    due: Due,
    /// Of the call in hand, on the common clock.
    span_ns: [i64; 2],
    /// The first strand of its process.
    process: usize,
    /// Only that one's is used.
    charged: Charged,
}

struct Replay<'a> {
    players: Vec<Player<'a>>,
    partners: Partners<'a>,
    selection: &'a Selection,
    tree: &'a Totals,
    /// By path: whether it lies in the selected region.
    is_selected: Vec<bool>,
    shares: Vec<(Cause, f64)>,
    costs: Costs,
    critical: Critical,
    reversed: (u64, f64),
}

pub fn play(
    strands: &[Strand],
    store: &Store,
    clocks: &[NodeClock],
    tree: &Totals,
    selection: &Selection,
) -> Found {
    let processes = strands::processes(strands);
    let players = strands
        .iter()
        .zip(&processes)
        .map(|(strand, &process)| Player {
            strand,
            clock: &clocks[strand.node],
            cursor: Cursor::new(strand, store),
            work: Work::new(strand, store),
            history: History::new(strands.len()),
            trail: Trail::new(strands.len()),
            due: Due::Next,
            span_ns: [i64::MIN; 2],
            process,
            charged: Charged::new(strands.len()),
        });
    let ranks: BTreeSet<_> = strands.iter().map(|strand| strand.rank).collect();
    let mut replay = Replay {
        players: players.collect(),
        partners: Partners::new(strands, processes.clone()),
        selection,
        tree,
        is_selected: selected_paths(tree, selection),
        shares: Vec::new(),
        costs: Costs::default(),
        critical: Critical {
            last: Default::default(),
            work_ns: vec![0.0; tree.paths.count()],
            ranks: ranks.len(),
        },
        reversed: (0, 0.0),
    };
    strands::in_turn(strands.len(), |strand| replay.step(strand));
    Found {
        costs: replay.costs,
        critical: replay.critical,
        matching: replay.partners.finish(),
        reversed: replay.reversed,
    }
}

/// By path: whether it lies in the selected region.
pub fn selected_paths(tree: &Totals, selection: &Selection) -> Vec<bool> {
    let mut is_selected = vec![selection.region.is_none()];
    for (path, parent, _) in tree.paths.iter() {
        let is_region = selection.region.as_deref() == Some(&tree.name_of(path).text);
        is_selected.push(is_region || is_selected[parent.index()]);
    }
    is_selected
}

impl Player<'_> {
    /// Takes in its work up to a time of its own clock.
    fn work_until(&mut self, boot_ns: i64, work_ns: &mut [f64]) {
        let rank = self.strand.rank;
        self.work.advance(boot_ns, |span_ns, shares| {
            let length_ns = (span_ns[1] - span_ns[0]) as f64;
            let of = |&(path, share): &(PathId, f64)| (Cause { path, rank }, share);
            let span_ns = span_ns.map(|ns| self.clock.common_ns(ns));
            self.history.add(span_ns, shares.iter().map(of));
            let pieces = shares
                .iter()
                .map(of)
                .map(|(it, share)| (it, share * length_ns));
            self.trail
                .add(pieces.inspect(|(it, ns)| work_ns[it.path.index()] += ns));
        });
    }

    fn side(&self, strand: usize, time_ns: i64) -> Side<'_> {
        Side {
            strand,
            rank: self.strand.rank,
            history: &self.history,
            time_ns,
        }
    }
}

impl Replay<'_> {
    /// Does what a strand has due, and says when it is due again.
    fn step(&mut self, index: usize) -> Option<i64> {
        let player = &mut self.players[index];
        match player.due {
            Due::Next => {}
            Due::Begin => {
                let call = &player.cursor.call;
                player.work_until(call.begin_ns, &mut self.critical.work_ns);
                let arrival = || Arrival {
                    strand: index,
                    time_ns: player.span_ns[0],
                    mark: player.trail.mark(),
                };
                if self.partners.begin(index, &player.cursor.call, arrival) {
                    player.due = Due::End { retries: 0 };
                    return Some(player.span_ns[1]);
                }
            }
            Due::End { retries } => {
                if let Some(later_ns) = RETRIES_NS.get(retries)
                    && !self.partners.is_settled(index)
                {
                    player.due = Due::End {
                        retries: retries + 1,
                    };
                    return Some(player.span_ns[1] + later_ns);
                }
                let history = &mut player.history;
                let left = |communicator, time_ns| history.left_collective(communicator, time_ns);
                if let Some(late) = self.partners.end(index, player.span_ns, left) {
                    self.wait(index, late);
                }
            }
        }
        self.next_call(index)
    }

    fn next_call(&mut self, index: usize) -> Option<i64> {
        let player = &mut self.players[index];
        if player.cursor.advance().is_some() {
            let call = &player.cursor.call;
            let begin_ns = player.clock.common_ns(call.begin_ns).max(player.span_ns[1]);
            player.span_ns = [begin_ns, player.clock.common_ns(call.end_ns).max(begin_ns)];
            player.due = Due::Begin;
            return Some(begin_ns);
        }
        self.partners.retire(index);
        player.work_until(i64::MAX, &mut self.critical.work_ns);
        let end_ns = player.history.end_ns().max(player.span_ns[1]);
        let (last, job) = (&mut self.critical.last, player.strand.job);
        if last.get(&job).is_none_or(|last| last.0 < end_ns) {
            last.insert(job, (end_ns, player.trail.mark()));
        }
        player.trail.follow(Default::default());
        None
    }

    fn wait(&mut self, index: usize, late: Late) {
        let Late {
            mut kind,
            arrival,
            mut is_last,
        } = late;
        let [begin_ns, end_ns] = self.players[index].span_ns;
        if arrival.time_ns > end_ns {
            let early_s = (arrival.time_ns - end_ns) as f64 / 1e9;
            self.reversed = (self.reversed.0 + 1, self.reversed.1.max(early_s));
        }
        let until_ns = arrival.time_ns.min(end_ns);
        if until_ns <= begin_ns {
            return;
        }
        let path = self.players[index].cursor.call.path;
        if kind == WaitKind::Collective && path != PathId::ROOT {
            let function = &*self.tree.name_of(path).text;
            // A rank is late to `MPI_Init` mostly because it was started late.
            let is_init = function.starts_with("MPI_Init");
            if is_init || function == "MPI_Finalize" {
                (kind, is_last) = (WaitKind::InitFinalize, is_last && !is_init);
            }
        }
        if is_last {
            let early = self.players[index].side(index, begin_ns);
            let late = self.players[arrival.strand].side(arrival.strand, arrival.time_ns);
            history::blame(&early, &late, &mut self.shares);
        } else {
            self.shares = vec![(Cause::UNKNOWN, 1.0)];
        }
        let player = &mut self.players[index];
        let from_ns = player.cursor.call.begin_ns;
        let to_ns = player.cursor.call.end_ns.min(from_ns + until_ns - begin_ns);
        player.work.advance(to_ns, |_, _| {});
        (player.history).add([begin_ns, until_ns], self.shares.iter().copied());
        player.history.waited_for(arrival.strand, until_ns);
        player.trail.follow(arrival.mark);

        let (strand, process) = (player.strand, player.process);
        let from_ns = from_ns.max(strand.selected_ns.start);
        let to_ns = to_ns.min(strand.selected_ns.end);
        let is_selected =
            self.is_selected[path.index()] && self.selection.has_rank(Some(strand.rank));
        if is_selected && from_ns < to_ns {
            let call = std::mem::take(&mut self.players[index].cursor.call);
            let mut joules = (!call.watts.is_empty()).then_some(0.0);
            (self.players[process].charged).add([from_ns, to_ns], |from_ns, to_ns| {
                joules = joules.and_then(|sum| Some(sum + call.joules(from_ns, to_ns)?));
            });
            self.players[index].cursor.call = call;
            let seconds = (to_ns - from_ns) as f64 / 1e9;
            let wait = Sum {
                seconds,
                known_s: joules.map_or(0.0, |_| seconds),
                joules: joules.unwrap_or(0.0),
            };
            self.costs.add((kind, path), wait, &self.shares);
        }
    }
}
