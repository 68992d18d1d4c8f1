//! Recognises a module's file, so that one that has been rebuilt is never read in its place.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

use ergscope_model::{Module, Stamp};

use super::elf::{self, Elf, Storage};

const VDSO: &str = "[vdso]";

/// Why nothing can be said of a module's addresses.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Unreadable {
    #[error("is gone")]
    Missing,
    #[error("has changed since it ran")]
    Changed,
    #[error("is no ELF file, or a damaged one")]
    Malformed,
    #[error("cannot be read ({0})")]
    Refused(String),
}

impl From<io::Error> for Unreadable {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            ErrorKind::NotFound => Self::Missing,
            _ => Self::Refused(cause.to_string()),
        }
    }
}

/// Describes `file`, which a program has loaded from `path`.
pub fn identify(path: &str, file: &File) -> Module {
    let storage = Storage::default();
    let parsed = (storage.map(file).ok()).and_then(|bytes| Elf::parse(bytes).ok());
    let build_id = parsed.as_ref().and_then(elf::build_id);
    Module {
        path: path.to_owned(),
        stamp: stamp(file).filter(|_| build_id.is_none()),
        build_id,
    }
}

fn stamp(file: &File) -> Option<Stamp> {
    let about = file.metadata().ok()?;
    let seconds = u64::try_from(about.mtime()).unwrap_or(0);
    Some(Stamp {
        bytes: about.len(),
        modified_ns: (seconds.saturating_mul(1_000_000_000))
            .saturating_add(about.mtime_nsec() as u64),
    })
}

/// The code that the kernel maps into every process, and its ELF image.
pub fn vdso() -> Option<(Module, &'static [u8])> {
    static IMAGE: OnceLock<Option<&[u8]>> = OnceLock::new();
    let image = (*IMAGE.get_or_init(own_vdso))?;
    let module = Module {
        path: VDSO.to_owned(),
        build_id: elf::build_id(&Elf::parse(image).ok()?),
        stamp: None,
    };
    Some((module, image))
}

fn own_vdso() -> Option<&'static [u8]> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let mut lines = maps.lines().map(str::split_whitespace);
    let mut fields = lines.find(|fields| fields.clone().nth(5) == Some(VDSO))?;
    let (start, end) = fields.next()?.split_once('-')?;
    let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
    // SAFETY: the kernel keeps this range mapped, readable and unchanged while the process lives.
    Some(unsafe { std::slice::from_raw_parts(start? as *const u8, end?.checked_sub(start?)?) })
}

/// The module's own file, if it is provably the one that ran.
pub fn open<'a>(module: &Module, storage: &'a Storage) -> Result<Elf<'a>, Unreadable> {
    let (bytes, is_stamped) = if module.path == VDSO {
        let (_, image) = vdso().ok_or(Unreadable::Missing)?;
        (image, false)
    } else {
        let file = elf::open_plain(Path::new(&module.path))?;
        let is_stamped = module.stamp.is_some() && module.stamp == stamp(&file);
        (storage.map(&file)?, is_stamped)
    };
    let parsed = Elf::parse(bytes).map_err(|_| Unreadable::Malformed)?;
    let is_same = match module.build_id {
        Some(_) => elf::build_id(&parsed) == module.build_id,
        None => is_stamped,
    };
    is_same.then_some(parsed).ok_or(Unreadable::Changed)
}
