//! AMD GPUs, straight from the driver's files: ROCm's libraries serve only for a layout that is new.

mod accumulator;
mod card;
mod gauges;
mod kfd;
mod metrics;
mod package;
mod smi;

use std::path::Path;

use ergscope_model::Setup;

pub use card::is_card;
pub use package::smi_devices;

use crate::attribute;
use crate::findings::{Component, Findings, Obstacle};
use crate::hwmon::ON_CHIP_NS;
use crate::probe::{Probe, Watched};
use accumulator::Trouble;
use metrics::Refusal;
use package::{Die, Package};
use smi::Smi;

const SMI: &str = "amd-smi";

pub fn find(sysfs: &Path) -> Findings {
    let unneeded = Obstacle::new(
        "no GPU has a gpu_metrics layout that is unknown",
        "none is needed",
    );
    let mut findings = Findings {
        stand_in: Some(unneeded.component(SMI.to_owned())),
        ..Findings::default()
    };
    let packages = package::all(sysfs);
    if packages.is_empty() {
        findings.absent = Some(Obstacle::new(
            format!("{} lists no AMD GPU", sysfs.join("class/drm").display()),
            "if there is one, load the amdgpu driver; in a container, mount the host's sysfs \
             and name it with --sysfs",
        ));
        return findings;
    }
    // Only AMD's own build of the driver has a version.
    let version = attribute::text(&sysfs.join("module/amdgpu/version")).ok();
    let driver = version
        .map(|version| format!("amdgpu {version}"))
        .or_else(|| attribute::in_this_kernel("amdgpu"));
    let mut smi = Smi::default();
    for (number, package) in packages.iter().enumerate() {
        let mut probes = meters(package, &mut smi, &mut findings);
        if probes.is_empty() {
            continue;
        }
        package.name_for_papi(&mut probes, None);
        for (index, die) in package.dies.iter().enumerate() {
            let Ok(table) = &die.table else { continue };
            let mut gauges = gauges::all(&die.card, table, index == 0 && die.card.is_instinct());
            package.name_for_papi(&mut gauges, Some(die));
            if index > 0 {
                gauges
                    .iter_mut()
                    .for_each(|gauge| gauge.label += &format!("_die{index}"));
            }
            probes.extend(gauges);
        }
        let mut domain = package.domain(number);
        domain.setup = Setup {
            tenancy: package.tenancy(),
            driver: driver.clone(),
            ..package.dies[0].card.setup()
        };
        findings.watched.push(Watched { domain, probes });
    }
    findings
}

/// The sensors that give a package's joules. Tells `findings` why they are not the best.
fn meters(package: &Package, smi: &mut Smi, findings: &mut Findings) -> Vec<Probe> {
    let Die { card, table, .. } = &package.dies[0];
    let is_asleep = matches!(table, Err(Trouble::Asleep));
    let mut obstacle = table.as_ref().err().map(|trouble| trouble.obstacle(card));
    let mut probes = Vec::new();
    match table {
        Ok(_) | Err(Trouble::Asleep) => probes.push(accumulator::probe(card)),
        Err(Trouble::Refused(Refusal::Version { .. } | Refusal::Malformed))
            if !package.is_integrated() =>
        {
            match smi.probe(card.address) {
                Ok(probe) => {
                    findings.stand_in = Some(Component::enabled(SMI, probe.origin.clone()));
                    probes.push(probe);
                    obstacle = None;
                }
                Err(refusal) => {
                    let row = findings.stand_in.take().filter(|row| row.enabled);
                    findings.stand_in = row.or(Some(refusal.component(SMI.to_owned())));
                }
            }
        }
        Err(_) => {}
    }
    let has_counter = !probes.is_empty();
    // The accumulator's unit is documented for Instinct parts. On others, power checks it.
    if let Some(hwmon) = card
        .hwmon
        .as_ref()
        .filter(|_| table.is_err() || !card.is_instinct())
    {
        match hwmon.probes(
            if has_counter {
                10 * ON_CHIP_NS
            } else {
                ON_CHIP_NS
            },
            !is_asleep,
        ) {
            Ok(more) => probes.extend(more.into_iter().map(|probe| card.when_awake(probe))),
            Err(denied) if matches!(table, Err(Trouble::Missing)) => obstacle = Some(denied),
            Err(_) => {}
        }
    }
    if let Some(obstacle) = obstacle {
        let name = card.name();
        let effect = match probes.is_empty() {
            true => format!("the energy of AMD GPU {name} is left out"),
            false => format!("AMD GPU {name} is read through hwmon, which is coarser"),
        };
        // A sleeping GPU is read once it wakes, and the report says if it never did.
        if !is_asleep {
            findings.warnings.push(obstacle.warning(&effect));
        }
        findings.refused.push((name, obstacle));
    }
    probes
}
