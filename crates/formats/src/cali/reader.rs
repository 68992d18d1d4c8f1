//! Reads records a line at a time, and keeps the nodes that come between them.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use rustc_hash::FxHashMap;

use super::{Node, NodeId, Record, Tree};
use crate::error::quoted;

/// Each page of it costs a fault, which in a small file is more than the reading.
const BUFFER_BYTES: usize = 32 << 10;
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_NODES: usize = 1 << 25;
/// The nodes that describe one attribute; Caliper makes under ten.
const MAX_DESCRIPTION: usize = 64;
/// Nested regions and other values together. Each record may cost a walk along them.
const MAX_CHAIN: u16 = 1 << 14;

/// Why a file cannot be read any further.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ReadError {
    /// From 1.
    pub line: u64,
    /// What is wrong with it.
    pub cause: String,
}

/// Does its own buffering.
pub struct Reader<R> {
    input: BufReader<R>,
    bytes: Vec<u8>,
    line: u64,
    is_cut: bool,
    nodes: Nodes,
}

struct Nodes {
    tree: Tree,
    /// By the file's ids.
    ids: FxHashMap<u64, NodeId>,
    /// By node: how many ancestors it has, not counting implicit ones.
    depths: Vec<u16>,
}

impl<R: Read> Reader<R> {
    /// Nothing is read yet.
    pub fn new(input: R) -> Self {
        let ids = (0..Tree::IMPLICIT).map(|id| (id.into(), NodeId(id)));
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, input),
            bytes: Vec::new(),
            line: 0,
            is_cut: false,
            nodes: Nodes {
                tree: Tree::default(),
                ids: ids.collect(),
                depths: vec![0; Tree::IMPLICIT as usize],
            },
        }
    }

    /// The nodes so far.
    pub fn tree(&self) -> &Tree {
        &self.nodes.tree
    }

    /// The number of the last line that was looked at.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Whether the file broke off in that line, which is then left out.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Fills in the next record, or gives false at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, ReadError> {
        self.advance(record).map_err(|cause| ReadError {
            line: self.line,
            cause,
        })
    }

    fn advance(&mut self, record: &mut Record) -> Result<bool, String> {
        loop {
            // Most lines lie whole in the buffer, and are not copied.
            let is_record = match memchr::memchr(b'\n', self.input.buffer()) {
                Some(end) => {
                    self.line += 1;
                    let parsed = self.nodes.take(&self.input.buffer()[..end], record);
                    self.input.consume(end + 1);
                    parsed?
                }
                None if self.copy_line().map_err(|cause| cause.to_string())? => {
                    (self.nodes).take(&self.bytes[..self.bytes.len() - 1], record)?
                }
                None => return Ok(false),
            };
            if is_record {
                return Ok(true);
            }
        }
    }

    fn copy_line(&mut self) -> io::Result<bool> {
        if self.is_cut {
            return Ok(false);
        }
        self.bytes.clear();
        self.line += 1;
        let mut limited = self.input.by_ref().take(MAX_LINE_BYTES);
        match limited.read_until(b'\n', &mut self.bytes) {
            Ok(0) => self.line -= 1,
            Ok(_) if self.bytes.ends_with(b"\n") => return Ok(true),
            Ok(_) if limited.limit() == 0 => {
                let cause = format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Err(io::Error::other(cause));
            }
            Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => return Err(cause),
            _ => self.is_cut = true,
        }
        Ok(false)
    }
}

