//! Writes records, each after those of its nodes that have not been written.

use std::io::{self, Write};

use super::{NodeId, Record, Tree};

/// It makes many small writes, so `W` should buffer.
///
/// The format has no escape for control characters but the line feed. A tab is written as it is,
/// and any other becomes U+FFFD.
pub struct Writer<W> {
    out: W,
    /// By node.
    is_written: Vec<bool>,
}

impl<W: Write> Writer<W> {
    /// A file has no header, so nothing is written yet.
    pub fn new(out: W) -> Self {
        Self {
            out,
            is_written: vec![true; Tree::IMPLICIT as usize],
        }
    }

    /// Every record must be of the same tree, which may grow meanwhile.
    pub fn write(&mut self, tree: &Tree, record: &Record) -> io::Result<()> {
        self.is_written.resize(tree.count(), false);
        for &id in record.references.iter().chain(&record.attributes) {
            self.define(tree, id)?;
        }
        let kind = if record.is_globals { "globals" } else { "ctx" };
        write!(self.out, "__rec={kind}")?;
        self.ids("ref", &record.references)?;
        let values = || record.values().map(|(_, value)| value);
        let is_value_last = values().last().is_none_or(may_end_a_line);
        if is_value_last {
            self.ids("attr", &record.attributes)?;
        }
        if !record.attributes.is_empty() {
            self.values(values())?;
        }
        if !is_value_last {
            self.ids("attr", &record.attributes)?;
        }
        writeln!(self.out)
    }

    fn define(&mut self, tree: &Tree, id: NodeId) -> io::Result<()> {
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
            write!(self.out, "__rec=node,id={}", id.0)?;
            if node.parent.is_some() || may_end_a_line(&node.value) {
                self.ids("attr", &[node.attribute])?;
                self.values([&*node.value])?;
            } else {
                self.values([&*node.value])?;
                self.ids("attr", &[node.attribute])?;
            }
            self.ids("parent", node.parent.as_slice())?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn ids(&mut self, key: &str, ids: &[NodeId]) -> io::Result<()> {
        if !ids.is_empty() {
            write!(self.out, ",{key}")?;
        }
        ids.iter().try_for_each(|id| write!(self.out, "={}", id.0))
    }

    fn values<'a>(&mut self, values: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        self.out.write_all(b",data")?;
        for value in values {
            self.out.write_all(b"=")?;
            for letter in value.chars() {
                match letter {
                    '\\' | ',' | '=' => write!(self.out, "\\{letter}"),
                    '\n' => self.out.write_all(b"\\n"),
                    _ if is_unwritable(letter) => self.out.write_all("\u{fffd}".as_bytes()),
                    _ => (self.out).write_all(letter.encode_utf8(&mut [0; 4]).as_bytes()),
                }?;
            }
        }
        Ok(())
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
