//! Records OpenMP's constructs for ergscope.
//!
//! It is preloaded into every measured process, so like the recorder it needs only libc.
//! LLVM's runtime, and Intel's and AMD's copies of it, call `ompt`. GCC's has no tools
//! interface, so `gomp` stands in front of it.
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod gomp;
mod ompt;

use core::ptr::NonNull;

use ergscope_adapter_freestanding::Recorder;
use ergscope_wire::adapter::NameKind;

const PARALLEL: &str = "omp parallel ";

/// The name of a construct, such as [`PARALLEL`], whose code is at `address` if that is known.
fn name(recorder: Recorder, construct: &str, address: Option<usize>) -> u32 {
    match address {
        Some(address) => recorder.define_code(NameKind::OpenMp, address, construct.as_bytes()),
        None => recorder.define(NameKind::OpenMp, construct.trim_ascii_end().as_bytes()),
    }
}

/// Moves `value` to memory that `libc::free` gives back.
fn allocate<T>(value: T) -> Option<NonNull<T>> {
    const { assert!(align_of::<T>() <= 8) };
    // SAFETY: new memory of this size is aligned and may be written.
    unsafe {
        let place = NonNull::new(libc::malloc(size_of::<T>()))?.cast();
        place.write(value);
        Some(place)
    }
}
