//! `SCOREP_METRIC_PAPI` and `SCOREP_METRIC_PERF`, through the event sets of our own `libpapi.so`.

use core::ffi::{CStr, c_char, c_int, c_void};

use ergscope_adapter_freestanding::{Recorder, find, narrow, variable};
use ergscope_wire::adapter::{NameKind, Observed};

use super::list::List;
use super::{Total, define, level, with_text, words};

const VERSION: c_int = 7 << 24;
const NO_SET: c_int = -1;
/// `PAPI_ECLOST`: the values that are -1 could not be read.
const SOME_LOST: c_int = -5;

/// Bits of `ergscope_papi_traits`.
const IS_DOUBLE: c_int = 1;
const IS_INSTANT: c_int = 2;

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
    name: &'static [u8],
    /// Empty for the CPU's.
    component: &'static [u8],
    is_for_main: bool,
    /// It was written with a `!` before it.
    is_level: bool,
}

struct Functions {
    create: extern "C" fn(&mut c_int) -> c_int,
    add: extern "C" fn(c_int, *const c_char) -> c_int,
    start: extern "C" fn(c_int) -> c_int,
    read: extern "C" fn(c_int, *mut i64) -> c_int,
    stop: extern "C" fn(c_int, *mut i64) -> c_int,
    clean: extern "C" fn(c_int) -> c_int,
    destroy: extern "C" fn(&mut c_int) -> c_int,
    explain: extern "C" fn(c_int) -> *const c_char,
    traits: extern "C" fn(c_int, c_int) -> c_int,
}

pub struct Papi {
    functions: Functions,
    events: List<Event>,
}

/// One thread's events of one component.
pub struct Set {
    handle: c_int,
    members: List<Member>,
    values: List<i64>,
}

struct Member {
    metric: u32,
    total: Option<Total>,
}

/// Beside this library, since the loader might find another PAPI first.
fn open_library() -> Option<*mut c_void> {
    // SAFETY: zeros are a valid `Dl_info`, whose file name is then null or ends in NUL.
    let own = unsafe {
        let mut info: libc::Dl_info = core::mem::zeroed();
        libc::dladdr(open_library as *const c_void, &mut info);
        narrow(info.dli_fname)
    };
    let folder = own.get(..own.iter().rposition(|&it| it == b'/')?)?;
    // SAFETY: the path ends in NUL.
    let open = |path: &CStr| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    Some(with_text(&[folder, b"/libpapi.so"], open)).filter(|it| !it.is_null())
}

impl Functions {
    fn load() -> Option<Self> {
        let library = open_library()?;
        // SAFETY: the types are those of our `papi.h`.
        unsafe {
            let init: extern "C" fn(c_int) -> c_int = find(library, c"PAPI_library_init")?;
            (init(VERSION) > 0).then_some(Self {
                create: find(library, c"PAPI_create_eventset")?,
                add: find(library, c"PAPI_add_named_event")?,
                start: find(library, c"PAPI_start")?,
                read: find(library, c"PAPI_read")?,
                stop: find(library, c"PAPI_stop")?,
                clean: find(library, c"PAPI_cleanup_eventset")?,
                destroy: find(library, c"PAPI_destroy_eventset")?,
                explain: find(library, c"PAPI_strerror")?,
                traits: find(library, c"ergscope_papi_traits")?,
            })
        }
    }
}

impl Papi {
    /// `None` if no event is asked for.
    pub fn load(recorder: Recorder) -> Option<Self> {
        let mut events = List::<Event>::default();
        for (list, separators, is_for_main) in LISTS {
            for word in words(variable(list), separators) {
                let name = word.strip_prefix(b"!").unwrap_or(word);
                let colons = name.windows(3).position(|it| it == b":::");
                let component = colons.and_then(|at| name.get(..at));
                let component = component.filter(|it| !it.starts_with(b"perf"));
                if events.iter().all(|it| it.name != name) {
                    events.push(Event {
                        name,
                        component: component.unwrap_or_default(),
                        // Every thread would count the same device.
                        is_for_main: is_for_main || component.is_some(),
                        is_level: name != word,
                    });
                }
            }
        }
        events.first()?;
        let Some(functions) = Functions::load() else {
            let message = b"SCOREP_METRIC_PAPI and _PERF were not read: ergscope's libpapi.so \
                            could not be loaded; `ergscope env` repairs it";
            recorder.not_measured(&[message]);
            return None;
        };
        Some(Self { functions, events })
    }

