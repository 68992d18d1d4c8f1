//! The few largest losses of a run.
//!
//! On each node, a device's lost time is divided among its [`Stalls`], so that none counts twice,
//! and [`Capping`] finds the rest of its time at the power cap. Both add to the [`Sums`]. At the end
//! those become [`Suspects`], and are weighed together with the waiting in MPI.

mod blame;
mod capping;
mod node;
mod pace;
mod results;
mod stalls;
mod sums;
mod waiting;

pub(crate) use capping::Capping;
pub(crate) use node::Node;
pub(crate) use pace::Pace;
pub use results::*;
pub(crate) use stalls::Stalls;
pub(crate) use sums::Sums;

use ergscope_model::{Kind, code};

use crate::totals::Totals;
use crate::{Analysis, Selection};
use stalls::Stall;
use sums::Loss;

const MAX_FINDINGS: usize = 5;
/// Of the time that the devices or ranks had. Healthy runs lose a few percent.
const MIN_SHARE: f64 = 0.05;
/// For each device or rank: a stall is placed no more finely.
const MIN_SECONDS: f64 = 0.001;
/// With these, a GPU may have been busy unseen, or was held up by the measurement.
const IDLE_IS_UNSURE: [&str; 3] = [code::EVENTS_DROPPED, code::DAMAGED_INPUT, code::SERIALISED];

/// What the nodes lost, with the places that their call paths give.
pub(crate) struct Suspects {
    sums: Sums,
    /// By [`Stall`].
    places: [Option<Place>; 3],
    /// The idle time for which the host was in MPI, and the place of the rest.
    idle_in_mpi_s: f64,
    idle_place_beside_mpi: Option<Place>,
    is_whole: bool,
}

impl Suspects {
    pub fn take(totals: &mut Totals, selection: &Selection) -> Self {
        let mut sums = std::mem::take(&mut totals.losses);
        let by_path = crate::facts::in_order(std::mem::take(&mut sums.by_path));
        let totals = &*totals;
        let weights = |stall: Stall| {
            let weights = by_path.iter().map(|(path, it)| (*path, it[stall as usize]));
            Vec::from_iter(weights.filter(|&(_, seconds)| seconds > 0.0))
        };
        let total = |weights: &[(_, f64)]| weights.iter().map(|it| it.1).sum::<f64>();
        let is_whole = selection.region.is_none();
        let places = Stall::ALL.map(|stall| {
            let (loss, weights) = (&mut sums.stalls[stall as usize], weights(stall));
            if !is_whole {
                loss.keep(total(&weights));
                loss.worst = None;
            }
            // That launching happens in the launching call is no news.
            let names_calls = stall == Stall::Idle;
            blame::place(&weights, loss.seconds, names_calls, totals)
        });
        let (in_mpi, beside): (Vec<_>, Vec<_>) =
            weights(Stall::Idle).into_iter().partition(|&(path, _)| {
                let mut names = totals.paths.names_outward(path);
                names.any(|name| totals.names()[name.0 as usize].kind == Kind::Mpi)
            });
        let rest_s = sums.stalls[Stall::Idle as usize].seconds - total(&in_mpi);
        Self {
            sums,
            places,
            idle_in_mpi_s: total(&in_mpi),
            idle_place_beside_mpi: blame::place(&beside, rest_s, true, totals),
            is_whole,
        }
    }

    /// The largest share first, and the power cap last.
    pub fn weigh(mut self, analysis: &Analysis) -> Vec<Finding> {
        let mut findings = waiting::findings(analysis);
        self.leave_out_waiting(findings.iter().map(|it| it.seconds).sum());
        let mut warnings = analysis.trust.warnings.iter();
        if !warnings.any(|it| IDLE_IS_UNSURE.contains(&&*it.code)) {
            findings.extend(Stall::ALL.iter().flat_map(|&it| self.stalled(it, analysis)));
        }
        findings.sort_by(|a, b| b.share.total_cmp(&a.share));
        let capped = self.capped(analysis).filter(|_| self.is_whole);
        findings.truncate(MAX_FINDINGS - usize::from(capped.is_some()));
        findings.extend(capped);
        findings
    }

    /// A GPU that idles while its rank waits is part of that loss.
    fn leave_out_waiting(&mut self, waited_s: f64) {
        let idle = &mut self.sums.stalls[Stall::Idle as usize];
        let shared_s = waited_s.min(self.idle_in_mpi_s);
        if shared_s > 0.0 {
            idle.keep(idle.seconds - shared_s);
            // It may be one of the waits.
            idle.worst = None;
        }
        if shared_s > self.idle_in_mpi_s / 2.0 {
            self.places[Stall::Idle as usize] = self.idle_place_beside_mpi.take();
        }
    }

    fn stalled(&self, stall: Stall, analysis: &Analysis) -> Option<Finding> {
        let loss = &self.sums.stalls[stall as usize];
        let count = loss.starts.round() as u64;
        let cause = match stall {
            Stall::Idle => Cause::GpuIdle,
            Stall::Launches => Cause::LaunchBound {
                kernels: count,
                kernel_s: loss.work_s,
            },
            Stall::Transfers => Cause::SmallTransfers {
                copies: count,
                bytes: Some(loss.bytes).filter(|&it| it > 0.0 && !analysis.run.lacks.copy_sizes),
            },
        };
        let place = self.places[stall as usize].clone();
        Some(Finding {
            place: place.map(|place| Place {
                // Several threads may have been in it at once.
                seconds: place.seconds.min(loss.seconds),
                ..place
            }),
            ..of_loss(cause, loss, self.sums.devices, analysis)?
        })
    }

    fn capped(&self, analysis: &Analysis) -> Option<Finding> {
        let loss = &self.sums.capped;
        let worst = loss.worst.as_ref()?;
        let names = [format!("{}/{}", worst.node, worst.on), worst.on.clone()];
        let mut domains = analysis.energy.domains.iter();
        let domain = domains.position(|domain| names.contains(&domain.name))?;
        let cause = Cause::PowerCap { domain };
        of_loss(cause, loss, self.sums.capped_domains, analysis)
    }
}

fn of_loss(cause: Cause, loss: &Loss, among: u64, analysis: &Analysis) -> Option<Finding> {
    let had_s = among as f64 * analysis.run.measured_s;
    Some(Finding {
        worst: loss.worst.clone(),
        ..notable(cause, loss.seconds, loss.joules(), among, had_s)?
    })
}

/// A finding without a place, if `seconds` matter to so many devices or ranks, which had `had_s`.
fn notable(
    cause: Cause,
    seconds: f64,
    joules: Option<f64>,
    among: u64,
    had_s: f64,
) -> Option<Finding> {
    let share = seconds / had_s;
    let matters = share.is_finite() && share >= MIN_SHARE && seconds >= MIN_SECONDS * among as f64;
    matters.then_some(Finding {
        cause,
        seconds,
        // Several threads of a rank may wait at once.
        share: share.min(1.0),
        joules,
        among,
        place: None,
        worst: None,
    })
}
