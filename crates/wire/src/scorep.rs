//! What `libscorep.so` agrees on with the binary, and with `libpapi.so`.

use core::ffi::{CStr, c_void};

use crate::adapter::Text;

/// The tool's name, under which the library asks to be measured.
pub const TOOL: &str = "scorep";

/// Metric plug-ins that are never loaded, because the collector reads their sensors.
pub const SERVED_PLUGINS: [&str; 2] = ["arocm_smi_plugin", "coretemp_plugin"];

/// The fields of `getrusage` that Linux fills.
pub const USAGE_FIELDS: [&str; 9] = [
    "ru_maxrss",
    "ru_utime",
    "ru_stime",
    "ru_minflt",
    "ru_majflt",
    "ru_inblock",
    "ru_oublock",
    "ru_nvcsw",
    "ru_nivcsw",
];

/// An event of PAPI's that a variable names. [`Papi::find`] fills in all but the name.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wanted {
    /// As the user spelt it.
    pub name: Text<'static>,
    /// Null if it cannot be counted.
    pub event: *const c_void,
    /// Whether it is a running total.
    pub is_total: bool,
    /// Whether it counts a thread, and not a device.
    pub is_of_thread: bool,
}

/// Counts beside the program's own use of PAPI, which can neither see nor end it. What goes wrong
/// becomes a warning of the run.
#[repr(C)]
pub struct Papi {
    /// Looks up `len` events, which are to be counted together.
    pub find: unsafe extern "C" fn(all: *mut Wanted, len: usize),
    /// Starts `len` events that were found, on this thread. Null after a failure.
    pub start: unsafe extern "C" fn(events: *const *const c_void, len: usize) -> *mut c_void,
    /// Writes a value for each of them, or NaN. For a CPU's events it allocates nothing.
    pub read: unsafe extern "C" fn(started: *mut c_void, values: *mut f64),
    /// Ends what was started.
    pub stop: unsafe extern "C" fn(started: *mut c_void),
}

impl Papi {
    /// The function of `libpapi.so` that gives it, of type [`PapiEntry`].
    pub const ENTRY_POINT: &CStr = c"ergscope_papi_for_scorep";
}

/// See [`Papi::ENTRY_POINT`].
pub type PapiEntry = extern "C" fn() -> &'static Papi;
