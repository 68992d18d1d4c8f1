//! A process's peak memory and I/O: what it left at its exit, or else what was last seen of it.

use std::time::{Duration, Instant};

use ergscope_model::Resources;
use ergscope_wire::resources::{AtExit, Bytes, parse};

use crate::life::Life;

const PERIOD: Duration = Duration::from_millis(900);

#[derive(Default)]
pub struct Watch {
    seen: Bytes,
    looked: Option<Instant>,
}

impl Watch {
    /// Looks at a running process, if it is time to.
    pub fn look(&mut self, life: &Life) {
        if self.looked.is_some_and(|then| then.elapsed() < PERIOD) {
            return;
        }
        self.looked = Some(Instant::now());
        let read = |file| std::fs::read(format!("/proc/{}/{file}", life.pid())).unwrap_or_default();
        let now = parse(&read("status"), &read("io"));
        // Once it is over, its id may be another's.
        if !life.is_over() {
            self.seen = std::array::from_fn(|at| self.seen[at].max(now[at]));
        }
    }

    pub fn finish(&self, at_exit: &AtExit) -> Option<Resources> {
        let left = at_exit.load();
        let bytes: Bytes = std::array::from_fn(|at| self.seen[at].max(left[at]));
        let [
            peak_bytes,
            read_bytes,
            written_bytes,
            storage_read_bytes,
            storage_written_bytes,
        ] = bytes;
        (bytes != Bytes::default()).then_some(Resources {
            peak_bytes,
            read_bytes,
            written_bytes,
            storage_read_bytes,
            storage_written_bytes,
            at_exit: left != Bytes::default(),
        })
    }
}
