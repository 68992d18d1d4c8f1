//! The calls of `cali.h` that read the attributes' values, or record some once.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::attribute::{Attribute, property};
use crate::value::{Value, Variant, keep, kind};
use crate::{channels, context};

/// Caliper's own limit.
const MAX_VALUES: usize = 64;

/// After a byte that counts them: an attribute's id, a kind, and the bits or a lasting text.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Packed(u16, u8, u64);

type Visitor = Option<extern "C" fn(context: *mut c_void, id: u64, value: Variant) -> c_int>;

#[unsafe(no_mangle)]
extern "C" fn cali_get(id: u64) -> Variant {
    let found = context::innermost(|it| u64::from(it.id) == id);
    found.map(|it| it.value.variant()).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn cali_channel_get(_: u64, id: u64) -> Variant {
    cali_get(id)
}

#[unsafe(no_mangle)]
extern "C" fn cali_get_current_region_or(otherwise: *const c_char) -> *const c_char {
    match context::innermost(|it| it.nests()) {
        Some(entry) => keep(&entry.value.spelling()).as_ptr(),
        None => otherwise,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_push_snapshot(
    _: c_int,
    len: c_int,
    ids: *const u64,
    values: *const Variant,
) {
    for at in 0..usize::try_from(len).unwrap_or(0).min(MAX_VALUES) {
        // SAFETY: the caller gives that many of both.
        let (id, value) = unsafe { (*ids.add(at), *values.add(at)) };
        if let Some(attribute) = Attribute::by_id(id) {
            context::note(attribute, &value.into());
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_channel_push_snapshot(
    channel: u64,
    scope: c_int,
    len: c_int,
    ids: *const u64,
    values: *const Variant,
) {
    if channels::is_active(channel) {
        // SAFETY: the contract is the same.
        unsafe { cali_push_snapshot(scope, len, ids, values) };
    }
}

/// Gives the length that it needs, and writes only if that fits.
#[unsafe(no_mangle)]
unsafe extern "C" fn cali_channel_pull_snapshot(
    _: u64,
    _: c_int,
    room: usize,
    to: *mut u8,
) -> usize {
    let mut entries = context::entries();
    entries.retain(|it| !it.attribute.has(property::HIDDEN | property::GLOBAL));
    let innermost = entries.iter().rev().take(u8::MAX.into());
    let needed = 1 + innermost.len() * size_of::<Packed>();
    if needed <= room {
        // SAFETY: the caller's buffer has room for the count and every entry.
        unsafe {
            to.write(innermost.len() as u8);
            for (at, entry) in innermost.enumerate() {
                let value = entry.value.variant();
                let packed = Packed(entry.attribute.id, value.kind() as u8, value.bits);
                to.add(1).cast::<Packed>().add(at).write(packed);
            }
        }
    }
    needed
}

/// # Safety
///
/// `cali_channel_pull_snapshot` has filled `buffer`.
unsafe fn unpack(
    buffer: *const u8,
    read: Option<&mut usize>,
) -> impl Iterator<Item = (u64, Variant)> {
    // SAFETY: by this function's contract.
    let all: &[Packed] =
        unsafe { std::slice::from_raw_parts(buffer.add(1).cast(), (*buffer).into()) };
    if let Some(read) = read {
        *read += 1 + size_of_val(all);
    }
    all.iter().map(|&Packed(id, kind, bits)| match kind.into() {
        kind::STRING => {
            // SAFETY: it is a text that `keep` gave.
            let text = unsafe { CStr::from_ptr(bits as *const c_char) };
            (id.into(), Value::from(text.to_bytes()).variant())
        }
        plain => (id.into(), Variant::plain(plain, bits)),
    })
}

fn visit(mut values: impl Iterator<Item = (u64, Variant)>, visitor: Visitor, context: *mut c_void) {
    if let Some(visitor) = visitor {
        values.all(|(id, value)| visitor(context, id, value) != 0);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_unpack_snapshot(
    buffer: *const u8,
    read: Option<&mut usize>,
    visitor: Visitor,
    context: *mut c_void,
) {
    // SAFETY: the caller passes a snapshot.
    visit(unsafe { unpack(buffer, read) }, visitor, context);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_find_all_in_snapshot(
    buffer: *const u8,
    id: u64,
    read: Option<&mut usize>,
    visitor: Visitor,
    context: *mut c_void,
) {
    // SAFETY: the caller passes a snapshot.
    let all = unsafe { unpack(buffer, read) };
    visit(all.filter(|it| it.0 == id), visitor, context);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_find_first_in_snapshot(
    buffer: *const u8,
    id: u64,
    read: Option<&mut usize>,
) -> Variant {
    // SAFETY: the caller passes a snapshot.
    let found = unsafe { unpack(buffer, read) }.find(|it| it.0 == id);
    found.map(|it| it.1).unwrap_or_default()
}
