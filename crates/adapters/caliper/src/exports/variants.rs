//! The functions of `cali_variant.h` and `cali_types.h`.

use std::cmp::Ordering;
use std::ffi::{CStr, c_char, c_int, c_void};

use super::Sink;
use crate::value::{Text, Value, Variant, kind};

const KIND_NAMES: [&CStr; 10] = [
    c"inv", c"usr", c"int", c"uint", c"string", c"addr", c"double", c"bool", c"type", c"ptr",
];

#[unsafe(no_mangle)]
extern "C" fn cali_type2string(kind: u32) -> *const c_char {
    KIND_NAMES.get(kind as usize).unwrap_or(&c"inv").as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cali_string2type(name: Text<'_>) -> u32 {
    let found = KIND_NAMES
        .iter()
        .position(|it| it.to_bytes() == name.bytes());
    found.map_or(kind::INVALID, |kind| kind as u32)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_make_variant(kind: u32, data: *const c_void, size: usize) -> Variant {
    // SAFETY: the caller gives that many bytes, and keeps them for as long as the variant.
    unsafe { Variant::read(kind, data, size) }
}

macro_rules! makers {
    ($($symbol:ident($($value:ident: $type:ty)?) = $variant:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($value: $type)?) -> Variant {
            $variant
        }
    )*};
}

makers! {
    cali_make_empty_variant() = Variant::default();
    cali_make_variant_from_bool(it: bool) = Variant::plain(kind::BOOL, it.into());
    cali_make_variant_from_int(it: c_int) = Variant::plain(kind::INT, it as u64);
    cali_make_variant_from_int64(it: i64) = Variant::plain(kind::INT, it as u64);
    cali_make_variant_from_uint(it: u64) = Variant::plain(kind::UINT, it);
    cali_make_variant_from_double(it: f64) = Variant::plain(kind::DOUBLE, it.to_bits());
    cali_make_variant_from_type(it: u32) = Variant::plain(kind::TYPE, it.into());
    cali_make_variant_from_ptr(it: usize) = Variant::plain(kind::POINTER, it as u64);
    cali_make_variant_from_string(it: Text<'_>) = Variant::text(kind::STRING, it.bytes());
}

macro_rules! conversions {
    ($($symbol:ident($variant:ident) -> $type:ty = $converted:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($variant: Variant, is_valid: Option<&mut bool>) -> $type {
            let converted: Option<$type> = $converted;
            if let Some(is_valid) = is_valid {
                *is_valid = converted.is_some();
            }
            converted.unwrap_or_default()
        }
    )*};
}

conversions! {
    cali_variant_to_int(it) -> c_int = it.integer().and_then(|it| it.try_into().ok());
    cali_variant_to_int64(it) -> i64 = it.integer().and_then(|it| it.try_into().ok());
    cali_variant_to_uint(it) -> u64 = it.integer().and_then(|it| it.try_into().ok());
    cali_variant_to_double(it) -> f64 = it.number();
    cali_variant_to_bool(it) -> bool = it.integer().map(|it| it != 0);
    cali_variant_to_type(it) -> u32 = (it.kind() == kind::TYPE).then_some(it.bits as u32);
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_is_empty(variant: Variant) -> bool {
    variant.kind() == kind::INVALID
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_get_type(variant: Variant) -> u32 {
    variant.kind()
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_get_ptr(variant: Variant) -> u64 {
    variant.bits * u64::from(variant.kind() == kind::POINTER)
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_get_size(variant: Variant) -> usize {
    match variant.kind() {
        kind::INVALID => 0,
        kind::USER | kind::STRING => variant.bytes().map_or(0, <[u8]>::len),
        kind::BOOL => 1,
        kind::TYPE => size_of::<c_int>(),
        _ => size_of::<u64>(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_get_data(variant: &Variant) -> *const u64 {
    match variant.kind() {
        kind::INVALID => std::ptr::null(),
        kind::USER | kind::STRING | kind::POINTER => variant.bits as *const u64,
        _ => &variant.bits,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_compare(left: Variant, right: Variant) -> c_int {
    let by_value = || match left.kind() {
        kind::USER | kind::STRING => left.bytes().cmp(&right.bytes()),
        kind::DOUBLE => (left.number().partial_cmp(&right.number())).unwrap_or(Ordering::Equal),
        kind::POINTER => left.bits.cmp(&right.bits),
        _ => left.integer().cmp(&right.integer()),
    };
    left.kind().cmp(&right.kind()).then_with(by_value) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn cali_variant_eq(left: Variant, right: Variant) -> bool {
    cali_variant_compare(left, right) == 0
}

/// A program's own copy of `cali_variant_eq` calls this, and stands in front of ours.
#[unsafe(no_mangle)]
extern "C" fn _cali_variant_value_eq(left: Variant, right: Variant) -> bool {
    cali_variant_compare(left, right) == 0
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_cali_spell(variant: Variant, sink: Sink) {
    sink.send(Value::from(variant).spelling());
}
