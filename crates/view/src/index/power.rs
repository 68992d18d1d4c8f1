//! Each domain's joules over time, their sum, and the joules of a range.

use std::io;
use std::ops::Range;

use ergscope_model::timeline::Interval;
use ergscope_store::varint::{Put, Take};
use serde::Serialize;

use super::disk::Disk;
use super::pyramid::{Builder, Go, Load, Piece, Pyramid, Window};
use super::{Index, Times};

/// The sum has bins of at least this length, and no more than so many of its own and over all its
/// parts.
const MIN_BIN_NS: u64 = 1_000_000;
const MAX_BINS: u64 = 1 << 17;
const MAX_BINS_OF_PARTS: u64 = 1 << 25;
/// Less than this is the rounding of times.
const NOTICEABLE_NS: u64 = 1_000;

#[derive(Clone, Copy, Default)]
pub struct Energy {
    joules: f64,
    known_ns: u64,
    low_w: f32,
    high_w: f32,
}

impl Load for Energy {
    fn absorb(&mut self, later: &Self) {
        self.joules += later.joules;
        self.known_ns += later.known_ns;
        self.low_w = self.low_w.min(later.low_w);
        self.high_w = self.high_w.max(later.high_w);
    }

    fn write(piece: &Piece<Self>, out: &mut impl Put) {
        out.put(piece.load.joules.to_bits());
        out.put(piece.length_ns() - piece.load.known_ns);
        out.put(piece.load.low_w.to_bits().into());
        out.put(piece.load.high_w.to_bits().into());
    }

    fn read(_: u64, length_ns: u64, bytes: &mut Take<'_>) -> Option<Self> {
        Some(Self {
            joules: f64::from_bits(bytes.number()?),
            known_ns: length_ns.checked_sub(bytes.number()?)?,
            low_w: f32::from_bits(bytes.small()?),
            high_w: f32::from_bits(bytes.small()?),
        })
    }
}

fn steady(span_ns: Range<u64>, watts: f64) -> Piece<Energy> {
    let known_ns = span_ns.end - span_ns.start;
    Piece {
        start_ns: span_ns.start,
        end_ns: span_ns.end,
        load: Energy {
            joules: watts * known_ns as f64 / 1e9,
            known_ns,
            low_w: watts as f32,
            high_w: watts as f32,
        },
    }
}

/// The joules and the known nanoseconds of the part of a piece that lies in a span.
fn part(piece: &Piece<Energy>, span_ns: &Range<u64>) -> (f64, f64) {
    let inside_ns =
        (piece.end_ns.min(span_ns.end)).saturating_sub(piece.start_ns.max(span_ns.start));
    let share = inside_ns as f64 / piece.length_ns() as f64;
    (
        piece.load.joules * share,
        piece.load.known_ns as f64 * share,
    )
}

/// The parts of the intervals that lie in measured time.
pub fn curve(
    intervals: &[Interval],
    measured_ns: &[Range<u64>],
    disk: &mut Disk,
) -> Pyramid<Energy> {
    let mut builder = Builder::default();
    for interval in intervals {
        let later = &measured_ns[measured_ns.partition_point(|it| it.end <= interval.from_ns)..];
        for measured in later.iter().take_while(|it| it.start < interval.to_ns) {
            let span_ns = interval.from_ns.max(measured.start)..interval.to_ns.min(measured.end);
            if !span_ns.is_empty() {
                builder.push(steady(span_ns, interval.watts()), disk);
            }
        }
    }
    builder.finish(disk)
}

