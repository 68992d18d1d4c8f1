//! What people are shown of a diff, in the terminal and in Markdown alike.

use super::change::{Change, Verdict};
use super::gate::{Excess, Measure};
use super::rows::{Row, Status};
use super::{Diff, Inputs};
use crate::text::units;

const MAX_ROWS: usize = 10;
/// Changes that are in doubt fill a table up to this many rows.
const MIN_ROWS: usize = 3;

pub const TITLES: [&str; 8] = [
    "Kind",
    "Before",
    "After",
    "Change",
    "",
    "Noise",
    "Of it self",
    "",
];

pub struct Section<'a> {
    pub title: &'static str,
    pub lines: Vec<Line<'a>>,
    pub left_out: usize,
}

pub struct Line<'a> {
    pub name: &'a str,
    pub is_symbol: bool,
    /// Under [`TITLES`].
    pub cells: [String; 8],
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Joules,
    Count,
    Bytes,
}

impl From<Measure> for Unit {
    fn from(measure: Measure) -> Self {
        match measure {
            Measure::Time => Self::Seconds,
            Measure::Energy => Self::Joules,
        }
    }
}

impl Unit {
    /// With its unit padded, so that a column's digits line up.
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::Seconds => format!("{:#}", units::seconds(value)),
            Self::Joules => format!("{:#}", units::joules(value)),
            Self::Bytes => format!("{:#}", units::bytes(value)),
            // A mean over runs.
            Self::Count if value < 100.0 && value.fract() > 0.0 => format!("{value:.1}"),
            Self::Count => units::count(value.round() as u64),
        }
    }

    fn signed(self, change: f64) -> String {
        format!("{}{}", sign(change), self.spell(change.abs()))
    }
}

fn sign(change: f64) -> &'static str {
    match change {
        0.0 => "",
        ..0.0 => "-",
        _ => "+",
    }
}

pub fn percent(percent: f64) -> String {
    match percent.abs() {
        0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        size @ ..99.95 => format!("{}{size:.1}%", sign(percent)),
        size => format!("{}{}%", sign(percent), units::count(size.round() as u64)),
    }
}

pub fn doubt(change: &Change) -> &'static str {
    match change.verdict {
        Some(Verdict::WithinNoise) => "within noise",
        Some(Verdict::WithinErrorBars) => "within error bars",
        Some(Verdict::Estimated) => "estimate",
        _ => "",
    }
}

impl<'a> Line<'a> {
    fn new(name: &'a str, kind: &str, change: &Change, unit: Unit) -> Self {
        let side = |value: Option<f64>| value.map_or("-".into(), |it| unit.spell(it));
        let noise = change
            .noise
            .zip(change.before)
            .map(|(noise, before)| 100.0 * noise / before);
        let noise = noise
            .filter(|it| it.is_normal())
            .map(|it| percent(it).replace('+', "±"));
        Self {
            name,
            is_symbol: false,
            cells: [
                kind.to_owned(),
                side(change.before),
                side(change.after),
                change.change.map(|it| unit.signed(it)).unwrap_or_default(),
                change.percent.map(percent).unwrap_or_default(),
                noise.unwrap_or_default(),
                String::new(),
                doubt(change).to_owned(),
            ],
        }
    }

    fn of_row(row: &'a Row, change: &Change, unit: Unit) -> Self {
        Self {
            is_symbol: row.is_symbol(),
            ..Self::new(&row.name, row.kind, change, unit)
        }
    }

    fn of_time(row: &'a Row) -> Self {
        let mut line = Self::of_row(row, &row.time_s, Unit::Seconds);
        if row.exclusive_s.size() < row.time_s.size() {
            line.cells[6] = Unit::Seconds.signed(row.exclusive_s.change.unwrap_or(0.0));
        }
        line
    }

    /// A row that only one side has.
    fn of_lone(row: &'a Row) -> Self {
        let mut line = Self::of_row(row, &row.time_s, Unit::Seconds);
        line.cells[3..].fill(String::new());
        let side = |change: &Change| change.before.and(change.after).map(|_| change.size());
        let joules = side(&row.energy_j).map(|it| units::joules(it).to_string());
        let visits = side(&row.visits).map(|it| units::counted(it.ceil() as u64, "visit"));
        line.cells[7] = Vec::from_iter(joules.into_iter().chain(visits)).join(", ");
        line
    }

    fn of_excess(excess: &'a Excess, total: &'a str) -> Self {
        let (name, kind) = (excess.name.as_deref(), excess.kind.unwrap_or("total"));
        Self {
            is_symbol: excess.is_symbol,
            ..Self::new(
                name.unwrap_or(total),
                kind,
                &excess.change,
                excess.measure.into(),
            )
        }
    }
}

