//! Starts this binary again, as one of `run`'s helper processes.

use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use super::signals;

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

/// Starts the helper `name` with `socket` as its stdin and every signal blocked.
pub fn spawn(name: &str, socket: OwnedFd) -> io::Result<Child> {
    spawn_with(name, socket, Stdio::null())
}

/// Likewise, with something more as its stdout.
pub fn spawn_with(name: &str, socket: OwnedFd, second: Stdio) -> io::Result<Child> {
    let mut command = own_binary();
    command
        .arg0(name)
        .stdin(socket)
        .stdout(second)
        .stderr(Stdio::null());
    // Under an outer `ergscope run`, the helpers are not part of what it measures.
    command.env_remove(super::environment::collector_variable());
    command.env_remove(super::environment::timers_variable());
    signals::block_all_in(&mut command);
    command.spawn()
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
