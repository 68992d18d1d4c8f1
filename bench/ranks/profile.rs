//! `report` on profiles of 10,000 and 100,000 ranks, beside only reading and decompressing them.

use std::fs;
use std::path::Path;

use crate::cluster::{Cluster, PATHS, RANKS_A_NODE};
use crate::cost::{Cost, Table};
use crate::node_file::MS;
use crate::support::Scratch;

const HEADER_BYTES: usize = 24;

/// Reads each file whole and decompresses its frames, with no checksum and no decoding.
pub fn floor(run: &Path) {
    let mut decompressor = zstd::bulk::Decompressor::new().unwrap();
    let mut content = Vec::with_capacity(32 << 20);
    for file in ergscope_store::Folder::open(run)
        .unwrap()
        .node_files()
        .unwrap()
    {
        let bytes = fs::read(file).unwrap();
        let mut rest = &bytes[..];
        while let Some((header, more)) = rest.split_at_checked(HEADER_BYTES) {
            let length = u32::from_le_bytes(header[8..12].try_into().unwrap());
            let stored;
            (stored, rest) = more.split_at(length as usize);
            decompressor
                .decompress_to_buffer(stored, &mut content)
                .unwrap();
        }
    }
}

/// `most` is the larger run's ranks.
pub fn rows(most: u32, table: &mut Table) {
    let mut seconds = Vec::new();
    for ranks in [most / 10, most] {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (run, nodes) = (folder.path(), (ranks / RANKS_A_NODE) as usize);
        let cluster = Cluster {
            nodes,
            length_ns: 1000 * MS,
            laggard: (ranks / 3, 42),
        };
        cluster.write(run);
        let scratch = Scratch::new();
        let mut floor = scratch.command(std::env::current_exe().unwrap());
        let floor = Cost::least(floor.arg("floor").arg(run));
        let what = format!("{ranks} ranks, {nodes} nodes, {PATHS} paths");
        table.row(
            &format!("{what}: read and decompress"),
            floor.seconds,
            " s",
            None,
        );
        for form in ["--view=summary", "--json"] {
            let report = Cost::least(scratch.ergscope().args(["report", form]).arg(run));
            let target = |limit| Some(limit).filter(|_| ranks == most);
            table.row(&format!("  report {form}"), report.seconds, " s", None);
            table.row(
                "    over reading",
                report.seconds / floor.seconds,
                "×",
                target(3.0),
            );
            table.row("    peak memory", report.megabytes, " MB", target(1000.0));
            table.row(
                "    CPU time over reading",
                report.cpu_s / floor.cpu_s,
                "×",
                None,
            );
            seconds.push(report.seconds);
        }
        crate::shards::rows(run, "--view=summary", table);
    }
    table.row(
        "ten times the ranks",
        seconds[2] / seconds[0],
        "×",
        Some(11.0),
    );
}