impl<'a> Section<'a> {
    fn new(
        title: &'static str,
        lines: impl ExactSizeIterator<Item = Line<'a>>,
        most: usize,
    ) -> Self {
        Self {
            title,
            left_out: lines.len().saturating_sub(most),
            lines: lines.take(most).collect(),
        }
    }

    /// The rows in which a figure changed: those that are believed first, and then the largest.
    fn of_changes(
        title: &'static str,
        rows: impl Iterator<Item = &'a Row>,
        figure: fn(&Row) -> &Change,
        line: impl Fn(&'a Row) -> Line<'a>,
    ) -> Self {
        let differs = |row: &&Row| figure(row).verdict.is_some_and(|it| it != Verdict::Same);
        let mut rows = Vec::from_iter(rows.filter(differs));
        rows.sort_by(|a, b| {
            let (a, b) = (figure(a), figure(b));
            (b.is_believed().cmp(&a.is_believed())).then(b.distance().total_cmp(&a.distance()))
        });
        let believed = rows.iter().filter(|row| figure(row).is_believed()).count();
        Self::new(
            title,
            rows.into_iter().map(line),
            believed.clamp(MIN_ROWS, MAX_ROWS),
        )
    }
}

fn total_name(diff: &Diff) -> &'static str {
    match diff.total.of {
        "run" => "Whole run",
        _ => "Outermost regions",
    }
}

/// The totals and the rows. None is empty.
pub fn changes(diff: &Diff) -> Vec<Section<'_>> {
    let totals = [
        ("time", &diff.total.time_s, Unit::Seconds),
        ("energy", &diff.total.energy_j, Unit::Joules),
    ];
    let totals = totals
        .into_iter()
        .filter(|it| it.1.before.or(it.1.after).is_some());
    let totals =
        Vec::from_iter(totals.map(|(name, change, unit)| Line::new(name, "", change, unit)));
    let with = |status| diff.regions.iter().filter(move |row| row.status == status);
    let large =
        |measure: Measure| with(Status::Kept).filter(move |row| row.matters[measure as usize]);
    let of = |title, rows, figure: fn(&Row) -> &Change, unit| {
        Section::of_changes(title, rows, figure, |row| {
            Line::of_row(row, figure(row), unit)
        })
    };
    let lone = |title, status| {
        Section::new(
            title,
            Vec::from_iter(with(status)).into_iter().map(Line::of_lone),
            MAX_ROWS,
        )
    };
    let sampled = diff
        .samples
        .iter()
        .filter(|row| row.matters[Measure::Time as usize]);
    let sampled = sampled.filter(|row| diff.regions.is_empty() || row.exclusive_s.is_believed());
    let mut sections = vec![
        Section::new(total_name(diff), totals.into_iter(), MAX_ROWS),
        Section::of_changes(
            "Time",
            large(Measure::Time),
            |row| &row.time_s,
            Line::of_time,
        ),
        Section::of_changes(
            "Energy",
            large(Measure::Energy),
            |row| &row.energy_j,
            |row| Line::of_row(row, &row.energy_j, Unit::Joules),
        ),
        of("Visits", with(Status::Kept), |row| &row.visits, Unit::Count),
        of("Bytes", with(Status::Kept), |row| &row.bytes, Unit::Bytes),
        Section::of_changes(
            "Sampled self time",
            sampled,
            |row| &row.exclusive_s,
            |row| {
                let mut line = Line::of_row(row, &row.exclusive_s, Unit::Seconds);
                line.cells[0].clear();
                line
            },
        ),
        lone("Appeared", Status::Appeared),
        lone("Vanished", Status::Vanished),
    ];
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// What grew by more than the gate allows.
pub fn excesses(diff: &Diff) -> Option<Section<'_>> {
    let gate = diff.gate.as_ref()?;
    let all = Vec::from_iter(gate.failures.iter().chain(&gate.excused));
    let lines = all
        .into_iter()
        .map(|it| Line::of_excess(it, total_name(diff)));
    Some(Section::new("Above the limit", lines, MAX_ROWS)).filter(|it| !it.lines.is_empty())
}

/// The first input, and how many follow it.
pub fn side(side: &Inputs) -> (&str, String) {
    let more = match side.inputs.len() as u64 {
        0 | 1 => String::new(),
        runs => format!(" and {}", units::counted(runs - 1, "more run")),
    };
    (side.inputs.first().map_or("", String::as_str), more)
}

pub fn legend(diff: &Diff) -> &'static str {
    match diff.runs() {
        ..=2 => {
            "One run a side cannot tell a change from noise; `ergscope run --repeat N` makes more."
        }
        _ => "Means over the runs. Noise is the largest change that their scatter explains.",
    }
}
