//! Wait states: who waited in MPI for whom, what that cost, and the critical path.
//!
//! As each node is read, the calls and regions of its communicating threads go to tapes. At
//! the end all tapes are played side by side in the order of time: first to set the [`clocks`],
//! then to [`replay`] the waiting. `docs/waits.md` gives the method.

mod calls;
mod channels;
mod charged;
mod clocks;
mod costs;
mod deliveries;
mod history;
mod meetings;
mod ordering;
mod replay;
mod results;
mod strands;
mod times;
mod trail;
mod work;

use std::io;
use std::rc::Rc;

use ergscope_model::{Kind, NameId, PathId, Source, Warning, code};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use clocks::{Clocks, NodeClock};
pub use deliveries::{MessageEnd, OnMessage};
pub use results::{
    Cost, CriticalPath, CriticalStep, Imbalance, Matching, Wait, WaitCause, WaitKind, WaitPlace,
    Waits,
};

use crate::Selection;
use crate::energy::Gross;
use crate::energy::meter::Grid;
use crate::facts::NodeFacts;
pub use crate::tape::{Store, Tape};
use crate::totals::Totals;
use ordering::{Ordering, Tariffs};
use strands::Strand;

/// What a node, or many, did in MPI. The tapes lie in a [`Store`].
#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    strands: Vec<Strand>,
    clocks: Vec<NodeClock>,
    /// Only its names and paths are used, which no selection narrows. `None` until there are any.
    tree: Option<Box<Totals>>,
    /// Whether some of the run is there as totals only.
    is_partial: bool,
}

/// Numbers the call paths of a node's batches alike.
struct Namer<'a> {
    facts: &'a NodeFacts,
    tree: &'a mut Totals,
    names: FxHashMap<NameId, NameId>,
}

impl Namer<'_> {
    fn child(&mut self, parent: PathId, name: NameId) -> PathId {
        let name = *self.names.entry(name).or_insert_with(|| {
            let (kind, text) = self.facts.name(name).unwrap_or((Kind::User, "(lost name)"));
            self.tree.intern(kind, text)
        });
        self.tree.child(parent, name)
    }
}

impl Journal {
    /// Reads a node. `draw` gives what it drew, and is called only if it has a trace of MPI.
    pub fn read<S: Source>(
        &mut self,
        source: &mut S,
        facts: &NodeFacts,
        selection: &Selection,
        grid: Grid,
        draw: impl Fn() -> Option<Gross>,
        store: &mut Store,
    ) -> Result<(), S::Error> {
        let Some(clock) = NodeClock::of_anchors(&facts.host, &facts.clock) else {
            return Ok(());
        };
        if !facts.has_kind(Kind::Mpi) {
            return Ok(());
        }
        let mut namer = Namer {
            facts,
            tree: self.tree.get_or_insert_default(),
            names: FxHashMap::default(),
        };
        let (mut threads, mut gross) = (FxHashMap::default(), None);
        let mut tariffs = Tariffs::new(facts, grid);
        source.exchanges(&mut |batch| {
            let gross = gross.get_or_insert_with(&draw).as_ref();
            let mut paths = vec![PathId::ROOT];
            for (_, parent, name) in batch.paths.iter() {
                paths.push(namer.child(paths[parent.index()], name));
            }
            for exchange in &batch.list {
                let new = || Ordering::new(tariffs.of(exchange.process));
                let thread = threads.entry((exchange.process, exchange.tid));
                let path = paths[exchange.path.index()];
                let thread = thread.or_insert_with(new);
                thread.add(exchange, path, &facts.clock, gross, store);
            }
        })?;
        if threads.is_empty() {
            self.is_partial = true;
            return Ok(());
        }
        let mut work = work::Writers::new(namer, threads.keys().copied(), store);
        source.replay(&mut work)?;
        self.is_partial |= work.has_totals;
        let mut work = work.finish();
        let mut threads: Vec<_> = threads.into_iter().collect();
        threads.sort_unstable_by_key(|&(thread, _)| thread);
        for (thread @ (process, tid), calls) in threads {
            let Some(rank) = facts.processes.get(&process).and_then(|it| it.rank) else {
                continue;
            };
            let within_ns = selection.within_ns(facts.start().time_ns);
            let within_ns = [within_ns.start, within_ns.end].map(|ns| ns.min(i64::MAX as u64));
            self.strands.push(Strand {
                node: self.clocks.len(),
                process,
                tid,
                rank,
                job: 0,
                is_ambiguous: false,
                has_gaps: source.damage().is_some(),
                selected_ns: within_ns[0] as i64..within_ns[1] as i64,
                calls: calls.finish(store),
                work: work.remove(&thread).unwrap_or_default(),
                paths: Rc::default(),
            });
        }
        self.clocks.push(clock);
        Ok(())
    }

