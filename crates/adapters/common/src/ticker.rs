//! The adapter's one thread.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use std::{io, thread};

use crate::{Recorder, guarded, lock, with_signals_blocked};

const PERIOD: Duration = Duration::from_millis(200);

/// How long [`Ticker::stop`] waits.
const PATIENCE: Duration = Duration::from_secs(5);

/// The library's tickers, each with the process that has its thread.
static STARTED: Mutex<Vec<(u32, Ticker)>> = Mutex::new(Vec::new());

/// Calls a function five times a second and before a tool writes, on a thread that takes no signals.
#[derive(Default)]
pub struct Ticker(Arc<(Mutex<State>, Condvar)>);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Idle,
    Ticking,
    /// Somebody waits for a tick out of turn.
    Hurried,
    Stopping(fn()),
}

impl Ticker {
    /// Starts the thread.
    pub fn start(&self, tick: fn()) -> io::Result<()> {
        let shared = Arc::clone(&self.0);
        let mut state = lock(&self.0.0);
        let thread = thread::Builder::new().name("ergscope-gpu".to_owned());
        with_signals_blocked(|| thread.spawn(move || run(&shared.0, &shared.1, tick)))?;
        *state = State::Ticking;
        drop(state);
        lock(&STARTED).push((std::process::id(), Self(Arc::clone(&self.0))));
        Recorder::find().inspect(|recorder| recorder.before_delivery(hurry_all));
        Ok(())
    }

    fn hurry(&self) {
        let (state, changed) = &*self.0;
        let mut state = lock(state);
        if matches!(*state, State::Ticking) {
            *state = State::Hurried;
            changed.notify_all();
            drop(changed.wait_timeout_while(state, PATIENCE, |now| matches!(now, State::Hurried)));
        }
    }

    /// Has the thread call `last` and end. Does nothing if it is not running.
    ///
    /// The wait is limited: a signal handler may call `exit` while its thread holds one of the
    /// vendor's locks, and then `last` never returns.
    pub fn stop(&self, last: fn()) {
        let (state, changed) = &*self.0;
        let mut state = lock(state);
        if matches!(*state, State::Ticking | State::Hurried) {
            *state = State::Stopping(last);
            changed.notify_all();
            drop(changed.wait_timeout_while(state, PATIENCE, |now| !matches!(now, State::Idle)));
        }
    }
}

extern "C" fn hurry_all() {
    guarded(|| {
        let started = lock(&STARTED);
        let own = started.iter().filter(|(pid, _)| *pid == std::process::id());
        own.for_each(|(_, ticker)| ticker.hurry());
    });
}

fn run(state: &Mutex<State>, changed: &Condvar, tick: fn()) {
    loop {
        let waited =
            changed.wait_timeout_while(lock(state), PERIOD, |now| matches!(now, State::Ticking));
        match waited.map(|(now, _)| *now).unwrap_or_default() {
            State::Ticking => guarded(tick),
            State::Hurried => {
                guarded(tick);
                let mut state = lock(state);
                if matches!(*state, State::Hurried) {
                    *state = State::Ticking;
                }
                changed.notify_all();
                continue;
            }
            State::Stopping(last) => {
                guarded(last);
                break;
            }
            State::Idle => break,
        };
    }
    *lock(state) = State::Idle;
    changed.notify_all();
}
