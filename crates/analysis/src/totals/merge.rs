//! Adds one node's totals to those of the run.

use ergscope_model::{NameId, PathId};

use super::{Own, Totals};
use crate::facts::{add_counts, add_to, in_order};

/// What a node's names and call paths are called in the run's totals.
pub struct Renumbering {
    pub names: Vec<NameId>,
    pub paths: Vec<PathId>,
}

impl Renumbering {
    pub fn unchanged(totals: &Totals) -> Self {
        Self {
            names: (0..totals.names.len() as u32).map(NameId).collect(),
            paths: (0..totals.paths.count() as u32).map(PathId).collect(),
        }
    }

    pub fn name(&self, name: NameId) -> NameId {
        self.names[name.0 as usize]
    }

    pub fn path(&self, path: PathId) -> PathId {
        self.paths[path.index()]
    }
}

impl Own {
    pub fn add(&mut self, other: &Self) {
        add_to(&mut self.visits, other.visits);
        self.busy_ns += other.busy_ns;
        add_to(&mut self.bytes, other.bytes);
        add_to(&mut self.queued_ns, other.queued_ns);
        add_to(&mut self.threads, other.threads);
    }
}

impl Totals {
    /// Takes in a node's names and call paths alone.
    pub fn renumber(&mut self, node: &Self) -> Renumbering {
        let names = (node.names.iter()).map(|it| self.intern(it.kind, it.text.clone()));
        let mut ids = Renumbering {
            names: names.collect(),
            paths: vec![PathId::ROOT],
        };
        for (path, parent, name) in node.paths.iter() {
            ids.paths.push(match node.overflow == Some(path) {
                true => self.overflow_parent(),
                false => self.child(ids.path(parent), ids.name(name)),
            });
        }
        ids
    }

    pub fn merge(&mut self, node: Self) -> Renumbering {
        let ids = self.renumber(&node);
        let Self {
            names,
            name_ids: _,
            paths: _,
            own,
            overflow: _,
            by_rank,
            ledger,
            accounts,
            samples,
            range_draws,
            gpu,
            losses,
            mpi,
            counters,
            source,
            cpu_counts,
            imported,
            waits,
            threads,
            events,
            marks,
            metrics,
        } = node;
        for (id, name) in ids.names.iter().zip(names) {
            add_to(&mut self.names[id.0 as usize].threads, name.threads);
        }
        for (path, own) in ids.paths.iter().zip(&own) {
            self.own[path.index()].add(own);
        }
        self.by_rank.merge(by_rank, &ids);
        if let Some(ledger) = ledger {
            self.ledger.get_or_insert_default().merge(ledger, &ids);
        }
        if !accounts.is_empty() {
            self.accounts.open(self.paths.count(), self.names.len());
            self.accounts.merge(accounts, &ids);
        }
        self.samples.merge(samples);
        for (path, draw) in in_order(range_draws) {
            self.range_draws
                .entry(ids.path(path))
                .or_default()
                .add(&draw);
        }
        self.gpu.merge(gpu, &ids);
        self.losses.merge(losses, &ids);
        self.mpi.merge(mpi, &ids);
        self.counters.merge(counters, &ids);
        self.source.merge(source);
        self.cpu_counts.merge(cpu_counts, &ids);
        self.imported.merge(imported, &ids);
        self.waits.merge(waits);
        add_to(&mut self.threads, threads);
        add_to(&mut self.events, events);
        add_counts(&mut self.marks, marks);
        for (name, tally) in metrics {
            self.metrics
                .entry(name)
                .and_modify(|sum| sum.merge(tally))
                .or_insert(tally);
        }
        ids
    }
}
