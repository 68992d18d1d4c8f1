//! `ergscope doctor`: each component, enabled or disabled with the reason and the cure.

mod container;
mod runtime;
mod self_test;
mod work;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ergscope_adapter_common::rocm::variables::Backend;
use ergscope_adapter_cupti::Missing;
use ergscope_adapter_rocprofiler::inspect;
use ergscope_sensors::Survey;
use ergscope_wire::pool::Layout;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::Serialize;

use super::{Inspection, print, print_json};
use crate::prefix::{self, Prefix};
use crate::settings::{Clock, Settings};
use crate::{cpu_counters, terminal};

/// The arguments of `doctor`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    inspection: Inspection,
    /// Also measure known work on each GPU and check the result; about 5 s a GPU
    #[arg(long)]
    self_test: bool,
    /// Print only the commands, with their binds and variables, that measure in a container
    #[arg(long, value_name = "ENGINE", ignore_case = true, conflicts_with_all = ["json", "self_test"])]
    container: Option<Option<container::Engine>>,
    /// Be the program that the self-test measures
    #[arg(long, hide = true)]
    self_test_work: bool,
}

#[derive(Serialize)]
struct Component {
    name: String,
    enabled: bool,
    /// What was found, if it is enabled.
    detail: Option<String>,
    reason: Option<String>,
    cure: Option<String>,
}

impl Component {
    fn new(name: &str, check: Result<String, Missing>) -> Self {
        let (detail, reason, cure) = match check {
            Ok(detail) => (Some(detail), None, None),
            Err(Missing { reason, cure }) => (None, Some(reason), Some(cure)),
        };
        Self {
            name: name.to_owned(),
            enabled: detail.is_some(),
            detail,
            reason,
            cure,
        }
    }
}

impl From<ergscope_sensors::Component> for Component {
    fn from(sensor: ergscope_sensors::Component) -> Self {
        Self {
            name: sensor.name,
            enabled: sensor.enabled,
            detail: sensor.detail,
            reason: sensor.reason,
            cure: sensor.cure,
        }
    }
}

#[derive(Serialize)]
struct Diagnosis {
    components: Vec<Component>,
    self_test: Option<Vec<self_test::Check>>,
}

