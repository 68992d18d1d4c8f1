//! The lines and instructions on which samples fell.

mod export;
mod outline;

use std::cmp::Reverse;
use std::io;

use ergscope_analysis::{Analysis, HotCode, HotInstruction, HotSpots, Joules, Weight};
use ergscope_symbols::columns::{cut_end, cut_middle, width};
use ergscope_symbols::{Name, Origin, demangle, shorten};

pub(crate) use export::csv;

use super::figures::{energy_cell, joules_cell, time_cell};
use super::{notes, warnings};
use crate::text::{Column, Label, Page, Style, Table, escape, units};
use outline::Entry;

const MAX_KERNELS: usize = 10;
const MAX_FUNCTIONS: usize = 10;
/// Past the hottest, a kernel, function or line with less of the samples is left out.
const LEAST_SHARE: f64 = 0.01;
const MAX_INSTRUCTIONS: usize = 8;
/// What the figures beside a label take up, with the longest stall that is shown whole.
const FIGURES_WIDTH: usize = 50;
/// An instruction's text says nothing if it is cut, so its other figures give way.
const SHARE_AND_STALL_WIDTH: usize = 32;

#[derive(Clone, Copy)]
enum Rows {
    Lines,
    Instructions,
}

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    match &analysis.source {
        Some(spots) => {
            list(&spots.kernels, true, page)?;
            list(&spots.functions, false, page)?;
            remarks(spots, page)?;
        }
        None => {
            page.gap();
            page.paragraph(
                Style::Plain,
                "No samples were taken. `ergscope run --pc-sampling` takes them on GPUs, and \
                 --sample-hz sets how many are taken on the CPU.",
            )?;
        }
    }
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

fn list(all: &[HotCode], on_gpu: bool, page: &mut Page) -> io::Result<()> {
    let (noun, most) = match on_gpu {
        true => ("kernel", MAX_KERNELS),
        false => ("function", MAX_FUNCTIONS),
    };
    let mut together = Weight::default();
    all.iter().for_each(|code| together.add(&code.weight));
    let is_hot = |code: &&HotCode| code.weight.share_of(&together) >= LEAST_SHARE;
    let hot = all.iter().take_while(is_hot).count();
    let (shown, rest) = all.split_at(hot.clamp(1, most).min(all.len()));
    let symbols: Vec<&str> = shown.iter().map(|code| code.name.as_str()).collect();
    let whole = demangle(&symbols);
    let whole: Vec<_> = whole.iter().map(|name| escape::name(name)).collect();
    let names = whole.iter().map(|text| Name {
        text,
        // Words in brackets are ours, and no list of parameters.
        origin: match text.starts_with("(unknown") {
            true => Origin::User,
            false => Origin::Compiler,
        },
        width: page.width() / 2,
    });
    for (code, name) in shown.iter().zip(shorten(&names.collect::<Vec<_>>())) {
        page.gap();
        let heading = match (code.name.starts_with("(unknown"), on_gpu) {
            (true, _) => format!("{name}:"),
            (false, true) => format!("Kernel {name}:"),
            (false, false) => format!("Function {name}:"),
        };
        page.entry((Style::Strong, &heading), &totals(code), usize::MAX)?;
        let room = (page.width().saturating_sub(FIGURES_WIDTH)).max(page.width() / 2);
        let lines = outline::of(code, room);
        table(Rows::Lines, &lines, code, room, page)?;
        if on_gpu || lines.is_empty() {
            let room = room.max(page.width().saturating_sub(SHARE_AND_STALL_WIDTH));
            table(
                Rows::Instructions,
                &instructions(code, room),
                code,
                room,
                page,
            )?;
        }
    }
    if !rest.is_empty() {
        let samples = rest.iter().map(|code| code.weight.samples);
        let samples = units::counted(samples.fold(0, u64::saturating_add), "sample");
        let more = units::counted(rest.len() as u64, &format!("more {noun}"));
        page.gap();
        let text = format!("{more} with {samples}; --csv and --json list all.");
        page.paragraph(Style::Faint, &text)?;
    }
    Ok(())
}

fn totals(code: &HotCode) -> String {
    let Weight {
        samples,
        seconds,
        joules,
        ..
    } = code.weight;
    let mut parts = vec![units::counted(samples, "sample")];
    parts.extend(seconds.map(|seconds| units::seconds(seconds).to_string()));
    parts.extend(joules.map(|joules| {
        let margin = code.energy.and_then(units::margin).unwrap_or_default();
        format!("{} {margin}", units::joules(joules))
    }));
    parts.join(", ").trim_end().to_owned()
}

