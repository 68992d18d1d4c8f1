//! A thread's events as regions that nest, whatever the order in which it left them.

use std::collections::{BTreeMap, VecDeque};

use ergscope_model::{Event, Kind, MAX_DEPTH, NameId, PathId, Paths};
use rustc_hash::FxHashMap;

use super::Archive;
use super::chunks::End;
use super::events::{Events, Item, Record};
use super::names::{self, Names};
use crate::otf2::codes::mapping;

/// The regions with lower ids are looked up in an array.
const DENSE_REGIONS: usize = 1 << 16;
const UNSEEN: NameId = NameId(u32::MAX);
/// Marks the names that stand for a point in time.
const MARK: u32 = 1 << 31;

pub enum Step {
    /// It has been applied to the [`Stack`].
    Event(Event),
    Record(Record),
}

/// The open regions.
#[derive(Default)]
pub struct Stack {
    /// Each with the time of its entry.
    pub open: Vec<(NameId, u64)>,
    /// The paths of as many of them as have been asked for.
    known: Vec<PathId>,
    paths: Paths,
}

impl Stack {
    /// The path of the outermost so many regions, in [`Stack::paths`].
    pub fn path(&mut self, depth: usize) -> PathId {
        while self.known.len() < depth {
            let outer = self.known.last().copied().unwrap_or_default();
            let name = self.open[self.known.len()].0;
            self.known.push(self.paths.child(outer, name));
        }
        depth
            .checked_sub(1)
            .map_or(PathId::ROOT, |it| self.known[it])
    }

    pub fn paths(&mut self) -> &mut Paths {
        &mut self.paths
    }

    /// Starts the paths afresh.
    pub fn take_paths(&mut self) -> Paths {
        self.known.clear();
        std::mem::take(&mut self.paths)
    }

    pub fn names(&self) -> Vec<NameId> {
        self.open.iter().map(|it| it.0).collect()
    }
}

/// Where a thread's entries and exits did not pair up.
#[derive(Default)]
pub struct Faults {
    pub mismatches: BTreeMap<(NameId, Option<NameId>), u64>,
    pub too_deep: u64,
}

pub struct Walk<'a> {
    archive: &'a Archive,
    pub events: Events<'a>,
    pub stack: Stack,
    pub faults: Faults,
    /// By the location's id of a region.
    dense: Vec<NameId>,
    /// By the archive's.
    sparse: FxHashMap<u32, NameId>,
    /// What the last event still makes.
    due: VecDeque<Event>,
    /// The open regions past the greatest depth.
    hidden: u64,
}

impl<'a> Walk<'a> {
    pub fn new(archive: &'a Archive, events: Events<'a>) -> Self {
        Self {
            archive,
            events,
            stack: Stack::default(),
            faults: Faults::default(),
            dense: Vec::new(),
            sparse: FxHashMap::default(),
            due: VecDeque::new(),
            hidden: 0,
        }
    }

    #[inline(always)]
    pub fn now(&self) -> u64 {
        self.events.now
    }

    /// `None` at the end, where regions may still be open.
    #[inline(always)]
    pub fn next(&mut self, names: &mut Names) -> Option<Step> {
        loop {
            if !self.due.is_empty() {
                return self.next_due();
            }
            let (name, enters) = match self.events.next()? {
                Item::Enter(region) => (self.local_name(region, names)?, true),
                Item::Leave(region) => (self.local_name(region, names)?, false),
                Item::Other(kind) => match self.events.record(kind)? {
                    Record::ContextEnter(context) => (self.context_name(context, names)?, true),
                    Record::ContextLeave(context) => (self.context_name(context, names)?, false),
                    record => return Some(Step::Record(record)),
                },
            };
            let Stack { open, known, .. } = &mut self.stack;
            if !enters && self.hidden == 0 && open.last().is_some_and(|it| it.0 == name) {
                open.pop();
                known.truncate(open.len());
                return Some(Step::Event(Event::Exit));
            }
            let is_plain = name.0 & MARK == 0 && !self.events.has_attributes();
            if enters && is_plain && open.len() < MAX_DEPTH {
                open.push((name, self.events.now));
                return Some(Step::Event(Event::Enter(name)));
            }
            self.plan(name, enters);
        }
    }

