//! Writes records, each after those of its nodes that have not been written.

use std::io::{self, Write};

use super::{NodeId, Record, Tree};

/// It makes a write for each record, so `W` should buffer.
///
/// The format has no escape for control characters but the line feed. A tab is written as it is,
/// and any other becomes U+FFFD.
pub struct Writer<W> {
    out: W,
    /// A record's, after those of its new nodes.
    lines: Vec<u8>,
    /// By node.
    is_written: Vec<bool>,
}

impl<W: Write> Writer<W> {
    /// A file has no header, so nothing is written yet.
    pub fn new(out: W) -> Self {
        Self {
            out,
            lines: Vec::new(),
            is_written: vec![true; Tree::IMPLICIT as usize],
        }
    }

    /// Every record must be of the same tree, which may grow meanwhile.
    pub fn write(&mut self, tree: &Tree, record: &Record) -> io::Result<()> {
        self.lines.clear();
        self.is_written.resize(tree.count(), false);
        for &id in record.references.iter().chain(&record.attributes) {
            self.define(tree, id);
        }
        self.put(match record.is_globals {
            true => "__rec=globals",
            false => "__rec=ctx",
        });
        self.ids(",ref", &record.references);
        let values = || record.values().map(|(_, value)| value);
        let is_value_last = values().last().is_none_or(may_end_a_line);
        if is_value_last {
            self.ids(",attr", &record.attributes);
        }
        if !record.attributes.is_empty() {
            self.values(values());
        }
        if !is_value_last {
            self.ids(",attr", &record.attributes);
        }
        self.put("\n");
        self.out.write_all(&self.lines)
    }

    fn put(&mut self, text: &str) {
        self.lines.extend_from_slice(text.as_bytes());
    }

    fn define(&mut self, tree: &Tree, id: NodeId) {
        let mut wanted = Vec::from_iter(Some(id).filter(|id| !self.is_written[id.index()]));
        while let Some(&id) = wanted.last() {
            let node = tree.node(id);
            let mut needs = [node.attribute].into_iter().chain(node.parent);
            if let Some(earlier) = needs.find(|id| !self.is_written[id.index()]) {
                wanted.push(earlier);
                continue;
            }
            wanted.pop();
            self.is_written[id.index()] = true;
            self.ids("__rec=node,id", &[id]);
            if node.parent.is_some() || may_end_a_line(&node.value) {
                self.ids(",attr", &[node.attribute]);
                self.values([&*node.value]);
            } else {
                self.values([&*node.value]);
                self.ids(",attr", &[node.attribute]);
            }
            self.ids(",parent", node.parent.as_slice());
            self.put("\n");
        }
    }

    fn ids(&mut self, key: &str, ids: &[NodeId]) {
        if !ids.is_empty() {
            self.put(key);
        }
        for id in ids {
            self.put("=");
            self.put(itoa::Buffer::new().format(id.0));
        }
    }

    fn values<'a>(&mut self, values: impl IntoIterator<Item = &'a str>) {
        self.put(",data");
        for value in values {
            self.put("=");
            for byte in value.bytes() {
                match byte {
                    b'\\' | b',' | b'=' => self.lines.extend([b'\\', byte]),
                    b'\n' => self.put("\\n"),
                    _ if is_unwritable(byte.into()) => self.put("\u{fffd}"),
                    _ => self.lines.push(byte),
                }
            }
        }
    }
}

/// Whether it becomes U+FFFD.
pub fn is_unwritable(letter: char) -> bool {
    letter < ' ' && !matches!(letter, '\t' | '\n')
}

/// Caliper's reader for Python trims each line, and loses an empty value at its end.
fn may_end_a_line(value: &str) -> bool {
    value.ends_with(|last: char| !last.is_whitespace())
}
