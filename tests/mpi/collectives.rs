//! Collectives, communicators, windows and files.

use crate::trace::assert_matched;
use crate::{each_mpi, function, pairs, sent};

#[test]
fn each_rank_counts_the_bytes_in_its_buffers() {
    each_mpi(|mpi, scratch| {
        let program = mpi.compile(scratch, "collectives.c", &[]);
        let report = mpi.measure(scratch, 3, &program, "collectives");
        assert_matched(scratch);
        // What MPI sends to bring them about is none of the program's messages.
        assert_eq!(sent(&report), [0, 0]);
        for (name, given, taken) in [
            ("Barrier", 0, 0),
            ("Bcast", 40, 80),
            ("Reduce", 60, 20),
            ("Allreduce", 24, 24),
            ("Scan", 12, 12),
            ("Exscan", 12, 8),
            ("Gather", 24, 24),
            ("Gatherv", 24, 24),
            ("Scatter", 48, 48),
            ("Scatterv", 24, 24),
            ("Allgather", 12, 36),
            ("Allgatherv", 24, 72),
            ("Alltoall", 72, 72),
            ("Alltoallv", 72, 72),
            ("Alltoallw", 51, 51),
            ("Reduce_scatter", 72, 24),
            ("Reduce_scatter_block", 72, 24),
            ("Iallreduce", 84, 84),
            ("Neighbor_alltoall", 48, 48),
            ("Neighbor_allgather", 12, 16),
            ("Neighbor_alltoallv", 24, 24),
        ] {
            let name = format!("MPI_{name}");
            assert_eq!(function(&report, &name), [3, given, taken], "{name}");
        }

        let report = mpi.measure(scratch, 3, &program, "communicators");
        // The world, a freed copy, the seven in `made`, the one between the halves, and
        // MPI_COMM_SELF on each rank.
        assert_eq!(assert_matched(scratch), 1 + 1 + 7 + 1 + 3);
        assert_eq!(pairs(&report), [[0, 2, 1, 12, 0]]);
        assert_eq!(function(&report, "MPI_Bcast"), [3, 20, 20]);

        let report = mpi.measure(scratch, 3, &program, "windows");
        assert_matched(scratch);
        assert_eq!(function(&report, "MPI_Put"), [2, 40, 0]);
        assert_eq!(function(&report, "MPI_Get"), [1, 0, 24]);
        assert_eq!(function(&report, "MPI_Accumulate"), [1, 12, 0]);
        assert_eq!(function(&report, "MPI_Get_accumulate"), [1, 0, 8]);
        assert_eq!(function(&report, "MPI_Fetch_and_op"), [2, 4, 8]);
        assert_eq!(pairs(&report), [[0, 1, 0, 0, 24], [0, 2, 0, 0, 72]]);

        let report = mpi.measure(scratch, 3, &program, "files");
        assert_matched(scratch);
        assert_eq!(function(&report, "MPI_File_write_at_all"), [3, 1200, 0]);
        assert_eq!(function(&report, "MPI_Wait"), [3, 120, 0]);
        assert_eq!(function(&report, "MPI_File_read_at"), [3, 0, 60]);
        // MPI-IO calls MPI itself, which is not the program's doing.
        assert_eq!(report.visits("MPI_Barrier"), 3);
        assert_eq!(report["mpi"]["functions"].as_array().unwrap().len(), 12);
    });
}
