//! PAPI's environment variables.

use std::env;
use std::path::PathBuf;

use ergscope_unsupported::Unsupported;
use ergscope_wire::launcher::Placement;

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

const IGNORED: [(&str, &str); 6] = [
    ("PAPI_ALLOW_STOLEN", ""),
    ("PAPI_CSV_EVENT_FILE", ""),
    ("PAPI_DEBUG", ""),
    ("PAPI_NVML_MAIN", "the driver's libnvidia-ml.so.1 is used"),
    ("PAPI_ROCP_SDK_DISPATCH_MODE", "counts are device-wide"),
    ("PAPI_USER_EVENTS_FILE", ""),
];

/// Module files use these endings for where PAPI is, which is no setting.
const PLACES: [&str; 8] = [
    "ROOT", "DIR", "HOME", "PATH", "PREFIX", "LIB", "INC", "VERSION",
];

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

/// Those that are set and do nothing here.
pub fn unsupported() -> Unsupported {
    let mut unsupported = Unsupported::default();
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        let Some(rest) = name.strip_prefix("PAPI_") else {
            continue;
        };
        if let Some((_, why)) = IGNORED.iter().find(|(known, _)| *known == name) {
            unsupported.add(&name, why);
        } else if !ACCEPTED.contains(&&*name) {
            let known = ACCEPTED.map(|known| &known["PAPI_".len()..]);
            let is_place = PLACES.iter().any(|place| rest.ends_with(place));
            let meant = ergscope_unsupported::nearest(rest, known);
            if let Some(meant) = meant.filter(|_| !is_place) {
                unsupported.add(&name, format!("unknown; did you mean PAPI_{meant}?"));
            } else if rest == "OUTPUT_DIR" {
                unsupported.add(&name, "unknown; did you mean PAPI_OUTPUT_DIRECTORY?");
            }
        }
    }
    unsupported
}
