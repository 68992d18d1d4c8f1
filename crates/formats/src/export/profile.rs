//! What the writers of Caliper's and Cube's profiles share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use ergscope_model::Kind;
use ergscope_model::summary::{CallPath, PathTotals, RankTotals, Summary};
use ergscope_model::timeline::Name;

use super::Job;
use crate::totals::{EXPORTED, UNREAD, WORLD_SIZE};

/// The totals to write.
pub struct Profile<'a> {
    pub tree: Cow<'a, [CallPath]>,
    /// If the ranks are merged, one that stands for all.
    pub by_rank: Cow<'a, [RankTotals]>,
    pub ranks: u64,
    pub metadata: BTreeMap<String, String>,
}

impl<'a> Profile<'a> {
    /// A run without regions gives its sampled stacks.
    pub fn of(job: &mut Job<'a>) -> io::Result<Self> {
        let summary = job.summary;
        let (tree, by_rank) = match (&summary.tree[..], &summary.sampled[..]) {
            ([], []) => {
                let cause = "the run has no regions, kernels or sampled stacks";
                return Err(io::Error::other(cause));
            }
            ([], _) => {
                let tree = sampled(summary);
                let all = RankTotals {
                    rank: 0,
                    host: String::new(),
                    paths: tree.iter().map(|path| path.totals).enumerate().collect(),
                };
                let has_ranks = summary.ranks > 1;
                (job.left_out).extend(has_ranks.then(|| "each rank's share of the samples".into()));
                (tree.into(), vec![all].into())
            }
            (tree, sampled) => {
                (job.left_out).extend((!sampled.is_empty()).then(|| "sampled stacks".into()));
                (tree.into(), summary.by_rank[..].into())
            }
        };
        Ok(Self {
            tree,
            by_rank,
            ranks: summary.ranks.max(1),
            metadata: metadata(summary),
        })
    }

    /// Whether only sums over the ranks are known.
    pub fn is_merged(&self) -> bool {
        self.by_rank.len() == 1 && self.ranks > 1
    }

    pub fn has(&self, figure: impl Fn(&PathTotals) -> bool) -> bool {
        self.tree.iter().any(|path| figure(&path.totals))
    }

    /// For a format that has no place for the spread over ranks that it is not given.
    pub fn lost_spread(&self) -> Option<String> {
        lost_spread(&self.tree).filter(|_| self.is_merged())
    }

    /// Moves aside the keys that the format uses itself, and says so.
    pub fn free_keys(&mut self, is_taken: impl Fn(&str) -> bool) -> Option<String> {
        let taken = Vec::from_iter(self.metadata.keys().filter(|it| is_taken(it)).cloned());
        for key in &taken {
            let value = self.metadata.remove(key).unwrap_or_default();
            self.metadata.insert(format!("metadata.{key}"), value);
        }
        let words = || format!("the metadata's keys {taken:?}, which now start with \"metadata.\"");
        (!taken.is_empty()).then(words)
    }

    /// For a format that cannot hold some characters.
    pub fn lost_characters(&self, is_lost: impl Fn(char) -> bool) -> Option<String> {
        let names = self.tree.iter().map(|path| &path.name.text);
        let mut texts = names.chain(self.metadata.iter().flat_map(|(key, it)| [key, it]));
        let is_any_lost = texts.any(|text| text.contains(&is_lost));
        is_any_lost.then(|| "control characters in names and metadata, which became U+FFFD".into())
    }
}

/// What is lost of a tree of merged ranks, where only its sums are written.
pub fn lost_spread(tree: &[CallPath]) -> Option<String> {
    let has_spread = tree.iter().any(|it| it.rank_extremes_s.is_some());
    has_spread.then(|| "the least and greatest time of a rank".into())
}

fn sampled(summary: &Summary) -> Vec<CallPath> {
    let (mut tree, mut above) = (Vec::new(), Vec::new());
    for stack in &summary.sampled {
        above.truncate(stack.depth);
        tree.push(CallPath {
            parent: above.last().copied(),
            depth: stack.depth,
            name: Name {
                kind: Kind::Function,
                text: stack.name.clone(),
                symbol: None,
            },
            totals: PathTotals {
                visits: None,
                inclusive_s: stack.seconds,
                exclusive_s: stack.seconds,
                energy_j: stack.joules,
                exclusive_energy_j: stack.joules,
            },
            rank_extremes_s: None,
        });
        above.push(tree.len() - 1);
    }
    for index in (0..tree.len()).rev() {
        let (inner, Some(parent)) = (tree[index].totals, tree[index].parent) else {
            continue;
        };
        let outer = &mut tree[parent].totals;
        outer.inclusive_s += inner.inclusive_s;
        outer.energy_j = (outer.energy_j.into_iter().chain(inner.energy_j)).reduce(|a, b| a + b);
    }
    tree
}

/// The run's, under the keys that Caliper and Adiak use where they have one.
pub fn metadata(summary: &Summary) -> BTreeMap<String, String> {
    const WALL: &str = "ergscope.wall_s";
    const ENERGY: &str = "ergscope.energy_j";
    let mut metadata = summary.metadata.clone();
    // These described the file that was read.
    let is_stale = |key: &str| [UNREAD, WALL, ENERGY, "mpi.rank"].contains(&key);
    metadata.retain(|key, _| !is_stale(key) && !key.starts_with("spot."));
    let ranks = summary.ranks.max(1).to_string();
    let figures = [(WALL, summary.wall_s), (ENERGY, summary.total_j)];
    let figures = figures.map(|(key, it)| Some((key.to_owned(), it?.to_string())));
    metadata.extend(figures.into_iter().flatten());
    metadata.insert(EXPORTED.into(), env!("CARGO_PKG_VERSION").into());
    metadata.insert(WORLD_SIZE.into(), ranks.clone());
    metadata.entry("jobsize".into()).or_insert(ranks);
    let command = format!("[{}]", summary.command.join(","));
    metadata.entry("cmdline".into()).or_insert(command);
    metadata
}
