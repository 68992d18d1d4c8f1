//! A run's timeline at every resolution.
//!
//! Visits, power and arrows each lie in [`pyramid`]s on one [`disk`]. Inside, times are on the
//! nodes' common clock; the page gets them from the start of the run.

mod arrows;
mod disk;
mod indexer;
mod node;
mod power;
mod pyramid;
mod rows;

use std::io::{self, Write};

use ergscope_model::Kind;
use serde::Serialize;

pub use arrows::Messages;
pub use indexer::{Indexer, Unlinked};
pub(crate) use pyramid::Window;

use arrows::Quiver;
use disk::Disk;
use pyramid::{Load, Piece, Pyramid};

/// What the page knows of the timeline before it asks for any of it.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Outline {
    pub start_ns: i64,
    pub end_ns: i64,
    /// From when until when no node was measured, in order.
    paused: Vec<[i64; 2]>,
    names: Vec<Name>,
    pub lanes: Vec<Lane>,
    curves: Vec<CurveLabel>,
    pub notes: Vec<String>,
    narrowed: Option<String>,
    pub resolution_ns: u64,
}

#[derive(Clone, Serialize)]
struct Name {
    text: String,
    kind: Kind,
}

#[derive(Clone, Serialize)]
pub(crate) struct Lane {
    kind: &'static str,
    process: String,
    label: String,
    host: String,
    rank: Option<u32>,
    first_row: usize,
    rows: usize,
}

#[derive(Clone, Serialize)]
struct CurveLabel {
    name: String,
    host: Option<String>,
    counted: bool,
}

/// Pieces' times as differences, which are short in JSON.
#[derive(Default, Serialize)]
struct Times {
    gap: Vec<i64>,
    length: Vec<u64>,
    #[serde(skip)]
    end_ns: Option<u64>,
}

impl Times {
    fn push<T: Load>(&mut self, piece: &Piece<T>, origin_ns: u64) {
        let last_ns = self.end_ns.replace(piece.end_ns).unwrap_or(origin_ns);
        self.gap.push(piece.start_ns.wrapping_sub(last_ns) as i64);
        self.length.push(piece.length_ns());
    }
}

/// What a timeline is made of.
#[derive(Clone, Copy)]
pub(crate) enum Layer {
    Rows,
    Power,
    Arrows,
}

/// A run's timeline. The default is empty.
#[derive(Default)]
pub struct Index {
    pub(crate) outline: Outline,
    origin_ns: u64,
    disk: Disk,
    rows: Vec<Pyramid<rows::Visits>>,
    curves: Vec<Pyramid<power::Energy>>,
    /// By lane.
    quivers: Vec<Vec<Quiver>>,
    /// By the number that an arrow's end got before the lanes were in order.
    lane_of: Vec<Option<usize>>,
}

impl Index {
    /// Adds a sentence that the page shows by the timeline.
    pub fn note(&mut self, text: impl Into<String>) {
        self.outline.notes.push(text.into());
    }

    /// Says in words which part of the run all the views show, if not the whole.
    pub fn set_narrowed(&mut self, text: Option<String>) {
        self.outline.narrowed = text;
    }

    fn relative(&self, time_ns: u64) -> i64 {
        time_ns.wrapping_sub(self.origin_ns) as i64
    }

    pub(crate) fn absolute(&self, time_ns: i64) -> u64 {
        self.origin_ns.saturating_add_signed(time_ns)
    }

    pub(crate) fn window(&self, from_ns: i64, to_ns: i64, step_ns: u64) -> Window {
        Window {
            from_ns: self.absolute(from_ns),
            to_ns: self.absolute(to_ns),
            step_ns,
            origin_ns: self.origin_ns,
        }
    }

    pub(crate) fn whole(&self, step_ns: u64) -> Window {
        self.window(i64::MIN, i64::MAX, step_ns)
    }

    /// How many rows, curves or lanes there are.
    pub(crate) fn ids(&self, layer: Layer) -> usize {
        match layer {
            Layer::Rows => self.rows.len(),
            Layer::Power => self.curves.len(),
            Layer::Arrows => self.quivers.len(),
        }
    }

    /// Writes the JSON of some rows or curves, or of some lanes' arrows.
    pub(crate) fn write(
        &self,
        layer: Layer,
        ids: impl Iterator<Item = usize>,
        window: Window,
        out: &mut impl Write,
    ) -> io::Result<()> {
        match layer {
            Layer::Rows => write_list(ids.map(|id| self.row(id, window)), out),
            Layer::Power => write_list(ids.map(|id| self.curve(id, window)), out),
            Layer::Arrows => Ok(serde_json::to_writer(out, &self.arrows(ids, window)?)?),
        }
    }

    /// How many pieces a layer has over the whole run, at this step.
    pub(crate) fn pieces(&self, layer: Layer, step_ns: u64) -> io::Result<usize> {
        match layer {
            Layer::Rows => self.count(self.rows.iter(), step_ns),
            Layer::Power => self.count(self.curves.iter(), step_ns),
            Layer::Arrows => {
                self.count(self.quivers.iter().flatten().map(|it| &it.arrows), step_ns)
            }
        }
    }

    fn count<'a, T: Load + 'a>(
        &self,
        pyramids: impl Iterator<Item = &'a Pyramid<T>>,
        step_ns: u64,
    ) -> io::Result<usize> {
        let mut count = 0;
        for pyramid in pyramids {
            match step_ns {
                0 => count += pyramid.count(),
                _ => pyramid.slice(&self.disk, self.whole(step_ns), |_| count += 1)?,
            }
        }
        Ok(count)
    }
}

/// Only one item is in memory at a time.
fn write_list(
    items: impl Iterator<Item = io::Result<impl Serialize>>,
    out: &mut impl Write,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for (place, item) in items.enumerate() {
        out.write_all(if place == 0 { b"" } else { b"," })?;
        serde_json::to_writer(&mut *out, &item?)?;
    }
    out.write_all(b"]")
}

#[cfg(test)]
impl Index {
    /// One row that hardly compresses.
    pub(crate) fn of_noise(visits: u64) -> Self {
        let (mut index, mut row) = (Self::default(), pyramid::Builder::default());
        let mut dice = fastrand::Rng::with_seed(1);
        for start_ns in (0..visits).map(|it| it * 1000) {
            let visit = rows::Visits::of(start_ns, start_ns + dice.u64(..1000), dice.u32(..99), 1);
            row.push(visit, &mut index.disk);
        }
        index.rows.push(row.finish(&mut index.disk));
        index.outline.end_ns = visits as i64 * 1000;
        index
    }
}
