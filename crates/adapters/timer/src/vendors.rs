//! Tells the threads that a GPU vendor's runtime starts, which are never signalled.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

/// The starts of their libraries' file names, and of our adapters'.
const LIBRARIES: [&[u8]; 12] = [
    b"libcuda",
    b"libcupti",
    b"libnvidia-",
    b"libnvperf",
    b"libnccl",
    b"libamdhip",
    b"libamd_",
    b"libhsa",
    b"librccl",
    b"librocprofiler",
    b"libroctracer",
    b"libergscope_",
];

/// Whether the thread that starts as `routine(argument)` is a vendor's.
pub fn owns(routine: usize, argument: *mut c_void, is_forked: bool) -> bool {
    let library_at = |address| library_at(address, is_forked);
    let mut library = library_at(routine);
    if library.starts_with(b"libstdc++.") && !argument.is_null() {
        // SAFETY: libstdc++ only starts `std::thread`s, whose argument is an object with
        // virtual functions. Their table lies in the library that made the thread.
        library = library_at(unsafe { argument.cast::<usize>().read() });
    }
    LIBRARIES.iter().any(|start| library.starts_with(start))
}

/// `_dl_find_object`, which glibc has from 2.35 on.
static FIND_OBJECT: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

pub fn prepare() {
    // SAFETY: the name ends in NUL, and `dlerror` only forgets a failure.
    unsafe {
        let function = libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr());
        FIND_OBJECT.store(function, Relaxed);
        libc::dlerror();
    }
}

fn library_at(address: usize, is_forked: bool) -> &'static [u8] {
    let path = match path_without_lock(address) {
        Some(path) => path,
        None if is_forked => path_from_dladdr(address),
        None => path_from_headers(address),
    };
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// `None` if glibc is too old.
fn path_without_lock(address: usize) -> Option<&'static [u8]> {
    // The places of `dlfo_link_map` in the answer, and of `l_name` in that.
    const MAP: usize = 3;
    const NAME: usize = 1;
    type Answer = [*const *const c_char; 16];
    type Find = unsafe extern "C" fn(usize, *mut Answer) -> c_int;
    let mut answer: Answer = [core::ptr::null(); 16];
    // SAFETY: the function has this type, and null is `None`. The answer has more room than
    // glibc's structure, and the name lasts as long as the library, whose code is about to run.
    unsafe {
        let find = core::mem::transmute::<*mut c_void, Option<Find>>(FIND_OBJECT.load(Relaxed))?;
        Some(match find(address, &raw mut answer) {
            0 => CStr::from_ptr(answer[MAP].add(NAME).read()).to_bytes(),
            _ => b"",
        })
    }
}

/// Its lock is held while constructors run, but is reset by `fork`.
fn path_from_dladdr(address: usize) -> &'static [u8] {
    // SAFETY: any address may be asked about, and a success gives a name that lasts as above.
    unsafe {
        let mut place: libc::Dl_info = core::mem::zeroed();
        match libc::dladdr(address as *const c_void, &raw mut place) {
            0 => b"",
            _ => CStr::from_ptr(place.dli_fname).to_bytes(),
        }
    }
}

/// Its lock is free while constructors run, but stays locked for good if another thread held it
/// during a `fork`.
fn path_from_headers(address: usize) -> &'static [u8] {
    type Search = (u64, &'static [u8]);
    unsafe extern "C" fn look(info: *mut libc::dl_phdr_info, _: usize, at: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded library, and `at` is the search below. The
        // name lasts as long as the library, whose code is about to run.
        unsafe {
            let (info, (address, path)) = (&*info, &mut *at.cast::<Search>());
            let offset = address.wrapping_sub(info.dlpi_addr);
            let segments = core::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let is_here = segments.iter().any(|it| {
                it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz
            });
            if is_here && !info.dlpi_name.is_null() {
                *path = CStr::from_ptr(info.dlpi_name).to_bytes();
            }
            is_here.into()
        }
    }
    let mut search: Search = (address as u64, b"");
    // SAFETY: the callback only uses the search, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    search.1
}
