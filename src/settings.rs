//! The options of `run`, from flags, `ERGSCOPE_*` variables and `ergscope.toml`.
//!
//! [`options::OPTIONS`] defines each option once; [`Flags`] derives the command
//! line from it and [`Flags::resolve`] yields the [`Settings`].

mod file;
mod flags;
mod options;
mod sampling;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use ergscope_adapter_common::rocm::variables::Backend;
use ergscope_wire::gpu::PcSampling;

pub use file::decode;
pub use flags::Flags;
pub use values::{BareNumber, duration, expand_tilde, number, unwrap_variable};

/// How much of a run is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Events up to the trace limit, and exact totals after it.
    #[default]
    Auto,
    /// Every event.
    Trace,
    /// Only totals.
    Profile,
}

/// What stamps the events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    /// The cycle counter where it is safe, else `CLOCK_BOOTTIME`.
    #[default]
    Auto,
    /// Always `CLOCK_BOOTTIME`.
    Boot,
}

/// Everything that the user can choose about a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The run folder, if the user named one.
    pub output: Option<PathBuf>,
    /// Whether an earlier run in that folder may be replaced.
    pub force: bool,
    /// How many times the program is run; never zero.
    pub repeat: u32,
    /// How much is kept.
    pub mode: Mode,
    /// The bytes of trace after which [`Mode::Auto`] keeps only totals.
    pub trace_limit: u64,
    /// Samples of call stacks in a second of CPU time; 0 for none.
    pub sample_hz: u32,
    /// What takes them.
    pub sampler: ergscope_sampler::Choice,
    /// How often sensors are read; never zero.
    pub sensor_period: Duration,
    /// The sensors to read, by any of their names; empty for the usual ones.
    pub sensors: Vec<String>,
    /// PAPI's events whose sensors are read at that period even if they are slow. It has no flag.
    pub hastened: Vec<String>,
    /// Where sysfs is mounted.
    pub sysfs: PathBuf,
    /// How long after the start recording begins.
    pub delay: Option<Duration>,
    /// How long recording lasts; never zero.
    pub duration: Option<Duration>,
    /// Whether recording waits for `ergscope_resume`.
    pub start_paused: bool,
    /// A Score-P filter file.
    pub filter: Option<PathBuf>,
    /// Whether tiny and hot functions are throttled; if not said, unless there is a filter.
    pub throttle: Option<bool>,
    /// The CPU counters to record.
    pub counters: Vec<String>,
    /// Whether MPI calls are recorded.
    pub mpi: bool,
    /// Whether GPU work is traced.
    pub gpu: bool,
    /// What traces AMD GPUs.
    pub amd_tracer: Backend,
    /// Whether the HSA runtime's calls become regions.
    pub hsa_calls: bool,
    /// Whether the arguments of GPU calls are recorded.
    pub gpu_arguments: bool,
    /// Whether the callers of GPU launches go into their call paths.
    pub call_stacks: bool,
    /// The GPU's hardware counters to record.
    pub gpu_counters: Vec<String>,
    /// A regular expression for the kernels to count in; without it, all.
    pub kernels: Option<String>,
    /// Whether and how the GPU's instructions are sampled.
    pub pc_sampling: Option<PcSampling>,
    /// The interval between those samples, in the method's unit; never zero.
    pub pc_interval: Option<u64>,
    /// Whether OpenMP's constructs are recorded.
    pub openmp: bool,
    /// Whether Kokkos's regions and labels are recorded.
    pub kokkos: bool,
    /// Whether PyTorch's operators and ranges are recorded.
    pub torch: bool,
    /// Whether kernels are repeated, or launches spaced, to tell their joules apart.
    pub separate: bool,
    /// How much time that may add to a process; never zero.
    pub separate_limit: Duration,
    /// What stamps the events.
    pub clock: Clock,
    /// What the names of a second copy of the program's variables start with.
    pub env_prefix: Option<String>,
    /// Whether the summary is left out.
    pub quiet: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            output: None,
            force: false,
            repeat: 1,
            mode: Mode::Auto,
            trace_limit: 1 << 30,
            sample_hz: sampling::DEFAULT_HZ,
            sampler: ergscope_sampler::Choice::Auto,
            sensor_period: Duration::from_millis(1),
            sensors: Vec::new(),
            hastened: Vec::new(),
            sysfs: PathBuf::from("/sys"),
            delay: None,
            duration: None,
            start_paused: false,
            filter: None,
            throttle: None,
            counters: Vec::new(),
            mpi: true,
            gpu: true,
            amd_tracer: Backend::Auto,
            hsa_calls: false,
            gpu_arguments: false,
            call_stacks: false,
            gpu_counters: Vec::new(),
            kernels: None,
            pc_sampling: None,
            pc_interval: None,
            openmp: true,
            kokkos: true,
            torch: false,
            separate: false,
            separate_limit: Duration::from_secs(50),
            clock: Clock::Auto,
            env_prefix: None,
            quiet: false,
        }
    }
}

impl Settings {
    /// Refuses options that cannot work together, which is better than a run that lacks one, and
    /// a run folder that another user could fill or read.
    pub fn check(&self) -> Result<()> {
        (self.output.as_deref()).map_or(Ok(()), ergscope_ownership::check_not_planted)?;
        let wishes = [
            ("--gpu-counters", !self.gpu_counters.is_empty()),
            ("--pc-sampling", self.pc_sampling.is_some()),
            ("--separate", self.separate),
        ];
        let mut wishes = wishes.into_iter().filter(|wish| wish.1).map(|wish| wish.0);
        if let (Some(first), Some(second)) = (wishes.next(), wishes.next()) {
            bail!(
                "{first} and {second} each need the GPU to themselves; give each a run of its own"
            );
        }
        Ok(())
    }
}
