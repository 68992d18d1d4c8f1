//! Shards of a report, which must merge to the very bytes of the unsharded one.

use std::fs;
use std::process::Command;

use ergscope_model::mpi::{Flow, MpiFact, Route, Traffic, Volume};
use ergscope_model::{Fact, Kind, NameId, PathId, Scope};
use ergscope_store::Folder;

use crate::cluster::Cluster;
use crate::job::{Job, Skew};
use crate::node_file::{MS, NodeFile};
use crate::support::{RUN, Report, Scratch, assert_near, number, repository, succeed, text};
use crate::waits::assert_true_waits;

pub const SHARDS: &str = "shards";

fn report(scratch: &Scratch, input: &str) -> Command {
    let mut command = scratch.ergscope();
    command.args(["report", input]);
    command
}

fn store(scratch: &Scratch, shard: &str, folder: &str) -> Command {
    let mut command = report(scratch, RUN);
    command.args(["--shard", shard, "-o", folder]);
    command
}

pub fn store_all(scratch: &Scratch, count: u32, flags: &[&str]) {
    let _ = fs::remove_dir_all(scratch.path(SHARDS));
    for index in (0..count).rev() {
        succeed(store(scratch, &format!("{index}/{count}"), SHARDS).args(flags));
    }
}

/// Gives the report.
#[track_caller]
fn assert_merges(scratch: &Scratch, counts: &[u32], flags: &[&str]) -> Report {
    let whole = text(&succeed(report(scratch, RUN).arg("--json").args(flags)).stdout);
    for &count in counts {
        store_all(scratch, count, flags);
        let merged = text(&succeed(report(scratch, SHARDS).arg("--json")).stdout);
        let difference = whole.lines().zip(merged.lines()).find(|(a, b)| a != b);
        assert_eq!(
            (difference, merged.len()),
            (None, whole.len()),
            "{count} shards, {flags:?}"
        );
    }
    Report(serde_json::from_str(&whole).unwrap())
}

#[track_caller]
pub fn assert_refused(command: &mut Command, words: &[&str]) {
    let output = command.output().unwrap();
    let message = text(&output.stderr);
    assert_eq!(
        (output.status.code(), &*text(&output.stdout)),
        (Some(2), ""),
        "{message}"
    );
    assert!(
        words.iter().all(|word| message.contains(word)),
        "no {words:?} in {message}"
    );
}

/// Its clocks are off, and its nodes do not meet their call paths in one order.
pub fn uneven_job(scratch: &Scratch, nodes: usize, steps: usize) -> Job {
    let skew = |node: usize| Skew {
        offset_ns: (node as i64 % 3 - 1) * 7_000_000,
        drift_ppm: node as f64 * 3.0,
        turn_ns: None,
    };
    let mut job = Job::new(
        &scratch.path(RUN),
        &Vec::from_iter((0..nodes).map(skew)),
        2,
        1,
    );
    for rank in job.ranks() {
        job.work(
            rank,
            ["output", "solve", "assemble"][rank as usize / 2 % 3],
            MS,
        );
    }
    job.hand_over(1, 2);
    for _ in 0..steps {
        job.step(|rank| if rank == 3 { 30 * MS } else { 10 * MS });
    }
    job.finish(true);
    job
}

fn cluster(scratch: &Scratch, nodes: usize, length_ns: u64) {
    let laggard = (11, 5);
    Cluster {
        nodes,
        length_ns,
        laggard,
    }
    .write(&scratch.path(RUN));
}

#[test]
fn waits_between_nodes_of_different_shards_are_found() {
    let scratch = Scratch::new();
    let job = uneven_job(&scratch, 5, 120);
    let report = assert_merges(&scratch, &[1, 2, 5, 7], &[]);
    assert_true_waits(&report, &job, 1.0);
    assert_eq!(report["mpi"]["imbalances"][0]["region"], "assemble");
    assert_eq!(report["mpi"]["matching"]["messages"], 1201);

    // Each of these selects nothing in some shard.
    for flags in [
        ["--ranks", "2-4"],
        ["--region", "output"],
        ["--since", "1.5s"],
    ] {
        assert_merges(&scratch, &[5], &flags);
        let view = |command: &mut Command| succeed(command.args(["--view", "mpi"])).stdout;
        let whole = view(self::report(&scratch, RUN).args(flags));
        assert_eq!(
            text(&view(&mut self::report(&scratch, SHARDS))),
            text(&whole)
        );
    }
}

#[test]
fn a_sample_of_fits_has_the_same_nodes_and_intervals() {
    let scratch = Scratch::new();
    cluster(&scratch, 70, 30 * MS);
    let report = assert_merges(&scratch, &[3], &[]);
    report.assert_warns("nodes_sampled", &["of the 70 nodes"]);
    let main = report.region("main");
    assert!(number(&main["energy_low_j"]) < number(&main["energy_high_j"]));
    let narrowed = assert_merges(&scratch, &[2], &["--ranks", "16-559", "--until", "4ms"]);
    assert_eq!(narrowed["run"]["ranks"], 544);
}

