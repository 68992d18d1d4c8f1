//! Gives each group of series its domain, among the run's own, so that each joule counts once.

use ergscope_model::{Domain, Response, Scope, Sensor, Setup, Warning, code};

use super::columns::{PER_COUNT, Part, Role};
use super::groups::{self, Group};
use super::series::Series;
use super::subjects::Identity;
use crate::intervals::{ONLY_DEVICE, device_name};

/// The run's domains, as the logs change and add to them.
pub(super) struct Layout<'a> {
    pub domains: Vec<Domain>,
    /// Those of the logs, with their readings.
    pub sensors: Vec<(Sensor, Series)>,
    /// The GPUs that the run used, sorted.
    used: &'a [String],
    /// How many of `domains` the run came with.
    own: usize,
    /// The part and number of each domain after those.
    added: Vec<(Part, Option<u32>)>,
    /// How many GPUs the logs are of.
    gpus: usize,
}

/// The start of the names of a part's domains, their scope, and the part in words.
fn describe(part: Part) -> (&'static str, Scope, &'static str) {
    match part {
        Part::Gpu => ("gpu", Scope::Gpu, "GPU"),
        Part::Board => ("accel", Scope::Gpu, "accelerator"),
        Part::Cpu => ("package", Scope::Package, "CPU"),
        Part::Memory => ("dram", Scope::Memory, "memory"),
        Part::Node => ("node", Scope::Platform, "whole node"),
        Part::Unnamed => ("meter", Scope::Platform, "outside meter"),
    }
}

impl<'a> Layout<'a> {
    pub(super) fn new(
        domains: Vec<Domain>,
        used: &'a [String],
        series: Vec<Series>,
    ) -> Result<Self, String> {
        let mut layout = Self {
            own: domains.len(),
            domains,
            sensors: Vec::new(),
            used,
            added: Vec::new(),
            gpus: 0,
        };
        let groups = groups::of(series, layout.is_table_of_kernels());
        layout.gpus = groups.iter().filter(|g| g.part == Part::Gpu).count();
        for group in groups {
            let domain = match layout.own_domain(group.part, &group.identity)? {
                Some(domain) => domain,
                None => layout.add(&group),
            };
            layout.attach(domain, group);
        }
        layout.nest_boards();
        layout.nest_numbered();
        layout.nest_in_meter()?;
        layout.adopt_unwatched();
        Ok(layout)
    }

    fn is_table_of_kernels(&self) -> bool {
        self.used.iter().any(|used| used.starts_with(ONLY_DEVICE))
    }

    /// The domain of the run's own sensors that a log describes as well.
    fn own_domain(&self, part: Part, identity: &Identity) -> Result<Option<usize>, String> {
        let (stem, scope, _) = describe(part);
        let is_of_part = |&index: &usize| {
            let Domain {
                name, scope: own, ..
            } = &self.domains[index];
            match part {
                Part::Node | Part::Unnamed => false,
                Part::Board => name.starts_with(stem),
                Part::Gpu => matches!(own, Scope::Gpu | Scope::Apu) && !name.starts_with("accel"),
                Part::Cpu | Part::Memory => *own == scope,
            }
        };
        let mut own = (0..self.own).filter(is_of_part);
        if let Some(address) = &identity.address {
            return Ok(own.find(|&index| self.domains[index].devices.contains(address)));
        }
        // The vendors' tools number dies, where a domain is a package.
        let dies = |index: usize| {
            let devices = self.domains[index].devices.iter();
            devices.filter(|device| device.starts_with("pci:")).count()
        };
        match identity.number {
            Some(number) if part == Part::Gpu && own.clone().any(|index| dies(index) > 1) => {
                let mut by_die = own.flat_map(|index| std::iter::repeat_n(index, dies(index)));
                Ok(by_die.nth(number as usize))
            }
            Some(number) => Ok(own.find(|&index| {
                self.domains[index].name.split('-').nth(1) == Some(&number.to_string())
            })),
            None => match (own.next(), own.next()) {
                (Some(first), Some(second)) => Err(format!(
                    "it does not say whether it is of {} or {}; put the number in the columns' \
                     names, as in gpu0_w or cpu0_w, or add index to nvidia-smi's --query-gpu",
                    self.domains[first].name, self.domains[second].name
                )),
                (only, _) => Ok(only),
            },
        }
    }

