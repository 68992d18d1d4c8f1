//! The SDK's functions, in the copy that this process runs.

use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fmt, ptr, slice};

use ergscope_adapter_common::library::{self, Library};
use ergscope_adapter_common::rocm::variables::USE_CALLBACK;
use ergscope_adapter_common::rocm::{SDK_STEM, Version};
use ergscope_adapter_common::{Missing, Recorder};
use ergscope_adapter_hip::api;

use crate::abi::{self, Agent, OnEvent, OnRecords, OnRequest, SUCCESS, Status};

/// The SDK keeps two buffers of this size, and 16 bytes of index for each of their bytes.
const BUFFER_BYTES: usize = 128 << 10;

pub type Data = *mut c_void;

/// The SDK's function `name`, with arguments of the types given, or why it is not there.
macro_rules! function {
    ($sdk:expr, $name:literal($($type:ty),*)) => {{
        let name = const {
            let name = concat!("rocprofiler_", $name, "\0").as_bytes();
            match std::ffi::CStr::from_bytes_with_nul(name) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        };
        // SAFETY: the types are those of the SDK's headers.
        unsafe { $sdk.0.function::<unsafe extern "C" fn($($type),*) -> $crate::abi::Status>(name) }
    }};
}

/// Calls `name` with the arguments of the types given, and turns its status into a result.
macro_rules! call {
    ($sdk:expr, $name:literal($($argument:expr => $type:ty),*)) => {
        $crate::sdk::function!($sdk, $name($($type),*))
            .map_err($crate::sdk::Failure::Absent)
            // SAFETY: each pointer outlives the call.
            .and_then(|function| match unsafe { function($($argument),*) } {
                $crate::abi::SUCCESS => Ok(()),
                status => Err($crate::sdk::Failure::Status($name, status)),
            })
    };
}

pub(crate) use {call, function};

/// Why a function did not do its job.
#[derive(Clone, Debug)]
pub enum Failure {
    Absent(String),
    Status(&'static str, Status),
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Absent(cause) => formatter.write_str(cause),
            Self::Status(name, status) => {
                write!(formatter, "rocprofiler_{name} failed with status {status}")
            }
        }
    }
}

impl From<Failure> for Missing {
    fn from(failure: Failure) -> Self {
        unusable(failure.to_string())
    }
}

pub fn unusable(cause: String) -> Missing {
    Missing::new(
        format!("rocprofiler-sdk cannot be used, as {cause}"),
        USE_CALLBACK,
    )
}

#[derive(Clone, Copy)]
pub struct Sdk(pub Library);

/// A set of services. Its functions, like a buffer's, are looked up in advance, as `dlsym` would
/// wait for a program that unloads a code object inside `dlclose`.
#[derive(Clone, Copy)]
pub struct Context {
    pub id: u64,
    stop: unsafe extern "C" fn(u64) -> Status,
}

impl Context {
    /// Ends its services. Calls and kernels that have begun are still reported.
    pub fn stop(self) {
        // SAFETY: the context is ours.
        unsafe { (self.stop)(self.id) };
    }
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub id: u64,
    flush: unsafe extern "C" fn(u64) -> Status,
}

impl Buffer {
    /// Returns when the records so far were delivered.
    pub fn flush(self) {
        // SAFETY: the buffer is ours, and never destroyed.
        unsafe { (self.flush)(self.id) };
    }
}

pub struct Gpu {
    pub agent: u64,
    pub kfd_node: u32,
    /// Such as `gfx90a`.
    pub target: String,
    /// Whether the process is known to be kept from it.
    pub is_hidden: bool,
    name: OnceLock<u32>,
}

impl Gpu {
    /// Defined on first use, so that only GPUs that did work are named in the run.
    #[inline]
    pub fn name(&self, recorder: Recorder) -> u32 {
        let define = || api::device_name(recorder, self.kfd_node);
        *self.name.get_or_init(define)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} at KFD node {}", self.target, self.kfd_node)
    }
}

impl Sdk {
    /// The copies that the process has, with their files.
    pub fn loaded() -> impl Iterator<Item = (Self, PathBuf)> {
        let named = library::loaded()
            .into_iter()
            .filter(|file| file.is(SDK_STEM));
        // The name also fits its tool and ROCTx libraries.
        named.filter_map(|file| {
            let library = Library::if_loaded(&file.path)?;
            (library.file_of(c"rocprofiler_set_api_table")? == file.path)
                .then_some((Self(library), file.path))
        })
    }

    /// Loads it privately, because it brings an LLVM that must not meet the program's.
    pub fn load(path: &Path) -> Result<Self, Missing> {
        let library = Library::load(path).map_err(unusable)?;
        // rocprofiler-register would abort the program.
        library
            .address(c"rocprofiler_set_api_table")
            .ok_or_else(|| unusable("it has no rocprofiler_set_api_table".to_owned()))?;
        Ok(Self(library))
    }

    pub fn version(self) -> Result<Version, Missing> {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        call!(self, "get_version"(
            &mut major => *mut u32, &mut minor => *mut u32, &mut patch => *mut u32
        ))?;
        Ok(Version { major, minor })
    }

    /// Whether this copy is calling its clients' initialisers.
    pub fn is_starting(self) -> bool {
        let mut state = 0;
        call!(self, "is_initialized"(&mut state => *mut c_int)).is_ok() && state < 0
    }

    /// Starts the SDK with `configure` as its first client.
    pub fn force_configure(self, configure: Data) -> Result<(), Failure> {
        call!(self, "force_configure"(configure => Data))
    }

