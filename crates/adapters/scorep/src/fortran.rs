//! The subroutines behind `SCOREP_User.inc`.
//!
//! Arguments come by reference, and the length of each text follows them all.
//!
//! # Safety
//!
//! Each text has its length.

use core::ffi::c_void;
use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::direct;

use crate::user::{self, SCOREP_User_TriggerMetricDouble};

/// The recorder's id, or not above 0 until the process is measured.
type Handle<'a> = &'a AtomicI64;
type Text = *const u8;
/// Some compilers pass 32 bits and some 64, whose low half is the same.
type Length = u32;
type Unused = *const c_void;

/// Without the blanks that pad it.
unsafe fn trimmed<'a>(text: Text, len: Length) -> &'a [u8] {
    match len {
        0 => &[],
        // SAFETY: by this module's contract.
        _ => unsafe { core::slice::from_raw_parts(text, len as usize) }.trim_ascii_end(),
    }
}

#[inline(always)]
fn id(handle: Handle<'_>) -> u32 {
    handle.load(Relaxed).max(0) as u32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_init_(handle: Handle<'_>, name: Text, _: Unused, len: Length) {
    if id(handle) == 0 && direct::is_measured() {
        // SAFETY: by this module's contract.
        handle.store(
            direct::define(unsafe { trimmed(name, len) }).into(),
            Relaxed,
        );
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_begin_(handle: Handle<'_>, name: Text, kind: Unused, len: Length) {
    // SAFETY: by this module's contract.
    unsafe { scorep_f_init_(handle, name, kind, len) };
    scorep_f_regionenter_(handle);
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_regionenter_(handle: Handle<'_>) {
    user::SCOREP_User_RegionEnter(id(handle) as usize);
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_regionend_(handle: Handle<'_>) {
    user::SCOREP_User_RegionEnd(id(handle) as usize);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_regionbynamebegin_(name: Text, _: Unused, len: Length) {
    if direct::is_measured() {
        // SAFETY: by this module's contract.
        direct::begin_n(unsafe { trimmed(name, len) });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_regionbynameend_(name: Text, len: Length) {
    if direct::is_measured() {
        // SAFETY: by this module's contract.
        direct::end_n(unsafe { trimmed(name, len) });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_parameterint64_(_: Unused, name: Text, value: &i64, len: Length) {
    // SAFETY: by this module's contract.
    user::number_parameter(unsafe { trimmed(name, len) }, *value as f64);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_parameteruint64_(_: Unused, name: Text, value: &u64, len: Length) {
    // SAFETY: by this module's contract.
    user::number_parameter(unsafe { trimmed(name, len) }, *value as f64);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_parameterstring_(
    _: Unused,
    name: Text,
    value: Text,
    name_len: Length,
    value_len: Length,
) {
    // SAFETY: by this module's contract.
    unsafe { user::text_parameter(trimmed(name, name_len), trimmed(value, value_len)) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn scorep_f_initmetric_(
    handle: Handle<'_>,
    name: Text,
    unit: Text,
    _: Unused,
    _: Unused,
    name_len: Length,
    unit_len: Length,
) {
    if id(handle) == 0 {
        // SAFETY: by this module's contract.
        let (name, unit) = unsafe { (trimmed(name, name_len), trimmed(unit, unit_len)) };
        handle.store(user::define_metric(name, unit).into(), Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_metricint64_(handle: Handle<'_>, value: &i64) {
    SCOREP_User_TriggerMetricDouble(id(handle), *value as f64);
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_metricuint64_(handle: Handle<'_>, value: &u64) {
    SCOREP_User_TriggerMetricDouble(id(handle), *value as f64);
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_metricdouble_(handle: Handle<'_>, value: &f64) {
    SCOREP_User_TriggerMetricDouble(id(handle), *value);
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_enablerecording_() {
    user::SCOREP_User_EnableRecording();
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_disablerecording_() {
    user::SCOREP_User_DisableRecording();
}

#[unsafe(no_mangle)]
extern "C" fn scorep_f_recordingenabled_(is_on: &mut i32) {
    *is_on = user::SCOREP_User_RecordingEnabled().into();
}
