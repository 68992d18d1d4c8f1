//! Finds the symbols that hold some addresses.

use std::cmp::Reverse;

use gimli::UnwindSection;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::elf::Elf;

/// An entry of a module's symbol table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Where it starts, as the ELF file states it.
    pub address: u64,
    /// Its length; 0 if the table does not say.
    pub bytes: u64,
    /// As the linker spells it.
    pub symbol: String,
}

/// A function in the table, whose name has not been read: most are never needed.
#[derive(Clone, Copy)]
pub struct Entry<'a, 'f> {
    pub start: u64,
    pub bytes: u64,
    pub symbol: &'f object::Symbol<'a, 'f>,
}

impl Entry<'_, '_> {
    /// Without its version, as in `memcpy@@GLIBC_2.14`.
    fn name(&self) -> &[u8] {
        let name = self.symbol.name_bytes().unwrap_or_default();
        name.split(|&byte| byte == b'@').next().unwrap_or_default()
    }

    pub fn function(&self) -> Function {
        Function {
            address: self.start,
            bytes: self.bytes,
            symbol: String::from_utf8_lossy(self.name()).into_owned(),
        }
    }
}

/// Of several names for one function, the least is the one that its callers write.
pub fn plainness(name: &str, is_local: bool) -> impl Ord + use<> {
    let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
    (is_local, underscores, name.len(), name.to_owned())
}

fn is_code(symbol: &object::Symbol, elf: &Elf) -> bool {
    let Some(section) = symbol.section_index() else {
        return false;
    };
    // Functions in assembly often lack a type; labels inside them are local.
    let is_untyped = symbol.kind() == SymbolKind::Unknown && symbol.is_global();
    let in_code = || (elf.section_by_index(section)).is_ok_and(|it| it.kind() == SectionKind::Text);
    symbol.kind() == SymbolKind::Text || is_untyped && in_code()
}

/// Gives every function, with the address at which its section is taken to start added.
fn each_function(elf: &Elf, base: &impl Fn(&object::Symbol) -> u64, mut each: impl FnMut(Entry)) {
    let symbols = match elf.symbol_table() {
        Some(_) => elf.symbols(),
        None => elf.dynamic_symbols(),
    };
    for symbol in symbols.filter(|symbol| is_code(symbol, elf)) {
        each(Entry {
            start: base(&symbol).wrapping_add(symbol.address()),
            bytes: symbol.size(),
            symbol: &symbol,
        });
    }
}

/// One function for each address at which any starts, in order.
pub fn all(elf: &Elf) -> Vec<Function> {
    let mut all = Vec::new();
    each_function(elf, &|_| 0, |entry| {
        all.push((entry.function(), entry.symbol.is_local()))
    });
    all.sort_by_cached_key(|(it, is_local)| (it.address, plainness(&it.symbol, *is_local)));
    all.dedup_by_key(|(function, _)| function.address);
    all.into_iter().map(|(function, _)| function).collect()
}

/// The innermost function around each of the sorted `addresses`.
///
/// The table is passed over once and never sorted, because it is usually far the longer.
pub fn around(
    elf: &Elf,
    base: impl Fn(&object::Symbol) -> u64,
    addresses: &[u64],
) -> Vec<Option<Function>> {
    let mut found: Vec<Option<(Function, bool)>> = vec![None; addresses.len()];
    // For each address, the last function that starts after the address before.
    let mut nearest = vec![None; addresses.len()];
    let rank = |(function, is_local): &(Function, bool)| {
        let name = plainness(&function.symbol, *is_local);
        (Reverse(function.address), function.bytes, name)
    };
    each_function(elf, &base, |entry| {
        let first = addresses.partition_point(|&address| address < entry.start);
        if let Some(nearest) = nearest.get_mut(first) {
            *nearest = (*nearest).max(Some((entry.start, entry.bytes, entry.symbol.index().0)));
        }
        let inside = addresses[first..].iter();
        let inside = inside.take_while(|&address| address - entry.start < entry.bytes);
        for best in &mut found[first..first + inside.count()] {
            let new = (entry.function(), entry.symbol.is_local());
            if best.as_ref().is_none_or(|best| rank(&new) < rank(best)) {
                *best = Some(new);
            }
        }
    });
    let mut last = None;
    let each = found.into_iter().zip(nearest).zip(addresses);
    each.map(|((found, nearest), &address)| {
        last = nearest.or(last);
        let found = found.map(|(function, _)| function);
        found.or_else(|| match last? {
            (start, 0, index) => without_length(elf, index, start, address),
            _ => None,
        })
    })
    .collect()
}

/// A function without a length reaches to the next, but only a whole table shows which that is.
fn without_length(elf: &Elf, index: usize, start: u64, address: u64) -> Option<Function> {
    let symbol = &elf.symbol_by_index(object::SymbolIndex(index)).ok()?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    let entry = Entry {
        start,
        bytes: 0,
        symbol,
    };
    (address.checked_sub(section.address())? < section.size()).then(|| entry.function())
}

/// Where the function around `address` starts, by the unwinding tables that stripping leaves.
pub fn start_by_unwinding(elf: &Elf, address: u64) -> Option<u64> {
    let index = elf.section_by_name(".eh_frame_hdr")?;
    let frames = elf.section_by_name(".eh_frame")?;
    let bases = gimli::BaseAddresses::default()
        .set_eh_frame_hdr(index.address())
        .set_eh_frame(frames.address());
    let index = gimli::EhFrameHdr::new(index.data().ok()?, gimli::LittleEndian);
    let index = index.parse(&bases, if elf.is_64() { 8 } else { 4 }).ok()?;
    let frames = gimli::EhFrame::new(frames.data().ok()?, gimli::LittleEndian);
    let table = index.table()?;
    let entry = table.fde_for_address(&frames, &bases, address, gimli::EhFrame::cie_from_offset);
    Some(entry.ok()?.initial_address())
}
