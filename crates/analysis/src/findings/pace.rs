//! How much work a GPU began in each bin, and how much of that was small copies.

use ergscope_model::Kind;

use crate::cells::Placed;
use crate::energy::meter::Grid;
use crate::gpu::parts;

/// Up to this size, a copy takes mostly the time of starting it.
const SMALL_BYTES: f64 = 65_536.0;
/// What such a copy takes at most, for tracers that tell no sizes.
const SMALL_NS: f64 = 10_000.0;

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub starts: f32,
    pub busy_ns: f32,
    pub bytes: f32,
}

#[derive(Clone, Copy, Default)]
pub struct Beat {
    pub small_copies: Work,
    /// Kernels, memsets and larger copies.
    pub others: Work,
}

pub struct Pace {
    grid: Grid,
    pub(super) bins: Vec<Beat>,
}

impl Pace {
    pub fn new(grid: Grid) -> Self {
        let bins = vec![Beat::default(); grid.bins];
        Self { grid, bins }
    }

    /// A cell of this device, whose name is `name`.
    pub fn add(&mut self, cell: &Placed<'_>, name: &str) {
        let (starts, bytes) =
            (cell.counts).map_or((0.0, 0.0), |it| (it.visits as f64, it.bytes as f64));
        let is_small = match bytes > 0.0 {
            true => bytes <= SMALL_BYTES * starts,
            false => cell.busy_ns <= SMALL_NS * starts,
        };
        let is_small_copy = is_small && cell.kind == Kind::Copy && name != "memset";
        let length_ns = (cell.span_ns.end - cell.span_ns.start) as f64;
        for (bin, part) in parts(self.grid, &cell.span_ns) {
            let (beat, share) = (
                &mut self.bins[bin],
                (part.end - part.start) as f64 / length_ns,
            );
            let work = match is_small_copy {
                true => &mut beat.small_copies,
                false => &mut beat.others,
            };
            work.starts += (share * starts) as f32;
            work.busy_ns += (share * cell.busy_ns) as f32;
            work.bytes += (share * bytes) as f32;
        }
    }
}
