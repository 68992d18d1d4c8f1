//! Puts a stub in front of each function of an MPI library, as soon as that is loaded.
//!
//! The library's own table of symbols is changed in memory, so that the loader gives the stub for
//! every later binding and `dlsym`. Bindings that were made before are mended one by one.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use ergscope_adapter_freestanding::elf::{Object, Symbols, each_object};
use ergscope_adapter_freestanding::{Name as Text, Recorder};

use crate::dispatch::{Entry, stub_for};
use crate::functions::Functions;
use crate::library::Library;
use crate::names::Name;
use crate::stubs;
use crate::table::{Table, hash_of, mix};

/// An object that defines one of these is a library of MPI's, a Fortran binding or another tool.
const SIGNS: [&CStr; 6] = [
    c"MPI_Init",
    c"MPI_Finalize",
    c"mpi_init_",
    c"mpi_init_f08_",
    c"mpi_init",
    c"MPI_INIT",
];

const MAX_OWN_OBJECTS: usize = 256;

/// The extents of MPI's own objects, ours included, up to the first that is empty.
static OWN_CODE: [[AtomicUsize; 2]; MAX_OWN_OBJECTS] =
    [const { [const { AtomicUsize::new(0) }; 2] }; MAX_OWN_OBJECTS];

/// Whether a call from `address` is MPI's own business.
pub fn is_mpi_code(address: usize) -> bool {
    let extents = OWN_CODE
        .iter()
        .map(|[end, start]| (end.load(Acquire), start.load(Relaxed)));
    (extents.take_while(|&(end, _)| end != 0)).any(|(end, start)| (start..end).contains(&address))
}

fn add_mpi_code(extent: Range<usize>) {
    let free = OWN_CODE.iter().find(|[end, _]| end.load(Relaxed) == 0);
    if let Some([end, start]) = free.filter(|_| !is_mpi_code(extent.start)) {
        start.store(extent.start, Relaxed);
        end.store(extent.end, Release);
    }
}

/// Every object calls this hook of `gprof` before its constructors, if somebody defines it. That
/// is the one notice of a `dlopen` that does not change what `dlopen` searches.
#[unsafe(export_name = "__gmon_start__")]
extern "C" fn on_any_load() {
    IS_HOOKED.store(true, Relaxed);
    on_load();
}

/// False in a program that was linked with `-pg`, where the hook is the program's own.
static IS_HOOKED: AtomicBool = AtomicBool::new(false);

