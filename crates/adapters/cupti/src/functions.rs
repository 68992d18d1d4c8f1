//! The CUPTI functions that we call.

use std::ffi::{c_char, c_void};
use std::path::PathBuf;
use std::ptr;

use ergscope_adapter_common::library::{self, Library};

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const MULTIPLE_SUBSCRIBERS: Status = 39;

pub const DOMAIN_DRIVER: u32 = 1;
pub const DOMAIN_RUNTIME: u32 = 2;
pub const DOMAIN_RESOURCE: u32 = 3;

pub const CONTEXT_BEGINS: u32 = 1;
pub const CONTEXT_ENDS: u32 = 2;
pub const MODULE_LOADED: u32 = 6;
pub const MODULE_UNLOADS: u32 = 7;

/// The driver's one failure after which a capture is surely over.
pub const CAPTURE_INVALIDATED: i32 = 901;

/// `CUpti_SubscriberHandle`, which is opaque.
pub type Subscriber = usize;
pub type OnCall = unsafe extern "C" fn(*mut c_void, domain: u32, id: u32, data: *const c_void);
pub type OnRequest = unsafe extern "C" fn(*mut *mut u8, size: *mut usize, most_records: *mut usize);
pub type OnFilled =
    unsafe extern "C" fn(*mut c_void, stream: u32, *mut u8, size: usize, used: usize);

type EnabledKinds = unsafe extern "C" fn(Subscriber, *mut u32, *mut u32, count: *mut u32) -> Status;

/// `CUpti_CallbackData`.
#[repr(C)]
pub struct CallData {
    /// 0 on entry, 1 on return.
    pub site: u32,
    pub function_name: *const c_char,
    pub parameters: *const c_void,
    /// Only on return.
    status: *const i32,
    /// Only for a kernel's launch.
    pub symbol_name: *const c_char,
    pub context: usize,
    _unused: [usize; 2],
    pub correlation: u32,
}

const _: () = assert!(std::mem::offset_of!(CallData, correlation) == 64);

impl CallData {
    /// The driver's answer, once the call has returned.
    pub fn status(&self) -> Option<i32> {
        // SAFETY: only CUPTI makes this structure, and on return it points to the status.
        (self.site != 0).then(|| unsafe { self.status.as_ref() }.copied())?
    }
}

/// `CUpti_ResourceData`.
#[repr(C)]
pub struct ResourceData {
    pub context: usize,
    _stream: usize,
    module: *const ModuleData,
}

impl ResourceData {
    /// The cubin, after CUDA has unpacked or built it.
    ///
    /// # Safety
    /// This must be the data of a module's callback.
    pub unsafe fn code(&self) -> Option<&[u8]> {
        // SAFETY: the caller's promise; the code lasts for this callback.
        unsafe {
            let module = self.module.as_ref()?;
            (!module.code.is_null()).then(|| std::slice::from_raw_parts(module.code, module.bytes))
        }
    }
}

/// `CUpti_ModuleResourceData`.
#[repr(C)]
struct ModuleData {
    _id: u32,
    bytes: usize,
    code: *const u8,
}

pub struct Cupti {
    pub library: Library,
    pub path: PathBuf,
    /// `CUPTI_API_VERSION`.
    pub version: u32,
    pub subscribe: unsafe extern "C" fn(*mut Subscriber, OnCall, *mut c_void) -> Status,
    pub unsubscribe: unsafe extern "C" fn(Subscriber) -> Status,
    pub enable_callback: unsafe extern "C" fn(on: u32, Subscriber, domain: u32, id: u32) -> Status,
    pub register_buffers: unsafe extern "C" fn(OnRequest, OnFilled) -> Status,
    pub enable_records: unsafe extern "C" fn(kind: u32) -> Status,
    pub disable_records: unsafe extern "C" fn(kind: u32) -> Status,
    pub next_record: unsafe extern "C" fn(*mut u8, used: usize, record: *mut *const u8) -> Status,
    pub dropped_records: unsafe extern "C" fn(*mut c_void, stream: u32, *mut usize) -> Status,
    device_of: unsafe extern "C" fn(context: usize, ordinal: *mut u32) -> Status,
    enabled_kinds: Option<EnabledKinds>,
    flush_all: unsafe extern "C" fn(forced: u32) -> Status,
    callback_name: unsafe extern "C" fn(domain: u32, id: u32, *mut *const c_char) -> Status,
    timestamp: unsafe extern "C" fn(*mut u64) -> Status,
    result_string: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
}

