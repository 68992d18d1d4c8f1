//! Gives the names of all processes one numbering for the node.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use ergscope_model::{Fact, Kind, NameId, Warning, code};
use ergscope_wire::adapter::NameKind;
use ergscope_wire::pool::{NameHeader, Pool};
use ergscope_wire::record::{FIRST_NAME, MAX_TEXT_BYTES};
use rustc_hash::FxHashMap;

use crate::output::Output;

/// These two have the same ids in every process and on the node.
const UNDEFINED: NameId = NameId(0);
const OVERFLOW: NameId = NameId(1);

/// Bytes as text, with those that are not UTF-8 spelt `\xNN` so that names stay distinct.
pub fn readable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// The node's names. It keeps a 128-bit hash of each, because their text can run to megabytes.
pub struct NodeNames {
    hashers: [RandomState; 2],
    ids: FxHashMap<[u64; 2], NameId>,
    overflowed: bool,
}

impl NodeNames {
    pub fn new(output: &Output) -> Self {
        for (id, text) in [
            (UNDEFINED, "(undefined region)"),
            (OVERFLOW, "(too many names)"),
        ] {
            output.fact(Fact::Name {
                id,
                kind: Kind::User,
                text: text.to_owned(),
            });
        }
        Self {
            hashers: Default::default(),
            ids: FxHashMap::default(),
            overflowed: false,
        }
    }

    fn intern(&mut self, kind: Kind, text: &[u8], output: &Output) -> NameId {
        let key = self
            .hashers
            .each_ref()
            .map(|hasher| hasher.hash_one((kind, text)));
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let id = NameId(FIRST_NAME + self.ids.len() as u32);
        if id.0 >= NameId::LIMIT {
            if !std::mem::replace(&mut self.overflowed, true) {
                let message = format!(
                    "the node's processes used over {} names, and later ones are merged as \
                     \"(too many names)\"; keep step numbers and the like out of names",
                    NameId::LIMIT
                );
                output.fact(Fact::Warning(Warning::new(code::LIMIT_REACHED, message)));
            }
            return OVERFLOW;
        }
        self.ids.insert(key, id);
        output.fact(Fact::Name {
            id,
            kind,
            text: readable(text),
        });
        id
    }
}

/// What one process's ids stand for.
pub struct ProcessNames {
    on_node: Vec<NameId>,
    /// By a launch path's id: its parent's id and its last name's.
    paths: FxHashMap<u32, (u32, u32)>,
    /// Ids that were given out but whose entries were not yet whole.
    awaited: Vec<u32>,
    pub uses_gpu: bool,
}

impl ProcessNames {
    pub fn new() -> Self {
        Self {
            on_node: vec![UNDEFINED, OVERFLOW],
            paths: FxHashMap::default(),
            awaited: Vec::new(),
            uses_gpu: false,
        }
    }

    #[inline(always)]
    pub fn on_node(&self, id: u32) -> NameId {
        self.on_node.get(id as usize).copied().unwrap_or(UNDEFINED)
    }

    /// The names along a launch path, the innermost first.
    pub fn path_outward(&self, mut path: u32) -> impl Iterator<Item = NameId> {
        std::iter::from_fn(move || {
            let &(parent, name) = self.paths.get(&path)?;
            path = parent;
            Some(self.on_node(name))
        })
    }

    /// Learns the names that the process has published since the last call.
    pub fn refresh(&mut self, pool: &Pool, node: &mut NodeNames, output: &Output) {
        let published = pool
            .header()
            .names
            .load(Acquire)
            .min(pool.layout().names() as u32);
        let mut awaited = std::mem::take(&mut self.awaited);
        awaited.extend(self.on_node.len() as u32..published);
        self.on_node
            .resize(self.on_node.len().max(published as usize), UNDEFINED);
        awaited.retain(|&id| {
            let offset = pool.name_offsets()[id as usize].load(Acquire);
            if offset != 0 {
                self.learn(id, offset as usize, pool, node, output);
            }
            offset == 0
        });
        self.awaited = awaited;
    }

    fn learn(
        &mut self,
        id: u32,
        offset: usize,
        pool: &Pool,
        node: &mut NodeNames,
        output: &Output,
    ) -> Option<()> {
        let (header, rest) = pool.text().get(offset..)?.split_first()?;
        let header = NameHeader(header.load(Relaxed));
        let bytes = rest
            .iter()
            .flat_map(|word| word.load(Relaxed).to_le_bytes());
        let kind = match NameKind::from_byte(header.kind())? {
            NameKind::User => Kind::User,
            NameKind::GpuApi => Kind::GpuApi,
            NameKind::Kernel => Kind::Kernel,
            NameKind::Copy => Kind::Copy,
            NameKind::Mark => Kind::Mark,
            NameKind::Metric => Kind::Metric,
            NameKind::Device => Kind::Device,
            NameKind::Repeat => Kind::Repeat,
            NameKind::Upkeep => Kind::Upkeep,
            NameKind::Added => Kind::Added,
            NameKind::Range => Kind::Range,
            NameKind::Label => Kind::Label,
            NameKind::Function => Kind::Function,
            NameKind::OpenMp => Kind::OpenMp,
            NameKind::Kept => return Some(()),
            NameKind::Path => {
                let step = rest.first()?.load(Relaxed);
                // A parent is older than its child, so every walk outward ends.
                let parent = Some(step as u32).filter(|&parent| parent < id)?;
                self.paths.insert(id, (parent, (step >> 32) as u32));
                return Some(());
            }
        };
        // A forked worker knows its parent's calls, but cannot use its GPU.
        self.uses_gpu |= kind == Kind::GpuApi && id >= pool.header().inherited_names.load(Relaxed);
        let text: Vec<u8> = bytes.take(header.bytes().min(MAX_TEXT_BYTES)).collect();
        self.on_node[id as usize] = node.intern(kind, &text, output);
        Some(())
    }
}
