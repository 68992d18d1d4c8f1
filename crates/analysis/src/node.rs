//! Reads one node: its times as they stream by, then its joules.

use std::collections::BTreeMap;
use std::ops::Range;

use ergscope_model::mpi::Volume;
use ergscope_model::{
    Detail, DeviceProfile, Kind, NameId, PathId, Paths, Reading, Source, Subject, Thread,
    ThreadProfile, Warning, code,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cells::{Cells, Placed, Visitor};
use crate::conditions::Gauges;
use crate::energy::meter::{Grid, Meters};
use crate::energy::{Gross, Owner, Usage};
use crate::facts::{NodeFacts, add_to};
use crate::holds::Holds;
use crate::ledger::Ledger;
use crate::ranges::Ranges;
use crate::totals::Totals;
use crate::waits::Store;
use crate::{Added, CpuUse, DomainEnergy, Selection, counters, findings, gpu, samples, windows};

/// No sensor is faster than the shortest bin, and the most bins bound the memory.
const MIN_BIN_NS: u64 = 1_000_000;
const MAX_BINS: u64 = 1 << 18;

/// What a node adds besides the totals.
pub struct Node {
    pub wall_s: f64,
    pub measured_s: f64,
    pub domains: Vec<DomainEnergy>,
    pub cpu: Option<CpuUse>,
    pub added: Option<Added>,
    /// Visits that were open where the recording breaks off.
    pub left_open: BTreeMap<NameId, u64>,
    pub warnings: Vec<Warning>,
}

/// The time that is both measured and selected, and the bins that cover it.
pub fn selected_time(facts: &NodeFacts, selection: &Selection) -> (Range<u64>, Grid) {
    let start = facts.start();
    let within_ns = selection.within_ns(start.time_ns);
    let from_ns = start.measured_ns.start.max(within_ns.start);
    let until_ns = start.measured_ns.end.min(within_ns.end);
    let end_ns = until_ns.min(facts.end_ns()).max(from_ns);
    let step_ns = (end_ns - from_ns).div_ceil(MAX_BINS).max(MIN_BIN_NS);
    let grid = Grid {
        start_ns: from_ns,
        step_ns,
        bins: (end_ns - from_ns).div_ceil(step_ns) as usize,
    };
    (from_ns..end_ns, grid)
}

pub fn read<S: Source>(
    source: &mut S,
    facts: &NodeFacts,
    selection: &Selection,
    is_fitted: bool,
    totals: &mut Totals,
    tapes: &mut Store,
) -> Result<Node, S::Error> {
    let start = facts.start();
    let (selected_ns, grid) = selected_time(facts, selection);
    let (from_ns, end_ns, step_ns) = (selected_ns.start, selected_ns.end, grid.step_ns);
    let until_ns = (start.measured_ns.end).min(selection.within_ns(start.time_ns).end);
    totals.ledger = selection.by_rank.then(Ledger::default);

    // Without two anchors, ticks have no length.
    let has_clock = facts.clock.anchors().len() >= 2;
    let holds = match has_clock {
        true => Holds::read(source, facts, selection, step_ns)?,
        false => None,
    };
    let (is_separated, holds) = (holds.is_some(), holds.unwrap_or_default());
    let held = holds.fractions(grid);
    let times = Times {
        facts,
        selection,
        is_fitted,
        with_tallies: selection.region.is_none(),
        meters: Meters::new(&facts.domains, &facts.sensors, grid),
        gauges: Gauges::new(facts, from_ns..end_ns, &held, grid),
        capping: findings::Capping::new(facts, grid),
        usage: Usage::new(&facts.domains, grid),
        gpu: gpu::Node::new(facts, grid),
        visited: FxHashSet::default(),
        added_events: 0,
        threads: FxHashMap::default(),
        latest_ns: facts.end_ns(),
    };
    let mut left_open = BTreeMap::new();
    let mut cells = Cells::new(facts, selection, step_ns, &holds, totals, times);
    if has_clock {
        source.replay(&mut cells)?;
    }
    let times = cells.finish();
    let breaks_off = facts.ended.is_none() || facts.unwritable.is_some();
    for (thread, seen) in times.threads {
        for name in seen.open.into_iter().filter(|_| breaks_off) {
            *left_open.entry(name).or_default() += 1;
        }
        count_thread(thread, seen.visited, totals);
    }

    let windows = windows::measured(facts, from_ns..end_ns);
    let (meters, mut warnings) = times.meters.finish(end_ns);
    if windows.is_empty() && has_clock {
        warnings = vec![nothing_measured(start.paused)];
    }
    let mut shared = times.usage.share(facts, &meters, &windows, &held, totals);
    if has_clock && facts.has_kind(Kind::Range) {
        let ranges = Ranges::new(&meters, &held, grid);
        let mut cells = Cells::new(facts, selection, step_ns, &holds, totals, ranges);
        source.replay(&mut cells)?;
        cells.finish();
    }
    let mut stalls = Vec::new();
    if let Some(host) = times.gpu.finish(selection, &windows, &held, totals) {
        let mut cells = Cells::new(facts, selection, step_ns, &holds, totals, host);
        source.replay(&mut cells)?;
        stalls = cells.finish().finish(totals);
    }
    let losing = findings::Node {
        facts,
        grid,
        windows: &windows,
        held: &held,
        meters: &meters,
        domains: &shared.domains,
    };
    losing.add(stalls, times.capping, &mut totals.losses);
    let sampled = samples::Node {
        facts,
        selection,
        grid,
        held: &held,
    };
    sampled.read(source, shared.host.as_ref(), totals)?;
    let draw = || Gross::of(&meters, &held, grid);
    match &mut totals.ledger {
        Some(ledger) => ledger.end_node(facts, selection),
        None if selection.without_waits => {}
        None => totals
            .waits
            .read(source, facts, selection, grid, draw, tapes)?,
    }
    for domain in shared.domains.iter_mut().filter(|_| !is_fitted) {
        domain.behaviour.power_w = Vec::new();
    }
    let cpu = times.gauges.finish(&mut shared.domains);
    let held_s = held.iter().fold(0.0, |sum, part| sum + part) * step_ns as f64 / 1e9;
    let added = is_separated.then_some(Added {
        seconds: held_s,
        joules: shared.added_j,
        repeats: holds.repeats,
        pauses: holds.pauses,
    });
    warnings.append(&mut shared.warnings);
    // Events can be written up to a flush after the last anchor of a run that breaks off.
    let latest_ns = if facts.ended.is_some() {
        facts.end_ns()
    } else {
        times.latest_ns
    };
    let measured = windows::measured(facts, from_ns..until_ns.min(latest_ns));
    let measured_ns: u64 = measured
        .iter()
        .map(|window| window.end - window.start)
        .sum();
    Ok(Node {
        wall_s: (latest_ns - start.time_ns) as f64 / 1e9,
        measured_s: (measured_ns as f64 / 1e9 - held_s).max(0.0),
        domains: shared.domains,
        cpu,
        added,
        left_open,
        warnings,
    })
}

fn nothing_measured(started_paused: bool) -> Warning {
    let cure = if started_paused {
        "with --start-paused the program must call ergscope_resume"
    } else {
        "check --delay, --since and --until against the length of the run"
    };
    Warning::new(
        code::NOT_MEASURED,
        format!("none of the run's time was measured; {cure}"),
    )
}

fn count_thread(thread: Thread, visited: FxHashSet<PathId>, totals: &mut Totals) {
    if !thread.nested {
        totals.count_thread(visited);
    }
}

/// A thread that has not ended yet.
#[derive(Default)]
struct Seen {
    visited: FxHashSet<PathId>,
    open: Vec<NameId>,
}

/// Gathers the totals but for energy, the sensors' readings, and what ran beside each sensor.
struct Times<'a> {
    facts: &'a NodeFacts,
    selection: &'a Selection,
    /// Otherwise it does not matter when a path ran.
    is_fitted: bool,
    /// Marks and metrics are not tied to regions, so a report on one region has none.
    with_tallies: bool,
    meters: Meters,
    gauges: Gauges<'a>,
    capping: findings::Capping<'a>,
    usage: Usage,
    gpu: gpu::Node<'a>,
    /// The paths of the stint being read.
    visited: FxHashSet<PathId>,
    /// The enters and exits of that stint that `--separate` made.
    added_events: u64,
    threads: FxHashMap<Thread, Seen>,
    latest_ns: u64,
}

