//! PAPI's environment variables.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::sync::Once;

use ergscope_unsupported::{Unsupported, nearest};
use ergscope_wire::launcher::Placement;

use crate::components::Component;
use crate::process;

/// Those that are followed, or that ask for what holds anyway.
const ACCEPTED: [&str; 12] = [
    "PAPI_DISABLE_COMPONENTS",
    "PAPI_EVENTS",
    "PAPI_HL_THREAD_MULTIPLE",
    "PAPI_HL_VERBOSE",
    "PAPI_MULTIPLEX",
    "PAPI_OUTPUT_DIRECTORY",
    "PAPI_REPORT",
    "PAPI_ROCMSMI_ROOT",
    "PAPI_ROCM_ROOT",
    "PAPI_ROCP_SDK_LIB",
    "PAPI_ROCP_SDK_ROOT",
    "PAPI_VERBOSE",
];

const IGNORED: [(&str, &str); 9] = [
    ("PAPI_ALLOW_STOLEN", ""),
    ("PAPI_CSV_EVENT_FILE", ""),
    ("PAPI_CUDA_API", ""),
    ("PAPI_DEBUG", ""),
    ("PAPI_NET_REFRESH_LATENCY", ""),
    ("PAPI_NVML_MAIN", "the driver's libnvidia-ml.so.1 is used"),
    ("PAPI_ROCP_SDK_DISPATCH_MODE", "counts are device-wide"),
    ("PAPI_USER_EVENTS_FILE", ""),
    ("PAPI_VMWARE_PSEUDOPERFORMANCE", ""),
];

/// After `PAPI_`, these begin no setting. Module files say with them where PAPI is, or the library
/// of a component whose events are refused anyway.
const PLACES: &str = "ROOT DIR HOME BASE PATH PREFIX BIN LIB INC MAN DOC VERSION CFLAGS LDFLAGS \
    POST_LINK CUDA_ROOT CUDA_CUPTI CUDA_PERFWORKS CUDA_RUNTIME CUPTI_ROOT AMDSMI_ROOT GAUDI2_ROOT \
    LMSENSORS_ROOT PCP_ROOT";

/// A variable's text, unless it is unset or empty.
pub fn text(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// The words of a list. PAPI drops all white space.
pub fn list(name: &str, separators: &[char]) -> Vec<String> {
    let text = text(name).unwrap_or_default();
    let text = text.replace(char::is_whitespace, "");
    let words = text.split(separators).filter(|word| !word.is_empty());
    words.map(String::from).collect()
}

pub fn sysfs() -> PathBuf {
    let named = env::var_os("ERGSCOPE_SYSFS").filter(|value| !value.is_empty());
    named.map_or_else(|| "/sys".into(), PathBuf::from)
}

pub fn rank() -> Option<u32> {
    let placement = Placement::find(|name| text(name.to_str().ok()?));
    let of_old_cray = || text("ALPS_APP_PE")?.parse().ok();
    placement.map(|it| it.rank).or_else(of_old_cray)
}

/// Warns, once, of those that are set and do nothing here.
pub fn check() {
    static CHECKED: Once = Once::new();
    CHECKED.call_once(|| {
        let mut unsupported = Unsupported::default();
        let names = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        for name in BTreeSet::from_iter(names) {
            check_name(&name, &mut unsupported);
        }
        for word in disabled_components() {
            // Those that PAPI has and ergscope lacks are off anyway.
            let meant = nearest(&word, Component::all().map(Component::name));
            if let Some(meant) = meant.filter(|meant| *meant != word) {
                let spelt = format!("{word} in PAPI_DISABLE_COMPONENTS");
                unsupported.add(spelt, format!("unknown; did you mean {meant}?"));
            }
        }
        let message = unsupported.message();
        message.inspect(|message| process::warn_once_a_job(message));
    });
}

pub fn disabled_components() -> Vec<String> {
    list("PAPI_DISABLE_COMPONENTS", &[',', ':'])
}

fn check_name(name: &str, unsupported: &mut Unsupported) {
    let Some(rest) = name.strip_prefix("PAPI_") else {
        return;
    };
    let is_place = PLACES.split_whitespace().any(|it| rest.starts_with(it));
    if let Some((_, why)) = IGNORED.iter().find(|(known, _)| *known == name) {
        unsupported.add(name, why);
    } else if !ACCEPTED.contains(&name) && !is_place {
        let known = ACCEPTED.map(|known| &known["PAPI_".len()..]);
        let longer = known.into_iter().find(|it| it.starts_with(rest));
        match nearest(rest, known).as_deref().or(longer) {
            Some(meant) => unsupported.add(name, format!("unknown; did you mean PAPI_{meant}?")),
            None => unsupported.add(name, "unknown"),
        }
    }
}
