//! Puts a trace's records in order, thread by thread.
//!
//! Records name no thread by default, and come in blocks: each thread's buffers, the newest first.
//! But a record's time less its duration is the time of its thread's previous record, which links
//! the blocks.

use ergscope_model::{Event, NameId, PathId};
use rustc_hash::FxHashMap;

use super::messages::Said;
use crate::packed::Packed;
use crate::totals::CallTree;

/// Events, exchanges or pieces of GPU work that are passed on at a time.
pub(super) const BATCH: usize = 16 << 10;
const MAX_BLOCKS: usize = 1 << 20;

/// What a record was taken for. Its path is the one just before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Other,
    Begin,
    /// Of the innermost region.
    End,
    /// It has a [`Said`].
    Message,
}

/// A record of the host. Times count from Caliper's start.
pub(super) struct Step {
    pub rank: Option<u32>,
    pub thread: Option<u64>,
    pub time_ns: u64,
    pub previous_ns: Option<u64>,
    pub path: PathId,
    pub cause: Cause,
    pub said: Option<Said>,
}

/// Records of one thread that follow each other.
#[derive(Default)]
struct Block {
    rank: Option<u32>,
    thread: Option<u64>,
    /// The time of the thread's record before these: 0 if there is none.
    previous_ns: Option<u64>,
    first_ns: u64,
    last_ns: u64,
    /// Of the last record.
    last: Option<(PathId, Cause)>,
    count: u64,
    /// Each one's number, time, and path with cause.
    records: Packed<3>,
    said: Vec<Said>,
}

impl Block {
    fn may_be_of(&self, rank: Option<u32>) -> bool {
        self.rank.zip(rank).is_none_or(|(a, b)| a == b)
    }

    fn goes_on_with(&self, step: &Step) -> bool {
        self.may_be_of(step.rank) && self.thread == step.thread && self.last_ns <= step.time_ns
    }
}

#[derive(Default)]
pub(super) struct Blocks {
    list: Vec<Block>,
    current: usize,
    /// Those that were left, by their last time; and by their thread, if that is named.
    by_end: FxHashMap<u64, usize>,
    by_thread: FxHashMap<(Option<u32>, u64), usize>,
}

impl Blocks {
    pub(super) fn add(&mut self, step: Step) -> Result<(), String> {
        let fits = |block: &Block| {
            block.goes_on_with(&step) && step.previous_ns.is_none_or(|it| it == block.last_ns)
        };
        if !self.list.get(self.current).is_some_and(fits) {
            self.switch(&step)?;
        }
        let block = &mut self.list[self.current];
        let place = u64::from(step.path.0) << 2 | step.cause as u64;
        block.records.push([block.count, step.time_ns, place]);
        (block.count, block.last_ns) = (block.count + 1, step.time_ns);
        block.last = Some((step.path, step.cause));
        block.rank = block.rank.or(step.rank);
        block.said.extend(step.said);
        Ok(())
    }

    fn switch(&mut self, step: &Step) -> Result<(), String> {
        if let Some(left) = self.list.get_mut(self.current) {
            self.by_end.insert(left.last_ns, self.current);
            (self.by_thread).extend(left.thread.map(|id| ((left.rank, id), self.current)));
            left.records.settle();
        }
        let fits = |index: &usize| {
            self.list
                .get(*index)
                .is_some_and(|it| it.goes_on_with(step))
        };
        let named = step
            .thread
            .and_then(|id| self.by_thread.get(&(step.rank, id)).copied());
        let earlier = match step.previous_ns {
            Some(0) => None,
            Some(previous_ns) => {
                let is_just_before = |&index: &usize| self.list[index].last_ns == previous_ns;
                let linked = self.by_end.remove(&previous_ns).filter(is_just_before);
                // Records that were filtered out leave gaps within what is still one block.
                let has_gap = |&index: &usize| self.list[index].last_ns < previous_ns;
                let gapped = named.filter(fits).filter(has_gap);
                linked.filter(fits).or(gapped)
            }
            None => named.filter(fits),
        };
        if earlier.is_none() && self.list.len() == MAX_BLOCKS {
            return Err(format!(
                "its records fall in over {MAX_BLOCKS} stretches of threads; give the trace as \
                 Caliper wrote it"
            ));
        }
        self.current = earlier.unwrap_or_else(|| {
            self.list.push(Block {
                thread: step.thread,
                previous_ns: step.previous_ns,
                first_ns: step.time_ns,
                ..Block::default()
            });
            self.list.len() - 1
        });
        Ok(())
    }

