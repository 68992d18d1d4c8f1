//! Reads a run's nodes for an export or the viewer, one at a time.

use ergscope_model::timeline::Timeline;
use ergscope_model::{Source, Warning};

use crate::hosts::Hosts;
use crate::part::Admitted;
use crate::roster::Roster;
use crate::tape::Store;
use crate::timeline::{Followed, Follower, Nobody};
use crate::{Analysis, EmptySelection, NodeClock, Selection, Shortfall, timeline};

/// A node's own analysis, and why it holds nothing of what is selected, if so.
pub type OwnAnalysis = (Analysis, Option<EmptySelection>);

/// Gives the [`Timeline`] of each node in turn.
pub struct Exporter<'a> {
    selection: &'a Selection,
    aligned: &'a [NodeClock],
    hosts: Option<Hosts>,
    roster: Roster,
    /// None at first.
    pub series: timeline::WantedSeries<'a>,
    /// Of the nodes so far.
    pub shortfall: Shortfall,
}

impl<'a> Exporter<'a> {
    /// For a run of so many nodes. One that is not among the `aligned` keeps its wall clock.
    pub fn new(selection: &'a Selection, nodes: usize, aligned: &'a [NodeClock]) -> Self {
        Self {
            selection,
            aligned,
            hosts: (nodes > 1).then(Hosts::default),
            roster: Roster::default(),
            series: &|_, _| Vec::new(),
            shortfall: Shortfall::default(),
        }
    }

    /// Once so many of the run's `nodes` are read: the lost nodes and ranks that no node's own
    /// analysis tells of.
    pub fn missing(&mut self, read: usize, nodes: usize) -> Vec<Warning> {
        if read < nodes {
            self.roster.narrow_to_shard(nodes);
        }
        self.roster.missing()
    }

    /// Reads the next node, and with [`Selection::by_rank`] also analyses it by itself.
    pub fn read<S: Source>(
        &mut self,
        source: &mut S,
    ) -> Result<(Timeline, Option<OwnAnalysis>), S::Error> {
        let (node, selection) = (Admitted::of(source, self.hosts.as_mut())?, self.selection);
        let mut analysis = None;
        if selection.by_rank {
            let mut part = node.read(source, selection, true, &mut Store::default())?;
            if self.hosts.is_some() {
                // The other nodes' ranks are not missing.
                self.roster.merge(std::mem::take(&mut part.roster));
            }
            let empty = selection.check(&part.run, &part.totals).err();
            let finished = part.finish(Store::default(), selection, true, None);
            analysis = finished.ok().map(|analysis| (analysis, empty));
        }
        let followed = self.pass(source, &node, None::<&mut Nobody>)?;
        Ok((followed.timeline, analysis))
    }

    /// Reads the next node, and gives its steps to `follower` as they come.
    pub fn follow<S: Source>(
        &mut self,
        source: &mut S,
        follower: &mut impl Follower,
    ) -> Result<Followed, S::Error> {
        let node = Admitted::of(source, self.hosts.as_mut())?;
        self.pass(source, &node, Some(follower))
    }

    fn pass<S: Source>(
        &mut self,
        source: &mut S,
        node: &Admitted,
        follower: Option<&mut impl Follower>,
    ) -> Result<Followed, S::Error> {
        let (facts, shortfall) = (&node.facts, &mut self.shortfall);
        timeline::read(
            source,
            facts,
            self.selection,
            self.aligned,
            self.series,
            shortfall,
            follower,
        )
    }
}
