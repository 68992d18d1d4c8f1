//! Pairs a thread's enters and leaves, for formats that give a region's length with its start.

use std::collections::VecDeque;
use std::io;

use ergscope_model::NameId;
use ergscope_model::timeline::{Launches, Step};

/// A region that holds more than this many is given when it ends, and not before them.
const MAX_WAITING: usize = 1 << 15;

/// One visit of a region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub name: NameId,
    pub parent: Option<NameId>,
    pub depth: usize,
    pub start_ns: u64,
    pub end_ns: u64,
    /// The time of the regions inside it.
    pub inner_ns: u64,
    pub visits: u64,
    pub launches: Option<Launches>,
}

/// A lane's content.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Span(&'a Span),
    /// Any step but an enter and a leave. It may come before earlier spans.
    Other(u64, &'a Step),
}

/// Gives the spans by their start, since viewers take the first of two alike for the outer one.
pub fn pair(
    steps: impl Iterator<Item = (u64, Step)>,
    mut each: impl FnMut(Item<'_>) -> io::Result<()>,
) -> io::Result<()> {
    // Each open span with its number, and the spans from number `first` on that have ended.
    let mut open = Vec::<(usize, Span)>::new();
    let (mut waiting, mut first) = (VecDeque::<Option<Span>>::new(), 0);
    for (time_ns, step) in steps {
        match step {
            Step::Enter {
                name,
                visits,
                launches,
            } => {
                let span = Span {
                    name,
                    parent: open.last().map(|it| it.1.name),
                    depth: open.len(),
                    start_ns: time_ns,
                    end_ns: time_ns,
                    inner_ns: 0,
                    visits,
                    launches,
                };
                open.push((first + waiting.len(), span));
                waiting.push_back(None);
            }
            Step::Leave(_) => {
                let Some((number, mut span)) = open.pop() else {
                    continue;
                };
                span.end_ns = time_ns;
                if let Some((_, outer)) = open.last_mut() {
                    outer.inner_ns += time_ns - span.start_ns;
                }
                match number.checked_sub(first) {
                    Some(place) => waiting[place] = Some(span),
                    None => each(Item::Span(&span))?,
                }
                while waiting.len() > MAX_WAITING || waiting.front().is_some_and(Option::is_some) {
                    first += 1;
                    if let Some(span) = waiting.pop_front().flatten() {
                        each(Item::Span(&span))?;
                    }
                }
            }
            other => each(Item::Other(time_ns, &other))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_region_that_holds_very_many_comes_after_them() {
        let enter = |name| Step::Enter {
            name: NameId(name),
            visits: 1,
            launches: None,
        };
        let leave = Step::Leave(NameId(0));
        let inner = [enter(1), enter(2), leave, leave].repeat(MAX_WAITING);
        let steps = [&[enter(0)], &inner[..], &[leave]].concat();
        let mut spans = Vec::new();
        let keep = |item: Item<'_>| {
            if let Item::Span(span) = item {
                spans.push((span.name.0, span.end_ns - span.start_ns, span.inner_ns));
            }
            Ok(())
        };
        pair((0..).zip(steps), keep).unwrap();
        let count = MAX_WAITING as u64;
        assert_eq!(spans.pop(), Some((0, 4 * count + 1, 3 * count)));
        assert!(spans == [(1, 3, 1), (2, 1, 0)].repeat(MAX_WAITING));
    }
}
