//! The procedures of `caliper_mod` as gfortran names and calls them.
//!
//! Caliper's library holds them, so programs link with `-lcaliper` alone. Other compilers take
//! theirs from the module's own object file.

mod tables;

use std::borrow::Cow;
use std::ffi::{c_int, c_void};

use super::annotations::begin;
use super::capsules::{Capsule, Scope};
use crate::annotation::{Annotation, begin_by_name, end_by_name, set_global};
use crate::attribute::{Attribute, PHASE, REGION, id_of};
use crate::manager::Manager;
use crate::profile::Profile;
use crate::value::before_nul;
use crate::{regions, settings};

/// A text's start. Its length follows the last of the arguments.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Padded(*const u8);

impl Padded {
    fn bytes<'a>(self, len: usize) -> &'a [u8] {
        if len == 0 {
            return &[];
        }
        // SAFETY: the compiler passes each text with its length.
        before_nul(unsafe { std::slice::from_raw_parts(self.0, len) }).trim_ascii_end()
    }

    fn string<'a>(self, len: usize) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(len))
    }
}

/// A polymorphic argument.
#[repr(C)]
struct Class<'a, T> {
    capsule: &'a mut Capsule<T>,
    table: *const c_void,
}

macro_rules! procedures {
    ($prefix:literal: $(
        $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block
    )*) => {$(
        #[unsafe(export_name = concat!("__caliper_mod_MOD_", $prefix, stringify!($name)))]
        extern "C" fn $name($($argument: $type),*) $(-> $result)? $body
    )*};
    ($($all:tt)*) => { procedures! { "": $($all)* } };
}

/// On an object that was never made, they give the default.
macro_rules! methods {
    ($type:ty: $(
        $name:ident |$it:ident $(, $argument:ident: $kind:ty)*| $(-> $result:ty)? $body:block
    )*) => {
        procedures! {$(
            $name(this: &mut Class<'_, $type> $(, $argument: $kind)*) $(-> $result)? {
                this.capsule.object.as_deref_mut().map(|$it| $body).unwrap_or_default()
            }
        )*}
    };
}

