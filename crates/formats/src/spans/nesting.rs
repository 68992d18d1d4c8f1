//! Makes enters and exits from a thread's spans, which may cross.
//!
//! PyTorch's annotations begin and end inside Python's frames, and rounded times let a child
//! outlast its parent. Of two spans that cross, the longer stays whole. The other is cut in two
//! and reopened, so each name keeps its exact time and its visits.

use std::cmp::Reverse;

use ergscope_model::{Event, Kind, NameId, PathId, Paths};

use super::Span;
use crate::names::Names;

/// A runtime's call yields to any region, so that a launch lies within its operator.
type Weight = (bool, u64);

struct Open {
    name: NameId,
    end_ns: i64,
    /// The earliest end of this one and of those around it.
    first_end_ns: i64,
    weight: Weight,
    /// Without the runtime's calls; `None` until it is asked for.
    path: Option<PathId>,
}

/// Outer spans come first, and equal ones stay in the file's order.
pub(super) fn sort(spans: &mut [Span], names: &Names) {
    let tie = |it: &Span| (names.kind(it.name) == Kind::GpuApi, Reverse(it.end_ns));
    spans.sort_by(|a, b| (a.start_ns.cmp(&b.start_ns)).then_with(|| tie(a).cmp(&tie(b))));
}

/// The regions that are open, as sorted spans go by.
#[derive(Default)]
pub(super) struct Stack {
    open: Vec<Open>,
    /// Those that were left only to let another in or out, the innermost first.
    lifted: Vec<Open>,
}

impl Stack {
    pub(super) fn names(&self) -> impl ExactSizeIterator<Item = NameId> {
        self.open.iter().map(|open| open.name)
    }

    /// The innermost open region and its end.
    pub(super) fn top(&self) -> Option<(NameId, i64)> {
        self.open.last().map(|open| (open.name, open.end_ns))
    }

    #[inline]
    pub(super) fn close_until(&mut self, time_ns: i64, emit: &mut impl FnMut(i64, Event)) {
        while let Some(end_ns) = self.open.last().map(|top| top.first_end_ns)
            && end_ns <= time_ns
        {
            while let Some(top) = self.open.pop_if(|top| top.first_end_ns == end_ns) {
                emit(end_ns, Event::Exit);
                if top.end_ns > end_ns {
                    self.lifted.push(top);
                }
            }
            self.reopen(end_ns, emit);
        }
    }

    /// [`Stack::close_until`] must have reached the span's start.
    #[inline]
    pub(super) fn enter(&mut self, span: &Span, kind: Kind, emit: &mut impl FnMut(i64, Event)) {
        let weight = (kind != Kind::GpuApi, span.end_ns.abs_diff(span.start_ns));
        let yields = |top: &mut Open| top.end_ns < span.end_ns && top.weight < weight;
        while let Some(top) = self.open.pop_if(yields) {
            emit(span.start_ns, Event::Exit);
            self.lifted.push(top);
        }
        emit(span.start_ns, Event::Enter(span.name));
        self.push(span.name, span.end_ns, weight);
        self.reopen(span.start_ns, emit);
    }

    #[inline]
    fn reopen(&mut self, time_ns: i64, emit: &mut impl FnMut(i64, Event)) {
        while let Some(open) = self.lifted.pop() {
            emit(time_ns, Event::Reopen(open.name));
            self.push(open.name, open.end_ns, open.weight);
        }
    }

    #[inline]
    fn push(&mut self, name: NameId, end_ns: i64, weight: Weight) {
        let around_ns = self.open.last().map_or(end_ns, |top| top.first_end_ns);
        self.open.push(Open {
            name,
            end_ns,
            first_end_ns: around_ns.min(end_ns),
            weight,
            path: None,
        });
    }

    /// The open regions other than the runtime's calls.
    pub(super) fn path(&mut self, paths: &mut Paths) -> PathId {
        let known = self.open.iter().rposition(|open| open.path.is_some());
        let known_path = known.and_then(|index| self.open[index].path);
        let mut path = known_path.unwrap_or(PathId::ROOT);
        for open in &mut self.open[known.map_or(0, |index| index + 1)..] {
            if let (true, _) = open.weight {
                path = paths.child(path, open.name);
            }
            open.path = Some(path);
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() })]

        #[test]
        fn every_span_keeps_its_time_and_its_one_visit(
            drawn in prop::collection::vec((0..40_i64, 0..30_i64, any::<bool>()), 0..40),
        ) {
            let mut names = Names::default();
            let mut spans = Vec::new();
            for (index, &(start_ns, length_ns, is_call)) in drawn.iter().enumerate() {
                let kind = if is_call { Kind::GpuApi } else { Kind::User };
                let name = names.id(kind, &[index as u8]).unwrap();
                spans.push(Span { start_ns, end_ns: start_ns + length_ns, name, link: 0 });
            }
            sort(&mut spans, &names);

            let (mut stack, mut events) = (Stack::default(), Vec::new());
            let emit = &mut |ns, event| events.push((ns, event));
            for span in &spans {
                stack.close_until(span.start_ns, emit);
                stack.enter(span, names.kind(span.name), emit);
            }
            stack.close_until(i64::MAX, emit);

            prop_assert!(events.is_sorted_by_key(|&(ns, _)| ns));
            let (mut open, mut seen) = (Vec::new(), vec![(0, 0); drawn.len()]);
            for (ns, event) in events {
                if let Event::Enter(name) | Event::Reopen(name) = event {
                    seen[name.0 as usize].0 += i32::from(event == Event::Enter(name));
                    open.push((name, ns));
                } else {
                    let (name, since_ns) = open.pop().unwrap();
                    seen[name.0 as usize].1 += ns - since_ns;
                }
            }
            prop_assert!(open.is_empty());
            prop_assert_eq!(seen, Vec::from_iter(drawn.iter().map(|it| (1, it.1))));
        }
    }
}
