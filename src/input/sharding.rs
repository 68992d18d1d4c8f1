//! One shard of a [`Run`].

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ergscope_analysis::{Selection, ShardWriter};
use ergscope_store::Folder;

use super::{Parts, Run};
use crate::shards::{Header, Origin, Saving, Shard};

impl Run {
    /// Passes over the nodes of the other shards from now on.
    pub fn keep(&mut self, shard: Shard) -> Result<()> {
        ensure!(
            !matches!(self.parts, Parts::Shards(_)),
            "the input is made of shards already; leave out --shard to merge them"
        );
        // Which of a host's files count depends on the others.
        let continues = |node: usize| match &self.parts {
            Parts::NodeFiles(files) => Folder::are_of_one_host(&files[node - 1], &files[node]),
            _ => false,
        };
        self.kept = Some(shard.of(self.nodes(), continues));
        Ok(())
    }

    /// Fails for shards.
    pub fn ensure_has_nodes(&self) -> Result<()> {
        ensure!(
            !matches!(self.parts, Parts::Shards(_)),
            "shards hold sums and no events; give the run itself"
        );
        Ok(())
    }

    /// The nodes that are read.
    pub fn kept(&self) -> Range<usize> {
        self.kept.clone().unwrap_or(0..self.nodes())
    }

    /// What is selected: shards were narrowed when they were made.
    pub fn selection(&self, asked: &Selection) -> Result<Selection> {
        match &self.parts {
            Parts::Shards(shards) => shards.selection(asked),
            _ => Ok(asked.clone()),
        }
    }

    /// Tells a selection of it from any other, and from itself once it has grown.
    pub fn fingerprint(&self, selection: &Selection) -> Result<u32> {
        let node_files = match &self.parts {
            Parts::NodeFiles(files) => &files[..],
            _ => &[],
        };
        Origin::fingerprint(&self.identifying, node_files, selection)
            .context("cannot read the input")
    }

    /// Reads a shard's nodes, and stores their sums in `folder` for a merge.
    pub fn save_shard(&mut self, shard: Shard, selection: &Selection, folder: &Path) -> Result<()> {
        self.keep(shard)?;
        let header = Header {
            origin: Origin {
                command: self.command.clone(),
                format: self.format.clone(),
                nodes: self.nodes(),
                fingerprint: self.fingerprint(selection)?,
            },
            selection: selection.clone(),
            shard,
            nodes: self.kept(),
        };
        let mut file = Saving::begin(folder, &header)?;
        let (first, nodes) = (header.nodes.start, self.nodes());
        let mut writer = ShardWriter::new(selection, first, nodes, &mut file.content);
        let writing = || format!("cannot write {:?}", file.path);
        self.each_node(|mut node| writer.add(&mut node)?.with_context(writing))?;
        drop(writer);
        file.finish()
    }
}
