//! The structures of `SCOREP_MetricPlugins.h`, which built plug-ins depend on.

use core::ffi::c_char;
use core::mem::offset_of;

pub const VERSION: u32 = 1;

pub mod per {
    pub const THREAD: u32 = 0;
    pub const PROCESS: u32 = 1;
    pub const HOST: u32 = 2;
    pub const ONCE: u32 = 3;
}

pub mod sync {
    pub const STRICTLY: u32 = 0;
    pub const OPTIONALLY: u32 = 1;
    pub const ASYNC_EVENT: u32 = 2;
    pub const ASYNC: u32 = 3;
}

pub const BEGIN: u32 = 0;
pub const END: u32 = 2;

pub const ACCUMULATED_START: u32 = 0;
pub const ACCUMULATED_LAST: u32 = 2;

pub const INT64: u32 = 0;
pub const DOUBLE: u32 = 2;

pub const BINARY: u32 = 0;

#[repr(C)]
pub struct Info {
    pub version: u32,
    pub run_per: u32,
    pub sync: u32,
    pub delta_ticks: u64,
    pub initialize: Option<extern "C" fn() -> i32>,
    pub finalize: Option<extern "C" fn()>,
    pub get_event_info: Option<extern "C" fn(*mut c_char) -> *mut Properties>,
    pub add_counter: Option<extern "C" fn(*mut c_char) -> i32>,
    pub get_current_value: Option<extern "C" fn(i32) -> u64>,
    pub get_optional_value: Option<extern "C" fn(i32, &mut u64) -> bool>,
    pub set_clock_function: Option<extern "C" fn(extern "C" fn() -> u64)>,
    pub get_all_values: Option<extern "C" fn(i32, &mut *mut [u64; 2]) -> u64>,
    pub synchronize: Option<extern "C" fn(bool, u32)>,
    reserved: [u64; 92],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    pub name: *mut c_char,
    description: *mut c_char,
    pub mode: u32,
    pub value_type: u32,
    pub base: u32,
    pub exponent: i64,
    pub unit: *mut c_char,
}

const _: () = assert!(size_of::<Info>() == 832 && offset_of!(Info, get_all_values) == 80);
const _: () = assert!(size_of::<Properties>() == 48 && offset_of!(Properties, exponent) == 32);
