//! CPU time and joules by function: flat, with their callers, by region and as a tree.

mod tree;

use std::io;

use ergscope_analysis::{Analysis, Function, Sampled, Share, StackRow};
use ergscope_symbols::{Name, Origin, shorten};

use super::figures::{joules_cell, time_cell};
use super::{notes, warnings};
use crate::sheet::Sheet;
use crate::text::{Column, Label, Page, Style, Table, units};

/// How a function's joules are found.
pub(crate) const ENERGY_METHOD: &str = "sampled";

const LEGEND: &str =
    "~ estimate: the power of CPUs and memory at each sample, shared among the running threads";

/// The text shows the functions that have this share of the samples.
const SMALLEST_FUNCTION: f64 = 0.002;
const WITH_CALLERS: usize = 5;
const LISTED_BELOW: usize = 4;
const MAX_REGIONS: usize = 20;

/// The summary names no function on fewer samples than this.
const TOO_FEW: u64 = 10;
const IN_A_LINE: usize = 4;
const WIDTH_IN_A_LINE: usize = 28;

/// A row of a table whose rows lie under one another.
struct Line<'a> {
    label: Label<'a>,
    seconds: f64,
    own_s: Option<f64>,
    joules: Option<f64>,
}

fn estimate(joules: Option<f64>) -> Option<String> {
    Some(format!("~{}", joules_cell(joules?)?))
}

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    page.gap();
    match &analysis.sampled {
        None => page.paragraph(
            Style::Plain,
            "No call stacks were sampled; `ergscope run` does that unless --sample-hz is 0.",
        )?,
        Some(sampled) if sampled.all.samples == 0 => {
            let text = format!(
                "No sample fell in the measured part of the run, at {}. Only time on a CPU is sampled; raise --sample-hz for a short program.",
                sampled.method
            );
            page.paragraph(Style::Plain, &text)?;
        }
        Some(sampled) => tables(sampled, page)?,
    }
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

fn tables(sampled: &Sampled, page: &mut Page) -> io::Result<()> {
    let is_notable = |it: &Function| it.own.seconds >= SMALLEST_FUNCTION * sampled.all.seconds;
    let count = sampled.functions.partition_point(is_notable).max(1);
    flat(sampled, count, "--csv", page)?;
    for (title, lines) in [
        ("Function, and its callers", callers(sampled)),
        ("Region, and what ran in it", regions(sampled)),
        ("Call tree", tree::lines(sampled)),
    ] {
        let columns = vec![
            Column::new("CPU time", |it: &Line| time_cell(it.seconds)),
            Column::new("Of CPU", |it: &Line| {
                units::share(it.seconds, sampled.all.seconds)
            }),
            Column::new("Self", |it: &Line| time_cell(it.own_s?)).optional(1),
            Column::new("Energy", |it: &Line| estimate(it.joules)),
        ];
        let label: for<'l> fn(&'l Line) -> Label<'l> = |line| line.label;
        let rows = &lines;
        Table {
            title,
            rows,
            label,
            columns,
        }
        .write(page)?;
    }
    legend(sampled, page)?;
    page.gap();
    let text = format!("{}; {}", trust(sampled), sampled.method);
    page.entry((Style::Strong, "Samples "), &text, usize::MAX)?;
    if let Some((joules, rest_j)) = sampled.all.joules().zip(sampled.unsampled_j) {
        let (joules, rest) = (units::joules(joules), units::joules(rest_j));
        let text = format!("CPUs and memory drew {joules} for these samples, and {rest} besides");
        page.entry((Style::Strong, "Energy  "), &text, usize::MAX)?;
    }
    Ok(())
}

/// The first `count` functions, and where the others are.
fn flat(sampled: &Sampled, count: usize, elsewhere: &str, page: &mut Page) -> io::Result<()> {
    let running = sampled.functions.partition_point(|it| it.own.samples > 0);
    let rows = &sampled.functions[..count.min(running)];
    let columns = vec![
        Column::new("Self", |it: &Function| time_cell(it.own.seconds)),
        Column::new("Of CPU", |it: &Function| {
            units::share(it.own.seconds, sampled.all.seconds)
        }),
        Column::new("Energy", |it: &Function| estimate(it.own_joules())),
        Column::new("With calls", |it: &Function| time_cell(it.total.seconds)).optional(3),
        Column::new("Energy", |it: &Function| estimate(it.total.joules())).optional(1),
        Column::new("In", |it: &Function| Some(origin(it)))
            .left_aligned()
            .optional(2),
    ];
    let label: fn(&Function) -> Label<'_> = |it| Label::symbol(&it.name);
    Table {
        title: "Function",
        rows,
        label,
        columns,
    }
    .write(page)?;
    match (running - rows.len()) as u64 {
        0 => Ok(()),
        more => page.line(
            Style::Faint,
            &format!("… {} more in {elsewhere}", units::count(more)),
        ),
    }
}

/// The name of its source file, or else of its module.
fn origin(function: &Function) -> String {
    let file = function
        .file
        .as_deref()
        .and_then(|it| it.rsplit('/').next());
    let origin = file.or(function.module.as_deref());
    origin.map(Label::plain).unwrap_or_default()
}

