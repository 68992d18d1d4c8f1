//! The runs of one side, and what is wrong with them.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_analysis::Analysis;
use ergscope_model::{Warning, code};

use super::metadata::Metadata;
use super::rows::MEASURES;
use super::series::{Columns, Figure, Level, Series};
use super::{Inputs, Side};
use crate::spelling::Spelling;
use crate::uncounted::is_total_partial;

#[derive(Default)]
pub struct Runs {
    sound: Sums,
    /// They count only on a side that has no others.
    faulty: Sums,
    /// Why each of those is faulty.
    pub faults: Vec<String>,
}

#[derive(Default)]
pub struct Sums {
    inputs: Vec<String>,
    pub whole: Whole,
    pub rows: Columns<MEASURES>,
    pub frames: Columns<1>,
    pub metadata: Metadata,
    pub has_joules: bool,
    pub is_sampled: bool,
    /// Why some run's energy cannot be compared.
    pub energy_fault: Option<String>,
    /// For each run, the kinds of hardware that its total counts.
    scopes: BTreeSet<BTreeSet<&'static str>>,
    /// By code: the first.
    warnings: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Whole {
    pub wall_s: Series,
    /// That of all ranks together.
    pub rank_s: Series,
    pub total_j: Series,
    /// Of the outermost regions together.
    pub outer_s: Series,
    pub outer_j: Series,
}

impl Runs {
    /// Adds all of a run but its rows, and gives the sums that are to have those.
    pub fn admit(&mut self, paths: &[String], analysis: &Analysis) -> &mut Sums {
        let input = paths.join(" ");
        let sums = match fault(analysis) {
            Some(fault) => {
                self.faults.push(format!("{input:?} {fault}"));
                &mut self.faulty
            }
            None => &mut self.sound,
        };
        sums.add(input, analysis);
        sums.metadata.add(paths, analysis);
        sums
    }

    pub fn counted(&self) -> &Sums {
        match self.sound.inputs.is_empty() {
            true => &self.faulty,
            false => &self.sound,
        }
    }

    pub(super) fn inputs(&self) -> Inputs {
        let left_out = self
            .faulty
            .inputs
            .iter()
            .filter(|_| !self.sound.inputs.is_empty());
        Inputs {
            inputs: self.counted().inputs.clone(),
            left_out: left_out.cloned().collect(),
        }
    }
}

/// Why its figures are not those of the program's whole work.
fn fault(analysis: &Analysis) -> Option<String> {
    let run = &analysis.run;
    let warns = |code| analysis.trust.warnings.iter().any(|it| it.code == code);
    Some(match (run.signal, run.exit_code) {
        (Some(signal), _) => format!("was killed by signal {signal}"),
        (_, Some(status)) if status != 0 => format!("ended with status {status}"),
        _ if !run.complete => "is incomplete".into(),
        _ if warns(code::DAMAGED_INPUT) => "is damaged".into(),
        _ if analysis.trust.dropped_events > 0 => "lost events".into(),
        _ if warns(code::SERIALISED) => "ran its kernels one at a time, to count in them".into(),
        _ if run.timed(run.measured_s) == Some(0.0) => "has no measured time".into(),
        _ => return None,
    })
}

impl Sums {
    fn add(&mut self, input: String, analysis: &Analysis) {
        self.whole.add(analysis);
        self.is_sampled |= analysis.sampled.is_some();
        let has_rows = analysis.regions.iter().any(|row| row.energy.is_some());
        let has_joules = analysis.energy.total_j.is_some() || has_rows;
        self.has_joules |= has_joules;
        if !has_joules {
            self.energy_fault = Some(format!(
                "{input:?} has no energy; see `ergscope doctor`, or give a log with --sensor"
            ));
        } else if is_total_partial(analysis) {
            self.energy_fault = Some(format!(
                "{input:?} has its energy for only part of its time"
            ));
        }
        let scopes = analysis.energy.counted().map(|it| it.scope.spelling());
        let scopes = BTreeSet::from_iter(scopes);
        self.scopes.extend(Some(scopes).filter(|it| !it.is_empty()));
        for Warning { code, message } in &analysis.trust.warnings {
            self.warnings
                .entry(code.clone())
                .or_insert_with(|| message.clone());
        }
        self.inputs.push(input);
    }

    pub fn level(&self, series: &Series) -> Option<Level> {
        series.level(self.inputs.len() as u32)
    }
}

impl Whole {
    fn add(&mut self, analysis: &Analysis) {
        let run = &analysis.run;
        let wall_s = run.timed(run.measured_s);
        self.wall_s.add(wall_s.map(Figure::exact));
        self.rank_s
            .add(wall_s.map(|it| Figure::exact(it * run.ranks as f64)));
        self.total_j.add(total_energy(analysis));

        let outer = analysis
            .tree
            .iter()
            .filter(|it| it.depth == 0)
            .map(|it| &it.row);
        // The GPU works beside the host, so its time counts only where it is all there is.
        let has_host = outer.clone().any(|row| !row.kind.runs_on_device());
        let timed = outer
            .clone()
            .filter(|row| row.kind.runs_on_device() != has_host);
        self.outer_s.add(
            timed
                .map(|row| Figure::exact(row.inclusive_s))
                .reduce(Figure::plus),
        );
        self.outer_j.add(
            outer
                .filter_map(|row| row.energy)
                .map(Figure::from)
                .reduce(Figure::plus),
        );
    }
}

/// Its error bars are what each domain draws in one period of its sensor.
fn total_energy(analysis: &Analysis) -> Option<Figure> {
    let total_j = analysis
        .energy
        .total_j
        .filter(|_| !is_total_partial(analysis))?;
    let ticks_j = analysis
        .energy
        .counted()
        .filter_map(|domain| Some(domain.joules? * (domain.period_s? / domain.known_s).min(1.0)));
    Some(Figure {
        bars: [ticks_j.fold(0.0, |sum, joules| sum + joules); 2],
        ..Figure::exact(total_j)
    })
}

/// Says so if the runs' totals are of different kinds of hardware.
pub fn unlike_sensors(sides: &[Runs; 2]) -> Option<String> {
    let all = BTreeSet::from_iter(sides.iter().flat_map(|side| &side.counted().scopes));
    let spelt = all
        .iter()
        .map(|scopes| Vec::from_iter(scopes.iter().copied()).join(" + "));
    (all.len() > 1).then(|| {
        format!(
            "the runs' joules are of different hardware ({}); choose the same with `run --sensors`",
            Vec::from_iter(spelt).join("; ")
        )
    })
}

pub fn warnings(sides: &[Runs; 2]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (side, runs) in [Side::Before, Side::After].into_iter().zip(sides) {
        let effect = match runs.sound.inputs.is_empty() {
            true => "so its figures may mislead",
            false => "and is left out",
        };
        let faults = runs
            .faults
            .iter()
            .map(|fault| format!("{}: {fault}, {effect}", side.name()));
        warnings.extend(faults.map(|message| Warning::new(code::INCOMPLETE, message)));
    }
    warnings.extend(unlike_sensors(sides).map(|message| Warning::new(code::MIXED_RUNS, message)));
    let [before, after] = sides.each_ref().map(|side| &side.counted().warnings);
    for code in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let message = match (before.get(code), after.get(code)) {
            (Some(was), Some(is)) if was == is => format!("before and after: {is}"),
            (Some(_), Some(message)) => format!("after, and likewise before: {message}"),
            (Some(message), None) => format!("before: {message}"),
            (None, Some(message)) => format!("after: {message}"),
            (None, None) => continue,
        };
        warnings.push(Warning::new(code, message));
    }
    warnings
}
