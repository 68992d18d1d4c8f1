//! Addresses in code, and the functions and lines that they stand for.
//!
//! Whoever records an address states its [`Module`] and [`Place`] through [`NewPlaces`]. When the
//! run closes, each place is given a [`Location`], and a [`CodeMap`] reads them back.

mod map;
mod new_places;
mod resolved;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use map::CodeMap;
pub use new_places::NewPlaces;
pub use resolved::Resolved;

/// Stands for a [`Module`], and is the same in every process and on every node.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct ModuleId(pub u64);

impl ModuleId {
    /// That under which the offsets of [`Subject::PcSamples`](crate::Subject::PcSamples) with this
    /// code object and function are resolved. No [`Module`] has it.
    pub fn of_gpu_code(code: u64, function: Option<&str>) -> Self {
        let function = function.unwrap_or_default().bytes();
        Self::hash_of(code.to_le_bytes().into_iter().chain(function))
    }

    /// Stored runs hold it, so it is FNV-1a for good.
    fn hash_of(bytes: impl Iterator<Item = u8>) -> Self {
        Self(bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        }))
    }
}

/// An executable or a library, as it was when it ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    /// Where it was, or a name in brackets such as `[vdso]`.
    pub path: String,
    /// Its GNU build id, in lower-case hexadecimal.
    pub build_id: Option<String>,
    /// Recognises a file that has no build id.
    pub stamp: Option<Stamp>,
}

/// A file's size and the time of its last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Its size.
    pub bytes: u64,
    /// Since 1970.
    pub modified_ns: u64,
}

impl Module {
    /// One whose build id is known.
    pub fn with_build_id(path: &str, build_id: &[u8]) -> Self {
        Self {
            path: path.to_owned(),
            build_id: Some(build_id.iter().map(|byte| format!("{byte:02x}")).collect()),
            stamp: None,
        }
    }

    /// A hash of all that is known of it.
    pub fn id(&self) -> ModuleId {
        let build_id = self.build_id.as_deref().unwrap_or_default();
        let stamp = self.stamp.iter().flat_map(|it| [it.bytes, it.modified_ns]);
        let bytes = (self.path.bytes().chain([0]).chain(build_id.bytes()))
            .chain(stamp.flat_map(u64::to_le_bytes));
        ModuleId::hash_of(bytes)
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// An instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// What it is part of.
    pub module: ModuleId,
    /// As the ELF file states it, wherever that was loaded. A return address is given less 1,
    /// so that it lies in the call.
    pub address: u64,
}

/// What a [`Place`] stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// The symbol that holds it, as the linker spells it.
    pub symbol: Option<Arc<str>>,
    /// Bytes from the start of that symbol; without one, the address.
    pub offset: u64,
    /// The innermost inlined function first, the real one last. Nameless code has none.
    pub frames: Vec<Frame>,
    /// As a disassembler spells it.
    pub instruction: Option<Arc<str>>,
}

/// A function, and the line at which it is running or has called the frame before.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    /// Demangled and whole.
    pub function: Arc<str>,
    /// The source file's path, as the compiler saw it.
    pub file: Option<Arc<str>>,
    /// From 1.
    pub line: Option<u32>,
}

/// One statement about code. Repeating one does no harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum CodeFact {
    /// A module, before any place in it.
    Module(Module),
    /// Addresses that the run refers to: those at which samples fell, and the others.
    Places {
        module: ModuleId,
        sampled: Vec<u64>,
        named: Vec<u64>,
    },
    /// What some addresses stand for.
    Resolved(Resolved),
    /// The text of some lines of a source file, by number.
    Text {
        file: String,
        lines: Vec<(u32, String)>,
    },
    /// All that could be found out about the run's code has been stated.
    Settled,
    /// Written by a later release, and of no use to this one.
    #[serde(other)]
    Unknown,
}
