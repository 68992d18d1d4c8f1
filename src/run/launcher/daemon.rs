//! The launcher's own process on this node.

use std::ffi::CStr;
use std::fs;

/// Nothing in a shell script is nested deeper.
const MAX_ANCESTORS: usize = 32;

pub struct Daemon {
    pub pid: u32,
    pub born: String,
    command: Vec<String>,
}

impl Daemon {
    /// The first of `pid` and its ancestors that does not have the rank's variable.
    pub fn find(rank_variable: &CStr, mut pid: u32) -> Option<Self> {
        let list = |pid: u32, file| -> Option<Vec<String>> {
            let text = fs::read(format!("/proc/{pid}/{file}")).ok()?;
            Some(
                String::from_utf8_lossy(&text)
                    .split('\0')
                    .map(str::to_owned)
                    .collect(),
            )
        };
        let prefix = format!("{}=", rank_variable.to_string_lossy());
        for _ in 0..MAX_ANCESTORS {
            let stat = list(pid, "stat")?.concat();
            let fields: Vec<_> = stat.rsplit(')').next()?.split_whitespace().collect();
            let command = list(pid, "cmdline")?;
            // Under Slurm, the proxy is itself a numbered task.
            let is_proxy = command
                .first()
                .is_some_and(|name| name.ends_with("pmi_proxy"));
            if is_proxy
                || !list(pid, "environ")?
                    .iter()
                    .any(|entry| entry.starts_with(&prefix))
            {
                let born = (*fields.get(19)?).to_owned();
                return Some(Self { pid, born, command });
            }
            pid = fields.get(1)?.parse().ok()?;
        }
        None
    }

    /// Where Hydra's proxy finds its `mpiexec`, and which of that one's jobs it serves.
    pub fn hydra_job(&self) -> Vec<String> {
        let pairs = self.command.windows(2);
        let pairs = pairs.filter(|pair| ["--control-port", "--pgid"].contains(&&*pair[0]));
        pairs.map(|pair| pair[1].clone()).collect()
    }
}