    pub fn gpus(self) -> Result<Vec<Gpu>, Missing> {
        type Visit = unsafe extern "C" fn(u32, *const *const c_void, usize, Data) -> Status;
        unsafe extern "C" fn visit(
            _: u32,
            all: *const *const c_void,
            n: usize,
            to: Data,
        ) -> Status {
            if n > 0 {
                // SAFETY: the SDK passes `n` agents, and `to` is the list below.
                unsafe {
                    let all = slice::from_raw_parts(all, n).iter();
                    let read = |&one| Some((abi::read(one)?, abi::is_hidden(one)));
                    *to.cast::<Option<Vec<(Agent, bool)>>>() = all.map(read).collect();
                }
            }
            SUCCESS
        }
        let mut agents = Some(Vec::<(Agent, bool)>::new());
        call!(self, "query_available_agents"(
            abi::AGENT_VERSION => u32,
            visit => Visit,
            size_of::<Agent>() => usize,
            (&raw mut agents).cast() => Data
        ))?;
        let too_short = || unusable("its description of a GPU is too short".to_owned());
        let mut agents = agents.ok_or_else(too_short)?;
        agents.retain(|(agent, _)| agent.kind == abi::AGENT_GPU);
        let describe = |(agent, is_hidden): (Agent, bool)| Gpu {
            agent: agent.id,
            kfd_node: agent.kfd_node,
            // SAFETY: an agent's texts last as long as the SDK.
            target: unsafe { owned_text(agent.target) },
            is_hidden,
            name: OnceLock::new(),
        };
        Ok(agents.into_iter().map(describe).collect())
    }

    /// The ids and names of the calls of one kind.
    pub fn operations(self, kind: u32) -> Result<Vec<(u32, String)>, Missing> {
        type Visit = unsafe extern "C" fn(u32, u32, Data) -> c_int;
        unsafe extern "C" fn visit(_: u32, operation: u32, to: Data) -> c_int {
            // SAFETY: `to` is the list below.
            unsafe { (*to.cast::<Vec<u32>>()).push(operation) };
            0
        }
        let mut ids = Vec::<u32>::new();
        call!(self, "iterate_callback_tracing_kind_operations"(
            kind => u32, visit => Visit, (&raw mut ids).cast() => Data
        ))?;
        let named = |id| {
            let (mut name, mut length) = (ptr::null(), 0);
            call!(self, "query_callback_tracing_kind_operation_name"(
                kind => u32, id => u32, &mut name => *mut *const c_char, &mut length => *mut u64
            ))
            .ok()?;
            // SAFETY: the SDK gives static text.
            let name = unsafe { library::text(name) }?;
            Some((id, name.to_str().ok()?.to_owned()))
        };
        Ok(ids.into_iter().filter_map(named).collect())
    }

    pub fn context(self) -> Result<Context, Failure> {
        // The SDK refuses ids that do not start as zero.
        let mut id = 0;
        call!(self, "create_context"(&mut id => *mut u64))?;
        let stop = function!(self, "stop_context"(u64)).map_err(Failure::Absent)?;
        Ok(Context { id, stop })
    }

    /// A buffer that gives its records, and `tag`, to `deliver`.
    pub fn buffer(self, of: Context, deliver: OnRecords, tag: usize) -> Result<Buffer, Failure> {
        let mut id = 0;
        // With the other policy it allocates one buffer, yet switches between two.
        call!(self, "create_buffer"(
            of.id => u64,
            BUFFER_BYTES => usize,
            BUFFER_BYTES / 4 * 3 => usize,
            abi::POLICY_LOSSLESS => u32,
            deliver => OnRecords,
            tag => usize,
            &mut id => *mut u64
        ))?;
        let flush = function!(self, "flush_buffer"(u64)).map_err(Failure::Absent)?;
        Ok(Buffer { id, flush })
    }

    /// Sends kernels and copies to `buffer`, each with an id from `request`.
    pub fn trace_work(self, of: Context, to: Buffer, request: OnRequest) -> Result<(), Failure> {
        let kinds = [abi::KERNEL, abi::COPY];
        for kind in kinds {
            call!(self, "configure_buffer_tracing_service"(
                of.id => u64, kind => u32, ptr::null() => *const u32, 0 => usize, to.id => u64
            ))?;
        }
        call!(self, "configure_external_correlation_id_request_service"(
            of.id => u64,
            kinds.as_ptr() => *const u32,
            kinds.len() => usize,
            request => OnRequest,
            ptr::null_mut() => Data
        ))
    }

    /// Has `callback` hear of these operations, or of all if none is given.
    pub fn subscribe<const MAJOR: usize>(
        self,
        context: Context,
        kind: u32,
        operations: &[u32],
        callback: OnEvent<MAJOR>,
    ) -> Result<(), Failure> {
        call!(self, "configure_callback_tracing_service"(
            context.id => u64,
            kind => u32,
            operations.as_ptr() => *const u32,
            operations.len() => usize,
            callback => OnEvent<MAJOR>,
            ptr::null_mut() => Data
        ))
    }

    pub fn start(self, context: Context) -> Result<(), Failure> {
        call!(self, "start_context"(context.id => u64))
    }
}

/// A copy of the SDK's text, which is empty for null.
///
/// # Safety
/// `start` must be null or point to text that ends in NUL.
pub unsafe fn owned_text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = unsafe { library::text(start) }.unwrap_or_default();
    text.to_string_lossy().into_owned()
}
