//! Fuzzes ergscope's parsers, and all that the commands do with what they parsed.
//!
//! An input is a [`bundle::Bundle`] of files without their checksums and compression, which are
//! added before they are read. `run.sh` builds the binary, seeds it and runs each target.

mod binaries;
mod bundle;
mod commands;
mod extremes;
mod finds;
mod languages;
mod packing;
mod seeds;
mod viewer;

/// The binary has no library, so its modules that read inputs are compiled here too.
#[allow(dead_code, unused_imports, reason = "only the reading is used")]
#[path = "../../src"]
mod product {
    pub mod code;
    pub mod export;
    pub mod helper;
    pub mod input;
    pub mod narrowing;
    pub mod parallel;
    pub mod repeats;
    pub mod scratch;
    pub mod settings;
    pub mod shards;
    pub mod terminal;
}

#[allow(dead_code, reason = "made for the tests of reports")]
#[path = "../../tests/ranks"]
mod ranks {
    pub mod job;
    pub mod node_file;
}

#[path = "../../tests/formats/made_up.rs"]
mod made_up;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs, process};

use bundle::Bundle;
use product::*;
use ranks::{job, node_file};

type Target = fn(&Bundle<'_>);

/// The formats share one function, and differ in their seeds.
const TARGETS: &[(&str, Target)] = &[
    ("run", commands::read),
    ("shards", commands::read),
    ("otf2", commands::read),
    ("cali", commands::read),
    ("json-split", commands::read),
    ("cubex", commands::read),
    ("chrome", commands::read),
    ("rocprofv3-csv", commands::read),
    ("rocprofv3-json", commands::read),
    ("rocpd", commands::read),
    ("tables", commands::read),
    ("view", viewer::view),
    ("cpu-code", binaries::cpu),
    ("gpu-code", binaries::gpu),
    ("filter", languages::filter),
    ("settings", languages::settings),
    ("cali-config", languages::cali_config),
    ("calql", languages::calql),
    ("gpu-metrics", languages::gpu_metrics),
];

static TARGET: OnceLock<Target> = OnceLock::new();

fn path_in(variable: &str) -> PathBuf {
    let path = env::var_os(variable).unwrap_or_else(|| panic!("set {variable}, as run.sh does"));
    std::path::absolute(path).unwrap()
}

/// Chooses the target. The target `seed` fills `FUZZ_CORPUS` from the arguments, and exits.
pub fn start() {
    // Saving a shard starts this binary again, to clean up after it.
    if env::args_os().next() == Some(scratch::janitor::NAME.into()) {
        process::exit(scratch::janitor::main().is_err().into());
    }
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    if name == "seed" {
        seeds::write(&path_in("FUZZ_CORPUS"), env::args_os().skip(1));
        process::exit(0);
    }
    let Some(&(_, target)) = TARGETS.iter().find(|it| it.0 == name) else {
        let names = Vec::from_iter(TARGETS.iter().map(|it| it.0));
        eprintln!("set FUZZ_TARGET to one of {}", names.join(", "));
        process::exit(2);
    };
    TARGET.get_or_init(|| target);
    if env::var_os("FUZZ_FINDS").is_some() {
        finds::keep_in(path_in("FUZZ_FINDS"));
    }
    env::set_current_dir(path_in("FUZZ_SCRATCH")).unwrap();
}

/// Tries one input, whose files are written below the current folder.
pub fn run(input: &[u8]) {
    let _ = fs::remove_dir_all(packing::FOLDER);
    fs::create_dir(packing::FOLDER).unwrap();
    finds::watch(input, || TARGET.wait()(&Bundle::parse(input)));
}

/// Half of the time, changes the input in the first `bytes` of `room`, and gives its new length.
pub fn mutate(room: &mut [u8], bytes: usize, seed: u32) -> Option<usize> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let changed = (random.bool()).then(|| extremes::swap(&room[..bytes], &mut random))??;
    room.get_mut(..changed.len())?.copy_from_slice(&changed);
    Some(changed.len())
}
