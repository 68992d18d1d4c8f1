//! Names the stubs through which a module calls into others. They have no symbols.

use object::{Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationTarget, SymbolIndex};
use rustc_hash::FxHashMap;

use super::Function;
use super::elf::Elf;

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// Follows a stub to the slot that it jumps through, and the slot to its symbol.
pub struct Stubs<'a, 'f> {
    elf: &'f Elf<'a>,
    sections: Vec<object::Section<'a, 'f>>,
    slots: Option<FxHashMap<u64, SymbolIndex>>,
}

impl<'a, 'f> Stubs<'a, 'f> {
    pub fn of(elf: &'f Elf<'a>) -> Self {
        let sections = SECTIONS.iter().filter_map(|name| elf.section_by_name(name));
        Self {
            elf,
            sections: sections.collect(),
            slots: None,
        }
    }

    /// A stub whose target is chosen at run time has the name of its section.
    pub fn around(&mut self, address: u64) -> Option<Function> {
        let holds = |it: &&object::Section| address.wrapping_sub(it.address()) < it.size();
        let section = self.sections.iter().find(holds)?;
        let (start, code) = (section.address(), section.data().ok()?);
        let whole = Function {
            address: start,
            bytes: section.size(),
            symbol: section.name().ok()?.to_owned(),
        };
        let offset = (address - start) as usize;
        let stub = match self.elf.architecture() {
            Architecture::X86_64 => x86_64(code, start, offset, whole.symbol == ".plt.got"),
            Architecture::Aarch64 => aarch64(code, start, offset),
            _ => None,
        };
        let named = stub.and_then(|(offset, slot)| {
            Some(Function {
                address: start + offset as u64,
                bytes: 0,
                symbol: format!("{}@plt", self.target(slot)?),
            })
        });
        named.or(Some(whole))
    }

    fn target(&mut self, slot: u64) -> Option<&'a str> {
        let slots = self.slots.get_or_insert_with(|| {
            let relocations = self.elf.dynamic_relocations().into_iter().flatten();
            let named = relocations.filter_map(|(slot, relocation)| match relocation.target() {
                RelocationTarget::Symbol(index) => Some((slot, index)),
                _ => None,
            });
            named.collect()
        });
        let table = self.elf.dynamic_symbol_table()?;
        table.symbol_by_index(*slots.get(&slot)?).ok()?.name().ok()
    }
}

/// The offset of the stub at `offset`, and the slot of its `jmp *slot(%rip)`.
fn x86_64(code: &[u8], start: u64, offset: usize, may_be_short: bool) -> Option<(usize, u64)> {
    let is_short = may_be_short && !code.starts_with(ENDBR64);
    let offset = offset - offset % if is_short { 8 } else { 16 };
    let stub = code.get(offset..)?;
    let stub = stub.strip_prefix(ENDBR64).unwrap_or(stub);
    let stub = stub.strip_prefix(&[0xf2]).unwrap_or(stub);
    let (distance, rest) = stub.strip_prefix(&[0xff, 0x25])?.split_first_chunk()?;
    let next = start.wrapping_add((code.len() - rest.len()) as u64);
    let distance = i32::from_le_bytes(*distance).into();
    Some((offset, next.wrapping_add_signed(distance)))
}

/// The same for `adrp x16, page; ldr x17, [x16, #within]`, which may follow a `bti c`.
fn aarch64(code: &[u8], start: u64, offset: usize) -> Option<(usize, u64)> {
    const BTI_C: u32 = 0xd503_245f;
    let word = |at: usize| Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?));
    let is_adrp = |&at: &usize| word(at).is_some_and(|word| word & 0x9f00_001f == 0x9000_0010);
    let from = (offset & !3) + if word(offset & !3)? == BTI_C { 4 } else { 0 };
    let at = (0..=from).rev().step_by(4).take(6).find(is_adrp)?;
    let (adrp, ldr) = (word(at)?, word(at + 4)?);
    let pages = ((adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3) as i32;
    let page = (start.wrapping_add(at as u64) & !0xfff)
        .wrapping_add_signed(i64::from(pages << 11 >> 11) << 12);
    let slot = page.wrapping_add(u64::from(ldr >> 10 & 0xfff) * 8);
    (ldr & 0xffc0_03ff == 0xf940_0211).then_some((at, slot))
}
