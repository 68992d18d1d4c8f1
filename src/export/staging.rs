//! An output's scratch folder, which is gone by the time that Ctrl-C has ended the command.

use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, ptr, thread};

use crate::scratch::{self, EXPORT_STEM, Scratch};

const ENDING: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// What a signal has to remove.
static FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

fn folder() -> MutexGuard<'static, Option<PathBuf>> {
    FOLDER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Staging(Scratch);

impl Staging {
    /// The process must have no other thread, which could take the signals.
    pub fn new(parent: &Path) -> io::Result<Self> {
        watch_signals()?;
        let mut folder = folder();
        let made = Scratch::named(parent, EXPORT_STEM)?;
        *folder = Some(made.path().to_owned());
        Ok(Self(made))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A signal waits for `work` to end, which may set an earlier output aside in the folder.
    pub fn uninterrupted<T>(&self, work: impl FnOnce(&Path) -> T) -> T {
        let _held = folder();
        self.0.spare();
        work(self.path())
    }
}

fn watch_signals() -> io::Result<()> {
    let mut signals = MaybeUninit::uninit();
    // SAFETY: each call is given valid pointers, and `sigemptyset` and `sigaction` fill what is
    // read afterwards.
    let signals = unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        for signal in ENDING {
            let mut action = MaybeUninit::<libc::sigaction>::zeroed();
            libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
            // As under nohup.
            if action.assume_init().sa_sigaction != libc::SIG_IGN {
                libc::sigaddset(signals.as_mut_ptr(), signal);
            }
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
        // Past `ulimit -f`, a write then fails as on a full disk.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        signals.assume_init()
    };
    let watch = move || {
        let mut signal = 0;
        // SAFETY: both pointers are to live values.
        unsafe { libc::sigwait(&signals, &mut signal) };
        let folder = folder();
        let _ = folder.as_deref().map(scratch::remove_busy);
        // SAFETY: `signals` is live, and the signal's default action ends the process.
        unsafe {
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
            libc::raise(signal);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}
