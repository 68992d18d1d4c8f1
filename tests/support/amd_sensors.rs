//! The stand-in sensors of `rigs/amd`, following the clock.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::support::{Scratch, repository};

/// Keeps the counters in `tree` moving until it is dropped.
pub struct Sensors(Child);

impl Sensors {
    /// `options` are those of `fake_sysfs.py` after `--node`.
    pub fn start(scratch: &Scratch, options: &str) -> Self {
        let mut rig = scratch.command("python3");
        rig.arg(repository("rigs/amd/fake_sysfs.py"));
        rig.args(format!("tree --advance 300 --period-ms 4 --node {options}").split(' '));
        let mut sensors = Self(rig.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(sensors.0.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        sensors
    }
}

impl Drop for Sensors {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
