//! One snapshot, or the run's metadata.

use std::fmt::{Display, Write};

use super::{Attribute, NodeId, Tree};

/// It is filled again and again, so that reading allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Whether it holds metadata of the run, and no snapshot.
    pub is_globals: bool,
    /// Each stands for a node and its ancestors.
    pub references: Vec<NodeId>,
    pub(super) attributes: Vec<NodeId>,
    /// Where in `text` the value of each attribute ends.
    pub(super) ends: Vec<usize>,
    pub(super) text: String,
}

impl Record {
    /// Makes it an empty snapshot.
    pub fn clear(&mut self) {
        self.is_globals = false;
        self.references.clear();
        self.attributes.clear();
        self.ends.clear();
        self.text.clear();
    }

    /// Adds a value of its own.
    pub fn push(&mut self, attribute: NodeId, value: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{value}");
        self.attributes.push(attribute);
        self.ends.push(self.text.len());
    }

    /// Its own values, with their attributes.
    pub fn values(&self) -> impl Iterator<Item = (NodeId, &str)> {
        let mut start = 0;
        let texts = self.ends.iter();
        let texts = texts.map(move |&end| &self.text[std::mem::replace(&mut start, end)..end]);
        self.attributes.iter().copied().zip(texts)
    }

    /// All that it says: each reference's values from the outermost on, then its own.
    pub fn entries<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = (Attribute<'a>, &'a str)> {
        let chains = self.references.iter();
        let nodes = chains.flat_map(|&id| Vec::from_iter(tree.chain(id)).into_iter().rev());
        let values = nodes.map(|node| (node.attribute, &*node.value));
        (values.chain(self.values())).map(|(attribute, value)| (tree.attribute(attribute), value))
    }
}
