//! Finds the process and the thread of an event. Their ids are numbers or any text.

use rustc_hash::FxHashMap;

use super::event::Event;
use crate::json::Value;
use crate::spans::{MAX_THREADS, Process, Thread, Trace};

/// Above any id that Linux gives.
const FIRST_MADE_UP: u32 = 1 << 30;

/// Places in [`Trace::processes`] and in that process's threads.
pub(super) type Lane = (usize, usize);

type Ids = FxHashMap<Box<[u8]>, usize>;

#[derive(Default)]
pub(super) struct Lanes {
    processes: Ids,
    /// By process.
    threads: Vec<Ids>,
    streams: Ids,
    count: usize,
    /// The last event's `pid`, `tid` and lane.
    last: Option<(Vec<u8>, Vec<u8>, Lane)>,
}

impl Lanes {
    fn number(&mut self, id: Value<'_>) -> Result<u32, String> {
        self.count += 1;
        if self.count > MAX_THREADS {
            return Err(format!(
                "there are over {MAX_THREADS} processes, threads and streams; check pid and tid"
            ));
        }
        Ok(id.count().unwrap_or(FIRST_MADE_UP + self.count as u32))
    }

    pub(super) fn process(&mut self, pid: Value<'_>, trace: &mut Trace) -> Result<usize, String> {
        if let Some(&process) = self.processes.get(pid.bare()) {
            return Ok(process);
        }
        trace.processes.push(Process {
            pid: self.number(pid)?,
            ..Process::default()
        });
        self.processes.insert(pid.bare().into(), self.threads.len());
        self.threads.push(Ids::default());
        Ok(self.threads.len() - 1)
    }

    #[inline]
    pub(super) fn thread(&mut self, event: &Event<'_>, trace: &mut Trace) -> Result<Lane, String> {
        match &self.last {
            Some((pid, tid, lane)) if pid == event.pid.bare() && tid == event.tid.bare() => {
                Ok(*lane)
            }
            _ => self.switch(event, trace),
        }
    }

    fn switch(&mut self, event: &Event<'_>, trace: &mut Trace) -> Result<Lane, String> {
        let (process, tid) = (self.process(event.pid, trace)?, event.tid.bare());
        let thread = match self.threads[process].get(tid) {
            Some(&thread) => thread,
            None => {
                let threads = &mut trace.processes[process].threads;
                threads.push(Thread {
                    tid: self.number(event.tid)?,
                    ..Thread::default()
                });
                self.threads[process].insert(tid.into(), threads.len() - 1);
                threads.len() - 1
            }
        };
        let last = self.last.get_or_insert_default();
        event.pid.bare().clone_into(&mut last.0);
        tid.clone_into(&mut last.1);
        last.2 = (process, thread);
        Ok(last.2)
    }

    pub(super) fn stream(&mut self, id: Value<'_>) -> Result<u64, String> {
        if let Some(number) = id.count() {
            return Ok(number);
        } else if let Some(&number) = self.streams.get(id.bare()) {
            return Ok(number as u64);
        }
        let number = self.number(id)?;
        self.streams.insert(id.bare().into(), number as usize);
        Ok(number.into())
    }
}
