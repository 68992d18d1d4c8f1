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
            // Before glibc 2.34, the file is named for its release.
            name if name == "libc.so.6" || name.starts_with("libc-2.") => Self::Libc,
            "[vdso]" => Self::Libc,
            _ => Self::Program,
        }
    }
}
