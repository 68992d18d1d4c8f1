//! A CPU package that draws a steady power.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

pub const WATTS: f64 = 50.0;

/// Its counter moves until the result is dropped.
pub fn plant(sysfs: &Path) -> Sender<()> {
    let zone = sysfs.join("class/powercap/intel-rapl:0");
    fs::create_dir_all(&zone).unwrap();
    fs::write(zone.join("name"), "package-0\n").unwrap();
    let (counter, born) = (
        File::create(zone.join("energy_uj")).unwrap(),
        Instant::now(),
    );
    let advance = move || {
        let microjoules = (born.elapsed().as_secs_f64() * WATTS * 1e6) as u64;
        (counter.write_all_at(format!("{microjoules}\n").as_bytes(), 0)).unwrap();
    };
    advance();
    let (is_powered, powered) = mpsc::channel();
    std::thread::spawn(move || {
        while powered.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout) {
            advance();
        }
    });
    is_powered
}
