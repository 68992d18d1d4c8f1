//! The calls that keep a thread's event set for the program: rates, and PAPI 5's counters.

use std::cell::RefCell;
use std::ffi::c_int;

use super::library::{PAPI_get_real_usec, PAPI_get_virt_usec, initialise};
use super::{array, codes, info, options, put};
use crate::counting::Value;
use crate::event::{self, Event};
use crate::process::{self, Process};
use crate::sets::Set;
use crate::status::{Code, Outcome, require, status};

struct Kept {
    /// A forked child must not read its parent's counters.
    process: &'static Process,
    set: Set,
    /// The real and the thread's time at the last call.
    times_us: [i64; 2],
}

thread_local! {
    static KEPT: RefCell<Option<Kept>> = const { RefCell::new(None) };
}

fn with_kept<T>(work: impl FnOnce(&mut Option<Kept>) -> Outcome<T>) -> Outcome<T> {
    let outcome = KEPT.try_with(|kept| {
        let mut kept = kept.try_borrow_mut().map_err(|_| Code::Other)?;
        kept.take_if(|kept| !std::ptr::eq(kept.process, process::get()));
        work(&mut kept)
    });
    outcome.map_err(|_| Code::Other)?
}

fn times_us() -> [i64; 2] {
    [PAPI_get_real_usec(), PAPI_get_virt_usec()]
}

fn start(events: &[&'static Event]) -> Outcome<Kept> {
    initialise();
    let mut set = Set::default();
    set.domain = options::default_domain();
    events.iter().try_for_each(|event| set.add(event))?;
    set.start()?;
    Ok(Kept {
        process: process::get(),
        set,
        times_us: times_us(),
    })
}

type Seconds<'a> = Option<&'a mut f32>;

/// The counts and the thread's microseconds since the last call for these events, which are zeros
/// for the first.
fn step(events: &[&'static Event], real: Seconds, own: Seconds) -> Outcome<([i64; 3], i64)> {
    with_kept(|kept| {
        let (mut counts, mut passed_us) = ([0; 3], [0; 2]);
        let codes = |events: &[&Event]| Vec::from_iter(events.iter().map(|event| event.code));
        match kept {
            Some(kept) if codes(&kept.set.events) == codes(events) => {
                let (values, now_us) = (kept.set.take(), times_us());
                passed_us = [0, 1].map(|clock| now_us[clock] - kept.times_us[clock]);
                kept.times_us = now_us;
                kept.set.store(&values, &mut counts)?;
            }
            _ => *kept = Some(start(events)?),
        }
        put(real, passed_us[0] as f32 / 1e6)?;
        put(own, passed_us[1] as f32 / 1e6)?;
        Ok((counts, passed_us[1]))
    })
}

fn ratio(count: i64, per: i64) -> f32 {
    if per > 0 {
        count as f32 / per as f32
    } else {
        0.0
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_ipc(
    real: Seconds,
    own: Seconds,
    instructions: Option<&mut i64>,
    rate: Option<&mut f32>,
) -> c_int {
    status(|| {
        let events = [event::find("PAPI_TOT_INS")?, event::find("PAPI_TOT_CYC")?];
        let ([count, cycles, _], _) = step(&events, real, own)?;
        put(instructions, count)?;
        put(rate, ratio(count, cycles))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_epc(
    code: c_int,
    real: Seconds,
    own: Seconds,
    nominal_cycles: Option<&mut i64>,
    core_cycles: Option<&mut i64>,
    total: Option<&mut i64>,
    rate: Option<&mut f32>,
) -> c_int {
    status(|| {
        let event = match code {
            0 => event::find("PAPI_TOT_INS"),
            _ => event::with_code(code),
        };
        let mut events = vec![event?, event::find("PAPI_TOT_CYC")?];
        events.extend(event::find("PAPI_REF_CYC"));
        let ([count, cycles, nominal], _) = step(&events, real, own)?;
        put(nominal_cycles, nominal)?;
        put(core_cycles, cycles)?;
        put(total, count)?;
        put(rate, ratio(count, cycles))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_flops_rate(
    code: c_int,
    real: Seconds,
    own: Seconds,
    total: Option<&mut i64>,
    millions: Option<&mut f32>,
) -> c_int {
    status(|| {
        let ([count, ..], own_us) = step(&[event::with_code(code)?], real, own)?;
        put(total, count)?;
        put(millions, ratio(count, own_us))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_flips_rate(
    code: c_int,
    real: Seconds,
    own: Seconds,
    total: Option<&mut i64>,
    millions: Option<&mut f32>,
) -> c_int {
    PAPI_flops_rate(code, real, own, total, millions)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_rate_stop() -> c_int {
    status(|| with_kept(|kept| require(kept.take().is_some(), Code::NoEvent)))
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_num_counters() -> c_int {
    initialise();
    info::PAPI_num_hwctrs()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_start_counters(all: *const c_int, count: c_int) -> c_int {
    status(|| {
        // SAFETY: the caller has that many.
        let events = unsafe { codes(all, count) }?.iter();
        let events: Outcome<Vec<_>> = events.map(|&code| event::with_code(code)).collect();
        with_kept(|kept| {
            require(kept.is_none(), Code::Running)?;
            start(&events?).map(|started| *kept = Some(started))
        })
    })
}

/// Reads and resets the thread's counters.
///
/// # Safety
/// `values` must be null or hold `count` values.
unsafe fn take(
    values: *mut i64,
    count: c_int,
    into: fn(&Set, &[Value], &mut [i64]) -> Outcome,
) -> Outcome {
    with_kept(|kept| {
        let set = &mut kept.as_mut().ok_or(Code::NotRunning)?.set;
        require(count as i64 >= set.events.len() as i64, Code::Invalid)?;
        // SAFETY: the caller's promise.
        let slots = unsafe { array(values, set.events.len()) }?;
        let taken = set.take();
        into(set, &taken, slots)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_read_counters(values: *mut i64, count: c_int) -> c_int {
    // SAFETY: the caller has that many.
    status(|| unsafe { take(values, count, Set::store) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_accum_counters(values: *mut i64, count: c_int) -> c_int {
    // SAFETY: the caller has that many.
    status(|| unsafe { take(values, count, Set::accumulate) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_stop_counters(values: *mut i64, count: c_int) -> c_int {
    status(|| {
        // SAFETY: the caller has that many.
        let read = (!values.is_null()).then(|| unsafe { take(values, count, Set::store) });
        with_kept(|kept| require(kept.take().is_some(), Code::NotRunning))?;
        read.unwrap_or(Ok(()))
    })
}
