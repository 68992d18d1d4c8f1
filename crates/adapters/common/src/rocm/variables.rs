//! The environment variables that steer ROCm's loading of tools, and our own.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fmt};

/// The SDK's clients, with colons.
pub const SDK_TOOLS: &str = "ROCP_TOOL_LIBRARIES";

/// The HSA runtime's tools, with spaces. It loads none of them while the SDK runs.
pub const HSA_TOOLS: &str = "HSA_TOOLS_LIB";

/// Whether rocprofiler-register loads the SDK. Unset, it does if [`SDK_TOOLS`] names any.
pub const FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";

/// Our value for [`FORCE_LOAD`]: false to ROCm, yet distinct from a user's `0`.
pub const HELD_BACK: &str = "00";

/// The copy of the SDK that rocprofiler-register loads.
pub const SDK_LIBRARY: &str = "ROCPROFILER_REGISTER_LIBRARY";

/// Without it, the SDK does no PC sampling.
pub const PC_SAMPLING: &str = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED";

/// The cure for most trouble with the SDK.
pub const USE_CALLBACK: &str = "run with --amd-tracer hip";

const ADAPTER: &str = "libergscope_rocprofiler.so";

/// What traces AMD GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The SDK where it is usable, else HIP's callback.
    #[default]
    Auto,
    /// The SDK or nothing.
    Rocprofiler,
    /// HIP's callback.
    Hip,
}

impl Backend {
    /// Each, as users spell it.
    pub const NAMES: &[(&str, Self)] = &[
        ("auto", Self::Auto),
        ("rocprofiler", Self::Rocprofiler),
        ("hip", Self::Hip),
    ];
}

/// What `ergscope run` asks of the adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orders {
    /// What traces.
    pub backend: Backend,
    /// Whether HSA's calls become regions too.
    pub hsa_calls: bool,
}

impl Orders {
    /// The variable that holds them, as they are displayed.
    pub const VARIABLE: &str = "ERGSCOPE_ROCM_ORDERS";

    /// Those of this process.
    pub fn inherited() -> Option<Self> {
        let text = env::var(Self::VARIABLE).ok()?;
        let (backend, hsa_calls) = text.split_once(',')?;
        Some(Self {
            backend: Backend::NAMES.iter().find(|(name, _)| *name == backend)?.1,
            hsa_calls: hsa_calls.parse().ok()?,
        })
    }
}

impl fmt::Display for Orders {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let named = Backend::NAMES.iter().find(|(_, it)| *it == self.backend);
        let (name, _) = named.ok_or(fmt::Error)?;
        write!(formatter, "{name},{}", self.hsa_calls)
    }
}

/// The entries of a list of tools that are not ergscope's, of any release.
pub fn foreign_tools(variable: &str, separator: u8) -> Vec<OsString> {
    let list = env::var_os(variable).unwrap_or_default();
    let entries = list.as_bytes().split(|&byte| byte == separator);
    let is_foreign = |entry: &&OsStr| {
        let name = Path::new(entry).file_name();
        name.is_some_and(|name| name != ADAPTER && name != "libergscope_hip.so")
    };
    let foreign = entries.map(OsStr::from_bytes).filter(is_foreign);
    foreign.map(OsStr::to_owned).collect()
}

/// Whether `ergscope run` traces with HIP's callback alone, which a running SDK would keep out.
pub fn needs_callback() -> bool {
    let tools = env::var_os(HSA_TOOLS).unwrap_or_default();
    tools.to_string_lossy().contains(ADAPTER)
        && Orders::inherited().is_none_or(|orders| orders.backend == Backend::Hip)
}

/// The user's own entries of [`SDK_TOOLS`].
pub fn foreign_sdk_tools() -> Vec<OsString> {
    foreign_tools(SDK_TOOLS, b':')
}

/// [`SDK_TOOLS`] with `adapter` last: some clients decline unless they come first.
pub fn sdk_tools_with(adapter: &Path) -> OsString {
    let mut list = OsString::new();
    for tool in foreign_sdk_tools().into_iter().chain([adapter.into()]) {
        list.push(tool);
        // The SDK drops what follows the last colon.
        list.push(":");
    }
    list
}

/// The variable that holds the adapter's path.
pub fn adapter_variable() -> &'static str {
    let name = ergscope_wire::rocm::ADAPTER_VARIABLE.to_str();
    name.expect("the name is ASCII")
}
