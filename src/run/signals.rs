//! Keeps signals the program's own: it starts with the dispositions that `run` was
//! given, gets each signal once, and `run` ends by the signal that ended it.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use libc::{SIG_DFL, SIG_IGN, c_int, sigset_t};
use rustix::process::{
    DumpableBehavior, Pid, WaitId, WaitIdOptions, getpgid, getpgrp, set_dumpable_behavior, waitid,
};

use super::witness::Witness;
use crate::helper;

/// The dispositions that `run` needs for itself, and whether each signal was ignored before.
static TAKEN_OVER: [(c_int, libc::sighandler_t, AtomicBool); 3] = [
    (libc::SIGPIPE, SIG_IGN, AtomicBool::new(false)),
    (libc::SIGXFSZ, SIG_IGN, AtomicBool::new(false)),
    (libc::SIGCHLD, SIG_DFL, AtomicBool::new(false)),
];

/// These stop `run` along with the program, or are raised by its own writes.
const NOT_RELAYED: [c_int; 5] = [
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGPIPE,
    libc::SIGXFSZ,
];

/// A program may catch these and end well, but whoever sent one wants no further repeat.
const INTERRUPTING: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];

// Rust's start-up code changes SIGPIPE before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_IGNORED: extern "C" fn() = note_ignored;

extern "C" fn note_ignored() {
    for (signal, _, ignored) in &TAKEN_OVER {
        // SAFETY: zeros are a valid `sigaction`, and without a new action nothing changes.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal, null_mut(), &mut action);
            action
        };
        ignored.store(action.sa_sigaction == SIG_IGN, Relaxed);
    }
}

/// `disposition` is `SIG_DFL` or `SIG_IGN`.
fn dispose(signal: c_int, disposition: libc::sighandler_t) {
    // SAFETY: neither disposition runs any code of ours.
    unsafe { libc::signal(signal, disposition) };
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: zeros are the empty set, and `sigaddset` refuses numbers that it does not know.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn every_signal() -> impl Iterator<Item = c_int> {
    1..=libc::SIGRTMAX()
}

/// Returns the mask as it was.
fn mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both pointers are to live sets.
    unsafe { libc::sigprocmask(how, set, &mut before) };
    before
}

/// Takes one of the blocked signals in `set`, waiting at most `patience` or else for ever.
fn take(set: &sigset_t, patience: Option<Duration>) -> Option<c_int> {
    let timeout = patience.map(|patience| libc::timespec {
        tv_sec: patience.as_secs() as libc::time_t,
        tv_nsec: patience.subsec_nanos().into(),
    });
    let timeout = timeout
        .as_ref()
        .map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the set is live, and the timeout is live or null.
    Some(unsafe { libc::sigtimedwait(set, null_mut(), timeout) }).filter(|&signal| signal > 0)
}

/// Whether the blocked `signal` is pending or comes within `patience`.
pub fn take_pending(signal: c_int, patience: Duration) -> bool {
    take(&set_of([signal]), Some(patience)).is_some()
}

/// Makes failed writes errors and lets `run` wait for its children, whatever it inherited.
pub fn take_over() {
    for (signal, disposition, _) in &TAKEN_OVER {
        dispose(*signal, *disposition);
    }
}

/// Holds signals back from `run` until it is dropped, so that they can be passed on.
pub struct Relay {
    held: sigset_t,
    inherited_mask: sigset_t,
    /// The last of [`INTERRUPTING`] that came.
    interrupted_by: Option<c_int>,
}

impl Relay {
    pub fn begin() -> Self {
        let held = set_of(every_signal().filter(|signal| !NOT_RELAYED.contains(signal)));
        Self {
            held,
            inherited_mask: mask(libc::SIG_BLOCK, &held),
            interrupted_by: None,
        }
    }

    /// Has the program start with the mask and dispositions that `run` started with.
    pub fn restore_in(&self, command: &mut Command) {
        let inherited_mask = self.inherited_mask;
        let restore = move || {
            for (signal, _, ignored) in &TAKEN_OVER {
                dispose(
                    *signal,
                    if ignored.load(Relaxed) {
                        SIG_IGN
                    } else {
                        SIG_DFL
                    },
                );
            }
            mask(libc::SIG_SETMASK, &inherited_mask);
            Ok(())
        };
        // SAFETY: the closure only makes calls that are allowed between `fork` and `exec`.
        unsafe { command.pre_exec(restore) };
    }

    /// Passes on the signals that the program does not get by itself, until it ends.
    pub fn until_exit(&mut self, program: &mut Child) -> io::Result<ExitStatus> {
        // Started after the program, so that a signal in between is doubled rather than lost.
        let witness = Witness::start().ok();
        // A pipe's other end must see it close when the program closes it.
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
            let _ = rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null));
        }
        helper::close_inherited();
        self.pass_on(program, witness)
    }

    /// As [`until_exit`](Self::until_exit), but keeps the descriptors for a later program.
    pub fn along_with(&mut self, program: &mut Child) -> io::Result<ExitStatus> {
        self.pass_on(program, Witness::start().ok())
    }

    /// The signal that has asked `run` to end, if any has.
    pub fn interruption(&self) -> Option<c_int> {
        (self.interrupted_by).or_else(|| take(&set_of(INTERRUPTING), Some(Duration::ZERO)))
    }

    fn pass_on(
        &mut self,
        program: &mut Child,
        mut witness: Option<Witness>,
    ) -> io::Result<ExitStatus> {
        let pid = Pid::from_child(program);
        loop {
            if let Some(status) = program.try_wait()? {
                return Ok(status);
            }
            // A pending SIGCONT comes first, or a stop that is over could be repeated.
            let next = take(&self.held, Some(Duration::ZERO)).or_else(|| {
                stop_along_with(pid);
                take(&self.held, None)
            });
            let Some(signal) = next.filter(|&signal| signal != libc::SIGCHLD) else {
                continue;
            };
            if INTERRUPTING.contains(&signal) {
                self.interrupted_by = Some(signal);
            }
            let answer = witness
                .as_mut()
                .and_then(|witness| witness.also_got(signal).ok());
            witness.take_if(|_| answer.is_none());
            if answer != Some(true) || getpgid(Some(pid)) != Ok(getpgrp()) {
                // SAFETY: the call takes only integers; the id is still the program's,
                // because it has not been waited for.
                unsafe { libc::kill(pid.as_raw_nonzero().get(), signal) };
            }
        }
    }
}

/// A shell gives its prompt back only when its own child stops. Without a terminal
/// nobody waits for that, and whoever continues the program would not continue us.
fn stop_along_with(program: Pid) {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
    if let Ok(Some(status)) = waitid(WaitId::Pid(program), options)
        && let Some(signal) = status.stopping_signal()
        && File::open("/dev/tty").is_ok()
    {
        // SAFETY: the call takes only an integer.
        unsafe { libc::raise(signal) };
    }
}

impl Drop for Relay {
    /// What came too late for the program is not meant for the summary.
    fn drop(&mut self) {
        while take(&self.held, Some(Duration::ZERO)).is_some() {}
        mask(libc::SIG_SETMASK, &self.inherited_mask);
    }
}

/// Ends this process by `signal`. Returns the shell's code for it only if that fails.
pub fn die_by(signal: c_int) -> ExitCode {
    // A core of ours would replace the program's.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    dispose(signal, SIG_DFL);
    mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // SAFETY: the call takes only an integer.
    unsafe { libc::raise(signal) };
    ExitCode::from(128 + signal as u8)
}
