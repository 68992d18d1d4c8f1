//! `cali::RegionProfile`: totals that the program reads itself, and so are added up in it.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::standalone::now_ns;

use crate::context::{self, Entry};
use crate::lock::Shared;
use crate::regions;

/// Each region's attribute and name, from the outermost.
type Path = Vec<(&'static [u8], Vec<u8>)>;

#[derive(Default)]
struct Totals {
    running_since_ns: Option<u64>,
    exclusive_ns: BTreeMap<Path, u64>,
}

static ALL: Shared<BTreeMap<usize, Totals>> = Shared::new(BTreeMap::new());
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Adds a thread's time since its regions last changed.
pub fn account(entries: &[Entry], changed_ns: &mut u64) {
    if RUNNING.load(Relaxed) == 0 {
        return;
    }
    let now = now_ns();
    let before = std::mem::replace(changed_ns, now);
    let regions = entries.iter().filter(|entry| entry.attribute.nests());
    let path = Path::from_iter(regions.map(|it| (it.attribute.name(), it.value.spelling().into())));
    // A thread's first change tells nothing of the time before it.
    ALL.with(|all| {
        for totals in all.values_mut().filter(|_| before != 0 || !path.is_empty()) {
            if let Some(since) = totals.running_since_ns {
                let elapsed = now.saturating_sub(before.max(since));
                *totals.exclusive_ns.entry(path.clone()).or_default() += elapsed;
            }
        }
    });
}

/// Seconds, as they were last fetched.
#[derive(Default)]
pub struct Times {
    pub by_name: BTreeMap<Vec<u8>, f64>,
    pub in_regions: f64,
    pub in_all: f64,
}

pub struct Profile {
    key: usize,
    pub times: Times,
}

impl Profile {
    pub fn new() -> Self {
        static NEXT_KEY: AtomicUsize = AtomicUsize::new(0);
        regions::demand();
        Self {
            key: NEXT_KEY.fetch_add(1, Relaxed),
            times: Times::default(),
        }
    }

    fn with<T: Default>(&self, work: impl FnOnce(&mut Totals) -> T) -> T {
        context::account();
        ALL.with(|all| {
            let result = work(all.entry(self.key).or_default());
            let running = all.values().filter(|it| it.running_since_ns.is_some());
            RUNNING.store(running.count(), Relaxed);
            result
        })
    }

    pub fn start(&self) {
        self.with(|totals| _ = totals.running_since_ns.get_or_insert_with(now_ns));
        context::account();
    }

    pub fn stop(&self) {
        self.with(|totals| totals.running_since_ns = None);
    }

    pub fn clear(&mut self) {
        self.with(|totals| totals.exclusive_ns.clear());
        self.times = Times::default();
    }

    /// As last fetched. A region that was not entered has taken no time.
    pub fn seconds(&self, name: &[u8]) -> f64 {
        self.times.by_name.get(name).copied().unwrap_or(0.0)
    }

    /// Counts the regions of one `attribute`, or with an empty name those of all.
    pub fn fetch(&mut self, attribute: &[u8], is_inclusive: bool) {
        let mut times = Times::default();
        for (path, ns) in self.with(|totals| totals.exclusive_ns.clone()) {
            let seconds = ns as f64 / 1e9;
            let inward = path.into_iter().rev();
            let counted = inward.filter(|step| attribute.is_empty() || step.0 == attribute);
            let depth = if is_inclusive { usize::MAX } else { 1 };
            let mut names = Vec::from_iter(counted.take(depth).map(|step| step.1));
            names.sort_unstable();
            names.dedup();
            times.in_all += seconds;
            times.in_regions += if names.is_empty() { 0.0 } else { seconds };
            for name in names {
                *times.by_name.entry(name).or_default() += seconds;
            }
        }
        self.times = times;
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.stop();
        ALL.with(|all| drop(all.remove(&self.key)));
    }
}
