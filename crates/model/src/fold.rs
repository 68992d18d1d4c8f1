//! Turns events and GPU work into a [`Profile`].
//!
//! The collector folds in profile mode and the reader folds a trace, so both
//! modes give their totals through the same code.

use rustc_hash::FxHashMap;

use crate::{
    Activities, Activity, Busy, Cell, DeviceProfile, Event, EventSink, NameId, PathId, Profile,
    Slice, Tally, Thread, ThreadProfile, size_class,
};

/// Builds a [`Profile`].
pub struct Fold {
    slice_ticks: u64,
    slice_ns: u64,
    profile: Profile,
    /// By path: its part of the slice being built.
    cells: Vec<Cell>,
    /// The paths whose cells are in use. A cell in use holds its path, others the root.
    touched: Vec<PathId>,
    cells_made: usize,
    stint: ThreadProfile,
    tallies: FxHashMap<NameId, Tally>,
    slice_start: u64,
    now: u64,
}

impl Fold {
    /// Slices will be about `slice_ns` long, which is `slice_ticks` on the threads' clock.
    pub fn new(slice_ns: u64, slice_ticks: u64) -> Self {
        Self {
            slice_ticks: slice_ticks.max(1),
            slice_ns,
            profile: Profile::default(),
            cells: vec![Cell::default()],
            touched: Vec::new(),
            cells_made: 0,
            stint: ThreadProfile::default(),
            tallies: FxHashMap::default(),
            slice_start: 0,
            now: 0,
        }
    }

    /// About how many records [`Fold::take`] would give; 0 if none.
    pub fn size(&self) -> usize {
        self.cells_made + self.profile.threads.len() + self.profile.paths.count() - 1
    }

    /// Gives all that was folded, and starts again. Not within a stint.
    pub fn take(&mut self) -> Profile {
        self.cells.truncate(1);
        self.cells_made = 0;
        std::mem::take(&mut self.profile)
    }

    /// Folds GPU work. Not within a stint.
    pub fn activities(&mut self, mut batch: Activities) {
        let mut launchers = vec![PathId::ROOT];
        for (_, parent, name) in batch.paths.iter() {
            launchers.push(self.profile.paths.child(launchers[parent.index()], name));
        }
        batch
            .list
            .sort_by_key(|work| (work.process, work.device, work.start_ns));
        for work in batch
            .list
            .chunk_by(|a, b| (a.process, a.device) == (b.process, b.device))
        {
            let slices = self.device_slices(work, &launchers);
            let Activity {
                process, device, ..
            } = work[0];
            self.profile.devices.push(DeviceProfile {
                process,
                device,
                slices,
                busy: busy_spans(work, self.slice_ns),
            });
        }
    }

    fn device_slices(&mut self, sorted: &[Activity], launchers: &[PathId]) -> Vec<Slice> {
        let mut slices = vec![Slice::at(sorted[0].start_ns)];
        // Where each path and size class lies in the last slice's cells.
        let mut places: FxHashMap<(PathId, u32), usize> = FxHashMap::default();
        for work in sorted {
            let is_full = |last: &Slice| last.end.max(work.end_ns) - last.start > self.slice_ns;
            if !places.is_empty() && slices.last().is_some_and(is_full) {
                slices.push(Slice::at(work.start_ns));
                places.clear();
            }
            let last = slices.len() - 1;
            let Slice { end, cells, .. } = &mut slices[last];
            *end = work.end_ns.max(*end);
            let launcher = work
                .launch
                .map_or(PathId::ROOT, |launch| launchers[launch.path.index()]);
            let path = self.profile.paths.child(launcher, work.name);
            let queued_ns = work
                .launch
                .map_or(0, |launch| work.start_ns.saturating_sub(launch.time_ns));
            let length_ns = work.end_ns - work.start_ns;
            let place = *places
                .entry((path, size_class(length_ns)))
                .or_insert_with(|| {
                    cells.push(Cell {
                        path,
                        ..Cell::default()
                    });
                    self.cells_made += 1;
                    cells.len() - 1
                });
            let cell = &mut cells[place];
            cell.visits += 1;
            cell.busy = cell.busy.saturating_add(length_ns);
            cell.bytes = cell.bytes.saturating_add(work.bytes);
            cell.queued_ns = cell.queued_ns.saturating_add(queued_ns);
        }
        slices
    }

    /// The cell of a path other than the root.
    #[inline(always)]
    fn cell(&mut self, path: PathId) -> &mut Cell {
        if self
            .cells
            .get(path.index())
            .is_none_or(|cell| cell.path != path)
        {
            self.touch(path);
        }
        &mut self.cells[path.index()]
    }

