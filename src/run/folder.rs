//! Looks after a new run's folder: takes it back if the program never starts,
//! and puts it back if the program removes it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ergscope_store::{Claim, Error, Folder, Manifest, Wish};
use jiff::Zoned;

use super::job;
use super::launcher::Launch;
use super::program::Program;
use crate::settings::Settings;

/// A longer program name could make the folder's name too long.
const MAX_NAME_CHARS: usize = 48;

pub struct NewRun {
    claim: Claim,
    /// Dropped after the claim, which empties it.
    made: MadeFolder,
    /// The run's files, kept open so that their contents outlive their names.
    files: Vec<(PathBuf, File)>,
}

/// A folder that we made, and remove if it stays empty.
struct MadeFolder(Option<PathBuf>);

impl Drop for MadeFolder {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(fs::remove_dir);
    }
}

impl NewRun {
    pub fn create(settings: &Settings, program: &Program) -> Result<Self> {
        let (path, is_new) = match &settings.output {
            Some(path) => (path.clone(), !path.exists()),
            None => (claim_default_folder(&program.name()), true),
        };
        Ok(Self {
            claim: Claim::new(&path, Manifest::new(program.command()), settings.force)?,
            made: MadeFolder(is_new.then_some(path)),
            files: Vec::new(),
        })
    }

    pub fn folder(&self) -> &Folder {
        self.claim.folder()
    }

    /// To be called once the collector has made `node_file`, and before the program starts.
    pub fn hold(&mut self, node_file: &Path) {
        let paths = [self.folder().manifest_file(), node_file.to_owned()];
        let open = |path: PathBuf| File::open(&path).ok().map(|file| (path, file));
        self.files = paths.into_iter().filter_map(open).collect();
    }

    /// The program has started, so the run stays.
    pub fn keep(&mut self) {
        self.claim.commit();
        self.made.0 = None;
    }

    /// Writes the files again that were removed meanwhile, as by a `git clean` in a job script.
    pub fn restore(&self) -> Result<()> {
        let folder = self.folder().path();
        let restore = |(path, file): &(PathBuf, File)| {
            let held = file.metadata()?;
            // A run that was only moved is where its user wants it.
            if held.nlink() == 0 {
                fs::create_dir_all(folder)?;
                io::copy(&mut &*file, &mut File::create_new(path)?)?;
            }
            io::Result::Ok(())
        };
        self.files.iter().try_for_each(restore).with_context(|| {
            let folder = folder.display();
            format!("the run in {folder} was removed while the program ran, and cannot be put back")
        })
    }
}

/// Makes or joins the folder of a job in which each rank has its own `ergscope run`.
pub fn share(settings: &Settings, program: &Program, launch: &Launch) -> Result<Folder> {
    let wish = |replace| Wish {
        manifest: Manifest::new(program.command()).with_key(launch.key.clone()),
        is_unique: launch.is_unique,
        host: job::host(),
        daemon: launch.daemon.clone(),
        replace,
    };
    if let Some(path) = &settings.output {
        return Ok(wish(settings.force).take(path)?);
    } else if launch.has_one_node() {
        return Ok(wish(false).take(&claim_default_folder(&program.name()))?);
    }
    // Nodes cannot agree on a time, but they know their job.
    let mut paths = default_paths(&program.name(), launch.name());
    loop {
        match wish(false).take(&paths.next().context("every folder name is taken")?) {
            Err(Error::Occupied { .. }) => {}
            taken => return Ok(taken?),
        }
    }
}

/// `ergscope-PROGRAM-TIME.erg`, with a number if runs start within one second.
pub fn claim_default_folder(program: &str) -> PathBuf {
    let time = Zoned::now().strftime("%Y%m%d-%H%M%S").to_string();
    // Any other failure comes again, with its cure, when the run is created.
    let is_taken = |path: &PathBuf| {
        fs::create_dir(path).is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists)
    };
    let mut paths = default_paths(program, &time);
    paths.find(|path| !is_taken(path)).unwrap_or_default()
}

/// `ergscope-PROGRAM-TAG.erg`, then the same with 2, 3 and so on.
fn default_paths(program: &str, tag: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let plain = |c: char| {
        if c.is_alphanumeric() || "._-+".contains(c) {
            c
        } else {
            '_'
        }
    };
    let program: String = program.chars().take(MAX_NAME_CHARS).map(plain).collect();
    let stem = format!(
        "ergscope-{program}-{}",
        tag.chars().map(plain).collect::<String>()
    );
    (1..u32::MAX).map(move |number| match number {
        1 => format!("{stem}.erg").into(),
        _ => format!("{stem}-{number}.erg").into(),
    })
}