#[test]
fn nodes_that_are_new_to_a_shard_but_not_to_the_run_are_not_counted_as_fitted() {
    let (scratch, nodes) = (Scratch::new(), 120);
    let mut job = Job::new(&scratch.path(RUN), &vec![Skew::default(); nodes], 1, 1);
    job.step(|rank| (50 + u64::from(rank % 7)) * MS);
    // More kinds of node than are fitted, with some in each shard.
    (0..nodes).for_each(|node| job.add_name(node, &format!("io_{}", node % 70)));
    job.finish(true);
    let report = assert_merges(&scratch, &[2, 7], &[]);
    report.assert_warns("nodes_sampled", &["fitted on 56 of the 120"]);
}

#[test]
fn bytes_between_ranks_and_their_endings_add_up_across_shards() {
    const RANKS_A_NODE: u32 = 30;
    let (scratch, size) = (Scratch::new(), 3 * RANKS_A_NODE);
    let folder = crate::node_file::folder(&scratch.path(RUN));
    for node in 0..3 {
        let (mut file, mut traffic) = (NodeFile::new(&folder, node, MS, 0), Traffic::default());
        file.names([(Kind::Mpi, ["MPI_Send", "MPI_Isend"][node % 2])].into_iter());
        let path = traffic.paths.child(PathId::ROOT, NameId(0));
        for process in 0..RANKS_A_NODE {
            let rank = node as u32 * RANKS_A_NODE + process;
            file.add_rank(rank);
            file.writer.fact(&Fact::Mpi(MpiFact::Started {
                process,
                rank,
                size,
            }));
            file.writer.fact(&Fact::Mpi(match rank {
                5 | 65 => MpiFact::Aborted { process, code: 3 },
                _ => MpiFact::Finalized { process },
            }));
            let (flow, size_bits, peer) = (Flow::Sent, 8, Some(rank / 2));
            let route = Route {
                process,
                path,
                flow,
                size_bits,
                peer,
            };
            let (time_ns, count, bytes) = (2 * MS, 1, 128 + u64::from(rank));
            traffic.list.push(Volume {
                route,
                time_ns,
                count,
                bytes,
            });
        }
        let frame = file.packer.traffic(&traffic).unwrap();
        file.writer.append(&frame).unwrap();
        file.close(10 * MS);
    }
    let report = assert_merges(&scratch, &[2], &[]);
    report.assert_warns("incomplete", &["ranks 5,65 called MPI_Abort with code 3"]);
    let mpi = &report["mpi"];
    assert_eq!(mpi["messages"], size);
    assert_eq!(mpi["bytes"], (128..128 + size).sum::<u32>());
    // The first nodes have finer blocks of ranks than the run.
    let mut matrix = [[0; 23]; 23];
    (0..size as usize).for_each(|rank| matrix[rank / 4][rank / 8] += 128 + rank);
    assert_eq!(mpi["matrix"]["bytes"], serde_json::json!(matrix));
}

#[test]
fn the_files_of_one_host_stay_in_one_shard() {
    let scratch = Scratch::new();
    cluster(&scratch, 2, 20 * MS);
    let file = |name: &str| scratch.path(RUN).join(format!("node-{name}.ergs"));
    fs::copy(file("n00000"), file("n00000.2")).unwrap();
    let report = assert_merges(&scratch, &[3], &[]);
    report.assert_warns("sensor_duplicate", &["n00000"]);

    fs::rename(file("n00000.2"), file("renamed")).unwrap();
    store_all(&scratch, 3, &[]);
    assert_refused(
        &mut self::report(&scratch, SHARDS),
        &["\"n00000\"", "twice"],
    );
}

#[test]
fn a_damaged_node_and_one_that_breaks_off_are_told_of_after_the_merge() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 3, 10);
    let folder = Folder::open(&scratch.path(RUN)).unwrap();
    let mut bytes = fs::read(folder.node_file("n00001")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(folder.node_file("n00001"), bytes).unwrap();
    let mut killed = NodeFile::new(&folder, 3, 100 * MS, 0);
    killed.add_sensor("package-0", Scope::Package);
    killed.add_rank(6);
    killed.anchor(200 * MS);
    killed.writer.flush().unwrap();
    let report = assert_merges(&scratch, &[2], &[]);
    report.assert_warns("damaged_input", &["node-n00001"]);
    report.assert_warns("incomplete", &["n00003 breaks off"]);
}

