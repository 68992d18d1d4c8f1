//! `doctor --self-test`: measures known work on each GPU, and compares the report with it.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ergscope_analysis::{Analysis, Device, DomainEnergy, Selection, Usage};
use ergscope_model::code;
use serde::Serialize;

use super::runtime::{BLOCK, GRID, KERNEL};
use super::work::{self, BRIEF_LAUNCHES, BYTES, LONG_LAUNCHES, Seen};
use crate::input;
use crate::scratch::Scratch;
use crate::settings::Settings;

/// The host's clock also sees each launch and each return from the wait.
const TIME_TOLERANCE: f64 = 0.05;
/// Less means that the sensor is another GPU's.
const LEAST_RISE_W: f64 = 20.0;
/// A cap holds on average, not at every moment.
const CAP_TOLERANCE: f64 = 1.1;

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub passed: bool,
    pub found: String,
    pub expected: String,
}

impl Check {
    fn equal(name: &str, found: Option<String>, expected: String) -> Self {
        Self::new(name, found.as_ref() == Some(&expected), found, expected)
    }

    fn new(name: &str, passed: bool, found: Option<String>, expected: String) -> Self {
        Self {
            name: name.to_owned(),
            passed,
            found: found.unwrap_or_else(|| "not measured".to_owned()),
            expected,
        }
    }
}

/// Keeps the run, and names it, only if a check fails.
pub fn run(settings: &Settings) -> Result<Vec<Check>> {
    let scratch = Scratch::temporary()?;
    let folder = scratch.path().join("run.erg");
    let seen = match measure(settings, &folder)? {
        Ok(seen) => seen,
        Err(cause) => {
            return Ok(vec![Check::new(
                "work",
                false,
                Some(cause),
                "it runs".into(),
            )]);
        }
    };
    let analysis = input::analyse(std::slice::from_ref(&folder), &Selection::default())?;
    let mut checks: Vec<_> = seen
        .iter()
        .flat_map(|it| of_device(it, &analysis))
        .collect();
    checks.push(shapes(&analysis));
    checks.push(trust(&analysis));
    if checks.iter().any(|check| !check.passed) {
        let folder = scratch.keep("ergscope-self-test-").join("run.erg");
        crate::terminal::note(&format!("the self-test's run is in {}", folder.display()));
    }
    Ok(checks)
}

