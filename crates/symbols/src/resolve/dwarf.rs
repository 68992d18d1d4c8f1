//! Reads lines and inlined calls from DWARF, wherever its parts are kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::gimli::{self, DwLang, EndianSlice, LittleEndian, SectionId};
use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};

use super::debug_files::{self, path_of};
use super::elf::{Elf, Storage};
use super::naming::{RawFrame, Texts};

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// A module's debug information.
pub struct Debug<'a> {
    context: Context<Bytes<'a>>,
    package: Option<gimli::DwarfPackage<Bytes<'a>>>,
    /// Where the module lies: `.dwo` files may have moved along with it.
    folder: Option<PathBuf>,
    storage: &'a Storage,
}

/// The others describe variables and macros, and would be unpacked for nothing.
fn is_needed(id: SectionId) -> bool {
    use SectionId::*;
    !matches!(
        id,
        DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugTypes | DebugNames
    )
}

fn bytes(content: Option<&[u8]>) -> Bytes<'_> {
    Bytes::new(content.unwrap_or_default(), LittleEndian)
}

fn load<'a>(section: impl Fn(SectionId) -> Option<&'a [u8]>) -> Option<gimli::Dwarf<Bytes<'a>>> {
    let needed = |id| Ok::<_, ()>(bytes(is_needed(id).then(|| section(id)).flatten()));
    gimli::Dwarf::load(needed).ok()
}

impl<'a> Debug<'a> {
    /// That in `elf`, which lies at `path` and belongs to the module at `module`.
    pub fn open(elf: &Elf<'a>, path: &Path, module: &Path, storage: &'a Storage) -> Option<Self> {
        let mut dwarf = load(|id| storage.section(elf, id.name()))?;
        if let Some(shared) = debug_files::shared(elf, path, storage) {
            dwarf.set_sup(load(|id| storage.section(&shared, id.name()))?);
        }
        let package = [module, path].into_iter().find_map(|beside| {
            let mut name = beside.as_os_str().to_owned();
            name.push(".dwp");
            let elf = storage.open(name.as_ref())?;
            let section = |id: SectionId| storage.section(&elf, id.dwo_name()?);
            let section = |id| Ok::<_, gimli::Error>(bytes(section(id)));
            gimli::DwarfPackage::load(section, bytes(None)).ok()
        });
        Some(Self {
            package,
            folder: module.parent().map(Path::to_owned),
            ..Self::new(dwarf, storage)?
        })
    }

    /// That of code which is all in one piece, given its sections by name.
    pub fn whole(section: impl Fn(&str) -> Option<&'a [u8]>, storage: &'a Storage) -> Option<Self> {
        Self::new(load(|id| section(id.name()))?, storage)
    }

    fn new(mut dwarf: gimli::Dwarf<Bytes<'a>>, storage: &'a Storage) -> Option<Self> {
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        Some(Self {
            context: Context::from_dwarf(dwarf).ok()?,
            package: None,
            folder: None,
            storage,
        })
    }

    /// The innermost first.
    pub fn frames(&self, address: u64, texts: &mut Texts) -> Vec<RawFrame> {
        // The library adds 1 to an address.
        let mut lookup = self.context.find_frames(address.min(u64::MAX - 1));
        let found = loop {
            match lookup {
                LookupResult::Output(found) => break found,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(&load).map(Arc::new));
                }
            }
        };
        let Ok(mut found) = found else {
            return Vec::new();
        };
        let mut frames = Vec::new();
        while let Ok(Some(frame)) = found.next() {
            let (function, at) = (frame.function.as_ref(), frame.location.as_ref());
            frames.push(RawFrame {
                symbol: function.map(|function| texts.get(&function.name.to_string_lossy())),
                is_fortran: function.and_then(|it| it.language).is_some_and(is_fortran),
                file: at.and_then(|at| at.file).map(|file| texts.path(file)),
                line: at.and_then(|at| at.line).filter(|&line| line > 0),
            });
        }
        frames
    }

    fn split_unit(&self, wanted: &SplitDwarfLoad<Bytes<'a>>) -> Option<gimli::Dwarf<Bytes<'a>>> {
        let package = self.package.as_ref();
        let packed = package.and_then(|it| it.find_cu(wanted.dwo_id, &wanted.parent).ok()?);
        packed.or_else(|| {
            let name = path_of(wanted.path?.slice());
            let built = path_of(wanted.comp_dir.map_or(&[], |it| it.slice())).join(name);
            let moved = self.folder.as_ref().zip(name.file_name());
            let moved = moved.map(|(folder, name)| folder.join(name));
            [built].into_iter().chain(moved).find_map(|path| {
                let elf = self.storage.open(&path)?;
                let mut dwarf = load(|id| self.storage.section(&elf, id.dwo_name()?))?;
                dwarf.make_dwo(&wanted.parent);
                let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
                (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
            })
        })
    }
}

fn is_fortran(language: DwLang) -> bool {
    const FORTRAN_2018: DwLang = DwLang(0x2d);
    matches!(
        language,
        gimli::DW_LANG_Fortran77
            | gimli::DW_LANG_Fortran90
            | gimli::DW_LANG_Fortran95
            | gimli::DW_LANG_Fortran03
            | gimli::DW_LANG_Fortran08
            | FORTRAN_2018
    )
}
