//! Waits across nodes whose clocks are off, and drift.

use ergscope_model::mpi::Pattern;
use fastrand::Rng;

use crate::job::{Job, Skew};
use crate::node_file::MS;
use crate::support::{RUN, Report, Scratch, assert_near, number};
use crate::waits::assert_true_waits;

fn skews(nodes: usize, most_ns: i64, seed: u64) -> Vec<Skew> {
    let mut dice = Rng::with_seed(seed);
    let skew = |_| Skew {
        offset_ns: dice.i64(-most_ns..=most_ns),
        drift_ppm: 200.0 * (dice.f64() - 0.5),
        turn_ns: None,
    };
    (0..nodes).map(skew).collect()
}

/// Checks that no message arrives early, and that the waits are right to so many percent.
#[track_caller]
fn check(skews: &[Skew], seed: u64, percent: f64, program: impl Fn(&mut Job)) -> Report {
    let scratch = Scratch::new();
    let mut job = Job::new(&scratch.path(RUN), skews, 2, seed);
    program(&mut job);
    job.finish(false);
    let report = scratch.report(&[]);
    println!("seed {seed}: {}", report["mpi"]["clocks"]);
    assert_eq!(report["mpi"]["clocks"]["reversed"], 0);
    assert_eq!(report["mpi"]["matching"]["unmatched_receives"], 0);
    assert_true_waits(&report, &job, percent);
    report
}

/// Any rank may be the slow one.
fn wandering(job: &mut Job, steps: u32, usual_ns: u64) {
    for _ in 0..steps {
        let slow = job.dice.u32(job.ranks());
        job.step(|rank| if rank == slow { 2 * usual_ns } else { usual_ns });
    }
}

#[test]
fn offsets_of_microseconds_to_days_and_drift_are_taken_out() {
    for (seed, most_ns) in (0..).zip([50_000, 20 * MS, 3000 * MS, 86_400_000 * MS]) {
        let skews = skews(2 + 6 * seed as usize, most_ns as i64, seed);
        let report = check(&skews, seed, 0.5, |job| wandering(job, 200, 10 * MS));
        let drifts = skews.iter().map(|skew| skew.drift_ppm);
        let spread = drifts.clone().fold(f64::MIN, f64::max) - drifts.fold(f64::MAX, f64::min);
        let clocks = &report["mpi"]["clocks"];
        assert_near(number(&clocks["drift_ppm"]), spread, 5.0);
        assert!(number(&clocks["within_s"]) < 20e-6, "{clocks}");
    }
}

#[test]
fn a_node_that_is_always_late_is_not_taken_for_a_clock_that_is_ahead() {
    for seed in 0..4 {
        check(&skews(4, 15 * MS as i64, seed), seed, 0.5, |job| {
            for _ in 0..60 {
                for rank in job.ranks() {
                    job.work(rank, "assemble", (5 + 10 * u64::from(rank / 2)) * MS);
                }
                job.collective(Pattern::AllToAll, None);
            }
        });
    }
}

#[test]
fn messages_that_go_only_one_way_set_the_clocks_too() {
    for seed in 0..4 {
        let report = check(&skews(3, 40 * MS as i64, seed), seed, 0.5, |job| {
            for _ in 0..100 {
                job.work(0, "solve", 10 * MS);
                for (from, to) in [(0, 2), (2, 4)] {
                    let sent = job.send(from, to);
                    job.receive(to, sent);
                    job.work(to, "output", 4 * MS);
                }
            }
        });
        assert!(report["mpi"]["clocks"]["within_s"].is_null());
    }
}

#[test]
fn a_drift_that_turns_round_is_followed() {
    for seed in 0..3 {
        let mut skews = skews(4, 5 * MS as i64, seed);
        skews[1].turn_ns = Some(7_300 * MS);
        skews[2].turn_ns = Some(16_100 * MS);
        check(&skews, seed, 0.5, |job| wandering(job, 800, 10 * MS));
    }
}

#[test]
fn waits_of_a_tenth_of_a_millisecond_are_found_across_nodes() {
    for seed in 0..3 {
        let skews = skews(4, 5 * MS as i64, seed);
        check(&skews, seed, 2.0, |job| wandering(job, 1500, MS / 10));
    }
}
