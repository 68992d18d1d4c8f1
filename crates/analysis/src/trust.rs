//! Gathers what was lost or mended, and puts it into words.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::{Kind, NameId, Status, Warning, code};
use serde::{Deserialize, Serialize};

use crate::facts::{NodeFacts, add_counts, add_ranks, add_to};
use crate::roster;
use crate::{Group, Method, Row, Trust};

/// The gravest first. Codes that are not here come last.
const GRAVITY: &[&str] = &[
    code::ONE_SHARD,
    code::DAMAGED_INPUT,
    code::INCOMPLETE,
    code::EVENTS_DROPPED,
    code::SAMPLES_LOST,
    code::NOT_MEASURED,
    code::LIMIT_REACHED,
    code::UNIT_ASSUMED,
    code::SERIALISED,
    code::SENSOR_FROZEN,
    code::SENSOR_GAP,
    code::NO_SENSOR,
    code::SENSORS_DISAGREE,
    code::POOR_FIT,
    code::CLOCK_OFFSET,
    code::SHARED_HARDWARE,
    code::THROTTLED,
    code::REGION_MISMATCH,
    code::REGION_LEFT_OPEN,
    code::BELOW_RESOLUTION,
    code::NOT_REPEATED,
    code::INSEPARABLE,
    code::TRACE_LIMIT,
    code::SENSOR_DUPLICATE,
];