/// It is known where all its parts are.
pub fn sum(
    parts: &[&Pyramid<Energy>],
    span_ns: &Range<u64>,
    disk: &mut Disk,
) -> io::Result<Pyramid<Energy>> {
    let most = (MAX_BINS_OF_PARTS / parts.len() as u64).clamp(1, MAX_BINS);
    let length_ns = span_ns.end - span_ns.start;
    let bin_ns = length_ns.div_ceil(most).max(MIN_BIN_NS);
    let bin = |index: usize| {
        let start_ns = span_ns.start + index as u64 * bin_ns;
        start_ns..span_ns.end.min(start_ns + bin_ns)
    };
    let bin_at = |time_ns: u64| (time_ns.saturating_sub(span_ns.start) / bin_ns) as usize;
    let mut bins = vec![(0.0, 0.0); length_ns.div_ceil(bin_ns) as usize];
    for curve in parts {
        curve.walk(disk, false, |piece, is_joined| {
            let (first, last) = (bin_at(piece.start_ns), bin_at(piece.end_ns));
            if is_joined && first != last {
                return Go::Inside;
            }
            for index in first..bins.len().min(last + 1) {
                let (joules, known_ns) = part(piece, &bin(index));
                bins[index] = (bins[index].0 + joules, bins[index].1 + known_ns);
            }
            Go::Past
        })?;
    }
    let mut builder = Builder::default();
    for (index, (joules, known_ns)) in bins.into_iter().enumerate() {
        let length_ns = (bin(index).end - bin(index).start) as f64;
        if length_ns * parts.len() as f64 - known_ns < length_ns / 1000.0 {
            builder.push(steady(bin(index), joules * 1e9 / length_ns), disk);
        }
    }
    Ok(builder.finish(disk))
}

#[derive(Default, Serialize)]
pub struct Curve {
    #[serde(flatten)]
    times: Times,
    joules: Vec<f32>,
    unknown: Vec<u64>,
    low_w: Vec<f32>,
    high_w: Vec<f32>,
}

#[derive(Serialize)]
pub struct Measure {
    seconds: f64,
    total_j: Option<f64>,
    partial: bool,
    joules: Vec<Option<f64>>,
}

impl Index {
    pub(super) fn curve(&self, id: usize, window: Window) -> io::Result<Curve> {
        let mut curve = Curve::default();
        self.curves[id].slice(&self.disk, window, |piece| {
            curve.times.push(piece, self.origin_ns);
            curve.joules.push(piece.load.joules as f32);
            curve.unknown.push(piece.length_ns() - piece.load.known_ns);
            curve.low_w.push(piece.load.low_w);
            curve.high_w.push(piece.load.high_w);
        })?;
        Ok(curve)
    }

    pub(crate) fn measure(&self, span_ns: Range<u64>) -> io::Result<Measure> {
        let paused_ns = self.outline.paused.iter().map(|pause| {
            let [from_ns, to_ns] = pause.map(|it| self.absolute(it));
            (to_ns.min(span_ns.end)).saturating_sub(from_ns.max(span_ns.start))
        });
        let length_ns = span_ns.end - span_ns.start - paused_ns.sum::<u64>();
        let mut measure = Measure {
            seconds: length_ns as f64 / 1e9,
            total_j: None,
            partial: false,
            joules: Vec::new(),
        };
        for (curve, label) in self.curves.iter().zip(&self.outline.curves) {
            let (mut joules, mut known_ns) = (0.0, 0.0);
            curve.walk(&self.disk, false, |piece, is_joined| {
                if piece.start_ns >= span_ns.end {
                    return Go::Home;
                }
                let is_cut = |edge_ns| piece.start_ns < edge_ns && edge_ns < piece.end_ns;
                if is_joined && (is_cut(span_ns.start) || is_cut(span_ns.end)) {
                    return Go::Inside;
                }
                let inside = part(piece, &span_ns);
                (joules, known_ns) = (joules + inside.0, known_ns + inside.1);
                Go::Past
            })?;
            let joules = (known_ns > 0.0).then_some(joules);
            measure.joules.push(joules);
            if label.counted {
                measure.partial |= known_ns as u64 + NOTICEABLE_NS < length_ns;
                if let Some(joules) = joules {
                    *measure.total_j.get_or_insert(0.0) += joules;
                }
            }
        }
        Ok(measure)
    }
}