/// Prints the components. That some are disabled is no failure, but a failed self-test is.
pub fn run(arguments: Arguments) -> Result<ExitCode> {
    if arguments.self_test_work {
        print(serde_json::to_string(&work::run()?)? + "\n")?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = arguments.inspection.settings()?;
    if let Some(engine) = arguments.container {
        print(container::commands(engine, &settings)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut components = vec![
        Component::new("libraries", libraries()),
        Component::new("clock", Ok(clock(&settings))),
        Component::new("shared memory", shared_memory()),
        Component::new("sampling", sampling(&settings)),
    ];
    let mut survey = ergscope_sensors::survey(&settings.sysfs);
    let container = container::diagnose(&settings, !survey.sensors().is_empty());
    components.extend(container.map(|check| Component::new("container", check)));
    components.extend(survey.components.drain(..).map(Component::from));
    components.extend([
        Component::new("calibration", calibration(&mut survey)),
        Component::new(
            "hardware counters",
            cpu_counters::diagnose(true, &settings.sysfs),
        ),
        Component::new(
            "software counters",
            cpu_counters::diagnose(false, &settings.sysfs),
        ),
        Component::new("cuda", tracer(&settings, ergscope_adapter_cupti::locate)),
        Component::new("hip", tracer(&settings, ergscope_adapter_hip::locate)),
    ]);
    let amd = rocprofiler(&settings);
    let has_sdk = amd.is_ok();
    components.push(Component::new("rocprofiler", amd));
    if has_sdk {
        components.extend([
            Component::new("amd counters", inspect::counters_in_brief()),
            Component::new("amd pc sampling", inspect::pc_sampling()),
        ]);
    }
    let is_json = arguments.inspection.json;
    if !is_json {
        print(terminal::table(components.drain(..).flat_map(rows)))?;
    }
    let self_test = arguments.self_test.then(|| self_test::run(&settings));
    let self_test = self_test.transpose()?;
    let has_failed = self_test.iter().flatten().any(|check| !check.passed);
    if is_json {
        print_json(&Diagnosis {
            components,
            self_test,
        })?;
    } else if let Some(checks) = self_test {
        print(format!(
            "\n{}",
            terminal::table(checks.into_iter().map(check_row))
        ))?;
    }
    Ok(ExitCode::from(u8::from(has_failed)))
}

fn check_row(check: self_test::Check) -> [String; 3] {
    let verdict = if check.passed { "passed" } else { "FAILED" };
    let finding = match check.found == check.expected {
        true => check.found,
        false => format!("{}; expected: {}", check.found, check.expected),
    };
    [check.name, verdict.to_owned(), finding]
}

fn rows(component: Component) -> Vec<[String; 3]> {
    let state = if component.enabled {
        "enabled"
    } else {
        "disabled"
    };
    let finding = component.reason.or(component.detail).unwrap_or_default();
    let mut rows = vec![[component.name, state.to_owned(), finding]];
    rows.extend(
        component
            .cure
            .map(|cure| [String::new(), "cure:".to_owned(), cure]),
    );
    rows
}

fn libraries() -> Result<String, Missing> {
    Prefix::unpack_or_explain()
        .map(|prefix| prefix.root().display().to_string())
        .map_err(|causes| Missing::new(causes.join("; "), prefix::CURE))
}

fn calibration(survey: &mut Survey) -> Result<String, Missing> {
    let cure = "run `ergscope calibrate`";
    survey
        .use_calibration()
        .map_err(|cause| Missing::new(cause, cure))?;
    let sensors = survey.sensors();
    match sensors
        .iter()
        .filter(|sensor| sensor.response.is_some())
        .count()
    {
        _ if sensors.is_empty() => Err(Missing::new(
            "there is no sensor to calibrate",
            "none is needed",
        )),
        0 => Err(Missing::new(
            "these sensors were not calibrated with this driver",
            cure,
        )),
        1 => Ok("1 sensor".to_owned()),
        count => Ok(format!("{count} sensors")),
    }
}

/// There is always a clock; the detail says which, and why.
fn clock(settings: &Settings) -> String {
    if settings.clock == Clock::Boot {
        return "CLOCK_BOOTTIME, as the clock setting asks".to_owned();
    }
    let choice = ergscope_collector::clock::choose();
    let name = if choice.counter {
        "the cycle counter"
    } else {
        "CLOCK_BOOTTIME"
    };
    format!("{name} ({})", choice.reason)
}

/// Tries what the recorder does in each process: a sealable anonymous file of a pool's size.
fn shared_memory() -> Result<String, Missing> {
    memfd_create("ergscope", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING).map_err(|cause| {
        Missing::new(
            format!("memfd_create failed: {cause}"),
            "use Linux 3.17 or later, and allow that call in the container's seccomp profile",
        )
    })?;
    let needed = Layout::new(Layout::MAX_SHRINK).map_or(0, |layout| layout.bytes() as u64);
    let allowed = prefix::file_size_limit();
    if allowed < needed {
        return Err(Missing::new(
            format!("files are limited to {allowed} bytes, and the smallest pool takes {needed}"),
            "raise the limit with `ulimit -f`",
        ));
    }
    Ok("memfd".to_owned())
}

fn sampling(settings: &Settings) -> Result<String, Missing> {
    let plan = settings.sampling().ok_or_else(|| {
        let cure = "raise it; `ergscope config --vars` shows where it is set";
        Missing::new("the sample-hz setting is 0", cure)
    })?;
    ergscope_sampler::probe(plan)
        .map(|method| method.to_string())
        .map_err(|obstacle| Missing::new(obstacle.reason, obstacle.cure))
}

fn tracer(
    settings: &Settings,
    locate: fn() -> Result<PathBuf, Missing>,
) -> Result<String, Missing> {
    if !settings.gpu {
        return Err(Missing::new(
            "the gpu setting is off",
            "turn it on; `ergscope config --vars` shows where it is set",
        ));
    }
    locate().map(|library| library.display().to_string())
}

fn rocprofiler(settings: &Settings) -> Result<String, Missing> {
    if settings.amd_tracer == Backend::Hip {
        return Err(Missing::new(
            "the amd-tracer setting is hip",
            "give `run` --amd-tracer auto for counters, PC samples, HSA calls and OpenMP offload",
        ));
    }
    tracer(settings, inspect::locate)
}