/// More warnings of one code than this, or more items in one, are only counted.
const MAX_LISTED: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Doubts {
    warnings: BTreeSet<Warning>,
    mismatches: BTreeMap<(String, Option<String>), u64>,
    left_open: BTreeMap<String, u64>,
    /// By the thread or process, in words.
    dropped: BTreeMap<String, u64>,
    /// By signal.
    killed_ranks: BTreeMap<i32, BTreeSet<u32>>,
    unwritten_events: u64,
    overhead_ns: Option<u64>,
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// The greatest counts first.
pub fn listed(counts: &BTreeMap<String, u64>, item: impl Fn(&str, u64) -> String) -> String {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
    let mut items: Vec<_> = counts
        .iter()
        .take(MAX_LISTED)
        .map(|&(name, &count)| item(name, count))
        .collect();
    items.extend(
        (counts.len() > MAX_LISTED).then(|| format!("and {} more", counts.len() - MAX_LISTED)),
    );
    items.join(", ")
}

impl Doubts {
    fn warn(&mut self, code: &str, message: impl Into<String>) {
        self.warnings.insert(Warning::new(code, message));
    }

    pub fn extend(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        self.warnings.extend(warnings);
    }

    pub fn merge(&mut self, other: Self) {
        let Self {
            warnings,
            mismatches,
            left_open,
            dropped,
            killed_ranks,
            unwritten_events,
            overhead_ns,
        } = other;
        self.extend(warnings);
        add_counts(&mut self.mismatches, mismatches);
        add_counts(&mut self.left_open, left_open);
        add_counts(&mut self.dropped, dropped);
        add_ranks(&mut self.killed_ranks, killed_ranks);
        add_to(&mut self.unwritten_events, unwritten_events);
        if let Some(overhead_ns) = overhead_ns {
            add_to(self.overhead_ns.get_or_insert(0), overhead_ns);
        }
    }

    /// Follows no other node.
    pub fn add_node(&mut self, facts: &NodeFacts, cut_off: &BTreeMap<NameId, u64>) {
        let text = |name| {
            facts
                .name(name)
                .map_or("(lost name)", |(_, text)| text)
                .to_owned()
        };
        for (&(ended, inner), &count) in &facts.mismatches {
            add_to(
                self.mismatches
                    .entry((text(ended), inner.map(text)))
                    .or_default(),
                count,
            );
        }
        // `exit` and `pthread_exit` leave their callers open, which is nobody's mistake.
        let is_marked = |name| !matches!(facts.name(name), Some((Kind::Function, _)));
        let left_open = facts.left_open.iter().chain(cut_off);
        for (&name, &count) in left_open.filter(|&(&name, _)| is_marked(name)) {
            add_to(self.left_open.entry(text(name)).or_default(), count);
        }
        for (&(process, tid), &events) in &facts.dropped {
            let process = facts.processes.get(&process);
            let process = process.map_or("a process".to_owned(), |it| {
                format!("{} (pid {})", it.name, it.pid)
            });
            let place = tid.map_or_else(
                || process.clone(),
                |tid| format!("thread {tid} of {process}"),
            );
            add_to(self.dropped.entry(place).or_default(), events);
        }
        self.overhead_ns = facts.overhead_ns;
        self.extend(facts.warnings.iter().cloned());
        self.add_ending(facts);
    }

    fn add_ending(&mut self, facts: &NodeFacts) {
        let seconds_until =
            |time_ns: u64| time_ns.saturating_sub(facts.start().time_ns) as f64 / 1e9;
        if let Some((time_ns, cause, events)) = &facts.unwritable {
            add_to(&mut self.unwritten_events, *events);
            let message = format!(
                "the run could not be written after {:.1} s ({cause}), so {} and all later \
                 readings are lost; free some space, choose another folder with -o, or use \
                 --mode profile",
                seconds_until(*time_ns),
                counted(*events, "event"),
            );
            self.warn(code::INCOMPLETE, message);
        }
        let is_of_ranks = facts.processes.values().any(|it| it.rank.is_some());
        let place = if is_of_ranks {
            format!(" of {}", facts.host)
        } else {
            String::new()
        };
        self.killed_ranks.clone_from(&facts.killed_ranks);
        let message = match facts.ended {
            Some((_, Some(Status::Code(_)))) => return,
            Some(_) if facts.is_remote || !facts.killed_ranks.is_empty() => return,
            Some((_, Some(Status::Signal(signal)))) => {
                format!(
                    "the program was ended by signal {signal}; what it recorded until then is here"
                )
            }
            Some((_, None)) => "`ergscope run` was killed, so how the program ended is unknown; \
                                what it recorded is here"
                .to_owned(),
            None => format!(
                "the recording{place} breaks off after {:.1} s: the job is still running, its collector \
                 was killed, or the disk was full",
                seconds_until(facts.end_ns())
            ),
        };
        self.warn(code::INCOMPLETE, message);
    }

    pub fn no_nodes(&mut self) {
        self.warn(
            code::INCOMPLETE,
            "the run has no node file: it has only just begun, or the file was removed",
        );
    }

    pub fn only_some_nodes(&mut self, added: usize, nodes: usize) {
        let message = format!(
            "this covers {added} of the run's {nodes} nodes, and has no wait states; for the whole \
             run, store each shard with `report --shard I/N -o DIR` and give DIR as the input"
        );
        self.warn(code::ONE_SHARD, message);
    }

    pub fn add_estimates(&mut self, regions: &[Row]) {
        let is_estimate = |row: &&Row| {
            row.energy
                .is_some_and(|energy| energy.method == Method::Estimated)
        };
        let is_explained = self.warnings.iter().any(|it| it.code == code::POOR_FIT);
        if !is_explained && regions.iter().any(|row| is_estimate(&row)) {
            self.warn(
                code::BELOW_RESOLUTION,
                "the sensor ticked too few times for a fit, so what lasts under 10 of its periods \
                 gets joules by its share of the time, which can be off by half or more; measure \
                 a longer run",
            );
        }
    }

    /// `separated` says whether the run was made with `--separate`.
    pub fn add_groups(&mut self, groups: &[Group], regions: &[Row], separated: bool) {
        let names: BTreeSet<_> = groups.iter().flat_map(|group| &group.names).collect();
        if names.is_empty() {
            return self.add_unresolved(regions);
        }
        let is_gpu_work = |row: &Row| row.kind.runs_on_device() && names.contains(&row.name);
        let cure = match regions.iter().any(is_gpu_work) {
            true if separated => "a longer run gives --separate time for more of them",
            true => "`ergscope run --separate` tells kernels apart",
            false => {
                "vary their proportions, or loop one alone; --separate does that for GPU kernels"
            }
        };
        let message = format!(
            "{} names in {} always ran in about the same proportion, so their joules are known \
             together far better than alone; {cure}",
            names.len(),
            counted(groups.len() as u64, "group"),
        );
        self.warn(code::INSEPARABLE, message);
    }

    /// Without a group to blame, it is still news if most joules are hardly known.
    fn add_unresolved(&mut self, regions: &[Row]) {
        let (mut all_j, mut open_j) = (0.0, 0.0);
        for joules in regions.iter().filter_map(|row| row.exclusive_energy) {
            let is_open =
                |(low, high)| joules.method == Method::Fitted && high - low > joules.value / 2.0;
            all_j += joules.value;
            open_j += joules.value * f64::from(joules.interval.is_some_and(is_open));
        }
        if open_j > all_j / 2.0 {
            self.warn(
                code::BELOW_RESOLUTION,
                "most of the rows' joules are known to worse than ±25%, since the mix hardly \
                 changed or the sensor is coarse; measure a longer run with some idle time in it, \
                 or use --separate",
            );
        }
    }

    fn tell_of_regions(&mut self) {
        for ((ended, inner), count) in std::mem::take(&mut self.mismatches) {
            let times = counted(count, "time");
            let message = match inner {
                Some(inner) => format!(
                    "\"{ended}\" was ended while \"{inner}\" was open inside it ({times}), which \
                     closed both; end the inner region first"
                ),
                None => format!(
                    "\"{ended}\" was ended but was not open on that thread ({times}), which \
                     closed nothing; check the name and its begin"
                ),
            };
            self.warn(code::REGION_MISMATCH, message);
        }
        if !self.left_open.is_empty() {
            let regions = listed(&self.left_open, |name, count| {
                format!("\"{name}\" ({})", counted(count, "visit"))
            });
            let message = format!(
                "still open, and closed where the thread or the recording ended: {regions}"
            );
            self.warn(code::REGION_LEFT_OPEN, message);
        }
    }

    pub fn finish(mut self) -> Trust {
        for (signal, ranks) in std::mem::take(&mut self.killed_ranks) {
            let ranks = roster::spell(ranks.iter().map(|&rank| rank..rank.saturating_add(1)));
            let message =
                format!("signal {signal} ended {ranks}; what was recorded until then is here");
            self.warn(code::INCOMPLETE, message);
        }
        self.tell_of_regions();
        let dropped = self
            .dropped
            .values()
            .fold(0, |sum: u64, &events| sum.saturating_add(events));
        if dropped > 0 {
            let places = listed(&self.dropped, |place, events| {
                format!("{events} in {place}")
            });
            let message = format!(
                "{} lost, so counts are too low and the time went to the enclosing regions: \
                 {places}; the usual causes are a stopped collector, a stalled file system, \
                 too deep a nesting and a longjmp out of a signal handler",
                counted(dropped, "event")
            );
            self.warn(code::EVENTS_DROPPED, message);
        }
        let mut sorted: Vec<_> = self.warnings.into_iter().collect();
        sorted.sort_by_key(|warning| {
            GRAVITY
                .iter()
                .position(|&code| code == warning.code)
                .unwrap_or(usize::MAX)
        });
        let mut warnings = Vec::new();
        for alike in sorted.chunk_by(|a, b| a.code == b.code) {
            warnings.extend(alike.iter().take(MAX_LISTED).cloned());
            if alike.len() > MAX_LISTED {
                let message = format!("and {} more of this kind", alike.len() - MAX_LISTED);
                warnings.push(Warning::new(&alike[0].code, message));
            }
        }
        Trust {
            dropped_events: dropped.saturating_add(self.unwritten_events),
            overhead_s: self.overhead_ns.map(|ns| ns as f64 / 1e9),
            warnings,
        }
    }
}