    /// Starts the calling thread's sets.
    pub fn open(&self, recorder: Recorder, is_main: bool) -> List<Set> {
        let own = || self.events.iter().filter(|it| is_main || !it.is_for_main);
        let mut sets = List::default();
        for (index, first) in own().enumerate() {
            let is_alike = |event: &&Event| event.component == first.component;
            if own().take(index).filter(is_alike).count() == 0
                && let Some(set) = self.open_set(recorder, is_main, own().filter(is_alike))
            {
                sets.push(set);
            }
        }
        sets
    }

    fn open_set<'a>(
        &self,
        recorder: Recorder,
        is_main: bool,
        events: impl Iterator<Item = &'a Event>,
    ) -> Option<Set> {
        let Functions {
            create,
            add,
            start,
            explain,
            traits,
            ..
        } = self.functions;
        let refuse = |event: &Event, status| {
            // SAFETY: the text is null or ends in NUL.
            let cause = unsafe { narrow(explain(status)) };
            let cure = b"; `papi_avail` and `papi_native_avail` list what works here";
            recorder.not_measured(&[event.name, b" was not counted: ", cause, cure]);
        };
        let mut set = Set {
            handle: NO_SET,
            members: List::default(),
            values: List::default(),
        };
        create(&mut set.handle);
        let mut added = List::default();
        for event in events {
            // Room comes first, since a read fills one value for each event of the set.
            let has_room = set.values.len() > added.len() || set.values.push(0);
            has_room.then_some(())?;
            match with_text(&[event.name], |name| add(set.handle, name.as_ptr())) {
                0 => added.push(event).then_some(())?,
                status => refuse(event, status),
            }
        }
        let status = if added.is_empty() {
            -1
        } else {
            start(set.handle)
        };
        if status != 0 {
            added.iter().for_each(|event| refuse(event, status));
            self.close(&mut set);
            return None;
        }
        for (position, event) in (0..).zip(added.iter()) {
            let is_total = !event.is_level && traits(set.handle, position) & IS_INSTANT == 0;
            let metric = match (is_main, is_total) {
                (true, true) => define(recorder, event.name, b"total ", b""),
                (true, false) => define(recorder, event.name, b"", b""),
                (false, _) => recorder.define(NameKind::Metric, event.name),
            };
            let total = is_total.then(Total::default);
            set.members.push(Member { metric, total });
        }
        Some(set)
    }

    pub fn read(&self, set: &mut Set, give: &mut impl FnMut(Observed)) {
        let status = (self.functions.read)(set.handle, set.values.as_mut_ptr());
        for ((member, &bits), position) in set.members.iter_mut().zip(&*set.values).zip(0..) {
            if status != 0 && (status != SOME_LOST || bits == -1) {
                // What it grows by until the next read belongs to no one region.
                member.total = member.total.map(|_| Total::default());
                continue;
            }
            let value = match (self.functions.traits)(set.handle, position) & IS_DOUBLE {
                0 => bits as f64,
                _ => f64::from_bits(bits as u64),
            };
            give(match &mut member.total {
                Some(total) => total.observe(member.metric, value),
                None => level(member.metric, value),
            });
        }
    }

    pub fn close(&self, set: &mut Set) {
        (self.functions.stop)(set.handle, set.values.as_mut_ptr());
        (self.functions.clean)(set.handle);
        (self.functions.destroy)(&mut set.handle);
    }
}
