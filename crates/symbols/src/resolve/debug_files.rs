//! Finds the files in which a stripped module's symbols and lines are kept.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ergscope_model::Module;
use object::Object;

use super::elf::{self, Elf, Storage};

/// Folders to search before the system's, parted by colons.
const VARIABLE: &str = "ERGSCOPE_DEBUG_PATH";
const SYSTEM: &str = "/usr/lib/debug";

/// An ELF file, and where it lies.
pub struct Found<'a> {
    pub elf: Elf<'a>,
    pub path: PathBuf,
}

fn roots() -> Vec<PathBuf> {
    let listed = env::var_os(VARIABLE).unwrap_or_default();
    let listed = env::split_paths(&listed).filter(|root| !root.as_os_str().is_empty());
    listed.chain([SYSTEM.into()]).collect()
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The first file with this build id, at one of `hints` or filed under the id.
fn by_build_id<'a>(id: &str, hints: Vec<PathBuf>, storage: &'a Storage) -> Option<Found<'a>> {
    let (head, tail) = id.split_at_checked(2)?;
    let filed = roots().into_iter();
    let filed = filed.map(|root| root.join(format!(".build-id/{head}/{tail}.debug")));
    filed.chain(hints).find_map(|path| {
        let elf = storage.open(&path)?;
        (elf::build_id(&elf)? == id).then_some(Found { elf, path })
    })
}

/// The module's debug file. `own` is absent if the module's own file is gone or has changed.
pub fn separate<'a>(
    module: &Module,
    own: Option<&Elf<'a>>,
    storage: &'a Storage,
) -> Option<Found<'a>> {
    let path = Path::new(&module.path);
    let link = own.and_then(|own| own.gnu_debuglink().ok()?);
    let mut hints = Vec::new();
    if let (Some((name, _)), Some(folder)) = (link, path.parent()) {
        let mirrored = folder.strip_prefix("/").unwrap_or(folder);
        let mirrors = roots().into_iter().map(|root| root.join(mirrored));
        let folders = [folder.into(), folder.join(".debug")].into_iter();
        let folders = folders.chain(mirrors).chain(roots());
        hints.extend(folders.map(|folder: PathBuf| folder.join(path_of(name))));
        hints.retain(|hint| hint != path);
    }
    if let Some(id) = &module.build_id {
        // A copy of the program that was not stripped, or not rebuilt, serves as well.
        hints.extend(roots().iter().map(|root| root.join(module.name())));
        return by_build_id(id, hints, storage);
    }
    let (_, checksum) = link?;
    hints.into_iter().find_map(|path| {
        let bytes = storage.map_path(&path)?;
        let elf = Elf::parse(bytes).ok()?;
        (crc32fast::hash(bytes) == checksum).then_some(Found { elf, path })
    })
}

/// The file into which `dwz` has moved what several debug files share.
pub fn shared<'a>(debug: &Elf<'a>, path: &Path, storage: &'a Storage) -> Option<Elf<'a>> {
    let (name, id) = debug.gnu_debugaltlink().ok()??;
    let name = path_of(name);
    // A relative name counts from the real file, of which `.build-id` holds only a link.
    let mut hints = vec![path.canonicalize().ok()?.parent()?.join(name)];
    if let Ok(inside) = name.strip_prefix(SYSTEM) {
        hints.extend(roots().iter().map(|root| root.join(inside)));
    }
    by_build_id(&elf::hexadecimal(id), hints, storage).map(|found| found.elf)
}
