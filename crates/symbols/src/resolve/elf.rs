//! Maps ELF files and reads their sections.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::path::Path;

use elsa::sync::{FrozenMap, FrozenVec};
use memmap2::Mmap;
use object::{CompressionFormat, Object, ObjectSection};

/// A section that claims to unpack to more than this is left unread.
const MAX_UNPACKED_BYTES: u64 = 4 << 30;

pub type Elf<'a> = object::File<'a>;

/// Owns the bytes that everything read about one module borrows.
#[derive(Default)]
pub struct Storage {
    maps: FrozenVec<Box<Mmap>>,
    buffers: FrozenVec<Vec<u8>>,
    /// By the hash of the packed bytes, and the length of these.
    sections: FrozenMap<[u64; 2], Vec<u8>>,
}

/// Refuses a pipe or a device, the mere opening of which could block or have effects.
pub fn open_plain(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    File::open(path)
}

impl Storage {
    /// Lets go of all but the unpacked sections. A file that stayed mapped could be cut short.
    pub fn close_files(&mut self) {
        (self.maps, self.buffers) = Default::default();
    }

    pub fn map(&self, file: &File) -> io::Result<&[u8]> {
        // SAFETY: the bytes are only read, with every offset checked. Linkers and package managers
        // replace such a file rather than write into it, as the programs that map it also require.
        Ok(self.maps.push_get(Box::new(unsafe { Mmap::map(file) }?)))
    }

    pub fn map_path(&self, path: &Path) -> Option<&[u8]> {
        self.map(&open_plain(path).ok()?).ok()
    }

    pub fn open(&self, path: &Path) -> Option<Elf<'_>> {
        Elf::parse(self.map_path(path)?).ok()
    }

    pub fn keep(&self, bytes: Vec<u8>) -> &[u8] {
        self.buffers.push_get(bytes)
    }

    /// A section's content, unpacked if need be.
    pub fn section<'a>(&'a self, elf: &Elf<'a>, name: &str) -> Option<&'a [u8]> {
        let stored = find_section(elf, name)?.compressed_data().ok()?;
        if stored.format == CompressionFormat::None {
            return Some(stored.data);
        }
        let bytes = stored.uncompressed_size;
        let key = [rustc_hash::FxBuildHasher.hash_one(stored.data), bytes];
        if let Some(known) = self.sections.get(&key) {
            return Some(known);
        }
        let unpacked = match stored.format {
            CompressionFormat::Zlib => {
                unpack(flate2::bufread::ZlibDecoder::new(stored.data), bytes)
            }
            CompressionFormat::Zstandard => {
                unpack(zstd::Decoder::with_buffer(stored.data).ok()?, bytes)
            }
            _ => None,
        };
        Some(self.sections.insert(key, unpacked?))
    }
}

/// Older linkers call a compressed `.debug_info` `.zdebug_info`.
fn find_section<'a, 'f>(elf: &'f Elf<'a>, name: &str) -> Option<object::Section<'a, 'f>> {
    let packed = || elf.section_by_name(&name.replacen(".debug_", ".zdebug_", 1));
    elf.section_by_name(name).or_else(packed)
}

/// `None` unless `packed` gives as many bytes as it claims.
pub fn unpack(packed: impl Read, bytes: u64) -> Option<Vec<u8>> {
    let mut unpacked = Vec::new();
    if bytes > MAX_UNPACKED_BYTES || unpacked.try_reserve_exact(bytes as usize).is_err() {
        return None;
    }
    let read = packed.take(bytes).read_to_end(&mut unpacked).ok()?;
    (read as u64 == bytes).then_some(unpacked)
}

pub fn has_dwarf(elf: &Elf) -> bool {
    find_section(elf, ".debug_info").is_some_and(|section| section.file_range().is_some())
}

pub fn is_dwarf_packed(elf: &Elf) -> bool {
    let range = find_section(elf, ".debug_info").and_then(|it| it.compressed_file_range().ok());
    range.is_some_and(|range| range.format != CompressionFormat::None)
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn build_id(elf: &Elf) -> Option<String> {
    let id = elf.build_id().ok()??;
    (!id.is_empty()).then(|| hexadecimal(id))
}
