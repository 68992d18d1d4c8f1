//! Point-to-point counts and bytes are exact.

use ergscope_model::mpi::Act;

use crate::support::{RUN, succeed, text};
use crate::trace::{assert_matched, exchanges};
use crate::{each_mpi, function, pairs, received, sent};

#[test]
fn every_way_to_send_and_receive_is_counted_once_in_both_modes() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &[]);
        let report = mpi.measure(scratch, 3, &program, "all");
        report.assert_clean();
        assert_matched(scratch);
        assert_eq!(report["run"]["ranks"], 3);
        assert_eq!(report.region("MPI_Send")["kind"], "mpi");
        assert_eq!(report.path("main/MPI_Comm_rank")["visits"], 3);
        // A callback of the program's that MPI_Finalize runs.
        assert_eq!(report.path("main/MPI_Finalize/MPI_Sendrecv")["visits"], 3);
        for (region, expected) in [
            ("blocking", [6, 400 + 120 + 3 * 8]),
            ("waits", [480, 480 * 16]),
            ("persistent", [15, 15 * 64]),
            ("matched", [6, 3 * 44]),
            ("cancelled", [3, 12]),
            ("reversed", [1, 36]),
            ("MPI_Finalize", [3, 3 * 44]),
        ] {
            let part = scratch.report(&["--region", region]);
            assert_eq!([sent(&part), received(&part)], [expected; 2], "{region}");
        }
        // Only the send that was too long for its receiver has gone out.
        assert_eq!(sent(&scratch.report(&["--region", "errors"])), [1, 8]);
        let backwards = scratch.report(&["--region", "reversed"]);
        assert_eq!(pairs(&backwards), [[0, 2, 1, 36, 0]]);
        assert_eq!(sent(&report), [515, 9504]);
        assert_eq!(function(&report, "MPI_Startall"), [15, 960, 0]);
        assert_eq!(function(&report, "MPI_Ssend"), [1, 120, 0]);
        let alone = scratch.report(&["--ranks", "1"]);
        assert_eq!(pairs(&alone), [[1, 2, 170, 2980, 0]]);
        let sizes = report["mpi"]["sizes"].as_array().unwrap().iter();
        let sizes = sizes.map(|row| {
            format!(
                "{}-{}: {}",
                row["min_bytes"], row["max_bytes"], row["messages"]
            )
        });
        assert_eq!(
            Vec::from_iter(sizes).join(", "),
            "0-0: 1, 4-7: 3, 8-15: 4, 16-31: 486, 32-63: 4, 64-127: 16, 256-511: 1"
        );

        let view = |flags: &[&str]| {
            let mut command = scratch.ergscope();
            text(&succeed(command.args(["report", RUN, "--view", "mpi"]).args(flags)).stdout)
        };
        for expected in ["515 messages", "16 B to under 32 B", "0 → 1", "(across)"] {
            assert!(view(&[]).contains(expected), "{}", view(&[]));
        }
        for line in [
            "pair,,170,,,,,,,,2980,,,1,2",
            "message_size,,1,,,,,,,,400,256,511,,",
        ] {
            assert!(view(&["--csv"]).lines().any(|it| it == line), "{line}");
        }

        succeed(
            mpi.run(scratch, &["--mode", "profile"], 3)
                .arg(&program)
                .arg("all"),
        );
        let profile = scratch.report(&[]);
        for field in [
            "messages",
            "bytes",
            "received_messages",
            "sizes",
            "pairs",
            "matrix",
        ] {
            assert_eq!(profile["mpi"][field], report["mpi"][field], "{field}");
        }
        assert_eq!(exchanges(scratch), []);
    });
}

#[test]
fn the_calls_of_mpi_4_are_counted() {
    each_mpi(|mpi, scratch| {
        if mpi.is_open_mpi {
            return;
        }
        let program = mpi.compile(scratch, "messages.c", &[]);
        let report = mpi.measure(scratch, 2, &program, "newer");
        assert_matched(scratch);
        assert_eq!(function(&report, "MPI_Sendrecv_c"), [2, 24, 24]);
        assert_eq!(function(&report, "MPI_Isendrecv"), [2, 40, 0]);
        assert_eq!(function(&report, "MPI_Startall"), [2, 256, 0]);
        assert_eq!(function(&report, "MPI_Start"), [6, 48, 48]);
        assert_eq!([sent(&report), received(&report)], [[6, 320], [6, 280]]);
        report.assert_warns("not_measured", &["MPI_Isendrecv"]);

        for scenario in ["session", "session_then_init"] {
            let report = mpi.measure(scratch, 2, &program, scenario);
            report.assert_clean();
            assert_matched(scratch);
            assert_eq!(pairs(&report), [[0, 1, 1, 16, 0], [1, 0, 1, 16, 0]]);
        }
    });
}

#[test]
fn threads_can_call_at_once() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &[]);
        let report = mpi.measure(scratch, 2, &program, "threads");
        report.assert_clean();
        assert_eq!(assert_matched(scratch), 7);
        let (across, own) = ([75, 600, 0], [6000, 24_000, 0]);
        let counts = pairs(&report).into_iter().map(|[_, _, a, b, c]| [a, b, c]);
        assert_eq!(Vec::from_iter(counts), [own, across, across, own]);
        assert_eq!(received(&report), sent(&report));

        let report = mpi.measure(scratch, 2, &program, "threads_free");
        report.assert_clean();
        assert_eq!(function(&report, "MPI_Sendrecv"), [1, 24, 0]);

        let report = mpi.measure(scratch, 1, &program, "threads_free_null");
        assert_eq!(report.visits("MPI_Type_free"), 1);
    });
}

#[test]
fn messages_in_a_pause_are_left_out_but_keep_their_place_in_the_trace() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &[]);
        assert_eq!(sent(&mpi.measure(scratch, 2, &program, "paused")), [4, 24]);
        let of_first = exchanges(scratch).into_iter().filter(|it| it.0 == 0);
        let sends = of_first.filter_map(|(_, exchange)| match exchange.act {
            Act::Send { .. } => Some(1),
            Act::Skipped {
                sent: true, count, ..
            } => Some(count),
            _ => None,
        });
        assert_eq!(Vec::from_iter(sends), [1, 3, 1]);
    });
}