extern "C" fn on_load() {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: only the pointer is read. Until libc has set it, the recorder cannot start.
    if unsafe { environ }.is_null() {
        return;
    }
    // SAFETY: the location is this thread's.
    let errno = unsafe { libc::__errno_location().read() };
    if let Some(trouble) = look(true) {
        trouble.tell();
    }
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

/// It looks only if it must, since a forked child can inherit the loader's lock taken.
extern "C" fn on_exit() {
    if !IS_HOOKED.load(Relaxed)
        && let Some(trouble) = look(false)
    {
        trouble.tell();
    }
}

/// Why the calls of a library, by its name, are not recorded.
struct Trouble(Text, &'static str);

const UNKNOWN: &str = "has neither Open MPI's binary interface, nor MPICH's, nor MPI-5's; run with \
                       an MPI that has, to get them";
const STATIC: &str = "has MPI linked in statically; link it with the shared library, to get them";
const UNSEEN: &str = "was loaded unseen, as happens in a program that is linked with -pg; link the \
                      program with MPI, or without -pg";
const REFUSED: &str = "could not be changed in memory, or was loaded too often; check the \
                       system's security policy";

impl Trouble {
    fn of(object: Object<'_>, cause: &'static str) -> Self {
        let name = Some(object.file_name()).filter(|name| !name.is_empty());
        Self(Text::of(&[name.unwrap_or(b"the program")]), cause)
    }

    #[cold]
    fn tell(&self) {
        if let Some(recorder) = Recorder::get() {
            let start = b"MPI calls were not recorded: ";
            recorder.not_measured(&[start, self.0.bytes(), b" ", self.1.as_bytes()]);
        }
    }
}

/// What has been looked at.
struct Seen {
    changes: (u64, u64),
    /// How many of the loader's objects, from the first.
    objects: usize,
    /// The latest MPI library, and where it lies.
    library: Option<(&'static Library, Range<usize>)>,
}

struct Shared(UnsafeCell<Seen>);

// SAFETY: it is only used under the loader's lock.
unsafe impl Sync for Shared {}

static SEEN: Shared = Shared(UnsafeCell::new(Seen {
    changes: (0, 0),
    objects: 0,
    library: None,
}));

/// Looks at the objects that are new. Unless it is `in_time`, it changes nothing.
fn look(in_time: bool) -> Option<Trouble> {
    let mut trouble = None;
    each_object(|program| {
        let (now, seen) = (program.changes(), SEEN.0.get());
        // SAFETY: the loader's lock is held. The state is taken out, and the changes are noted
        // first, in case a function that we call loads something.
        let mut taken = unsafe {
            if (*seen).changes == now {
                return false;
            }
            let before = core::mem::replace(&mut (*seen).changes, now);
            Seen {
                changes: now,
                objects: (*seen).objects.min(older_than(now.0 - before.0)),
                library: (*seen).library.clone(),
            }
        };
        trouble = taken.catch_up(in_time);
        // SAFETY: as above.
        unsafe { seen.write(taken) };
        false
    });
    trouble
}

/// How many objects are surely older than so many loads. New ones come last, and the loader's count
/// of those that went is wrong once there is a second namespace.
fn older_than(loads: u64) -> usize {
    each_from(usize::MAX, |_| ()).saturating_sub(loads as usize)
}

/// Gives the symbols of each object from the `first`-th on, and returns how many there are in all.
fn each_from(first: usize, mut visit: impl FnMut(Symbols<'_>)) -> usize {
    let mut count = 0;
    each_object(|object| {
        if count >= first {
            object.symbols().map(&mut visit);
        }
        count += 1;
        true
    });
    count
}

/// Whether it defines one of the `names`, and has not been given stubs yet.
fn is_untouched(symbols: Symbols<'_>, names: &[&CStr]) -> bool {
    let address = names.iter().find_map(|name| symbols.address_of(name));
    address.is_some_and(|address| !stubs::addresses().contains(&address))
}

impl Seen {
    fn catch_up(&mut self, in_time: bool) -> Option<Trouble> {
        let (mut first, mut stranger, mut trouble) = (self.objects, None, None);
        let mut stubs = Table::new();
        self.objects = each_from(first, |symbols| {
            let object = symbols.object;
            // A library that stands in for MPI in a serial program has no profiling interface.
            let is_named_so = object.file_name().starts_with(b"libmpi.");
            if !(is_untouched(symbols, &[c"PMPI_Init"])
                || is_named_so && is_untouched(symbols, &[c"MPI_Init"]))
            {
                return;
            }
            match Library::recognise(symbols) {
                None => stranger = Some(Trouble::of(object, UNKNOWN)),
                Some(_) if object.file_name().is_empty() => {
                    trouble = Some(Trouble::of(object, STATIC))
                }
                Some(_) if !in_time => trouble = Some(Trouble::of(object, UNSEEN)),
                Some(library) => {
                    if redirect(symbols, symbols, library, &mut stubs).is_none() {
                        trouble = Some(Trouble::of(object, REFUSED));
                    }
                    (self.library, first) = (Some((library, object.extent())), 0);
                }
            }
        });
        // Beside a known MPI, one that is not is a tool or a translator in front of it.
        let Some((library, extent)) = self.library.clone().filter(|_| in_time) else {
            return trouble.or(stranger.filter(|_| self.library.is_none()));
        };
        each_from(first, |symbols| {
            let (object, name) = (symbols.object, symbols.object.file_name());
            let is_component = name.starts_with(b"mca_") || name.starts_with(b"libmca_");
            if is_component || object.extent().contains(&stubs::address(0)) {
                add_mpi_code(object.extent());
            } else if is_untouched(symbols, &SIGNS) {
                each_from(0, |core| {
                    if core.object.extent() == extent {
                        // Without stubs here, the C library's still see what is passed on.
                        redirect(symbols, core, library, &mut stubs);
                    }
                });
            }
        });
        if !stubs.is_empty() {
            each_from(0, |symbols| mend_bindings(symbols, &stubs));
        }
        trouble
    }
}

/// By a function's address: a hash of its name, and its stub.
type Stubs = Table<(u64, usize)>;

fn name_key(name: &Name) -> u64 {
    mix(hash_of(name.profiling().to_bytes()), name.is_fortran.into())
}

fn known_stub(stubs: &Stubs, target: usize, name: &Name) -> Option<usize> {
    let key = name_key(name);
    (stubs.all(target as u64)).find_map(|(_, &(other, stub))| (other == key).then_some(stub))
}

/// Gives a stub to each function of `symbols` that the C library `core` has too.
fn redirect(
    symbols: Symbols<'_>,
    core: Symbols<'_>,
    library: &'static Library,
    stubs: &mut Stubs,
) -> Option<()> {
    let functions = Functions::read()?;
    let is_core = symbols.bytes() == core.bytes();
    let mut stub = |target: usize, name: &Name, text: &'static [u8]| {
        known_stub(stubs, target, name).or_else(|| {
            let stub = stub_for(Entry {
                target,
                library,
                function: functions.find(text, name.is_fortran),
                is_front: name.is_fortran || !is_core,
                name: text,
                name_id: AtomicU32::new(0),
            })?;
            stubs.insert(target as u64, (name_key(name), stub))?;
            Some(stub)
        })
    };
    add_mpi_code(symbols.object.extent());
    let mut is_whole = true;
    symbols.object.unprotected(symbols.bytes(), || {
        for index in (0..symbols.count()).filter(|&index| symbols.is_function(index)) {
            let Some((target, name)) = symbols.address(index).zip(Name::of(symbols.name(index)))
            else {
                continue;
            };
            let twin = core.find(name.profiling());
            let Some(text) = twin.and_then(|twin| core.name(twin).get(1..)) else {
                continue;
            };
            match stub(target, &name, text) {
                // SAFETY: the table is writable, and the stub leads to the same function.
                Some(stub) => unsafe { symbols.set_address(index, stub) },
                None => is_whole = false,
            }
        }
    })?;
    is_whole.then_some(())
}

fn mend_bindings(symbols: Symbols<'_>, stubs: &Stubs) {
    for (place, index) in symbols.object.bindings() {
        // SAFETY: the loader writes this word, so it is mapped; and it is aligned.
        let word = unsafe { AtomicUsize::from_ptr(place as *mut usize) };
        let target = word.load(Relaxed);
        if stubs.get(target as u64).is_some()
            && let Some(name) = Name::of(symbols.name(index))
            && let Some(stub) = known_stub(stubs, target, &name)
        {
            let bytes = place..place + size_of::<usize>();
            (symbols.object).unprotected(bytes, || word.store(stub, Release));
        }
    }
}
