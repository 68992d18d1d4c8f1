//! Why a run folder cannot be made or opened.

use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;

/// Each names the path, the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot write {path:?}: {cause}; choose another folder with -o")]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {path:?}: {cause}; give the folder that `ergscope run` wrote")]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "{path:?} already holds a run; choose another folder with -o, or replace it with --force"
    )]
    Occupied { path: PathBuf },
    #[error("another `ergscope run` is writing to {path:?}; choose another folder with -o")]
    InUse { path: PathBuf },
    #[error("{path:?} holds a run.json that is not ergscope's; choose another folder with -o")]
    Foreign { path: PathBuf },
    #[error("{path:?} is not an ergscope run: {cause}; give the folder that `ergscope run` wrote")]
    NotARun { path: PathBuf, cause: String },
    #[error(
        "{path:?} is in format {version}, and this ergscope reads up to {FORMAT_VERSION}; \
         install a newer one"
    )]
    TooNew { path: PathBuf, version: u32 },
}

impl Error {
    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write {
            path: path.to_owned(),
            cause,
        }
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read {
            path: path.to_owned(),
            cause,
        }
    }
}
