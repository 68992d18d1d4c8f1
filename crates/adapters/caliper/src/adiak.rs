//! Hears of Adiak's values as a tool of it, whether the program has our library or the real one.
//!
//! Adiak's structures have grown from release to release, so only their first field is read.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::{direct, find, narrow};
use ergscope_wire::record::MAX_TEXT_BYTES;

use crate::lock::Shared;
use crate::log;
use crate::value::Text;

const TOOL_VERSION: c_int = 1;
const ALL_CATEGORIES: c_int = 1;
/// The category of steps such as `fini`, which are no values.
const CONTROL: c_int = 4;

/// The start of `adiak_datatype_t`.
#[repr(C)]
struct Datatype {
    kind: u32,
}

/// `adiak_value_t`.
#[derive(Clone, Copy)]
#[repr(C)]
union Value {
    int: c_int,
    long: i64,
    double: f64,
    text: *const c_char,
    time: *const libc::timeval,
}

type Listener = extern "C" fn(Text<'_>, c_int, Text<'_>, &Value, &Datatype, *mut c_void);
type Register = unsafe extern "C" fn(c_int, c_int, Listener, c_int, *mut c_void);

struct Library {
    register: Register,
    list: unsafe extern "C" fn(c_int, c_int, Listener, *mut c_void),
    element:
        unsafe extern "C" fn(&Datatype, &Value, c_int, &mut *const Datatype, &mut Value) -> c_int,
    count: unsafe extern "C" fn(&Datatype) -> c_int,
    /// Ours tells the run of its values itself.
    is_ours: bool,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();
/// `adiak_clean` forgets its tools.
static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
static VALUES: Shared<BTreeMap<Vec<u8>, Vec<u8>>> = Shared::new(BTreeMap::new());

/// This process's, by name.
pub fn values() -> BTreeMap<Vec<u8>, Vec<u8>> {
    LIBRARY.get().inspect(|library| library.listen());
    VALUES.with(|values| values.clone())
}

/// Starts listening, if the program has an Adiak by now.
pub fn look_for_it() {
    // SAFETY: the type is that of `adiak_tool.h`.
    let Some(register) = (unsafe { find(libc::RTLD_DEFAULT, c"adiak_register_cb") }) else {
        return;
    };
    match Library::find(register) {
        Some(found) => LIBRARY.get_or_init(|| found).listen(),
        None => {
            let old = || "the values of an Adiak before 0.4".into();
            log::unsupported(direct::is_measured().then(old));
        }
    }
}

/// Tells a run that has just started of the values so far.
pub fn replay() {
    (values().iter()).for_each(|(name, text)| publish(name, text));
}

fn publish(name: &[u8], text: &[u8]) {
    if LIBRARY.get().is_some_and(|it| !it.is_ours) && log::is_first_rank() {
        direct::metadata(name, text);
    }
}

extern "C" fn hear(
    name: Text<'_>,
    category: c_int,
    _subcategory: Text<'_>,
    value: &Value,
    datatype: &Datatype,
    _: *mut c_void,
) {
    let Some(library) = LIBRARY.get() else {
        return;
    };
    match (category, name.bytes()) {
        // What the program has only lent may have changed by now.
        (CONTROL, b"flush" | b"fini") => library.read_all(),
        (CONTROL, b"clean") => IS_REGISTERED.store(false, Relaxed),
        (CONTROL, _) => {}
        (_, name) => {
            let mut text = Vec::new();
            // SAFETY: Adiak gives a value with its type.
            unsafe { library.spell(value, datatype, &mut text) };
            publish(name, &text);
            VALUES.with(|values| values.insert(name.into(), text));
        }
    }
}

/// Where the file that holds `address` starts.
fn file_of(address: *const c_void) -> *mut c_void {
    // SAFETY: zeros are a valid `Dl_info`, and the address is only compared.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        info.dli_fbase
    }
}

impl Library {
    /// The one that has this function.
    fn find(register: Register) -> Option<Self> {
        let file = file_of(register as *const c_void);
        const ONLY_IN_OURS: &CStr = c"ergscope_adiak_container";
        // SAFETY: the fields' types are those of `adiak_tool.h`, and the last is not called.
        unsafe {
            Some(Self {
                register,
                list: find(libc::RTLD_DEFAULT, c"adiak_list_namevals")?,
                element: find(libc::RTLD_DEFAULT, c"adiak_get_subval")?,
                count: find(libc::RTLD_DEFAULT, c"adiak_num_subvals")?,
                is_ours: find(libc::RTLD_DEFAULT, ONLY_IN_OURS).map(file_of) == Some(file),
            })
        }
    }

    fn listen(&self) {
        const ON_ALL_RANKS: c_int = 1;
        if !IS_REGISTERED.swap(true, Relaxed) {
            // SAFETY: the listener takes no argument, and this library is never unloaded.
            unsafe {
                (self.register)(TOOL_VERSION, ALL_CATEGORIES, hear, ON_ALL_RANKS, null_mut())
            };
            self.read_all();
        }
    }

    fn read_all(&self) {
        // SAFETY: the listener takes no argument.
        unsafe { (self.list)(TOOL_VERSION, ALL_CATEGORIES, hear, null_mut()) };
    }

    /// As our Adiak spells it, by the numbers of `adiak_type_t`.
    ///
    /// # Safety
    ///
    /// The value is of the type.
    unsafe fn spell(&self, value: &Value, datatype: &Datatype, text: &mut Vec<u8>) {
        // SAFETY: by this function's contract.
        let number = unsafe {
            match datatype.kind {
                1 | 6 | 16 => value.long.to_string(),
                2 | 17 => (value.long as u64).to_string(),
                3 => value.int.to_string(),
                4 => (value.int as u32).to_string(),
                5 => format!("{:?}", value.double),
                7 => value.time.as_ref().map_or(String::new(), |time| {
                    format!("{:.6}", time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
                }),
                8..=11 | 18 => return text.extend(narrow(value.text)),
                12..=15 => return self.spell_container(value, datatype, text),
                _ => return,
            }
        };
        text.extend(number.bytes());
    }

    /// # Safety
    ///
    /// The value is of the type.
    unsafe fn spell_container(&self, value: &Value, datatype: &Datatype, text: &mut Vec<u8>) {
        text.push(b'[');
        // SAFETY: by this function's contract, and Adiak gives each element with its type.
        unsafe {
            for index in 0..(self.count)(datatype) {
                text.extend((index > 0).then_some(b','));
                if text.len() >= MAX_TEXT_BYTES {
                    break;
                }
                let (mut subtype, mut element) = (null(), Value { long: 0 });
                (self.element)(datatype, value, index, &mut subtype, &mut element);
                subtype
                    .as_ref()
                    .inspect(|it| self.spell(&element, it, text));
            }
        }
        text.push(b']');
    }
}
