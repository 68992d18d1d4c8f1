//! Sums by call path over the threads of a node, or of many.

mod check;
mod merge;

use std::collections::BTreeMap;
use std::rc::Rc;

use ergscope_model::{Kind, NameId, PathId, Paths, Tally, Warning, code};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::energy::{Accounts, Draw};
use crate::ranks::RankTimes;
use crate::samples::SampleSums;
use crate::{counters, gpu};
pub use check::Extent;
pub use merge::Renumbering;

/// Past this many, new call paths are merged by their last name.
pub const MAX_PATHS: usize = 250_000;

/// What a call path has to itself.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Own {
    pub visits: u64,
    pub busy_ns: f64,
    pub bytes: u64,
    pub queued_ns: u64,
    /// Threads that were in it or below it.
    pub threads: u64,
    /// The number of the last of those.
    last_thread: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Name {
    pub kind: Kind,
    pub text: Rc<str>,
    pub threads: u64,
    /// How many call paths end in it.
    pub paths: u32,
    /// The number of the last thread that was counted.
    last_thread: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Totals {
    names: Vec<Name>,
    /// Totals from a shard are only ever merged into others, which needs no index.
    #[serde(skip)]
    name_ids: FxHashMap<(Kind, Rc<str>), NameId>,
    pub paths: Paths,
    /// By path.
    pub own: Vec<Own>,
    /// The parent of the paths that came too late, once there are any.
    pub overflow: Option<PathId>,
    pub by_rank: RankTimes,
    /// Only for an export.
    pub ledger: Option<crate::ledger::Ledger>,
    pub accounts: Accounts,
    pub samples: SampleSums,
    /// What the nodes drew while each range was open.
    pub range_draws: FxHashMap<PathId, Draw>,
    pub gpu: gpu::Sums,
    pub losses: crate::findings::Sums,
    pub mpi: crate::mpi::Sums,
    pub counters: counters::Sums,
    pub source: crate::source::SourceSums,
    pub cpu_counts: crate::cpu_counters::Sums,
    pub imported: crate::imported::Imported,
    pub waits: crate::waits::Journal,
    pub threads: u64,
    pub events: u64,
    pub marks: BTreeMap<String, u64>,
    pub metrics: BTreeMap<String, Tally>,
}

impl Default for Totals {
    fn default() -> Self {
        Self {
            names: Vec::new(),
            name_ids: FxHashMap::default(),
            paths: Paths::default(),
            own: vec![Own::default()],
            overflow: None,
            by_rank: RankTimes::default(),
            ledger: None,
            accounts: Accounts::default(),
            samples: SampleSums::default(),
            range_draws: FxHashMap::default(),
            gpu: gpu::Sums::default(),
            losses: Default::default(),
            mpi: Default::default(),
            counters: counters::Sums::default(),
            source: Default::default(),
            cpu_counts: Default::default(),
            imported: Default::default(),
            waits: Default::default(),
            threads: 0,
            events: 0,
            marks: BTreeMap::new(),
            metrics: BTreeMap::new(),
        }
    }
}

impl Totals {
    pub fn is_empty(&self) -> bool {
        self.paths.count() == 1
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    /// Frees what only reading needs, and gives the ranks' times.
    pub fn close(&mut self) -> RankTimes {
        self.name_ids = FxHashMap::default();
        std::mem::take(&mut self.by_rank)
    }

    /// The last name of a path other than the root.
    pub fn name_of(&self, path: PathId) -> &Name {
        &self.names[self.paths.name(path).0 as usize]
    }

    /// The names along a path, the outermost first.
    pub fn spelt(&self, path: PathId) -> Vec<String> {
        let text = |name: NameId| self.names[name.0 as usize].text.to_string();
        let mut names: Vec<_> = self.paths.names_outward(path).map(text).collect();
        names.reverse();
        names
    }

    pub fn intern(&mut self, kind: Kind, text: impl Into<Rc<str>>) -> NameId {
        let text = text.into();
        *self
            .name_ids
            .entry((kind, Rc::clone(&text)))
            .or_insert_with(|| {
                self.names.push(Name {
                    kind,
                    text,
                    threads: 0,
                    paths: 0,
                    last_thread: 0,
                });
                NameId(self.names.len() as u32 - 1)
            })
    }

    pub fn child(&mut self, parent: PathId, name: NameId) -> PathId {
        if let Some(known) = self.paths.find(parent, name) {
            return known;
        }
        let parent = if self.paths.count() < MAX_PATHS {
            parent
        } else {
            self.overflow_parent()
        };
        self.paths
            .find(parent, name)
            .unwrap_or_else(|| self.add_path(parent, name))
    }

    fn add_path(&mut self, parent: PathId, name: NameId) -> PathId {
        self.own.push(Own::default());
        self.names[name.0 as usize].paths += 1;
        self.paths.child(parent, name)
    }

    fn overflow_parent(&mut self) -> PathId {
        self.overflow.unwrap_or_else(|| {
            let name = self.intern(Kind::User, "(too many call paths)");
            let path = self.paths.find(PathId::ROOT, name);
            let path = path.unwrap_or_else(|| self.add_path(PathId::ROOT, name));
            *self.overflow.insert(path)
        })
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "the run has over {MAX_PATHS} call paths; later ones are merged by name under \
             \"(too many call paths)\", so their parents' inclusive times are too low; narrow the \
             report with --region"
        );
        self.overflow
            .map(|_| Warning::new(code::LIMIT_REACHED, message))
    }

    /// Counts a thread once in each of these paths, their ancestors and their names.
    pub fn count_thread(&mut self, visited: FxHashSet<PathId>) {
        self.threads += 1;
        let thread = self.threads as u32;
        for mut path in visited {
            while path != PathId::ROOT && self.own[path.index()].last_thread != thread {
                let own = &mut self.own[path.index()];
                (own.threads, own.last_thread) = (own.threads + 1, thread);
                let name = &mut self.names[self.paths.name(path).0 as usize];
                name.threads += u64::from(name.last_thread != thread);
                name.last_thread = thread;
                path = self.paths.parent(path);
            }
        }
    }
}