impl Visitor for Times<'_> {
    fn needs_slices(&self) -> bool {
        self.is_fitted
    }

    fn cell(&mut self, cell: &Placed<'_>, totals: &mut Totals) {
        self.latest_ns = self.latest_ns.max(cell.span_ns.end);
        match self.is_fitted {
            true => self.usage.add(cell),
            false => self.usage.note_place(cell),
        }
        if cell.kind == Kind::Added {
            add_to(
                &mut self.added_events,
                cell.counts.map_or(0, |it| it.visits.saturating_mul(2)),
            );
        }
        let Owner::Path(path) = cell.owner else {
            return;
        };
        self.gpu.cell(cell, path, totals);
        let own = &mut totals.own[path.index()];
        own.busy_ns += cell.busy_ns;
        if let Some(counts) = cell.counts {
            add_to(&mut own.visits, counts.visits);
            add_to(&mut own.bytes, counts.bytes);
            add_to(&mut own.queued_ns, counts.queued_ns);
            add_to(
                &mut totals.events,
                if cell.device.is_some() {
                    counts.visits
                } else {
                    0
                },
            );
        }
        totals.by_rank.add(cell.rank, path, cell.busy_ns);
        if let Some(ledger) = &mut totals.ledger {
            ledger.add(cell, path, self.usage.pool(), cell.busy_ns);
        }
        if cell.device.is_none() {
            self.visited.insert(path);
        }
    }

    fn stint(
        &mut self,
        stint: &ThreadProfile,
        starts_inside: bool,
        paths: &Paths,
        totals: &mut Totals,
    ) {
        let added = std::mem::take(&mut self.added_events);
        let events = if starts_inside {
            stint.events.saturating_sub(added)
        } else {
            0
        };
        add_to(&mut totals.events, events);
        for &(name, tally) in stint
            .tallies
            .iter()
            .filter(|_| self.with_tallies && starts_inside)
        {
            match self.facts.name(name) {
                Some((Kind::Mark, text)) => {
                    add_to(totals.marks.entry(text.into()).or_default(), tally.count)
                }
                Some((_, text)) => {
                    totals
                        .metrics
                        .entry(text.into())
                        .and_modify(|sum| sum.merge(tally))
                        .or_insert(tally);
                }
                None => {}
            }
        }
        // A vendor's thread that only delivers GPU records is not one of the program's.
        if events > 0 || !self.visited.is_empty() || self.threads.contains_key(&stint.thread) {
            let seen = self.threads.entry(stint.thread).or_default();
            match seen.visited.is_empty() {
                true => seen.visited.clone_from(&self.visited),
                false => seen.visited.extend(&self.visited),
            }
            self.visited.clear();
            seen.open.clear();
            seen.open.extend(paths.names_outward(stint.open));
        }
        if stint.last
            && let Some(seen) = self.threads.remove(&stint.thread)
        {
            count_thread(stint.thread, seen.visited, totals);
        }
    }

    fn device(&mut self, work: &DeviceProfile, totals: &mut Totals) {
        self.gpu.busy(work, totals);
    }

    fn detail(&mut self, detail: &Detail, selected: Option<PathId>, totals: &mut Totals) {
        self.gpu.detail(detail, selected, totals);
        (totals.source).add_gpu(self.facts, self.selection, detail, selected.is_some());
        if let Some(path) = selected {
            totals.cpu_counts.add(detail, path);
            totals.imported.add(detail, path);
            if let Some(ledger) = &mut totals.ledger {
                let process = self.facts.processes.get(&detail.process);
                let rank = process.and_then(|process| process.rank).unwrap_or(0);
                match detail.subject {
                    Subject::Joules => ledger.state(path, rank, detail.values.sum),
                    Subject::Growth { metric } => {
                        ledger.grow(metric, rank, path, detail.values.sum);
                    }
                    _ => {}
                }
            }
            counters::add(detail, self.facts, totals);
        }
    }

    fn volume(&mut self, volume: &Volume, rank: u32, function: NameId, totals: &mut Totals) {
        totals.mpi.add(volume, rank, function);
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        self.meters.push(sensor, readings);
        self.gauges.push(sensor, readings);
        self.capping.push(sensor, readings);
    }
}
