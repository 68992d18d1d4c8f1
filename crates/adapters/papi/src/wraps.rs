//! A thread that reads the counters that wrap. RAPL's can do so every four minutes, and a region
//! that outlasts one turn would otherwise lose its joules without a sign.

use std::sync::Mutex;
use std::time::Duration;
use std::{fs, ptr, thread};

use ergscope_adapter_common::{guarded, lock, with_signals_blocked};
use ergscope_sensors::direct::Meter;

use crate::{machine, process};

/// More than any package draws.
const MOST_WATTS: f64 = 2000.0;
const PERIODS_S: (f64, f64) = (0.01, 1.0);

pub type Followed = Mutex<Vec<&'static Meter>>;

/// Has `meter` read in each of its turns from now on, if it wraps.
pub fn follow(meter: &'static Meter) {
    if meter.wraps_at_j().is_none() {
        return;
    }
    let followed = &process::get().wrapping;
    let mut meters = lock(followed);
    if meters.iter().any(|other| ptr::eq(*other, meter)) {
        return;
    }
    if meters.is_empty() {
        let thread = thread::Builder::new().name("ergscope-wraps".into());
        let spawn = || thread.spawn(|| guarded(|| keep_reading(followed)));
        if let Err(cause) = with_signals_blocked(spawn) {
            return process::warn(&format!(
                "{} is too low if it wraps twice between two reads, as no thread could be \
                 started: {cause}; read it every minute",
                meter.event
            ));
        }
    }
    meters.push(meter);
}

fn keep_reading(followed: &Followed) {
    while !is_last_thread() {
        let meters = lock(followed).clone();
        let mut period_s = PERIODS_S.1;
        for meter in meters {
            meter.read();
            period_s = period_s.min(meter.wraps_at_j().unwrap_or(f64::MAX) / MOST_WATTS);
        }
        thread::sleep(Duration::from_secs_f64(period_s.max(PERIODS_S.0)));
    }
}

/// After `pthread_exit` in `main`, the process ends with its last thread.
fn is_last_thread() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let value = |key| machine::values(&status, key).next().unwrap_or_default();
    value("State").starts_with('Z') && value("Threads") == "2"
}
