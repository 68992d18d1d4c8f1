//! What fuzzing found: well-formed inputs whose values no tool would write.

use std::io;
use std::path::PathBuf;

use ergscope_analysis::{Analyser, Selection, ShardWriter};
use ergscope_model::{Fact, Reading};
use ergscope_store::{Folder, Frame, Packer, Reader, Writer};

use crate::made_up;
use crate::support::*;

/// A made-up run of one node, to which anything can be appended.
pub struct Tampered {
    pub scratch: Scratch,
    pub file: PathBuf,
}

impl Tampered {
    pub fn new(is_trace: bool) -> Self {
        let scratch = Scratch::new();
        made_up::gpu(&scratch.path(RUN), is_trace);
        let file = node_files(&scratch).remove(0);
        Self { scratch, file }
    }

    pub fn append(&self, pack: impl FnOnce(&mut Packer) -> io::Result<Frame>) {
        let frame = pack(&mut Packer::new().unwrap()).unwrap();
        Writer::reopen(&self.file).unwrap().append(&frame).unwrap();
    }
}

fn node_files(scratch: &Scratch) -> Vec<PathBuf> {
    Folder::open(&scratch.path(RUN))
        .unwrap()
        .node_files()
        .unwrap()
}

/// The sums of a run's nodes, as they are behind a shard's checksum.
fn shard(files: &[PathBuf]) -> Vec<u8> {
    let (selection, mut sums) = (Selection::default(), Vec::new());
    let mut writer = ShardWriter::new(&selection, 0, files.len(), &mut sums);
    for file in files {
        let mut node = Reader::open(file).unwrap();
        writer.add(&mut node).unwrap().unwrap();
    }
    drop(writer);
    sums
}

/// Merges the sums with each number of the first node's changed in turn.
fn refusals(files: &[PathBuf], number: &[u8]) -> Vec<String> {
    let (sound, selection) = (shard(files), Selection::default());
    let merge = |mut sums: &[u8]| {
        let mut analyser = Analyser::new(Vec::new(), &selection);
        analyser.expect_nodes(files.len());
        files.iter().try_for_each(|_| analyser.merge(&mut sums))
    };
    merge(&sound).unwrap();
    let length_at = |at: usize| u32::from_le_bytes(*sound[at..].first_chunk().unwrap()) as usize;
    let start = 4 + length_at(0);
    let (part, rest) = sound[start + 4..].split_at(length_at(start));
    let length = ((part.len() - 1 + number.len()) as u32).to_le_bytes();
    let changed = |at: usize| {
        let part = [&part[..at], number, &part[at + 1..]].concat();
        [&sound[..start], &length, &part, rest].concat()
    };
    let refusal = |at| Some(merge(&changed(at)).err()?.to_string());
    (0..part.len()).filter_map(refusal).collect()
}

#[test]
fn a_shard_with_any_number_changed_is_merged_or_refused() {
    let greatest = [&[0xff; 9][..], &[1]].concat();
    let (mpi, gpu) = (Scratch::new(), Tampered::new(true));
    made_up::mpi(&mpi.path(RUN));
    let mut refused = Vec::new();
    for (scratch, number) in [(&mpi, &greatest[..]), (&gpu.scratch, &[100])] {
        refused.extend(refusals(&node_files(scratch), number));
    }
    assert!((refused.iter()).any(|it| it.contains("refer to what they do not hold")));
}

#[test]
fn a_run_at_the_end_of_time_is_reported_and_exported() {
    let run = Tampered::new(true);
    let from_ns = u64::MAX - 1_500_000;
    let mut writer = Writer::reopen(&run.file).unwrap();
    writer.fact(&Fact::Started {
        time_ns: from_ns,
        from_ns,
        until_ns: None,
        paused: false,
    });
    let (time_ns, status) = (u64::MAX, None);
    writer.fact(&Fact::Ended { time_ns, status });
    writer.flush().unwrap();
    let reading = |step: u64| Reading {
        time_ns: from_ns + step * 100_000,
        value: 4_000_000 + step * 5000,
    };
    run.append(|packer| packer.readings(&[(0..15).map(reading).collect()]));
    assert_eq!(run.scratch.report(&[])["run"]["measured_s"], 0.0015);
    succeed((run.scratch.ergscope()).args(["export", RUN, "--to", "chrome", "-o", "-"]));
}

#[test]
fn sensors_whose_readings_lie_centuries_apart_are_compared() {
    let scratch = Scratch::new();
    let log = "timestamp,gpu,socket_power,total_energy_consumption,gfx_clk,accel0_w
1772636400,0,90,1000.5,800,200
1772636400,1,0,N/A,800,200
17726362401,0,95,1095,1700,210
1772636401,1,0,N/A,1700,210
1772636402,0,99,1190,1700,220
";
    std::fs::write(scratch.path("log.csv"), log).unwrap();
    let read = crate::commands::report(&scratch, &["log.csv"]);
    assert_eq!(read["run"]["wall_s"], 17726362401.0 - 1772636400.0);
}
