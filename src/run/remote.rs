//! Ranks that a launcher inside `ergscope run` starts on other nodes.
//!
//! They inherit the run's variables but find no collector. So their recorder starts this binary,
//! which reads the job from the run's folder and starts one.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use ergscope_collector::control::{Company, Job};
use ergscope_store::Folder;
use ergscope_wire::hello;

use super::{job, lobby};
use crate::helper::ascii;

/// Its name in `ps`, by which it also knows its job.
pub const NAME: &str = ascii(hello::NODE_HELPER);

const FOLDER_VARIABLE: &str = "ERGSCOPE_RUN_FOLDER";
/// In the run's folder, while the program runs.
const JOB_FILE: &str = "running.json";

/// How long the other nodes may take to close once the launcher has ended.
const CLOSE_PATIENCE: Duration = Duration::from_secs(10);

/// The helper's own `main`. Its parent is a rank.
pub fn main() -> Result<()> {
    let path = PathBuf::from(env::var_os(FOLDER_VARIABLE).context("there is no run")?);
    let (started, outer): (SystemTime, Job) =
        serde_json::from_slice(&fs::read(path.join(JOB_FILE))?)?;
    let address = env::var(ascii(hello::VARIABLE))?;
    ensure!(
        address.ends_with(&outer.door),
        "the folder holds another run"
    );
    let host = job::host();
    ensure!(host != outer.host, "this node has its collector");
    let (mut collector, _) = lobby::join(&outer.door.clone(), || {
        Ok(Job {
            file: Folder::open(&path)?.open_node_file(&host)?.into(),
            host,
            company: Company::Remote,
            late: started.elapsed().unwrap_or_default(),
            metadata: Vec::new(),
            warnings: Vec::new(),
            ..outer
        })
    })?;
    collector.program_started(std::os::unix::process::parent_id(), None);
    Ok(())
}

/// The job, on offer to other nodes until this is dropped.
pub struct Offer(Folder);

impl Offer {
    /// If it cannot be written, the report names the ranks that went unmeasured.
    pub fn new(job: &Job, folder: &Folder) -> Self {
        let mut job = job.clone();
        job.sysfs = std::path::absolute(&job.sysfs).map_or(job.sysfs, PathBuf::into);
        if let Ok(text) = serde_json::to_vec(&(SystemTime::now(), job)) {
            // The folder may have come from someone else, with a link of that name.
            let path = folder.path().join(JOB_FILE);
            let _ = fs::remove_file(&path);
            let _ = File::create_new(path).and_then(|mut file| file.write_all(&text));
        }
        Self(folder.clone())
    }

    /// Waits for the other nodes to close their files.
    pub fn close(self) {
        let (folder, start) = (self.0.clone(), Instant::now());
        drop(self);
        while start.elapsed() < CLOSE_PATIENCE && folder.is_being_written() {}
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.0.path().join(JOB_FILE));
    }
}

/// For the collector that wrote `node_file`, if the `ergscope run` with the offer was killed.
pub fn withdraw_offer(node_file: &Path) {
    let _ = fs::remove_file(node_file.with_file_name(JOB_FILE));
}

/// What leads ranks to the run in `folder`, or with none keeps them from an outer one.
pub fn variables(folder: Option<&Path>) -> Vec<(&'static str, OsString)> {
    let binary = ascii(hello::BINARY_VARIABLE);
    let paths =
        folder.and_then(|it| Some((env::current_exe().ok()?, std::path::absolute(it).ok()?)));
    match paths {
        Some((own, folder)) => vec![(binary, own.into()), (FOLDER_VARIABLE, folder.into())],
        None => Vec::from_iter(env::var_os(binary).map(|_| (binary, OsString::new()))),
    }
}
