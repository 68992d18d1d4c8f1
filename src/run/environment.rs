//! The variables that load ergscope's libraries into the program and its children.

mod hosts;

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ergscope_adapter_common::rocm::variables::{
    self as rocm, Backend, HSA_TOOLS, SDK_TOOLS, foreign_sdk_tools,
};
use ergscope_collector::clock::boot_ns;
use ergscope_collector::control::Welcome;
use ergscope_model::{Warning, code};
use ergscope_wire::adapter::Separation;
use ergscope_wire::{cpu, gpu, hello, stacks};

use super::amd;
use crate::helper::ascii;
use crate::prefix::Prefix;
use crate::settings::Settings;

const CUDA_INJECTION: &str = "CUDA_INJECTION64_PATH";
const NVTX_INJECTION: &str = "NVTX_INJECTION64_PATH";

pub struct Environment {
    variables: Vec<(&'static str, OsString)>,
    warnings: Vec<Warning>,
    /// The settings, if they ask for `--separate`.
    separation: Option<Settings>,
}

/// The variable that makes a process measured.
pub const COLLECTOR: &str = ascii(hello::VARIABLE);
/// The variable that makes a process sample itself.
const TIMERS: &str = ascii(stacks::VARIABLE);

fn inherited(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Whether `entry` is this library from any release: an outer `ergscope run` put it there.
fn is_same_library(entry: &OsStr, library: &Path) -> bool {
    Path::new(entry).file_name() == library.file_name()
}

/// The inherited list with `libraries` last, and each in it once.
fn with_libraries(name: &str, libraries: &[PathBuf], separator: &str) -> OsString {
    let mut list = inherited(name).unwrap_or_default();
    while let Some((others, last)) = list
        .to_str()
        .map(|list| list.rsplit_once([' ', ':']).unwrap_or(("", list)))
        && libraries
            .iter()
            .any(|ours| is_same_library(last.as_ref(), ours))
    {
        list = others.into();
    }
    for library in libraries {
        if !list.is_empty() {
            list.push(separator);
        }
        list.push(library);
    }
    list
}

impl Environment {
    pub fn new(prefix: &Prefix, settings: &Settings) -> Self {
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        let mut sanitizer = OsString::from("verify_asan_link_order=0:");
        sanitizer.extend(inherited("ASAN_OPTIONS"));
        let with_sdk = amd::orders(settings).backend != Backend::Hip;
        let mut preloaded = Vec::from_iter(with_sdk.then(|| prefix.rocm_gate()));
        preloaded.push(prefix.recorder());
        preloaded.extend(settings.mpi.then(|| prefix.mpi_adapter()));
        preloaded.extend(settings.sampling().map(|_| prefix.timer_adapter()));
        preloaded.extend(settings.gpu.then(|| prefix.markers_adapter()));
        preloaded.extend(settings.openmp.then(|| prefix.openmp_adapter()));
        let mut variables = vec![
            ("LD_PRELOAD", with_libraries("LD_PRELOAD", &preloaded, ":")),
            ("ASAN_OPTIONS", sanitizer),
        ];
        variables.extend(amd::variables(prefix, settings));
        variables.extend(gpu_orders(settings));
        let mut environment = Self {
            variables,
            warnings: Vec::from_iter(amd::warning(settings)),
            separation: settings.separate.then(|| settings.clone()),
        };
        environment.warnings.extend(idle_options(settings));
        environment.follow_hosts(prefix, settings);
        if settings.gpu {
            environment.trace_gpus(prefix, with_sdk);
        } else if settings.separate {
            let message = "--separate did nothing, because it needs --gpu on";
            let warning = Warning::new(code::NOT_REPEATED, message);
            environment.warnings.push(warning);
        }
        environment
    }

    fn trace_gpus(&mut self, prefix: &Prefix, with_sdk: bool) {
        self.inject(
            CUDA_INJECTION,
            prefix.cupti_adapter(),
            "CUDA calls and kernels",
        );
        self.inject(NVTX_INJECTION, prefix.markers_adapter(), "NVTX markers");
        let hsa_tool = prefix.rocprofiler_adapter();
        self.variables
            .push((HSA_TOOLS, with_libraries(HSA_TOOLS, &[hsa_tool], " ")));
        // With such a tool active, the HSA runtime loads no other.
        if let Some(other) = foreign_sdk_tools().first().filter(|_| !with_sdk) {
            self.yield_to("HIP calls and kernels", SDK_TOOLS, other);
        }
    }

    fn inject(&mut self, variable: &'static str, library: PathBuf, what: &str) {
        match inherited(variable).filter(|other| !is_same_library(other, &library)) {
            None => self.variables.push((variable, library.into())),
            Some(other) => self.yield_to(what, variable, &other),
        }
    }

    fn yield_to(&mut self, what: &str, variable: &str, tool: &OsStr) {
        let message = format!(
            "{what} were not recorded: ergscope yielded to the profiler in \
             {variable} ({}); run without it to get them",
            tool.display()
        );
        self.warnings
            .push(Warning::new(code::NOT_MEASURED, message));
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    /// All of them, for the collector that gave `welcome` and a program that starts now.
    pub fn variables(mut self, welcome: &Welcome) -> Vec<(&'static str, OsString)> {
        let Welcome {
            address, timers, ..
        } = welcome.clone();
        self.variables.push((COLLECTOR, address.into()));
        if timers.is_some() || inherited(TIMERS).is_some() {
            self.variables
                .push((TIMERS, timers.unwrap_or_default().into()));
        }
        // An empty value overrules an outer `ergscope run`.
        if self.separation.is_some() || inherited(Separation::VARIABLE).is_some() {
            let orders = self.separation.as_ref().map(orders).unwrap_or_default();
            self.variables.push((Separation::VARIABLE, orders.into()));
        }
        self.variables
    }
}

/// Whether a container's program needs the variable. Its image may have a Python path of its own.
fn is_for_containers(name: &str, settings: &Settings) -> bool {
    name != hosts::PYTHON_PATH || settings.torch
}

/// The names of the variables that a container must pass on, whatever the options of `run`.
pub fn names(prefix: &Prefix, settings: &Settings) -> BTreeSet<&'static str> {
    let usual = Environment::new(prefix, settings).variables.into_iter();
    let others = [
        COLLECTOR,
        TIMERS,
        Separation::VARIABLE,
        ascii(cpu::Orders::VARIABLE),
        gpu::Orders::VARIABLE,
        rocm::Orders::VARIABLE,
        rocm::PC_SAMPLING,
    ];
    let all = usual.map(|(name, _)| name).chain(others);
    BTreeSet::from_iter(all.filter(|name| is_for_containers(name, settings)))
}

/// Adds each variable again as `--env-prefix` asks.
pub fn repeat_with_prefix(variables: &mut Vec<(&'static str, OsString)>, settings: &Settings) {
    let Some(start) = &settings.env_prefix else {
        return;
    };
    for (name, value) in variables.clone() {
        if is_for_containers(name, settings) {
            variables.push((format!("{start}{name}").leak(), value));
        }
    }
}

/// Tells of each option that does nothing without another.
fn idle_options(settings: &Settings) -> impl Iterator<Item = Warning> {
    let (counts, samples) = (
        !settings.gpu_counters.is_empty(),
        settings.pc_sampling.is_some(),
    );
    let needs = [
        (
            settings.gpu_arguments && !settings.gpu,
            "--gpu-arguments",
            "--gpu on",
        ),
        (counts && !settings.gpu, "--gpu-counters", "--gpu on"),
        (samples && !settings.gpu, "--pc-sampling", "--gpu on"),
        (
            settings.kernels.is_some() && !counts,
            "--kernels",
            "--gpu-counters",
        ),
        (
            settings.pc_interval.is_some() && !samples,
            "--pc-interval",
            "--pc-sampling",
        ),
    ];
    needs
        .into_iter()
        .filter(|need| need.0)
        .map(|(_, option, other)| {
            let message = format!("{option} did nothing, because it needs {other}");
            Warning::new(code::NOT_MEASURED, message)
        })
}

/// Left out where it neither asks for anything nor has to overrule an outer `ergscope run`.
fn gpu_orders(settings: &Settings) -> Option<(&'static str, OsString)> {
    let orders = gpu::Orders {
        arguments: settings.gpu_arguments,
        call_stacks: settings.call_stacks,
        pc_sampling: settings.pc_sampling,
        pc_interval: settings.pc_interval,
        counters: &settings.gpu_counters.join(","),
        kernels: settings.kernels.as_deref().unwrap_or_default(),
    };
    let name = gpu::Orders::VARIABLE;
    let is_needed = orders != gpu::Orders::default() || inherited(name).is_some();
    is_needed.then(|| (name, orders.to_string().into()))
}

fn orders(settings: &Settings) -> String {
    let nanoseconds = |duration: Duration| duration.as_nanos() as u64;
    let has_window = settings.delay.is_some() || settings.duration.is_some();
    // Other nodes have other clocks, and 0 is past on them all.
    let from_ns = if has_window { boot_ns() } else { 0 } + settings.delay.map_or(0, nanoseconds);
    let lasts_ns = settings.duration.map_or(u64::MAX, nanoseconds);
    let orders = Separation {
        limit_ns: nanoseconds(settings.separate_limit),
        from_ns,
        until_ns: from_ns.saturating_add(lasts_ns),
    };
    orders.to_string()
}
