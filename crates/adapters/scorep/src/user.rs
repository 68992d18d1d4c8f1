//! The functions behind `SCOREP_User.h`.
//!
//! # Safety
//!
//! Text is null or ends in NUL, and a pointer to a handle is valid.
#![allow(non_snake_case, reason = "the names are Score-P's")]

use core::ffi::{c_char, c_void};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use ergscope_adapter_freestanding::{Name, Recorder, direct, narrow};
use ergscope_wire::adapter::Observed;

use crate::metrics;

/// The recorder's id, or 0 until the process is measured.
type Region = usize;
type Text = *const c_char;
type Unused = *const c_void;

#[cold]
#[inline(never)]
unsafe extern "C" fn define(handle: &AtomicUsize, name: Text) -> Region {
    // SAFETY: by this module's contract.
    let region = direct::define(unsafe { narrow(name) }) as Region;
    handle.store(region, Relaxed);
    region
}

#[cold]
#[inline(never)]
unsafe extern "C" fn define_and_enter(handle: &AtomicUsize, name: Text) {
    // SAFETY: by this module's contract.
    SCOREP_User_RegionEnter(unsafe { define(handle, name) });
}

// Here and below, the arguments after the last that is used are left out, which every ABI allows.
#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_RegionInit(
    handle: &AtomicUsize,
    _: Unused,
    _: Unused,
    name: Text,
) {
    if handle.load(Relaxed) == 0 && direct::is_measured() {
        // SAFETY: by this module's contract.
        unsafe { define(handle, name) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_RegionBegin(
    handle: &AtomicUsize,
    _: Unused,
    _: Unused,
    name: Text,
) {
    match handle.load(Relaxed) {
        // SAFETY: by this module's contract.
        0 if direct::is_measured() => unsafe { define_and_enter(handle, name) },
        0 => {}
        region => direct::enter(region as u32),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_User_RegionEnter(region: Region) {
    if region != 0 {
        direct::enter(region as u32);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_User_RegionEnd(region: Region) {
    if region != 0 {
        direct::exit(region as u32);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_RegionByNameBegin(name: Text) {
    if direct::is_measured() {
        // SAFETY: by this module's contract.
        unsafe { direct::begin(name) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_RegionByNameEnd(name: Text) {
    if direct::is_measured() {
        // SAFETY: by this module's contract.
        unsafe { direct::end(name) }
    }
}

pub fn number_parameter(name: &[u8], value: f64) {
    direct::metric(name, value);
}

pub fn text_parameter(name: &[u8], value: &[u8]) {
    if let Some(recorder) = Recorder::get() {
        recorder.mark(Name::of(&[name, b"=", value]).bytes());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_ParameterInt64(_: Unused, name: Text, value: i64) {
    // SAFETY: by this module's contract.
    number_parameter(unsafe { narrow(name) }, value as f64);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_ParameterUint64(_: Unused, name: Text, value: u64) {
    // SAFETY: by this module's contract.
    number_parameter(unsafe { narrow(name) }, value as f64);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_ParameterString(_: Unused, name: Text, value: Text) {
    // SAFETY: by this module's contract.
    unsafe { text_parameter(narrow(name), narrow(value)) };
}

/// The metric's handle; 0 if the process is not measured.
pub fn define_metric(name: &[u8], unit: &[u8]) -> u32 {
    Recorder::get().map_or(0, |recorder| metrics::define(recorder, name, b"", unit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SCOREP_User_InitMetric(handle: &AtomicU32, name: Text, unit: Text) {
    if handle.load(Relaxed) == 0 {
        // SAFETY: by this module's contract.
        handle.store(
            unsafe { define_metric(narrow(name), narrow(unit)) },
            Relaxed,
        );
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_User_TriggerMetricDouble(name: u32, value: f64) {
    if name != 0
        && let Some(recorder) = Recorder::get()
    {
        let growth = value;
        (recorder.table().report)(&Observed {
            name,
            value,
            growth,
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn SCOREP_User_TriggerMetricInt64(metric: u32, value: i64) {
    SCOREP_User_TriggerMetricDouble(metric, value as f64);
}

#[unsafe(no_mangle)]
extern "C" fn SCOREP_User_TriggerMetricUint64(metric: u32, value: u64) {
    SCOREP_User_TriggerMetricDouble(metric, value as f64);
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_User_EnableRecording() {
    Recorder::get().inspect(|recorder| recorder.switch(0, true));
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_User_DisableRecording() {
    Recorder::get().inspect(|recorder| recorder.switch(0, false));
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_User_RecordingEnabled() -> bool {
    Recorder::get().is_some_and(|recorder| !(recorder.table().is_paused)())
}

/// Exports functions that only say, once, that their feature is missing.
macro_rules! unsupported {
    ($message:literal: $($name:ident),+) => {
        const _: () = {
            static HAS_TOLD: AtomicBool = AtomicBool::new(false);
            $(
                #[unsafe(no_mangle)]
                extern "C" fn $name() {
                    tell_once(&HAS_TOLD, $message);
                }
            )+
        };
    };
}

fn tell_once(has_told: &AtomicBool, message: &[u8]) {
    if !has_told.load(Relaxed)
        && let Some(recorder) = Recorder::get()
    {
        has_told.store(true, Relaxed);
        recorder.not_measured(&[message]);
    }
}

unsupported!(
    b"SCOREP_USER_REWIND_* discard nothing; leave stretches out with SCOREP_RECORDING_OFF":
    SCOREP_User_RewindRegionBegin,
    SCOREP_User_RewindRegionEnter,
    SCOREP_User_RewindRegionEnd,
    scorep_f_rewindbegin_,
    scorep_f_rewindregionend_
);
unsupported!(
    b"SCOREP_USER_CARTESIAN_TOPOLOGY_* are not recorded; ranks are listed by host":
    SCOREP_User_CartTopologyCreate,
    SCOREP_User_CartTopologyAddDim,
    SCOREP_User_CartTopologyInit,
    SCOREP_User_CartTopologySetCoords,
    scorep_f_carttopologycreate_,
    scorep_f_carttopologyadddim_,
    scorep_f_carttopologyinit_,
    scorep_f_carttopologysetcoords_
);
unsupported!(
    b"SCOREP_User_RegionSetGroup is not recorded; regions are grouped by their kind":
    SCOREP_User_RegionSetGroup
);
