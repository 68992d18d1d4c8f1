//! The names with their values, and who hears of them: the run, and the program's own tools.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Write;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ergscope_adapter_freestanding::{direct, narrow, standalone};
use ergscope_wire::record::MAX_TEXT_BYTES;

use crate::mpi;
use crate::types::{Datatype, adiak_get_basetype, kind};
use crate::values::Value;

const ALL: c_int = 1;
pub const GENERAL: c_int = 2;
pub const PERFORMANCE: c_int = 3;
/// Only tools hear of these.
const CONTROL: c_int = 4;

/// Leaves room for a long list's last element.
const LIST_BYTES: usize = MAX_TEXT_BYTES - 512;

/// `adiak_record_info_t`.
#[repr(C)]
struct Info {
    category: c_int,
    subcategory: *const c_char,
    time: libc::timespec,
}

struct Record {
    name: CString,
    _subcategory: Option<CString>,
    info: Info,
    value: *mut Value,
    datatype: *mut Datatype,
    text: Vec<u8>,
}

type Text = *const c_char;
type Plain = unsafe extern "C" fn(Text, c_int, Text, *mut Value, *mut Datatype, *mut c_void);
type WithInfo = unsafe extern "C" fn(Text, *mut Value, *mut Datatype, *const Info, *mut c_void);

#[derive(Clone, Copy)]
struct Listener {
    function: (Option<Plain>, Option<WithInfo>),
    category: c_int,
    on_all_ranks: bool,
    argument: *mut c_void,
}

// SAFETY: a record does not change, and owns what it points to, or the program has lent that.
unsafe impl Send for Record {}
// SAFETY: as above.
unsafe impl Sync for Record {}
// SAFETY: the argument is only handed back.
unsafe impl Send for Listener {}

/// No lock is held while a tool is called, since that may call us.
static RECORDS: Mutex<BTreeMap<CString, Arc<Record>>> = Mutex::new(BTreeMap::new());
static LISTENERS: Mutex<Vec<Listener>> = Mutex::new(Vec::new());

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn all() -> Vec<Arc<Record>> {
    lock(&RECORDS).values().cloned().collect()
}

impl Record {
    /// # Safety
    ///
    /// The texts end in NUL, and the value is of the type.
    unsafe fn new(name: Text, category: c_int, sub: Text, it: (*mut Value, *mut Datatype)) -> Self {
        // SAFETY: by this function's contract, and zeros are a valid time.
        let (name, subcategory, time) = unsafe {
            let mut time = std::mem::zeroed();
            libc::clock_gettime(libc::CLOCK_REALTIME, &mut time);
            let own = |text: Text| CStr::from_ptr(text).to_owned();
            (own(name), (!sub.is_null()).then(|| own(sub)), time)
        };
        let info = Info {
            category,
            subcategory: subcategory.as_ref().map_or(null(), |it| it.as_ptr()),
            time,
        };
        Self {
            name,
            _subcategory: subcategory,
            info,
            value: it.0,
            datatype: it.1,
            text: Vec::new(),
        }
    }

    fn spelt(&self) -> Vec<u8> {
        let mut text = Vec::new();
        // SAFETY: the value is of the type.
        unsafe { (*self.value).spell(&*self.datatype, &mut text, LIST_BYTES) };
        text
    }

    /// Ranks would overwrite each other's values, so the first speaks for all.
    fn publish(&self, text: &[u8]) {
        if mpi::is_first_rank() {
            direct::metadata(self.name.to_bytes(), text);
        }
    }

    fn tell(&self, listener: &Listener) {
        let (name, info, argument) = (self.name.as_ptr(), &self.info, listener.argument);
        let (value, datatype) = (self.value, self.datatype);
        // SAFETY: the tool has given the function for this.
        unsafe {
            match listener.function {
                _ if ![ALL, info.category].contains(&listener.category) => {}
                (Some(it), _) => it(
                    name,
                    info.category,
                    info.subcategory,
                    value,
                    datatype,
                    argument,
                ),
                (_, Some(it)) => it(name, value, datatype, info, argument),
                _ => {}
            }
        }
    }

    fn tell_all(&self) {
        let listeners = lock(&LISTENERS).clone();
        let hears = |listener: &&Listener| listener.on_all_ranks || mpi::is_first_in_communicator();
        listeners.iter().filter(hears).for_each(|it| self.tell(it));
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if self.info.category != CONTROL {
            // SAFETY: the program has handed both over, from `malloc`.
            unsafe {
                (*self.value).free(&*self.datatype);
                libc::free(self.value.cast());
                Datatype::free(self.datatype);
            }
        }
    }
}

