//! A job that ends badly leaves a run that says where.

use crate::{each_mpi, sent};

#[test]
fn the_rank_that_aborts_dies_or_exits_is_named() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "messages.c", &[]);
        for (scenario, words) in [
            ("aborts", "rank 1 called MPI_Abort with code 7"),
            ("exits", "rank 1 ended without MPI_Finalize"),
            ("dies", "1 died before MPI_Finalize"),
        ] {
            let mut command = mpi.run(scratch, &[], 2);
            command.arg(&program).arg(scenario).output().unwrap();
            let report = scratch.report(&[]);
            report.assert_warns("incomplete", &[words]);
            assert!(
                !report
                    .warnings("incomplete")
                    .concat()
                    .contains("rank 0 first")
            );
            assert_eq!(report["run"]["complete"], false);
            assert_eq!(sent(&report), [2, 8]);
        }
    });
}
