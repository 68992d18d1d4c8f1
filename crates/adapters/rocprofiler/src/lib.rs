//! Records AMD kernels, copies and calls for ergscope through rocprofiler-sdk.
//!
//! A process has three ways in. The preloaded gate passes on each runtime's offer of its
//! function tables, and `choice` decides whether the SDK is started. The SDK, whoever started
//! it, finds [`rocprofiler_configure`] through `ROCP_TOOL_LIBRARIES`. Where it does not run, the
//! HSA runtime calls [`OnLoad`], which takes HIP's own callback in its place.

mod abi;
mod arguments;
mod calls;
mod choice;
mod client;
mod counters;
pub mod device;
mod handover;
pub mod inspect;
mod recent;
mod records;
mod sampling;
mod sdk;
mod symbols;
mod tracer;

use std::ffi::{c_char, c_int, c_void};

use ergscope_adapter_common::rocm::Version;
use ergscope_adapter_common::{guarded, guarded_call};
use ergscope_wire::rocm::{EntryPoint, Offer};

const _: EntryPoint = ergscope_rocm_register;

#[cfg_attr(feature = "tool", unsafe(no_mangle))]
unsafe extern "C" fn ergscope_rocm_register(offer: &Offer) -> c_int {
    // SAFETY: the gate passes a runtime's own arguments.
    let passage = guarded(|| unsafe { choice::Passage::open(offer) });
    // SAFETY: the runtime waits in the gate.
    let status = unsafe { offer.forward() };
    guarded(|| passage.map(|passage| passage.close(status)));
    status
}

/// Called by the SDK when it starts. Null declines.
#[cfg_attr(feature = "tool", unsafe(no_mangle))]
pub extern "C" fn rocprofiler_configure(
    version: u32,
    _version_text: *const c_char,
    _priority: u32,
    _client: *mut c_void,
) -> Option<&'static abi::Client> {
    guarded(|| client::configure(Version::from_number(version))).flatten()
}

/// Called by the HSA runtime. Always succeeds: later tools are told of a failure, and some give up.
#[cfg_attr(feature = "tool", unsafe(no_mangle))]
#[allow(non_snake_case, reason = "the HSA runtime looks for this name")]
pub extern "C" fn OnLoad(_table: *mut c_void, _version: u64, _: u64, _: *const c_void) -> bool {
    guarded_call(|| true, choice::loaded_as_hsa_tool);
    true
}
