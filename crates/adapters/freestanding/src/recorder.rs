//! The recorder's table, in the terms that the adapters share.

use core::ffi::{c_char, c_int, c_void};
use core::fmt::Write;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use ergscope_wire::adapter::{Api, ENTRY_POINT, EntryPoint, NameKind, Text, VERSION};

use crate::name::Name;
use crate::process::{look_up, symbol};

/// Regions that are closed without a name nest within their stack. NVTX's stacks are its
/// domains' addresses, or 0.
#[allow(missing_docs, reason = "each is named for its owner")]
pub enum Stack {
    Roctx = 1,
    KokkosRegions,
    KokkosCopies,
}

/// The recorder of a measured process.
#[derive(Clone, Copy)]
pub struct Recorder(&'static Api);

static ENTRY: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Later, the loader's lock may be held by a constructor that waits for the calling thread.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = find_entry;

extern "C" fn find_entry() {
    ENTRY.store(look_up(|| symbol(libc::RTLD_DEFAULT, ENTRY_POINT)), Relaxed);
}

impl Recorder {
    /// `None` if the process is not measured.
    pub fn get() -> Option<Self> {
        if ENTRY.load(Relaxed).is_null() {
            find_entry();
        }
        // SAFETY: the symbol has this type by contract, and null is `None`.
        let entry: Option<EntryPoint> = unsafe { core::mem::transmute(ENTRY.load(Relaxed)) };
        entry?(VERSION).map(Self)
    }

    /// The whole table, for what only one adapter needs.
    pub fn table(self) -> &'static Api {
        self.0
    }

    /// The id of a name.
    pub fn define(self, kind: NameKind, name: &[u8]) -> u32 {
        (self.0.define)(kind, Text::new(name))
    }

    /// The id of a name that ends in the file and line of the code at `address`.
    pub fn define_code(self, kind: NameKind, address: usize, prefix: &[u8]) -> u32 {
        (self.0.define_code)(kind, address, Text::new(prefix))
    }

    /// Opens a region on this thread.
    pub fn enter(self, name: u32) {
        (self.0.enter)(name);
    }

    /// Closes a region on this thread.
    pub fn exit(self, name: u32) {
        (self.0.exit)(name);
    }

    /// The call path of this thread's open regions, or 0 for none.
    pub fn path(self) -> u32 {
        (self.0.path)()
    }

    /// The time on the events' clock.
    pub fn ticks(self) -> u64 {
        (self.0.ticks)()
    }

    /// Makes `path` this thread's open regions, without counting visits.
    pub fn move_to(self, path: u32) {
        self.move_as_of(self.ticks(), path);
    }

    /// [`Self::move_to`] at an earlier time, since which the thread has recorded nothing.
    pub fn move_as_of(self, ticks: u64, path: u32) {
        (self.0.move_to)(path, ticks);
    }

    /// Notes an instant.
    pub fn mark(self, name: &[u8]) {
        (self.0.mark)(self.define(NameKind::Mark, name));
    }

    /// Opens a region, and returns its level in `stack`.
    pub fn push(self, stack: usize, name: &[u8]) -> c_int {
        (self.0.push)(stack, self.define(NameKind::User, name))
    }

    /// Closes the last region of `stack`, and returns its level.
    pub fn pop(self, stack: usize) -> c_int {
        (self.0.pop)(stack)
    }

    /// Starts a range whose name is defined already.
    pub fn start_defined(self, id: u64, name: u32) {
        (self.0.start_range)(id, name);
    }

    /// Starts a range under the id that its vendor gave, or else a new one, and returns that.
    pub fn start(self, id: Option<u64>, name: &[u8]) -> u64 {
        // Vendors count up from 0, and never get this far.
        static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 62);
        let id = id.unwrap_or_else(|| NEXT_ID.fetch_add(1, Relaxed));
        self.start_defined(id, self.define(NameKind::Range, name));
        id
    }

    /// Stops a range, from any thread.
    pub fn stop(self, id: u64) {
        (self.0.stop_range)(id);
    }

    /// Pauses or resumes a thread, or with 0 all.
    pub fn switch(self, tid: u32, measuring: bool) {
        (self.0.switch)(tid, measuring);
    }

    /// A copy that lasts, at the same address for the same text.
    pub fn keep(self, text: &[u8]) -> *const c_char {
        (self.0.keep)(Text::new(text))
    }

    /// Describes the run.
    pub fn metadata(self, key: &[u8], value: &[u8]) {
        (self.0.metadata)(Text::new(key), Text::new(value));
    }

    /// Tells the reader what is missing from the run, and the cure.
    pub fn not_measured(self, message: &[&[u8]]) {
        self.warn(b"not_measured", message);
    }

    /// Adds a warning under one of the report's codes.
    pub fn warn(self, code: &[u8], message: &[&[u8]]) {
        (self.0.warn)(Text::new(code), Text::new(Name::of(message).bytes()));
    }

    /// Gives a thread its name in the metadata.
    pub fn name_thread(self, tid: u32, name: &[u8]) {
        let mut key = Name::default();
        let _ = write!(key, "thread.{tid}");
        self.metadata(key.bytes(), name);
    }
}
