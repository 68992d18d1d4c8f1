//! A CPU package that draws a known power.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

pub const WATTS: f64 = 50.0;

/// Lets this thread run before all others, where that is allowed. A stand-in sensor that waits for
/// its turn on a busy machine shows a wrong power. The thread must mostly sleep.
pub fn be_punctual() {
    let policy = libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK;
    // SAFETY: the pointer is to a live value, which is only read.
    unsafe { libc::sched_setscheduler(0, policy, &libc::sched_param { sched_priority: 1 }) };
}

/// Its counter moves until the result is dropped.
pub fn plant(sysfs: &Path) -> Sender<()> {
    plant_drawing(sysfs, || WATTS)
}

/// As [`plant`], with the power that `watts` gives at each moment.
pub fn plant_drawing(sysfs: &Path, watts: impl Fn() -> f64 + Send + 'static) -> Sender<()> {
    let zone = sysfs.join("class/powercap/intel-rapl:0");
    fs::create_dir_all(&zone).unwrap();
    fs::write(zone.join("name"), "package-0\n").unwrap();
    let counter = File::create(zone.join("energy_uj")).unwrap();
    let (mut joules, mut then) = (1.0, Instant::now());
    let mut advance = move || {
        let now = Instant::now();
        joules += watts() * (now - std::mem::replace(&mut then, now)).as_secs_f64();
        let microjoules = (joules * 1e6) as u64;
        (counter.write_all_at(format!("{microjoules}\n").as_bytes(), 0)).unwrap();
    };
    advance();
    let (is_powered, powered) = mpsc::channel();
    std::thread::spawn(move || {
        be_punctual();
        while powered.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout) {
            advance();
        }
    });
    is_powered
}
