//! Gives one launch the GPU to itself. The waits for that are limited.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use ergscope_adapter_common::{guarded, lock, with_signals_blocked};

use super::api::Context;
use crate::driver::Driver;

/// Work that takes longer may be waiting for the call that we hold up.
pub const PATIENCE: Duration = Duration::from_secs(3);

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's calls are ours and not the program's.
pub fn is_own_thread() -> bool {
    IS_OURS.get()
}

/// Runs `work` on a thread of ours, which is left behind after [`PATIENCE`].
pub fn within_patience<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let work = move || {
        IS_OURS.set(true);
        guarded(|| sender.send(work()).is_ok())
    };
    let thread = thread::Builder::new().name("ergscope-wait".to_owned());
    with_signals_blocked(|| thread.spawn(work)).ok()?;
    receiver.recv_timeout(PATIENCE).ok()
}

/// Why a launch did not get the GPU to itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    /// A capture is open, the context has failed, or earlier work is known not to end.
    AtOnce,
    TimedOut,
}

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
    /// A thread that was left behind still waits for the GPU.
    is_draining: AtomicBool,
}

#[derive(Default)]
struct State {
    open_calls: usize,
    captures: usize,
    is_held: bool,
    is_closed: bool,
}

impl Gate {
    /// Begins a call that gives the GPU work.
    pub fn enter(&self) {
        self.await_release().open_calls += 1;
    }

    pub fn leave(&self) {
        self.change(|state| state.open_calls -= 1);
    }

    /// Waiting for a context would spoil a capture, so there is no hold during one.
    pub fn count_capture(&self, change: isize) {
        self.change(|state| state.captures = state.captures.saturating_add_signed(change));
    }

    pub fn is_capturing(&self) -> bool {
        lock(&self.state).captures > 0
    }

    /// Waits for the calls that have entered, and keeps others out until [`Gate::release`].
    pub fn hold(&self) -> Result<(), Denial> {
        let mut state = self.await_release();
        if state.is_held || state.is_closed || state.captures > 0 || self.is_draining.load(SeqCst) {
            return Err(Denial::AtOnce);
        }
        state.is_held = true;
        let state = self.wait(state, PATIENCE, |state| state.open_calls > 0);
        let denial = match (state.open_calls, state.captures) {
            (0, 0) => return Ok(()),
            (0, _) => Denial::AtOnce,
            _ => Denial::TimedOut,
        };
        drop(state);
        self.release();
        Err(denial)
    }

    pub fn release(&self) {
        self.change(|state| state.is_held = false);
    }

    /// During a hold: waits until these contexts have no work left.
    pub fn drain(
        &'static self,
        driver: &'static Driver,
        contexts: Vec<Context>,
    ) -> Result<(), Denial> {
        self.is_draining.store(true, SeqCst);
        let drained = within_patience(move || {
            let all = contexts.into_iter().all(|context| driver.finish(context));
            self.is_draining.store(false, SeqCst);
            all
        });
        match drained {
            Some(true) => Ok(()),
            Some(false) => Err(Denial::AtOnce),
            None => Err(Denial::TimedOut),
        }
    }

    /// Allows no more holds. Says whether the last has ended.
    pub fn close(&self) -> bool {
        let mut state = self.wait(lock(&self.state), 2 * PATIENCE, |state| state.is_held);
        state.is_closed = true;
        self.changed.notify_all();
        !state.is_held
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        let was_held = state.is_held;
        change(&mut state);
        if was_held {
            self.changed.notify_all();
        }
    }

    fn await_release(&self) -> MutexGuard<'_, State> {
        let is_shut = |state: &State| state.is_held && !state.is_closed;
        let mut state = lock(&self.state);
        // After a panic nobody would release it.
        while is_shut(&state) && guarded(|| ()).is_some() {
            state = self.wait(state, PATIENCE, is_shut);
        }
        state
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        patience: Duration,
        goes_on: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = (self.changed).wait_timeout_while(state, patience, |state| goes_on(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
