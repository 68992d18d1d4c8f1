//! Nodes with AMD GPUs, as `rigs/amd` plants them.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use crate::node::Node;
use crate::support::{repository, succeed};

/// Keeps a tree's sensors moving until it is dropped.
pub struct Clockwork(Child);

impl Drop for Clockwork {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Node {
    /// A node whose sensors stand still. `options` are those of `fake_sysfs.py` after `--node`.
    pub fn amd(options: &str) -> Self {
        let mut node = Self::new();
        succeed(&mut node.rig(options));
        node
    }

    pub fn moving_amd(options: &str) -> (Self, Clockwork) {
        let mut node = Self::new();
        let mut rig = node.rig(&format!("{options} --advance 120 --period-ms 10"));
        let mut clockwork = Clockwork(rig.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(clockwork.0.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        (node, clockwork)
    }

    fn rig(&mut self, options: &str) -> std::process::Command {
        self.set("ERGSCOPE_SYSFS", self.scratch.path("tree/sys"));
        let mut rig = self.scratch.command("python3");
        rig.arg(repository("rigs/amd/fake_sysfs.py"))
            .args(["tree", "--node"])
            .args(options.split(' '));
        rig
    }

    /// Puts the stand-in driver under one of AMD's real libraries, `hip` or `smi`, and returns
    /// that library's folder. `None` means that the test is skipped.
    pub fn load_rocm(&mut self, part: &str) -> Option<PathBuf> {
        let rig = crate::support::rig("amd")?;
        self.set("ROCM_PATH", rig.join(part));
        self.set("FAKE_AMD_ROOT", self.scratch.path("tree"));
        self.set("LD_PRELOAD", rig.join("fake_kfd.so"));
        Some(rig.join(part).join("lib"))
    }
}
