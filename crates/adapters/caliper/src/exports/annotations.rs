//! The annotations and attributes of `cali.h`.

use std::ffi::{c_char, c_int, c_void};

use crate::annotation::{begin_by_name, end_by_name, set_by_name, set_global};
use crate::attribute::{Attribute, COMM_REGION, LOOP, PHASE, REGION, id_of};
use crate::value::{Text, Value, Variant, kind};
use crate::{context, regions, settings};

#[unsafe(export_name = "cali_region_attr_id")]
static REGION_ID: u64 = REGION.id as u64;
#[unsafe(export_name = "cali_annotation_attr_id")]
static ANNOTATION_ID: u64 = REGION.id as u64;
#[unsafe(export_name = "cali_loop_attr_id")]
static LOOP_ID: u64 = LOOP.id as u64;
#[unsafe(export_name = "cali_phase_attr_id")]
static PHASE_ID: u64 = PHASE.id as u64;

#[unsafe(no_mangle)]
extern "C" fn cali_init() {
    settings::initialize();
}

#[unsafe(no_mangle)]
extern "C" fn cali_mpi_init() {
    settings::initialize();
}

#[unsafe(no_mangle)]
extern "C" fn cali_is_initialized() -> c_int {
    settings::is_initialized().into()
}

#[unsafe(no_mangle)]
extern "C" fn cali_caliper_version() -> *const c_char {
    settings::VERSION.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin_region(name: Text<'_>) {
    regions::begin(name);
}

#[unsafe(no_mangle)]
extern "C" fn cali_end_region(name: Text<'_>) {
    regions::end(&REGION, name);
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin_phase(name: Text<'_>) {
    regions::begin_as(&PHASE, name);
}

#[unsafe(no_mangle)]
extern "C" fn cali_end_phase(name: Text<'_>) {
    regions::end(&PHASE, name);
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin_comm_region(name: Text<'_>) {
    regions::begin_as(&COMM_REGION, name);
}

#[unsafe(no_mangle)]
extern "C" fn cali_end_comm_region(name: Text<'_>) {
    regions::end(&COMM_REGION, name);
}

#[unsafe(no_mangle)]
extern "C" fn cali_create_attribute(name: Text<'_>, kind: u32, properties: c_int) -> u64 {
    id_of(Attribute::named(name.bytes(), kind, properties))
}

/// No output shows an attribute's own metadata, so those arguments are left unread.
#[unsafe(no_mangle)]
extern "C" fn cali_create_attribute_with_metadata(name: Text<'_>, kind: u32, flags: c_int) -> u64 {
    cali_create_attribute(name, kind, flags)
}

#[unsafe(no_mangle)]
extern "C" fn cali_make_loop_iteration_attribute(name: Text<'_>) -> u64 {
    id_of(Attribute::iteration_of(name.bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn cali_find_attribute(name: Text<'_>) -> u64 {
    id_of(Attribute::find(name.bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn cali_attribute_name(id: u64) -> *const c_char {
    Attribute::by_id(id).map_or(std::ptr::null(), |it| it.name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn cali_attribute_type(id: u64) -> u32 {
    Attribute::by_id(id).map_or(kind::INVALID, |it| it.kind)
}

#[unsafe(no_mangle)]
extern "C" fn cali_attribute_properties(id: u64) -> c_int {
    Attribute::by_id(id).map_or(0, |it| it.properties)
}

pub fn begin(id: u64, value: impl Into<Value>) {
    if let Some(attribute) = Attribute::by_id(id) {
        context::begin(attribute, value.into());
    }
}

fn set(id: u64, value: impl Into<Value>) {
    if let Some(attribute) = Attribute::by_id(id) {
        context::set(attribute, value.into());
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin(id: u64) {
    begin(id, true);
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin_int(id: u64, value: c_int) {
    match Attribute::by_id(id) {
        Some(attribute) if attribute.is_iteration => regions::begin_iteration(attribute, value),
        _ => begin(id, value),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cali_end(id: u64) {
    if let Some(attribute) = Attribute::by_id(id) {
        context::end(attribute);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cali_set(id: u64, data: *const c_void, size: usize) {
    // SAFETY: the caller gives that many bytes.
    let value = unsafe { Variant::read(cali_attribute_type(id), data, size) };
    set(id, value);
}

#[unsafe(no_mangle)]
extern "C" fn cali_begin_byname(name: Text<'_>) {
    begin_by_name(name.bytes(), true);
}

#[unsafe(no_mangle)]
extern "C" fn cali_end_byname(name: Text<'_>) {
    end_by_name(name.bytes());
}

macro_rules! by_id {
    ($($symbol:ident: $function:ident($type:ty);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol(id: u64, value: $type) {
            $function(id, value);
        }
    )*};
}

by_id! {
    cali_begin_double: begin(f64);
    cali_begin_string: begin(Text<'_>);
    ergscope_cali_begin_variant: begin(Variant);
    cali_set_int: set(c_int);
    cali_set_double: set(f64);
    cali_set_string: set(Text<'_>);
    ergscope_cali_set_variant: set(Variant);
}

macro_rules! by_name {
    ($($symbol:ident: $function:ident($type:ty);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol(name: Text<'_>, value: $type) {
            $function(name.bytes(), value);
        }
    )*};
}

by_name! {
    cali_begin_int_byname: begin_by_name(c_int);
    cali_begin_double_byname: begin_by_name(f64);
    cali_begin_string_byname: begin_by_name(Text<'_>);
    cali_set_int_byname: set_by_name(c_int);
    cali_set_double_byname: set_by_name(f64);
    cali_set_string_byname: set_by_name(Text<'_>);
    cali_set_global_int_byname: set_global(c_int);
    cali_set_global_uint_byname: set_global(u64);
    cali_set_global_double_byname: set_global(f64);
    cali_set_global_string_byname: set_global(Text<'_>);
}

// In Caliper too these do nothing without the service `alloc`, which is named as unsupported.

#[unsafe(no_mangle)]
extern "C" fn cali_datatracker_track() {}

#[unsafe(no_mangle)]
extern "C" fn cali_datatracker_track_dimensional() {}

#[unsafe(no_mangle)]
extern "C" fn cali_datatracker_untrack() {}
