//! The calls on event sets.

use std::ffi::{c_char, c_int};

use super::library::{PAPI_get_real_cyc, require_initialised};
use super::{array, codes, options, put};
use crate::components::Component;
use crate::event;
use crate::sets::{self, Set};
use crate::status::{Code, OK, Outcome, answer, require, status, text};

/// `PAPI_NULL`.
const NO_SET: c_int = -1;

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_create_eventset(handle: Option<&mut c_int>) -> c_int {
    status(|| {
        require_initialised()?;
        let handle = handle.filter(|handle| **handle == NO_SET);
        *handle.ok_or(Code::Invalid)? = sets::create(options::default_domain());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_destroy_eventset(handle: Option<&mut c_int>) -> c_int {
    status(|| {
        let handle = handle.ok_or(Code::Invalid)?;
        sets::destroy(*handle).map(|()| *handle = NO_SET)
    })
}

fn change(handle: c_int, work: impl FnOnce(&mut Set) -> Outcome) -> c_int {
    status(|| sets::with_stopped(handle, work))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_cleanup_eventset(handle: c_int) -> c_int {
    change(handle, |set| {
        *set = Set::default();
        set.domain = options::default_domain();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_assign_eventset_component(handle: c_int, index: c_int) -> c_int {
    change(handle, |set| {
        let component = Component::at(index).ok_or(Code::NoComponent)?;
        require(set.component.is_none(), Code::Invalid)?;
        set.component = Some(component);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_get_eventset_component(handle: c_int) -> c_int {
    answer(|| {
        sets::with(handle, |set| {
            Ok(set.component.ok_or(Code::NoComponent)?.index())
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_add_event(handle: c_int, code: c_int) -> c_int {
    change(handle, |set| set.add(event::with_code(code)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_add_named_event(handle: c_int, name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    change(handle, |set| set.add(event::find(&unsafe { text(name) }?)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_remove_event(handle: c_int, code: c_int) -> c_int {
    change(handle, |set| set.remove(code))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_remove_named_event(handle: c_int, name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    let name = unsafe { text(name) };
    change(handle, |set| set.remove(event::find(&name?)?.code))
}

/// Gives the first's error, or how many succeeded before one failed.
fn for_each(codes: Outcome<&[c_int]>, call: impl Fn(c_int) -> c_int) -> c_int {
    answer(|| {
        let mut statuses = (0..).zip(codes?.iter().map(|&code| call(code)));
        Ok(match statuses.find(|&(_, status)| status != OK) {
            Some((0, status)) => status,
            Some((done, _)) => done,
            None => OK,
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_add_events(handle: c_int, all: *const c_int, count: c_int) -> c_int {
    // SAFETY: the caller has that many.
    for_each(unsafe { codes(all, count) }, |code| {
        PAPI_add_event(handle, code)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_remove_events(
    handle: c_int,
    all: *const c_int,
    count: c_int,
) -> c_int {
    // SAFETY: the caller has that many.
    for_each(unsafe { codes(all, count) }, |code| {
        PAPI_remove_event(handle, code)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_events(handle: c_int) -> c_int {
    answer(|| sets::with(handle, |set| Ok(set.events.len() as c_int)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_list_events(
    handle: c_int,
    all: *mut c_int,
    count: Option<&mut c_int>,
) -> c_int {
    inspect(handle, |set| {
        let count = count.filter(|count| **count >= 0).ok_or(Code::Invalid)?;
        let mut listed = set.events.len();
        if *count > 0 {
            listed = listed.min(*count as usize);
            // SAFETY: the caller has room for that many.
            let slots = unsafe { array(all, listed) }?.iter_mut();
            slots
                .zip(&set.events)
                .for_each(|(slot, event)| *slot = event.code);
        }
        *count = listed as c_int;
        Ok(())
    })
}

fn inspect(handle: c_int, work: impl FnOnce(&mut Set) -> Outcome) -> c_int {
    status(|| sets::with(handle, work))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_state(handle: c_int, state: Option<&mut c_int>) -> c_int {
    const STOPPED: c_int = 0x01;
    const RUNNING: c_int = 0x02;
    const MULTIPLEXING: c_int = 0x40;
    inspect(handle, |set| {
        let motion = if set.is_running() { RUNNING } else { STOPPED };
        put(
            state,
            motion | (c_int::from(set.is_multiplexed) * MULTIPLEXING),
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_start(handle: c_int) -> c_int {
    change(handle, Set::start)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read(handle: c_int, values: *mut i64) -> c_int {
    inspect(handle, |set| {
        // SAFETY: the caller has room for each event.
        let slots = unsafe { array(values, set.events.len()) }?;
        set.store(&set.read(), slots)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read_ts(
    handle: c_int,
    values: *mut i64,
    cycles: Option<&mut i64>,
) -> c_int {
    // SAFETY: the caller has room for each event.
    match unsafe { PAPI_read(handle, values) } {
        OK => status(|| put(cycles, PAPI_get_real_cyc())),
        failed => failed,
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_accum(handle: c_int, values: *mut i64) -> c_int {
    inspect(handle, |set| {
        // SAFETY: the caller has a sum for each event.
        let slots = unsafe { array(values, set.events.len()) }?;
        let taken = set.take();
        set.accumulate(&taken, slots)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_reset(handle: c_int) -> c_int {
    inspect(handle, |set| {
        set.take();
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_stop(handle: c_int, values: *mut i64) -> c_int {
    inspect(handle, |set| {
        let last = set.stop()?;
        // SAFETY: the caller has room for each event, or wants none.
        let slots = unsafe { array(values, last.len()) };
        slots.map_or(Ok(()), |slots| set.store(&last, slots))
    })
}
