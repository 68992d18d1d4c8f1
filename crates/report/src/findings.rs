//! Findings in words, as every format gives them.

use ergscope_analysis::{Analysis, Cause, DomainEnergy, Finding, Place};
use ergscope_model::{Kind, Quantity};
use ergscope_symbols::columns::cut_end;
use serde::Serialize;

use crate::View;
use crate::text::{escape, units};

const NAME_WIDTH: usize = 48;
/// An imbalance is one rank's if that caused this share of it.
pub(crate) const ONE_RANK: f64 = 2.0 / 3.0;

/// A finding, spelt out.
#[derive(Serialize)]
pub(crate) struct Told<'a> {
    pub kind: &'static str,
    pub title: String,
    pub time_s: f64,
    pub share: f64,
    pub energy_j: Option<f64>,
    pub evidence: String,
    pub advice: &'static str,
    pub look: Look<'a>,
}

/// Where its evidence is, by the names that the other sections use.
#[derive(Serialize)]
pub(crate) struct Look<'a> {
    pub view: &'static str,
    pub region: Option<&'a str>,
    pub path: Option<&'a [String]>,
    pub node: Option<&'a str>,
    pub device: Option<&'a str>,
    pub domain: Option<&'a str>,
    pub rank: Option<u32>,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
}

pub(crate) fn told(analysis: &Analysis) -> Vec<Told<'_>> {
    let findings = analysis.findings.iter();
    findings
        .map(|finding| Told::of(finding, analysis))
        .collect()
}

impl<'a> Told<'a> {
    fn of(finding: &'a Finding, analysis: &'a Analysis) -> Self {
        let (kind, view, advice) = match finding.cause {
            Cause::GpuIdle => (
                "gpu_idle",
                View::Gpu,
                "Shorten that work of the host, or do it while the GPU is busy.",
            ),
            Cause::LaunchBound { .. } => (
                "launch_bound",
                View::Gpu,
                "Fuse the kernels, give each more work, or launch them as a graph.",
            ),
            Cause::SmallTransfers { .. } => (
                "small_transfers",
                View::Gpu,
                "Pack them into fewer copies, or keep the data on the GPU.",
            ),
            Cause::Imbalance { .. } if is_in_mpi(finding, analysis) => (
                "imbalance",
                View::Mpi,
                "The late ranks were in MPI, not at work: overlap their messages, and check that no \
                 ranks share a core.",
            ),
            Cause::Imbalance { .. } => (
                "imbalance",
                View::Mpi,
                "Share that work out more evenly among the ranks.",
            ),
            Cause::Waiting { .. } => (
                "waiting",
                View::Mpi,
                "Synchronise less often, or work while messages travel.",
            ),
            Cause::UnevenCollectives { .. } => (
                "waiting",
                View::Tree,
                "Record a trace, with --mode trace, to find the ranks and regions that are late.",
            ),
            Cause::PowerCap { .. } => (
                "power_cap",
                View::Energy,
                "A higher cap would be faster, and may take more joules.",
            ),
        };
        Self {
            kind,
            title: title(finding, analysis),
            time_s: finding.seconds,
            share: finding.share,
            energy_j: finding.joules,
            evidence: evidence(finding, analysis),
            advice,
            look: Look::of(finding, view, analysis),
        }
    }
}

impl<'a> Look<'a> {
    fn of(finding: &'a Finding, view: View, analysis: &'a Analysis) -> Self {
        let path = finding.place.as_ref().map(|place| &place.path[..]);
        let worst = finding.worst.as_ref();
        let mut devices = analysis.gpu.iter().flat_map(|gpu| &gpu.devices);
        let device = devices.find(|it| view == View::Gpu && Some(&it.id) == worst.map(|it| &it.on));
        Self {
            view: view.name(),
            region: path.and_then(<[_]>::last).map(String::as_str),
            path: path.filter(|path| !path.is_empty()),
            node: worst.map(|it| &*it.node).filter(|it| !it.is_empty()),
            device: device.map(|it| &*it.id),
            domain: match finding.cause {
                Cause::PowerCap { domain } => Some(&analysis.energy.domains[domain].name),
                _ => None,
            },
            rank: match finding.cause {
                Cause::Imbalance { worst_rank } => worst_rank.map(|(rank, _)| rank),
                _ => None,
            },
            start_s: worst.map(|it| it.start_s),
            end_s: worst.map(|it| it.end_s),
        }
    }
}

fn is_in_mpi(finding: &Finding, analysis: &Analysis) -> bool {
    let name = finding.place.as_ref().and_then(|place| place.path.last());
    (analysis.regions.iter()).any(|row| row.kind == Kind::Mpi && Some(&row.name) == name)
}

fn quoted(name: &str) -> String {
    format!("`{}`", cut_end(&escape::visible(name), NAME_WIDTH))
}

/// A call is of little use without the region that made it.
fn spelt(place: &Place, is_call: bool) -> String {
    match &place.path[..] {
        [] => "code outside regions".to_owned(),
        [.., outer, call] if is_call => format!("{} in {}", quoted(call), quoted(outer)),
        [.., region] => quoted(region),
    }
}

