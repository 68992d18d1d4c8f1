//! Tells from a cubin which kernels can wait for someone else.
//!
//! A counted launch does not return until its kernel has finished. To wait for the host or for
//! another kernel, a kernel must see their writes, and that takes a coherent load, an atomic
//! operation with a result, or a fence. Most kernels have none.

use std::collections::HashMap;

use ergscope_adapter_common::separate::elf;

/// By name: whether a kernel, in any module that has one of that name, may wait.
#[derive(Default)]
pub struct Kernels(HashMap<Box<[u8]>, bool>);

impl Kernels {
    pub fn add(&mut self, cubin: &[u8]) -> Option<()> {
        const IS_KERNEL: u8 = 0x10;
        let sections = elf::sections(cubin)?;
        let symbols = elf::symbols(&sections, b".symtab")?;
        let architecture = architecture(cubin)?;
        let is_code = |section: &elf::Section| section.name.starts_with(b".text.");
        let mut polling: Vec<_> = (sections.iter())
            .map(|section| is_code(section) && polls(section.contents, architecture))
            .collect();
        let kernels: Vec<_> = (symbols.iter())
            .filter(|symbol| symbol.kind == elf::FUNCTION && symbol.flags & IS_KERNEL != 0)
            .filter(|symbol| symbol.section != 0)
            .map(|kernel| (kernel, polling.get_mut(kernel.section).map(std::mem::take)))
            .collect();
        // What is left was compiled on its own, and any kernel may call it.
        let callee_polls = polling.contains(&true);
        for (kernel, polls) in kernels {
            *self.0.entry(kernel.name.to_bytes().into()).or_default() |=
                callee_polls || polls != Some(false);
        }
        Some(())
    }

    pub fn has(&self, kernel: &[u8]) -> bool {
        self.0.contains_key(kernel)
    }

    pub fn may_wait(&self, kernel: &[u8]) -> bool {
        self.0.get(kernel) != Some(&false)
    }
}

/// The 90 of `sm_90`.
fn architecture(cubin: &[u8]) -> Option<u8> {
    const FLAGS: usize = 48;
    let abi_version = *cubin.get(8)?;
    cubin.get(FLAGS + usize::from(abi_version >= 8)).copied()
}

/// The encodings are those that `ptxas` 13.0 gives. Other architectures are assumed to poll.
fn polls(code: &[u8], architecture: u8) -> bool {
    const LOADS: [u16; 2] = [0x180, 0x181];
    const ATOMICS: [u16; 5] = [0x18a, 0x18b, 0x1a3, 0x1a8, 0x1a9];
    const FENCES: [u16; 2] = [0x18f, 0x192];
    let weak_or_constant = match architecture {
        75 => [7, 3],
        80..=121 => [0, 4],
        _ => return true,
    };
    let is_polling = |instruction: &[u8]| {
        let bits = u128::from_le_bytes(instruction.try_into().unwrap_or_default());
        let (operation, order) = (bits as u16 & 0x1ff, (bits >> 77) as u8 & 0xf);
        LOADS.contains(&operation) && !weak_or_constant.contains(&order)
            || ATOMICS.contains(&operation)
            || FENCES.contains(&operation)
    };
    code.is_empty() || code.chunks(16).any(is_polling)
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
            let all = kernels.0.keys().filter(|name| !kernels.may_wait(name));
            let mut harmless: Vec<_> = all.map(|name| String::from_utf8_lossy(name)).collect();
            harmless.sort();
            assert_eq!(harmless, ["plain", "tally"], "sm_{architecture}");
            assert_eq!(kernels.0.len(), 8);
        }
    }

    #[test]
    fn code_that_cannot_be_read_may_wait() {
        let (mut kernels, mut code) = (Kernels::default(), cubin(90));
        (0..code.len()).step_by(97).for_each(|length| {
            kernels.add(&code[..length]);
        });
        assert!(kernels.may_wait(b"unheard_of"));
        code[49] = 130;
        kernels.add(&code).unwrap();
        assert!(kernels.may_wait(b"plain"));
    }
}
