//! Shards of an export, which together must be the unsharded one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_formats::export::{Needs, WRITERS};

use crate::shards::{SHARDS, assert_refused, store_all, uneven_job};
use crate::support::{RUN, Scratch, succeed, text};

fn export(scratch: &Scratch, input: &str, format: &str, out: &str) -> Command {
    let mut command = scratch.ergscope();
    command.args(["export", input, "--to", format, "-o", out]);
    command
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let inner = files(&entry.path()).into_iter();
            found.extend(inner.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

#[test]
fn shards_that_run_at_once_fill_one_parquet_folder_with_the_same_files() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 5, 10);
    succeed(&mut export(&scratch, RUN, "parquet", "whole"));
    let whole = files(&scratch.path("whole"));
    assert!(whole.len() >= 4 * 5, "{:?}", whole.keys());
    let shard = |out: &str, shard: &str| {
        let mut command = export(&scratch, RUN, "parquet", out);
        command.args(["--shard", shard]);
        command
    };
    for (out, count) in [("two", 2), ("seven", 7)] {
        let start = |index| shard(out, &format!("{index}/{count}")).spawn().unwrap();
        for mut child in Vec::from_iter((0..count).map(start)) {
            assert!(child.wait().unwrap().success());
        }
        let files = files(&scratch.path(out)).into_iter();
        let (marks, tables): (BTreeMap<_, _>, _) =
            files.partition(|it| it.0.starts_with("_shards"));
        assert!(tables == whole, "{:?}", tables.keys());
        assert_eq!(marks.len(), count + 1);
    }

    let before = files(&scratch.path("two"));
    assert_refused(&mut shard("two", "1/2"), &["--force"]);
    for (out, flags) in [
        ("two", ["1/3", "--force"]),
        ("two", ["1/2", "--ranks=3"]),
        ("whole", ["1/2", "--force"]),
        (RUN, ["1/2", "--force"]),
    ] {
        assert_refused(shard(out, flags[0]).arg(flags[1]), &["something else"]);
    }
    succeed(shard("two", "1/2").arg("--force"));
    assert!(files(&scratch.path("two")) == before);
    succeed(export(&scratch, RUN, "parquet", "two").arg("--force"));
    assert!(files(&scratch.path("two")) == whole);
}

#[test]
fn a_profile_from_stored_shards_has_the_same_bytes() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 5, 60);
    store_all(&scratch, 3, &[]);
    assert_refused(
        &mut export(&scratch, SHARDS, "folded", "-"),
        &["--for-export"],
    );
    store_all(&scratch, 3, &["--for-export"]);
    assert_refused(
        scratch.ergscope().args(["report", SHARDS]),
        &["--for-export"],
    );
    for writer in WRITERS {
        let output = |input| export(&scratch, input, writer.name, "-");
        if writer.needs != Needs::Totals {
            assert_refused(
                &mut export(&scratch, SHARDS, writer.name, "out"),
                &["no events"],
            );
            continue;
        }
        let [whole, merged] = [RUN, SHARDS].map(|input| succeed(&mut output(input)).stdout);
        assert!(!whole.is_empty() && whole == merged, "{}", writer.name);
    }
}

#[test]
fn the_stacks_of_each_shard_add_up() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 3, 10);
    let sums = |shards: &[&str]| {
        let mut sums = BTreeMap::<String, i64>::new();
        for shard in shards {
            let output = succeed(export(&scratch, RUN, "folded", "-").args(["--shard", shard]));
            assert_eq!(text(&output.stderr).contains("one_shard"), shards.len() > 1);
            for line in text(&output.stdout).lines() {
                let (stack, ns) = line.rsplit_once(' ').unwrap();
                *sums.entry(stack.into()).or_default() += ns.parse::<i64>().unwrap();
            }
        }
        sums
    };
    let (whole, added) = (sums(&["0/1"]), sums(&["0/2", "1/2"]));
    assert!(whole.len() > 5 && whole.keys().eq(added.keys()));
    // Each line is rounded to a nanosecond.
    assert!(
        whole
            .values()
            .zip(added.values())
            .all(|(a, b)| (a - b).abs() <= 1)
    );
}