fn title(finding: &Finding, analysis: &Analysis) -> String {
    let place = |joint: &str| {
        let place = finding.place.as_ref();
        place.map_or(String::new(), |it| format!(" {joint} {}", spelt(it, false)))
    };
    match finding.cause {
        Cause::GpuIdle => {
            let subject = if finding.among == 1 {
                "The GPU idles"
            } else {
                "The GPUs idle"
            };
            match &finding.place {
                Some(place) if place.path.is_empty() => {
                    format!("{subject} while the host is in no region")
                }
                Some(_) => format!("{subject}{}", place("while the host is in")),
                None => format!("{subject} between stretches of work"),
            }
        }
        Cause::LaunchBound { .. } => format!("Launch-bound kernels{}", place("in")),
        Cause::SmallTransfers { .. } => format!("Many small transfers{}", place("in")),
        Cause::Imbalance { worst_rank } => match worst_rank {
            Some((rank, seconds)) if seconds >= ONE_RANK * finding.seconds => {
                format!("Imbalance{} on rank {rank}", place("in"))
            }
            _ => format!("Imbalance{}", place("in")),
        },
        Cause::Waiting { .. } | Cause::UnevenCollectives { .. } => {
            format!(
                "Ranks wait for each other{}",
                place("chiefly in").replacen(' ', ", ", 1)
            )
        }
        Cause::PowerCap { domain } => match finding.among {
            1 => format!(
                "The power cap slows {} down",
                quoted(&analysis.energy.domains[domain].name)
            ),
            domains => format!(
                "The power cap slows {} down",
                units::counted(domains, "domain")
            ),
        },
    }
}

fn evidence(finding: &Finding, analysis: &Analysis) -> String {
    let lost = units::seconds(finding.seconds);
    let each = |sum: f64, count: u64| sum / count.max(1) as f64;
    let gpus = match finding.among {
        1 => "the GPU".to_owned(),
        gpus => units::counted(gpus, "GPU"),
    };
    let host = finding.place.as_ref().map_or(String::new(), |place| {
        let (name, seconds) = (spelt(place, false), units::seconds(place.seconds));
        format!("; the host was in {name} for {seconds} of that")
    });
    let (call, in_call) = match &finding.place {
        Some(place) => (spelt(place, true), units::seconds(place.seconds)),
        None => ("MPI".to_owned(), units::seconds(finding.seconds)),
    };
    match finding.cause {
        Cause::GpuIdle => {
            format!("Nothing ran on {gpus} for {lost}, in gaps too long to be a launch{host}.")
        }
        Cause::LaunchBound { kernels, kernel_s } => format!(
            "{} of {} each left {gpus} idle for {lost} between them{host}.",
            units::counted(kernels, "kernel"),
            units::seconds(each(kernel_s, kernels)),
        ),
        Cause::SmallTransfers { copies, bytes } => {
            let size = bytes.map(|bytes| format!(" of {} each", units::bytes(each(bytes, copies))));
            format!(
                "{}{} and the gaps between them held {gpus} for {lost}{host}.",
                units::counted(copies, "small transfer"),
                size.unwrap_or_default(),
            )
        }
        Cause::Imbalance { worst_rank } => {
            let region = finding.place.as_ref().map(|it| spelt(it, false));
            let rank = worst_rank.and_then(|(rank, seconds)| {
                let share = units::share(seconds, finding.seconds)?;
                Some(format!("; rank {rank} caused {share} of that"))
            });
            format!(
                "Ranks waited in MPI for {lost} because {} took longer on others{}.",
                region.as_deref().unwrap_or("work"),
                rank.unwrap_or_default(),
            )
        }
        Cause::Waiting { calls } => format!(
            "Ranks waited in MPI for {lost} that no one region caused; {} of {call} waited for {in_call}.",
            units::counted(calls, "call"),
        ),
        Cause::UnevenCollectives { least_s, mean_s } => format!(
            "Collectives took {lost} longer than on their quickest rank; {call} took {} there, and {} on a mean rank.",
            units::seconds(least_s),
            units::seconds(mean_s),
        ),
        Cause::PowerCap { domain } => {
            let settings = cap_and_clock(&analysis.energy.domains[domain]);
            format!(
                "The hardware ran at its cap for {lost}, which is slowed time and not all lost{settings}."
            )
        }
    }
}

fn cap_and_clock(domain: &DomainEnergy) -> String {
    let cap = (domain.setup.power_cap_w).map(|watts| format!("a cap of {}", units::watts(watts)));
    let clock = domain.conditions.gauges.get(&Quantity::ClockMhz);
    let clock = clock.map(|it| format!("a clock of {:.0} to {:.0} MHz", it.min, it.max));
    match Vec::from_iter(cap.into_iter().chain(clock)).join(" and ") {
        known if known.is_empty() => known,
        known => format!("; {} had {known}", quoted(&domain.name)),
    }
}