/// Of a real run with kernels, counters, samples and joules.
#[test]
fn a_node_that_is_there_twice_doubles_every_sum() {
    let scratch = Scratch::new();
    let example = repository("examples/h100-training.erg");
    let once = Report::of(report(&scratch, example.to_str().unwrap()).arg("--json"));
    let folder = crate::node_file::folder(&scratch.path(RUN));
    for host in ["a", "b"] {
        fs::copy(example.join("node-gpu-node.ergs"), folder.node_file(host)).unwrap();
        let mut writer = ergscope_store::Writer::reopen(&folder.node_file(host)).unwrap();
        writer.fact(&Fact::Node { host: host.into() });
        writer.flush().unwrap();
    }
    let twice = assert_merges(&scratch, &[2], &[]);
    let mut compared = 0;
    for (list, fields) in [
        (
            "/regions",
            &["visits", "inclusive_s", "energy_j", "energy_high_j"][..],
        ),
        (
            "/gpu/kernels",
            &["calls", "total_s", "energy_j", "energy_low_j"],
        ),
        ("/gpu/copies", &["calls", "bytes"]),
        ("/samples", &["self_s", "total_s"]),
    ] {
        let [once, twice] =
            [&once, &twice].map(|it| it.0.pointer(list).unwrap().as_array().unwrap());
        assert_eq!(once.len(), twice.len(), "{list}");
        for (once, twice) in once.iter().zip(twice) {
            for &field in fields.iter().filter(|&&it| once[it].as_f64() > Some(0.0)) {
                assert_near(number(&twice[field]), 2.0 * number(&once[field]), 1e-4);
                compared += 1;
            }
        }
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn a_shard_by_itself_says_that_it_is_one() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 3, 10);
    let shards = ["0/4", "1/4", "2/4", "3/4"].map(|it| scratch.report(&["--shard", it]));
    let whole = scratch.report(&[]);
    for figure in ["/run/events", "/energy/total_j"] {
        let parts = shards
            .iter()
            .filter_map(|it| it.0.pointer(figure)?.as_f64());
        assert_near(parts.sum(), number(whole.0.pointer(figure).unwrap()), 1e-9);
    }
    shards[1].assert_warns("one_shard", &["1 of the run's 3 nodes"]);
    assert_eq!(
        shards[1]["energy"]["domains"][0]["name"],
        "n00001/package-0"
    );
    assert_eq!(shards[1]["mpi"]["waits"].get(0), None);
    assert_eq!(shards[1]["run"]["complete"], true);
}

#[test]
fn a_launcher_numbers_the_shards_and_their_files_may_be_renamed() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 3, 10);
    for rank in ["0", "1"] {
        let step = [
            ("SLURM_STEP_ID", "0"),
            ("SLURM_PROCID", rank),
            ("SLURM_STEP_NUM_TASKS", "2"),
        ];
        succeed(store(&scratch, "auto", SHARDS).envs(step));
        let file = format!("{SHARDS}/shard-{rank}-of-2.ergshard");
        fs::rename(scratch.path(&file), scratch.path(rank)).unwrap();
    }
    let whole = scratch.report(&[]);
    fs::remove_dir_all(scratch.path(RUN)).unwrap();
    assert_eq!(
        Report::of(report(&scratch, "1").args(["0", "--json"])).0,
        whole.0
    );
}

#[test]
fn shards_that_do_not_make_a_whole_are_refused() {
    let scratch = Scratch::new();
    uneven_job(&scratch, 3, 10);
    let merge = |folder: &str| report(&scratch, folder);
    for (shard, words) in [
        ("3/3", "0/3 to 2/3"),
        ("0/0", "1 to"),
        ("2", "I/N"),
        ("auto", "launcher"),
    ] {
        assert_refused(&mut store(&scratch, shard, SHARDS), &[words]);
    }
    succeed(&mut store(&scratch, "1/3", SHARDS));
    assert_refused(&mut merge(SHARDS), &["lacks 0/3, 2/3"]);
    assert_refused(&mut store(&scratch, "0/2", SHARDS), &["another number"]);
    assert_refused(
        store(&scratch, "1/3", SHARDS).args(["--ranks", "1"]),
        &["other flags"],
    );

    store_all(&scratch, 2, &[]);
    let (first, second) = (
        "shards/shard-0-of-2.ergshard",
        "shards/shard-1-of-2.ergshard",
    );
    assert_refused(merge(SHARDS).arg(first), &["both shard 0/2"]);
    assert_refused(merge(SHARDS).arg(RUN), &["alone"]);
    assert_refused(
        merge(SHARDS).args(["--region", "solve"]),
        &["cannot be narrowed"],
    );
    assert_refused(
        merge(SHARDS).args(["--shard", "0/2"]),
        &["leave out --shard"],
    );

    let sound = fs::read(scratch.path(second)).unwrap();
    let flipped = |at: usize| {
        let mut bytes = sound.clone();
        bytes[at] ^= 1;
        bytes
    };
    let places = (0..sound.len())
        .step_by(sound.len() / 12)
        .chain([60, 150, sound.len() - 1]);
    for bytes in places.flat_map(|at| [sound[..at].to_vec(), flipped(at)]) {
        fs::write(scratch.path(second), bytes).unwrap();
        assert_refused(&mut merge(SHARDS), &[second, "damaged"]);
    }
    succeed(&mut store(&scratch, "1/2", SHARDS));
    assert_eq!(fs::read(scratch.path(second)).unwrap().len(), sound.len());

    fs::remove_dir_all(scratch.path(RUN)).unwrap();
    uneven_job(&scratch, 3, 10);
    assert_refused(&mut store(&scratch, "1/2", SHARDS), &["another run"]);
    succeed(&mut store(&scratch, "1/2", "later"));
    assert_refused(merge("later").arg(first), &["another run"]);
    assert_eq!(fs::read_dir(scratch.path(SHARDS)).unwrap().count(), 2);
}
