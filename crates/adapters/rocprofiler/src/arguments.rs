//! A call's arguments, as the SDK prints them.

use std::ffi::{c_char, c_int, c_void};

use crate::abi::{Event, Status};
use crate::sdk::{Failure, Sdk, function, owned_text};

/// Enough for names and paths, but not for the code that some calls take as text.
const LONGEST_VALUE: usize = 200;

type Visit = unsafe extern "C" fn(
    kind: u32,
    operation: u32,
    position: u32,
    address: *const c_void,
    indirections: c_int,
    type_name: *const c_char,
    name: *const c_char,
    value: *const c_char,
    dereferences: c_int,
    to: *mut String,
) -> c_int;

type Iterate<const MAJOR: usize> =
    unsafe extern "C" fn(Event<MAJOR>, Visit, most_dereferences: c_int, *mut String) -> Status;

/// The SDK's function, whose first argument depends on the version.
#[derive(Clone, Copy)]
pub struct Printer(unsafe extern "C" fn() -> Status);

impl Printer {
    pub fn of(sdk: Sdk) -> Result<Self, Failure> {
        let found = function!(sdk, "iterate_callback_tracing_kind_operation_args"());
        found.map(Self).map_err(Failure::Absent)
    }

    /// `name=value, …`. Pointers are not followed, as the call may have freed what they point to.
    ///
    /// # Safety
    /// `event` must be the SDK's, of a call that is in progress.
    #[cold]
    pub unsafe fn show<const MAJOR: usize>(self, event: Event<MAJOR>) -> String {
        let mut text = String::new();
        // SAFETY: the function takes the event of its own version, and `text` outlives the call.
        unsafe {
            let iterate: Iterate<MAJOR> = std::mem::transmute(self.0);
            iterate(event, visit, 0, &mut text);
        }
        text
    }
}

unsafe extern "C" fn visit(
    _kind: u32,
    _operation: u32,
    _position: u32,
    _address: *const c_void,
    _indirections: c_int,
    _type_name: *const c_char,
    name: *const c_char,
    value: *const c_char,
    _dereferences: c_int,
    to: *mut String,
) -> c_int {
    // SAFETY: the texts last for this callback, and `to` is the string of `show`.
    let (name, value, text) = unsafe { (owned_text(name), owned_text(value), &mut *to) };
    let separator = if text.is_empty() { "" } else { ", " };
    text.extend([separator, &name, "="]);
    text.extend(value.chars().take(LONGEST_VALUE));
    0
}
