//! Waits that are planted in real programs.

use serde_json::{Value, json};

use crate::installed::each_mpi;
use crate::support::{RUN, Report, assert_near, number, sensor, succeed, text};

/// The waiting of one kind inside the region `exchange`.
#[track_caller]
fn in_exchange<'a>(report: &'a Report, kind: &str) -> &'a Value {
    let mut waits = report["mpi"]["waits"].as_array().unwrap().iter();
    let wait = waits.find(|wait| wait["kind"] == kind);
    let places = wait.and_then(|wait| wait["places"].as_array());
    let place = places.and_then(|all| all.iter().find(|place| place["path"][1] == "exchange"));
    place.unwrap_or_else(|| panic!("no {kind} in {:#}", report["mpi"]["waits"]))
}

#[test]
fn a_waiting_rank_does_not_get_the_joules_of_one_outside_regions() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "waits.c", &[]);
        let _sensor = sensor::plant(&scratch.path("sys"));
        let mut run = scratch.run(&["--sysfs", "sys"]);
        // As on a job's other nodes, the launcher is a task of the batch system, and no third rank.
        run.args(["env", "SLURM_STEP_ID=0", "SLURM_PROCID=7"]);
        succeed(mpi.launch(&mut run, 2).arg(&program).arg("unannotated"));
        for narrowing in [&[][..], &["--ranks", "0"]] {
            let report = scratch.report(narrowing);
            let (call, seconds) = (report.region("MPI_Recv"), report.seconds("MPI_Recv"));
            let (share_j, high_j) = (
                seconds * sensor::WATTS / 2.0,
                number(&call["energy_high_j"]),
            );
            assert!(
                (number(&call["energy_low_j"])..high_j).contains(&share_j),
                "{call:#}"
            );
            let found = number(&call["energy_j"]) / share_j;
            assert!((0.75..1.4).contains(&found), "{call:#}");
            let mut functions = report["mpi"]["functions"].as_array().unwrap().iter();
            let function = functions.find(|it| it["name"] == "MPI_Recv").unwrap();
            for key in ["energy_j", "energy_low_j", "energy_high_j", "energy_method"] {
                assert_eq!(function[key], call[key], "{key}");
            }
        }
    });
}

#[test]
fn planted_waits_are_found_with_their_causes() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "waits.c", &[]);
        for (scenario, ranks, kind, function) in [
            ("late_sender", 2, "late_sender", "MPI_Recv"),
            ("after_mishaps", 2, "late_sender", "MPI_Recv"),
            ("late_neighbour", 2, "late_sender", "MPI_Waitall"),
            ("late_receiver", 2, "late_receiver", "MPI_Ssend"),
            ("collective", 4, "collective", "MPI_Allreduce"),
        ] {
            let output = succeed(mpi.run(scratch, &[], ranks).arg(&program).arg(scenario));
            let planted_s = text(&output.stdout)
                .lines()
                .map(|it| it.parse::<f64>().unwrap())
                .sum();
            let report = scratch.report(&[]);
            let place = in_exchange(&report, kind);
            println!("{scenario}: {} s of {planted_s} s", place["seconds"]);
            assert_near(number(&place["seconds"]), planted_s, 5.0);
            assert_eq!(place["path"], json!(["main", "exchange", function]));
            assert_eq!(place["energy_j"], Value::Null);
            let cause = &place["causes"][0];
            assert_eq!(cause["path"], json!(["main", "assemble"]), "{place:#}");
            assert_eq!(cause["rank"], ranks - 1);
            for field in [
                "unmatched_sends",
                "unmatched_receives",
                "incomplete_collectives",
            ] {
                assert_eq!(report["mpi"]["matching"][field], 0, "{field}");
            }
        }
    });
}

#[test]
fn a_profile_says_that_wait_states_need_a_trace() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "waits.c", &[]);
        let mut run = mpi.run(scratch, &["--mode", "profile"], 2);
        succeed(run.arg(program).arg("late_sender"));
        let report = scratch.report(&[]);
        assert!(report["mpi"]["messages"] == 6 && report["mpi"]["waits"].is_null());
        let view = succeed(scratch.ergscope().args(["report", RUN, "--view", "mpi"]));
        assert!(text(&view.stdout).contains("Wait states need a trace"));
    });
}
