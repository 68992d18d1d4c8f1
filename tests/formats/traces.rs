//! What the tests of other tools' files share.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use ergscope_analysis::{Analyser, Selection};
use ergscope_formats::{InputFile, Reader};
use ergscope_model::{Fact, Source};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::*;

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// The names that each node of a run defines, sorted.
pub fn names_by_node(paths: &[PathBuf]) -> Vec<Vec<String>> {
    let mut files = Vec::from_iter(paths.iter().map(|it| InputFile::new(it)));
    let reader = Reader::recognise(&mut files[0]).unwrap().unwrap();
    let mut nodes = (reader.open)(files).unwrap();
    let count = nodes.count();
    let names_of = |index| {
        let mut names = Vec::new();
        let mut learn = |fact| {
            if let Fact::Name { text, .. } = fact {
                names.push(text);
            }
        };
        nodes.node(index).unwrap().facts(&mut learn).unwrap();
        names.sort();
        names
    };
    (0..count).map(names_of).collect()
}

/// The visits of all regions and whether the run is complete, or else the error. Thousands of
/// files are read, so this starts no process.
fn analyse(path: &Path) -> Option<Result<(u64, bool), String>> {
    let mut file = InputFile::new(path);
    let reader = Reader::recognise(&mut file).unwrap()?;
    let analysed = (reader.open)(vec![file]).map(|mut nodes| {
        let selection = Selection::default();
        let mut analyser = Analyser::new(Vec::new(), &selection);
        for index in 0..nodes.count() {
            analyser.add(&mut nodes.node(index).unwrap()).unwrap();
        }
        let analysis = analyser.finish().unwrap();
        let visits = analysis.regions.iter().map(|row| row.visits).sum();
        (visits, analysis.run.complete)
    });
    Some(analysed.map_err(|error| error.to_string()))
}

/// Cuts the file at every `step` bytes, and then changes bytes at random.
pub fn assert_survives_damage(scratch: &Scratch, name: &str, step: usize) {
    let whole = fs::read(scratch.path(name)).unwrap();
    let (all, _) = analyse(&scratch.path(name)).unwrap().unwrap();
    let (path, mut most) = (scratch.path("harmed"), 0);
    for length in (1..whole.trim_ascii_end().len()).step_by(step) {
        fs::write(&path, &whole[..length]).unwrap();
        match analyse(&path) {
            Some(Ok((visits, is_complete))) => {
                assert!(visits <= all, "{length}");
                // Nothing shows that a table was cut between two rows.
                let ends_row = whole[length - 1..=length].contains(&b'\n');
                assert!(
                    !is_complete || name.ends_with(".csv") && ends_row,
                    "{length}"
                );
                most = most.max(visits);
            }
            Some(Err(error)) => assert!(most == 0 && error.contains("harmed"), "{length}: {error}"),
            None => assert_eq!(most, 0, "{length}"),
        }
    }
    assert!(2 * most > all, "at most {most} of {all} visits were saved");

    let (mut chance, mut refused) = (fastrand::Rng::with_seed(7), 0);
    let filled = Vec::from_iter((0..whole.len()).filter(|&at| whole[at] != 0));
    for _ in 0..150 {
        let mut harmed = whole.clone();
        for _ in 0..chance.usize(1..6) {
            let byte = chance.choice(*b"\0\"\\,9-{[\n\xff\x05\x7f").unwrap();
            harmed[*chance.choice(&filled).unwrap()] = byte;
        }
        fs::write(&path, harmed).unwrap();
        if let Some(Err(error)) = analyse(&path) {
            assert!(error.contains("harmed"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 0);
}
