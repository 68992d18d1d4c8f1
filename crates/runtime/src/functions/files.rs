//! Names a function by its file and its offset there, from which the collector finds its symbol.
//!
//! The mappings come from `/proc`. The loader's list needs its lock, which a signal handler or a
//! forked child may never get, and it holds relative paths.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use ergscope_wire::adapter::NameKind;
use ergscope_wire::functions::{CodePlace, FileStamp, verdict};
use ergscope_wire::record::FIRST_NAME;

use crate::process::Process;
use crate::session::Session;
use crate::sys::{self, Descriptor};

/// Room for the longest line of the mappings, several times over.
const BUFFER_BYTES: usize = 32 << 10;

/// How long an ending process waits for the collector to read its files.
const PATIENCE_NS: u64 = 1_000_000_000;

/// A stretch of a file that is mapped.
struct Mapping {
    /// One more than [`unloads`] when it was read; 0 while it is written.
    valid_for: AtomicU32,
    file: AtomicU32,
    start: AtomicUsize,
    end: AtomicUsize,
    offset: AtomicUsize,
}

/// A ring, in which the oldest give way.
static MAPPINGS: [Mapping; 512] = [const {
    Mapping {
        valid_for: AtomicU32::new(0),
        file: AtomicU32::new(0),
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        offset: AtomicUsize::new(0),
    }
}; 512];
static MAPPINGS_READ: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU32 = AtomicU32::new(0);

/// The newest name of a place in the code, or 0.
static NEWEST_NAME: AtomicU32 = AtomicU32::new(0);

/// How often a library may have been unloaded, and another put at its addresses.
pub fn unloads() -> u32 {
    UNLOADS.load(SeqCst)
}

/// libc's `dlclose`. If it may have unloaded anything, no address is trusted afterwards.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // To ask takes the loader's lock, so that is done only where it saves work and cannot hang.
    let asks = MAPPINGS_READ.load(Relaxed) > 0
        && Process::get().is_some_and(|process| !process.session.is_forked());
    let unloaded = || asks.then(|| sys::loads_and_unloads().1);
    let before = unloaded();
    // SAFETY: the name ends in NUL; what it finds is null or has this signature, and gets the
    // caller's own argument.
    let status = unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr());
        let next = core::mem::transmute::<*mut c_void, Option<Close>>(next);
        next.map_or(0, |close| close(library))
    };
    if !asks || unloaded() != before {
        UNLOADS.fetch_add(1, SeqCst);
        super::hidden::clear();
        Process::get().inspect(|process| process.session.start_epoch());
    }
    status
}

pub fn define_function(session: &Session, address: usize) -> u32 {
    define_code(session, NameKind::Function, address, &[])
}

/// The id of a name for the code at `address`. Only the first 48 bytes of `prefix` are kept.
pub fn define_code(session: &Session, kind: NameKind, address: usize, prefix: &[u8]) -> u32 {
    let place = known_place(address).or_else(|| read_place(session, address));
    let place = place.unwrap_or(CodePlace {
        file: 0,
        offset: address as u64,
    });
    let (mut text, head) = ([0; 64], place.bytes());
    let filled = text.iter_mut().zip(head.iter().chain(prefix));
    let length = filled.map(|(to, &from)| *to = from).count();
    let name = session.define(kind, text.get(..length).unwrap_or_default());
    if name > NEWEST_NAME.load(Relaxed) {
        NEWEST_NAME.fetch_max(name, Relaxed);
    }
    name
}

/// Lets the collector read the files before whoever started the process can remove them.
pub fn await_names(session: &Session) {
    let name = NEWEST_NAME.load(Relaxed);
    if name < FIRST_NAME {
        return;
    }
    let (_errno, deadline_ns) = (sys::SavedErrno::new(), sys::boot_ns() + PATIENCE_NS);
    while session.verdict(name) == verdict::AWAITED
        && session.pool.header().closed.load(Relaxed) == 0
        && sys::boot_ns() < deadline_ns
    {
        sys::nap();
    }
}

fn known_place(address: usize) -> Option<CodePlace> {
    let now = unloads().wrapping_add(1);
    let mut read = MAPPINGS.iter().take(MAPPINGS_READ.load(Relaxed));
    read.find_map(|mapping| {
        (mapping.valid_for.load(SeqCst) == now).then_some(())?;
        let span = mapping.start.load(Acquire)..mapping.end.load(Acquire);
        let offset = mapping.offset.load(Acquire) + address.checked_sub(span.start)?;
        let file = mapping.file.load(Acquire);
        let is_whole = span.contains(&address) && mapping.valid_for.load(SeqCst) == now;
        is_whole.then_some(CodePlace {
            file,
            offset: offset as u64,
        })
    })
}

