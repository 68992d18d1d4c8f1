//! Writes the table of embedded files and the hash that names their folder.

use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result};

use crate::watch;

/// The rows of `FILES` and `LINKS` in `src/prefix/contents.rs`.
#[derive(Default)]
pub struct Table {
    rows: String,
    links: String,
    hasher: DefaultHasher,
}

impl Table {
    /// Embeds `source` under its own name in the prefix's `folder`.
    pub fn add_file(&mut self, folder: &str, source: &Path) -> Result<()> {
        let place = format!("{folder}/{}", file_name(source)?);
        self.add(&place, source, "Verbatim(include_bytes!")
    }

    /// Embeds every file under `source` in the prefix's `folder`.
    pub fn add_folder(&mut self, folder: &str, source: &Path) -> Result<()> {
        watch(source);
        let mut files: Vec<_> = fs::read_dir(source)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .with_context(|| format!("cannot list {}", source.display()))?;
        // Python leaves a `__pycache__` beside its sources.
        files.retain(|path| !path.ends_with("__pycache__"));
        files.sort();
        files.iter().try_for_each(|path| match path.is_dir() {
            true => self.add_folder(&format!("{folder}/{}", file_name(path)?), path),
            false => self.add_file(folder, path),
        })
    }

    /// Has a symbolic link at `place` lead to `target`.
    pub fn add_link(&mut self, place: &str, target: &str) -> Result<()> {
        (place, target).hash(&mut self.hasher);
        Ok(writeln!(self.links, "    ({place:?}, {target:?}),")?)
    }

    /// Embeds a text whose paths are filled in when it is unpacked to `place`.
    pub fn add_template(&mut self, place: &str, templates: &Path) -> Result<()> {
        let source = templates.join(format!("{}.in", file_name(Path::new(place))?));
        watch(&source);
        self.add(place, &source, "Template(include_str!")
    }

    /// Writes the Rust source that defines `FILES`, `LINKS` and `HASH`.
    pub fn write(mut self, destination: &Path) -> Result<()> {
        // The templates mention the version.
        env!("CARGO_PKG_VERSION").hash(&mut self.hasher);
        let source = format!(
            "const FILES: &[(&str, Content)] = &[\n{}];\n\
             const LINKS: &[(&str, &str)] = &[\n{}];\nconst HASH: &str = \"{:016x}\";\n",
            self.rows,
            self.links,
            self.hasher.finish()
        );
        fs::write(destination, source)
            .with_context(|| format!("cannot write {}", destination.display()))
    }

    fn add(&mut self, place: &str, source: &Path, constructor: &str) -> Result<()> {
        let bytes =
            fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
        (place, bytes).hash(&mut self.hasher);
        writeln!(
            self.rows,
            "    ({place:?}, Content::{constructor}({source:?}))),"
        )?;
        Ok(())
    }
}

fn file_name(path: &Path) -> Result<&str> {
    path.file_name()
        .and_then(|name| name.to_str())
        .with_context(|| format!("{} has no UTF-8 file name", path.display()))
}
