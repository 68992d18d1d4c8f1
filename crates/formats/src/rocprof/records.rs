//! What the three formats' records have in common.

use ergscope_model::{Kind, Shape};

use super::agents::AgentId;

/// What every record has.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation: u64,
}

/// A call of a runtime, or a ROCTx range or mark.
pub(super) struct Call<'a> {
    pub times: Times,
    /// Such as `HIP_RUNTIME_API` or `MARKER_CORE_API`.
    pub domain: &'a [u8],
    pub function: &'a [u8],
    /// A marker's text, if it has one apart from `function`.
    pub message: Option<&'a [u8]>,
    pub tid: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    pub times: Times,
    pub id: Option<u64>,
    pub agent: AgentId,
    pub stream: u64,
    /// Its `grid` counts threads and not blocks.
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub times: Times,
    pub from: AgentId,
    pub to: AgentId,
    pub stream: u64,
    pub bytes: u64,
}

/// `None` for a call that only steers the profiler.
pub(super) fn kind_of(call: &Call<'_>) -> Option<Kind> {
    let has = |part: &[u8]| {
        call.domain
            .windows(part.len())
            .any(|it| it.eq_ignore_ascii_case(part))
    };
    let is_range = matches!(call.function, b"roctxRangeStartA" | b"roctxProcessRangeA");
    match call.domain {
        [b'H', ..] if has(b"_API") => Some(Kind::GpuApi),
        _ if has(b"MARKER_CONTROL") || has(b"MARKER_NAME") => None,
        _ if call.function == b"roctxGetThreadId" => None,
        _ if has(b"MARKER") && call.times.start_ns == call.times.end_ns => Some(Kind::Mark),
        // ROCm 6 gives no thread to a range that may end on another.
        _ if has(b"MARKER") && (is_range || call.tid == 0) => Some(Kind::Range),
        _ if has(b"MARKER") => Some(Kind::User),
        _ if has(b"OMPT") => Some(Kind::OpenMp),
        _ if has(b"_API") => Some(Kind::GpuApi),
        b"" if call.function.starts_with(b"hip") || call.function.starts_with(b"hsa_") => {
            Some(Kind::GpuApi)
        }
        _ => Some(Kind::User),
    }
}

/// The files do not say which counters are ratios. AMD names counts in capitals.
pub(super) fn adds(name: &str) -> bool {
    let name = name.strip_suffix("_sum").unwrap_or(name);
    let is_ratio = ["UTIL", "PERCENT", "RATE", "RATIO", "OCCUPANCY", "BANDWIDTH"];
    let is_ratio = name.split('_').any(|word| is_ratio.contains(&word));
    !is_ratio && !name.contains(char::is_lowercase)
}
