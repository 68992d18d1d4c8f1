//! What changed between two sets of runs.
//!
//! A [`Comparison`] takes the runs one by one and keeps only running sums, so its memory does not
//! grow with their number. It ends in a [`Diff`], which is written in any format.

mod change;
mod flame;
mod frames;
mod gate;
mod markdown;
mod metadata;
mod noise;
mod rows;
mod runs;
mod sections;
mod series;
mod sheet;
#[cfg(test)]
mod simulation;
mod text;

use std::io::{self, BufWriter, Write};

use ergscope_analysis::{Analysis, Selection};
use ergscope_model::Warning;
use serde::Serialize;

use crate::Terminal;
use change::Change;
pub use frames::FlameOf;
use frames::{Frames, Graph};
use gate::Gate;
pub use gate::{Limits, Outcome};
use rows::{Keys, Row};
use runs::{Runs, Sums};

/// Which of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The baseline.
    Before,
    /// What is compared with it.
    After,
}

impl Side {
    fn name(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
        }
    }
}

/// The runs that have been read so far.
pub struct Comparison {
    keys: Keys,
    frames: Option<Frames>,
    sides: [Runs; 2],
    is_of_a_region: bool,
}

/// Two sets of runs, compared.
#[derive(Serialize)]
pub struct Diff {
    schema: u32,
    before: Inputs,
    after: Inputs,
    total: Total,
    regions: Vec<Row>,
    samples: Vec<Row>,
    metadata: Vec<metadata::Changed>,
    gate: Option<Gate>,
    warnings: Vec<Warning>,
    #[serde(skip)]
    graph: Option<Graph>,
    #[serde(skip)]
    narrowed: Option<String>,
}

#[derive(Serialize)]
struct Inputs {
    /// One for each run that counts.
    inputs: Vec<String>,
    left_out: Vec<String>,
}

#[derive(Serialize)]
struct Total {
    /// `run`, or `regions` for the outermost regions together.
    of: &'static str,
    #[serde(serialize_with = "rows::if_measured")]
    time_s: Change,
    #[serde(serialize_with = "rows::if_measured")]
    energy_j: Change,
}

impl Comparison {
    /// Call paths are kept only if there is to be a flame graph.
    pub fn new(flame: Option<FlameOf>) -> Self {
        Self {
            keys: Keys::default(),
            frames: flame.map(Frames::new),
            sides: Default::default(),
            is_of_a_region: false,
        }
    }

    /// Adds the `selection` of the run that was read from `paths`.
    pub fn add(
        &mut self,
        side: Side,
        paths: &[String],
        selection: &Selection,
        analysis: &Analysis,
    ) {
        self.is_of_a_region |= selection.region.is_some();
        let sums = self.sides[side as usize].admit(paths, analysis);
        sums.rows.add(self.keys.figures(analysis));
        if let Some(frames) = &mut self.frames {
            sums.frames.add(frames.figures(analysis));
        }
    }

    /// A row matters if it has `min_share` of the whole, on either side.
    pub fn finish(self, limits: Limits, min_share: f64) -> Diff {
        let sums = self.sides.each_ref().map(Runs::counted);
        let wall_s = sums.map(|it| it.level(&it.whole.wall_s));
        let is_whole = !self.is_of_a_region && wall_s.iter().all(Option::is_some);
        let levels = |pick: fn(&Sums) -> &series::Series| sums.map(|it| it.level(pick(it)));
        let outer = [
            levels(|it| &it.whole.outer_s),
            levels(|it| &it.whole.outer_j),
        ];
        let (of, time_s, energy_j, had_s) = match is_whole {
            true => {
                let had_s = levels(|it| &it.whole.rank_s);
                ("run", wall_s, levels(|it| &it.whole.total_j), had_s)
            }
            false => ("regions", outer[0], outer[1], outer[0]),
        };
        let most = |levels: [Option<series::Level>; 2]| {
            levels
                .into_iter()
                .flatten()
                .map(|it| it.mean())
                .reduce(f64::max)
        };
        let least = rows::Least {
            seconds: min_share * most(had_s).unwrap_or(0.0),
            joules: min_share * most(energy_j).or(most(outer[1])).unwrap_or(0.0),
        };
        let (regions, samples) = self.keys.compare(sums, least);
        let mut diff = Diff {
            schema: 1,
            before: self.sides[0].inputs(),
            after: self.sides[1].inputs(),
            total: Total {
                of,
                time_s: Change::of(time_s, noise::TOTALS_RISK),
                energy_j: Change::of(energy_j, noise::TOTALS_RISK),
            },
            regions,
            samples,
            metadata: metadata::changed(sums.map(|it| &it.metadata)),
            gate: None,
            warnings: runs::warnings(&self.sides),
            graph: self.frames.map(|frames| frames.compare(sums)),
            narrowed: None,
        };
        diff.gate = Gate::judge(&diff, &self.sides, limits);
        diff
    }
}

impl Diff {
    /// Has text and Markdown say in these words which part of the runs was compared.
    pub fn set_narrowed(&mut self, words: Option<String>) {
        self.narrowed = words;
    }

    /// Writes the largest changes for a terminal.
    pub fn text(&self, terminal: Terminal, out: &mut dyn Write) -> io::Result<()> {
        buffered(out, |out| {
            text::write(self, &mut crate::text::Page::new(out, terminal))
        })
    }

    /// Writes the same as GitHub's Markdown.
    pub fn markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        buffered(out, |out| markdown::write(self, out))
    }

    /// Writes everything as one JSON object.
    pub fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        buffered(out, |mut out| crate::json::write_rows(self, &mut out))
    }

    /// Writes a row for each figure, each changed key and each warning.
    pub fn csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = crate::sheet::Sheet::new(out);
        sheet::write(self, &mut table)?;
        table.finish()
    }

    /// The flame graph that was asked for, as SVG. The error says what the runs lack for it.
    pub fn flame_graph(&self) -> Result<String, String> {
        let graph = self.graph.as_ref().ok_or("no flame graph was asked for")?;
        graph.check()?;
        Ok(flame::draw(self, graph))
    }

    /// How the gate ended, and why, if there were limits.
    pub fn outcome(&self) -> Option<(Outcome, String)> {
        self.gate.as_ref().map(|gate| (gate.result, gate.verdict()))
    }

    fn runs(&self) -> usize {
        self.before.inputs.len() + self.after.inputs.len()
    }
}

fn buffered(
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out)?;
    out.flush()
}
