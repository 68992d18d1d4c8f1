//! `SCOREP_METRIC_PAPI` and `SCOREP_METRIC_PERF`, through our own `libpapi.so`.

use core::ffi::{CStr, c_void};
use core::ptr::{NonNull, null};

use ergscope_adapter_freestanding::{Recorder, find, narrow, variable};
use ergscope_wire::adapter::{Observed, Text};
use ergscope_wire::scorep::{Papi as Functions, PapiEntry, Wanted};

use super::list::List;
use super::{Total, define, level, with_text, words};

/// Each with its separators, and whether only the main thread reads it.
const LISTS: [(&CStr, &CStr, bool); 4] = [
    (c"SCOREP_METRIC_PAPI", c"SCOREP_METRIC_PAPI_SEP", false),
    (c"SCOREP_METRIC_PERF", c"SCOREP_METRIC_PERF_SEP", false),
    (
        c"SCOREP_METRIC_PAPI_PER_PROCESS",
        c"SCOREP_METRIC_PAPI_SEP",
        true,
    ),
    (
        c"SCOREP_METRIC_PERF_PER_PROCESS",
        c"SCOREP_METRIC_PERF_SEP",
        true,
    ),
];

struct Event {
    found: *const c_void,
    metric: u32,
    is_for_main: bool,
    is_total: bool,
}

pub struct Papi {
    functions: &'static Functions,
    events: List<Event>,
}

/// One thread's events, which are counted until it is dropped.
pub struct Set {
    functions: &'static Functions,
    started: NonNull<c_void>,
    /// Each event's metric, and its total unless it is a level.
    members: List<(u32, Option<Total>)>,
    values: List<f64>,
}

/// Beside this library, since the loader might find another PAPI first.
fn open_library() -> Option<&'static Functions> {
    // SAFETY: zeros are a valid `Dl_info`, whose file name is then null or ends in NUL.
    let own = unsafe {
        let mut info: libc::Dl_info = core::mem::zeroed();
        libc::dladdr(open_library as *const c_void, &mut info);
        narrow(info.dli_fname)
    };
    let folder = own.get(..own.iter().rposition(|&it| it == b'/')?)?;
    // SAFETY: the path ends in NUL.
    let open = |path: &CStr| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    let library = NonNull::new(with_text(&[folder, b"/libpapi.so"], open))?;
    // SAFETY: this is the entry point's type.
    Some(unsafe {
        find::<PapiEntry>(library.as_ptr(), Functions::ENTRY_POINT)
    }?())
}

impl Papi {
    /// `None` if no event is asked for, or none can be counted.
    pub fn load(recorder: Recorder) -> Option<Self> {
        let (mut wanted, mut wishes) = (List::<Wanted>::default(), List::default());
        for (list, separators, is_for_main) in LISTS {
            for word in words(variable(list), separators) {
                // A `!` before it asks for the values themselves.
                let name = word.strip_prefix(b"!").unwrap_or(word);
                if wanted.iter().all(|it| it.name.bytes() != name) {
                    let event = Wanted {
                        name: Text::new(name),
                        event: null(),
                        is_total: false,
                        is_of_thread: false,
                    };
                    (wanted.push(event) && wishes.push((is_for_main, name != word)))
                        .then_some(())?;
                }
            }
        }
        wanted.first()?;
        let Some(functions) = open_library() else {
            let message = b"SCOREP_METRIC_PAPI and _PERF were not read: ergscope's libpapi.so \
                            could not be loaded; `ergscope env` repairs it";
            recorder.not_measured(&[message]);
            return None;
        };
        // SAFETY: the list has that many.
        unsafe { (functions.find)(wanted.as_mut_ptr(), wanted.len()) };
        let mut events = List::default();
        for (wanted, &(is_for_main, is_level)) in wanted.iter().zip(&*wishes) {
            if !wanted.event.is_null() {
                let is_total = wanted.is_total && !is_level;
                let traits: &[u8] = if is_total { b"total " } else { b"" };
                events.push(Event {
                    found: wanted.event,
                    metric: define(recorder, wanted.name.bytes(), traits, b""),
                    // Every thread would count the same device.
                    is_for_main: is_for_main || !wanted.is_of_thread,
                    is_total,
                });
            }
        }
        (!events.is_empty()).then_some(Self { functions, events })
    }

    /// Starts the calling thread's events.
    pub fn open(&self, is_main: bool) -> Option<Set> {
        let (mut found, mut members, mut values) =
            (List::default(), List::default(), List::default());
        for event in self.events.iter().filter(|it| is_main || !it.is_for_main) {
            let member = (event.metric, event.is_total.then(Total::default));
            (found.push(event.found) && members.push(member) && values.push(0.0)).then_some(())?;
        }
        found.first()?;
        // SAFETY: the list has that many, and each was found.
        let started = unsafe { (self.functions.start)(found.as_ptr(), found.len()) };
        Some(Set {
            functions: self.functions,
            started: NonNull::new(started)?,
            members,
            values,
        })
    }
}

impl Set {
    pub fn read(&mut self, give: &mut impl FnMut(Observed)) {
        // SAFETY: it was started, and there is room for each of its events.
        unsafe { (self.functions.read)(self.started.as_ptr(), self.values.as_mut_ptr()) };
        for ((metric, total), &value) in self.members.iter_mut().zip(&*self.values) {
            match total {
                // What it grows by until the next read belongs to no one region.
                _ if value.is_nan() => *total = total.map(|_| Total::default()),
                Some(total) => give(total.observe(*metric, value)),
                None => give(level(*metric, value)),
            }
        }
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        // SAFETY: it was started, and is not used again.
        unsafe { (self.functions.stop)(self.started.as_ptr()) };
    }
}
