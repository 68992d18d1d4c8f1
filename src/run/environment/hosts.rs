//! The variables through which Python, PyTorch and Kokkos find ergscope.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::{Environment, inherited, is_same_library};
use crate::prefix::Prefix;
use crate::settings::Settings;

const KOKKOS_TOOLS: &str = "KOKKOS_TOOLS_LIBS";
const OLD_KOKKOS_TOOLS: &str = "KOKKOS_PROFILE_LIBRARY";
pub const PYTHON_PATH: &str = "PYTHONPATH";

impl Environment {
    pub(super) fn follow_hosts(&mut self, prefix: &Prefix, settings: &Settings) {
        self.variables
            .push((PYTHON_PATH, python_path(prefix, settings.torch)));
        let (ours, what) = (prefix.markers_adapter(), "Kokkos's regions and labels");
        match inherited(OLD_KOKKOS_TOOLS) {
            _ if !settings.kokkos => {}
            None => self.inject(KOKKOS_TOOLS, ours, what),
            // Kokkos aborts if it is given a tool in each.
            Some(tool) if is_same_library(&tool, &ours) => {}
            Some(tool) => self.yield_to(what, OLD_KOKKOS_TOOLS, &tool),
        }
    }
}

/// The user's folders come before the package, and only `--torch`'s start-up code before them.
fn python_path(prefix: &Prefix, torch: bool) -> OsString {
    let [startup, package] = ["ergscope-torch", "ergscope-python"].map(|it| prefix.root().join(it));
    let inherited = inherited(PYTHON_PATH);
    let users = inherited.iter().flat_map(std::env::split_paths);
    let is_ours = |entry: &PathBuf| {
        let folder = entry.parent().and_then(|root| root.file_name()?.to_str());
        folder.is_some_and(crate::prefix::is_prefix_name)
    };
    let mut entries = Vec::from_iter(torch.then_some(startup));
    entries.extend(users.filter(|entry| !is_ours(entry)).chain([package]));
    let entries = Vec::from_iter(entries.iter().map(|entry| entry.as_os_str().as_bytes()));
    OsString::from_vec(entries.join(&b':'))
}