fn line<'a>(label: Label<'a>, share: &Share) -> Line<'a> {
    Line {
        label,
        seconds: share.seconds,
        own_s: None,
        joules: share.joules(),
    }
}

fn label(sampled: &Sampled, function: usize) -> Label<'_> {
    Label::symbol(&sampled.functions[function].name)
}

fn callers(sampled: &Sampled) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let top = sampled.functions.iter().take(WITH_CALLERS);
    for function in top.filter(|it| it.own.samples > 0 && !it.callers.is_empty()) {
        let callers = function.callers.iter().take(LISTED_BELOW);
        let callers =
            callers.map(|&(caller, seconds)| (label(sampled, caller).at_depth(1), seconds));
        let rows = [(Label::symbol(&function.name), function.total.seconds)];
        lines.extend(
            rows.into_iter()
                .chain(callers)
                .map(|(label, seconds)| Line {
                    seconds,
                    ..line(label, &Share::default())
                }),
        );
    }
    lines
}

fn regions(sampled: &Sampled) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let has_regions = sampled.regions.iter().any(|it| !it.path.is_empty());
    for region in sampled
        .regions
        .iter()
        .take(MAX_REGIONS)
        .filter(|_| has_regions)
    {
        let name = region
            .path
            .last()
            .map_or("(outside regions)", String::as_str);
        lines.push(line(Label::symbol(name), &region.all));
        let functions = region.functions.iter().take(LISTED_BELOW);
        lines.extend(functions.map(|(it, share)| line(label(sampled, *it).at_depth(1), share)));
    }
    lines
}

/// The paths that have this share of the samples.
pub(crate) fn notable_paths(sampled: &Sampled, share: f64) -> impl Iterator<Item = &StackRow> {
    (sampled.tree.iter()).filter(move |row| row.total.seconds >= share * sampled.all.seconds)
}

fn legend(sampled: &Sampled, page: &mut Page) -> io::Result<()> {
    match sampled.functions.iter().any(|it| it.own_joules().is_some()) {
        true => page.paragraph(Style::Faint, LEGEND),
        false => Ok(()),
    }
}

/// How many samples there are, and what became of the others.
fn trust(sampled: &Sampled) -> String {
    let Share {
        samples, seconds, ..
    } = sampled.all;
    let mut text = format!(
        "{} in {} of CPU time, ",
        units::count(samples),
        units::seconds(seconds)
    );
    text += &match sampled.lost {
        0 => "none lost".to_owned(),
        lost => format!("{} lost", units::count(lost)),
    };
    for (count, fate) in [
        (sampled.cut, "lack their outer frames"),
        (sampled.searched, "have a guessed caller"),
    ] {
        let share = units::share(count as f64, samples as f64).filter(|_| count > 0);
        text.extend(share.map(|share| format!("; {share} {fate}")));
    }
    text
}

fn enough(analysis: &Analysis) -> Option<&Sampled> {
    analysis
        .sampled
        .as_ref()
        .filter(|it| it.all.samples >= TOO_FEW)
}

/// The samples, if they are all that the summary has to show.
pub(super) fn alone(analysis: &Analysis) -> Option<&Sampled> {
    enough(analysis).filter(|_| analysis.regions.is_empty())
}

/// The summary's table, in about `lines` lines.
pub(super) fn in_brief(sampled: &Sampled, lines: usize, page: &mut Page) -> io::Result<()> {
    const FEWEST: usize = 3;
    let around = 3 + page.height_of(|page| legend(sampled, page))?;
    flat(
        sampled,
        lines.saturating_sub(around).max(FEWEST),
        "--view samples",
        page,
    )?;
    legend(sampled, page)
}

/// The summary's line: the top functions, unless its table has them.
pub(super) fn in_a_line(analysis: &Analysis) -> Option<String> {
    let sampled = enough(analysis)?;
    if alone(analysis).is_some() {
        return Some(trust(sampled));
    }
    let top = sampled
        .functions
        .iter()
        .take(IN_A_LINE)
        .filter(|it| it.own.samples > 0);
    let names = top.clone().map(|it| Name {
        text: &it.name,
        origin: Origin::Compiler,
        width: WIDTH_IN_A_LINE,
    });
    let named = shorten(&Vec::from_iter(names)).into_iter().zip(top);
    let parts = named.filter_map(|(name, it)| {
        Some(format!(
            "{name} {}",
            units::share(it.own.seconds, sampled.all.seconds)?
        ))
    });
    Some(Vec::from_iter(parts).join(", "))
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[
        &[
            "function",
            "module",
            "file",
            "inlined",
            "self_samples",
            "total_samples",
        ],
        &[
            "self_s",
            "total_s",
            "energy_j",
            "exclusive_energy_j",
            "energy_method",
        ],
    ])?;
    let mut functions = analysis.sampled.iter().flat_map(|it| &it.functions);
    functions.try_for_each(|it| {
        sheet.row([
            it.name.as_str().into(),
            it.module.as_deref().into(),
            it.file.as_deref().into(),
            it.is_inlined.into(),
            it.own.samples.into(),
            it.total.samples.into(),
            it.own.seconds.into(),
            it.total.seconds.into(),
            it.total.joules().into(),
            it.own_joules().into(),
            (it.total.joules().or(it.own_joules()).map(|_| ENERGY_METHOD)).into(),
        ])
    })
}
