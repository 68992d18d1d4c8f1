//! Gives a process the variables and libraries that `ergscope run` would have started it with.

use core::ffi::{CStr, c_char};
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use super::errand::{PathBuffer, own_file};
use crate::{process, sys};

const OWN_PROGRAM: &CStr = c"/proc/self/exe";
const PRELOAD: &[u8] = b"LD_PRELOAD=";

/// How many objects had been loaded when the recorder's constructor ran.
static LOADED_AT_FIRST: AtomicU64 = AtomicU64::new(0);

/// From the recorder's constructor, in a process that is not measured.
pub fn note_load() {
    LOADED_AT_FIRST.store(sys::loads_and_unloads().0, Relaxed);
}

/// In a constructor: whether `main` is yet to come, and `execve` would lead back here.
pub fn can_start_again() -> bool {
    let preloaded = sys::variable(c"LD_PRELOAD").unwrap_or_default();
    let is_under_valgrind = preloaded.windows(9).any(|word| word == b"vgpreload");
    // SAFETY: the names end in NUL, and the program's handle needs no closing.
    let (is_linked, has_loader) = unsafe {
        // What `dlopen` loads joins the program's scope only after its constructors.
        let program = libc::dlopen(core::ptr::null(), libc::RTLD_LAZY);
        let found = libc::dlsym(program, c"ergscope_tool_start".as_ptr());
        libc::dlerror();
        // Where the loader was run as the program, it has taken its own arguments away.
        (!found.is_null(), libc::getauxval(libc::AT_BASE) != 0)
    };
    let is_first_load = sys::loads_and_unloads().0 == LOADED_AT_FIRST.load(Relaxed);
    is_linked && is_first_load && has_loader && !is_under_valgrind
}

fn identity(path: *const c_char) -> Option<(u64, u64)> {
    // SAFETY: zeros are a valid `stat`, and callers pass text that ends in NUL.
    unsafe {
        let mut file: libc::stat = core::mem::zeroed();
        (libc::stat(path, &mut file) == 0).then_some((file.st_dev, file.st_ino))
    }
}

/// The path that the program was started by keeps its name in `ps`, but may be a script's.
fn program_path(buffer: &mut PathBuffer) -> *const c_char {
    // SAFETY: the kernel's text lasts, and `readlink` leaves the buffer's last zero.
    let candidates = unsafe {
        let (start, len) = (buffer.as_mut_ptr().cast(), buffer.len() - 1);
        libc::readlink(OWN_PROGRAM.as_ptr(), start, len);
        let given = libc::getauxval(libc::AT_EXECFN) as usize;
        [
            core::ptr::with_exposed_provenance(given),
            start.cast_const(),
        ]
    };
    let own = identity(OWN_PROGRAM.as_ptr());
    let is_own = |&path: &*const c_char| !path.is_null() && identity(path) == own;
    (candidates.into_iter().find(is_own)).unwrap_or(OWN_PROGRAM.as_ptr())
}

/// The process's variables, with these in place of those of the same names.
fn environment_with(added: impl Iterator<Item = &'static [u8]> + Clone) -> Option<sys::Variables> {
    let name = |entry: &'static [u8]| entry.split(|&byte| byte == b'=').next();
    let is_kept = |old| added.clone().all(|new| name(new) != name(old));
    sys::Variables::new(is_kept, added.clone())
}

/// Returns only if that fails.
///
/// # Safety
///
/// `argv` is the program's.
pub unsafe fn start_again(variables: &'static [u8], argv: *const *const c_char) {
    if let Some(all) = environment_with(sys::entries(variables)) {
        let mut buffer = [0; size_of::<PathBuffer>()];
        let path = program_path(&mut buffer);
        // SAFETY: the path ends in NUL, and both lists in null.
        unsafe { libc::syscall(libc::SYS_execve, path, argv, all.list()) };
    }
}

/// In mid-run. The libraries come last, since they look for a recorder that is at work.
pub fn carry_on(variables: &'static [u8]) {
    unsafe extern "C" {
        safe static environ: AtomicPtr<*const c_char>;
    }
    // `putenv` may free the old list under another thread's `getenv`. Both lists stay for good.
    let added = sys::entries(variables).filter(|entry| !entry.starts_with(PRELOAD));
    if let Some(all) = environment_with(added) {
        environ.store(ManuallyDrop::new(all).list().cast_mut(), Release);
    }
    process::start_late();
    let libraries = sys::entries(variables).filter_map(|entry| entry.strip_prefix(PRELOAD));
    // The recorder may itself have been loaded privately.
    let own = own_file().map(|file| file.as_ptr());
    for file in own
        .into_iter()
        .chain(libraries.map(|it| it.as_ptr().cast()))
    {
        // SAFETY: each is one path that ends in NUL, of a library of ours.
        unsafe {
            libc::dlopen(file, libc::RTLD_NOW | libc::RTLD_GLOBAL);
            libc::dlerror();
        }
    }
}
