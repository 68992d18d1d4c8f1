//! Fills each target's corpus from made-up runs, their exports and shards, and any other files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use ergscope_analysis::Selection;
use ergscope_formats::export::WRITERS;
use ergscope_formats::{InputFile, Reader};

use crate::binaries::MODULE;
use crate::bundle::Bundle;
use crate::commands::{self, SELECTIONS};
use crate::input::Run;
use crate::made_up;
use crate::packing::{self, Files};
use crate::shards::Shard;

/// A longer text is cut, and any other seed left out: the fuzzer would hardly get through it.
const MAX_BYTES: usize = 32 << 10;
/// The summary, the report as JSON, the merge of a shard, and exports to OTF2 and Cube.
const COMMANDS: [u8; 5] = [
    0,
    30 * SELECTIONS,
    30 * SELECTIONS + 7,
    24 * SELECTIONS,
    27 * SELECTIONS,
];

/// The targets whose seeds the viewer gets too: it sees any other format as one of these.
const VIEWED: [&str; 4] = ["run", "otf2", "chrome", "tables"];

struct Corpus<'a> {
    folder: &'a Path,
    /// By target.
    counts: BTreeMap<String, usize>,
}

pub fn write(folder: &Path, given: impl Iterator<Item = OsString>) {
    let scratch = tempfile::tempdir().unwrap();
    let runs = ["mpi", "trace", "profile"].map(|name| scratch.path().join(name));
    made_up::mpi(&runs[0]);
    made_up::gpu(&runs[1], true);
    made_up::gpu(&runs[2], false);
    runs.iter().for_each(|run| convert(run));

    let counts = BTreeMap::new();
    let mut corpus = Corpus { folder, counts };
    corpus.walk(scratch.path());
    given.for_each(|path| corpus.walk(Path::new(&path)));
    for table in gpu_metrics() {
        corpus.add(
            "gpu-metrics",
            &[("first".into(), table.clone()), ("later".into(), table)],
        );
    }
    for (target, count) in corpus.counts {
        println!("{target}: {count} seeds");
    }
}

