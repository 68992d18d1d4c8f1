//! What the kernels in a cubin can do besides changing the program's allocations.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use ergscope_adapter_common::separate::Refusal;
use ergscope_adapter_common::separate::elf::{self, Section, Symbol};

use crate::frames::attributes;

/// The names of a module's variables, or why one of its kernels cannot be repeated.
pub type Findings = Result<Arc<[CString]>, Refusal>;

#[derive(Default)]
pub struct Catalogue {
    /// By a kernel's name, the findings for each module that has such a kernel.
    kernels: HashMap<CString, Vec<Findings>>,
    /// By a variable's name, its size; nothing if modules disagree.
    pub sizes: HashMap<CString, Option<u64>>,
    /// Why no kernel of any module can be repeated.
    pub hazard: Option<Refusal>,
}

impl Catalogue {
    /// Code that cannot be read adds nothing, so its kernels stay unknown.
    pub fn add(&mut self, cubin: &[u8]) -> Option<()> {
        const IS_KERNEL: u8 = 0x10;
        const IS_MANAGED: u8 = 0x04;
        let sections = elf::sections(cubin)?;
        let symbols = elf::symbols(&sections, b".symtab")?;
        let is_global = |symbol: &&Symbol| {
            let section = sections.get(symbol.section);
            symbol.bytes > 0 && section.is_some_and(|it| it.name.starts_with(b".nv.global"))
        };
        let globals = || symbols.iter().filter(is_global);
        if globals().any(|symbol| symbol.flags & IS_MANAGED != 0) {
            self.hazard = Some(Refusal::Managed);
        }
        let is_import = |symbol: &&Symbol| symbol.section == 0;
        if symbols
            .iter()
            .filter(is_import)
            .any(|import| import.name.to_bytes().ends_with(b"malloc"))
        {
            self.hazard = Some(Refusal::Heap);
        }
        for Symbol { name, bytes, .. } in globals() {
            let size = self.sizes.entry((*name).to_owned()).or_insert(Some(*bytes));
            *size = size.filter(|size| size == bytes);
        }
        let variables: Arc<[_]> = globals().map(|symbol| symbol.name.to_owned()).collect();

        let callers: Vec<_> = sections
            .iter()
            .filter(|section| calls_out(section, &symbols))
            .filter_map(|section| section.name.strip_prefix(b".nv.info."))
            .collect();
        let functions = || {
            let all = symbols.iter();
            all.filter(|symbol| symbol.kind == elf::FUNCTION && symbol.section != 0)
        };
        let is_caller = |function: &Symbol| callers.contains(&function.name.to_bytes());
        // Any kernel may call a function that was compiled on its own.
        let all_call = functions().any(|it| it.flags & IS_KERNEL == 0 && is_caller(it));
        for kernel in functions().filter(|symbol| symbol.flags & IS_KERNEL != 0) {
            let findings = match all_call || is_caller(kernel) {
                true => Err(Refusal::CallsOut),
                false => Ok(Arc::clone(&variables)),
            };
            let known = self.kernels.entry(kernel.name.to_owned()).or_default();
            if !known.contains(&findings) {
                known.push(findings);
            }
        }
        Some(())
    }

    pub fn find(&self, kernel: &[u8]) -> Vec<Findings> {
        let known = CString::new(kernel)
            .ok()
            .and_then(|name| self.kernels.get(&name));
        known.cloned().unwrap_or_default()
    }
}

/// Whether a function's `.nv.info` section lists a call into the driver. A failed assertion does
/// not count: it would have ended the real launch.
fn calls_out(section: &Section, symbols: &[Symbol]) -> bool {
    const EXTERNS: u8 = 0x0f;
    let is_harmless = |index: &[u8]| {
        let symbol = elf::number(index, 0, 4).and_then(|index| symbols.get(index));
        symbol.is_some_and(|symbol| symbol.name == c"__assertfail")
    };
    let is_call = |(attribute, value): (u8, Option<&[u8]>)| {
        value.is_none_or(|value| attribute == EXTERNS && !value.chunks(4).all(is_harmless))
    };
    section.name.starts_with(b".nv.info.") && attributes(section.contents).any(is_call)
}