    /// The run's names for a GPU that it has no sensor of.
    fn devices(&self, group: &Group) -> Vec<String> {
        let mut devices = Vec::from_iter(group.identity.address.clone());
        let Some(number) = group.identity.number.filter(|_| group.part == Part::Gpu) else {
            return devices;
        };
        // Both vendors number GPUs by their addresses, so this holds if the run used them all.
        let is_in_order = self.used.len() == self.gpus
            && devices.is_empty()
            && !self.is_table_of_kernels()
            && self.unwatched_by(&self.domains[..self.own]).count() == self.gpus;
        let place = if self.gpus == 1 { 0 } else { number as usize };
        devices.extend(self.used.get(place).filter(|_| is_in_order).cloned());
        devices.extend((number..=number + u32::from(group.has_second_die)).map(device_name));
        devices
    }

    fn unwatched_by(&self, domains: &[Domain]) -> impl Iterator<Item = &'a String> {
        let is_watched = |device| domains.iter().any(|d| d.devices.contains(device));
        self.used.iter().filter(move |device| !is_watched(*device))
    }

    fn add(&mut self, group: &Group) -> usize {
        let (stem, scope, what) = describe(group.part);
        let number = group.identity.number;
        let mut name = number.map_or(stem.to_owned(), |number| format!("{stem}-{number}"));
        while self.domains.iter().any(|domain| domain.name == name) {
            name += "-log";
        }
        let product = group.identity.product.as_deref().unwrap_or(what);
        let dies = if group.has_second_die { ", 2 dies" } else { "" };
        self.domains.push(Domain {
            name,
            scope,
            parent: None,
            devices: self.devices(group),
            description: format!("{product}{dies}"),
            setup: Setup::default(),
        });
        self.added.push((group.part, number));
        self.domains.len() - 1
    }

    fn attach(&mut self, domain: usize, group: Group) {
        let Domain { name, setup, .. } = &mut self.domains[domain];
        setup.driver = setup.driver.take().or(group.identity.driver);
        for series in group.series {
            if series.role == Role::PowerCap {
                let cap_w = Some(series.last_value as f64 * PER_COUNT).filter(|&cap| cap > 0.0);
                setup.power_cap_w = setup.power_cap_w.or(cap_w);
                continue;
            }
            let mut sensor = Sensor {
                name: format!("{name}:{}", series.title.words.join("_")),
                domain: name.clone(),
                source: format!("{} in {}", series.title.text, series.file),
                unit: series.role.unit(),
                response: series.period_ns.map(|period_ns| Response {
                    period_ns,
                    lag_ns: None,
                    smoothing_ns: None,
                }),
            };
            if self.sensors.iter().any(|(it, _)| it.name == sensor.name) {
                sensor.name += &format!("#{}", self.sensors.len());
            }
            self.sensors.push((sensor, series));
        }
    }

    /// The domains that the logs added for a part, each with its number.
    fn added(&self, part: Part) -> Vec<(usize, Option<u32>)> {
        let added = (self.own..).zip(&self.added);
        let of_part = added.filter(|(_, (added, _))| *added == part);
        of_part
            .map(|(index, (_, number))| (index, *number))
            .collect()
    }

    fn put_inside(&mut self, inner: usize, outer: usize) {
        let name = self.domains[outer].name.clone();
        let above = self.domains[inner].parent.replace(name);
        let outer = &mut self.domains[outer];
        outer.parent = outer.parent.take().or(above);
    }

    /// Cray numbers packages, where a log of MI250Xs numbers dies.
    fn nest_boards(&mut self) {
        let gpus = self.added(Part::Gpu);
        let are_pairs = gpus
            .iter()
            .all(|(_, die)| die.is_some_and(|die| die % 2 == 0))
            && gpus
                .iter()
                .any(|&(gpu, die)| die > Some(0) || self.domains[gpu].devices.len() > 1);
        for (board, number) in self.added(Part::Board) {
            let die = number.map(|number| if are_pairs { 2 * number } else { number });
            let name = die.map_or("gpu".to_owned(), |die| format!("gpu-{die}"));
            match self.domains.iter().position(|domain| domain.name == name) {
                Some(gpu) => self.put_inside(gpu, board),
                None => self.domains[board].devices.extend(die.map(device_name)),
            }
        }
    }

    /// Beside `cpu0_w` and `cpu1_w`, `cpu_w` is their sum.
    fn nest_numbered(&mut self) {
        for part in [Part::Cpu, Part::Memory, Part::Gpu] {
            if let [(sum, None), numbered @ ..] = &self.added(part)[..] {
                for &(inner, _) in numbered.iter().filter(|(_, number)| number.is_some()) {
                    self.put_inside(inner, *sum);
                }
            }
        }
    }

    /// A meter of the whole node holds every other domain.
    fn nest_in_meter(&mut self) -> Result<(), String> {
        let meters = [self.added(Part::Node), self.added(Part::Unnamed)].concat();
        let are_supplies = meters.iter().all(|(_, number)| number.is_some());
        match meters[..] {
            [] => {}
            [(meter, _)] => {
                let name = self.domains[meter].name.clone();
                for domain in self.domains.iter_mut().filter(|domain| domain.name != name) {
                    domain.parent.get_or_insert_with(|| name.clone());
                }
            }
            _ if are_supplies && meters.len() == self.domains.len() => {}
            [(first, _), (second, _), ..] => {
                return Err(format!(
                    "{} and {} each meter the node or a part of it, so joules would count twice; \
                     give one column with the node's whole draw",
                    self.domains[first].name, self.domains[second].name
                ));
            }
        }
        Ok(())
    }

    /// Gives the kernels of GPUs that no log names to the one domain that can be meant.
    fn adopt_unwatched(&mut self) {
        let unwatched: Vec<_> = self.unwatched_by(&self.domains).cloned().collect();
        let gpus = [self.added(Part::Gpu), self.added(Part::Board)];
        let only = match (&gpus[0][..], &gpus[1][..], &self.domains[..]) {
            _ if unwatched.is_empty() => return,
            ([(gpu, number)], ..) | ([], [(gpu, number)], _) => {
                let is_named = number.is_some() || !self.domains[*gpu].devices.is_empty();
                let is_only_device = unwatched == [ONLY_DEVICE];
                (!is_named || is_only_device || number.is_none() && self.is_table_of_kernels())
                    .then_some(*gpu)
            }
            // With nothing else to go by, kernels draw on the meter as on a socket with both.
            (.., [meter]) if self.own == 0 && meter.scope == Scope::Platform => {
                self.domains[0].scope = Scope::Apu;
                Some(0)
            }
            _ => None,
        };
        if let Some(only) = only {
            self.domains[only].devices.extend(unwatched);
        }
    }

    /// The first GPU that ran kernels and is in no domain.
    pub(super) fn unwatched(&self) -> Option<&'a String> {
        self.unwatched_by(&self.domains).next()
    }

    /// Says why some kernels have no joules.
    pub(super) fn warning(&self) -> Option<Warning> {
        let device = self.unwatched()?;
        let message = match self.gpus {
            0 => "no log is of a GPU, so the kernels have no joules; if one is, name its column \
                  gpu_w or gpu_j"
                .to_owned(),
            gpus if device == ONLY_DEVICE => format!(
                "the logs are of {gpus} GPUs and the intervals do not say which ran the kernels, \
                 so those have no joules; add a column device"
            ),
            _ => format!(
                "no log is known to be of {}, so its kernels have no joules; number the logs' \
                 columns as the intervals' devices, or add pci.bus_id to nvidia-smi's --query-gpu",
                device.replacen("device:", "device ", 1)
            ),
        };
        Some(Warning::new(code::NO_SENSOR, message))
    }
}
