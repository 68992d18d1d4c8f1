//! Hands a writer the timeline of each node.

use std::io;

use anyhow::{Result, bail, ensure};
use ergscope_analysis::{Exporter, NodeClock, Selection, WantedSeries};
use ergscope_formats::export::EachNode;

use super::notes::Notes;
use super::summary;
use crate::input::Run;

pub struct Nodes<'a> {
    pub run: &'a mut Run,
    pub selection: &'a Selection,
    pub clocks: &'a [NodeClock],
    pub series: WantedSeries<'a>,
    pub notes: &'a mut Notes,
}

impl Nodes<'_> {
    pub fn give(&mut self, each: &mut EachNode<'_>) -> io::Result<()> {
        (self.read(each)).map_err(|error| io::Error::other(format!("{error:#}")))
    }

    fn read(&mut self, each: &mut EachNode<'_>) -> Result<()> {
        let (mut indices, nodes) = (self.run.kept(), self.run.nodes());
        let is_whole = indices.len() == nodes;
        let mut exporter = Exporter::new(self.selection, nodes, self.clocks);
        exporter.series = self.series;
        let (mut is_any_selected, mut refusal) = (false, None);
        self.run.each_node(|mut node| {
            let (mut timeline, analysis) = exporter.read(&mut node)?;
            timeline.index = indices.next().unwrap_or_default();
            summary::demangle(timeline.names.iter_mut());
            if let Some((analysis, empty)) = analysis {
                self.notes.learn(&analysis);
                timeline.summary = Some(summary::of(analysis));
                is_any_selected |= empty.is_none();
                refusal = empty;
            }
            each(&timeline)?;
            Ok(timeline.steps.check()?)
        })?;
        if let Some(empty) = refusal.filter(|_| is_whole && !is_any_selected) {
            bail!(empty);
        }
        (self.notes).put_first(exporter.missing(self.run.kept().len(), nodes));
        let found = exporter.shortfall;
        ensure!(
            found.has_events || !found.has_totals || self.selection.by_rank,
            "the input holds totals and no events; export it to cali, json-split, cubex, parquet \
             or folded, or record it with --mode trace"
        );
        self.notes.shortfall = found;
        Ok(())
    }
}
