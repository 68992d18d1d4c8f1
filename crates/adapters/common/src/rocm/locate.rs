//! Finds the copy of the SDK that belongs to a runtime. Loads nothing.
//!
//! Another installation's copy would bring a second runtime into the process, after which the
//! program finds no GPU. Wheels of PyTorch have a runtime of their own, and often no SDK.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Missing;
use crate::library::{entries, folders_in, version_in_name};

use super::{SDK_STEM, Version};

const HIP: &str = "libamdhip64.so";

/// The SDK that would trace the programs that use this HIP runtime.
pub fn diagnose(runtime: &Path) -> Result<PathBuf, Missing> {
    if !offers_its_tables(runtime) {
        return Err(without_register(&runtime.display().to_string()));
    }
    check_name(sdk_for(runtime)?)
}

/// The SDK never hears of this runtime.
pub fn without_register(runtime: &str) -> Missing {
    Missing::new(
        format!(
            "{runtime} was built without rocprofiler-register, so rocprofiler-sdk cannot trace it"
        ),
        "use AMD's own build of ROCm 6.2 or later",
    )
}

/// Looks for the import among the names of its symbols, which lie near the start.
fn offers_its_tables(runtime: &Path) -> bool {
    const IMPORT: &[u8] = b"rocprofiler_register_library_api_table";
    let mut start = Vec::new();
    let _ = File::open(runtime).and_then(|file| file.take(4 << 20).read_to_end(&mut start));
    start.windows(IMPORT.len()).any(|bytes| bytes == IMPORT)
}

/// Refuses an unknown version before it is loaded, if its name tells.
pub fn check_name(sdk: PathBuf) -> Result<PathBuf, Missing> {
    version_of(&sdk).map(Version::known).transpose()?;
    Ok(sdk)
}

/// The copy beside `runtime`, or else one of its release.
pub fn sdk_for(runtime: &Path) -> Result<PathBuf, Missing> {
    let real = runtime.canonicalize().unwrap_or_else(|_| runtime.into());
    let mut own_folders = [runtime, &real].into_iter().filter_map(Path::parent);
    if let Some(beside) = own_folders.find_map(sdk_in) {
        return Ok(beside);
    }
    let others: Vec<_> = folders()
        .iter()
        .filter_map(|folder| sdk_in(folder))
        .collect();
    if let Some(fit) = others.iter().find(|sdk| belongs_to(sdk, &real)) {
        return Ok(fit.clone());
    }
    let runtime = runtime.display();
    let reason = match others.first().map(|other| other.display()) {
        Some(other) => format!("{other} belongs to another ROCm than {runtime}"),
        None => format!("no {SDK_STEM}.so was found for {runtime}"),
    };
    let cure = "install that ROCm's rocprofiler-sdk (6.2 or later), and set ROCM_PATH to it";
    Err(Missing::new(reason, cure))
}

fn sdk_in(folder: &Path) -> Option<PathBuf> {
    let mut found = entries(folder, &format!("{SDK_STEM}.so")).into_iter();
    found.find(|path| path.is_file())
}

/// Whether a copy in a folder of its own, as Spack installs it, is of the runtime's release.
fn belongs_to(sdk: &Path, runtime: &Path) -> bool {
    let mut neighbours = entries(sdk.parent().unwrap_or(sdk), HIP).into_iter();
    let has_other_runtime = neighbours.any(|it| it.canonicalize().is_ok_and(|it| it != runtime));
    let numbers = |version: Version| (version.major, version.minor);
    let is_same_release = matches!(
        (
            hip_version(runtime).map(numbers),
            version_of(sdk).map(numbers)
        ),
        (Some((6, 2)), Some((0, 4)))
            | (Some((6, 3)), Some((0, 5)))
            | (Some((6, 4)), Some((0, 6)))
            | (Some((7, _)), Some((1, _)))
    );
    is_same_release && !has_other_runtime
}

/// The version of a runtime that is HIP, if its name tells.
pub fn hip_version(runtime: &Path) -> Option<Version> {
    version_of(runtime).filter(|_| runtime.to_string_lossy().contains(HIP))
}

fn version_of(library: &Path) -> Option<Version> {
    let real = library.canonicalize().ok()?;
    let mut numbers = version_in_name(&real)?.split('.').map(str::parse);
    Some(Version {
        major: numbers.next()?.ok()?,
        minor: numbers.next()?.ok()?,
    })
}

fn folders() -> Vec<PathBuf> {
    let mut roots = folders_in(&["ROCM_PATH", "PAPI_ROCM_ROOT", "PAPI_ROCP_SDK_ROOT"]);
    roots.extend(entries(Path::new("/opt"), "rocm"));
    let within = roots
        .iter()
        .flat_map(|it| [it.join("lib"), it.join("lib64")]);
    within.chain(folders_in(&["LD_LIBRARY_PATH"])).collect()
}
