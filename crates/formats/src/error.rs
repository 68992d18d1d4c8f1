//! Why a file cannot be used.

use std::io::{self, ErrorKind};
use std::path::Path;

/// Names the file, the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<dyn std::error::Error + Send + Sync>);

impl Error {
    pub(crate) fn new(path: &Path, message: impl Into<String>) -> Self {
        Self(format!("cannot use {path:?}: {}", message.into()).into())
    }

    pub(crate) fn reading(path: &Path, cause: &io::Error) -> Self {
        let cure = match cause.kind() {
            ErrorKind::InvalidInput | ErrorKind::InvalidData => "; copy the file again",
            ErrorKind::NotFound | ErrorKind::IsADirectory => "; check the path",
            _ => "",
        };
        Self::new(path, format!("{cause}{cure}"))
    }

    /// For a file that cannot be of one run with the others.
    pub(crate) fn of_several_runs(path: &Path, cause: &str) -> Self {
        let cure = "give each run in turn, or compare them with `report --by KEY`";
        Self::new(path, format!("{cause}; {cure}"))
    }

    /// Passes on an error that names its file already.
    pub(crate) fn other(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self(Box::new(error))
    }
}

/// A cell as a message shows it: in quotes, escaped and short.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 40;
    match text.char_indices().nth(MAX_CHARS) {
        Some((cut, _)) => format!("{:?}", format!("{}…", &text[..cut])),
        None => format!("{text:?}"),
    }
}
