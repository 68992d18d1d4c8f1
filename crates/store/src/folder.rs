//! The run folder and its manifest.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Error;

/// Rises only when an older ergscope would misread a run.
pub const FORMAT_VERSION: u32 = 1;

const MANIFEST: &str = "run.json";
const FORMAT_NAME: &str = "ergscope-run";
const NODE_EXTENSION: &str = "ergs";

/// Several times what the longest command line can become as JSON.
const MAX_MANIFEST_BYTES: u64 = 64 << 20;

/// What `run.json` says. It is written once, before the program starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    version: u32,
    /// The program and its arguments.
    #[serde(default)]
    pub command: Vec<String>,
    /// Equal for all the ranks of its job, if each has its own `ergscope run`.
    #[serde(default)]
    pub key: String,
    /// Tells it from an earlier run with the same key.
    #[serde(default)]
    id: u64,
}

impl Manifest {
    /// For a run of this command in the current format.
    pub fn new(command: Vec<String>) -> Self {
        Self {
            format: FORMAT_NAME.to_owned(),
            version: FORMAT_VERSION,
            command,
            key: String::new(),
            id: RandomState::new().hash_one(()) >> 11,
        }
    }

    /// For the job with this key.
    pub fn with_key(self, key: String) -> Self {
        Self { key, ..self }
    }

    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let not_a_run = |cause: String| Error::NotARun {
            path: folder.to_owned(),
            cause,
        };
        let path = folder.join(MANIFEST);
        if !fs::metadata(folder)
            .map_err(Error::reading(folder))?
            .is_dir()
        {
            return Err(not_a_run("it is not a folder".to_owned()));
        }
        if fs::metadata(&path).map_or_else(
            |cause| cause.kind() == ErrorKind::NotFound,
            |file| !file.is_file(),
        ) {
            return Err(not_a_run(format!("it has no {MANIFEST}")));
        }
        if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_MANIFEST_BYTES) {
            let limit = MAX_MANIFEST_BYTES >> 20;
            return Err(not_a_run(format!("its {MANIFEST} is over {limit} MiB")));
        }
        let mut text = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_MANIFEST_BYTES).read_to_end(&mut text))
            .map_err(Error::reading(&path))?;
        // An editor may have saved it with a byte-order mark.
        match serde_json::from_slice::<Self>(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)) {
            Ok(manifest) if manifest.format == FORMAT_NAME => Ok(manifest),
            Ok(_) => Err(not_a_run(format!("its {MANIFEST} is another program's"))),
            Err(cause) => Err(not_a_run(format!("its {MANIFEST} is damaged ({cause})"))),
        }
    }
}

/// A folder that holds one run.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
}

impl Folder {
    pub(crate) fn new(path: &Path, manifest: Manifest) -> Self {
        Self {
            path: path.to_owned(),
            manifest,
        }
    }

    /// Opens a run, whether finished or not.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let manifest = Manifest::read(path)?;
        if manifest.version > FORMAT_VERSION {
            return Err(Error::TooNew {
                path: path.to_owned(),
                version: manifest.version,
            });
        }
        Ok(Self::new(path, manifest))
    }

    /// Whether `path` is a file with a name that a run's files have.
    pub fn is_part(path: &Path) -> bool {
        is_node_file(path) || path.ends_with(MANIFEST) && path.is_file()
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it says of the run.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Where its manifest is.
    pub fn manifest_file(&self) -> PathBuf {
        self.path.join(MANIFEST)
    }

    /// Writes the manifest to `file`, which must not exist.
    pub(crate) fn write_manifest(&self, file: &Path) -> io::Result<()> {
        let text = serde_json::to_string_pretty(&self.manifest)? + "\n";
        let written = File::create_new(file)?.write_all(text.as_bytes());
        written.inspect_err(|_| drop(fs::remove_file(file)))
    }

    pub(crate) fn is_node_name(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        name.starts_with(b"node-") && path.extension().is_some_and(|it| it == NODE_EXTENSION)
    }

    /// Where the node `host` writes.
    pub fn node_file(&self, host: &str) -> PathBuf {
        let safe = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let host: String = host.chars().map(safe).collect();
        self.path.join(format!("node-{host}.{NODE_EXTENSION}"))
    }

    /// Whether two node files are of one host, by their names.
    pub fn are_of_one_host(a: &Path, b: &Path) -> bool {
        host_and_number(a).0 == host_and_number(b).0
    }

    /// The nodes' files, by name.
    pub fn node_files(&self) -> Result<Vec<PathBuf>, Error> {
        self.list_node_files().map_err(Error::reading(&self.path))
    }

    pub(crate) fn list_node_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let path = entry?.path();
            if is_node_file(&path) {
                files.push(path);
            }
        }
        files.sort_by_cached_key(|file| host_and_number(file));
        Ok(files)
    }
}

/// A host's first file has no number.
fn host_and_number(file: &Path) -> (PathBuf, Option<u32>) {
    let stem = file.with_extension("");
    let number = stem.extension().and_then(|it| it.to_str()?.parse().ok());
    (stem.with_extension(""), number)
}

fn is_node_file(path: &Path) -> bool {
    Folder::is_node_name(path) && path.is_file()
}
