//! Planted waits, their causes and their joules, in made-up traces.

use ergscope_model::mpi::{Act, Collective, Pattern, Request};
use serde_json::{Value, json};

use crate::job::{Job, Skew, message};
use crate::node_file::MS;
use crate::support::{RUN, Report, Scratch, assert_near, number, succeed, text};

fn job(scratch: &Scratch, nodes: usize, ranks_a_node: u32) -> Job {
    let skews = vec![Skew::default(); nodes];
    Job::new(&scratch.path(RUN), &skews, ranks_a_node, 1)
}

#[track_caller]
pub fn wait<'a>(report: &'a Report, kind: &str) -> &'a Value {
    let mut waits = report["mpi"]["waits"].as_array().unwrap().iter();
    waits.find(|wait| wait["kind"] == kind).expect(kind)
}

/// Every kind that lasted over a millisecond, to so many percent.
#[track_caller]
pub fn assert_true_waits(report: &Report, job: &Job, percent: f64) {
    for (kind, &(seconds, _)) in job.waited.iter().filter(|(_, sum)| sum.0 > 1e-3) {
        assert_near(number(&wait(report, kind)["seconds"]), seconds, percent);
    }
}

fn view(scratch: &Scratch, name: &str) -> String {
    let output = succeed(scratch.ergscope().args(["report", RUN, "--view", name]));
    Vec::from_iter(text(&output.stdout).split_whitespace()).join(" ")
}

#[test]
fn one_slow_rank_is_blamed_for_all_the_waiting_that_it_sets_off() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 3, 2);
    for _ in 0..100 {
        job.step(|rank| if rank == 3 { 30 * MS } else { 10 * MS });
    }
    let wall_s = job.finish(true);
    let report = scratch.report(&[]);
    assert_true_waits(&report, &job, 0.1);
    for (kind, &(_, joules)) in &job.waited {
        assert_near(number(&wait(&report, kind)["energy_j"]), joules, 0.5);
    }
    let place = &wait(&report, "late_sender")["places"][0];
    assert_eq!(place["path"], json!(["main", "MPI_Recv"]));
    assert_eq!(place["causes"][0]["path"], json!(["main", "assemble"]));
    assert_eq!(place["causes"][0]["rank"], 3);

    // Rank 4 is often the last at the sum, but only because it waited for rank 3.
    let (mpi, all) = (&report["mpi"], job.waited.values());
    let worst = &mpi["imbalances"][0];
    assert_eq!(
        (&worst["region"], &worst["ranks"][0]["rank"]),
        (&json!("assemble"), &json!(3))
    );
    assert_near(
        number(&worst["ranks"][0]["energy_j"]),
        all.map(|sum| sum.1).sum(),
        2.0,
    );
    assert_eq!(mpi["matching"]["messages"], 600);

    let critical = &mpi["critical_path"];
    assert_near(number(&critical["seconds"]), wall_s, 0.1);
    let step = &critical["steps"][0];
    assert_eq!(
        (&step["region"], &step["rank"]),
        (&json!("assemble"), &json!(3))
    );
    assert_near(number(&step["rank_s"]), 3.0, 1.0);
    assert_near(number(&step["rank_avg_s"]), 8.0 / 6.0, 1.0);

    for (name, cost) in [("summary", ": 10.0 s"), ("mpi", " cost 1.5")] {
        let view = view(&scratch, name);
        let sentence = format!("Imbalance in `assemble` on rank 3{cost}");
        assert!(view.contains(&sentence), "{view}");
    }
    let narrowed =
        |options: &[&str]| number(&wait(&scratch.report(options), "collective")["seconds"]);
    let whole_s = narrowed(&[]);
    assert_near(narrowed(&["--ranks", "0"]), whole_s / 4.0, 2.0);
    assert_near(
        narrowed(&["--since", &(wall_s / 2.0).to_string()]),
        whole_s / 2.0,
        2.0,
    );
    assert_eq!(
        scratch.report(&["--region", "solve"])["mpi"]["waits"].get(0),
        None
    );
}

#[test]
fn each_wait_is_put_down_to_what_happened_since_the_ranks_were_last_level() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 1, 3);
    for _ in 0..500 {
        // Over a whole round each rank works equally long.
        for (rank, region, length_ns) in [(0, "assemble", 4 * MS), (1, "solve", 2 * MS)] {
            job.ranks().for_each(|any| job.work(any, "output", MS));
            job.work(rank, region, length_ns);
            job.collective(Pattern::Barrier, None);
        }
    }
    job.finish(false);
    let report = scratch.report(&[]);
    for (row, (region, rank, seconds)) in
        [("assemble", 0, 4.0), ("solve", 1, 2.0)].iter().enumerate()
    {
        let imbalance = &report["mpi"]["imbalances"][row];
        assert_eq!(imbalance["region"], *region);
        assert_eq!(imbalance["ranks"][0]["rank"], *rank);
        assert_near(number(&imbalance["ranks"][0]["seconds"]), *seconds, 1.0);
        assert_eq!(imbalance["energy_j"], Value::Null);
    }
    let view = view(&scratch, "mpi");
    assert!(view.contains("on rank 0 cost 4.00 s of waiting."), "{view}");
    assert!(!view.contains(" J"), "{view}");
}

