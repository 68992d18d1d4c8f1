//! A CPU package that draws a known power.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

pub const WATTS: f64 = 50.0;

/// Calls `advance` at least once a `period`, until the sender is dropped.
///
/// A stand-in sensor that is late shows a wrong power, and a virtual machine's host holds single
/// CPUs up for tens of milliseconds. So threads on two CPUs stand in for each other.
pub fn keep_moving(period: Duration, running: Receiver<()>, advance: impl FnMut() + Send) {
    let (advance, has_ended) = (&Mutex::new(advance), &AtomicBool::new(false));
    let allowed = sched_getaffinity(None).unwrap();
    let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    thread::scope(|scope| {
        for cpu in cpus.take(2) {
            scope.spawn(move || {
                come_first_on(cpu);
                while !has_ended.load(Relaxed) {
                    advance.lock().unwrap()();
                    thread::sleep(period);
                }
            });
        }
        running.iter().for_each(drop);
        has_ended.store(true, Relaxed);
    });
}

/// Lets this thread run before all others there, if that is allowed. It must mostly sleep.
fn come_first_on(cpu: usize) {
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only).unwrap();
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
    thread::spawn(move || keep_moving(Duration::from_millis(2), powered, advance));
    is_powered
}
