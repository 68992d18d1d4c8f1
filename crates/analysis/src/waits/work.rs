//! What a thread did between its MPI calls: stretches of time, each with its sums by call path.

use ergscope_model::{Activities, Event, Kind, MAX_DEPTH, PathId, Profile, Reading, Sink, Stint};
use rustc_hash::FxHashMap;

use super::Namer;
use super::strands::Strand;
use super::times::{self, LATEST_NS};
use crate::tape::{Reader, Store, Tape, Writer};

/// A process and a thread's id.
type Thread = (u32, u32);

/// Writes the stretches of a node's communicating threads.
pub struct Writers<'a> {
    namer: Namer<'a>,
    store: &'a mut Store,
    /// Each with the end of its last stretch.
    tapes: FxHashMap<Thread, (Writer, i64)>,
    /// By path: its ticks in the stretch being summed.
    ticks: Vec<u64>,
    touched: Vec<PathId>,
    pub has_totals: bool,
}

impl<'a> Writers<'a> {
    pub fn new(
        namer: Namer<'a>,
        threads: impl Iterator<Item = Thread>,
        store: &'a mut Store,
    ) -> Self {
        Self {
            namer,
            store,
            tapes: threads.map(|thread| (thread, Default::default())).collect(),
            ticks: Vec::new(),
            touched: Vec::new(),
            has_totals: false,
        }
    }

    pub fn finish(self) -> FxHashMap<Thread, Tape> {
        let tapes = self.tapes.into_iter();
        tapes
            .map(|(thread, (tape, _))| (thread, tape.finish(self.store)))
            .collect()
    }

    fn charge(&mut self, path: PathId, ticks: u64) {
        if self.ticks.len() <= path.index() {
            self.ticks.resize(path.index() + 1, 0);
        }
        if self.ticks[path.index()] == 0 && ticks > 0 {
            self.touched.push(path);
        }
        self.ticks[path.index()] += ticks;
    }

    fn cut(&mut self, (tape, last_ns): &mut (Writer, i64), from: u64, to: u64) {
        if self.touched.is_empty() {
            return;
        }
        let boot_ns = |ticks| self.namer.facts.clock.boot_ns(ticks).min(LATEST_NS as u64) as i64;
        let (from_ns, to_ns) = (boot_ns(from), boot_ns(to));
        tape.put_signed(from_ns - *last_ns);
        tape.put_signed(to_ns - from_ns);
        *last_ns = to_ns;
        tape.put(self.touched.len() as u64);
        for path in self.touched.drain(..) {
            tape.put(path.0.into());
            tape.put(std::mem::take(&mut self.ticks[path.index()]));
        }
        tape.spill(self.store);
    }

    fn is_mpi(&self, path: PathId) -> bool {
        path != PathId::ROOT && self.namer.tree.name_of(path).kind == Kind::Mpi
    }
}

impl Sink for Writers<'_> {
    fn needs_slices(&self) -> bool {
        false
    }

    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>) {
        let thread = (stint.thread.process, stint.thread.tid);
        let tape = (!stint.thread.nested).then(|| self.tapes.remove(&thread));
        let Some(mut tape) = tape.flatten() else {
            return;
        };
        let mut outer = Vec::new();
        let mut path = PathId::ROOT;
        for &name in &stint.open {
            outer.push(path);
            path = self.namer.child(path, name);
        }
        let (mut from, mut now) = (stint.start_ticks, stint.start_ticks);
        for (ticks, event) in events {
            let next = match event {
                Event::Enter(name) | Event::Reopen(name) | Event::Untimed(name, _)
                    if outer.len() < MAX_DEPTH =>
                {
                    outer.push(path);
                    self.namer.child(path, name)
                }
                Event::Exit => outer.pop().unwrap_or(path),
                _ => continue,
            };
            self.charge(path, ticks.saturating_sub(now));
            now = now.max(ticks);
            if self.is_mpi(path) || self.is_mpi(next) {
                self.cut(&mut tape, from, now);
                from = now;
            }
            path = next;
        }
        self.charge(path, stint.end_ticks.saturating_sub(now));
        self.cut(&mut tape, from, now.max(stint.end_ticks));
        self.tapes.insert(thread, tape);
    }

    fn activities(&mut self, _: Activities) {}

    fn profile(&mut self, profile: Profile) {
        self.has_totals |= profile.threads.iter().any(|stint| stint.events > 0);
    }

    fn readings(&mut self, _: usize, _: &[Reading]) {}
}

/// Reads a thread's stretches.
pub struct Work<'a> {
    strand: &'a Strand,
    tape: Reader<'a>,
    /// What is left of the stretch in hand.
    from_ns: i64,
    to_ns: i64,
    /// Each path's share of it.
    shares: Vec<(PathId, f64)>,
}

impl<'a> Work<'a> {
    pub fn new(strand: &'a Strand, store: &'a Store) -> Self {
        Self {
            strand,
            tape: Reader::new(&strand.work, store),
            from_ns: 0,
            to_ns: 0,
            shares: Vec::new(),
        }
    }

    /// Moves on to `until_ns`, and gives each stretch on the way with its paths' shares.
    pub fn advance(&mut self, until_ns: i64, mut each: impl FnMut([i64; 2], &[(PathId, f64)])) {
        loop {
            if self.from_ns >= self.to_ns && self.load().is_none() || self.from_ns >= until_ns {
                return;
            }
            let to_ns = self.to_ns.min(until_ns);
            if to_ns > self.from_ns {
                each([self.from_ns, to_ns], &self.shares);
            }
            self.from_ns = to_ns;
        }
    }

    fn load(&mut self) -> Option<()> {
        self.from_ns = times::after(self.to_ns, &mut self.tape)?;
        self.to_ns = times::after(self.from_ns, &mut self.tape)?;
        self.shares.clear();
        for _ in 0..self.tape.number()? {
            let path = self.strand.path(PathId(self.tape.small()?));
            self.shares.push((path, self.tape.number()? as f64));
        }
        let whole: f64 = self.shares.iter().map(|share| share.1).sum();
        self.shares.iter_mut().for_each(|share| share.1 /= whole);
        Some(())
    }
}
