//! Gives a cubin the addresses that it lacks.
//!
//! Each function has a section of its own, and all of them start at 0. Here an instruction's
//! address is its offset in the file, and the debug sections are relocated to match.

use std::collections::BTreeMap;
use std::time::Instant;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};
use object::{SectionKind, SymbolKind};
use rustc_hash::FxHashMap;

use super::cubin_lines::Lines;
use super::disassembly::{self, Instructions, Section};
use super::dwarf::Debug;
use super::elf::{Elf, Storage};
use super::naming::{Findings, Texts};
use super::{GpuOffset, table};

/// The header's `e_machine`, and where that lies.
const EM_CUDA: [u8; 2] = 190_u16.to_le_bytes();
const MACHINE_AT: std::ops::Range<usize> = 18..20;

const R_CUDA_32: u32 = 1;
const R_CUDA_64: u32 = 2;

pub struct Cubin<'a, 'f> {
    elf: &'f Elf<'a>,
    file: &'a [u8],
    storage: &'a Storage,
}

impl<'a, 'f> Cubin<'a, 'f> {
    /// `None` if the code is not NVIDIA's.
    pub fn open(elf: &'f Elf<'a>, file: &'a [u8], storage: &'a Storage) -> Option<Self> {
        (file.get(MACHINE_AT)? == EM_CUDA).then_some(Self { elf, file, storage })
    }

    /// Where the code section of `symbol` starts, and its length.
    fn code_around(&self, symbol: &object::Symbol) -> Option<(u64, u64)> {
        let section = self.elf.section_by_index(symbol.section_index()?).ok()?;
        (section.file_range()).filter(|_| section.kind() == SectionKind::Text)
    }

    /// What turns the value of `symbol` into an address. The driver may have set the section's.
    fn base(&self, symbol: &object::Symbol) -> u64 {
        let section = symbol.section_index();
        let section = section.and_then(|index| self.elf.section_by_index(index).ok());
        let loaded_at = section.map_or(0, |section| section.address());
        let counts_from = if symbol.address() >= loaded_at {
            loaded_at
        } else {
            0
        };
        let start = self.code_around(symbol).map(|(start, _)| start);
        start.map_or(0, |start| start.wrapping_sub(counts_from))
    }

    fn address(&self, symbol: &object::Symbol) -> u64 {
        self.base(symbol).wrapping_add(symbol.address())
    }

    fn functions(&self) -> impl Iterator<Item = object::Symbol<'a, 'f>> + use<'a, 'f> {
        let symbols = self.elf.symbols();
        symbols.filter(|symbol| symbol.kind() == SymbolKind::Text)
    }

    pub fn addresses(&self, offsets: &[GpuOffset]) -> Vec<Option<u64>> {
        let named = self
            .functions()
            .filter_map(|it| Some((it.name().ok()?, it)));
        let functions: FxHashMap<&str, _> = named.collect();
        let address = |at: &GpuOffset| {
            let symbol = functions.get(at.function?)?;
            let (start, bytes) = self.code_around(symbol)?;
            let address = self.address(symbol).checked_add(at.offset)?;
            (address.checked_sub(start)? < bytes).then_some(address)
        };
        offsets.iter().map(address).collect()
    }

    fn relocated(&self, name: &str) -> Option<&'a [u8]> {
        let section = self.elf.section_by_name(name)?;
        let mut bytes = section.data().ok()?.to_vec();
        for (at, relocation) in section.relocations() {
            let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
                (relocation.flags(), relocation.target())
            else {
                continue;
            };
            let width = match r_type.0 {
                R_CUDA_32 => 4,
                R_CUDA_64 => 8,
                _ => continue,
            };
            let field = bytes.get_mut(usize::try_from(at).ok()?..)?;
            let field = field.get_mut(..width)?;
            let mut addend = relocation.addend().to_le_bytes();
            if relocation.has_implicit_addend() {
                addend[..width].copy_from_slice(field);
            }
            let target = self.address(&self.elf.symbol_by_index(index).ok()?);
            let value = target.wrapping_add(u64::from_le_bytes(addend));
            field.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        Some(self.storage.keep(bytes))
    }

    /// `-lineinfo` puts inlined calls in the line table. `-G` puts them in `.debug_info`.
    pub fn findings(&self, addresses: &[u64], texts: &mut Texts) -> Vec<Findings> {
        let debug = Debug::whole(|name| self.relocated(name), self.storage);
        let described = debug.map_or(Vec::new(), |debug| debug.frames(addresses));
        let mut described = described.into_iter();
        let [lines, names] =
            [".debug_line", ".debug_str"].map(|name| self.relocated(name).unwrap_or_default());
        let lines = Lines::read(lines, names, texts);
        let functions = table::around(self.elf, |symbol| self.base(symbol), addresses);
        let findings = addresses.iter().zip(functions).map(|(&address, function)| {
            // A routine that ptxas appends to a kernel has no rows, and falls under the last one.
            let start = function.as_ref().map_or(0, |function| function.address);
            let frames = lines.frames(address, start);
            let inlined = described
                .next()
                .filter(|it| it.len() > 1 && frames.len() == 1);
            Findings {
                address,
                function,
                frames: inlined.unwrap_or(frames),
            }
        });
        findings.collect()
    }

    pub fn instructions(&self, addresses: &[u64], deadline: Instant) -> Instructions {
        let mut sections = BTreeMap::new();
        for symbol in self.functions() {
            let Some((start, bytes)) = self.code_around(&symbol) else {
                continue;
            };
            let first = addresses.get(addresses.partition_point(|&address| address < start));
            if first.is_some_and(|first| first - start < bytes) && self.address(&symbol) == start {
                let section = symbol.section_index();
                let section = section.and_then(|index| self.elf.section_by_index(index).ok());
                let name = section.and_then(|section| section.name().ok());
                let symbol_index = symbol.index().0;
                let section = Section {
                    start,
                    symbol_index,
                };
                sections.insert(name.unwrap_or_default(), section);
            }
        }
        disassembly::nvidia(self.file, &sections, addresses, deadline)
    }
}
