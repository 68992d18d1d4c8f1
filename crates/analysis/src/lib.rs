//! Turns an ergscope run into time and joules by region and kernel.
//!
//! An [`Analyser`] reads each node's [`Source`] by itself, adds what that comes to
//! to the run's totals, and ends in an [`Analysis`]. A [`ShardWriter`] does the
//! reading elsewhere, and leaves the adding to [`Analyser::merge`]. Reading streams:
//! memory grows with the names and call paths, not with the events.

mod cells;
mod conditions;
mod counters;
mod cpu_counters;
mod energy;
mod export;
mod facts;
mod findings;
mod functions;
mod gpu;
mod gpu_options;
mod holds;
mod hosts;
mod imported;
mod ledger;
mod mpi;
mod node;
mod outline;
mod part;
mod processes;
mod ranges;
mod ranks;
mod results;
mod roster;
mod rows;
mod samples;
mod selection;
mod shard;
mod source;
mod tape;
mod timeline;
mod torch;
mod totals;
mod trust;
mod waits;
mod windows;

use std::ops::Range;

use ergscope_model::Source;

pub use counters::KernelCounter;
pub use cpu_counters::{Count, RegionCounts};
pub use export::{Exporter, OwnAnalysis};
pub use findings::{Cause, Finding, Place, Stretch};
pub use functions::{FunctionCost, function_costs};
pub use gpu::{
    Arguments, CallTime, Copies, Device, Gap, Gpu, GpuCalls, GpuRegion, Launches, Memory, Usage,
};
pub use mpi::{FunctionBytes, Mpi, Pair, RankMatrix, SizeClass, Talk, Transfers};
pub use processes::ProcessUse;
pub use results::*;
pub use samples::{Function, RegionSamples, Sampled, Share, StackRow, Step};
pub use selection::{EmptySelection, Selection};
pub use shard::{SHARD_LAYOUT, ShardWriter};
pub use source::{HotCode, HotInstruction, HotLine, HotSpots, SourceLine, Weight};
pub use timeline::{Followed, Follower, Shortfall, Sorter, WantedSeries};
pub use waits::{
    Clocks, Cost, CriticalPath, CriticalStep, Imbalance, Matching, MessageEnd, NodeClock,
    OnMessage, Wait, WaitCause, WaitKind, WaitPlace, Waits,
};

use energy::{Candidate, Choice, Sampler, Survey};
use hosts::Hosts;
use part::{Admitted, Part};

/// Adds up the nodes of one run.
pub struct Analyser<'a> {
    selection: &'a Selection,
    command: Vec<String>,
    /// `None` for a run of one node.
    hosts: Option<Hosts>,
    /// `None` if every node is fitted.
    sampler: Option<Sampler>,
    survey: Survey,
    tapes: waits::Store,
    whole: Part,
    /// The nodes that are added and how many the run has, if it has others.
    shard: Option<(Range<usize>, usize)>,
}

impl<'a> Analyser<'a> {
    /// For the selected part of a run of `command`.
    pub fn new(command: Vec<String>, selection: &'a Selection) -> Self {
        Self {
            selection,
            command,
            hosts: None,
            sampler: None,
            survey: Survey::default(),
            tapes: waits::Store::default(),
            whole: Part::default(),
            shard: None,
        }
    }

    /// Says how many nodes' recordings will be added. Of very many, only a sample is fitted.
    pub fn expect_nodes(&mut self, nodes: usize) {
        self.expect_some_nodes(0..nodes, nodes);
    }

    /// As [`expect_nodes`](Self::expect_nodes), where only these of a run's `nodes` will be added.
    pub fn expect_some_nodes(&mut self, added: Range<usize>, nodes: usize) {
        self.hosts = (nodes > 1).then(Hosts::default);
        self.sampler = Sampler::new(added.len(), self.selection);
        self.shard = (added.len() < nodes).then_some((added, nodes));
    }

    /// Reads one node's recording.
    pub fn add<S: Source>(&mut self, source: &mut S) -> Result<(), S::Error> {
        let node = Admitted::of(source, self.hosts.as_mut())?;
        let (candidate, choice) = self.choose(&node);
        let is_fitted = choice != Choice::No;
        let part = node.read(source, self.selection, is_fitted, &mut self.tapes)?;
        self.take(part, candidate, is_fitted, Part::absorb);
        Ok(())
    }

    fn choose(&mut self, node: &Admitted) -> (Option<Candidate>, Choice) {
        let Some(sampler) = &mut self.sampler else {
            return (None, Choice::Always);
        };
        let candidate = Candidate::of(&node.facts, self.selection);
        let choice = sampler.choose(&candidate);
        (Some(candidate), choice)
    }

    fn take(
        &mut self,
        node: Part,
        candidate: Option<Candidate>,
        is_fitted: bool,
        add: fn(&mut Part, Part) -> totals::Renumbering,
    ) {
        let (domains, measured_s) = (&node.domains[0].1, node.run.measured_s);
        let seen = candidate.map(|it| it.observe(&node.totals, domains, measured_s, is_fitted));
        let ids = add(&mut self.whole, node);
        if let Some(seen) = seen {
            self.survey.add(seen, &ids);
        }
    }