macro_rules! types {
    ($($type:ty: $prefix:literal, $delete:ident;)*) => {$(
        procedures! { $delete(this: &mut Class<'_, $type>) { this.capsule.clear() } }

        const _: () = {
            procedures! { $prefix:
                associated(this: &Class<'_, $type>) -> c_int { this.capsule.object.is_some().into() }
                get_instance(this: &Class<'_, $type>) -> *const $type { this.capsule.address() }
                set_instance(this: &mut Class<'_, $type>, address: &*mut $type) {
                    // SAFETY: the program has it from `get_instance`, and deletes the object once.
                    unsafe { this.capsule.share(*address) }
                }
                eq(one: &Capsule<$type>, other: &Capsule<$type>) -> c_int {
                    (one.object.is_some() && one.address() == other.address()).into()
                }
                ne(one: &Capsule<$type>, other: &Capsule<$type>) -> c_int { 1 - eq(one, other) }
            }
        };
    )*};
}

types! {
    Scope: "scopeannotation_", scopeannotation_end;
    Annotation: "annotation_", annotation_delete;
    Manager: "configmanager_", configmanager_delete;
    Profile: "bufferedregionprofile_", bufferedregionprofile_delete;
}

procedures! {
    cali_begin_region(name: Padded, n: usize) {
        if regions::are_heard() { regions::begin_counted(name.bytes(n)) }
    }
    cali_end_region(name: Padded, n: usize) {
        if regions::are_heard() { regions::end_counted(&REGION, name.bytes(n)) }
    }
    cali_begin_phase(name: Padded, n: usize) {
        if regions::are_heard() { regions::begin_counted_as(&PHASE, name.bytes(n)) }
    }
    cali_end_phase(name: Padded, n: usize) {
        if regions::are_heard() { regions::end_counted(&PHASE, name.bytes(n)) }
    }
    cali_begin_string(id: u64, text: Padded, n: usize) { begin(id, text.bytes(n)) }
    cali_end_byname(name: Padded, n: usize) { end_by_name(name.bytes(n)) }
    cali_begin_int_byname(name: Padded, value: c_int, n: usize) {
        begin_by_name(name.bytes(n), value)
    }
    cali_begin_string_byname(name: Padded, text: Padded, n: usize, m: usize) {
        begin_by_name(name.bytes(n), text.bytes(m))
    }
    cali_set_global_int_byname(name: Padded, value: c_int, n: usize) {
        set_global(name.bytes(n), value)
    }
    cali_set_global_double_byname(name: Padded, value: f64, n: usize) {
        set_global(name.bytes(n), value)
    }
    cali_set_global_string_byname(name: Padded, text: Padded, n: usize, m: usize) {
        set_global(name.bytes(n), text.bytes(m))
    }
    cali_config_preset(key: Padded, text: Padded, n: usize, m: usize) {
        settings::preset(&key.string(n), &text.string(m))
    }
    cali_config_set(key: Padded, text: Padded, n: usize, m: usize) {
        settings::set(&key.string(n), &text.string(m))
    }
    cali_create_attribute(name: Padded, kind: u32, properties: c_int, n: usize) -> u64 {
        id_of(Attribute::named(name.bytes(n), kind, properties))
    }
    cali_find_attribute(name: Padded, n: usize) -> u64 { id_of(Attribute::find(name.bytes(n))) }
    cali_make_loop_iteration_attribute(name: Padded, n: usize) -> u64 {
        id_of(Attribute::iteration_of(name.bytes(n)))
    }
    scopeannotation_begin(name: Padded, n: usize) -> Capsule<Scope> {
        Capsule::new(Scope::begin(name.bytes(n)))
    }
    annotation_new(name: Padded, n: usize) -> Capsule<Annotation> {
        Capsule::new(Annotation::new(name.bytes(n), 0))
    }
    annotation_new_with_properties(name: Padded, flags: c_int, n: usize) -> Capsule<Annotation> {
        Capsule::new(Annotation::new(name.bytes(n), flags))
    }
    configmanager_new() -> Capsule<Manager> { Capsule::new(Manager::default()) }
    bufferedregionprofile_new() -> Capsule<Profile> { Capsule::new(Profile::new()) }
    configmanager_error_msg(text: &mut *mut u8, len: &mut usize, this: &mut Class<'_, Manager>) {
        let message = this.capsule.object.as_deref_mut().map(Manager::error);
        (*text, *len) = allocatable(message.unwrap_or_default().as_bytes());
    }
}

/// A copy that the caller frees, and its length.
fn allocatable(text: &[u8]) -> (*mut u8, usize) {
    // SAFETY: the call reads at most that many bytes, and none for an empty text.
    let copy = unsafe { libc::strndup(text.as_ptr().cast(), text.len()) };
    let len = if copy.is_null() {
        0
    } else {
        before_nul(text).len()
    };
    (copy.cast(), len)
}

methods! { Annotation:
    annotation_begin_int |it, value: c_int| { it.begin(value) }
    annotation_begin_string |it, text: Padded, n: usize| { it.begin(text.bytes(n)) }
    annotation_set_int |it, value: c_int| { it.set(value) }
    annotation_set_string |it, text: Padded, n: usize| { it.set(text.bytes(n)) }
    annotation_end |it| { it.end() }
}

methods! { Manager:
    configmanager_add |it, config: Padded, n: usize| { it.add(&config.string(n)); }
    configmanager_error |it| -> c_int { c_int::from(it.has_error()) }
    configmanager_start |it| { it.start() }
    configmanager_stop |it| { it.stop() }
    configmanager_flush |it| { it.flush() }
    configmanager_set_default_parameter |it, key: Padded, text: Padded, n: usize, m: usize| {
        it.parser.set_default(None, &key.string(n), &text.string(m))
    }
    configmanager_set_default_parameter_for_config
        |it, config: Padded, key: Padded, text: Padded, l: usize, n: usize, m: usize| {
        it.parser.set_default(Some(&config.string(l)), &key.string(n), &text.string(m))
    }
    configmanager_add_config_spec |it, json: Padded, n: usize| {
        it.attempt(|it| it.add_config_spec(&json.string(n)));
    }
    configmanager_add_option_spec |it, json: Padded, n: usize| {
        it.attempt(|it| it.add_option_spec(&json.string(n)));
    }
}

methods! { Profile:
    bufferedregionprofile_start |it| { it.start() }
    bufferedregionprofile_stop |it| { it.stop() }
    bufferedregionprofile_clear |it| { it.clear() }
    bufferedregionprofile_fetch_exclusive_region_times |it| { it.fetch(b"", false) }
    bufferedregionprofile_fetch_inclusive_region_times |it| { it.fetch(b"", true) }
    bufferedregionprofile_total_profiling_time |it| -> f64 { it.times.in_all }
    bufferedregionprofile_total_region_time |it| -> f64 { it.times.in_regions }
    bufferedregionprofile_region_time |it, name: Padded, n: usize| -> f64 {
        it.seconds(name.bytes(n))
    }
}
