//! Each kernel's local memory, from its cubin. CUPTI's records have a field for it, but say 0 for
//! a kernel with an array of 800 bytes.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use ergscope_adapter_common::Shape;
use ergscope_adapter_common::separate::elf;

#[derive(Default)]
pub struct Frames {
    /// By a hash of the name, as libraries bring thousands of long ones that never run.
    bytes: HashMap<u64, u32>,
    /// By the name's id: the answers so far.
    asked: BTreeMap<u32, u32>,
}

impl Frames {
    pub fn add(&mut self, cubin: &[u8]) -> Option<()> {
        const STACK_BYTES: u8 = 0x12;
        let sections = elf::sections(cubin)?;
        let symbols = elf::symbols(&sections, b".symtab")?;
        let info = sections.iter().find(|it| it.name == b".nv.info")?;
        self.asked.clear();
        for (_, value) in attributes(info.contents).filter(|it| it.0 == STACK_BYTES) {
            let name = symbols.get(elf::number(value?, 0, 4)?)?.name.to_bytes();
            let bytes = elf::number(value?, 4, 4)? as u32;
            let known = self.bytes.entry(self.key(name)).or_insert(bytes);
            // A record does not say which module's kernel of that name has run.
            if *known != bytes {
                *known = Shape::UNKNOWN;
            }
        }
        Some(())
    }

    /// A thread's bytes in the kernel `name`, whose id is `id`.
    #[inline]
    pub fn of(&mut self, id: u32, name: &[u8]) -> u32 {
        if let Some(&bytes) = self.asked.get(&id) {
            return bytes;
        }
        let bytes = self.bytes.get(&self.key(name)).copied();
        *self
            .asked
            .entry(id)
            .or_insert(bytes.unwrap_or(Shape::UNKNOWN))
    }

    fn key(&self, name: &[u8]) -> u64 {
        self.bytes.hasher().hash_one(name)
    }
}

/// The attributes in an `.nv.info` section with their values. One that is cut short has none.
pub fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u8, Option<&[u8]>)> {
    const WITH_LENGTH: u8 = 4;
    std::iter::from_fn(move || {
        let (&[format, attribute, low, high], after) = rest.split_first_chunk()?;
        let length = match format {
            WITH_LENGTH => u16::from_le_bytes([low, high]).into(),
            _ => 0,
        };
        rest = after.get(length..).unwrap_or_default();
        Some((attribute, after.get(..length)))
    })
}
