//! When a node counts as measured, which is when its sensors' joules count.

use std::ops::Range;

use crate::facts::NodeFacts;

/// The measured stretches of `span`, in order.
///
/// A node is paused while all its recording processes are, and, in a run that
/// started paused, while it has none.
pub fn measured(facts: &NodeFacts, span: Range<u64>) -> Vec<Range<u64>> {
    // Each change as (time, in the processes alive, in those measuring).
    let mut changes = Vec::new();
    for process in facts.processes.values().filter(|process| process.recording) {
        let Range { start, end } = process.alive_ns;
        let end = end.max(start);
        let mut measuring = i64::from(!process.starts_paused);
        changes.push((start, 1, measuring));
        for &time_ns in &process.switches {
            changes.push((time_ns.clamp(start, end), 0, 1 - 2 * measuring));
            measuring = 1 - measuring;
        }
        changes.push((end, -1, -measuring));
    }
    changes.push((u64::MAX, 0, 0));
    changes.sort_unstable();

    let idle_is_measured = !facts.start().paused;
    let mut windows: Vec<Range<u64>> = Vec::new();
    let (mut since, mut alive, mut measuring) = (0, 0, 0);
    for (time_ns, more_alive, more_measuring) in changes {
        let stretch = since.max(span.start)..time_ns.min(span.end);
        if !stretch.is_empty() && (measuring > 0 || alive == 0 && idle_is_measured) {
            match windows.last_mut().filter(|last| last.end == stretch.start) {
                Some(last) => last.end = stretch.end,
                None => windows.push(stretch),
            }
        }
        (since, alive, measuring) = (time_ns, alive + more_alive, measuring + more_measuring);
    }
    windows
}

#[cfg(test)]
mod tests {
    use ergscope_model::Fact;

    use super::*;

    /// Each process as its life and its switches.
    fn windows(paused: bool, processes: &[(Range<u64>, &[u64])]) -> Vec<(u64, u64)> {
        let mut facts = NodeFacts::default();
        facts.learn(Fact::Started {
            time_ns: 0,
            from_ns: 0,
            until_ns: None,
            paused,
        });
        for (process, (alive, switches)) in (0..).zip(processes) {
            let (name, time_ns) = (String::new(), alive.start);
            facts.learn(Fact::Process {
                id: process,
                pid: process,
                name,
                rank: None,
                time_ns,
                paused,
            });
            facts.learn(Fact::Recording { process });
            for (&time_ns, measuring) in switches.iter().zip([paused, !paused].into_iter().cycle())
            {
                facts.learn(Fact::Switch {
                    process,
                    time_ns,
                    measuring,
                });
            }
            let ending = ergscope_model::Ending::Exited;
            facts.learn(Fact::ProcessEnded {
                process,
                time_ns: alive.end,
                ending,
                resources: None,
            });
        }
        measured(&facts, 0..100)
            .into_iter()
            .map(|window| (window.start, window.end))
            .collect()
    }

    #[test]
    fn a_pause_counts_even_if_another_process_runs_later() {
        assert_eq!(
            windows(false, &[(5..50, &[10, 20]), (60..90, &[])]),
            [(0, 10), (20, 100)]
        );
    }

    #[test]
    fn a_node_is_measured_while_any_process_is() {
        assert_eq!(
            windows(false, &[(0..100, &[10, 40]), (0..100, &[30, 60])]),
            [(0, 30), (40, 100)]
        );
    }

    #[test]
    fn a_run_that_starts_paused_is_measured_only_after_a_resume() {
        assert_eq!(
            windows(true, &[(5..50, &[10]), (60..90, &[70, 80])]),
            [(10, 50), (70, 80)]
        );
    }
}
