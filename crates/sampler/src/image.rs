//! The executables and libraries that samples fall in.
//!
//! Their unwind tables are read, not mapped: a build that overwrites one would otherwise
//! end the collector with SIGBUS.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::rc::Rc;
use std::time::SystemTime;

use ergscope_model::{Module, ModuleId};
use object::elf::{FileHeader64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef};
use rustc_hash::FxHashMap;

use crate::origin::Origin;
use crate::rules::{Section, Tables};

/// Tables that no process uses are kept up to this size, for the next process.
const MAX_IDLE_BYTES: usize = 64 << 20;

/// The loader's first instructions have no unwind tables, and no caller.
const ENTRY_BYTES: u64 = 128;

pub struct Image {
    pub module: ModuleId,
    pub tables: Tables,
    pub origin: Origin,
    /// Each loaded part of the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    entry: Range<u64>,
}

impl Image {
    fn without_tables(module: ModuleId) -> Self {
        Self {
            module,
            tables: Tables::default(),
            origin: Origin::Program,
            segments: Vec::new(),
            entry: 0..0,
        }
    }

    fn parse<'a>(module: ModuleId, data: impl ReadRef<'a>) -> Option<Self> {
        let header = FileHeader64::<LE>::parse(data).ok()?;
        let loaded = header.program_headers(LE, data).ok()?.iter();
        let segments = loaded.filter(|it| it.p_type(LE) == PT_LOAD).map(|it| {
            let (start, bytes) = it.file_range(LE);
            (start..start.saturating_add(bytes), it.p_vaddr(LE))
        });
        let sections = header.sections(LE, data).ok();
        let section = |name: &str| {
            let (_, section) = sections?.section_by_name(LE, name.as_bytes())?;
            Some(Section {
                address: section.sh_addr(LE),
                bytes: section.data(LE, data).ok()?.to_vec(),
            })
        };
        let entry = header.e_entry(LE);
        Some(Self {
            module,
            origin: Origin::Program,
            segments: segments.collect(),
            tables: Tables::new(section(".eh_frame"), section(".eh_frame_hdr")),
            entry: entry..entry.saturating_add(ENTRY_BYTES),
        })
    }

    /// The address that the file gives to the byte at `offset`.
    pub fn address_at(&self, offset: u64) -> u64 {
        let mut segments = self.segments.iter();
        let found = segments.find(|(bytes, _)| bytes.contains(&offset));
        found.map_or(offset, |(bytes, address)| {
            address.wrapping_add(offset - bytes.start)
        })
    }

    /// Whether a frame without tables is a stack's first: the loader's, or a coroutine's, which
    /// was made to "return" to the start of a function.
    pub fn is_outermost(&self, address: u64, is_running: bool) -> bool {
        let next = address.wrapping_add(1);
        self.entry.start != 0 && self.entry.contains(&address)
            || !is_running && self.tables.rule(next).is_some_and(|it| it.function == next)
    }
}

/// A path, and the device, inode and last change of what was there.
type Key = (OsString, [i64; 4]);

pub struct Images {
    known: FxHashMap<Key, Rc<Image>>,
    /// The modules that no stored stack holds yet.
    unstated: FxHashMap<ModuleId, Module>,
    started_s: i64,
}

impl Default for Images {
    fn default() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            known: FxHashMap::default(),
            unstated: FxHashMap::default(),
            started_s: now.as_secs() as i64,
        }
    }
}

impl Images {
    /// What the process `pid` mapped from `path`. `None` for memory that is no file's.
    pub fn open(&mut self, pid: u32, path: &OsStr, inode: u64) -> Option<Rc<Image>> {
        if path == "[vdso]" {
            let (module, bytes) = ergscope_symbols::vdso()?;
            let load = || (Image::parse(module.id(), bytes), module);
            return Some(self.get((path.into(), [0; 4]), load));
        }
        let bytes = path.as_bytes();
        if inode == 0 || !bytes.starts_with(b"/") || bytes.starts_with(b"/memfd:") {
            return None;
        }
        let name = path.to_string_lossy();
        let name = name.trim_end_matches(" (deleted)");
        let Some((file, stamp)) = self.find(pid, path, inode) else {
            // Under its own name, whatever is there by now would be taken for it.
            let module = Module {
                path: format!("{name} (deleted)"),
                ..Module::default()
            };
            return Some(self.get((path.into(), [0; 4]), || (None, module)));
        };
        Some(self.get((path.into(), stamp), || {
            let module = ergscope_symbols::identify(name, &file);
            (Image::parse(module.id(), &ReadCache::new(file)), module)
        }))
    }

    fn get(&mut self, key: Key, load: impl FnOnce() -> (Option<Image>, Module)) -> Rc<Image> {
        Rc::clone(self.known.entry(key).or_insert_with(|| {
            let (image, module) = load();
            let id = module.id();
            let origin = Origin::of(&module);
            self.unstated.insert(id, module);
            let image = image.unwrap_or_else(|| Image::without_tables(id));
            Rc::new(Image { origin, ..image })
        }))
    }

    /// The very file that was mapped, which a container may see under another root.
    fn find(&self, pid: u32, path: &OsStr, inode: u64) -> Option<(File, [i64; 4])> {
        let mut inside = OsString::from(format!("/proc/{pid}/root"));
        inside.push(path);
        let places = [inside, path.into(), format!("/proc/{pid}/exe").into()];
        places.iter().enumerate().find_map(|(index, place)| {
            let mut options = File::options();
            let file = options
                .read(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(place)
                .ok()?;
            let about = file.metadata().ok().filter(|about| about.is_file())?;
            // A file system that lies over another reports other inodes than the mappings have.
            let is_unchanged = index < 2 && about.ctime() < self.started_s;
            let stamp = [
                about.dev() as i64,
                about.ino() as i64,
                about.ctime(),
                about.ctime_nsec(),
            ];
            (about.ino() == inode || is_unchanged).then_some((file, stamp))
        })
    }

    pub fn take_unstated(&mut self, module: ModuleId) -> Option<Module> {
        self.unstated.remove(&module)
    }

    pub fn tidy(&mut self) {
        let is_idle = |image: &Rc<Image>| Rc::strong_count(image) == 1;
        let idle = self.known.values().filter(|image| is_idle(image));
        if idle.map(|image| image.tables.bytes()).sum::<usize>() > MAX_IDLE_BYTES {
            self.known.retain(|_, image| !is_idle(image));
        }
    }
}
