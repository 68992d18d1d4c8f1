//! Reads lines and inlined calls from DWARF, wherever its parts are kept.
//!
//! A run's addresses are known all at once and are few beside the program's. So nothing is
//! indexed: each unit that has some is passed over once, as far as the last of them.

mod lines;
mod names;
mod scopes;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use gimli::{EndianSlice, LittleEndian, SectionId, UnitType};
use rustc_hash::FxHashMap;

use super::debug_files::{self, path_of};
use super::elf::{Elf, Storage};
use super::naming::{RawFrame, Texts};
use names::Names;

pub use lines::Files;

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Dwarf<'a> = gimli::Dwarf<Bytes<'a>>;
type Header<'a> = gimli::UnitHeader<Bytes<'a>>;
type Unit<'a, 'u> = gimli::UnitRef<'u, Bytes<'a>>;

/// A thread is worth starting for this many units.
const UNITS_PER_THREAD: usize = 8;
const MAX_THREADS: usize = 8;

/// A module's debug information.
pub struct Debug<'a> {
    dwarf: Dwarf<'a>,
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

fn load<'a>(section: impl Fn(SectionId) -> Option<&'a [u8]>) -> Option<Dwarf<'a>> {
    let needed = |id| Ok::<_, ()>(bytes(is_needed(id).then(|| section(id)).flatten()));
    Dwarf::load(needed).ok()
}

/// Up to any damage, by rising offset.
fn headers<'a>(dwarf: &Dwarf<'a>) -> Vec<Header<'a>> {
    let mut units = dwarf.units();
    std::iter::from_fn(|| units.next().ok()?).collect()
}

