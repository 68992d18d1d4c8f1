//! Judges a diff by the limits of `--fail-above`.

use serde::Serialize;

use super::Diff;
use super::change::{Change, Verdict};
use super::rows::{Row, Status};
use super::runs::{Runs, unlike_sensors};
use crate::text::units;

/// With fewer runs on both sides together, the test finds hardly any change.
const ENOUGH_RUNS: usize = 6;
/// So that a change of exactly the limit is not above it by its last binary digit.
const ROUNDING_PERCENT: f64 = 1e-6;

/// The growth that is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Limits {
    /// Of time.
    pub time_percent: Option<f64>,
    /// Of energy.
    pub energy_percent: Option<f64>,
}

/// How a gate ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Nothing grew by more than its limit.
    Passed,
    /// Something did.
    Failed,
    /// The runs cannot tell.
    Undecided,
}

#[derive(Serialize)]
pub struct Gate {
    pub result: Outcome,
    limits: Limits,
    /// Why it is undecided.
    reasons: Vec<String>,
    pub failures: Vec<Excess>,
    /// Above the limit, but within the noise or the error bars.
    pub excused: Vec<Excess>,
}

/// A figure that grew by more than its limit.
#[derive(Serialize)]
pub struct Excess {
    pub measure: Measure,
    /// `None` for the total.
    pub name: Option<String>,
    pub kind: Option<&'static str>,
    #[serde(skip)]
    pub is_symbol: bool,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Time,
    Energy,
}

impl Measure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Energy => "energy",
        }
    }

    pub fn of(self, row: &Row) -> Change {
        match self {
            Self::Time => row.time_s,
            Self::Energy => row.energy_j,
        }
    }
}

impl Gate {
    /// `None` without limits.
    pub fn judge(diff: &Diff, sides: &[Runs; 2], limits: Limits) -> Option<Self> {
        limits.time_percent.or(limits.energy_percent)?;
        let mut gate = Self {
            result: Outcome::Passed,
            limits,
            reasons: sides.iter().flat_map(|side| side.faults.clone()).collect(),
            failures: Vec::new(),
            excused: Vec::new(),
        };
        if limits.energy_percent.is_some() {
            let fault = sides
                .iter()
                .find_map(|side| side.counted().energy_fault.clone());
            gate.reasons.extend(fault.or_else(|| unlike_sensors(sides)));
        }
        for (measure, limit) in gate.limited() {
            gate.apply(diff, measure, limit);
        }
        let is_noisy = |it: &Excess| it.change.verdict == Some(Verdict::WithinNoise);
        if gate.failures.is_empty()
            && diff.runs() < ENOUGH_RUNS
            && gate.excused.iter().any(is_noisy)
        {
            gate.reasons.push(format!(
                "some figures grew by more than the limit, but {} runs are too few to tell that \
                 from noise; give three a side or more",
                diff.runs()
            ));
        }
        if !gate.reasons.is_empty() {
            gate.result = Outcome::Undecided;
        } else if !gate.failures.is_empty() {
            gate.result = Outcome::Failed;
        }
        Some(gate)
    }

    fn limited(&self) -> impl Iterator<Item = (Measure, f64)> + use<> {
        let time = self.limits.time_percent.map(|it| (Measure::Time, it));
        time.into_iter()
            .chain(self.limits.energy_percent.map(|it| (Measure::Energy, it)))
    }

    fn apply(&mut self, diff: &Diff, measure: Measure, limit: f64) {
        let total = match measure {
            Measure::Time => diff.total.time_s,
            Measure::Energy => diff.total.energy_j,
        };
        // A new name often replaces another. What it adds shows in the figures around it.
        let is_judged = |row: &&Row| row.status == Status::Kept && row.matters[measure as usize];
        let rows = diff
            .regions
            .iter()
            .filter(is_judged)
            .map(|row| (Some(row), measure.of(row)));
        let mut has_judged = false;
        for (row, change) in std::iter::once((None, total)).chain(rows) {
            let Some(percent) = change.percent else {
                continue;
            };
            has_judged |= change.verdict != Some(Verdict::Estimated);
            if percent > limit + ROUNDING_PERCENT {
                let list = match change.is_believed() {
                    true => &mut self.failures,
                    false => &mut self.excused,
                };
                list.push(Excess {
                    measure,
                    name: row.map(|it| it.name.clone()),
                    kind: row.map(|it| it.kind),
                    is_symbol: row.is_some_and(Row::is_symbol),
                    change,
                });
            }
        }
        if !has_judged && self.reasons.is_empty() {
            let name = measure.name();
            self.reasons.push(format!(
                "no {name} was measured on both sides, of the whole or of a region"
            ));
        }
    }

    /// One sentence.
    pub fn verdict(&self) -> String {
        let limits = self
            .limited()
            .map(|(measure, limit)| format!("{}={limit}%", measure.name()));
        let limits = Vec::from_iter(limits).join(",");
        let figures = |list: &[Excess]| units::counted(list.len() as u64, "figure");
        match self.result {
            Outcome::Undecided => {
                format!("{limits} could not be judged: {}", self.reasons.join("; "))
            }
            Outcome::Failed => format!("{limits} failed: {} grew by more", figures(&self.failures)),
            Outcome::Passed if self.excused.is_empty() => format!("{limits} passed"),
            Outcome::Passed => format!(
                "{limits} passed: {} grew by more, but within the noise or the error bars",
                figures(&self.excused)
            ),
        }
    }
}
