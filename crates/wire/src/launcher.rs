//! Which rank of which launcher a process is, by its environment.

use core::ffi::CStr;

/// What started the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Launcher {
    Torchrun,
    OpenMpi,
    /// The `mpiexec` of MPICH and Intel MPI.
    Hydra,
    Pals,
    Flux,
    Slurm,
    /// Any other that speaks PMI or PMIx.
    Pmi,
}

/// A process's place in its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The nearest launcher.
    pub launcher: Launcher,
    /// The variable that held the rank.
    pub variable: &'static CStr,
    /// From 0.
    pub rank: u32,
    /// How many ranks the job has.
    pub ranks: Option<u32>,
}

/// Each launcher with a variable that only it sets, its rank's, and its size's. The nearest comes
/// first: `mpirun` inside a Slurm step inherits Slurm's variables.
const LAUNCHERS: [(Launcher, [&CStr; 3]); 8] = [
    (
        Launcher::Torchrun,
        [c"TORCHELASTIC_RUN_ID", c"RANK", c"WORLD_SIZE"],
    ),
    (
        Launcher::OpenMpi,
        [
            c"OMPI_COMM_WORLD_RANK",
            c"OMPI_COMM_WORLD_RANK",
            c"OMPI_COMM_WORLD_SIZE",
        ],
    ),
    (
        Launcher::Hydra,
        [c"MPI_LOCALRANKID", c"PMI_RANK", c"PMI_SIZE"],
    ),
    (
        Launcher::Pals,
        [c"PALS_RANKID", c"PALS_RANKID", c"PMI_SIZE"],
    ),
    (
        Launcher::Flux,
        [c"FLUX_TASK_RANK", c"FLUX_TASK_RANK", c"FLUX_JOB_SIZE"],
    ),
    (
        Launcher::Slurm,
        [c"SLURM_STEP_ID", c"SLURM_PROCID", c"SLURM_STEP_NUM_TASKS"],
    ),
    (Launcher::Pmi, [c"PMI_RANK", c"PMI_RANK", c"PMI_SIZE"]),
    (Launcher::Pmi, [c"PMIX_RANK", c"PMIX_RANK", c"PMIX_SIZE"]),
];

/// From here on, a step's id stands for the batch script, `salloc`'s shell and the like.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// Every variable that can hold a rank.
pub fn rank_variables() -> impl Iterator<Item = &'static CStr> {
    LAUNCHERS.iter().map(|(_, [_, rank, _])| *rank)
}

fn number(text: &[u8]) -> Option<u32> {
    core::str::from_utf8(text).ok()?.parse().ok()
}

impl Placement {
    /// `None` if no launcher numbered the process whose variables `get` gives.
    pub fn find<T: AsRef<[u8]>>(get: impl Fn(&CStr) -> Option<T>) -> Option<Self> {
        let number = |name| number(get(name)?.as_ref());
        // A shell on a terminal, or the first program of a Flux instance, is alone in its step.
        let is_task = || {
            number(c"SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP)
                && get(c"SLURM_PTY_PORT").is_none()
                && get(c"FLUX_URI").is_none()
        };
        let &(launcher, [_, variable, ranks]) = LAUNCHERS
            .iter()
            .find(|(_, [own, rank, _])| get(own).is_some() && get(rank).is_some())?;
        (launcher != Launcher::Slurm || is_task()).then_some(())?;
        let rank = number(variable)?;
        Some(Self {
            launcher,
            variable,
            rank,
            ranks: number(ranks).filter(|&ranks| rank < ranks),
        })
    }
}
