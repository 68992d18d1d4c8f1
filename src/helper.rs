//! Starts this binary again, as a helper process.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use ergscope_wire::{hello, stacks};

/// The running binary, even after an upgrade has replaced its file.
const OWN_BINARY: &str = "/proc/self/exe";

/// This binary, under the name by which it was called.
pub fn own_binary() -> Command {
    let name = std::env::args_os().next().unwrap_or_default();
    let mut command = if Path::new(OWN_BINARY).exists() {
        Command::new(OWN_BINARY)
    } else {
        Command::new(&name)
    };
    command.arg0(name);
    command
}

/// The helper `name`, with `socket` as its stdin and every signal blocked.
pub fn command(name: &str, socket: OwnedFd) -> Command {
    let mut command = own_binary();
    command
        .arg0(name)
        .stdin(socket)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // Under an outer `ergscope run`, the helpers are not part of what it measures.
    command.env_remove(ascii(hello::VARIABLE));
    command.env_remove(ascii(stacks::VARIABLE));
    // SAFETY: the closure only makes calls that are allowed between `fork` and `exec`.
    unsafe { command.pre_exec(block_signals) };
    command
}

/// So that a helper has no moment at which a signal could end it.
fn block_signals() -> io::Result<()> {
    let mut all = MaybeUninit::uninit();
    // SAFETY: the first call fills the set that the second reads.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
    }
    Ok(())
}

/// A name that we share with the recorder, which keeps it as C's text.
pub const fn ascii(name: &'static CStr) -> &'static str {
    match name.to_str() {
        Ok(name) => name,
        Err(_) => panic!("the name is ASCII"),
    }
}

/// In a helper: takes its short name, and lets go of the descriptors meant for the program.
pub fn settle(short_name: &CStr) {
    let _ = rustix::thread::set_name(short_name);
    close_inherited();
}

/// Closes the descriptors above stderr that this process was started with.
pub fn close_inherited() {
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let open: Vec<i32> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open
        .into_iter()
        .filter(|&descriptor| descriptor > libc::STDERR_FILENO)
    {
        // SAFETY: every descriptor that this program opens is close-on-exec, so
        // nothing in it owns one that is not.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}