    #[cold]
    fn touch(&mut self, path: PathId) {
        self.cells
            .resize(self.profile.paths.count(), Cell::default());
        self.cells[path.index()].path = path;
        self.touched.push(path);
    }

    fn take_slice(&mut self, start: u64, end: u64) -> Option<Slice> {
        let cells = self
            .touched
            .drain(..)
            .map(|path| std::mem::take(&mut self.cells[path.index()]));
        let cells: Vec<_> = cells
            .filter(|cell| cell.visits > 0 || cell.busy > 0)
            .collect();
        self.cells_made += cells.len();
        (!cells.is_empty()).then_some(Slice { start, end, cells })
    }

    fn end_slice(&mut self) {
        let slice = self.take_slice(self.slice_start, self.now);
        self.stint.slices.extend(slice);
        self.slice_start = self.now;
    }

    /// Charges the time up to `ticks` to the innermost region.
    #[inline(always)]
    fn charge(&mut self, ticks: u64) {
        let elapsed = ticks - self.now;
        self.now = ticks;
        // The root's cell takes the time outside regions, and is never read.
        let busy = &mut self.cell(self.stint.open).busy;
        *busy = busy.wrapping_add(elapsed);
    }

    #[inline(always)]
    fn advance(&mut self, ticks: u64) {
        if ticks - self.slice_start >= self.slice_ticks {
            self.cut(ticks);
        }
        self.charge(ticks);
    }

    #[cold]
    fn cut(&mut self, ticks: u64) {
        self.end_slice();
        if ticks - self.now >= self.slice_ticks {
            self.charge(ticks);
            self.end_slice();
        }
    }

    #[inline(never)]
    fn tally(&mut self, name: NameId, value: f64) {
        if value.is_finite() {
            let one = Tally::of(value);
            self.tallies
                .entry(name)
                .and_modify(|tally| tally.merge(one))
                .or_insert(one);
        }
    }
}

fn busy_spans(sorted: &[Activity], slice_ns: u64) -> Vec<Busy> {
    let mut spans: Vec<Busy> = Vec::new();
    for work in sorted {
        let covered_until = spans.last().map_or(0, |last| last.end_ns);
        let (start_ns, end_ns) = (work.start_ns.max(covered_until), work.end_ns);
        let Some(busy_ns @ 1..) = end_ns.checked_sub(start_ns) else {
            continue;
        };
        let goes_on = |last: &&mut Busy| {
            end_ns - last.start_ns <= slice_ns || last.busy_ns + busy_ns == end_ns - last.start_ns
        };
        match spans.last_mut().filter(goes_on) {
            Some(last) => (last.end_ns, last.busy_ns) = (end_ns, last.busy_ns + busy_ns),
            None => spans.push(Busy {
                start_ns,
                end_ns,
                busy_ns,
            }),
        }
    }
    spans
}

impl EventSink for Fold {
    fn begin(&mut self, thread: Thread, ticks: u64, open: &[NameId]) {
        let open = open.iter().fold(PathId::ROOT, |path, &name| {
            self.profile.paths.child(path, name)
        });
        self.stint = ThreadProfile {
            thread,
            start_ticks: ticks,
            open,
            ..ThreadProfile::default()
        };
        (self.slice_start, self.now) = (ticks, ticks);
    }

    #[inline(always)]
    fn event(&mut self, ticks: u64, event: Event) {
        self.advance(ticks);
        self.stint.events += 1;
        let open = self.stint.open;
        match event {
            Event::Enter(name) => {
                self.stint.open = self.profile.paths.child(open, name);
                self.cell(self.stint.open).visits += 1;
            }
            Event::Exit => self.stint.open = self.profile.paths.parent(open),
            Event::Reopen(name) => self.stint.open = self.profile.paths.child(open, name),
            Event::Untimed(name, visits) => {
                self.stint.open = self.profile.paths.child(open, name);
                let cell = self.cell(self.stint.open);
                cell.visits = cell.visits.saturating_add(visits);
            }
            Event::Mark(name) => self.tally(name, 1.0),
            Event::Metric(name, value) => self.tally(name, value),
        }
    }

    fn end(&mut self, ticks: u64, last: bool) {
        self.advance(ticks);
        self.end_slice();
        self.stint.last = last;
        self.stint.tallies = self.tallies.drain().collect();
        self.cells_made += self.stint.tallies.len();
        self.profile.threads.push(std::mem::take(&mut self.stint));
    }
}