    #[inline(never)]
    fn next_due(&mut self) -> Option<Step> {
        let (event, now) = (self.due.pop_front()?, self.now());
        let Stack { open, known, .. } = &mut self.stack;
        match event {
            Event::Enter(name) | Event::Reopen(name) | Event::Untimed(name, _) => {
                open.push((name, now));
            }
            Event::Exit => {
                open.pop();
                known.truncate(open.len());
            }
            Event::Mark(_) | Event::Metric(..) => {}
        }
        Some(Step::Event(event))
    }

    /// For an entry or exit that is out of the ordinary.
    #[inline(never)]
    fn plan(&mut self, name: NameId, enters: bool) {
        let (open, own) = (&self.stack.open, &self.archive.own);
        if name.0 & MARK != 0 {
            self.due
                .extend(enters.then_some(Event::Mark(NameId(name.0 & !MARK))));
        } else if enters && open.len() == MAX_DEPTH {
            self.hidden += 1;
            self.faults.too_deep += 1;
        } else if enters {
            self.due.push_back(match self.events.attribute(own.visits) {
                Some(visits) => Event::Untimed(name, visits),
                None if self.events.attribute(own.resumed).is_some() => Event::Reopen(name),
                None => Event::Enter(name),
            });
        } else if self.hidden > 0 {
            self.hidden -= 1;
        } else {
            // The regions inside the one that is left go on.
            let place = open.iter().rposition(|it| it.0 == name);
            let inside = place.map_or(&[][..], |place| &open[place + 1..]);
            let inner = inside.last().map(|it| it.0);
            *self.faults.mismatches.entry((name, inner)).or_default() += 1;
            let exits = place.map_or(0, |_| inside.len() + 1);
            self.due.extend(std::iter::repeat_n(Event::Exit, exits));
            self.due.extend(inside.iter().map(|it| Event::Reopen(it.0)));
        }
    }

    #[inline(always)]
    fn local_name(&mut self, region: u32, names: &mut Names) -> Option<NameId> {
        match self.dense.get(region as usize) {
            Some(&name) if name != UNSEEN => Some(name),
            _ => self.learn(region, names),
        }
    }

    #[inline(never)]
    fn learn(&mut self, region: u32, names: &mut Names) -> Option<NameId> {
        let name = self.name(self.events.local.global(mapping::REGION, region), names)?;
        let index = region as usize;
        if index < DENSE_REGIONS {
            self.dense.resize(self.dense.len().max(index + 1), UNSEEN);
            self.dense[index] = name;
        }
        Some(name)
    }

    fn context_name(&mut self, context: u32, names: &mut Names) -> Option<NameId> {
        match self.archive.definitions.contexts.get(&context) {
            Some(&(region, _)) => self.name(region, names),
            None if self.archive.is_cut() => Some(names.id(Kind::User, "(lost region)")),
            None => (self.events.chunks).fail(&format!("calling context {context} is not defined")),
        }
    }

    fn name(&mut self, id: u32, names: &mut Names) -> Option<NameId> {
        if let Some(&name) = self.sparse.get(&id) {
            return Some(name);
        }
        let definitions = &self.archive.definitions;
        let name = match definitions.regions.get(&id) {
            Some(region) => {
                let kind = names::on_thread(definitions, region);
                let name = names.id(kind, definitions.text(region.name));
                NameId(name.0 | if kind == Kind::Mark { MARK } else { 0 })
            }
            None if self.archive.is_cut() => names.id(Kind::User, &format!("(lost region {id})")),
            None => return (self.events.chunks).fail(&format!("region {id} is not defined")),
        };
        self.sparse.insert(id, name);
        Some(name)
    }

    pub fn finish(self) -> End {
        self.events.finish()
    }
}