fn table(
    kind: Rows,
    rows: &[Entry],
    code: &HotCode,
    room: usize,
    page: &mut Page,
) -> io::Result<()> {
    let share = |row: &Entry| units::share(row.weight.share_of(&code.weight), 1.0);
    let energy = |row: &Entry| {
        let value = row.weight.joules?;
        match code.energy {
            Some(kernel) => energy_cell(Some(Joules { value, ..kernel })),
            None => joules_cell(value),
        }
    };
    let energy = Column::new("Energy", energy);
    let (title, energy) = match kind {
        Rows::Lines => ("Line", energy),
        Rows::Instructions => ("Instruction", energy.optional(0)),
    };
    let stall_width = (page.width() / 5 - 2).min(32);
    let samples = |row: &Entry| Some(units::count(row.weight.samples));
    let table = Table {
        title,
        rows,
        label: |row| Label::text(&row.label).at_depth(row.depth),
        columns: vec![
            Column::new("Samples", samples).optional(1),
            Column::new("Share", share),
            Column::new("Time", |row: &Entry| time_cell(row.weight.seconds?)).optional(3),
            energy,
            Column::new("Main stall", |row: &Entry| stall(&row.weight, stall_width))
                .left_aligned()
                .optional(2),
        ],
    };
    table.write_with_names_of(room, page)
}

fn stall(weight: &Weight, room: usize) -> Option<String> {
    let stalls = weight.stalls.iter();
    let (reason, &samples) = stalls.min_by_key(|&(_, samples)| Reverse(samples))?;
    let percent = 100.0 * samples as f64 / weight.samples as f64;
    let reason = cut_middle(&escape::name(reason), room);
    Some(format!("{percent:3.0}% {reason}"))
}

/// Each as `+0x1a0 app.cu:12  FFMA R0, R2, R2, 1.5`.
fn instructions(code: &HotCode, room: usize) -> Vec<Entry> {
    let lines = code.lines.iter();
    let all = lines.flat_map(|line| line.instructions.iter().map(move |it| (line, it)));
    let mut all: Vec<(_, &HotInstruction)> = all.collect();
    all.sort_by_key(|(_, instruction)| Reverse(instruction.weight.rank()));
    all.truncate(MAX_INSTRUCTIONS);
    let places = all.iter().map(|(line, instruction)| {
        let sign = if instruction.symbol.is_some() {
            "+"
        } else {
            ""
        };
        let offset = format!("{sign}{:#x}", instruction.offset);
        let real = line.frames.last().map(|real| &*real.frame.function);
        let is_elsewhere = (instruction.symbol.as_deref()).is_some_and(|it| it != code.name);
        let other = real.filter(|&real| is_elsewhere && real != code.name);
        let function = other.map_or(String::new(), |name| outline::short(name, room / 3));
        let line = line.frames.first().and_then(outline::file_and_line);
        format!("{function}{offset} {}", line.unwrap_or_default())
    });
    let places: Vec<_> = places.collect();
    let widest = places.iter().map(|place| width(place.trim_end())).max();
    let entries = all.iter().zip(&places).map(|((_, instruction), place)| {
        let place = place.trim_end();
        let gap = " ".repeat(widest.unwrap_or(0) - width(place) + 2);
        let text = escape::visible(instruction.text.as_deref().unwrap_or_default());
        Entry {
            label: cut_end(format!("{place}{gap}{text}").trim_end(), room),
            depth: 0,
            weight: instruction.weight.clone(),
        }
    });
    entries.collect()
}

fn remarks(spots: &HotSpots, page: &mut Page) -> io::Result<()> {
    let all = || spots.kernels.iter().chain(&spots.functions);
    let mut remarks = Vec::new();
    if all().any(|code| code.weight.joules.is_some()) {
        let text = "A line's energy is apportioned by samples: it is that share of its kernel's or \
                    function's joules, and was not measured by itself.";
        remarks.push((Style::Faint, text.to_owned()));
    }
    if all()
        .flat_map(|code| &code.lines)
        .any(|line| line.frames.len() > 1)
    {
        let text = "An indented line was inlined into the one above, whose figures include it.";
        remarks.push((Style::Faint, text.to_owned()));
    }
    let mut hottest = spots
        .kernels
        .first()
        .into_iter()
        .chain(spots.functions.first());
    if hottest.any(|code| !outline::has_lines(code)) {
        let text = "Code has lines if it is compiled with -g, or by nvcc with -lineinfo.";
        remarks.push((Style::Faint, text.to_owned()));
    }
    if spots.dropped_samples > 0 {
        let kept = spots.kernels.iter().map(|it| it.weight.samples as f64);
        let dropped = spots.dropped_samples as f64;
        let text = format!(
            "The GPU's sampler dropped {} ({}).",
            units::counted(spots.dropped_samples, "sample"),
            units::share(dropped, dropped + kept.sum::<f64>()).unwrap_or_default(),
        );
        remarks.push((Style::Alert, text));
    }
    if spots.unplaced_samples > 0 {
        let text = format!(
            "Left out for an unknown launch, which may have been in this region: {}.",
            units::counted(spots.unplaced_samples, "GPU sample"),
        );
        remarks.push((Style::Alert, text));
    }
    page.gap();
    (remarks.iter()).try_for_each(|(style, text)| page.paragraph(*style, text))
}
