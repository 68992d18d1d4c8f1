//! Under `ergscope run`, puts our libcaliper in place of another that the program has loaded.
//!
//! Only a preloaded library beats the program's own search path, and preloading it everywhere
//! would give every shell and launcher of the job Caliper's symbols and outputs.

use core::ffi::{CStr, c_char, c_int, c_void};

use ergscope_wire::standalone::{REPLACED_LIBRARY, task};

use super::{adopt, errand};
use crate::api::append_pair;
use crate::sys;

/// From the recorder's constructor, in a measured process.
///
/// # Safety
///
/// `argv` is the one that the constructor was given.
pub unsafe fn replace_library(argv: *const *const c_char) {
    let _errno = sys::SavedErrno::new();
    // SAFETY: the callback takes no argument of ours.
    let is_foreign = || unsafe { libc::dl_iterate_phdr(Some(is_foreign), core::ptr::null_mut()) };
    if take_off_preloads().is_some() || is_foreign() == 0 {
        return;
    }
    adopt::note_load();
    if adopt::can_start_again()
        && let Some(variables) = errand::run(task::REPLACE, 0, &[])
    {
        // SAFETY: by this function's contract.
        unsafe { adopt::start_again(variables, argv) };
    }
    append_pair(
        ergscope_wire::record::Op::Warning,
        b"not_measured",
        b"Caliper's regions were not recorded: the program kept its own libcaliper; see its stderr",
    );
}

/// In the program that was started again: its children decide for themselves.
fn take_off_preloads() -> Option<()> {
    let preloads = sys::variable(c"LD_PRELOAD")?;
    let others = preloads.strip_suffix(REPLACED_LIBRARY.as_bytes())?;
    let end = others.iter().rposition(|&byte| byte == b':')?;
    let is_ours = has_recorder(others.get(end + 1..)?);
    let end = sys::in_initial_environment(preloads)
        .filter(|_| is_ours)?
        .get(end)?;
    end.store(0, core::sync::atomic::Ordering::Relaxed);
    Some(())
}

/// Whether `folder`, which ends in a slash, is the `lib` of a prefix.
fn has_recorder(folder: &[u8]) -> bool {
    let mut buffer = [0; size_of::<errand::PathBuffer>()];
    let path = errand::joined(&mut buffer, [folder, b"libergscope.so"]);
    // SAFETY: the path ends in NUL.
    path.is_some_and(|path| unsafe { libc::access(path, libc::F_OK) } == 0)
}

unsafe extern "C" fn is_foreign(info: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the loader passes its description, whose name ends in NUL.
    let name = unsafe { CStr::from_ptr((*info).dlpi_name) }.to_bytes();
    let folder = name.strip_suffix(REPLACED_LIBRARY.as_bytes());
    (folder.is_some_and(|folder| folder.ends_with(b"/") && !has_recorder(folder))).into()
}
