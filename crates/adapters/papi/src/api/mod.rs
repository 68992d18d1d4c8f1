//! The low-level calls of `papi.h`.
//!
//! A pointer to one value arrives as an `Option` of a reference. The functions that are unsafe
//! take text that ends in NUL, or arrays of the length that PAPI's manual gives.
#![allow(non_snake_case, reason = "these are PAPI's names")]

pub mod events;
pub mod info;
pub mod library;
pub mod options;
pub mod rates;
pub mod sets;

use std::ffi::c_int;
use std::slice;

use crate::status::{Code, Outcome, require};

/// Stores a call's result where its caller asked.
fn put<T>(place: Option<&mut T>, value: T) -> Outcome {
    *place.ok_or(Code::Invalid)? = value;
    Ok(())
}

/// A caller's array.
///
/// # Safety
/// `start` must be null, or point to `length` values that nothing else uses meanwhile.
unsafe fn array<'a, T>(start: *mut T, length: usize) -> Outcome<&'a mut [T]> {
    require(!start.is_null(), Code::Invalid)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts_mut(start, length) })
}

/// A caller's list of event codes, which may be constant.
///
/// # Safety
/// `start` must be null, or point to `count` codes.
unsafe fn codes<'a>(start: *const c_int, count: c_int) -> Outcome<&'a [c_int]> {
    require(!start.is_null() && count > 0, Code::Invalid)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(start, count as usize) })
}