/// Tells the user why a value is missing, and gives the status for that.
///
/// # Safety
///
/// `name` is null or ends in NUL.
pub unsafe fn refuse(name: Text, why: &str) -> c_int {
    // SAFETY: by this function's contract.
    let name = String::from_utf8_lossy(unsafe { narrow(name) });
    if mpi::is_first_rank() {
        let _ = writeln!(std::io::stderr(), "ergscope: Adiak ignores {name:?}: {why}");
    }
    -1
}

extern "C" fn publish_all() {
    all().iter().for_each(|record| record.publish(&record.text));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn adiak_raw_namevalue(
    name: Text,
    category: c_int,
    subcategory: Text,
    value: *mut Value,
    datatype: *mut Datatype,
) -> c_int {
    if name.is_null() || value.is_null() || datatype.is_null() {
        // SAFETY: by the header's contract.
        return unsafe { refuse(name, "it is a null pointer, or of a type that Adiak lacks") };
    }
    // SAFETY: by the header's contract.
    let mut record = unsafe { Record::new(name, category, subcategory, (value, datatype)) };
    if category == CONTROL {
        record.tell_all();
        return 0;
    }
    record.text = record.spelt();
    let record = Arc::new(record);
    lock(&RECORDS).insert(record.name.clone(), Arc::clone(&record));
    standalone::on_start(publish_all);
    record.publish(&record.text);
    record.tell_all();
    0
}

/// Tells tools of a step, such as `fini`. What the program has only lent may have changed by now.
pub fn announce(step: &CStr, location: Option<Text>) -> c_int {
    for record in all().iter().filter(|_| step != c"clean") {
        record.publish(&record.spelt());
    }
    let mut value = Value {
        pointer: location.map_or(null_mut(), |it| it.cast_mut().cast()),
    };
    let datatype = adiak_get_basetype(location.map_or(kind::INT, |_| kind::PATH));
    // SAFETY: the value is of the type, and one of this category is not kept.
    unsafe { adiak_raw_namevalue(step.as_ptr(), CONTROL, null(), &mut value, datatype) }
}

#[unsafe(no_mangle)]
extern "C" fn adiak_flush(location: Text) -> c_int {
    announce(c"flush", Some(location))
}

#[unsafe(no_mangle)]
extern "C" fn adiak_clean() -> c_int {
    let status = announce(c"clean", None);
    lock(&RECORDS).clear();
    lock(&LISTENERS).clear();
    status
}

/// Defines the two exports that take one kind of function.
macro_rules! listening {
    ($register:ident, $list:ident, $function:ident: $kind:ty => $pair:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $register(
            _version: c_int,
            category: c_int,
            $function: Option<$kind>,
            on_all_ranks: c_int,
            argument: *mut c_void,
        ) {
            lock(&LISTENERS).push(Listener {
                function: $pair,
                category,
                on_all_ranks: on_all_ranks != 0,
                argument,
            });
        }

        #[unsafe(no_mangle)]
        extern "C" fn $list(
            _version: c_int,
            category: c_int,
            $function: Option<$kind>,
            argument: *mut c_void,
        ) {
            let listener = Listener {
                function: $pair,
                category,
                on_all_ranks: true,
                argument,
            };
            all().iter().for_each(|record| record.tell(&listener));
        }
    };
}

listening!(adiak_register_cb, adiak_list_namevals, it: Plain => (it, None));
listening!(adiak_register_cb_with_info, adiak_list_namevals_with_info, it: WithInfo => (None, it));

/// # Safety
///
/// `place` is null or writable.
unsafe fn give<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: by this function's contract.
        unsafe { place.write(value) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn adiak_get_nameval_with_info(
    name: Text,
    datatype: *mut *mut Datatype,
    value: *mut *mut Value,
    info: *mut *const Info,
) -> c_int {
    let records = lock(&RECORDS);
    // SAFETY: by the header's contract.
    unsafe {
        let Some(record) = (!name.is_null())
            .then(|| records.get(CStr::from_ptr(name)))
            .flatten()
        else {
            return -1;
        };
        give(datatype, record.datatype);
        give(value, record.value);
        give(info, &record.info);
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn adiak_get_nameval(
    name: Text,
    datatype: *mut *mut Datatype,
    value: *mut *mut Value,
    category: *mut c_int,
    subcategory: *mut Text,
) -> c_int {
    let mut info = null();
    // SAFETY: by the header's contract, and the record lasts until its name is set again.
    unsafe {
        let status = adiak_get_nameval_with_info(name, datatype, value, &mut info);
        if let Some(info) = info.as_ref() {
            give(category, info.category);
            give(subcategory, info.subcategory);
        }
        status
    }
}
