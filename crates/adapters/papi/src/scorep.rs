//! The events that `libscorep.so` reads at each enter and exit.
//!
//! They are in no event set, which the program's `PAPI_shutdown` would end and hand out again.
//! Their warnings are not printed here, since the experiment prints those of all ranks once.

use std::ffi::c_void;
use std::{ptr, slice};

use ergscope_adapter_common::guarded;
use ergscope_wire::scorep::{Papi, PapiEntry, Wanted};

use crate::components::Component;
use crate::counting::{self, Counting, Mark, Value};
use crate::event::{self, Event};
use crate::{process, status, variables};

const _: PapiEntry = ergscope_papi_for_scorep;

#[unsafe(no_mangle)]
extern "C" fn ergscope_papi_for_scorep() -> &'static Papi {
    &Papi {
        find,
        start,
        read,
        stop,
    }
}

/// One thread's events of one component, so that a GPU that refuses costs no others.
struct Part {
    counting: Counting,
    /// Each event with its place among the values.
    events: Vec<(usize, &'static Event)>,
}

struct Started {
    parts: Vec<Part>,
    len: usize,
    /// It is kept, as an instrumented signal handler must not allocate.
    marks: Vec<Mark>,
}

fn quietly<T>(work: impl FnOnce() -> T) -> Option<T> {
    guarded(|| process::without_printing(work))
}

unsafe extern "C" fn find(all: *mut Wanted, len: usize) {
    // SAFETY: the caller has that many.
    let all = unsafe { slice::from_raw_parts_mut(all, len) };
    quietly(|| {
        variables::check();
        let (mut admitted, mut refusals) = (Vec::new(), Vec::new());
        for wanted in all {
            let found = event::find(&String::from_utf8_lossy(wanted.name.bytes()));
            match found.and_then(|event| counting::admit(&mut admitted, event).map(|()| event)) {
                Ok(event) => {
                    wanted.event = ptr::from_ref(event).cast();
                    wanted.is_total = event.accumulates();
                    wanted.is_of_thread = event.component == Component::CPU;
                }
                Err(failure) => refusals.extend(failure.why),
            }
        }
        if !refusals.is_empty() {
            process::warn(&status::joined(&refusals));
        }
    });
}

unsafe extern "C" fn start(events: *const *const c_void, len: usize) -> *mut c_void {
    // SAFETY: the caller has that many, each of which `find` gave.
    let all = unsafe { slice::from_raw_parts(events.cast::<&'static Event>(), len) };
    let part = |component| {
        let places = all.iter().copied().enumerate();
        let events = Vec::from_iter(places.filter(|(_, event)| event.component == component));
        events.first()?;
        let counting = Counting::start(&Vec::from_iter(events.iter().map(|it| it.1)), false);
        let counting = counting.inspect_err(|failure| failure.tell()).ok()?;
        Some(Part { counting, events })
    };
    let started = quietly(|| Started {
        parts: Component::all().filter_map(part).collect(),
        len,
        marks: Vec::with_capacity(len),
    });
    started.map_or(ptr::null_mut(), |it| Box::into_raw(Box::new(it)).cast())
}

unsafe extern "C" fn read(started: *mut c_void, values: *mut f64) {
    // SAFETY: `start` gave it to this thread.
    let Started { parts, len, marks } = unsafe { &mut *started.cast::<Started>() };
    // SAFETY: the caller has room for each event.
    let values = unsafe { slice::from_raw_parts_mut(values, *len) };
    values.fill(f64::NAN);
    quietly(|| {
        for Part { counting, events } in parts {
            marks.clear();
            counting.mark(marks);
            for (index, (&(place, event), &mark)) in events.iter().zip(&*marks).enumerate() {
                match counting.value_at(index, mark) {
                    Value::Whole(value) => values[place] = value as f64,
                    Value::Real(value) => values[place] = value,
                    Value::Lost => counting::tell_lost(event),
                }
            }
        }
    });
}

unsafe extern "C" fn stop(started: *mut c_void) {
    // SAFETY: `start` gave it, and it is not used again.
    quietly(|| drop(unsafe { Box::from_raw(started.cast::<Started>()) }));
}