impl Nodes {
    /// Whether the line was a record, and not a node or blank.
    fn take(&mut self, line: &[u8], record: &mut Record) -> Result<bool, String> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match str::from_utf8(line) {
            Ok(line) => self.parse(line, record),
            Err(_) => self.parse(&String::from_utf8_lossy(line), record),
        }
    }

    fn parse(&mut self, line: &str, record: &mut Record) -> Result<bool, String> {
        let mut rest = Rest(line);
        record.clear();
        if rest.skip("__rec=ctx") {
            self.fill(rest, record).map(|()| true)
        } else if rest.skip("__rec=node") {
            self.define(rest, &mut record.text).map(|()| false)
        } else if rest.skip("__rec=globals") {
            record.is_globals = true;
            self.fill(rest, record).map(|()| true)
        } else if line.trim().is_empty() {
            Ok(false)
        } else {
            Err(format!("{} is no record of Caliper's", quoted(line)))
        }
    }

    #[inline]
    fn find(&self, id: u64) -> Result<NodeId, String> {
        let found = self.ids.get(&id).copied();
        found.ok_or_else(|| format!("node {id} is used, but no earlier line defines it"))
    }

    #[inline]
    fn find_attribute(&self, id: u64) -> Result<NodeId, String> {
        match self.find(id)? {
            found if self.tree.node(found).attribute == NodeId::NAME => Ok(found),
            _ => Err(format!("node {id} is used as an attribute, but is none")),
        }
    }

    fn fill(&self, mut rest: Rest, record: &mut Record) -> Result<(), String> {
        while !rest.0.is_empty() {
            if rest.skip(",ref") {
                while rest.skip("=") {
                    record.references.push(self.find(rest.number()?)?);
                }
            } else if rest.skip(",attr") {
                while rest.skip("=") {
                    record.attributes.push(self.find_attribute(rest.number()?)?);
                }
            } else if rest.skip(",data") {
                while rest.skip("=") {
                    rest.word(&mut record.text);
                    record.ends.push(record.text.len());
                }
            } else {
                return Err(rest.unexpected());
            }
        }
        match (record.attributes.len(), record.ends.len()) {
            (attributes, values) if attributes == values => Ok(()),
            (attributes, values) => Err(format!("{attributes} attributes have {values} values")),
        }
    }

    fn define(&mut self, mut rest: Rest, value: &mut String) -> Result<(), String> {
        let (mut id, mut attribute, mut parent) = (None, None, None);
        while !rest.0.is_empty() {
            if rest.skip(",id=") {
                id = Some(rest.number()?);
            } else if rest.skip(",attr=") {
                attribute = Some(self.find_attribute(rest.number()?)?);
            } else if rest.skip(",parent=") {
                // All ones is Caliper's id for no node.
                let id = Some(rest.number()?).filter(|&id| id != u64::MAX);
                parent = id.map(|id| self.find(id)).transpose()?;
            } else if rest.skip(",data=") {
                rest.word(value);
            } else {
                return Err(rest.unexpected());
            }
        }
        let (id, attribute) = id.zip(attribute).ok_or("a node lacks its id or attr")?;
        // The oldest files spell out the implicit nodes, and have 11 for one of their own.
        if id < u64::from(Tree::IMPLICIT - 1) {
            return Ok(());
        }
        if self.tree.count() == MAX_NODES {
            return Err(format!("the file has over {MAX_NODES} nodes"));
        }
        let depth = parent.map_or(0, |parent| self.depths[parent.index()] + 1);
        if depth > MAX_CHAIN {
            return Err(format!("a node has over {MAX_CHAIN} ancestors"));
        }
        self.depths.push(depth);
        let node = self.tree.push(Node {
            attribute,
            value: value.as_str().into(),
            parent,
        });
        if attribute == NodeId::NAME && self.tree.chain(node).nth(MAX_DESCRIPTION).is_some() {
            return Err(format!("an attribute has over {MAX_DESCRIPTION} ancestors"));
        }
        self.ids.insert(id, node);
        Ok(())
    }
}

/// What is left of a line.
struct Rest<'a>(&'a str);

impl Rest<'_> {
    #[inline]
    fn skip(&mut self, start: &str) -> bool {
        let rest = self.0.strip_prefix(start);
        rest.map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    fn number(&mut self) -> Result<u64, String> {
        let digits = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let (number, rest) = self.0.split_at(digits);
        let number = number.parse().map_err(|_| self.unexpected())?;
        self.0 = rest;
        Ok(number)
    }

    /// Appends a value, unescaped.
    #[inline]
    fn word(&mut self, text: &mut String) {
        loop {
            let is_special = |byte| matches!(byte, b',' | b'=' | b'\\');
            let end = self.0.bytes().position(is_special);
            let (plain, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
            text.push_str(plain);
            self.0 = rest;
            if !self.skip("\\") {
                return;
            }
            let mut letters = self.0.chars();
            text.extend(letters.next().map(|it| if it == 'n' { '\n' } else { it }));
            self.0 = letters.as_str();
        }
    }

    #[cold]
    fn unexpected(&self) -> String {
        format!("the record makes no sense at {}", quoted(self.0))
    }
}
