//! What `report` costs in shards, beside the unsharded report on the same run.

use std::fs;
use std::path::Path;

use crate::cost::{Cost, Table};
use crate::support::Scratch;

const SHARDS: usize = 8;

/// The shards run in turn, so the slowest stands for all at once on as many machines.
pub fn rows(run: &Path, view: &str, table: &mut Table) {
    let scratch = Scratch::new();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let shards = (0..SHARDS).map(|index| {
        let (mut command, shard) = (scratch.ergscope(), format!("--shard={index}/{SHARDS}"));
        command.args(["report", &shard, "-o"]).arg(folder.path());
        Cost::least(command.arg(run)).seconds
    });
    let slowest_s = shards.fold(0.0, f64::max);
    table.row(
        &format!("  the slowest of {SHARDS} shards"),
        slowest_s,
        " s",
        None,
    );
    let merge = Cost::least(scratch.ergscope().args(["report", view]).arg(folder.path()));
    table.row("  their merge", merge.seconds, " s", None);
    table.row("    peak memory", merge.megabytes, " MB", None);
    table.row(
        "  their size over the run's",
        bytes(folder.path()) / bytes(run),
        "×",
        None,
    );
}

fn bytes(folder: &Path) -> f64 {
    let files = fs::read_dir(folder).unwrap();
    files
        .map(|file| file.unwrap().metadata().unwrap().len() as f64)
        .sum()
}
