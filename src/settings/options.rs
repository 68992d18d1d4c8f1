//! The one definition of each option of `run`.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, ensure};
use clap::{Arg, ValueHint, value_parser};
use ergscope_wire::gpu::PcSampling;

use super::sampling::{self, SAMPLERS};
use super::values::{self, BareNumber};
use super::{Backend, Clock, Mode, Settings};
use crate::repeats::MAX_REPEATS;

const MODES: &[(&str, Mode)] = &[
    ("auto", Mode::Auto),
    ("trace", Mode::Trace),
    ("profile", Mode::Profile),
];
const CLOCKS: &[(&str, Clock)] = &[("auto", Clock::Auto), ("boot", Clock::Boot)];

const KEPT: &str = "What is kept";
const CPU: &str = "CPU code";
const ENERGY: &str = "Energy";
const LIBRARIES: &str = "MPI and other libraries";
const GPU: &str = "GPUs";

/// What follows an option's flag.
enum Takes {
    /// Nothing, or `=off` to overrule a variable or the file.
    Nothing,
    /// Nothing, or `=` and one of these.
    Perhaps(&'static str),
    Folder,
    File,
    Text(&'static str),
}

/// An option: its flag, variable and key all follow from its name.
pub struct Definition {
    pub name: &'static str,
    /// Its section in `--help`.
    heading: Option<&'static str>,
    short: Option<char>,
    takes: Takes,
    help: &'static str,
    pub apply: fn(&mut Settings, &OsStr) -> Result<()>,
    pub show: fn(&Settings) -> Option<String>,
}

pub const OPTIONS: &[Definition] = &[
    Definition {
        name: "output",
        heading: None,
        short: Some('o'),
        takes: Takes::Folder,
        help: "The run folder [default: ergscope-PROGRAM-TIME.erg]",
        apply: |settings, text| values::path(text).map(|path| settings.output = Some(path)),
        show: |settings| Some(settings.output.as_ref()?.display().to_string()),
    },
    Definition {
        name: "force",
        heading: None,
        short: None,
        takes: Takes::Nothing,
        help: "Replace an earlier run in the run folder",
        apply: |settings, text| values::switch(text).map(|on| settings.force = on),
        show: |settings| Some(values::show_switch(settings.force)),
    },
    Definition {
        name: "repeat",
        heading: None,
        short: None,
        takes: Takes::Text("N"),
        help: "Run the program this many times, for `ergscope diff` to tell change from noise",
        apply: |settings, text| {
            let count = values::count(text)
                .ok()
                .filter(|&it| it <= MAX_REPEATS.into());
            let count = count.ok_or_else(|| anyhow!("give a whole number from 1 to {MAX_REPEATS}"));
            count.map(|count| settings.repeat = count as u32)
        },
        show: |settings| Some(settings.repeat.to_string()),
    },
    Definition {
        name: "mode",
        heading: Some(KEPT),
        short: None,
        takes: Takes::Text("auto|trace|profile"),
        help: "Keep every event (trace), only totals (profile), or events up to the trace limit \
               and exact totals after it (auto)",
        apply: |settings, text| values::choice(text, MODES).map(|mode| settings.mode = mode),
        show: |settings| values::show_choice(settings.mode, MODES),
    },
    Definition {
        name: "trace-limit",
        heading: Some(KEPT),
        short: None,
        takes: Takes::Text("SIZE"),
        help: "How much trace the auto mode keeps on a node",
        apply: |settings, text| values::size(text).map(|bytes| settings.trace_limit = bytes),
        show: |settings| Some(values::show_size(settings.trace_limit)),
    },
    Definition {
        name: "sample-hz",
        heading: Some(CPU),
        short: None,
        takes: Takes::Text("N"),
        help: "Samples of each thread's call stack in a second of its CPU time; 0 for none",
        apply: |settings, text| sampling::hertz(text).map(|hertz| settings.sample_hz = hertz),
        show: |settings| Some(settings.sample_hz.to_string()),
    },
    Definition {
        name: "sampler",
        heading: Some(CPU),
        short: None,
        takes: Takes::Text("auto|perf|timer"),
        help: "What takes the samples; auto prefers perf events to timers in the program",
        apply: |settings, text| values::choice(text, SAMPLERS).map(|it| settings.sampler = it),
        show: |settings| values::show_choice(settings.sampler, SAMPLERS),
    },
    Definition {
        name: "sensor-period",
        heading: Some(ENERGY),
        short: None,
        takes: Takes::Text("DURATION"),
        help: "How often sensors are read; slow or costly ones are read less often",
        apply: |settings, text| {
            let period = values::duration(text, BareNumber::Refused)?;
            ensure!(!period.is_zero(), "give a period above zero, such as 10ms");
            settings.sensor_period = period;
            Ok(())
        },
        show: |settings| Some(values::show_duration(settings.sensor_period)),
    },
    Definition {
        name: "sensors",
        heading: Some(ENERGY),
        short: None,
        takes: Takes::Text("A,B"),
        help: "Read only these sensors, named as `ergscope list` or PAPI does",
        apply: |settings, text| values::list(text).map(|names| settings.sensors = names),
        show: |settings| (!settings.sensors.is_empty()).then(|| settings.sensors.join(",")),
    },
    Definition {
        name: "sysfs",
        heading: Some(ENERGY),
        short: None,
        takes: Takes::Folder,
        help: "Where sysfs is mounted",
        apply: |settings, text| values::path(text).map(|path| settings.sysfs = path),
        show: |settings| Some(settings.sysfs.display().to_string()),
    },
    Definition {
        name: "delay",
        heading: Some(KEPT),
        short: None,
        takes: Takes::Text("DURATION"),
        help: "Start recording this long after the program starts",
        apply: |settings, text| {
            let delay = values::duration(text, BareNumber::Seconds)?;
            settings.delay = (!delay.is_zero()).then_some(delay);
            Ok(())
        },
        show: |settings| settings.delay.map(values::show_duration),
    },
    Definition {
        name: "duration",
        heading: Some(KEPT),
        short: None,
        takes: Takes::Text("DURATION"),
        help: "Stop recording after this long; the program goes on",
        apply: |settings, text| {
            let duration = values::duration(text, BareNumber::Seconds)?;
            settings.duration = (!duration.is_zero()).then_some(duration);
            Ok(())
        },
        show: |settings| settings.duration.map(values::show_duration),
    },
    Definition {
        name: "start-paused",
        heading: Some(KEPT),
        short: None,
        takes: Takes::Nothing,
        help: "Record nothing until the program calls ergscope_resume",
        apply: |settings, text| values::switch(text).map(|on| settings.start_paused = on),
        show: |settings| Some(values::show_switch(settings.start_paused)),
    },
    Definition {
        name: "filter",
        heading: Some(CPU),
        short: None,
        takes: Takes::File,
        help: "Leave out the functions and regions that this Score-P filter file excludes",
        apply: |settings, text| values::path(text).map(|path| settings.filter = Some(path)),
        show: |settings| Some(settings.filter.as_ref()?.display().to_string()),
    },
    Definition {
        name: "throttle",
        heading: Some(CPU),
        short: None,
        takes: Takes::Text("auto|on|off"),
        help: "Count the visits of tiny and hot instrumented functions, and sample their time; \
               auto does so unless there is a filter",
        apply: |settings, text| {
            let is_auto = values::choice(text, &[("auto", ())]).is_ok();
            let on = (!is_auto)
                .then(|| values::switch(text).map_err(|_| anyhow!("give auto, on or off")));
            on.transpose().map(|on| settings.throttle = on)
        },
        show: |settings| Some(settings.throttle.map_or("auto".into(), values::show_switch)),
    },
    Definition {
        name: "counters",
        heading: Some(CPU),
        short: None,
        takes: Takes::Text("A,B"),
        help: "Record these CPU counters in each region, named as `ergscope list`, perf or PAPI does",
        apply: |settings, text| values::list(text).map(|names| settings.counters = names),
        show: |settings| (!settings.counters.is_empty()).then(|| settings.counters.join(",")),
    },
    Definition {
        name: "mpi",
        heading: Some(LIBRARIES),
        short: None,
        takes: Takes::Text("on|off"),
        help: "Record MPI calls, messages and collectives",
        apply: |settings, text| values::switch(text).map(|on| settings.mpi = on),
        show: |settings| Some(values::show_switch(settings.mpi)),
    },
    Definition {
        name: "gpu",
        heading: Some(GPU),
        short: None,
        takes: Takes::Text("on|off"),
        help: "Trace CUDA and HIP kernels, copies and calls",
        apply: |settings, text| values::switch(text).map(|on| settings.gpu = on),
        show: |settings| Some(values::show_switch(settings.gpu)),
    },
    Definition {
        name: "amd-tracer",
        heading: Some(GPU),
        short: None,
        takes: Takes::Text("auto|rocprofiler|hip"),
        help: "Trace AMD GPUs with rocprofiler-sdk, with HIP's tracer callback (hip), or with the \
               first of the two that the program can use (auto)",
        apply: |settings, text| {
            values::choice(text, Backend::NAMES).map(|it| settings.amd_tracer = it)
        },
        show: |settings| values::show_choice(settings.amd_tracer, Backend::NAMES),
    },
    Definition {
        name: "hsa-calls",
        heading: Some(GPU),
        short: None,
        takes: Takes::Nothing,
        help: "Record the calls of AMD's HSA runtime too; needs rocprofiler-sdk",
        apply: |settings, text| values::switch(text).map(|on| settings.hsa_calls = on),
        show: |settings| Some(values::show_switch(settings.hsa_calls)),
    },
    Definition {
        name: "gpu-arguments",
        heading: Some(GPU),
        short: None,
        takes: Takes::Nothing,
        help: "Record the arguments of CUDA and HIP calls",
        apply: |settings, text| values::switch(text).map(|on| settings.gpu_arguments = on),
        show: |settings| Some(values::show_switch(settings.gpu_arguments)),
    },
    Definition {
        name: "call-stacks",
        heading: Some(LIBRARIES),
        short: None,
        takes: Takes::Nothing,
        help: "Put the calling functions and lines into the call path of each GPU launch and MPI call",
        apply: |settings, text| values::switch(text).map(|on| settings.call_stacks = on),
        show: |settings| Some(values::show_switch(settings.call_stacks)),
    },
    Definition {
        name: "gpu-counters",
        heading: Some(GPU),
        short: None,
        takes: Takes::Text("A,B"),
        help: "Record these hardware counters of each kernel, named as `ergscope list` does",
        apply: |settings, text| {
            settings.gpu_counters = match values::switch(text) {
                Ok(false) => Vec::new(),
                _ => values::list(text)?,
            };
            Ok(())
        },
        show: |settings| Some(settings.gpu_counters.join(",")).filter(|names| !names.is_empty()),
    },
    Definition {
        name: "kernels",
        heading: Some(GPU),
        short: None,
        takes: Takes::Text("REGEX"),
        help: "Count only in kernels whose name matches",
        apply: |settings, text| values::pattern(text).map(|it| settings.kernels = Some(it)),
        show: |settings| settings.kernels.clone(),
    },
    Definition {
        name: "pc-sampling",
        heading: Some(GPU),
        short: None,
        takes: Takes::Perhaps("stochastic|host-trap"),
        help: "Sample the instructions that the GPU runs, for the source view",
        apply: |settings, text| {
            settings.pc_sampling = match values::switch(text) {
                Ok(on) => on.then_some(PcSampling::Any),
                Err(_) => {
                    let method = text.to_string_lossy().replace(['_', ' '], "-");
                    Some(values::choice(method.as_ref(), PcSampling::NAMES)?)
                }
            };
            Ok(())
        },
        show: |settings| match settings.pc_sampling {
            Some(method) => values::show_choice(method, PcSampling::NAMES),
            None => Some(values::show_switch(false)),
        },
    },
    Definition {
        name: "pc-interval",
        heading: Some(GPU),
        short: None,
        takes: Takes::Text("N"),
        help: "Cycles between PC samples, or microseconds with host-trap",
        apply: |settings, text| values::count(text).map(|it| settings.pc_interval = Some(it)),
        show: |settings| settings.pc_interval.map(|interval| interval.to_string()),
    },
    Definition {
        name: "openmp",
        heading: Some(LIBRARIES),
        short: None,
        takes: Takes::Text("on|off"),
        help: "Record OpenMP's parallel regions, loops, tasks and waits",
        apply: |settings, text| values::switch(text).map(|on| settings.openmp = on),
        show: |settings| Some(values::show_switch(settings.openmp)),
    },
    Definition {
        name: "kokkos",
        heading: Some(LIBRARIES),
        short: None,
        takes: Takes::Text("on|off"),
        help: "Record Kokkos's regions, kernel labels, fences and deep copies",
        apply: |settings, text| values::switch(text).map(|on| settings.kokkos = on),
        show: |settings| Some(values::show_switch(settings.kokkos)),
    },
    Definition {
        name: "torch",
        heading: Some(LIBRARIES),
        short: None,
        takes: Takes::Nothing,
        help: "Group kernels and joules by PyTorch operator and record_function range",
        apply: |settings, text| values::switch(text).map(|on| settings.torch = on),
        show: |settings| Some(values::show_switch(settings.torch)),
    },
    Definition {
        name: "separate",
        heading: Some(ENERGY),
        short: None,
        takes: Takes::Nothing,
        help: "Spend extra time to tell apart the joules of kernels that run in lockstep",
        apply: |settings, text| values::switch(text).map(|on| settings.separate = on),
        show: |settings| Some(values::show_switch(settings.separate)),
    },
    Definition {
        name: "separate-limit",
        heading: Some(ENERGY),
        short: None,
        takes: Takes::Text("DURATION"),
        help: "How much time --separate may add to a process",
        apply: |settings, text| {
            let limit = values::duration(text, BareNumber::Seconds)?;
            ensure!(!limit.is_zero(), "give a time above zero, such as 30s");
            settings.separate_limit = limit;
            Ok(())
        },
        show: |settings| Some(values::show_duration(settings.separate_limit)),
    },
    Definition {
        name: "clock",
        heading: Some(KEPT),
        short: None,
        takes: Takes::Text("auto|boot"),
        help: "Stamp events with the cycle counter where it is safe (auto), or always with \
               CLOCK_BOOTTIME (boot)",
        apply: |settings, text| values::choice(text, CLOCKS).map(|clock| settings.clock = clock),
        show: |settings| values::show_choice(settings.clock, CLOCKS),
    },
    Definition {
        name: "env-prefix",
        heading: None,
        short: None,
        takes: Takes::Text("TEXT"),
        help: "Also set each of ergscope's variables with this before its name, as APPTAINERENV_ \
               takes them into a container",
        apply: |settings, text| {
            let start = text.to_string_lossy().trim().to_owned();
            let is_name = start.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(is_name, "give letters, digits and _, such as APPTAINERENV_");
            settings.env_prefix = Some(start).filter(|it| !it.is_empty());
            Ok(())
        },
        show: |settings| settings.env_prefix.clone(),
    },
    Definition {
        name: "quiet",
        heading: None,
        short: Some('q'),
        takes: Takes::Nothing,
        help: "Print no summary",
        apply: |settings, text| values::switch(text).map(|on| settings.quiet = on),
        show: |settings| Some(values::show_switch(settings.quiet)),
    },
];

impl Definition {
    /// The name of the environment variable.
    pub fn variable(&self) -> String {
        format!("ERGSCOPE_{}", self.name.to_uppercase().replace('-', "_"))
    }

    /// The flag. Its value stays text, so that all three sources share one parser.
    pub fn argument(&self) -> Arg {
        let help = match (&self.takes, (self.show)(&Settings::default())) {
            (Takes::Nothing | Takes::Perhaps(_), _) | (_, None) => self.help.to_owned(),
            (_, Some(default)) => format!("{} [default: {default}]", self.help),
        };
        let flag = Arg::new(self.name)
            .long(self.name)
            .short(self.short)
            .help(help)
            .help_heading(self.heading)
            .value_parser(value_parser!(OsString));
        let perhaps = |flag: Arg, name| {
            let flag = flag.value_name(name).num_args(0..=1);
            flag.require_equals(true).default_missing_value("on")
        };
        match self.takes {
            Takes::Nothing => perhaps(flag, "off"),
            Takes::Perhaps(name) => perhaps(flag, name),
            Takes::Folder => flag.value_name("DIR").value_hint(ValueHint::DirPath),
            Takes::File => flag.value_name("FILE").value_hint(ValueHint::FilePath),
            Takes::Text(name) => flag.value_name(name).allow_negative_numbers(true),
        }
    }
}

/// The option whose name is closest to `key`, and how many edits away it is.
///
/// Letter case and the separators between words are not counted.
pub fn nearest(key: &str) -> (&'static Definition, usize) {
    let letters = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let key = letters(key);
    OPTIONS
        .iter()
        .map(|option| (option, strsim::osa_distance(&key, &letters(option.name))))
        .min_by_key(|&(_, edits)| edits)
        .expect("there are options")
}