    pub fn is_sound(&self) -> bool {
        let is_placed = |it: &Strand| it.node < self.clocks.len() && it.calls.is_sound();
        self.tree.as_ref().is_none_or(|tree| tree.has_sound_paths())
            && self.clocks.iter().all(NodeClock::is_unaligned)
            && self.strands.iter().all(is_placed)
    }

    pub fn merge(&mut self, node: Self) {
        let Some(tree) = node.tree else { return };
        let paths: Rc<[_]> = self
            .tree
            .get_or_insert_default()
            .renumber(&tree)
            .paths
            .into();
        self.strands
            .extend(node.strands.into_iter().map(|strand| Strand {
                node: self.clocks.len() + strand.node,
                paths: Rc::clone(&paths),
                ..strand
            }));
        self.clocks.extend(node.clocks);
        self.is_partial |= node.is_partial;
    }

    pub fn tapes(&mut self) -> impl Iterator<Item = &mut Tape> {
        (self.strands.iter_mut()).flat_map(|strand| [&mut strand.calls.tape, &mut strand.work])
    }

    /// `None` without a trace of MPI.
    pub fn finish(
        self,
        store: Store,
        selection: &Selection,
        on_message: Option<OnMessage<'_>>,
    ) -> (Option<Waits>, Vec<Warning>) {
        match self.play(store, selection, on_message) {
            Ok(waits) => {
                let warnings = waits.iter().flat_map(warnings).collect();
                (waits, warnings)
            }
            Err(cause) => {
                let message = format!(
                    "wait states are left out, because a temporary file in {} failed ({cause}); \
                     set TMPDIR to a folder with room for twice the run",
                    std::env::temp_dir().display()
                );
                (None, vec![Warning::new(code::NOT_MEASURED, message)])
            }
        }
    }

    fn play(
        mut self,
        mut store: Store,
        selection: &Selection,
        on_message: Option<OnMessage<'_>>,
    ) -> io::Result<Option<Waits>> {
        let Some(tree) = self.tree.filter(|_| !self.strands.is_empty()) else {
            return Ok(None);
        };
        store.check()?;
        strands::tell_jobs_apart(&mut self.strands, &self.clocks);
        let mut clocks = clocks::align(&self.strands, &store, self.clocks);
        let found = replay::play(&self.strands, &store, &clocks.nodes, &tree, selection);
        if let Some(each) = on_message {
            let is_selected = replay::selected_paths(&tree, selection);
            deliveries::tell(&self.strands, &store, &clocks.nodes, &is_selected, each);
        }
        store.check()?;
        (clocks.reversed, clocks.worst_reversal_s) = found.reversed;
        let is_whole = selection.region.is_none()
            && selection.ranks.is_none()
            && selection.since.or(selection.until).is_none();
        let (kinds, imbalances) = found.costs.finish(&tree);
        Ok(Some(Waits {
            kinds,
            imbalances,
            critical_path: is_whole.then(|| found.critical.finish(&tree)),
            matching: found.matching,
            is_partial: self.is_partial,
            clocks,
        }))
    }
}

fn warnings(waits: &Waits) -> Option<Warning> {
    let Clocks {
        reversed,
        worst_reversal_s,
        ..
    } = waits.clocks;
    let message = format!(
        "{reversed} MPI calls still end before the call that they waited for begins, by up to \
         {:.0} µs, and their waits may be off by as much; a node's clock does not run evenly",
        worst_reversal_s * 1e6
    );
    (reversed > 0).then(|| Warning::new(code::CLOCK_OFFSET, message))
}
