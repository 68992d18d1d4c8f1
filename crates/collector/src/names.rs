//! Gives the names of all processes one numbering for the node.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::{Relaxed, Release};

use ergscope_model::{Fact, Kind, NameId, Warning, code};
use ergscope_wire::adapter::NameKind;
use ergscope_wire::functions::{CodePlace, verdict};
use ergscope_wire::names::{Name, Overwritten};
use ergscope_wire::pool::Pool;
use ergscope_wire::record::FIRST_NAME;
use rustc_hash::FxHashMap;

use crate::filter::Filter;
use crate::functions::Functions;
use crate::output::Output;

/// These two have the same ids in every process and on the node.
const UNDEFINED: NameId = NameId(0);
const OVERFLOW: NameId = NameId(1);

/// Marks the id of a region that is filtered out.
const HIDDEN: u32 = 1 << 31;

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
    pub functions: Functions,
}

impl NodeNames {
    pub fn new(filter: Filter, output: &Output) -> Self {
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
            functions: Functions::new(filter),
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
    /// Ids whose texts give a place in the code.
    unnamed: Vec<(CodePlace, u32, Kind)>,
    pub uses_gpu: bool,
    pub has_functions: bool,
}

impl ProcessNames {
    pub fn new() -> Self {
        Self {
            on_node: vec![UNDEFINED, OVERFLOW],
            paths: FxHashMap::default(),
            awaited: Vec::new(),
            unnamed: Vec::new(),
            uses_gpu: false,
            has_functions: false,
        }
    }

    #[inline(always)]
    pub fn on_node(&self, id: u32) -> NameId {
        NameId(self.on_node.get(id as usize).unwrap_or(&UNDEFINED).0 & !HIDDEN)
    }

    /// As [`Self::on_node`], but `None` for a region that is filtered out.
    #[inline(always)]
    pub fn region(&self, id: u32) -> Option<NameId> {
        Some(*self.on_node.get(id as usize).unwrap_or(&UNDEFINED)).filter(|it| it.0 & HIDDEN == 0)
    }

    /// The names along a launch path, the innermost first.
    pub fn path_outward(&self, mut path: u32) -> impl Iterator<Item = NameId> {
        std::iter::from_fn(move || {
            let &(parent, name) = self.paths.get(&path)?;
            path = parent;
            Some(self.region(name))
        })
        .flatten()
    }

    /// Learns the names that the process has published since the last call.
    pub fn refresh(
        &mut self,
        pool: &Pool,
        node: &mut NodeNames,
        output: &Output,
    ) -> Result<(), Overwritten> {
        let (known, published) = (self.on_node.len() as u32, pool.names().published()?);
        self.on_node
            .resize(known.max(published) as usize, UNDEFINED);
        let awaited = std::mem::take(&mut self.awaited);
        for id in awaited.into_iter().chain(known..published) {
            match pool.names().name(id)? {
                Some(name) => self.learn(name, pool, node, output).ok_or(Overwritten)?,
                None => self.awaited.push(id),
            }
        }
        Ok(())
    }

    /// Names the places that [`Self::refresh`] has met, and answers the process for each.
    pub fn name_code(
        &mut self,
        pool: &Pool,
        node: &mut NodeNames,
        pools: &[Pool],
        output: &Output,
    ) {
        let mut unnamed = std::mem::take(&mut self.unnamed);
        unnamed.sort_unstable_by_key(|(place, ..)| place.file);
        for of_file in unnamed.chunk_by(|a, b| a.0.file == b.0.file) {
            let file = text_of(pool, of_file[0].0.file).unwrap_or_default();
            let offsets: Vec<_> = of_file.iter().map(|(place, ..)| place.offset).collect();
            node.functions.learn(&file, &offsets, pools);
            for &(place, id, kind) in of_file {
                let text = text_of(pool, id).unwrap_or_default();
                let prefix = CodePlace::split(&text).map_or(&[][..], |(_, prefix)| prefix);
                let name = match kind {
                    Kind::Function => node.functions.name(&file, place.offset, output),
                    Kind::CallSite => crate::call_sites::name(&node.functions, &file, place.offset),
                    _ => Some(readable(prefix) + &node.functions.line(&file, place.offset)),
                };
                let (name, verdict) = match name {
                    Some(name) => (node.intern(kind, name.as_bytes(), output), verdict::KEPT),
                    None => (NameId(HIDDEN), verdict::HIDDEN),
                };
                self.on_node[id as usize] = name;
                pool.verdicts()[id as usize].store(verdict, Release);
            }
        }
    }

    fn learn(
        &mut self,
        name: Name<'_>,
        pool: &Pool,
        node: &mut NodeNames,
        output: &Output,
    ) -> Option<()> {
        let (header, id) = (name.header, name.header.id());
        let text: Vec<u8> = name.bytes().collect();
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
            NameKind::Mpi => Kind::Mpi,
            NameKind::CallSite => Kind::CallSite,
            NameKind::Kept => return Some(()),
            NameKind::Path => {
                let step = u64::from_le_bytes(text.try_into().ok()?);
                // A parent is older than its child, so every walk outward ends.
                let parent = Some(step as u32).filter(|&parent| parent < id)?;
                self.paths.insert(id, (parent, (step >> 32) as u32));
                return Some(());
            }
        };
        // A forked worker knows its parent's calls, but cannot use its GPU.
        self.uses_gpu |= kind == Kind::GpuApi && id >= pool.header().inherited_names.load(Relaxed);
        if let (Kind::Function | Kind::OpenMp | Kind::CallSite, Some((place, _))) =
            (kind, CodePlace::split(&text))
        {
            self.has_functions |= kind == Kind::Function;
            self.unnamed.push((place, id, kind));
            return Some(());
        }
        let is_hidden = matches!(kind, Kind::User | Kind::Function) && node.functions.hides(&text);
        let name = node.intern(kind, &text, output);
        self.on_node[id as usize] = NameId(name.0 | if is_hidden { HIDDEN } else { 0 });
        Some(())
    }
}

fn text_of(pool: &Pool, id: u32) -> Option<Vec<u8>> {
    Some(pool.names().name(id).ok()??.bytes().collect())
}
