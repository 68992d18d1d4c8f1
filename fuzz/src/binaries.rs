//! Resolves addresses in a program, a library or a GPU's code, and in the debug files beside it.

use std::fs::File;
use std::time::Instant;

use ergscope_model::Module;
use ergscope_symbols::{Function, GpuOffset, functions, identify, resolve, resolve_gpu};

use crate::bundle::Bundle;
use crate::packing::{self, FOLDER};

/// The bundle's file that was loaded.
pub const MODULE: &str = "module.elf";
/// Of a module, so many are looked into.
const FUNCTIONS: usize = 16;

fn load(bundle: &Bundle<'_>) -> Option<(Module, Vec<Function>)> {
    packing::write(bundle);
    let path = std::path::absolute(FOLDER).ok()?.join(MODULE);
    let module = identify(path.to_str()?, &File::open(&path).ok()?);
    let mut functions = functions(&module).unwrap_or_default();
    functions.truncate(FUNCTIONS);
    Some((module, functions))
}

/// Places all over the seeds' code, and the last that there is.
fn offsets() -> impl Iterator<Item = u64> {
    (0..0x2000).step_by(24).chain([u64::MAX])
}

pub fn cpu(bundle: &Bundle<'_>) {
    let Some((module, functions)) = load(bundle) else {
        return;
    };
    let inside = |it: &Function| [0, it.bytes / 2, it.bytes].map(|at| it.address.wrapping_add(at));
    let addresses = Vec::from_iter(functions.iter().flat_map(inside).chain(offsets()));
    if let Ok(found) = resolve(&module, &addresses) {
        assert_eq!(found.len(), addresses.len());
    }
}

pub fn gpu(bundle: &Bundle<'_>) {
    let functions = load(bundle).map(|it| it.1).unwrap_or_default();
    let names = functions.iter().map(|it| Some(&*it.symbol)).chain([None]);
    let inside = |function| offsets().map(move |offset| GpuOffset { function, offset });
    let offsets = Vec::from_iter(names.flat_map(inside));
    // With its deadline past, no disassembler is started.
    if let Ok(found) = resolve_gpu(bundle.file(MODULE), &offsets, Instant::now()) {
        assert_eq!(found.len(), offsets.len());
    }
}
