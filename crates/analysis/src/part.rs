//! What a node comes to, and what several do.
//!
//! Each node is read as if it were the first, and the parts are added in the order of the run. So
//! the result is the same to the last digit wherever each node was read.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::{Source, Status, Warning};
use serde::{Deserialize, Serialize};

use crate::facts::{NodeFacts, add_counts, sum_of};
use crate::hosts::Hosts;
use crate::ranks::RankTimes;
use crate::roster::Roster;
use crate::totals::{Renumbering, Totals};
use crate::trust::Doubts;
use crate::waits::Store;
use crate::{DomainEnergy, ProcessUse, Run, Selection, conditions, functions, node, processes};

#[derive(Default, Serialize, Deserialize)]
pub struct Part {
    pub run: Run,
    pub totals: Totals,
    pub doubts: Doubts,
    /// Selected or not.
    pub ranks: BTreeSet<u32>,
    pub roster: Roster,
    /// Each node's name and domains.
    pub domains: Vec<(String, Vec<DomainEnergy>)>,
    pub processes: Vec<ProcessUse>,
    pub unfinished: bool,
    pub untimed_visits: BTreeMap<String, u64>,
    /// The host of the first node, unless an earlier node of the run is of that host too.
    pub new_host: Option<String>,
}

/// A node whose facts are known, and whose bulk data is not.
pub struct Admitted {
    pub facts: NodeFacts,
    name: String,
    is_one_of_several: bool,
    is_new_host: bool,
    left_out: Option<Warning>,
}

impl Admitted {
    /// A run of one node needs no `hosts`.
    pub fn of<S: Source>(source: &mut S, hosts: Option<&mut Hosts>) -> Result<Self, S::Error> {
        let mut facts = NodeFacts::default();
        source.facts(&mut |fact| facts.learn(fact))?;
        let is_one_of_several = hosts.is_some();
        let is_new_host = hosts.as_ref().is_none_or(|it| !it.knows(&facts.host));
        let (name, left_out) = match hosts {
            Some(hosts) => hosts.admit(&mut facts),
            None => (facts.host.clone(), None),
        };
        let devices = facts.devices();
        conditions::claim_used(&mut facts.domains, &devices);
        Ok(Self {
            facts,
            name,
            is_one_of_several,
            is_new_host,
            left_out,
        })
    }

    pub fn read<S: Source>(
        &self,
        source: &mut S,
        selection: &Selection,
        is_fitted: bool,
        tapes: &mut Store,
    ) -> Result<Part, S::Error> {
        let (facts, mut part) = (&self.facts, Part::default());
        functions::add_untimed(facts, &mut part.untimed_visits);
        part.totals.cpu_counts.begin_node(facts);
        part.roster.add(facts);
        let mut node = node::read(source, facts, selection, is_fitted, &mut part.totals, tapes)?;
        part.totals.mpi.end_node(facts);
        for domain in &mut node.domains {
            domain.conditions.measured_s = self.is_one_of_several.then_some(node.measured_s);
        }
        let doubts = &mut part.doubts;
        doubts.add_node(facts, &node.left_open);
        doubts.extend(self.left_out.clone());
        doubts.extend(conditions::warnings(
            &facts.domains,
            &facts.devices(),
            &node.domains,
        ));
        doubts.extend(node.warnings.into_iter().chain(source.damage()));

        let selected = (facts.processes.values()).filter(|it| selection.has_process(Some(it)));
        let pids: BTreeSet<_> = selected.map(|process| process.pid).collect();
        let (exit_code, signal) = match facts.status() {
            Some(Status::Code(code)) => (Some(code), None),
            Some(Status::Signal(signal)) => (None, Some(signal)),
            None => (None, None),
        };
        part.run = Run {
            wall_s: if facts.is_remote { 0.0 } else { node.wall_s },
            measured_s: node.measured_s,
            exit_code,
            signal,
            // A program that could not be measured has run all the same.
            processes: (pids.len() as u64).max(u64::from(selection.ranks.is_none())),
            metadata: facts.metadata.clone(),
            cpu: node.cpu,
            added: node.added,
            lacks: facts.lacks,
            ..Run::default()
        };
        let present = facts.processes.values().filter(|it| !it.is_left_out);
        part.ranks = present.filter_map(|it| it.rank).collect();
        processes::add(facts, selection, &mut part.processes);
        part.unfinished = !facts.is_complete() || facts.lacks.end;
        part.domains = vec![(self.name.clone(), node.domains)];
        part.new_host = self.is_new_host.then(|| facts.host.clone());
        Ok(part)
    }
}

impl Part {
    /// As [`merge`](Self::merge), for a node that was read in this process. The first is not
    /// copied: it is often the only one, and may be large.
    pub fn absorb(&mut self, node: Self) -> Renumbering {
        if !self.domains.is_empty() {
            return self.merge(node);
        }
        *self = node;
        Renumbering::unchanged(&self.totals)
    }

    pub fn merge(&mut self, node: Self) -> Renumbering {
        let Self {
            run,
            totals,
            doubts,
            ranks,
            roster,
            domains,
            processes,
            unfinished,
            untimed_visits,
            new_host,
        } = node;
        if new_host.is_some() {
            RankTimes::make_room(&mut self.totals);
        }
        self.run.merge(run);
        self.doubts.merge(doubts);
        self.ranks.extend(ranks);
        self.roster.merge(roster);
        self.domains.extend(domains);
        processes::merge(&mut self.processes, processes);
        self.unfinished |= unfinished;
        add_counts(&mut self.untimed_visits, untimed_visits);
        self.totals.merge(totals)
    }
}

impl Run {
    fn merge(&mut self, node: Self) {
        let Self {
            wall_s,
            measured_s,
            exit_code,
            signal,
            processes,
            metadata,
            cpu,
            added,
            lacks,
            // These are set at the end.
            command: _,
            complete: _,
            ranks: _,
            unselected_ranks: _,
            threads: _,
            events: _,
        } = node;
        self.wall_s = self.wall_s.max(wall_s);
        self.measured_s = self.measured_s.max(measured_s);
        let has_failed = self.signal.is_some() || self.exit_code > Some(0);
        if !has_failed && exit_code.or(signal).is_some() {
            (self.exit_code, self.signal) = (exit_code, signal);
        }
        self.processes = self.processes.saturating_add(processes);
        self.lacks.merge(lacks);
        self.metadata.extend(metadata);
        if let Some(cpu) = cpu {
            let sum = self.cpu.get_or_insert_default();
            sum.job_s += cpu.job_s;
            sum.others_s += cpu.others_s;
        }
        if let Some(added) = added {
            let sum = self.added.get_or_insert_default();
            sum.seconds = sum.seconds.max(added.seconds);
            sum.joules = sum_of(sum.joules, added.joules);
            sum.repeats = sum.repeats.saturating_add(added.repeats);
            sum.pauses = sum.pauses.saturating_add(added.pauses);
        }
    }
}
