//! The options of `run`, from flags, `ERGSCOPE_*` variables and `ergscope.toml`.
//!
//! [`options::OPTIONS`] defines each option once; [`Flags`] derives the command
//! line from it and [`Flags::resolve`] yields the [`Settings`].

mod file;
mod options;
mod sampling;
mod values;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, bail};
use clap::{Arg, ArgMatches, Command};
use ergscope_adapter_common::rocm::variables::Backend;
use ergscope_wire::gpu::PcSampling;

pub use file::decode;
use options::{Definition, OPTIONS};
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
            quiet: false,
        }
    }
}

impl Settings {
    /// Refuses options that cannot work together, which is better than a run that lacks one.
    pub fn check(&self) -> Result<()> {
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

/// Where a setting's value came from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The command line, with the option's name.
    Flag(&'static str),
    /// The environment, with the variable's name.
    Variable(String),
    /// A line of `ergscope.toml`.
    File(PathBuf, usize),
    /// Nobody set it.
    Default,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag(name) => write!(formatter, "--{name}"),
            Self::Variable(name) => formatter.write_str(name),
            Self::File(path, line) => write!(formatter, "{}:{line}", path.display()),
            Self::Default => formatter.write_str("default"),
        }
    }
}

/// One row of `config --vars`.
pub struct Explanation {
    /// The option's key in the file.
    pub key: &'static str,
    /// The option's variable.
    pub variable: String,
    /// The value as a user would type it, if there is one.
    pub value: Option<String>,
    /// Who chose it.
    pub source: Source,
}

/// The options that were given on the command line, not yet interpreted.
#[derive(Debug, Default)]
pub struct Flags(Vec<(&'static str, OsString)>);

impl Flags {
    /// The flags of a command that looks at sensors without running anything.
    pub fn only_sysfs(sysfs: Option<PathBuf>) -> Self {
        Self(Vec::from_iter(sysfs.map(|path| ("sysfs", path.into()))))
    }

    /// Combines the flags with the variables, the file and the defaults, in that order.
    pub fn resolve(&self) -> Result<Settings> {
        self.resolve_over(Settings::default())
    }

    /// Likewise, with other defaults.
    pub fn resolve_over(&self, defaults: Settings) -> Result<Settings> {
        Ok(self.resolve_with_sources(defaults)?.0)
    }

    /// Lists every option with its value and where that came from.
    pub fn explain(&self) -> Result<Vec<Explanation>> {
        let (settings, sources) = self.resolve_with_sources(Settings::default())?;
        let rows = OPTIONS.iter().zip(sources);
        Ok(rows
            .map(|(option, source)| Explanation {
                key: option.name,
                variable: option.variable(),
                value: (option.show)(&settings),
                source,
            })
            .collect())
    }

    fn resolve_with_sources(&self, mut settings: Settings) -> Result<(Settings, Vec<Source>)> {
        warn_of_misspelt_variables();
        let file = file::load()?;
        let mut sources = Vec::new();
        for option in OPTIONS {
            let given = self
                .given(option)
                .or_else(|| given_by_variable(option))
                .or_else(|| file.given(option));
            let Some((value, source)) = given else {
                sources.push(Source::Default);
                continue;
            };
            (option.apply)(&mut settings, &value).with_context(|| match source {
                Source::File(..) => format!("{source}: cannot use {value:?} for {}", option.name),
                _ => format!("cannot use {value:?} for {source}"),
            })?;
            sources.push(source);
        }
        Ok((settings, sources))
    }

    fn given(&self, option: &Definition) -> Option<(OsString, Source)> {
        let (name, value) = self.0.iter().find(|(name, _)| *name == option.name)?;
        Some((value.clone(), Source::Flag(name)))
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command
            .args(
                OPTIONS
                    .iter()
                    .map(Definition::argument)
                    .collect::<Vec<Arg>>(),
            )
            .args_override_self(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |option: &Definition| {
            let value = matches.get_raw(option.name)?.next_back()?;
            Some((option.name, value.to_owned()))
        };
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn given_by_variable(option: &Definition) -> Option<(OsString, Source)> {
    let name = option.variable();
    let value = env::var_os(&name)?;
    let value = match value.to_str() {
        Some(text) => OsStr::new(values::unwrap_variable(text)),
        None => &value,
    };
    (!value.is_empty()).then(|| (value.to_owned(), Source::Variable(name)))
}

/// Only near misses are named: ergscope and users' scripts have other variables of this family.
fn warn_of_misspelt_variables() {
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        let upper = name.to_ascii_uppercase();
        let Some(key) = upper.strip_prefix("ERGSCOPE_").filter(|key| *key != "HOME") else {
            continue;
        };
        let (nearest, edits) = options::nearest(key);
        let meant = nearest.variable();
        if name != meant && edits <= 1 + usize::from(key.len() > 6) {
            crate::terminal::note(&format!("ignoring {name}; did you mean {meant}?"));
        }
    }
}
