//! The places where a prefix may live, and what makes one unfit.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use ergscope_ownership::{check_own, check_way, user};
use rustix::fs::{StatVfsMountFlags, statvfs};

/// The loader, `-Wl,`, pkg-config or CMake gives each a meaning of its own.
const RESERVED_CHARACTERS: &str = ":;,$#\"'\\";

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Chosen,
    Cache,
    /// In a folder where other users can create any name before we do.
    Temporary,
}

/// A folder that may hold prefixes.
pub struct Home {
    path: PathBuf,
    origin: Origin,
}

impl Home {
    /// Every place to try, best first.
    pub fn candidates() -> Vec<Self> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let absolute = |name| {
            set(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let private = format!("ergscope-{}", user());
        let chosen = set("ERGSCOPE_HOME").map(|path| crate::settings::expand_tilde(&path));
        let within = |name, child: &str| absolute(name).map(|parent| parent.join(child));
        let temporary = |parent: &str| Some(Path::new(parent).join(&private));

        let mut homes: Vec<Self> = Vec::new();
        for (path, origin) in [
            (chosen, Origin::Chosen),
            (within("XDG_CACHE_HOME", "ergscope"), Origin::Cache),
            (within("HOME", ".cache/ergscope"), Origin::Cache),
            (within("TMPDIR", &private), Origin::Temporary),
            (temporary("/tmp"), Origin::Temporary),
            (temporary("/var/tmp"), Origin::Temporary),
            (within("XDG_RUNTIME_DIR", &private), Origin::Temporary),
            (temporary("/dev/shm"), Origin::Temporary),
        ] {
            // The program may change its folder before it starts a child.
            let path = path.and_then(|path| std::path::absolute(path).ok());
            if let Some(path) = path.filter(|path| homes.iter().all(|home| home.path != *path)) {
                homes.push(Self { path, origin });
            }
        }
        homes
    }

    /// The absolute path of the folder, which may not exist yet.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether `ERGSCOPE_HOME` names it.
    pub fn is_chosen_by_user(&self) -> bool {
        self.origin == Origin::Chosen
    }

    /// Whether it is purged in time, and exists only on this node.
    pub fn is_temporary(&self) -> bool {
        self.origin == Origin::Temporary
    }

    /// Creates the folder if need be, and checks that libraries can load from it.
    pub fn prepare(&self) -> Result<()> {
        self.check_spelling()?;
        ensure!(!forbids_execution(&self.path), "it is mounted noexec");
        if !self.path.exists() {
            check_way(&self.path, &is_trusted)?;
            self.create()?;
        }
        self.check_ownership()
    }

    /// Whether nothing speaks against it, as far as one can tell without writing.
    pub fn would_serve(&self) -> bool {
        self.check_spelling().is_ok()
            && (!self.path.exists() || self.check_ownership().is_ok())
            && !forbids_execution(&self.path)
    }

    /// Checks that nobody else can put code here for our programs to load.
    pub fn check_ownership(&self) -> Result<()> {
        let found = match self.origin {
            Origin::Temporary => fs::symlink_metadata(&self.path)?,
            Origin::Chosen | Origin::Cache => fs::metadata(&self.path)?,
        };
        ensure!(found.is_dir(), "it is not a folder");
        check_own(&self.path, &found)?;
        Ok(check_way(&self.path, &is_trusted)?)
    }

    fn check_spelling(&self) -> Result<()> {
        let text = self.path.to_str().context("its path is not UTF-8")?;
        let unfit =
            |c: &char| c.is_whitespace() || c.is_control() || RESERVED_CHARACTERS.contains(*c);
        if let Some(character) = text.chars().find(unfit) {
            bail!("its path holds {character:?}, which LD_PRELOAD or build flags cannot carry");
        }
        Ok(())
    }

    fn create(&self) -> Result<()> {
        // Under sudo, HOME may still be the user's, who could not remove root's files.
        if self.origin == Origin::Cache && user() == 0 {
            let parent = self.path.ancestors().find_map(|path| path.metadata().ok());
            ensure!(
                parent.is_none_or(|parent| parent.uid() == 0),
                "it belongs to another user"
            );
        }
        let mode = match self.origin {
            Origin::Temporary => 0o700,
            Origin::Chosen | Origin::Cache => 0o755,
        };
        DirBuilder::new()
            .recursive(!self.is_temporary())
            .mode(mode)
            .create(&self.path)
            .context("cannot create it")
    }
}

impl fmt::Display for Home {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.is_chosen_by_user() {
            formatter.write_str("ERGSCOPE_HOME=")?;
        }
        write!(formatter, "{:?}", self.path)
    }
}

/// Whoever can swap ergscope itself, or the user's whole home folder, needs no library to do harm.
fn is_trusted(folder: &Path) -> bool {
    let home = env::var_os("HOME").and_then(|home| fs::canonicalize(home).ok());
    let home = home.filter(|home| home.metadata().is_ok_and(|it| it.uid() == user()));
    let is_below = |path: PathBuf| path != folder && path.starts_with(folder);
    home.into_iter().chain(env::current_exe()).any(is_below)
}

/// Also for a folder that is yet to be made.
fn forbids_execution(folder: &Path) -> bool {
    let mount = folder.ancestors().find_map(|path| statvfs(path).ok());
    mount.is_some_and(|it| it.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
