//! From an address to a function and a line.

mod cpu;
mod cubin;
mod cubin_lines;
mod debug_files;
mod disassembly;
mod dwarf;
mod elf;
mod gpu;
mod identity;
mod naming;
mod plt;
mod table;

pub use cpu::{Resolver, functions, resolve, resolve_calls};
pub use gpu::{GpuOffset, resolve_gpu};
pub use identity::{Unreadable, identify, vdso};
pub use table::Function;
