//! Finds the names of instrumented functions while their files still exist, and applies the filter.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::Ordering::Release;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ergscope_model::{Fact, Location, Module, Warning, code};
use ergscope_symbols::{Resolver, Unreadable};
use ergscope_wire::functions::FileStamp;
use ergscope_wire::pool::Pool;
use object::{Object, ObjectSegment};
use rustc_hash::FxHashMap;

use crate::filter::{Filter, SYSTEM_PATHS};
use crate::output::Output;

/// How the symbols of the C++ library's headers and of ours start, past a nested name's prefix.
const HEADER_SYMBOLS: [&str; 10] = [
    "St",
    "Sa",
    "Sb",
    "Ss",
    "Si",
    "So",
    "Sd",
    "9__gnu_cxx",
    "10__cxxabiv1",
    "8ergscope",
];

/// How the names start of what nvcc and hipcc add to the user's own files.
const GPU_GLUE: [&str; 5] = ["__nv_", "__sti__", "__cuda", "__hip_", "__device_stub__"];

/// Well within the writers' patience.
const HEARTBEAT: Duration = Duration::from_millis(200);

/// Unpacked debug sections can be large, so they go once no new function has come for this long.
const KEEP_UNPACKED: Duration = Duration::from_secs(5);

/// An executable or a library.
struct Binary {
    path: String,
    contents: Result<Contents, Unreadable>,
    /// By offset. `None` if the file cannot be read.
    locations: FxHashMap<u64, Option<Location>>,
    has_warned: bool,
}

struct Contents {
    module: Module,
    /// Each segment's offset, length and address.
    segments: Vec<[u64; 3]>,
}

/// The code of a node's processes. A file goes by the text with which the recorder names it.
pub struct Functions {
    filter: Filter,
    binaries: FxHashMap<Vec<u8>, Binary>,
    /// With when it was last used.
    resolver: Option<(Resolver, Instant)>,
}

impl Functions {
    pub fn new(filter: Filter) -> Self {
        Self {
            filter,
            binaries: FxHashMap::default(),
            resolver: None,
        }
    }

    /// Whether the region that the user gave this name is left out.
    pub fn hides(&self, name: &[u8]) -> bool {
        let name = String::from_utf8_lossy(name);
        self.filter.excludes_region(&name, &name)
    }

    /// Looks up these offsets. The writers of `pools` wait meanwhile, and drop no events.
    pub fn learn(&mut self, file: &[u8], offsets: &[u64], pools: &[Pool]) {
        let binary = self.binaries.entry(file.to_owned());
        let binary = binary.or_insert_with(|| Binary::open(file));
        let is_new = |offset: &u64| !binary.locations.contains_key(offset);
        let new: Vec<u64> = offsets.iter().copied().filter(is_new).collect();
        if !new.is_empty() {
            let mut resolver = self.resolver.take().map(|it| it.0).unwrap_or_default();
            with_heartbeat(pools, || binary.locate(&new, &mut resolver));
            self.resolver = Some((resolver, Instant::now()));
        }
    }

    /// Frees what only further lookups would need, if there have been none of late.
    pub fn tidy(&mut self) {
        (self.resolver).take_if(|(_, used)| used.elapsed() > KEEP_UNPACKED);
    }

    /// The name of the function at an offset that was learnt, unless it is left out.
    pub fn name(&mut self, file: &[u8], offset: u64, output: &Output) -> Option<String> {
        let binary = self.binaries.get_mut(file)?;
        let location = binary.locations.get(&offset)?.as_ref();
        let frame = location.and_then(|location| location.frames.last());
        // The address of a library's function can be that of a stub in the executable.
        let name = frame.map_or_else(
            || binary.unnamed(offset),
            |frame| frame.function.trim_end_matches("@plt").to_owned(),
        );
        let symbol = location.and_then(|location| location.symbol.as_deref());
        let symbol = symbol.map_or(&*name, |symbol| symbol.trim_end_matches("@plt"));
        let source = frame.and_then(|frame| frame.file.as_deref());
        if is_of_system(symbol, source)
            || GPU_GLUE.iter().any(|start| name.starts_with(start))
            || source.is_some_and(|source| self.filter.excludes_file(source))
            || self.filter.excludes_region(&name, symbol)
        {
            return None;
        }
        let complaint = match &binary.contents {
            _ if binary.has_warned => return Some(name),
            Err(cause) => format!(
                "{cause}, so its functions are named by their offsets; keep it in place while it runs"
            ),
            Ok(_) if name.contains("+0x") => "is stripped, so its functions are named by their \
                addresses; keep its symbols, or install its debug file"
                .to_owned(),
            Ok(_) if source.is_none() && self.filter.has_file_rules() => "has functions without \
                line information, which the filter's file rules cannot match; build it with -g"
                .to_owned(),
            Ok(_) => return Some(name),
        };
        let message = format!("{} {complaint}", binary.path);
        output.fact(Fact::Warning(Warning::new(code::NO_SYMBOLS, message)));
        binary.has_warned = true;
        Some(name)
    }

