//! The times for which a process's joules have been put down to a wait. Threads that wait at the
//! same time share one rank's joules.

use std::collections::VecDeque;

/// Over all processes. Past its part of these, a process's two oldest spans become one.
const MAX_SPANS: usize = 1 << 20;

pub struct Charged {
    /// In order, and apart from each other.
    spans_ns: VecDeque<[i64; 2]>,
    most: usize,
}

impl Charged {
    /// For one of so many strands.
    pub fn new(strands: usize) -> Self {
        Self {
            spans_ns: VecDeque::new(),
            most: (MAX_SPANS / strands).max(8),
        }
    }

    /// Adds a span, and gives `fresh` each part of it that had not been charged.
    pub fn add(&mut self, [from_ns, to_ns]: [i64; 2], mut fresh: impl FnMut(i64, i64)) {
        let spans_ns = &mut self.spans_ns;
        let first = match spans_ns.back() {
            Some(last) if last[1] >= from_ns => spans_ns.partition_point(|span| span[1] < from_ns),
            _ => spans_ns.len(),
        };
        let touched = spans_ns.range(first..).take_while(|span| span[0] <= to_ns);
        let (mut start_ns, mut reached_ns) = (from_ns, from_ns);
        for span in spans_ns.drain(first..first + touched.count()) {
            if reached_ns < span[0] {
                fresh(reached_ns, span[0]);
            }
            (start_ns, reached_ns) = (start_ns.min(span[0]), span[1]);
        }
        if reached_ns < to_ns {
            fresh(reached_ns, to_ns);
        }
        spans_ns.insert(first, [start_ns, reached_ns.max(to_ns)]);
        if spans_ns.len() > self.most {
            spans_ns[1][0] = spans_ns[0][0];
            spans_ns.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_moment_is_charged_once_in_whatever_order_the_waits_end() {
        let (mut charged, mut parts) = (Charged::new(2), Vec::new());
        for span_ns in [[8, 9], [3, 4], [20, 30], [0, 10], [2, 5], [9, 25]] {
            charged.add(span_ns, |from, to| parts.push([from, to]));
        }
        let expected = [[8, 9], [3, 4], [20, 30], [0, 3], [4, 8], [9, 10], [10, 20]];
        assert_eq!(parts, expected);
    }
}
