//! Reads a run's nodes for an export, one at a time.

use ergscope_model::timeline::Timeline;
use ergscope_model::{Source, Warning};

use crate::hosts::Hosts;
use crate::part::Admitted;
use crate::roster::Roster;
use crate::tape::Store;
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

    /// Once every node is read: the lost nodes and ranks that no node's own analysis tells of.
    pub fn missing(&self) -> Vec<Warning> {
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
            let finished = part.finish(Store::default(), selection, true);
            analysis = finished.ok().map(|analysis| (analysis, empty));
        }
        let shortfall = &mut self.shortfall;
        let (aligned, series) = (self.aligned, self.series);
        let timeline = timeline::read(source, &node.facts, selection, aligned, series, shortfall)?;
        Ok((timeline, analysis))
    }
}