/// Which of the sorted `addresses` lie in `range`.
///
/// A linker that discards a function leaves its description behind, at address 0 or 1, from where
/// it may reach over code that was kept.
fn within(addresses: &[u64], range: gimli::Range) -> std::ops::Range<usize> {
    let [first, end] = [range.begin, range.end].map(|at| addresses.partition_point(|&it| it < at));
    if range.begin > 1 {
        first..end.max(first)
    } else {
        0..0
    }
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
            dwarf,
            package,
            folder: module.parent().map(Path::to_owned),
            storage,
        })
    }

    /// That of code which is all in one piece, given its sections by name.
    pub fn whole(section: impl Fn(&str) -> Option<&'a [u8]>, storage: &'a Storage) -> Option<Self> {
        Some(Self {
            dwarf: load(|id| section(id.name()))?,
            package: None,
            folder: None,
            storage,
        })
    }

    /// The frames of each of the sorted `addresses`, the innermost first.
    pub fn frames(&self, addresses: &[u64]) -> Vec<Vec<RawFrame>> {
        let headers = headers(&self.dwarf);
        let units = self.worth_reading(&headers, addresses);
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut names, mut texts) = (Names::new(&self.dwarf, &headers), Texts::default());
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let turns = turns.map_while(|turn| Some((turn, units.get(turn)?)));
            let read = turns.filter_map(|(turn, (header, listed))| {
                let unit = self.dwarf.unit(**header).ok()?;
                let unit = unit.unit_ref(&self.dwarf);
                let mut own = listed.clone().or_else(|| claimed(unit, addresses))?;
                own.sort_unstable();
                own.dedup();
                let wanted: Vec<u64> = own.iter().map(|&index| addresses[index]).collect();
                let found = self.frames_in(unit, &wanted, &mut names, &mut texts)?;
                Some((turn, own, found))
            });
            read.collect::<Vec<_>>()
        };
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        let helpers = (units.len() / UNITS_PER_THREAD).min(MAX_THREADS);
        let mut read = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work);
            let helpers = (1..helpers).take_while(|&count| count < cores());
            let helpers: Vec<_> = helpers.flat_map(spawn).collect();
            let mut read = work();
            read.extend(helpers.into_iter().flat_map(|it| it.join()).flatten());
            read
        });
        // Several units describe a function that each of them instantiates. The first counts.
        read.sort_by_key(|&(turn, ..)| turn);
        let mut all = vec![Vec::new(); addresses.len()];
        for (index, frames) in read.into_iter().flat_map(|it| it.1.into_iter().zip(it.2)) {
            if all[index].is_empty() {
                all[index] = frames;
            }
        }
        all
    }

    /// The units to which `.debug_aranges` gives some addresses, with their indices, and the units
    /// that it does not list.
    fn worth_reading<'h>(
        &self,
        headers: &'h [Header<'a>],
        addresses: &[u64],
    ) -> Vec<(&'h Header<'a>, Option<Vec<usize>>)> {
        let mut listed = FxHashMap::<_, Vec<usize>>::default();
        let mut is_taken = vec![false; addresses.len()];
        let mut sets = self.dwarf.debug_aranges.headers();
        while let Ok(Some(set)) = sets.next() {
            let own = listed.entry(set.debug_info_offset()).or_default();
            let mut entries = set.entries();
            while let Some(entry) = entries.next().transpose() {
                let inside = entry.map_or(0..0, |entry| within(addresses, entry.range()));
                own.extend(inside.filter(|&index| !std::mem::replace(&mut is_taken[index], true)));
            }
        }
        let is_any_left = is_taken.contains(&false);
        let units = headers.iter().filter_map(|header| {
            let own = listed.remove(&header.debug_info_offset()?);
            let has_code = matches!(
                header.type_(),
                UnitType::Compilation | UnitType::Skeleton(_)
            );
            let is_wanted = own.as_ref().map_or(is_any_left, |own| !own.is_empty());
            (has_code && is_wanted).then_some((header, own))
        });
        units.collect()
    }

    fn frames_in(
        &self,
        unit: Unit<'a, '_>,
        addresses: &[u64],
        names: &mut Names<'a, '_>,
        texts: &mut Texts,
    ) -> Option<Vec<Vec<RawFrame>>> {
        let program = unit.line_program.as_ref()?;
        let rows = lines::find(program.clone(), addresses);
        rows.iter().any(Option::is_some).then_some(())?;

        let (calls, is_fortran) = match self.split(unit) {
            Some((dwarf, split)) => {
                let headers = headers(&dwarf);
                let mut names = Names::new(&dwarf, &headers);
                scopes::find(split.unit_ref(&dwarf), addresses, &mut names, texts)
            }
            None => scopes::find(unit, addresses, names, texts),
        };
        let mut files = Files::new(unit.dwarf, program.header(), unit.comp_dir);
        let frames = rows.into_iter().zip(calls).map(|(row, scopes)| {
            // Each function is at the line at which it calls the one inside it.
            let mut at = row.unwrap_or_default();
            let nameless = (scopes.is_empty() && row.is_some()).then(Default::default);
            let frames = scopes.into_iter().rev().chain(nameless).map(|scope| {
                let (file, line) = std::mem::replace(&mut at, scope.call);
                RawFrame {
                    symbol: scope.name,
                    is_fortran,
                    file: file.and_then(|file| files.path(file, texts)),
                    line: line.try_into().ok().filter(|&line| line > 0),
                }
            });
            frames.collect()
        });
        Some(frames.collect())
    }

    /// The part of `skeleton` that `-gsplit-dwarf` has put in another file.
    fn split(&self, skeleton: Unit<'a, '_>) -> Option<(Dwarf<'a>, gimli::Unit<Bytes<'a>>)> {
        let storage = self.storage;
        let id = skeleton.dwo_id?;
        let with_unit = |dwarf: Dwarf<'a>| {
            let mut units = headers(&dwarf).into_iter().flat_map(|it| dwarf.unit(it));
            let mut unit = units.find(|unit| unit.dwo_id == Some(id))?;
            unit.copy_relocated_attributes(&skeleton);
            Some((dwarf, unit))
        };
        let package = self.package.as_ref();
        let packed = package.and_then(|it| it.find_cu(id, skeleton.dwarf).ok()?);
        packed.and_then(with_unit).or_else(|| {
            let name = skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?;
            let name = path_of(name.slice());
            let built = path_of(skeleton.comp_dir.map_or(&[], |it| it.slice())).join(name);
            let moved = self.folder.as_ref().zip(name.file_name());
            let moved = moved.map(|(folder, name)| folder.join(name));
            [built].into_iter().chain(moved).find_map(|path| {
                let elf = storage.open(&path)?;
                let mut dwarf = load(|id| storage.section(&elf, id.dwo_name()?))?;
                dwarf.make_dwo(skeleton.dwarf);
                with_unit(dwarf)
            })
        })
    }
}

/// The indices of the addresses that a unit says are its own, if any. One that gives no ranges, as
/// in a cubin, may have any.
fn claimed(unit: Unit, addresses: &[u64]) -> Option<Vec<usize>> {
    let (mut ranges, mut own) = (unit.unit_ranges().ok()?, None::<Vec<_>>);
    while let Ok(Some(range)) = ranges.next() {
        own.get_or_insert_default().extend(within(addresses, range));
    }
    Some(own.unwrap_or_else(|| (0..addresses.len()).collect())).filter(|own| !own.is_empty())
}
