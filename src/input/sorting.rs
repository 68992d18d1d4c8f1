//! Sorts the paths that were given by what they hold.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};
use ergscope_formats::{Input, InputFile, Reader, Table};
use ergscope_store::Folder;

use super::progress::Progress;
use crate::{repeats, shards};

/// The inputs of one command.
#[derive(Default)]
pub struct Sorted {
    pub folders: Vec<Folder>,
    pub foreign: Option<(&'static Reader, Vec<InputFile>)>,
    pub shards: Vec<PathBuf>,
    pub intervals: Vec<Table>,
    pub logs: Vec<Table>,
}

impl Sorted {
    pub fn of(paths: &[PathBuf], logs: &[PathBuf], progress: &Rc<Progress>) -> Result<Self> {
        let watch = |path: &Path| {
            progress.expect(path);
            let progress = Rc::clone(progress);
            InputFile::watched(path, Rc::new(move |bytes| progress.advance(bytes)))
        };
        let mut sorted = Self::default();
        for path in distinct(paths) {
            let shards = shards::find(path);
            if !shards.is_empty() && Folder::open(path).is_err() {
                sorted.shards.extend(shards);
                continue;
            }
            if run_folder(path).is_dir() || is_missing_folder(path) {
                match Folder::open(run_folder(path)) {
                    Ok(folder) => sorted.folders.push(folder),
                    Err(no_run) => {
                        if let Some(first) = repeats::list(path).first() {
                            bail!("{path:?} holds repeats; give one of them, such as {first:?}");
                        }
                        let (reader, files) = Reader::find_in(path).ok_or(no_run)?;
                        for file in files {
                            sorted.add_foreign(reader, watch(&file))?;
                        }
                    }
                }
                continue;
            }
            let mut file = watch(path);
            match Reader::recognise(&mut file)? {
                Some(reader) => sorted.add_foreign(reader, file)?,
                None => match Input::of(file)? {
                    Input::Intervals(table) => sorted.intervals.push(table),
                    Input::SensorLog(table) => sorted.logs.push(table),
                },
            }
        }
        for path in distinct(logs) {
            sorted.logs.push(Input::of(watch(path))?.into_log()?);
        }
        Ok(sorted)
    }

    fn add_foreign(&mut self, reader: &'static Reader, file: InputFile) -> Result<()> {
        let (first, files) = self.foreign.get_or_insert((reader, Vec::new()));
        if first.name != reader.name {
            bail!(
                "{:?} is {} and {:?} is {}, but the files of one run are of one format; give \
                 each in turn",
                files[0].path(),
                first.name,
                file.path(),
                reader.name
            );
        }
        files.push(file);
        Ok(())
    }
}

/// Overlapping patterns name a file twice, and it must still count once.
fn distinct(paths: &[PathBuf]) -> impl Iterator<Item = &PathBuf> {
    let mut seen = HashSet::new();
    (paths.iter()).filter(move |&it| seen.insert(it.canonicalize().unwrap_or_else(|_| it.clone())))
}

/// Only chooses the words for a path that does not exist.
fn is_missing_folder(path: &Path) -> bool {
    !path.exists() && path.extension().is_none_or(|extension| extension == "erg")
}

/// Shell completion often ends on a file inside the run.
fn run_folder(path: &Path) -> &Path {
    let folder = path.parent().map(|folder| {
        if folder == Path::new("") {
            Path::new(".")
        } else {
            folder
        }
    });
    folder.filter(|_| Folder::is_part(path)).unwrap_or(path)
}
