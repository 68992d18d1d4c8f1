//! The job that this `ergscope run` is one rank of, as its launcher's variables describe it.

mod daemon;

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};

use ergscope_wire::launcher::{Launcher, Placement};

use super::variables::Variables;
use daemon::Daemon;

pub struct Launch {
    pub rank: u32,
    pub ranks: Option<u32>,
    /// How many ranks this node has, at the least.
    pub local_ranks: u32,
    /// The same for all ranks of one job, step and try.
    pub key: String,
    /// Whether no earlier job can have had that key.
    pub is_unique: bool,
    /// The launcher's own process on this node.
    pub daemon: Option<String>,
    /// What users call the job, if the launcher has such a name.
    job_name: Option<String>,
}

/// Whether this is no rank itself, but runs in a batch job that has several nodes.
pub fn may_start_ranks_elsewhere() -> bool {
    let nodes = |name| env::var(name).ok()?.parse::<u32>().ok();
    let counts = ["SLURM_JOB_NUM_NODES", "PBS_NUM_NODES", "FLUX_JOB_NNODES"].map(nodes);
    counts.into_iter().max() > Some(Some(1)) && Launch::find().is_none()
}

/// Equal in every process of one build.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The variables that tell one of the launcher's jobs from another, and are equal on all nodes.
fn identifying(launcher: Launcher) -> &'static [&'static str] {
    match launcher {
        Launcher::Torchrun => &[
            "TORCHELASTIC_RUN_ID",
            "TORCHELASTIC_RESTART_COUNT",
            "MASTER_ADDR",
            "MASTER_PORT",
            "SLURM_JOB_ID",
            "SLURM_RESTART_COUNT",
            "PBS_JOBID",
        ],
        Launcher::OpenMpi => &[
            "PMIX_NAMESPACE",
            "OMPI_MCA_orte_precondition_transports",
            "OMPI_MCA_ess_base_jobid",
        ],
        Launcher::Hydra => &["I_MPI_HYDRA_UUID", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"],
        Launcher::Pals => &["PALS_APID"],
        Launcher::Flux => &["FLUX_JOB_ID", "FLUX_JOB_ID_PATH"],
        Launcher::Slurm => &[
            "SLURM_CLUSTER_NAME",
            "SLURM_JOB_ID",
            "SLURM_STEP_ID",
            "SLURM_RESTART_COUNT",
        ],
        Launcher::Pmi => &["PMIX_NAMESPACE", "PMI_JOBID", "LSB_JOBID", "PBS_JOBID"],
    }
}

fn local_ranks(launcher: Launcher, variables: &Variables) -> Option<u32> {
    let number = |name| variables.get(name)?.parse::<u32>().ok();
    match launcher {
        Launcher::Torchrun => number("LOCAL_WORLD_SIZE"),
        Launcher::OpenMpi => number("OMPI_COMM_WORLD_LOCAL_SIZE"),
        Launcher::Hydra => number("MPI_LOCALNRANKS"),
        Launcher::Pals => number("PALS_LOCAL_SIZE"),
        Launcher::Flux => number("FLUX_JOB_SIZE")?.checked_div(number("FLUX_JOB_NNODES")?),
        Launcher::Slurm => tasks_on(
            number("SLURM_NODEID")?,
            &variables.get("SLURM_STEP_TASKS_PER_NODE")?,
        ),
        Launcher::Pmi => number("PMI_LOCAL_SIZE"),
    }
}

/// From a list such as `4(x2),3`.
fn tasks_on(mut node: u32, list: &str) -> Option<u32> {
    for item in list.split(',') {
        let (tasks, nodes) = item
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

impl Launch {
    /// `None` unless this may be one of several ranks.
    pub fn find() -> Option<Self> {
        Self::find_in(&Variables::own(), std::os::unix::process::parent_id())
    }

    /// Likewise, for another process.
    pub fn of(pid: u32) -> Option<Self> {
        Self::find_in(&Variables::of(pid), pid)
    }

    fn find_in(variables: &Variables, ancestor: u32) -> Option<Self> {
        let variable = |name: &str| variables.get(name);
        let placement = Placement::find(|name| variable(name.to_str().ok()?))?;
        let Placement {
            launcher,
            rank,
            ranks,
            ..
        } = placement;
        if ranks == Some(1) {
            return None;
        }
        let local_ranks = local_ranks(launcher, variables).unwrap_or(1);
        let mut identity: Vec<_> = identifying(launcher)
            .iter()
            .map(|name| variable(name))
            .collect();
        let mut is_unique = match launcher {
            Launcher::Pals | Launcher::Flux | Launcher::Slurm => {
                identity.iter().any(Option::is_some)
            }
            Launcher::OpenMpi => variable("OMPI_MCA_orte_precondition_transports").is_some(),
            _ => false,
        };
        // These start a process of their own for each job.
        let has_daemon = matches!(
            launcher,
            Launcher::Hydra | Launcher::OpenMpi | Launcher::Torchrun
        );
        let daemon = has_daemon
            .then(|| Daemon::find(placement.variable, ancestor))
            .flatten();
        identity.extend(daemon.iter().flat_map(Daemon::hydra_job).map(Some));
        let daemon = daemon.map(|daemon| format!("{} {}", daemon.pid, daemon.born));
        if daemon.is_some() && ranks == Some(local_ranks) && launcher == Launcher::Hydra {
            identity.push(daemon.clone());
            is_unique = true;
        }
        let job_name = || {
            let step = format!(
                "{}.{}",
                variable("SLURM_JOB_ID")?,
                variable("SLURM_STEP_ID")?
            );
            (launcher == Launcher::Slurm).then_some(step)
        };
        Some(Self {
            rank,
            ranks,
            local_ranks,
            key: digest((launcher as u8, ranks, identity)),
            is_unique,
            daemon,
            job_name: job_name(),
        })
    }

    /// If each has as many ranks as this one.
    pub fn nodes(&self) -> Option<usize> {
        Some(self.ranks?.div_ceil(self.local_ranks.max(1)) as usize)
    }

    pub fn has_one_node(&self) -> bool {
        self.ranks == Some(self.local_ranks)
    }

    /// What stands for the job in the name of its folder.
    pub fn name(&self) -> &str {
        self.job_name.as_deref().unwrap_or(&self.key[..8])
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn slurm_lists_tasks_by_node_with_repeats() {
        let tasks = [0, 1, 2, 3, 4].map(|node| super::tasks_on(node, "4(x2),3,12"));
        assert_eq!(tasks, [Some(4), Some(4), Some(3), Some(12), None]);
    }
}
