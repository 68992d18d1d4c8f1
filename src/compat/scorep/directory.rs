//! Puts an experiment in its directory whole, and never removes anything that was there.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use jiff::Zoned;

use crate::scratch::Scratch;
use crate::terminal;

/// One of these makes a folder an experiment, ours or Score-P's.
const MARKS: [&str; 3] = ["scorep.cfg", "profile.cubex", "traces.otf2"];

/// Where an experiment is to go, and the hidden folder in which it is written meanwhile.
pub struct Directory {
    path: PathBuf,
    start: PathBuf,
    staging: Scratch,
}

/// `DATE_TIME_NUMBER`, as Score-P stamps its names.
pub fn stamp() -> String {
    let now = Zoned::now();
    format!(
        "{}_{}",
        now.strftime("%Y%m%d_%H%M"),
        now.timestamp().as_microsecond()
    )
}

fn stamped(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!("-{}", stamp()));
    name.into()
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

impl Directory {
    /// `start` is the folder in which the program began. It takes the outputs if `wanted` cannot.
    pub fn prepare(start: &Path, wanted: Option<&Path>) -> Result<Self> {
        let default = || Self::at(start, &stamped(&start.join("scorep")));
        let prepared = match wanted.map(|it| (it, Self::at(start, &start.join(it)))) {
            Some((_, Ok(directory))) => Ok(directory),
            Some((wanted, Err(cause))) => default().inspect(|instead| {
                let instead = instead.path.display();
                terminal::note(&format!(
                    "cannot write {wanted:?}: {cause}; the experiment goes to {instead}"
                ));
            }),
            None => default(),
        };
        prepared.with_context(|| {
            format!(
                "cannot write in {start:?}; set SCOREP_EXPERIMENT_DIRECTORY to a folder of your own"
            )
        })
    }

    fn at(start: &Path, path: &Path) -> io::Result<Self> {
        let path = PathBuf::from_iter(ergscope_ownership::follow(path)?.components());
        let parent = path.parent().unwrap_or(&path);
        fs::create_dir_all(parent)?;
        // A folder of the user's may be a mount point, or the only one that can be written.
        let is_users = path.is_dir() && !is_movable_experiment(&path, start);
        let staging = Scratch::new(if is_users { &path } else { parent })?;
        fs::create_dir(staging.path().join("new"))?;
        Ok(Self {
            path,
            start: start.to_owned(),
            staging,
        })
    }

    /// The empty folder to write in.
    pub fn new_files(&self) -> PathBuf {
        self.staging.path().join("new")
    }

    /// Gives the folder that then has the files.
    pub fn publish(self, may_rename_earlier: bool) -> Result<PathBuf> {
        self.place(may_rename_earlier).map_err(|cause| {
            let (path, kept) = (self.path, self.staging.keep("scorep-").join("new"));
            anyhow::anyhow!("cannot put the experiment in {path:?}: {cause}; it is in {kept:?}")
        })
    }

    fn place(&self, may_rename_earlier: bool) -> io::Result<PathBuf> {
        let (path, new) = (&self.path, self.new_files());
        let is_earlier = is_movable_experiment(path, &self.start);
        if is_earlier && may_rename_earlier {
            fs::rename(path, stamped(path))?;
        }
        // A rename fails, as it should, if another job has filled that name meanwhile.
        if !is_there(path) && fs::rename(&new, path).is_ok() {
            return Ok(path.clone());
        }
        let names: Vec<_> = fs::read_dir(&new)?
            .map(|it| Ok(it?.file_name()))
            .collect::<io::Result<_>>()?;
        let is_inside = self.staging.path().starts_with(path);
        if is_inside && !names.iter().any(|name| is_there(&path.join(name))) {
            (names.iter()).try_for_each(|name| fs::rename(new.join(name), path.join(name)))?;
            return Ok(path.clone());
        }
        let instead = stamped(&if is_inside {
            path.join("scorep")
        } else {
            path.clone()
        });
        fs::rename(&new, &instead)?;
        let why = match is_earlier && !may_rename_earlier {
            true => "holds an experiment, and SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY is false",
            false => "is taken by files that are not to be replaced",
        };
        terminal::note(&format!(
            "{} {why}; the new one is in {}",
            path.display(),
            instead.display()
        ));
        Ok(instead)
    }
}

/// The folder that a program runs in is never taken from under it.
fn is_movable_experiment(path: &Path, start: &Path) -> bool {
    let here = std::env::current_dir().unwrap_or_default();
    MARKS.iter().any(|mark| path.join(mark).is_file())
        && !start.starts_with(path)
        && !here.starts_with(path)
}
