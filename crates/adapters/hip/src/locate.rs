//! Says whether HIP programs could run and be traced here.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ergscope_adapter_common::Missing;
use ergscope_adapter_common::library::{entries, folders_in, site_packages};

/// Where the HIP runtime is, if this user can reach an AMD GPU. Loads nothing.
///
/// A measured program brings its own runtime, which need not be this one.
pub fn locate() -> Result<PathBuf, Missing> {
    check_driver(Path::new("/dev/kfd"))?;
    check_gpus(
        Path::new("/sys/class/kfd/kfd/topology/nodes"),
        Path::new("/dev/dri"),
    )?;
    runtime_in(&folders()).ok_or_else(|| {
        Missing::new(
            "no HIP runtime (libamdhip64.so) was found",
            "load ROCm or set ROCM_PATH; a program that brings its own runtime is traced anyway",
        )
    })
}

fn check_driver(device: &Path) -> Result<(), Missing> {
    let opened = File::options().read(true).write(true).open(device);
    opened.map(drop).map_err(|error| explain(device, &error))
}

/// The runtime also opens each GPU's render node, and passes over those that it cannot.
fn check_gpus(nodes: &Path, devices: &Path) -> Result<(), Missing> {
    let check = |node: &PathBuf| {
        let properties = fs::read_to_string(node.join("properties")).ok()?;
        let mut lines = properties.lines();
        let minor = lines.find_map(|line| line.strip_prefix("drm_render_minor "))?;
        let minor = minor.trim().parse::<u32>().ok().filter(|&it| it > 0)?;
        Some(check_driver(&devices.join(format!("renderD{minor}"))))
    };
    let outcomes = entries(nodes, "");
    let outcomes = outcomes.iter().filter_map(check);
    outcomes.reduce(Result::or).unwrap_or(Ok(()))
}

fn explain(device: &Path, error: &io::Error) -> Missing {
    let shown = device.display();
    match error.kind() {
        ErrorKind::NotFound => Missing::new(
            format!("no AMD GPU driver ({shown} does not exist)"),
            "on a machine with an AMD GPU, load amdgpu; give a container /dev/kfd and /dev/dri",
        ),
        // The permissions of the file give EACCES.
        _ if error.raw_os_error() == Some(libc::EPERM) => Missing::new(
            format!("this job or container was not given {shown}"),
            "ask the batch system for a GPU, or give the container /dev/kfd and /dev/dri",
        ),
        ErrorKind::PermissionDenied => {
            let group = group_of(device).unwrap_or_else(|| "render".to_owned());
            Missing::new(
                format!("this user may not open {shown}"),
                format!("join its group (`sudo usermod -aG {group} $USER`) and log in again"),
            )
        }
        _ => Missing::new(
            format!("cannot open {shown}: {error}"),
            "check that `rocminfo` lists the GPU",
        ),
    }
}

/// The name of the file's group, unless that is root's. It is `render` or `video`, by distribution.
fn group_of(file: &Path) -> Option<String> {
    let id = file.metadata().ok()?.gid();
    let groups = fs::read_to_string("/etc/group").ok()?;
    let has_id = |line: &&str| id != 0 && line.split(':').nth(2) == Some(&id.to_string());
    Some(groups.lines().find(has_id)?.split(':').next()?.to_owned())
}

fn folders() -> Vec<PathBuf> {
    let mut roots = folders_in(&["ROCM_PATH", "PAPI_ROCM_ROOT", "HIP_PATH", "CONDA_PREFIX"]);
    roots.extend(site_packages().iter().map(|site| site.join("torch")));
    roots.push("/opt/rocm".into());
    roots.extend(entries(Path::new("/opt"), "rocm"));
    roots.extend(["/usr/local".into(), "/usr".into()]);
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let mut folders = folders_in(&["LD_LIBRARY_PATH"]);
    for root in roots {
        folders.extend(["lib", "lib64", &multiarch].map(|lib| root.join(lib)));
    }
    folders
}

fn runtime_in(folders: &[PathBuf]) -> Option<PathBuf> {
    let mut found = folders
        .iter()
        .flat_map(|folder| entries(folder, "libamdhip64.so"));
    found.find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_driver_is_named_with_its_cure() {
        let folder = tempfile::tempdir().unwrap();
        let device = folder.path().join("kfd");
        let missing = check_driver(&device).unwrap_err();
        assert!(missing.reason.contains("kfd does not exist"));
        assert!(missing.cure.contains("amdgpu"));
        std::fs::write(&device, "").unwrap();
        assert_eq!(check_driver(&device), Ok(()));
    }

    #[test]
    fn a_refusal_is_blamed_on_the_group_or_on_the_job() {
        let cure = |code| explain("/none/kfd".as_ref(), &io::Error::from_raw_os_error(code)).cure;
        assert!(cure(libc::EACCES).contains("usermod -aG render"));
        assert!(cure(libc::EPERM).contains("batch system"));
    }

    #[test]
    fn one_render_node_that_opens_is_enough() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for (node, minor) in [("0", 0), ("1", 128), ("2", 129)] {
            fs::create_dir(folder.join(node)).unwrap();
            let properties = format!("simd_count 1\ndrm_render_minor {minor}\n");
            fs::write(folder.join(node).join("properties"), properties).unwrap();
        }
        let missing = check_gpus(folder, folder).unwrap_err();
        assert!(missing.reason.contains("renderD128"), "{missing:?}");
        fs::write(folder.join("renderD129"), "").unwrap();
        assert_eq!(check_gpus(folder, folder), Ok(()));
    }

    #[test]
    fn a_dangling_link_is_no_runtime() {
        let folder = tempfile::tempdir().unwrap();
        let folders = [folder.path().join("absent"), folder.path().to_owned()];
        let runtime = folder.path().join("libamdhip64.so.6");
        std::os::unix::fs::symlink(&runtime, folder.path().join("libamdhip64.so")).unwrap();
        assert_eq!(runtime_in(&folders), None);
        std::fs::write(&runtime, "").unwrap();
        assert_eq!(runtime_in(&folders), Some(runtime));
    }
}
