//! The table of other profilers' formats, and how their files are told apart.

use std::path::{Path, PathBuf};

use crate::cube::archive::is_any_tar;
use crate::rocprof::is_any_database;
use crate::{Error, InputFile, Recording};

/// So much of a file is shown to [`Reader::recognises`].
const HEAD_BYTES: u64 = 64 << 10;

/// The first that recognises a file reads it. Of a folder's formats, the first is read.
static READERS: &[Reader] = &[
    // Binary formats.
    crate::otf2::READER,
    crate::cube::READER,
    // Text with a fixed start.
    crate::caliper::CALI,
    // JSON.
    crate::caliper::JSON_SPLIT,
    crate::rocprof::READER,
    crate::chrome::READER,
];

/// One foreign format.
pub struct Reader {
    /// As `ergscope.input` gives it in the metadata.
    pub name: &'static str,
    /// Whether a file is of this format, from the first 64 KiB of its unpacked content.
    pub recognises: fn(head: &[u8]) -> bool,
    /// Opens one or more such files as one run.
    pub open: Open,
}

type Open = fn(Vec<InputFile>) -> Result<Box<dyn Nodes>, Error>;

/// A run, as the recordings of its nodes. Each has its own names, clock and sensors.
pub trait Nodes {
    /// How many it has.
    fn count(&self) -> usize;

    /// One of them. It may be asked for again, and some may never be.
    fn node(&mut self, index: usize) -> Result<Recording, Error>;

    /// The program and its arguments, if the files say.
    fn command(&self) -> Option<Vec<String>> {
        None
    }

    /// Told when a sensor log is given: files that do not name their hosts become one node.
    fn assume_one_node(&mut self) {}
}

impl Nodes for Vec<Recording> {
    fn count(&self) -> usize {
        self.len()
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        Ok(self[index].clone())
    }
}

impl Reader {
    /// The reader of a file; `None` for a table and for a file of no known format.
    pub fn recognise(file: &mut InputFile) -> Result<Option<&'static Self>, Error> {
        Ok(Self::position(&file.head(HEAD_BYTES)?).map(|position| &READERS[position]))
    }

    fn position(head: &[u8]) -> Option<usize> {
        READERS.iter().position(|it| (it.recognises)(head))
    }

    /// The files of one format in a folder, by name, or else those in the folders inside it.
    /// Archives and databases that may be anything count only if there is nothing else.
    pub fn find_in(folder: &Path) -> Option<(&'static Self, Vec<PathBuf>)> {
        let own = entries(folder);
        [false, true].into_iter().find_map(|takes_weak| {
            Self::best_of(&own, takes_weak).or_else(|| {
                let inner = own.iter().filter(|it| it.is_dir());
                Self::best_of(
                    &Vec::from_iter(inner.flat_map(|it| entries(it))),
                    takes_weak,
                )
            })
        })
    }

    fn best_of(paths: &[PathBuf], takes_weak: bool) -> Option<(&'static Self, Vec<PathBuf>)> {
        let known = paths.iter().filter(|it| it.is_file()).filter_map(|path| {
            let head = InputFile::new(path).head(HEAD_BYTES).ok()?;
            let is_weak = is_any_tar(&head) || is_any_database(&head);
            let position = Self::position(&head).filter(|_| takes_weak || !is_weak)?;
            Some((position, path))
        });
        let known: Vec<_> = known.collect();
        let best = known.iter().map(|&(position, _)| position).min()?;
        let files = known.iter().filter(|&&(position, _)| position == best);
        Some((&READERS[best], files.map(|it| it.1.clone()).collect()))
    }
}

/// Without the hidden ones, such as an export that is not finished.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let shown = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = shown.map(|it| it.path()).collect();
    paths.sort();
    paths
}
