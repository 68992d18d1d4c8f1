//! The counters that the SDK knows, and the sets that it makes of them.

use std::env;
use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::{ptr, slice};

use ergscope_adapter_common::Missing;
use ergscope_adapter_common::library::entries;
use ergscope_adapter_common::rocm::Version;

use crate::abi::{SUCCESS, Status};
use crate::sdk::{Sdk, function, owned_text, unusable};

const INFO_VERSION: u32 = 1;

/// It has no size of its own, so there is room for a later version's.
#[repr(C)]
struct Info {
    _id: u64,
    name: *const c_char,
    description: *const c_char,
    block: *const c_char,
    expression: *const c_char,
    _rest: [u64; 16],
}

const _: () = assert!(offset_of!(Info, name) == 8 && offset_of!(Info, expression) == 32);

type Visit = unsafe extern "C" fn(u64, *const u64, usize, *mut c_void) -> Status;

pub struct Counter {
    pub id: u64,
    pub name: String,
    pub description: String,
    /// Whether the hardware counts it. The others are formulas, or properties of the GPU.
    pub is_raw: bool,
    pub expression: Option<String>,
}

/// The functions are looked up in advance, as they are called while a kernel is submitted.
#[derive(Clone, Copy)]
pub struct Catalogue {
    iterate: unsafe extern "C" fn(u64, Visit, *mut c_void) -> Status,
    describe: unsafe extern "C" fn(u64, u32, *mut Info) -> Status,
    identify: unsafe extern "C" fn(u64, *mut u64) -> Status,
    create: unsafe extern "C" fn(u64, *const u64, usize, *mut u64) -> Status,
    destroy: unsafe extern "C" fn(u64) -> Status,
}

impl Catalogue {
    /// That of the SDK that was loaded from `file`.
    pub fn open(sdk: Sdk, file: &Path, version: Version) -> Result<Self, Missing> {
        check_definitions(file)?;
        let (create, destroy) = match version.major {
            0 => (
                function!(sdk, "create_profile_config"(u64, *const u64, usize, *mut u64)),
                function!(sdk, "destroy_profile_config"(u64)),
            ),
            _ => (
                function!(sdk, "create_counter_config"(u64, *const u64, usize, *mut u64)),
                function!(sdk, "destroy_counter_config"(u64)),
            ),
        };
        let iterate = function!(sdk, "iterate_agent_supported_counters"(u64, Visit, *mut c_void));
        let describe = function!(sdk, "query_counter_info"(u64, u32, *mut Info));
        let identify = function!(sdk, "query_record_counter_id"(u64, *mut u64));
        Ok(Self {
            iterate: iterate.map_err(unusable)?,
            describe: describe.map_err(unusable)?,
            identify: identify.map_err(unusable)?,
            create: create.map_err(unusable)?,
            destroy: destroy.map_err(unusable)?,
        })
    }

    /// The counters of a GPU: none if the SDK does not know its kind.
    pub fn of(self, agent: u64) -> Vec<Counter> {
        unsafe extern "C" fn visit(_: u64, ids: *const u64, n: usize, to: *mut c_void) -> Status {
            if n > 0 {
                // SAFETY: the SDK passes `n` ids, and `to` is the list below.
                unsafe { (*to.cast::<Vec<u64>>()).extend(slice::from_raw_parts(ids, n)) };
            }
            SUCCESS
        }
        let mut ids = Vec::<u64>::new();
        // SAFETY: `visit` expects just this list, which outlives the call.
        unsafe { (self.iterate)(agent, visit, (&raw mut ids).cast()) };
        ids.into_iter().filter_map(|id| self.counter(id)).collect()
    }

    pub fn counter(self, id: u64) -> Option<Counter> {
        let mut info = Info {
            _id: 0,
            name: ptr::null(),
            description: ptr::null(),
            block: ptr::null(),
            expression: ptr::null(),
            _rest: [0; 16],
        };
        // SAFETY: `info` is live and large enough.
        (unsafe { (self.describe)(id, INFO_VERSION, &mut info) } == SUCCESS).then_some(())?;
        let texts = [info.name, info.description, info.block, info.expression];
        // SAFETY: the texts last as long as the SDK.
        let [name, description, block, formula] = texts.map(|text| unsafe { owned_text(text) });
        Some(Counter {
            id,
            name,
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
            is_raw: !block.is_empty() && formula.is_empty(),
            expression: Some(formula).filter(|formula| !formula.is_empty()),
        })
    }

    /// The id of the counter that one instance's value belongs to.
    pub fn counter_of(self, instance: u64) -> Option<u64> {
        let mut id = 0;
        // SAFETY: `id` is live.
        (unsafe { (self.identify)(instance, &mut id) } == SUCCESS).then_some(id)
    }

    /// A set of counters for one launch, unless the hardware cannot count them together.
    pub fn set(self, agent: u64, ids: &[u64]) -> Option<u64> {
        // With any other value, the SDK would add the counters of that set.
        let mut set = 0;
        // SAFETY: it only reads `ids`, and `set` is live.
        let status = unsafe { (self.create)(agent, ids.as_ptr(), ids.len(), &mut set) };
        (status == SUCCESS).then_some(set)
    }

    pub fn fits(self, agent: u64, ids: &[u64]) -> bool {
        // SAFETY: the set is ours, and no launch has it.
        let destroy = |set| unsafe { (self.destroy)(set) };
        self.set(agent, ids).map(destroy).is_some()
    }
}

/// Without its files of counters, the SDK aborts the program when it is asked for any.
fn check_definitions(sdk: &Path) -> Result<(), Missing> {
    const VARIABLE: &str = "ROCPROFILER_METRICS_PATH";
    let root = sdk.ancestors().nth(2).unwrap_or(Path::new(""));
    let folder = env::var_os(VARIABLE).map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| root.join("share/rocprofiler-sdk"));
    let defines = |file: &PathBuf| {
        file.extension()
            .is_some_and(|it| it == "yaml" || it == "xml")
    };
    if entries(&folder, "").iter().any(defines) {
        return Ok(());
    }
    Err(Missing::new(
        format!("{} has no definitions of counters", folder.display()),
        format!("set {VARIABLE} to the folder of this ROCm's counter_defs.yaml"),
    ))
}
