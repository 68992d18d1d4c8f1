//! Tells the threads that a GPU vendor's runtime starts, which are never signalled.

use core::ffi::{CStr, c_int, c_void};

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
pub fn owns(routine: usize, argument: *mut c_void) -> bool {
    let mut library = library_at(routine);
    if library.starts_with(b"libstdc++.") && !argument.is_null() {
        // SAFETY: libstdc++ only starts `std::thread`s, whose argument is an object with
        // virtual functions. Their table lies in the library that made the thread.
        library = library_at(unsafe { argument.cast::<usize>().read() });
    }
    LIBRARIES.iter().any(|start| library.starts_with(start))
}

/// Unlike `dladdr`, it takes no lock that is held while constructors run.
fn library_at(address: usize) -> &'static [u8] {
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
    let mut parts = search.1.rsplit(|&byte| byte == b'/');
    parts.next().unwrap_or_default()
}