#[cold]
fn read_place(session: &Session, address: usize) -> Option<CodePlace> {
    let _errno = sys::SavedErrno::new();
    // A handler that jumped out would leave the descriptor open.
    let _signals = sys::BlockedSignals::new();
    let valid_for = unloads().wrapping_add(1);
    let memory = sys::map_private(BUFFER_BYTES)?;
    // SAFETY: the mapping is new, of this length, and outlives the slice.
    let buffer = unsafe { core::slice::from_raw_parts_mut(memory.as_ptr(), BUFFER_BYTES) };
    let found = line_with(address, buffer).and_then(|line| {
        let ([start, end, offset], path_at) = fields(line)?;
        let file = define_file(session, line, path_at).unwrap_or(0);
        let offset = if file == 0 { start } else { offset };
        let mapping = MAPPINGS.get(MAPPINGS_READ.fetch_add(1, Relaxed) % MAPPINGS.len())?;
        mapping.valid_for.store(0, SeqCst);
        mapping.file.store(file, Release);
        mapping.start.store(start, Release);
        mapping.end.store(end, Release);
        mapping.offset.store(offset, Release);
        mapping.valid_for.store(valid_for, SeqCst);
        let offset = (offset + (address - start)) as u64;
        Some(CodePlace { file, offset })
    });
    // SAFETY: it was mapped above with this size, and nothing refers to it any more.
    unsafe { libc::munmap(memory.as_ptr().cast(), BUFFER_BYTES) };
    found
}

/// The line of the mapping that holds `address`, with its line end.
fn line_with(address: usize, buffer: &mut [u8]) -> Option<&mut [u8]> {
    // Unlike `self`, this still has the mappings once the main thread has ended.
    let (path, flags) = (c"/proc/thread-self/maps", libc::O_RDONLY | libc::O_CLOEXEC);
    // SAFETY: the path ends in NUL.
    let opened = unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags) };
    let maps = Descriptor::new(opened).ok()?;
    let mut filled = 0;
    loop {
        let room = buffer.get_mut(filled..)?;
        // SAFETY: the kernel writes at most that many bytes there.
        let read = unsafe { libc::syscall(libc::SYS_read, maps.0, room.as_mut_ptr(), room.len()) };
        filled += usize::try_from(read).ok().filter(|&read| read > 0)?;
        let mut at = 0;
        while let Some(len) = buffer.get(at..filled)?.iter().position(|&it| it == b'\n') {
            let ([start, end, _], _) = fields(buffer.get(at..=at + len)?)?;
            if (start..end).contains(&address) {
                return buffer.get_mut(at..=at + len);
            }
            at += len + 1;
        }
        buffer.get_mut(..filled)?.rotate_left(at.min(filled));
        filled -= at;
    }
}

/// A line's start, end and file offset, and where its path begins if it has one.
fn fields(line: &[u8]) -> Option<([usize; 3], Option<usize>)> {
    let hex = |word: &[u8]| usize::from_str_radix(core::str::from_utf8(word).ok()?, 16).ok();
    let mut words = line.split(|&byte| byte == b' ');
    let mut span = words.next()?.split(|&byte| byte == b'-');
    let numbers = [hex(span.next()?)?, hex(span.next()?)?, hex(words.nth(1)?)?];
    Some((numbers, line.iter().position(|&byte| byte == b'/')))
}

/// Defines a name of the stamp and the path, which it puts together within `line`.
fn define_file(session: &Session, line: &mut [u8], path_at: Option<usize>) -> Option<u32> {
    *line.last_mut()? = 0;
    let text = line.get_mut(path_at?.checked_sub(size_of::<FileStamp>())?..)?;
    let (stamp, path) = text.split_first_chunk_mut()?;
    // SAFETY: zeros are a valid `stat`, and the path ends in NUL. A failure leaves the zeros,
    // which are no file's stamp.
    let about = unsafe {
        let mut about: libc::stat = core::mem::zeroed();
        let (folder, path) = (libc::AT_FDCWD, path.as_ptr());
        libc::syscall(libc::SYS_newfstatat, folder, path, &mut about, 0);
        about
    };
    *stamp = FileStamp::new(about.st_ino, about.st_mtime, about.st_mtime_nsec).0;
    Some(session.define(NameKind::Kept, text.split_last()?.1))
}