fn measure(settings: &Settings, folder: &Path) -> Result<Result<Vec<Seen>, String>> {
    let own = std::env::current_exe().context("cannot find ergscope's own file")?;
    // These overrule settings that would hide the work or add to it.
    let whole = "run --quiet --gpu=on --delay=0 --duration=0 --start-paused=off --separate=off \
                 --gpu-counters=off --pc-sampling=off";
    let mut command = Command::new(&own);
    // Under a launcher, each task tests its own GPUs.
    for name in ergscope_wire::launcher::rank_variables() {
        command.env_remove(&*name.to_string_lossy());
    }
    let output = command
        .args(whole.split(' '))
        .args([
            Path::new("--sysfs"),
            &settings.sysfs,
            Path::new("-o"),
            folder,
        ])
        .args([Path::new("--"), &own])
        .args(["doctor", "--self-test-work"])
        .output()
        .with_context(|| format!("cannot start {}", own.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let seen = text
        .lines()
        .find_map(|line| serde_json::from_str(line).ok());
    Ok(seen.filter(|_| output.status.success()).ok_or_else(|| {
        let complaint = String::from_utf8_lossy(&output.stderr);
        match complaint.trim().lines().last() {
            Some(line) => line.trim_start_matches("ergscope: ").to_owned(),
            None => format!("it ended with {}", output.status),
        }
    }))
}

/// What the one device that worked in a step's region did there.
fn step<'a>(name: &str, seen: &Seen, analysis: &'a Analysis) -> Option<(&'a Device, &'a Usage)> {
    let (gpu, name) = (analysis.gpu.as_ref()?, work::region(name, seen.device));
    let region = gpu.regions.iter().find(|region| region.name == name)?;
    let mut working = region.devices.iter().filter(|it| it.1.gpu_s() > 0.0);
    let (place, usage) = working.next().filter(|_| working.next().is_none())?;
    Some((&gpu.devices[*place], usage))
}

fn of_device(seen: &Seen, analysis: &Analysis) -> Vec<Check> {
    let usage = |name| step(name, seen, analysis).map(|(_, usage)| usage);
    let kernels = || Some(usage("brief")?.kernels + usage("long")?.kernels);
    let bytes = |direction| {
        let mut copies = usage("copy")?.copies.iter();
        Some(copies.find(|it| it.direction == direction)?.bytes)
    };
    let copied = |sent, fetched| format!("{sent} bytes in, {fetched} out");
    let found_copied = || Some(copied(bytes("host_to_device")?, bytes("device_to_host")?));
    let allocated = || Some(format!("{} bytes", usage("copy")?.memory?.allocated_bytes));
    let kernel_s = usage("long").map(|usage| usage.kernel_s);
    let allowed_s = seen.undelayed_s * (1.0 - TIME_TOLERANCE)..seen.long_s * (1.0 + TIME_TOLERANCE);
    let checks = [
        Check::equal(
            "kernels",
            kernels().map(|count| count.to_string()),
            (BRIEF_LAUNCHES + LONG_LAUNCHES).to_string(),
        ),
        Check::equal(
            "copies",
            found_copied(),
            copied(BYTES as u64, BYTES as u64 / 2),
        ),
        Check::equal("allocations", allocated(), format!("{BYTES} bytes")),
        Check::new(
            "time",
            kernel_s.is_some_and(|it| allowed_s.contains(&it)),
            kernel_s.map(|seconds| format!("{seconds:.3} s")),
            format!(
                "{:.3} to {:.3} s by the host's clock, ±{}%",
                seen.undelayed_s,
                seen.long_s,
                TIME_TOLERANCE * 100.0
            ),
        ),
        joules(seen, analysis),
    ];
    let named = |check: Check| Check {
        name: format!("GPU {}: {}", seen.device, check.name),
        ..check
    };
    checks.into_iter().map(named).collect()
}

/// The long kernels' power must lie between their domain's idle draw and its cap.
fn joules(seen: &Seen, analysis: &Analysis) -> Check {
    let measured = || -> Option<(f64, f64, &DomainEnergy)> {
        let (device, usage) = step("long", seen, analysis)?;
        let mut domains = analysis.energy.domains.iter();
        let domain = domains.find(|it| Some(&it.name) == device.domain.as_ref())?;
        let name = work::region("long", seen.device);
        let inside = analysis.tree.iter().skip_while(|it| it.row.name != name);
        let mut inside = inside.skip(1).take_while(|it| it.depth > 0);
        let kernel = inside.find(|it| it.row.kind.runs_on_device())?;
        let joules = kernel.row.energy?.value;
        Some((joules, joules / usage.kernel_s, domain))
    };
    let Some((joules, watts, domain)) = measured() else {
        return Check::new(
            "joules",
            false,
            None,
            "an energy sensor for this GPU".into(),
        );
    };
    let powers = domain.behaviour.power_w.iter().flatten().copied();
    let idle_w = domain.behaviour.idle_w.or_else(|| powers.reduce(f64::min));
    let least_w = idle_w.unwrap_or(0.0) + LEAST_RISE_W;
    let most_w = domain.setup.power_cap_w.map(|cap_w| cap_w * CAP_TOLERANCE);
    let upper = most_w.map_or(String::new(), |watts| {
        format!(", under {watts:.0} W (110% of its cap)")
    });
    Check::new(
        "joules",
        watts > least_w && most_w.is_none_or(|most_w| watts < most_w),
        Some(format!("{joules:.0} J at {watts:.0} W on {}", domain.name)),
        format!("over {least_w:.0} W (idle and {LEAST_RISE_W} W){upper}"),
    )
}

fn shapes(analysis: &Analysis) -> Check {
    let spell = |grid: [u32; 3], block: [u32; 3]| format!("{grid:?} blocks of {block:?}");
    let shapes = analysis.gpu.iter().flat_map(|gpu| &gpu.shapes);
    let ours = shapes.filter(|it| it.kernel.as_bytes() == KERNEL.to_bytes());
    let mut found: Vec<_> = ours
        .filter_map(|it| Some(spell(it.shape.grid?, it.shape.block?)))
        .collect();
    found.dedup();
    let found = (!found.is_empty()).then(|| found.join("; "));
    Check::equal("launch shape", found, spell(GRID, BLOCK))
}

fn trust(analysis: &Analysis) -> Check {
    use code::*;
    let grave = [
        NOT_MEASURED,
        EVENTS_DROPPED,
        SENSORS_DISAGREE,
        SENSOR_FROZEN,
        SENSOR_GAP,
        DAMAGED_INPUT,
    ];
    let mut warnings = analysis.trust.warnings.iter();
    let warning = warnings.find(|warning| grave.contains(&&*warning.code));
    let expected = "nothing lost, and sensors that agree";
    let found = warning.map_or(expected, |warning| &warning.message);
    Check::equal("trust", Some(found.to_owned()), expected.to_owned())
}
