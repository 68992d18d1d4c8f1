//! Kokkos's tools interface: regions, sections, and labels around kernels, fences and copies.
//!
//! Every text is null or ends in NUL, and every `id` may be written, by Kokkos's contract.

use core::ffi::{CStr, c_char};

use ergscope_adapter_freestanding::{Name, Recorder, Stack, elf, find, narrow, variable};
use ergscope_wire::adapter::NameKind;

const LIBRARIES: &CStr = c"KOKKOS_TOOLS_LIBS";

/// Sets sections apart from other ranges.
const SECTION: u64 = 1 << 63;

/// A memory space's name.
#[repr(C)]
struct Space([u8; 64]);

impl Space {
    fn name(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// Otherwise Kokkos would wait for the GPU before and after every kernel.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_: u32, requires_global_fencing: &mut bool) {
    *requires_global_fencing = false;
}

fn begin(name: &[u8], id: &mut u64) {
    if let Some(recorder) = Recorder::get() {
        let name = recorder.define(NameKind::User, name);
        *id = name.into();
        recorder.enter(name);
    }
}

fn end(id: u64) {
    if let Some(recorder) = Recorder::get() {
        recorder.exit(id as u32);
    }
}

macro_rules! kernels {
    ($($begin:ident $end:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(label: *const c_char, _device: u32, id: &mut u64) {
            // SAFETY: by Kokkos's contract.
            begin(unsafe { narrow(label) }, id);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(id: u64) {
            end(id);
        }
    )*};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_begin_fence(label: *const c_char, _device: u32, id: &mut u64) {
    // SAFETY: by Kokkos's contract.
    begin(
        Name::of(&[b"fence: ", unsafe { narrow(label) }]).bytes(),
        id,
    );
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_fence(id: u64) {
    end(id);
}

fn push(stack: Stack, name: &[u8]) {
    Recorder::get().map(|recorder| recorder.push(stack as usize, name));
}

fn pop(stack: Stack) {
    Recorder::get().map(|recorder| recorder.pop(stack as usize));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: by Kokkos's contract.
    push(Stack::KokkosRegions, unsafe { narrow(name) });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    pop(Stack::KokkosRegions);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_begin_deep_copy(
    to_space: Space,
    to: *const c_char,
    _to_address: usize,
    from_space: Space,
    from: *const c_char,
) {
    // SAFETY: by Kokkos's contract.
    let (from, to) = unsafe { (narrow(from), narrow(to)) };
    let mut name = Name::of(&[b"deep_copy: ", from, b" (", from_space.name()]);
    for part in [b") to ", to, b" (", to_space.name(), b")"] {
        name.push(part);
    }
    push(Stack::KokkosCopies, name.bytes());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    pop(Stack::KokkosCopies);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: &mut u32) {
    if let Some(recorder) = Recorder::get() {
        // SAFETY: by Kokkos's contract.
        *id = recorder.define(NameKind::Range, unsafe { narrow(name) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
    if let Some(recorder) = Recorder::get() {
        recorder.start_defined(SECTION | u64::from(id), id);
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(id: u32) {
    if let Some(recorder) = Recorder::get() {
        recorder.stop(SECTION | u64::from(id));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_profile_event(name: *const c_char) {
    if let Some(recorder) = Recorder::get() {
        // SAFETY: by Kokkos's contract.
        recorder.mark(unsafe { narrow(name) });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_declare_metadata(key: *const c_char, value: *const c_char) {
    if let Some(recorder) = Recorder::get() {
        // SAFETY: by Kokkos's contract.
        let (key, value) = unsafe { (narrow(key), narrow(value)) };
        recorder.metadata(Name::of(&[b"kokkos.", key]).bytes(), value);
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    if !variable(LIBRARIES).ends_with(b"/libergscope_markers.so") {
        return;
    }
    if variable(c"KOKKOS_PROFILE_LIBRARY").is_empty() {
        // A lookup that fails calls the program's `malloc`, which may not be ready yet.
        links_kokkos().then(serve_old_kokkos);
    } else {
        // A script has named a tool since the run began, and Kokkos aborts if it is given two.
        // SAFETY: the name ends in NUL, and a preloaded library starts before any thread.
        unsafe { libc::unsetenv(LIBRARIES.as_ptr()) };
    }
}

fn links_kokkos() -> bool {
    const CORE: &[u8] = b"kokkoscore.so";
    let is_core = |name: &[u8]| name.windows(CORE.len()).any(|part| part == CORE);
    elf::find_object(|object| is_core(object.file_name()).then_some(())).is_some()
}

/// `Kokkos_Profiling_EventSet`, which is padded so that its size never changes.
#[repr(C)]
struct Callbacks([*const (); 275]);

/// Kokkos 3.4 to 3.6 read only `KOKKOS_PROFILE_LIBRARY`, at which later ones print a warning.
/// So a shared library of those versions is handed the callbacks. A tool that it loads
/// replaces them.
fn serve_old_kokkos() -> Option<()> {
    const SINCE_3_4: &CStr = c"_ZN6Kokkos5Tools9parseArgsEiPPc";
    const SINCE_3_7: &CStr = c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE";
    const SET: &CStr = c"_ZN6Kokkos5Tools12Experimental13set_callbacksE25Kokkos_Profiling_EventSet";
    // SAFETY: the first two are never called, and the third has this type in Kokkos's header.
    let set: extern "C" fn(Callbacks) = unsafe {
        find::<fn()>(libc::RTLD_DEFAULT, SINCE_3_4)?;
        if find::<fn()>(libc::RTLD_DEFAULT, SINCE_3_7).is_some() {
            return None;
        }
        find(libc::RTLD_DEFAULT, SET)?
    };
    let mut callbacks = Callbacks([core::ptr::null(); 275]);
    for (slot, callback) in [
        (4, kokkosp_begin_parallel_for as *const ()),
        (5, kokkosp_end_parallel_for as _),
        (6, kokkosp_begin_parallel_reduce as _),
        (7, kokkosp_end_parallel_reduce as _),
        (8, kokkosp_begin_parallel_scan as _),
        (9, kokkosp_end_parallel_scan as _),
        (10, kokkosp_push_profile_region as _),
        (11, kokkosp_pop_profile_region as _),
        (14, kokkosp_create_profile_section as _),
        (15, kokkosp_start_profile_section as _),
        (16, kokkosp_stop_profile_section as _),
        (18, kokkosp_profile_event as _),
        (19, kokkosp_begin_deep_copy as _),
        (20, kokkosp_end_deep_copy as _),
        (21, kokkosp_begin_fence as _),
        (22, kokkosp_end_fence as _),
        (25, kokkosp_declare_metadata as _),
        (27, kokkosp_request_tool_settings as _),
    ] {
        *callbacks.0.get_mut(slot)? = callback;
    }
    set(callbacks);
    Some(())
}
