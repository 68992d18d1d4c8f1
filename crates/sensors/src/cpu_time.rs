//! How much CPU time the node has used, and how much of it the job.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use ergscope_model::Fact;

use crate::{attribute, clock};

/// What `/proc/PID/stat` says of a process.
#[derive(Clone, Copy)]
struct Process {
    parent: u32,
    /// Tells it from a later process with the same id.
    born: u64,
    /// Its own, and those of the children that it has waited for.
    ticks: u64,
}

/// A process at one moment.
pub struct Seen(u32, Process);

impl Seen {
    /// `None` if it is gone.
    pub fn now(pid: u32) -> Option<Self> {
        Some(Self(pid, process(pid)?))
    }
}

/// Follows a process and all that descend from it, even once they are orphans.
pub struct CpuTime {
    root: u32,
    members: BTreeMap<u32, Process>,
    /// The ticks of members that ended with no member to wait for them.
    departed: u64,
    /// The node's and the job's ticks at the first sample.
    origin: Option<(u64, u64)>,
    job: u64,
}

impl CpuTime {
    /// The job is the process `root` with its descendants.
    pub fn new(root: u32) -> Self {
        Self {
            root,
            members: BTreeMap::from_iter(process(root).map(|process| (root, process))),
            departed: 0,
            origin: None,
            job: 0,
        }
    }

    /// Makes a process one of the job's, or notes its last figures.
    pub fn adopt(&mut self, seen: Seen) {
        self.members.insert(seen.0, seen.1);
    }

    /// A [`Fact::CpuTime`] since the first call, unless the kernel keeps no count.
    pub fn sample(&mut self) -> Option<Fact> {
        let (time_ns, node) = (clock::now_ns(), node_ticks()?);
        // A child that ends during the walk is missed once, and shows in its parent next time.
        self.job = self.job.max(self.job_ticks());
        let origin = *self.origin.get_or_insert((node, self.job));
        // SAFETY: `sysconf` takes no pointer.
        let hertz = u64::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) }).ok()?;
        let tick_ns = 1_000_000_000u64.checked_div(hertz)?;
        Some(Fact::CpuTime {
            time_ns,
            node_ns: node.saturating_sub(origin.0) * tick_ns,
            job_ns: (self.job - origin.1) * tick_ns,
        })
    }

    fn job_ticks(&mut self) -> u64 {
        let before = std::mem::take(&mut self.members);
        let family = Family::new();
        // Each parent before its children, so that one that ends meanwhile never counts twice.
        for first in std::iter::once(self.root).chain(before.keys().copied()) {
            let is_same =
                |now: &Process| before.get(&first).is_some_and(|then| then.born == now.born);
            if self.members.contains_key(&first) || process(first).filter(is_same).is_none() {
                continue;
            }
            let mut waiting = vec![first];
            while let Some(pid) = waiting.pop() {
                if let Some(process) = process(pid) {
                    self.members.insert(pid, process);
                    waiting.extend(
                        family
                            .children(pid)
                            .into_iter()
                            .filter(|child| !self.members.contains_key(child)),
                    );
                }
            }
        }
        let gone = before
            .iter()
            .filter(|(pid, _)| !self.members.contains_key(pid));
        let orphans = gone.filter(|(_, process)| !before.contains_key(&process.parent));
        self.departed += orphans.map(|(_, process)| process.ticks).sum::<u64>();
        self.departed
            + self
                .members
                .values()
                .map(|process| process.ticks)
                .sum::<u64>()
    }
}

/// Each process with its parent, on kernels that do not list a thread's children.
struct Family(Option<Vec<(u32, u32)>>);

impl Family {
    fn new() -> Self {
        Self(
            (!Path::new("/proc/thread-self/children").exists()).then(|| {
                let entries = attribute::entries(Path::new("/proc"));
                let pids = entries.iter().filter_map(|(name, _)| name.parse().ok());
                pids.filter_map(|pid| Some((pid, process(pid)?.parent)))
                    .collect()
            }),
        )
    }

    fn children(&self, pid: u32) -> Vec<u32> {
        if let Some(all) = &self.0 {
            return all
                .iter()
                .filter(|(_, parent)| *parent == pid)
                .map(|(child, _)| *child)
                .collect();
        }
        let threads = attribute::entries(Path::new(&format!("/proc/{pid}/task")));
        let lists: String = threads
            .iter()
            .filter_map(|(_, thread)| fs::read_to_string(thread.join("children")).ok())
            .collect();
        lists
            .split_whitespace()
            .filter_map(|child| child.parse().ok())
            .collect()
    }
}

fn process(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last bracket may hold any bytes.
    let rest = stat.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<_> = str::from_utf8(rest).ok()?.split_whitespace().collect();
    // Numbered as in proc(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(Process {
        parent: field(4)? as u32,
        born: field(22)?,
        ticks: (14..=17).map(field).sum::<Option<u64>>()?,
    })
}

fn node_ticks() -> Option<u64> {
    let line = BufReader::new(File::open("/proc/stat").ok()?)
        .lines()
        .next()?
        .ok()?;
    let ticks: Vec<u64> = line
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect();
    // Interrupts are left out: they are as likely the job's as anybody's.
    let &[user, nice, system, idle, ..] = &ticks[..] else {
        return None;
    };
    // Some sandboxes show only zeros.
    (user + nice + system + idle > 0).then_some(user + nice + system)
}
