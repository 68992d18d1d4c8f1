//! Turns an ergscope run into time and joules by region and kernel.
//!
//! An [`Analyser`] takes each node's [`Source`] in turn, adds it to totals that
//! do not depend on the order, and ends in an [`Analysis`]. Reading streams:
//! memory grows with the names and call paths, not with the events.

mod cells;
mod conditions;
mod counters;
mod cpu_counters;
mod energy;
mod facts;
mod functions;
mod gpu;
mod holds;
mod hosts;
mod mpi;
mod node;
mod outline;
mod processes;
mod ranges;
mod ranks;
mod results;
mod roster;
mod rows;
mod samples;
mod selection;
mod source;
mod torch;
mod totals;
mod trust;
mod waits;
mod windows;

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::{Source, Status};

pub use counters::KernelCounter;
pub use cpu_counters::{Count, RegionCounts};
pub use functions::{FunctionCost, function_costs};
pub use gpu::{
    Arguments, CallTime, Copies, Device, Gap, Gpu, GpuCalls, GpuRegion, Launches, Memory, Usage,
};
pub use mpi::{FunctionBytes, Mpi, Pair, RankMatrix, SizeClass, Talk, Transfers};
pub use processes::ProcessUse;
pub use results::*;
pub use samples::{Function, RegionSamples, Sampled, Share, StackRow, Step};
pub use selection::{EmptySelection, Selection};
pub use source::{HotCode, HotInstruction, HotLine, HotSpots, SourceLine, Weight};
pub use waits::{
    Clocks, Cost, CriticalPath, CriticalStep, Imbalance, Matching, NodeClock, Wait, WaitCause,
    WaitKind, WaitPlace, Waits,
};

use energy::Survey;
use facts::NodeFacts;
use ranks::RankTimes;
use totals::Totals;
use trust::Doubts;

/// Adds up the nodes of one run.
pub struct Analyser<'a> {
    selection: &'a Selection,
    run: Run,
    totals: Totals,
    doubts: Doubts,
    ranks: BTreeSet<u32>,
    roster: roster::Roster,
    hosts: hosts::Hosts,
    has_several_nodes: bool,
    /// Each node's name and domains.
    domains: Vec<(String, Vec<DomainEnergy>)>,
    processes: Vec<ProcessUse>,
    unfinished: bool,
    untimed_visits: BTreeMap<String, u64>,
}

impl<'a> Analyser<'a> {
    /// For the selected part of a run of `command`.
    pub fn new(command: Vec<String>, selection: &'a Selection) -> Self {
        Self {
            selection,
            run: Run {
                command,
                ..Run::default()
            },
            totals: Totals::default(),
            doubts: Doubts::default(),
            ranks: BTreeSet::new(),
            roster: roster::Roster::default(),
            hosts: hosts::Hosts::default(),
            has_several_nodes: false,
            domains: Vec::new(),
            processes: Vec::new(),
            unfinished: false,
            untimed_visits: BTreeMap::new(),
        }
    }

    /// Says how many nodes' recordings will be added. Of very many, only a sample is fitted.
    pub fn expect_nodes(&mut self, nodes: usize) {
        self.has_several_nodes = nodes > 1;
        if !self.selection.fit_all_nodes {
            self.totals.survey.expect(nodes);
        }
    }

    /// Reads one node's recording.
    pub fn add<S: Source>(&mut self, source: &mut S) -> Result<(), S::Error> {
        let mut facts = NodeFacts::default();
        source.facts(&mut |fact| facts.learn(fact))?;
        functions::add_untimed(&facts, &mut self.untimed_visits);
        self.totals.cpu_counts.begin_node(&facts);
        self.roster.add(&facts);
        if !self.hosts.knows(&facts.host) {
            RankTimes::make_room(&mut self.totals);
        }
        let (name, left_out) = match self.has_several_nodes {
            true => self.hosts.admit(&mut facts),
            false => (facts.host.clone(), None),
        };
        self.doubts.extend(left_out);
        let devices = facts.devices();
        conditions::claim_used(&mut facts.domains, &devices);
        let mut node = node::read(source, &facts, self.selection, &mut self.totals)?;
        for domain in &mut node.domains {
            domain.conditions.measured_s = self.has_several_nodes.then_some(node.measured_s);
        }
        Survey::add_node(&mut self.totals, &node.domains, node.measured_s);
        self.doubts.extend(conditions::warnings(
            &facts.domains,
            &devices,
            &node.domains,
        ));
        self.doubts.add_node(&facts, &node.left_open);
        self.doubts
            .extend(node.warnings.into_iter().chain(source.damage()));

        let run = &mut self.run;
        if !facts.is_remote {
            run.wall_s = run.wall_s.max(node.wall_s);
        }
        run.measured_s = run.measured_s.max(node.measured_s);
        if let Some(cpu) = node.cpu {
            let sum = run.cpu.get_or_insert_default();
            sum.job_s += cpu.job_s;
            sum.others_s += cpu.others_s;
        }
        if let Some(added) = node.added {
            let sum = run.added.get_or_insert_default();
            sum.seconds = sum.seconds.max(added.seconds);
            sum.joules = sum
                .joules
                .into_iter()
                .chain(added.joules)
                .reduce(|a, b| a + b);
            sum.repeats += added.repeats;
            sum.pauses += added.pauses;
        }
        let selected = facts
            .processes
            .values()
            .filter(|process| self.selection.has_rank(process.rank));
        let pids: BTreeSet<_> = selected.clone().map(|process| process.pid).collect();
        // A program that could not be measured has run all the same.
        run.processes += (pids.len() as u64).max(u64::from(self.selection.ranks.is_none()));
        self.ranks
            .extend(selected.filter_map(|process| process.rank));
        match facts.status() {
            _ if run.signal.is_some() || run.exit_code > Some(0) => {}
            Some(Status::Code(code)) => run.exit_code = Some(code),
            Some(Status::Signal(signal)) => (run.exit_code, run.signal) = (None, Some(signal)),
            None => {}
        }
        processes::add(&facts, self.selection, &mut self.processes);
        self.totals.mpi.end_node(&facts);
        self.unfinished |= !facts.is_complete();
        run.metadata.append(&mut facts.metadata);
        self.domains.push((name, node.domains));
        Ok(())
    }

    /// What the nodes come to.
    pub fn finish(mut self) -> Result<Analysis, EmptySelection> {
        self.selection.check(&self.run, &self.totals)?;
        if self.domains.is_empty() {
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
        self.run.ranks = self.ranks.len().max(1) as u64;
        self.run.threads = Some(self.totals.threads).filter(|&threads| threads > 0);
        self.run.events = self.totals.events;
        self.doubts.extend(Survey::finish(&mut self.totals));
        let (waits, warnings) = std::mem::take(&mut self.totals.waits).finish(self.selection);
        self.doubts.extend(warnings);
        let gpu = gpu::summarise(&self.totals);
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
        let mut rows = rows::Rows::of(self.totals, self.run.ranks);
        self.doubts.add_estimates(&rows.regions);
        self.doubts
            .add_groups(&rows.inseparable, &rows.regions, self.run.added.is_some());
        processes::finish(&mut self.processes);
        self.doubts.extend(functions::mark_throttled(
            &mut rows,
            &mut self.untimed_visits,
        ));
        Ok(Analysis {
            run: self.run,
            energy: energy::summarise(self.domains, &rows.regions, rows.inseparable),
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
            marks,
            metrics,
            trust: self.doubts.finish(),
        })
    }
}
