//! A small file system in a mount namespace of its own, which can be filled.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use crate::live::Live;
use crate::support::{RUN, Scratch};

/// Where it is, in the working folder.
pub const SMALL: &str = "small";

pub struct Mount {
    /// Keeps the namespace until its input closes.
    holder: Option<Live>,
    pid: i32,
}

impl Mount {
    /// It also takes the place of `/dev/shm`, where the working folder keeps its name.
    pub fn new(scratch: &Scratch) -> Self {
        let script = format!(
            "mkdir {SMALL} && mount -t tmpfs -o size=8m none {SMALL} && \
             here={SMALL}/${{PWD##*/}} && mkdir $here && mount --rbind . $here && \
             mount --rbind {SMALL} /dev/shm && echo mounted && read -r _"
        );
        let mut unshare = scratch.command("unshare");
        let mut holder =
            Live::start(unshare.args(["--map-root-user", "--mount", "sh", "-c", &script]));
        holder.expect("mounted");
        Self {
            pid: holder.pid(),
            holder: Some(holder),
        }
    }

    /// What goes before a command that is to see it.
    pub fn entering(&self) -> Vec<String> {
        let words = "nsenter --user --mount --wd --preserve-credentials --target";
        let words = words.split(' ').map(str::to_owned);
        words.chain([self.pid.to_string()]).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/cwd/{SMALL}/{name}", self.pid).into()
    }

    pub fn fill(&self) {
        let mut file = File::create_new(self.path("filler")).unwrap();
        let failure = std::iter::repeat_with(|| file.write(&[1; 64 << 10])).find_map(Result::err);
        assert_eq!(failure.unwrap().kind(), ErrorKind::StorageFull);
    }

    /// Copies a run that was written to it into the working folder.
    pub fn copy_run(&self, scratch: &Scratch) {
        let Ok(files) = fs::read_dir(self.path(RUN)) else {
            return;
        };
        fs::create_dir(scratch.path(RUN)).unwrap();
        for file in files.map(Result::unwrap) {
            fs::copy(file.path(), scratch.path(RUN).join(file.file_name())).unwrap();
        }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        self.holder.take().map(Live::finish);
    }
}
