//! Tells from a cubin which kernels can wait for someone else.
//!
//! A counted launch does not return until its kernel has finished. To wait for the host or for
//! another kernel, a kernel must see their writes, and that takes a coherent load, an atomic
//! operation with a result, or a fence. Most kernels have none.

use std::collections::HashMap;

use ergscope_adapter_common::separate::elf;

/// Whose writes a kernel can watch for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watch {
    #[default]
    Nobody,
    /// Libraries' kernels do, for their own blocks.
    Device,
    /// Those of the host and other devices too, as a volatile load does. Unknown code may.
    System,
}

/// By name: the widest watch of a kernel in any module that has one of that name.
#[derive(Default)]
pub struct Kernels(HashMap<Box<[u8]>, Watch>);

impl Kernels {
    pub fn add(&mut self, cubin: &[u8]) -> Option<()> {
        const IS_KERNEL: u8 = 0x10;
        let sections = elf::sections(cubin)?;
        let symbols = elf::symbols(&sections, b".symtab")?;
        let architecture = architecture(cubin)?;
        let of_section = |section: &elf::Section| match section.name.starts_with(b".text.") {
            true => watch(section.contents, architecture),
            false => Watch::Nobody,
        };
        let mut watches: Vec<_> = sections.iter().map(of_section).collect();
        let kernels: Vec<_> = (symbols.iter())
            .filter(|symbol| symbol.kind == elf::FUNCTION && symbol.flags & IS_KERNEL != 0)
            .filter(|symbol| symbol.section != 0)
            .map(|kernel| (kernel, watches.get_mut(kernel.section).map(std::mem::take)))
            .collect();
        // What is left was compiled on its own, and any kernel may call it.
        let callees = watches.into_iter().max()?;
        for (kernel, own) in kernels {
            let known = self.0.entry(kernel.name.to_bytes().into()).or_default();
            *known = callees.max(*known).max(own.unwrap_or(Watch::System));
        }
        Some(())
    }

    pub fn has(&self, kernel: &[u8]) -> bool {
        self.0.contains_key(kernel)
    }

    pub fn watch(&self, kernel: &[u8]) -> Watch {
        self.0.get(kernel).copied().unwrap_or(Watch::System)
    }
}

/// The 90 of `sm_90`.
fn architecture(cubin: &[u8]) -> Option<u8> {
    const FLAGS: usize = 48;
    let abi_version = *cubin.get(8)?;
    cubin.get(FLAGS + usize::from(abi_version >= 8)).copied()
}

/// The encodings are those that `ptxas` 13.0 gives.
fn watch(code: &[u8], architecture: u8) -> Watch {
    const LOADS: [u16; 2] = [0x180, 0x181];
    const ATOMICS: [u16; 5] = [0x18a, 0x18b, 0x1a3, 0x1a8, 0x1a9];
    const INVALIDATE: u16 = 0x18f;
    const FENCE: u16 = 0x192;
    // An access's order: weak or constant, or else coherent within the device.
    let (weak, on_device): ([u8; 2], &[u8]) = match architecture {
        75 => ([7, 3], &[8, 9, 10]),
        80..=121 => ([0, 4], &[5, 7]),
        _ => return Watch::System,
    };
    let of_instruction = |instruction: &[u8]| {
        let bits = u128::from_le_bytes(instruction.try_into().unwrap_or_default());
        let (operation, order) = (bits as u16 & 0x1ff, (bits >> 77) as u8 & 0xf);
        match operation {
            FENCE if (bits >> 76) & 7 > 2 => Watch::System,
            FENCE | INVALIDATE => Watch::Device,
            _ if LOADS.contains(&operation) && weak.contains(&order) => Watch::Nobody,
            _ if !LOADS.contains(&operation) && !ATOMICS.contains(&operation) => Watch::Nobody,
            _ if weak.contains(&order) || on_device.contains(&order) => Watch::Device,
            _ => Watch::System,
        }
    };
    (code.chunks(16).map(of_instruction).max()).unwrap_or(Watch::System)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cubin(architecture: u8) -> Vec<u8> {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/cuda_mock");
        std::fs::read(format!("{folder}/waits_sm{architecture}.cubin")).unwrap()
    }

    #[test]
    fn every_way_to_wait_is_seen_in_real_code() {
        for architecture in [75, 90, 120] {
            let mut kernels = Kernels::default();
            kernels.add(&cubin(architecture)).unwrap();
            for (names, watch) in [
                ("plain tally", Watch::Nobody),
                (
                    "locking adding adding_floats swapping fencing",
                    Watch::Device,
                ),
                ("spinning adding_widely fencing_widely", Watch::System),
            ] {
                for name in names.split(' ') {
                    let found = kernels.0.get(name.as_bytes());
                    assert_eq!(found, Some(&watch), "{name} on sm_{architecture}");
                }
            }
        }
    }

    #[test]
    fn code_that_cannot_be_read_may_wait() {
        let (mut kernels, mut code) = (Kernels::default(), cubin(90));
        (0..code.len()).step_by(97).for_each(|length| {
            kernels.add(&code[..length]);
        });
        assert_eq!(kernels.watch(b"unheard_of"), Watch::System);
        code[49] = 130;
        kernels.add(&code).unwrap();
        assert_eq!(kernels.watch(b"plain"), Watch::System);
    }
}
