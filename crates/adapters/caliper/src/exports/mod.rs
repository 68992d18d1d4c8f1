//! The symbols of Caliper's library. Pointers are trusted to be what its headers say.
#![allow(non_snake_case, reason = "the names are Caliper's")]

mod annotations;
mod capsules;
mod channels;
mod classes;
mod config_manager;
mod gfortran;
mod libstdcxx;
mod snapshots;
mod variants;

use std::ffi::c_void;

/// How our headers receive texts, to make of them what their C++ library wants.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sink {
    receive: extern "C" fn(context: *mut c_void, text: *const u8, len: usize),
    context: *mut c_void,
}

impl Sink {
    fn send(self, text: impl AsRef<[u8]>) {
        (self.receive)(self.context, text.as_ref().as_ptr(), text.as_ref().len());
    }
}

/// Exports a constructor or destructor under the name that subclasses call, too.
macro_rules! for_subclasses {
    ($($symbol:literal => $function:ident($($argument:ident: $type:ty),*);)*) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn twin($($argument: $type),*) {
                $function($($argument),*);
            }
        };
    )*};
}
use for_subclasses;
