//! Gates, folds and paths, against counts made the slow way.

use std::collections::BTreeMap;

use ergscope_model::{Cursor, Event, Fold, Gate, NameId, PathId, Paths, Profile, Schedule};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// By call path: its visits and its exclusive ticks.
type Totals = BTreeMap<Vec<NameId>, (u64, u64)>;

/// Ticks since the last step, the region entered or else an exit, and whether a batch ends here.
type Step = (u64, Option<u32>, bool);

fn count_by_tick(steps: &[Step], schedule: &Schedule<'_>) -> Totals {
    let measured = |tick: u64| {
        let passed = schedule.switches.iter().filter(|&&switch| switch <= tick);
        schedule.within.contains(&tick) && passed.count() % 2 == 0
    };
    let (mut totals, mut open, mut now) = (Totals::new(), Vec::new(), 0);
    for &(delta, entered, _) in steps {
        let ticks = (now..now + delta).filter(|&tick| measured(tick)).count();
        totals.entry(open.clone()).or_default().1 += ticks as u64;
        now += delta;
        match entered {
            Some(name) => {
                open.push(NameId(name));
                totals.entry(open.clone()).or_default().0 += u64::from(measured(now));
            }
            None => drop(open.pop()),
        }
    }
    totals.retain(|path, counts| !path.is_empty() && *counts != (0, 0));
    totals
}

fn fold(steps: &[Step], schedule: &Schedule<'_>, slice_ticks: u64) -> Vec<Profile> {
    let mut fold = Fold::new(slice_ticks, slice_ticks);
    let (mut cursor, mut now, mut profiles) = (Cursor::default(), 0, Vec::new());
    for batch in steps.split_inclusive(|&(_, _, ends_batch)| ends_batch) {
        let mut gate = Gate::open(cursor, schedule.clone(), &mut fold);
        for &(delta, entered, _) in batch {
            now += delta;
            gate.event(
                now,
                entered.map_or(Event::Exit, |name| Event::Enter(NameId(name))),
            );
        }
        cursor = gate.close(false);
        profiles.push(fold.take());
    }
    profiles
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn totals_are_exact_whatever_the_pauses_batches_and_slices(
        steps in prop::collection::vec(
            (0..40_u64, prop::option::of(0..3_u32), prop::bool::weighted(0.1)),
            0..100,
        ),
        mut switches in prop::collection::vec(0..2000_u64, 0..8),
        (start, end) in (0..300_u64, 300..3000_u64),
        slice_ticks in 1..200_u64,
    ) {
        switches.sort_unstable();
        let schedule = Schedule { within: start..end, switches: &switches, thread_switches: &[] };
        let mut totals = Totals::new();
        for profile in fold(&steps, &schedule, slice_ticks) {
            for slice in profile.threads.iter().flat_map(|stint| &stint.slices) {
                let length = slice.end - slice.start;
                prop_assert!(slice.cells.iter().map(|cell| cell.busy).sum::<u64>() <= length);
                let busy = slice.cells.iter().filter(|cell| cell.busy > 0);
                prop_assert!(length < 2 * slice_ticks || busy.count() <= 1, "{slice:?}");
                for cell in &slice.cells {
                    let mut path: Vec<_> = profile.paths.names_outward(cell.path).collect();
                    path.reverse();
                    let (visits, ticks) = totals.entry(path).or_default();
                    *visits += cell.visits;
                    *ticks += cell.busy;
                }
            }
        }
        prop_assert_eq!(totals, count_by_tick(&steps, &schedule));
    }

    #[test]
    fn outermost_paths_have_their_name_nowhere_above(
        steps in prop::collection::vec((any::<prop::sample::Index>(), 0..4_u32), 0..60),
    ) {
        let mut paths = Paths::default();
        for (parent, name) in steps {
            paths.child(PathId(parent.index(paths.count()) as u32), NameId(name));
        }
        let found = paths.are_outermost();
        for (path, parent, name) in paths.iter() {
            prop_assert_eq!(found[path.index()], paths.names_outward(parent).all(|it| it != name));
        }
    }
}
