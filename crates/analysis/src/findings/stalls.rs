//! Divides a GPU's lost time by its cause, bin by bin. No moment has two causes.

use std::ops::Range;

use super::pace::{Pace, Work};
use super::sums::Loss;
use crate::energy::Running;
use crate::energy::meter::Grid;
use crate::facts::NodeFacts;
use crate::gpu::{Bin, Timeline};

/// No framework takes longer from one launch to the next without doing something else.
const LAUNCH_GAP_NS: f64 = 100_000.0;
/// Even a full queue leaves gaps. They count in a bin that loses this share of its time.
const BOUND: f64 = 0.2;

#[derive(Clone, Copy, PartialEq)]
pub enum Stall {
    /// The longer gaps.
    Idle,
    /// The short gaps before kernels.
    Launches,
    /// Small copies while nothing else runs, and the short gaps before them.
    Transfers,
}

impl Stall {
    pub const ALL: [Self; 3] = [Self::Idle, Self::Launches, Self::Transfers];
}

/// One device's, by [`Stall`].
pub struct Stalls {
    pub(super) device: String,
    pub(super) losses: [Loss; 3],
    lost_s: [Running; 3],
}

impl Stalls {
    pub fn of(
        device: &str,
        timeline: &Timeline,
        pace: &Pace,
        grid: Grid,
        facts: &NodeFacts,
    ) -> Self {
        let step_s = grid.step_ns as f64 / 1e9;
        let mut lost_s = [(); 3].map(|()| vec![0.0; grid.bins]);
        let mut blamed = [[0.0; 3]; 3];
        for (bin, (beat, &idle_s)) in pace.bins.iter().zip(&timeline.idle_s).enumerate() {
            let starts = f64::from(beat.small_copies.starts + beat.others.starts);
            let short_s = idle_s * short_share(&timeline.bins, bin, starts, grid.step_ns as f64);
            lost_s[Stall::Idle as usize][bin] = idle_s - short_s;
            let alone_ns = (timeline.bins[bin].busy - beat.others.busy_ns).max(0.0);
            let copying_s = f64::from(alone_ns.min(beat.small_copies.busy_ns)) / 1e9;
            if starts == 0.0 || short_s + copying_s < BOUND * step_s {
                continue;
            }
            for (stall, work, own_s) in [
                (Stall::Launches, beat.others, 0.0),
                (Stall::Transfers, beat.small_copies, copying_s),
            ] {
                lost_s[stall as usize][bin] = own_s + short_s * f64::from(work.starts) / starts;
                add_work(&mut blamed[stall as usize], work);
            }
        }
        Self {
            device: device.to_owned(),
            losses: Stall::ALL.map(|stall| {
                let [starts, busy_ns, bytes] = blamed[stall as usize];
                Loss {
                    starts,
                    work_s: busy_ns / 1e9,
                    bytes,
                    ..Loss::of_bins(&lost_s[stall as usize], grid, facts, device)
                }
            }),
            lost_s: lost_s.map(|by_bin| Running::of(by_bin.into_iter(), grid)),
        }
    }

    /// By [`Stall`]: the share of a span that was lost.
    pub fn shares(&self, span_s: &Range<f64>) -> [f64; 3] {
        self.lost_s.each_ref().map(|lost_s| lost_s.rate(span_s))
    }
}

fn add_work(sums: &mut [f64; 3], work: Work) {
    for (sum, more) in sums.iter_mut().zip([work.starts, work.busy_ns, work.bytes]) {
        *sum += f64::from(more);
    }
}

/// The share of a bin's idle time that lies in short gaps. Inside it, only their mean is known.
fn short_share(bins: &[Bin], index: usize, starts: f64, step_ns: f64) -> f64 {
    let used = |index: usize| bins.get(index).filter(|bin| bin.last > 0.0);
    let Some(bin) = used(index) else {
        return 0.0;
    };
    let lead_ns = |bin: &Bin| f64::from(bin.first);
    let trail_ns = |bin: &Bin| step_ns - f64::from(bin.last);
    let inner_ns = f64::from(bin.last - bin.first - bin.busy).max(0.0);
    let before_ns = used(index.wrapping_sub(1)).map_or(step_ns, trail_ns);
    let after_ns = used(index + 1).map_or(step_ns, lead_ns);
    let parts_and_gaps_ns = [
        (lead_ns(bin), before_ns + lead_ns(bin)),
        (inner_ns, inner_ns / starts),
        (trail_ns(bin), trail_ns(bin) + after_ns),
    ];
    let short = parts_and_gaps_ns.iter().filter(|it| it.1 < LAUNCH_GAP_NS);
    let all_ns = lead_ns(bin) + inner_ns + trail_ns(bin);
    (short.map(|it| it.0).sum::<f64>() / all_ns.max(1.0)).clamp(0.0, 1.0)
}
