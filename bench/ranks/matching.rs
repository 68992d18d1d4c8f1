//! `report` on a trace of 64 ranks on 8 nodes with clocks that are off, at ten times the events.

use crate::cost::{Cost, Table};
use crate::job::{Job, Skew};
use crate::node_file::MS;
use crate::support::Scratch;

const RANKS_A_NODE: u32 = 8;

/// `most` is the larger run's messages. It has as many calls of a collective.
pub fn rows(most: u64, table: &mut Table) {
    let skew = |node: i32| Skew {
        offset_ns: i64::from(node * 7 % 5) * MS as i64,
        drift_ppm: f64::from(node * 3 % 8) * 5.0,
        turn_ns: None,
    };
    let skews: Vec<_> = (0..8).map(skew).collect();
    let [small, large] = [most / 10, most].map(|messages| {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut job = Job::new(folder.path(), &skews, RANKS_A_NODE, 1);
        for _ in 0..messages / job.ranks().len() as u64 {
            let slow = job.dice.u32(job.ranks());
            job.step(|rank| if rank == slow { MS / 5 } else { MS / 10 });
        }
        job.finish(true);
        let scratch = Scratch::new();
        let cost = Cost::least(
            scratch
                .ergscope()
                .args(["report", "--view=mpi"])
                .arg(folder.path()),
        );
        let what = format!("{messages} messages and as many calls of a collective");
        table.row(&what, cost.seconds, " s", None);
        table.row("  peak memory", cost.megabytes, " MB", None);
        crate::shards::rows(folder.path(), "--view=mpi", table);
        cost
    });
    table.row(
        "ten times the events",
        large.seconds / small.seconds,
        "×",
        Some(11.0),
    );
    table.row(
        "  memory",
        large.megabytes / small.megabytes,
        "×",
        Some(2.0),
    );
}
