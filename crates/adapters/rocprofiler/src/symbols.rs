//! The names and registers of kernels, which records give only by id.

use std::collections::VecDeque;
use std::ffi::c_void;

use ergscope_adapter_common::{NameKind, Recorder, guarded, library, lock};
use rustc_hash::FxHashMap;

use crate::abi::{self, Event};
use crate::tracer;

/// The program can see a kernel end before the SDK does, so this many names outlive their code.
const KEPT_AFTER_UNLOAD: usize = 4096;

#[derive(Default)]
pub struct Symbols {
    by_id: FxHashMap<u64, Symbol>,
    unloaded: VecDeque<u64>,
}

pub struct Symbol {
    pub text: Box<[u8]>,
    /// Those that a thread is given, which on CDNA are of two kinds.
    pub registers: u32,
    /// Defined on first use: a library loads thousands of kernels that never run.
    name: Option<u32>,
}

impl Symbols {
    pub fn get(&mut self, id: u64) -> Option<&mut Symbol> {
        self.by_id.get_mut(&id)
    }

    fn load(&mut self, symbol: abi::Symbol, descriptor: &[u8]) {
        let text = descriptor.strip_suffix(b".kd").unwrap_or(descriptor).into();
        let registers = symbol.vector_registers;
        let loaded = Symbol {
            text,
            registers: registers.saturating_add(symbol.accumulation_registers),
            name: None,
        };
        self.by_id.insert(symbol.id, loaded);
    }

    fn unload(&mut self, id: u64) {
        if self.unloaded.len() == KEPT_AFTER_UNLOAD
            && let Some(oldest) = self.unloaded.pop_front()
        {
            self.by_id.remove(&oldest);
        }
        self.unloaded.push_back(id);
    }
}

impl Symbol {
    pub fn name(&mut self, recorder: Recorder) -> u32 {
        let define = || recorder.define(NameKind::Kernel, &self.text);
        *self.name.get_or_insert_with(define)
    }

    /// Whether it is one with which HIP copies or fills memory.
    pub fn is_transfer(&self) -> bool {
        let own = self.text.strip_prefix(b"__amd_rocclr_");
        own.is_some_and(|name| name.starts_with(b"copy") || name.starts_with(b"fill"))
    }
}

pub unsafe extern "C" fn on_event<const MAJOR: usize>(
    event: Event<MAJOR>,
    _kept: *mut u64,
    _data: *mut c_void,
) {
    guarded(|| {
        let tracer = tracer::get()?;
        let is_load = event.phase == abi::BEGIN;
        match event.operation {
            abi::OBJECT => {
                // This comes before the unloading of its symbols.
                if !is_load {
                    tracer.flush();
                }
                // SAFETY: this operation's payload is a code object.
                unsafe { tracer.sampling()?.note_code(tracer, event.payload, is_load) };
            }
            abi::KERNEL_SYMBOL => {
                // SAFETY: this operation's payload is a symbol.
                match unsafe { abi::read::<abi::Symbol>(event.payload) } {
                    Some(symbol) if is_load => {
                        // SAFETY: the name lasts for this callback.
                        let name = unsafe { library::text(symbol.name) }?;
                        lock(&tracer.symbols).load(symbol, name.to_bytes());
                    }
                    Some(symbol) => lock(&tracer.symbols).unload(symbol.id),
                    None => tracer.warn_of_short_record(),
                }
            }
            _ => {}
        }
        Some(())
    });
}