impl Cupti {
    /// Refuses a version whose records we cannot read.
    pub fn bind(library: Library) -> Result<Self, String> {
        let mut version = 0;
        // SAFETY: the types are those of CUPTI's headers, and the pointer is to a live integer.
        unsafe {
            let get_version: unsafe extern "C" fn(*mut u32) -> Status =
                library.function(c"cuptiGetVersion")?;
            match (get_version(&mut version), version) {
                // CUDA 11.8 to 12.9 count from 18. From 13.0 on, the number spells the release.
                (SUCCESS, 18..=28 | 130_000..140_000) => {}
                (SUCCESS, _) => {
                    return Err(format!("the records of version {version} are unknown"));
                }
                (error, _) => return Err(format!("cuptiGetVersion fails with error {error}")),
            }
            Ok(Self {
                path: library.file_of(c"cuptiGetVersion").unwrap_or_default(),
                library,
                version,
                subscribe: library.function(c"cuptiSubscribe")?,
                unsubscribe: library.function(c"cuptiUnsubscribe")?,
                enable_callback: library.function(c"cuptiEnableCallback")?,
                register_buffers: library.function(c"cuptiActivityRegisterCallbacks")?,
                enable_records: library.function(c"cuptiActivityEnable")?,
                disable_records: library.function(c"cuptiActivityDisable")?,
                next_record: library.function(c"cuptiActivityGetNextRecord")?,
                dropped_records: library.function(c"cuptiActivityGetNumDroppedRecords")?,
                device_of: library.function(c"cuptiGetDeviceId")?,
                enabled_kinds: library.function(c"cuptiActivityGetEnabledKinds").ok(),
                flush_all: library.function(c"cuptiActivityFlushAll")?,
                callback_name: library.function(c"cuptiGetCallbackName")?,
                timestamp: library.function(c"cuptiGetTimestamp")?,
                result_string: library.function(c"cuptiGetResultString")?,
            })
        }
    }

    /// How many kinds of record anyone has asked for. Only recent releases of CUDA 13 tell.
    pub fn kinds_enabled(&self) -> Option<u32> {
        let mut count = 0;
        // SAFETY: null asks about all subscribers and for no list; the count is a live integer.
        let status =
            unsafe { self.enabled_kinds?(0, ptr::null_mut(), ptr::null_mut(), &mut count) };
        (status == SUCCESS).then_some(count)
    }

    /// The device of a context that a callback has named.
    pub fn ordinal(&self, context: usize) -> Option<u32> {
        let mut ordinal = 0;
        // SAFETY: CUPTI checks the context, and the pointer is to a live integer.
        (unsafe { (self.device_of)(context, &mut ordinal) } == SUCCESS).then_some(ordinal)
    }

    /// Delivers the buffers in which all work has finished.
    pub fn flush_finished(&self) {
        // SAFETY: the call has no preconditions.
        unsafe { (self.flush_all)(0) };
    }

    /// Delivers every buffer. Work that has not finished comes without its times.
    pub fn flush_everything(&self) {
        // SAFETY: the call has no preconditions.
        unsafe { (self.flush_all)(1) };
    }

    pub fn call_symbol(&self, domain: u32, id: u32) -> Option<&'static str> {
        let mut name = ptr::null();
        // SAFETY: CUPTI leaves the pointer alone or sets it to static text.
        unsafe {
            ((self.callback_name)(domain, id, &mut name) == SUCCESS).then_some(())?;
            library::text(name)?.to_str().ok()
        }
    }

    /// The time on the clock of CUPTI's records.
    pub fn now_ns(&self) -> Option<u64> {
        let mut now = 0;
        // SAFETY: the pointer is to a live integer.
        (unsafe { (self.timestamp)(&mut now) } == SUCCESS).then_some(now)
    }

    pub fn describe(&self, status: Status) -> String {
        let mut name = ptr::null();
        // SAFETY: CUPTI leaves the pointer alone or sets it to static text.
        let name = unsafe {
            (self.result_string)(status, &mut name);
            library::text(name)
        };
        name.map_or_else(
            || format!("error {status}"),
            |name| name.to_string_lossy().into_owned(),
        )
    }
}
