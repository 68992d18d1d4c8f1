//! The table of formats that a run can be written in, and what their writers are given.

mod cali;
mod chrome;
mod cube;
mod folded;
mod parquet;
mod perfetto;
mod profile;
mod spans;
mod split;
mod tracks;

use std::io::{self, Write};
use std::path::Path;

use ergscope_model::summary::Summary;
use ergscope_model::timeline::Timeline;

pub use crate::caliper::attribute_of as caliper_attribute;
pub use profile::metadata as caliper_globals;
pub use split::SplitDocument;

/// In the order in which the help lists them.
pub static WRITERS: &[Writer] = &[
    // Timelines.
    perfetto::WRITER,
    chrome::WRITER,
    crate::otf2::WRITER,
    // Profiles.
    cali::WRITER,
    split::WRITER,
    cube::WRITER,
    // Others.
    parquet::WRITER,
    folded::WRITER,
];

/// The key of the metadata that names the root of a system tree.
pub const MACHINE: &str = "ergscope.machine";

/// One format.
pub struct Writer {
    /// The value of `--to`.
    pub name: &'static str,
    /// What reads it.
    pub help: &'static str,
    /// What it is given.
    pub needs: Needs,
    /// What else the run has is said to be left out.
    pub holds: Contents,
    /// What it makes. Its caller sees to it that this appears whole or not at all.
    pub output: Output,
}

/// What a [`Job`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// The summary with each rank's totals, and no timelines.
    Totals,
    /// The summary without them, and the timelines, on clocks that messages have set.
    Timelines,
    /// Each node as if it were the only one: its timeline on its wall clock, with its own summary.
    /// The job's summary has only the command.
    Nodes,
}

/// What a run may have besides the time of its regions and kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Content {
    Events,
    Ranks,
    Visits,
    RegionJoules,
    Power,
    Messages,
    Marks,
    Metrics,
    Samples,
    Counters,
    Metadata,
    HotSpots,
    Resources,
}

/// A set of [`Content`].
#[derive(Clone, Copy)]
pub struct Contents(u32);

impl Contents {
    const NONE: Self = Self(0);

    /// What every format with events holds.
    pub(crate) const TIMELINE: Self = Self::NONE.and(&[
        Content::Events,
        Content::Ranks,
        Content::Visits,
        Content::Power,
        Content::Marks,
        Content::Metrics,
        Content::Metadata,
    ]);

    /// What Caliper's and Cube's profiles all hold.
    const PROFILE: Self = Self::NONE.and(&[
        Content::Visits,
        Content::RegionJoules,
        Content::Samples,
        Content::Metadata,
    ]);

    pub(crate) const fn and(self, more: &[Content]) -> Self {
        match more {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u32).and(rest),
        }
    }

    /// Whether it is in the set.
    pub fn contains(self, content: &Content) -> bool {
        self.0 & 1 << *content as u32 != 0
    }
}

/// Where a writer writes.
pub enum Output {
    /// To a buffered stream.
    File(fn(&mut Job<'_>, &mut dyn Write) -> io::Result<()>),
    /// Into an empty folder.
    Folder {
        /// Fills it.
        write: fn(&mut Job<'_>, &Path) -> io::Result<()>,
        /// All that it may then hold; `*` stands for [`Job::stem`]. Given a path that ends as the
        /// first does, the entries go beside each other under that stem, and no folder is made.
        entries: &'static [&'static str],
    },
}

/// What folded stacks are weighted by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weight {
    /// Nanoseconds.
    #[default]
    Time,
    /// Microjoules.
    Energy,
}

/// Takes one node's timeline.
pub type EachNode<'a> = dyn FnMut(&Timeline) -> io::Result<()> + 'a;

/// One export.
pub struct Job<'a> {
    /// The whole run's totals.
    pub summary: &'a Summary,
    /// Gives each node's timeline in turn. Each call reads the input again.
    pub each_node: &'a mut dyn FnMut(&mut EachNode<'_>) -> io::Result<()>,
    /// False if `--ranks` has chosen some.
    pub has_all_ranks: bool,
    /// For the names of a folder's entries.
    pub stem: &'a str,
    /// For folded stacks.
    pub weight: Weight,
    /// Whether folded stacks are the sampled ones.
    pub samples: bool,
    /// What the writer could not hold besides, each as it would follow "left out: ".
    pub left_out: Vec<String>,
}
