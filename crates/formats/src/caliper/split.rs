//! Caliper's json-split: a table whose cells refer to a tree of names.

mod document;

use std::io::{self, BufReader, ErrorKind, Read};

use ergscope_model::{Kind, PathId};
use serde::Deserializer;

use super::columns::Column;
use super::context::{FRAMES, Role};
use super::table::Place;
use super::{Contents, REGION_CHANNEL, gpu, kind_of};
use crate::totals::{CallTree, kind_by_name};
use crate::{Error, InputFile};
use document::{About, Document, Node, Rows};

const MAX_BYTES: u64 = 16 << 30;

/// Caliper starts with the rows, and they may be all that the head shows.
pub(super) fn is_split(head: &[u8]) -> bool {
    let letters = head.iter().filter(|it| !it.is_ascii_whitespace());
    let start = Vec::from_iter(letters.take(16).copied());
    let has = |key: &[u8]| memchr::memmem::find(head, key).is_some();
    start.starts_with(br#"{"data":[["#)
        || start.starts_with(br#"{"nodes":[{"#) && has(br#""label""#) && has(br#""column""#)
        || start.starts_with(b"{") && has(br#""column_metadata""#) && !has(br#""traceEvents""#)
}

pub(super) fn read(file: &mut InputFile, tree: &mut CallTree) -> Result<Contents, Error> {
    let stream = BufReader::new(file.open()?.take(MAX_BYTES));
    let mut parser = serde_json::Deserializer::from_reader(stream);
    let mut document = Document::default();
    let parsed = parser
        .deserialize_map(&mut document)
        .and_then(|()| parser.end());
    let cut = match parsed {
        Ok(()) => None,
        Err(fault) if fault.is_eof() || fault.io_error_kind() == Some(ErrorKind::UnexpectedEof) => {
            Some(format!("breaks off in line {}", fault.line()))
        }
        Err(fault) if fault.is_io() => {
            return Err(Error::reading(file.path(), &io::Error::from(fault)));
        }
        Err(fault) => {
            return Err(Error::new(
                file.path(),
                format!("{fault}; copy or record it again"),
            ));
        }
    };
    let mut contents = Contents::default();
    let Document {
        rows: Some(rows),
        titles: Some(titles),
        about: Some(about),
        nodes: Some(nodes),
        globals,
    } = document
    else {
        let cause = match cut {
            Some(cut) => format!(
                "it {cut} (or is over {} GiB), and its rows mean nothing without the columns and \
                 nodes after them; copy it again",
                MAX_BYTES >> 30
            ),
            None => "it lacks one of data, columns, column_metadata and nodes; write it with \
                     `cali-query -q \"format json-split\"`"
                .to_owned(),
        };
        return Err(Error::new(file.path(), cause));
    };
    let sheet = Sheet {
        rows,
        titles,
        about,
        nodes,
    };
    (sheet.fill(&mut contents, tree)).map_err(|cause| Error::new(file.path(), cause))?;
    (contents.globals, contents.cut) = (globals, cut);
    Ok(contents)
}

struct Sheet {
    rows: Rows,
    titles: Vec<String>,
    about: Vec<About>,
    nodes: Vec<Node>,
}

impl Sheet {
    fn fill(&self, contents: &mut Contents, tree: &mut CallTree) -> Result<(), String> {
        let (width, table) = (self.titles.len(), &mut contents.table);
        if self.about.len() != width || !self.rows.cells.is_empty() && self.rows.width != width {
            return Err(format!(
                "its rows or its column_metadata do not have {width} entries, as its columns do"
            ));
        }
        let mut parents = self.nodes.iter().enumerate();
        if let Some((at, _)) = parents.find(|(at, it)| it.parent.is_some_and(|it| it >= *at)) {
            return Err(format!("nodes[{at}] does not come after its parent"));
        }
        let (mut columns, mut roles) = (Vec::new(), Vec::new());
        for (at, (title, about)) in self.titles.iter().zip(&self.about).enumerate() {
            let unit = about.unit.as_deref().or(about.time_unit.as_deref());
            let column = Column::of(title, None, unit).filter(|_| about.is_value);
            match (column.and_then(|it| table.add_column(it)), Role::of(title)) {
                (Some(column), _) => columns.push((column, at)),
                (None, Some(role)) if roles.iter().all(|&(it, _)| it != role) => {
                    roles.push((role, at))
                }
                _ => table.unread.extend(about.is_value.then(|| title.clone())),
            }
        }
        let find = |title| self.titles.iter().position(|it| it == title);
        let mut hierarchies = [(find("path"), None), (find(FRAMES), Some(Kind::Function))]
            .map(|(at, kind)| (at, kind, vec![None; self.nodes.len()]));
        let mut numbers = Vec::new();
        for (index, row) in self.rows.cells.chunks(width.max(1)).enumerate() {
            let mut add = || {
                let cell = |role| roles.iter().find(|it| it.0 == role).map(|it| it.1);
                let text = |role| {
                    let at = cell(role).filter(|&at| !self.about[at].is_value)?;
                    Some(&*self.nodes[self.node(row[at]).ok()??].label)
                };
                if text(Role::Channel).is_some_and(|it| it != REGION_CHANNEL) {
                    return Ok(());
                }
                let mut parts = [PathId::ROOT; 2];
                for (part, (at, kind, known)) in parts.iter_mut().zip(&mut hierarchies) {
                    let node = at.map_or(Ok(None), |at| self.node(row[at]))?;
                    *part = self.path(node, *kind, known, tree)?;
                }
                let path = match (parts, text(Role::Sampled)) {
                    ([path, PathId::ROOT], Some(it)) => tree.child(path, Kind::Function, it)?,
                    ([path, frames], _) => tree.join(path, frames)?,
                };
                let rank = match cell(Role::Rank) {
                    Some(at) if self.about[at].is_value => Some(row[at]).filter(|it| *it >= 0.0),
                    _ => text(Role::Rank).and_then(|rank| rank.parse().ok()),
                };
                let place = Place {
                    rank: rank.map(|rank| rank as u32),
                    path,
                    work: gpu::work(text),
                    is_visit: false,
                };
                numbers.clear();
                let values = columns.iter().map(|&(column, at)| (column, row[at]));
                numbers.extend(values.filter(|it| !it.1.is_nan()));
                table.add(place, &numbers, tree)
            };
            add().map_err(|cause| format!("data[{index}]: {cause}"))?;
        }
        Ok(())
    }

    fn node(&self, cell: f64) -> Result<Option<usize>, String> {
        match cell as usize {
            _ if cell.is_nan() => Ok(None),
            node if node as f64 == cell && node < self.nodes.len() => Ok(Some(node)),
            _ => Err(format!("there is no node {cell}")),
        }
    }

    /// `known` has the paths so far, by node.
    fn path(
        &self,
        node: Option<usize>,
        kind: Option<Kind>,
        known: &mut [Option<PathId>],
        tree: &mut CallTree,
    ) -> Result<PathId, String> {
        let outward = std::iter::successors(node, |&node| self.nodes[node].parent);
        let new = Vec::from_iter(outward.take_while(|&node| known[node].is_none()));
        for at in new.into_iter().rev() {
            let node = &self.nodes[at];
            let kind = kind.or_else(|| kind_of(node.attribute.as_deref()?));
            let kind = kind.unwrap_or_else(|| kind_by_name(&node.label));
            let outer = node.parent.and_then(|it| known[it]).unwrap_or_default();
            known[at] = Some(tree.child(outer, kind, &node.label)?);
        }
        Ok(node.and_then(|it| known[it]).unwrap_or_default())
    }
}