    pub(super) fn names_ranks(&self) -> bool {
        self.list.iter().any(|block| block.rank.is_some())
    }

    /// In the order in which they started.
    pub(super) fn into_threads(mut self) -> Vec<Thread> {
        self.list.sort_by_key(|block| block.first_ns);
        let mut threads: Vec<Thread> = Vec::new();
        let (mut by_end, mut latest) = (FxHashMap::default(), FxHashMap::default());
        for block in self.list {
            let is_before = |index: &usize| {
                let last = threads[*index].0.last();
                last.is_some_and(|it| it.last_ns <= block.first_ns && it.may_be_of(block.rank))
            };
            let linked = block.previous_ns.and_then(|it| by_end.remove(&it));
            // Without a link, only a thread's id or a gap in its records joins blocks.
            let may_follow = block
                .previous_ns
                .map_or(block.thread.is_some(), |it| it > 0);
            let key = (block.rank, block.thread);
            let likely = latest.get(&key).copied().filter(|_| may_follow);
            let earlier = linked.filter(is_before).or(likely.filter(is_before));
            let index = earlier.unwrap_or_else(|| {
                threads.push(Thread(Vec::new()));
                threads.len() - 1
            });
            by_end.insert(block.last_ns, index);
            latest.insert(key, index);
            threads[index].0.push(block);
        }
        threads
    }
}

/// Its blocks, in order.
pub(super) struct Thread(Vec<Block>);

/// What playing a thread gives.
pub(super) enum Played<'a> {
    Event(Event),
    /// In the innermost region of this path.
    Said(&'a Said, PathId),
}

impl Thread {
    pub(super) fn rank(&self) -> Option<u32> {
        self.0.iter().find_map(|block| block.rank)
    }

    pub(super) fn span_ns(&self) -> [u64; 2] {
        let (first, last) = (self.0.first(), self.0.last());
        [
            first.map_or(0, |it| it.first_ns),
            last.map_or(0, |it| it.last_ns),
        ]
    }

    /// The regions that it never ended.
    pub(super) fn left_open(&self, tree: &CallTree) -> impl Iterator<Item = NameId> {
        let last = self.0.last().and_then(|block| block.last);
        let (path, cause) = last.unwrap_or((PathId::ROOT, Cause::Other));
        (tree.paths().names_outward(path)).skip(usize::from(cause == Cause::End))
    }

    pub(super) fn has_messages(&self) -> bool {
        self.0.iter().any(|block| !block.said.is_empty())
    }

    /// The time between two records is the later one's path's, as in Caliper's own sums. That also
    /// places regions whose events were filtered out, though those have no visits.
    pub(super) fn play(&mut self, tree: &CallTree, mut each: impl FnMut(u64, Played)) {
        const CAUSES: [Cause; 4] = [Cause::Other, Cause::Begin, Cause::End, Cause::Message];
        let (paths, mut entered) = (tree.paths(), Vec::new());
        let (mut now_ns, mut open, mut cause) = (self.span_ns()[0], PathId::ROOT, Cause::Other);
        for block in &mut self.0 {
            let mut said = block.said.iter();
            for [_, time_ns, place] in block.records.sorted() {
                let path = PathId((place >> 2) as u32);
                if cause == Cause::End {
                    each(now_ns, Played::Event(Event::Exit));
                    open = paths.parent(open);
                }
                let mut wanted = path;
                while open != wanted {
                    if tree.depth(open) >= tree.depth(wanted) {
                        each(now_ns, Played::Event(Event::Exit));
                        open = paths.parent(open);
                    } else {
                        entered.push(paths.name(wanted));
                        wanted = paths.parent(wanted);
                    }
                }
                while let Some(name) = entered.pop() {
                    let is_visit = std::mem::replace(&mut cause, Cause::Other) == Cause::Begin;
                    let event = if is_visit {
                        Event::Enter
                    } else {
                        Event::Reopen
                    };
                    each(now_ns, Played::Event(event(name)));
                }
                (now_ns, open, cause) = (time_ns, path, CAUSES[place as usize & 3]);
                if cause == Cause::Message
                    && let Some(said) = said.next()
                {
                    each(now_ns, Played::Said(said, path));
                }
            }
        }
        for _ in 0..tree.depth(open) {
            each(now_ns, Played::Event(Event::Exit));
        }
    }
}