/// Writes a run's exports and shards beside it.
fn convert(path: &Path) {
    let open = || Run::open(&[path.to_owned()], &[]).unwrap();
    for writer in WRITERS {
        let (out, mut file) = (path.with_extension(writer.name), Vec::new());
        let exported = commands::export(&mut open(), writer, Selection::default(), &mut file, &out);
        if exported.is_ok() && !file.is_empty() {
            fs::write(out, file).unwrap();
        }
    }
    for by_rank in [false, true] {
        let selection = Selection {
            by_rank,
            ..Selection::default()
        };
        let (folder, count) = (
            path.with_extension(format!("{by_rank}")),
            open().nodes() as u32,
        );
        for index in 0..count {
            open()
                .save_shard(Shard { index, count }, &selection, &folder)
                .unwrap();
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().display().to_string()
}

/// Without what [`packing::write`] puts back.
fn unpacked(path: &Path) -> Files {
    let name = name(path);
    if path.is_dir() {
        let files = entries(path).into_iter().flat_map(|it| unpacked(&it));
        return files
            .map(|(inner, bytes)| (format!("{name}/{inner}"), bytes))
            .collect();
    }
    let mut bytes = Vec::new();
    let stream = InputFile::new(path).open().unwrap();
    stream.take(16 << 20).read_to_end(&mut bytes).unwrap();
    match path.extension().and_then(|it| it.to_str()) {
        Some("ergs") => packing::frames(&name, &bytes),
        Some("cubex") => packing::members(&name, &bytes),
        Some("ergshard") => vec![(name, packing::shard_content(&bytes))],
        _ => vec![(name.trim_end_matches(".gz").into(), bytes)],
    }
}

impl Corpus<'_> {
    fn walk(&mut self, path: &Path) {
        if !path.is_dir() {
            return self.add_file(path);
        }
        let entries = entries(path);
        let files = |extensions: &[&str]| {
            let is_wanted = |it: &&PathBuf| {
                extensions.contains(&it.extension().and_then(|it| it.to_str()).unwrap_or(""))
            };
            Files::from_iter(entries.iter().filter(is_wanted).flat_map(|it| unpacked(it)))
        };
        let has = |end: &str| (entries.iter()).any(|it| it.is_file() && name(it).ends_with(end));
        if has(".ergs") {
            self.add("run", &files(&["json", "ergs"]));
        } else if has(MODULE) {
            self.add("cpu-code", &files(&["elf", "debug", "dwo", "dwp"]));
        } else if has(".ergshard") {
            self.add("shards", &files(&["ergshard"]));
        } else if has(".otf2") {
            let mut files = files(&["otf2", "def", ""]);
            self.add("otf2", &files);
            // A file that breaks off need not hold as many events as its header says.
            for (_, bytes) in files.iter_mut().filter(|it| it.0.ends_with(".evt")) {
                bytes.truncate(bytes.len().saturating_sub(3));
            }
            self.add("otf2", &files);
        } else {
            if has("_kernel_trace.csv") {
                self.add("rocprofv3-csv", &files(&["csv"]));
            }
            entries.iter().for_each(|it| self.walk(it));
        }
    }

    fn add_file(&mut self, path: &Path) {
        if path.extension().is_some_and(|it| it == "seeds") {
            return self.add_written(path);
        } else if (path.extension()).is_some_and(|it| it == "cubin" || it == "hsaco") {
            return self.add("gpu-code", &[(MODULE.into(), fs::read(path).unwrap())]);
        }
        let Ok(Some(reader)) = Reader::recognise(&mut InputFile::new(path)) else {
            return;
        };
        let mut files = unpacked(path);
        let target = match (reader.name, name(path)) {
            ("rocprofv3", name) if name.ends_with(".db") => "rocpd",
            ("rocprofv3", name) if name.ends_with(".csv") => "rocprofv3-csv",
            ("rocprofv3", _) => "rocprofv3-json",
            (format, _) => format,
        };
        if let [(_, text)] = &mut files[..] {
            text.truncate(MAX_BYTES);
        }
        self.add(target, &files);
    }

    /// `TARGET.seeds` holds bundles without their first byte, each after a line `===`.
    fn add_written(&mut self, path: &Path) {
        let target = path.file_stem().unwrap().display().to_string();
        for text in fs::read_to_string(path).unwrap().split("===").skip(1) {
            let bytes = [&[0], text.as_bytes()].concat();
            let files = Bundle::parse(&bytes).files.into_iter();
            self.add(
                &target,
                &Files::from_iter(files.map(|it| (it.0.into(), it.1.into()))),
            );
        }
    }

    fn add(&mut self, target: &str, files: &[(String, Vec<u8>)]) {
        if files.iter().map(|it| it.1.len()).sum::<usize>() > MAX_BYTES {
            return;
        } else if VIEWED.contains(&target) {
            self.add("view", files);
        }
        let folder = self.folder.join(target);
        fs::create_dir_all(&folder).unwrap();
        let count = self.counts.entry(target.into()).or_default();
        *count += 1;
        for command in COMMANDS {
            let files = files.iter().map(|it| (&*it.0, &*it.1)).collect();
            let bytes = Bundle { command, files }.to_bytes();
            fs::write(folder.join(format!("seed-{count}-{command}")), bytes).unwrap();
        }
    }
}

/// A table of each fixed layout, and one that describes its energy and its clocks.
fn gpu_metrics() -> impl Iterator<Item = Vec<u8>> {
    let fixed = (3..=8).map(|version| [&[0x70, 1, 1, version][..], &[1; 364]].concat());
    let code = |kind: u64, id: u64, count: u64| kind << 20 | id << 10 | count;
    let words = [
        2 << 32 | 0x0901_0000,
        code(6, 7, 1),
        500,
        code(2, 33, 4),
        1700,
    ];
    fixed.chain([words.map(u64::to_le_bytes).concat()])
}
