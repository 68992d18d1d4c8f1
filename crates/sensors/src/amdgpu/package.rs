//! The dies and partitions that share one energy sensor.

use std::path::{Path, PathBuf};

use ergscope_model::{Domain, Scope, Tenancy};

use super::accumulator::{self, Trouble};
use super::card::{self, Card};
use super::kfd::{self, Agent};
use super::metrics::{Refusal, Table};
use crate::cpus;
use crate::pci::Address;
use crate::probe::{self, Probe};

/// For a sensor's label: PAPI's `rocm_smi` event before and after the device, and its hwmon file.
const PAPI: [(&str, &str, &str, Option<&str>); 7] = [
    ("energy", "energy_count", "", None),
    ("power", "current_socket_power", "", Some("power1_input")),
    (
        "average_power",
        "power_average",
        ":sensor=0",
        Some("power1_average"),
    ),
    ("busy", "busy_percent", "", None),
    (
        "clock",
        "gpu_clk_freq_System",
        ":current",
        Some("freq1_input"),
    ),
    (
        "memory_clock",
        "gpu_clk_freq_Memory",
        ":current",
        Some("freq2_input"),
    ),
    (
        "temperature",
        "temp_current",
        ":sensor=1",
        Some("temp2_input"),
    ),
];

pub struct Die {
    pub card: Card,
    pub table: Result<Table, Trouble>,
    /// One a partition.
    agents: Vec<Agent>,
    /// Their numbers in rocm-smi, which counts the reachable ones in PCI order.
    smi_devices: std::ops::Range<usize>,
}

/// The sensor is the first die's.
pub struct Package {
    pub dies: Vec<Die>,
}

/// The second die of an MI250 reads zero, and follows the first in PCI order.
pub fn all(sysfs: &Path) -> Vec<Package> {
    let cards = card::all(sysfs);
    let mut all_agents = kfd::agents(sysfs, &cards);
    let (mut packages, mut smi_devices) = (Vec::<Package>::new(), 0..0);
    for (index, card) in cards.into_iter().enumerate() {
        let agents: Vec<_> = all_agents
            .extract_if(.., |agent| agent.card == index)
            .collect();
        let reachable = agents.iter().filter(|agent| agent.is_reachable).count();
        smi_devices = smi_devices.end..smi_devices.end + reachable;
        let table = accumulator::inspect(&card);
        let is_second_die = card.may_have_two_dies()
            && match &table {
                Ok(table) => table.is_silent(),
                Err(_) => card.id.is_some() && card.hwmon.is_none(),
            };
        let die = Die {
            card,
            table,
            agents,
            smi_devices: smi_devices.clone(),
        };
        match packages.last_mut() {
            Some(Package { dies })
                if is_second_die && dies.len() == 1 && dies[0].card.id == die.card.id =>
            {
                dies.push(die);
            }
            _ => packages.push(Package { dies: vec![die] }),
        }
    }
    packages
}

/// Each of rocm-smi's device numbers, with its die's folder.
pub fn smi_devices(sysfs: &Path) -> Vec<(usize, PathBuf)> {
    let dies = all(sysfs).into_iter().flat_map(|package| package.dies);
    dies.flat_map(|die| (die.smi_devices).map(move |number| (number, die.card.folder.clone())))
        .collect()
}

impl Package {
    /// Tables of format 2 and 3 come from graphics built into a CPU. Their power is the
    /// socket's, for which RAPL has the better sensor.
    pub fn is_integrated(&self) -> bool {
        matches!(
            self.dies[0].table,
            Err(Trouble::Refused(Refusal::Version { format: 2 | 3, .. }))
        )
    }

    fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.dies.iter().flat_map(|die| &die.agents)
    }

    pub fn domain(&self, number: usize) -> Domain {
        let first = &self.dies[0];
        let (stem, scope) = match first.card.is_apu() || self.is_integrated() {
            true => ("apu", Scope::Apu),
            false => ("gpu", Scope::Gpu),
        };
        let mut description = first.card.product();
        if self.dies.len() > 1 {
            description += &format!(", {} dies", self.dies.len());
        }
        if first.agents.len() > 1 {
            description += &format!(", {} partitions", first.agents.len());
        }
        let addresses = self.dies.iter().filter_map(|die| die.card.address);
        let nodes = self.agents().filter_map(|agent| agent.node);
        Domain {
            parent: self.is_integrated().then(|| "package-0".to_owned()),
            devices: (addresses.map(Address::as_device))
                .chain(nodes.map(|node| format!("kfd:{node}")))
                .collect(),
            ..probe::domain(format!("{stem}-{number}"), scope, description)
        }
    }

    pub fn tenancy(&self) -> Tenancy {
        let card = &self.dies[0].card;
        let visible = self.agents().filter(|agent| agent.is_visible).count();
        // A cgroup hides the partitions that it denies, but the mode says how many there are.
        let partitions = match card.text("current_compute_partition").as_deref() {
            Some("DPX") => 2,
            Some("TPX") => 3,
            Some("QPX") => 4,
            Some("CPX") if card.is_apu() => 6,
            Some("CPX") => 8,
            _ => 1,
        };
        let has_whole_gpu = visible >= self.agents().count().max(partitions);
        let cores = card
            .is_apu()
            .then(|| cpus::listed_in(&card.folder.join("local_cpulist")));
        let (has_a_core, has_all_cores) = match cores
            .flatten()
            .and_then(|cores| Some((cores, cpus::allowed()?)))
        {
            Some((cores, allowed)) => (!cores.is_disjoint(&allowed), cores.is_subset(&allowed)),
            None => (false, true),
        };
        if self.is_integrated() || has_whole_gpu && has_all_cores {
            Tenancy::Own
        } else if visible > 0 || has_a_core {
            Tenancy::Shared
        } else {
            Tenancy::Foreign
        }
    }

    /// Gives sensors of one die, or else of the whole package, their names in PAPI.
    pub fn name_for_papi(&self, probes: &mut [Probe], die: Option<&Die>) {
        let dies = die.map_or(&self.dies[..], std::slice::from_ref);
        for probe in probes {
            let Some(&(_, before, after, file)) = PAPI.iter().find(|row| row.0 == probe.label)
            else {
                continue;
            };
            let devices = dies.iter().flat_map(|die| die.smi_devices.clone());
            probe
                .papi
                .extend(devices.map(|n| format!("rocm_smi:::{before}:device={n}{after}")));
            let in_hwmon = dies[0]
                .card
                .hwmon
                .as_ref()
                .zip(file)
                .map(|(chip, file)| chip.papi(file));
            probe
                .papi
                .extend(in_hwmon.filter(|name| !probe.papi.contains(name)));
        }
    }
}
