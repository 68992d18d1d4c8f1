//! Whose code a module holds.

use std::path::Path;

use ergscope_model::Module;

const RECORDER: &str = "libergscope.so";

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Program,
    /// It works for whoever calls it.
    Libc,
    Own,
    /// Ours too, but it passes the program's calls on.
    Relay,
}

impl Origin {
    pub fn of(module: &Module) -> Self {
        let is_beside_recorder = || Path::new(&module.path).with_file_name(RECORDER).exists();
        match module.name() {
            "libergscope_mpi.so" | "libergscope_openmp.so" | "libergscope_timer.so" => Self::Relay,
            name if name == RECORDER || name.starts_with("libergscope_") => Self::Own,
            "libadiak.so" | "libcaliper.so" | "libpapi.so" | "libscorep.so"
                if is_beside_recorder() =>
            {
                Self::Own
            }
            name if ergscope_wire::lookup::is_libc(name.as_bytes()) => Self::Libc,
            "[vdso]" => Self::Libc,
            _ => Self::Program,
        }
    }
}
