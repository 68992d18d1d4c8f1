//! Has Open MPI's `mpirun` pass ergscope's variables to other nodes, as other launchers do unasked.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The user's list. Open MPI 4 refuses to start if it is combined with any other way.
const OWN_LIST: &str = "OMPI_MCA_mca_base_env_list";
/// What Open MPI 4 makes of `-x` lines in a tuning file. It goes together with `-x`.
const ADDED_LIST: &str = "OMPI_MCA_mca_base_env_list_internal";
/// What Open MPI 5 passes on.
const PATTERNS: &str = "PMIX_MCA_pmdl_ompi_include_envars";

/// Larger files are no job scripts.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The variables that pass on those in `ours`, for a launcher somewhere in `command`.
pub fn forwarding(ours: &[(&str, OsString)], command: &[String]) -> Vec<(&'static str, OsString)> {
    let names = ours.iter().filter(|(_, value)| !value.is_empty());
    let names: Vec<_> = names.map(|&(name, _)| name).collect();
    let inherited = |name| env::var(name).ok().filter(|list| !list.is_empty());
    let extended = |list: Option<String>, separator: &str| -> OsString {
        let entries = list.iter().map(String::as_str).chain(names.iter().copied());
        entries.collect::<Vec<_>>().join(separator).into()
    };
    let patterns = inherited(PATTERNS).unwrap_or_else(|| "OMPI_*,OPAL_*".to_owned());
    let mut variables = vec![(PATTERNS, extended(Some(patterns), ","))];
    let separator = inherited("OMPI_MCA_mca_base_env_list_delimiter");
    let separator = separator.as_deref().unwrap_or(";");
    match inherited(OWN_LIST) {
        Some(list) => variables.push((OWN_LIST, extended(Some(list), separator))),
        None if sets_own_list(command) => {}
        None => variables.push((ADDED_LIST, extended(inherited(ADDED_LIST), separator))),
    }
    variables
}

/// Whether the command, a script in it, or one of Open MPI's settings files does.
fn sets_own_list(command: &[String]) -> bool {
    let mentions = |text: &str| {
        let mut lines = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        lines.any(|line| line.contains("mca_base_env_list"))
    };
    let file_mentions = |path: PathBuf| {
        let is_script = path
            .metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_SCRIPT_BYTES);
        is_script && fs::read_to_string(path).is_ok_and(|text| mentions(&text))
    };
    let search_path = env::var_os("PATH").unwrap_or_default();
    let launchers = env::split_paths(&search_path).map(|folder| folder.join("mpirun"));
    let launchers = launchers.chain(command.first().map(PathBuf::from));
    let installed =
        launchers.filter_map(|it| Some(it.canonicalize().ok()?.parent()?.join("../etc")));
    let settings = (installed.chain(["/etc/openmpi".into()]))
        .map(|folder| folder.join("openmpi-mca-params.conf"))
        .chain(env::var_os("HOME").map(|home| Path::new(&home).join(".openmpi/mca-params.conf")));
    command.iter().any(|word| mentions(word))
        || (command.iter().take(8).map(PathBuf::from).chain(settings)).any(file_mentions)
}