#[test]
fn late_receivers_probes_and_rooted_collectives_are_found() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 1, 4);
    for _ in 0..20 {
        job.work(1, "output", 7 * MS);
        job.hand_over(0, 1);
        job.work(2, "solve", 20 * MS);
        let sent = job.send(2, 3);
        job.await_with(
            3,
            "MPI_Probe",
            sent,
            Act::Probe {
                message: message(2),
            },
        );
        job.receive(3, sent);
        job.collective(Pattern::OneToAll, Some(1));
        job.collective(Pattern::AllToOne, Some(0));
        job.collective(Pattern::OneToAll, Some(0));
    }
    job.finish(false);
    let report = scratch.report(&[]);
    assert_eq!(job.waited.len(), 3);
    assert_true_waits(&report, &job, 0.1);
    let place = |kind| &wait(&report, kind)["places"][0];
    assert_eq!(place("late_receiver")["causes"][0]["region"], "output");
    assert_eq!(place("late_sender")["path"][1], "MPI_Probe");
}

#[test]
fn receives_match_in_the_order_of_their_posting() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 1, 2);
    for round in 0..3000 {
        let requests = [1, 2].map(|number| {
            let request = Request {
                id: 2 * round + number,
                posted_ticks: job.ticks(1, job.now_ns(1)),
            };
            let (peer, tag) = (None, None);
            job.call(1, "MPI_Irecv", 0, Act::Post { peer, tag, request });
            request
        });
        let sent = [MS, 3 * MS].map(|length_ns| {
            job.work(0, "solve", length_ns);
            job.send(0, 1)
        });
        for index in [1, 0] {
            let (message, request) = (message(0), Some(requests[index]));
            job.await_with(
                1,
                "MPI_Wait",
                sent[index],
                Act::Receive { message, request },
            );
        }
    }
    job.finish(false);
    assert_true_waits(&scratch.report(&[]), &job, 0.1);
}

/// Rank 0 is always three messages ahead, so that a slip by any number changes the waits.
fn stream(job: &mut Job, rounds: u64) {
    for _ in 0..rounds {
        let sent = [1, 2, 3].map(|factor| {
            job.work(0, "solve", factor * MS);
            job.send(0, 1)
        });
        sent.into_iter().for_each(|sent| job.receive(1, sent));
    }
}

#[test]
fn a_pause_that_cuts_through_messages_shifts_no_later_match() {
    for paused in [0, 1] {
        let scratch = Scratch::new();
        let mut job = job(&scratch, 2, 1);
        stream(&mut job, 10);
        job.set_paused(paused, true);
        stream(&mut job, 4);
        job.set_paused(paused, false);
        stream(&mut job, 10);
        job.finish(false);
        let report = scratch.report(&[]);
        assert_true_waits(&report, &job, 0.5);
        let matching = &report["mpi"]["matching"];
        assert_eq!(matching["messages"], 60);
        assert_eq!(
            matching[["unmatched_receives", "unmatched_sends"][paused as usize]],
            12
        );
        assert!(view(&scratch, "mpi").contains("without a counterpart"));
    }
}

#[test]
fn after_lost_events_a_rank_is_matched_no_more() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 1, 2);
    stream(&mut job, 10);
    let before_s = job.waited["late_sender"].0;
    job.set_paused(0, true);
    stream(&mut job, 1);
    job.set_paused(0, false);
    job.forget_skipped(0);
    stream(&mut job, 10);
    job.finish(false);
    let report = scratch.report(&[]);
    assert_near(
        number(&wait(&report, "late_sender")["seconds"]),
        before_s,
        0.1,
    );
    let expected = json!({"messages": 30, "unmatched_sends": 30, "unmatched_receives": 33,
        "incomplete_collectives": 0, "whole_run_traced": true});
    assert_eq!(report["mpi"]["matching"], expected);
}

#[test]
fn with_a_node_lost_nobody_else_is_blamed_for_its_delay() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 3, 2);
    for _ in 0..50 {
        job.step(|rank| (10 + u64::from(rank)) * MS);
    }
    job.finish(false);
    std::fs::remove_file(scratch.path(RUN).join("node-n00002.ergs")).unwrap();
    let report = scratch.report(&[]);
    let expected = json!({"messages": 150, "unmatched_sends": 50, "unmatched_receives": 50,
        "incomplete_collectives": 200, "whole_run_traced": true});
    assert_eq!(report["mpi"]["matching"], expected);
    let at_sums = wait(&report, "collective");
    assert!(number(&at_sums["seconds"]) < job.waited["collective"].0);
    assert_eq!(at_sums["places"][0]["causes"], json!([]));
}

#[test]
fn a_lost_node_hides_no_wait_between_the_other_ranks() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 2, 2);
    for _ in 0..100 {
        job.collective(Pattern::Barrier, None);
        job.work(1, "output", 2 * MS);
        job.hand_over(0, 1);
    }
    job.finish(false);
    std::fs::remove_file(scratch.path(RUN).join("node-n00001.ergs")).unwrap();
    let seconds = number(&wait(&scratch.report(&[]), "late_receiver")["seconds"]);
    assert_near(seconds, job.waited["late_receiver"].0, 6.0);
}

#[test]
fn the_root_of_a_gather_does_not_wait_for_a_member_that_gives_nothing() {
    let scratch = Scratch::new();
    let mut job = job(&scratch, 1, 3);
    job.work(1, "solve", 2 * MS);
    job.work(2, "output", 6 * MS);
    for (rank, sent_bytes, received_bytes) in [(0, 8, 16), (1, 8, 0), (2, 0, 0)] {
        let collective = Collective {
            pattern: Pattern::AllToOne,
            sequence: 0,
            members: 3,
            root: Some(0),
            sent_bytes,
            received_bytes,
        };
        let act = Act::Collective {
            collective,
            request: None,
        };
        job.call(rank, "MPI_Reduce", 3 * MS, act);
    }
    job.finish(false);
    let report = scratch.report(&[]);
    let place = &wait(&report, "collective")["places"][0];
    assert_near(number(&place["seconds"]), 0.002, 1.0);
    assert_eq!(place["causes"][0]["rank"], 1);
    assert!(report.warnings("clock_offset").is_empty());
}