    /// What the nodes come to.
    pub fn finish(self) -> Result<Analysis, EmptySelection> {
        self.finish_with(None)
    }

    /// As [`finish`](Self::finish), and tells of each message that the wait states matched.
    pub fn finish_with(
        mut self,
        on_message: Option<OnMessage<'_>>,
    ) -> Result<Analysis, EmptySelection> {
        self.whole.run.command = self.command;
        let sampled = self.survey.finish(&mut self.whole.totals);
        self.whole.doubts.extend(sampled);
        let is_shard = self.shard.is_some();
        if let Some((added, nodes)) = self.shard {
            self.whole.roster.narrow_to_shard(nodes);
            // They would miss the ranks of the other shards.
            self.whole.totals.waits = Default::default();
            self.whole.doubts.only_some_nodes(added.len(), nodes);
        }
        self.whole
            .finish(self.tapes, self.selection, is_shard, on_message)
    }
}

impl Part {
    fn finish(
        mut self,
        tapes: waits::Store,
        selection: &Selection,
        is_shard: bool,
        on_message: Option<OnMessage<'_>>,
    ) -> Result<Analysis, EmptySelection> {
        // What is selected may lie in another shard.
        if !is_shard {
            selection.check(&self.run, &self.totals)?;
        }
        if self.domains.is_empty() && !is_shard {
            self.doubts.no_nodes();
        }
        let missing = self.roster.missing();
        self.unfinished |= !missing.is_empty();
        self.doubts.extend(missing);
        self.run.wall_s = self.run.wall_s.max(self.run.measured_s);
        let mpi = std::mem::take(&mut self.totals.mpi);
        self.unfinished |= mpi.warning().is_some();
        self.doubts.extend(mpi.warning());
        let mpi = mpi.finish(self.totals.names());
        self.run.complete = !self.unfinished && !self.domains.is_empty();
        self.doubts.extend(torch::warning(&self.run));
        let selected = self
            .ranks
            .iter()
            .filter(|&&it| selection.has_rank(Some(it)));
        self.run.ranks = selected.count().max(1) as u64;
        self.run.unselected_ranks = (self.ranks.len() as u64).saturating_sub(self.run.ranks);
        if let Some(ranks) = self.run.lacks.merged_ranks {
            (self.run.ranks, self.run.processes) = (ranks.into(), ranks.into());
        }
        self.run.threads = Some(self.totals.threads).filter(|&threads| threads > 0);
        self.run.events = self.totals.events;
        self.doubts.extend(self.totals.warning());
        let (waits, warnings) =
            std::mem::take(&mut self.totals.waits).finish(tapes, selection, on_message);
        self.doubts.extend(warnings);
        let gpu = gpu::summarise(&self.totals);
        let suspects = findings::Suspects::take(&mut self.totals, selection);
        let kernel_counters = counters::summarise(&self.totals);
        self.doubts.extend(self.totals.gpu.warning());
        self.doubts.extend(self.totals.samples.warnings());
        let sampled = std::mem::take(&mut self.totals.samples).finish();
        let marks = std::mem::take(&mut self.totals.marks);
        let metrics = rows::metrics(std::mem::take(&mut self.totals.metrics));
        let source = std::mem::take(&mut self.totals.source);
        self.doubts.extend(source.warning());
        let cpu_counts = cpu_counters::summarise(&self.totals, &self.untimed_visits);
        self.doubts
            .extend(cpu_counters::warnings(&self.totals, &cpu_counts));
        let mut rows = rows::Rows::of(self.totals, &self.run);
        if !is_shard {
            self.doubts
                .extend(gpu_options::warnings(&self.run, selection, &rows.regions));
        }
        self.doubts.add_estimates(&rows.regions);
        self.doubts
            .add_groups(&rows.inseparable, &rows.regions, self.run.added.is_some());
        processes::finish(&mut self.processes);
        self.doubts.extend(functions::mark_throttled(
            &mut rows,
            &mut self.untimed_visits,
        ));
        let mut analysis = Analysis {
            run: self.run,
            energy: energy::summarise(self.domains, is_shard, &rows.regions, rows.inseparable),
            gpu,
            mpi,
            waits,
            kernel_counters,
            processes: self.processes,
            source: source.finish(&rows.regions),
            sampled,
            cpu_counts,
            untimed_visits: self.untimed_visits,
            regions: rows.regions,
            tree: rows.tree,
            by_rank: rows.by_rank,
            path_metrics: rows.path_metrics,
            marks,
            metrics,
            findings: Vec::new(),
            trust: self.doubts.finish(),
        };
        analysis.findings = suspects.weigh(&analysis);
        imported::forget_threads(&mut analysis);
        Ok(analysis)
    }
}