    /// What is known of an offset that was learnt.
    pub fn location(&self, file: &[u8], offset: u64) -> Option<&Location> {
        self.binaries.get(file)?.locations.get(&offset)?.as_ref()
    }

    /// `@file:line` for an offset that was learnt, or else `@binary+offset`.
    pub fn line(&self, file: &[u8], offset: u64) -> String {
        let place = self.binaries.get(file).map(|binary| {
            let location = binary.locations.get(&offset).and_then(Option::as_ref);
            let frame = location.and_then(|location| location.frames.first());
            let line = frame.and_then(|frame| Some((frame.file.as_deref()?, frame.line?)));
            line.map_or_else(
                || binary.unnamed(offset),
                |(source, line)| format!("{}:{line}", last_part(source)),
            )
        });
        format!("@{}", place.unwrap_or_default())
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Runs `work` while telling the writers that the collector is alive.
fn with_heartbeat<T>(pools: &[Pool], work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        // Without the thread, only a very large file costs events.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            while done.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                for pool in pools {
                    pool.header().freed.fetch_add(1, Release);
                }
            }
        });
        work()
    })
}

impl Binary {
    fn open(text: &[u8]) -> Self {
        let (path, contents) = match text.split_first_chunk() {
            Some((&stamp, path)) => {
                let path = Path::new(OsStr::from_bytes(path));
                let contents = Contents::read(path, FileStamp(stamp));
                (path.to_string_lossy().into_owned(), contents)
            }
            None => ("code".to_owned(), Err(Unreadable::Missing)),
        };
        Self {
            path,
            contents,
            locations: FxHashMap::default(),
            has_warned: false,
        }
    }

    fn locate(&mut self, offsets: &[u64], resolver: &mut Resolver) {
        let found = self.contents.as_ref().ok().map(|contents| {
            let addresses = offsets.iter().map(|&offset| contents.address(offset));
            resolver.resolve(&contents.module, &addresses.collect::<Vec<_>>())
        });
        let found = found.transpose().unwrap_or_else(|cause| {
            self.contents = Err(cause);
            None
        });
        let mut found = found.into_iter().flatten();
        (self.locations).extend(offsets.iter().map(|&offset| (offset, found.next())));
    }

    fn unnamed(&self, offset: u64) -> String {
        let contents = self.contents.as_ref();
        let address = contents.map_or(offset, |contents| contents.address(offset));
        format!("{}+{address:#x}", last_part(&self.path))
    }
}

/// Only GCC can be told to leave system headers alone.
fn is_of_system(symbol: &str, file: Option<&str>) -> bool {
    let by_symbol = || {
        let name = symbol.strip_prefix("_Z").unwrap_or_default();
        let name = name.trim_start_matches(['Z', 'N', 'K', 'V', 'R', 'O']);
        HEADER_SYMBOLS.iter().any(|it| name.starts_with(it))
    };
    file.map_or_else(by_symbol, |file| {
        SYSTEM_PATHS.iter().any(|part| file.contains(part))
    })
}

impl Contents {
    fn read(path: &Path, stamp: FileStamp) -> Result<Self, Unreadable> {
        // A pipe in its place must not keep the collector waiting.
        let mut options = File::options();
        let file = options
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        let about = file.metadata()?;
        if FileStamp::new(about.ino(), about.mtime(), about.mtime_nsec()) != stamp {
            return Err(Unreadable::Changed);
        }
        let module = ergscope_symbols::identify(&path.to_string_lossy(), &file);
        let bytes = object::ReadCache::new(file);
        let parsed = object::File::parse(&bytes).map_err(|_| Unreadable::Malformed)?;
        let segments = parsed.segments().map(|segment| {
            let (offset, length) = segment.file_range();
            [offset, length, segment.address()]
        });
        Ok(Self {
            module,
            segments: segments.collect(),
        })
    }

    fn address(&self, offset: u64) -> u64 {
        let within = |&[start, length, address]: &[u64; 3]| {
            let inside = offset.checked_sub(start).filter(|&inside| inside < length);
            Some(address.wrapping_add(inside?))
        };
        self.segments.iter().find_map(within).unwrap_or(offset)
    }
}
