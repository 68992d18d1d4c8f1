//! gfortran's description of each type, which a `class(…)` variable points to.
//!
//! Our module's bindings cannot be overridden, so its callers name their procedures. Those of
//! Caliper's own module call through the table, in an order that differs with each compiler and
//! release. So every slot holds one procedure, which only says what to do.

use std::ffi::c_void;

use crate::log;

/// What each type consists of.
type Capsule = [usize; 2];

type Binding = unsafe extern "C" fn(first: *const *const c_void, second: *mut usize) -> Zero;

#[repr(C)]
struct Table<const BINDINGS: usize> {
    /// Of the type's name.
    hash: u32,
    bytes: usize,
    parent: usize,
    initial: &'static Capsule,
    copy: unsafe extern "C" fn(*const Capsule, *mut Capsule),
    finalise: usize,
    deallocate: usize,
    bindings: [Binding; BINDINGS],
}

/// On x86-64 it fills the registers of both kinds of result.
#[repr(C)]
struct Zero(usize, f64);

unsafe extern "C" fn unknown(first: *const *const c_void, second: *mut usize) -> Zero {
    log::warn(
        "calls through a Fortran class(…) variable do nothing, as the program was built with \
         Caliper's own module; build it again, or run it after `eval \"$(ergscope env --undo)\"`",
    );
    // SAFETY: the first argument holds the object's address. Only for `error_msg` does it hold
    // null, in place of the text to come, and then the second takes that text's length.
    unsafe {
        if first.read().is_null() {
            second.write(0);
        }
    }
    Zero(0, 0.0)
}

#[cfg(not(target_arch = "aarch64"))]
const UNKNOWN: Binding = unknown;

/// Arm has a real result in a register of its own.
#[cfg(target_arch = "aarch64")]
const UNKNOWN: Binding = {
    #[unsafe(naked)]
    unsafe extern "C" fn on_arm(_: *const *const c_void, _: *mut usize) -> Zero {
        std::arch::naked_asm!(
            "stp x29, x30, [sp, #-16]!", "bl {}", "fmov d0, xzr", "ldp x29, x30, [sp], #16", "ret",
            sym unknown,
        )
    }
    on_arm
};

macro_rules! tables {
    ($($name:literal: $hash:literal, $bindings:literal;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__caliper_mod_MOD___def_init_caliper_mod_", $name))]
            static INITIAL: Capsule = [0; 2];

            #[unsafe(export_name = concat!("__caliper_mod_MOD___copy_caliper_mod_", $name))]
            unsafe extern "C" fn copy(from: *const Capsule, to: *mut Capsule) {
                // SAFETY: both are variables of this type.
                unsafe { to.copy_from(from, 1) };
            }

            #[unsafe(export_name = concat!("__caliper_mod_MOD___vtab_caliper_mod_", $name))]
            static TABLE: Table<$bindings> = Table {
                hash: $hash,
                bytes: size_of::<Capsule>(),
                parent: 0,
                initial: &INITIAL,
                copy,
                finalise: 0,
                deallocate: 0,
                bindings: [UNKNOWN; $bindings],
            };
        };
    )*};
}

// As many bindings as Caliper's have: the loader complains of a table that has grown.
tables! {
    "Scopeannotation": 95_362_345, 4;
    "Annotation": 28_973_673, 9;
    "Configmanager": 6_330_961, 14;
    "Bufferedregionprofile": 63_112_604, 12;
}
