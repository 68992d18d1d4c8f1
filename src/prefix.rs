//! The folder of libraries, headers and build files that the binary unpacks.
//!
//! A *home* holds one [`Prefix`] for each build of ergscope, named by the hash
//! of its contents, and a link to the one that was used last.

mod contents;
pub mod fortran;
pub mod home;
pub mod lock;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use crate::scratch::Scratch;
use crate::scratch::leftovers::{self, SURELY_ABANDONED};
pub use contents::file_size_limit;
use home::Home;

/// The link in a home that lets linked programs start after an upgrade.
pub const CURRENT: &str = "current";

/// What to do when no home is fit.
pub const CURE: &str = "set ERGSCOPE_HOME to a writable folder of your own that allows execution";

/// An intact copy of this build's files. `clean` leaves it alone while it lives.
#[derive(Debug)]
pub struct Prefix {
    root: PathBuf,
    is_temporary: bool,
    _in_use: Option<File>,
}

impl Prefix {
    /// Finds, unpacks or repairs the copy in the first home that can hold it.
    pub fn unpack() -> Result<Self> {
        Self::unpack_or_explain().map_err(|causes| {
            let causes = causes.join("\n  ");
            anyhow!("found no folder for ergscope's libraries; {CURE}\n  {causes}")
        })
    }

    /// Like [`Self::unpack`], but a failure lists what was wrong with each home.
    pub fn unpack_or_explain() -> Result<Self, Vec<String>> {
        let mut causes = Vec::new();
        for home in Home::candidates() {
            let cause = match Self::unpack_in(&home) {
                Ok(prefix) => return Ok(prefix),
                Err(cause) => format!("{home}: {cause:#}"),
            };
            if home.is_chosen_by_user() {
                crate::terminal::note(&format!("ignoring {cause}"));
            }
            causes.push(cause);
        }
        Err(causes)
    }

    /// The folder that holds `lib` and `include`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that holds it, and the link to it.
    pub fn home(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// For whoever gives its path to programs that start later, or on other nodes.
    pub fn warn_if_temporary(&self) {
        if self.is_temporary {
            crate::terminal::note(&format!(
                "programs will load libraries from {}, which another user can make on a node \
                 that lacks it, or once it is purged; {CURE}",
                self.home().display()
            ));
        }
    }

    /// The library that records inside a program.
    pub fn recorder(&self) -> PathBuf {
        self.root.join("lib/libergscope.so")
    }

    /// The library that is preloaded for ROCTx, and that NVTX loads.
    pub fn markers_adapter(&self) -> PathBuf {
        self.root.join("lib/libergscope_markers.so")
    }

    /// The library that records MPI calls.
    pub fn mpi_adapter(&self) -> PathBuf {
        self.root.join("lib/libergscope_mpi.so")
    }

    /// The library with which a program samples itself.
    pub fn timer_adapter(&self) -> PathBuf {
        self.root.join("lib/libergscope_timer.so")
    }

    /// The library that is preloaded for OpenMP.
    pub fn openmp_adapter(&self) -> PathBuf {
        self.root.join("lib/libergscope_openmp.so")
    }

    /// The library that CUDA loads through `CUDA_INJECTION64_PATH`.
    pub fn cupti_adapter(&self) -> PathBuf {
        self.root.join("lib/libergscope_cupti.so")
    }

    /// The tracer of AMD GPUs: a client of rocprofiler-sdk, and a tool of the HSA runtime.
    pub fn rocprofiler_adapter(&self) -> PathBuf {
        self.root.join("lib/libergscope_rocprofiler.so")
    }

    /// The preloaded library that calls [`Self::rocprofiler_adapter`] when ROCm starts.
    pub fn rocm_gate(&self) -> PathBuf {
        self.root.join("lib/libergscope_rocm_gate.so")
    }

    /// The source of the Fortran module.
    pub fn fortran_source(&self) -> PathBuf {
        self.root.join("include/ergscope.f90")
    }

    /// Where a linked program looks for the recorder, as a list with colons.
    pub fn rpath(&self) -> String {
        self.warn_if_temporary();
        rpath(&self.root)
    }

    fn unpack_in(home: &Home) -> Result<Self> {
        home.prepare()?;
        let name = contents::folder_name();
        let root = home.path().join(&name);
        // A `clean` may take the folder away until we hold the lock.
        for _ in 0..20 {
            if !root.is_dir() {
                create(home.path(), &root).context("cannot write the libraries")?;
            }
            contents::check_folders(&root)?;
            let lock::Claim::Granted(in_use) = lock::share(&root) else {
                std::thread::sleep(std::time::Duration::from_millis(10));
                continue;
            };
            contents::repair(&root)?;
            // Only programs linked against a removed version need the link.
            let _ = point_current_at(home.path(), &name);
            return Ok(Self {
                root,
                is_temporary: home.is_temporary(),
                _in_use: in_use,
            });
        }
        bail!("`ergscope clean` is removing it")
    }
}

/// Whether a folder of this name is the prefix of some build.
pub fn is_prefix_name(name: &str) -> bool {
    name.strip_prefix(contents::FOLDER_STEM)
        .is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Moves a finished folder into place, unless another process was quicker.
///
/// The loser must not replace the winner's files: on NFS that would take them
/// from under programs that run on other nodes.
pub fn publish(finished: &Path, destination: &Path) -> io::Result<()> {
    match fs::rename(finished, destination) {
        // A `clean` may have removed the winner's folder again by now.
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        Err(_) if destination.is_dir() => Ok(()),
        result => result,
    }
}

fn rpath(root: &Path) -> String {
    let current = root.with_file_name(CURRENT);
    format!("{}/lib:{}/lib", root.display(), current.display())
}

fn create(home: &Path, root: &Path) -> io::Result<()> {
    leftovers::sweep(home, SURELY_ABANDONED);
    let scratch = Scratch::new(home)?;
    let staged = scratch.path().join("prefix");
    contents::write_all(&staged, root)?;
    if fs::symlink_metadata(root).is_ok_and(|found| !found.is_dir()) {
        fs::remove_file(root)?;
    }
    publish(&staged, root)
}

fn point_current_at(home: &Path, name: &str) -> io::Result<()> {
    let link = home.join(CURRENT);
    match fs::read_link(&link) {
        Ok(target) if target == Path::new(name) => Ok(()),
        Ok(target) if target.to_str().is_some_and(is_prefix_name) => {
            let scratch = Scratch::new(home)?;
            let staged = scratch.path().join(CURRENT);
            symlink(name, &staged)?;
            fs::rename(staged, link)
        }
        // This fails, as it should, if the user has something of that name.
        _ => symlink(name, link),
    }
}
