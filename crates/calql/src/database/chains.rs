//! Chains of values, and what a row says through them.

use std::io;

use super::{Database, Key, Link, Node, Row};
use crate::Value;

const MAX_NODES: usize = 1 << 25;
/// Twice what a thread can have open, which leaves room for a sampled stack under that.
const MAX_DEPTH: u32 = 8192;

impl Database {
    /// A node's value, made safe to print.
    pub fn shown(&self, node: Node) -> String {
        ergscope_report::visible(&self.links[node.index()].value.to_string()).into_owned()
    }

    /// The node with this value, added if it is new. Fails past the limits.
    pub fn child(&mut self, parent: Node, key: Key, value: Value) -> io::Result<Node> {
        let wanted = (parent, key, value);
        if let Some(&node) = self.nodes.get(&wanted) {
            return Ok(node);
        }
        let (node, depth) = (Node(self.links.len() as u32), self.depth(parent) as u32 + 1);
        if node.index() > MAX_NODES || depth > MAX_DEPTH {
            return Err(io::Error::other(format!(
                "the records have over {MAX_NODES} nodes, or nest over {MAX_DEPTH} deep"
            )));
        }
        self.links.push(Link {
            parent,
            key,
            value: wanted.2.clone(),
            depth,
        });
        self.nodes.insert(wanted, node);
        Ok(node)
    }

    /// The chain of `outer`, and then that of `inner`.
    pub fn join(&mut self, outer: Node, inner: Node) -> io::Result<Node> {
        if outer == Node::NONE || inner == Node::NONE {
            return Ok(outer.max(inner));
        }
        if let Some(&node) = self.joined.get(&(outer, inner)) {
            return Ok(node);
        }
        let node = self.extend(outer, self.steps(inner))?;
        self.joined.insert((outer, inner), node);
        Ok(node)
    }

    pub(crate) fn extend(&mut self, outer: Node, steps: Vec<(Key, Value)>) -> io::Result<Node> {
        let mut steps = steps.into_iter();
        steps.try_fold(outer, |at, (key, value)| self.child(at, key, value))
    }

    /// The next node outward.
    pub fn parent(&self, node: Node) -> Node {
        self.links[node.index()].parent
    }

    pub(crate) fn depth(&self, node: Node) -> usize {
        self.links[node.index()].depth as usize
    }

    /// A node's value and its ancestors', the innermost first.
    pub(crate) fn chain(&self, node: Node) -> impl Iterator<Item = (Key, &Value)> {
        let links = std::iter::successors(Some(&self.links[node.index()]), |link| {
            Some(&self.links[link.parent.index()])
        });
        (links.take(self.depth(node))).map(|link| (link.key, &link.value))
    }

    /// The same, the outermost first.
    pub(crate) fn steps(&self, node: Node) -> Vec<(Key, Value)> {
        let mut steps = Vec::from_iter(self.chain(node).map(|(key, it)| (key, it.clone())));
        steps.reverse();
        steps
    }

    /// All that a row says, the innermost first.
    pub(crate) fn entries<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (Key, &'a Value)> {
        let own = row.values.iter().map(|(key, value)| (*key, value));
        (self.chain(row.path).chain(self.chain(row.labels))).chain(own)
    }

    /// A row's values of one attribute, the innermost first.
    pub(crate) fn all<'a>(&'a self, row: &'a Row, key: Key) -> impl Iterator<Item = &'a Value> {
        let own = row.own(key);
        let chain = match own {
            Some(_) => Node::NONE,
            None if key == Key::PATH || self.attribute(key).is_nested() => row.path,
            None => row.labels,
        };
        let shared = self.chain(chain);
        let shared = shared.filter(move |it| it.0 == key || key == Key::PATH);
        own.into_iter().chain(shared.map(|it| it.1))
    }

    /// The innermost of them.
    pub(crate) fn get<'a>(&'a self, row: &'a Row, key: Key) -> Option<&'a Value> {
        row.own(key).or_else(|| self.all(row, key).next())
    }

    /// All of them as one, with `/` between.
    pub(crate) fn cell(&self, row: &Row, key: Key) -> Option<Value> {
        match &Vec::from_iter(self.all(row, key))[..] {
            [] => None,
            [only] => Some((*only).clone()),
            all => {
                let texts = Vec::from_iter(all.iter().rev().map(ToString::to_string));
                Some(texts.join("/").as_str().into())
            }
        }
    }
}
