//! Gives events to processes that have not inherited them, such as a launcher's other ranks.
//!
//! A thread that starts while its creator is being attached inherits nothing. So the threads are
//! listed again, until every one was attached or has shown by its record that it inherited.

use std::io;
use std::os::fd::OwnedFd;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::space::has_ended;

#[derive(Default)]
pub struct Adoptions {
    expected: Vec<u32>,
    /// By process that is being adopted: its threads that have events.
    unfinished: FxHashMap<u32, FxHashSet<u32>>,
    /// By process. Closing them would end its samples, and its children's.
    events: FxHashMap<u32, Vec<OwnedFd>>,
    pub failure: Option<io::Error>,
}

/// Processes and their threads, listed before the records were read.
pub struct Listed(Vec<(u32, Vec<u32>)>);

fn threads_of(pid: u32) -> Vec<u32> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten();
    entries
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}

impl Adoptions {
    pub fn expect(&mut self, pid: u32) {
        self.expected.push(pid);
    }

    pub fn has_inherited(&mut self, pid: u32, tid: u32) {
        self.unfinished
            .entry(pid)
            .and_modify(|threads| _ = threads.insert(tid));
    }

    /// After lost records, it is unknown who has events; a second set would count time twice.
    pub fn give_up(&mut self) {
        self.expected.clear();
        self.unfinished.clear();
    }

    pub fn list_threads(&self) -> Listed {
        Listed(
            self.unfinished
                .keys()
                .map(|&pid| (pid, threads_of(pid)))
                .collect(),
        )
    }

    /// `is_heir` says whether records told of a process's start, and `attach` opens a thread's events.
    pub fn adopt(
        &mut self,
        Listed(mut listed): Listed,
        mut is_heir: impl FnMut(u32) -> bool,
        attach: impl Fn(u32) -> io::Result<Vec<OwnedFd>>,
    ) {
        for pid in self.expected.drain(..).filter(|&pid| !is_heir(pid)) {
            self.unfinished.insert(pid, FxHashSet::default());
            listed.push((pid, threads_of(pid)));
        }
        for (pid, mut threads) in listed {
            let Some(attached) = self.unfinished.get_mut(&pid) else {
                continue;
            };
            threads.retain(|&tid| attached.insert(tid));
            if threads.is_empty() {
                self.unfinished.remove(&pid);
            }
            for tid in threads {
                match attach(tid) {
                    Ok(events) => self.events.entry(pid).or_default().extend(events),
                    Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(cause) => self.failure = Some(cause),
                }
            }
        }
    }

    pub fn forget_ended(&mut self) {
        self.events.retain(|&pid, _| !has_ended(pid));
    }
}
