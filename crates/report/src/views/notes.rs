//! The sentences around a view's tables.

use std::collections::BTreeSet;
use std::io;

use ergscope_analysis::{
    Added, Analysis, CpuUse, DomainEnergy, Energy, Joules, Method, Row, Run, Trust,
};
use ergscope_symbols::columns::cut_end;

use super::precision::Precision;
use crate::groups::{Groups, letter};
use crate::text::{Page, Style, escape, units};
use crate::uncounted::{NEARLY_ALL, is_partly_known, measured_s};

/// What ran, for how long, with how much energy, and how it ended.
pub(super) fn headline(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let run = &analysis.run;
    if !run.command.is_empty() {
        page.line(
            Style::Strong,
            &cut_end(&escape::command(&run.command), page.width()),
        )?;
    }
    let mut facts = vec![wall_time(run)];
    facts.extend(total_energy(analysis));
    for (count, noun) in [
        (run.ranks, "rank"),
        (
            if run.processes == run.ranks {
                1
            } else {
                run.processes
            },
            "process",
        ),
        (run.threads.unwrap_or(1), "thread"),
    ] {
        facts.extend((count > 1).then(|| units::counted(count, noun)));
    }
    facts.extend(ending(run));
    let ended_well = run.complete && run.exit_code.unwrap_or(0) == 0;
    page.paragraph(
        if ended_well {
            Style::Plain
        } else {
            Style::Alert
        },
        &facts.join(", "),
    )
}

pub(super) fn wall_time(run: &Run) -> String {
    let Some(wall) = run.wall().map(units::seconds) else {
        return "totals without a wall time".to_owned();
    };
    if is_windowed(run) {
        format!(
            "{} measured of {wall} wall time",
            units::seconds(run.measured_s)
        )
    } else {
        format!("{wall} wall time")
    }
}

fn is_windowed(run: &Run) -> bool {
    run.measured_s < run.wall_s * NEARLY_ALL
}

fn total_energy(analysis: &Analysis) -> Option<String> {
    let total_j = analysis.energy.total_j?;
    let total = units::joules(total_j);
    let mean_w = total_j / analysis.run.measured_s;
    Some(if crate::uncounted::is_total_partial(analysis) {
        format!("at least {total}")
    } else if mean_w.is_finite() {
        format!("{total} at {}", units::watts(mean_w))
    } else {
        total.to_string()
    })
}

pub(super) fn ending(run: &Run) -> Option<String> {
    match (run.signal, run.exit_code, run.complete) {
        (Some(signal), ..) => Some(format!("killed by signal {signal}")),
        (None, Some(code), true) => Some(format!("exit status {code}")),
        (None, Some(code), false) => Some(format!("exit status {code}, incomplete")),
        (None, None, false) => Some("incomplete".to_owned()),
        (None, None, true) => None,
    }
}

/// What limits a domain's figure: `from power readings`, `known for 1.20 s of 2.00 s`.
pub(super) fn domain_caveats(domain: &DomainEnergy, run: &Run) -> Vec<String> {
    let mut caveats = Vec::new();
    if domain.joules.is_some() && domain.from_power {
        caveats.push("integrated from power".to_owned());
    }
    if domain.joules.is_some() && is_partly_known(domain, run) {
        let (known, all) = (
            units::seconds(domain.known_s),
            units::seconds(measured_s(domain, run)),
        );
        caveats.push(format!("known for {known} of {all}"));
    }
    caveats
}

/// `8.00 J (3.8%)`: the part of the total that no row explains.
pub(super) fn unattributed(energy: &Energy) -> Option<String> {
    let rest_j = energy.unattributed_j?;
    Some(with_share(units::joules(rest_j), rest_j, energy.total_j?))
}

fn with_share(figure: units::Quantity, part: f64, whole: f64) -> String {
    match units::share(part, whole) {
        Some(share) => format!("{figure} ({share})"),
        None => figure.to_string(),
    }
}

pub(super) fn cpu_use(CpuUse { job_s, others_s }: CpuUse) -> String {
    let others = with_share(units::seconds(others_s), others_s, job_s + others_s);
    format!(
        "{} by this job, {others} by other programs",
        units::seconds(job_s)
    )
}

/// What `--separate` cost.
pub(super) fn added(added: Added) -> String {
    let mut cost = units::seconds(added.seconds).to_string();
    cost.extend(
        added
            .joules
            .map(|joules| format!(" and {}", units::joules(joules))),
    );
    let work = [(added.repeats, "repeat"), (added.pauses, "pause")];
    let work = work.iter().filter(|(count, _)| *count > 0);
    let work: Vec<_> = work
        .map(|&(count, noun)| units::counted(count, noun))
        .collect();
    match work.is_empty() {
        true => format!("added {cost}"),
        false => format!("added {cost} for {}", work.join(" and ")),
    }
}

/// Says so if there are no rows to show.
pub(super) fn nothing_recorded(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    if !analysis.regions.is_empty() {
        return Ok(());
    }
    let finding = match (analysis.run.events, is_windowed(&analysis.run)) {
        (_, true) => "No regions or GPU work lie in the measured part of the run.",
        (0, false) => "No events were recorded.",
        (_, false) => "No regions or GPU work were recorded.",
    };
    let advice = "To see where the time goes, wrap code in ergscope_begin(\"name\") and \
        ergscope_end(\"name\"); `ergscope config --cflags --libs` prints the build flags. \
        CUDA and HIP kernels need no change. Work that goes on after the program ends, as that \
        of a daemon or of `./app &` does, is not measured.";
    let sampled = match (&analysis.sampled, super::samples::alone(analysis)) {
        (None, _) => "",
        (_, None) => " The samples are too few to show: they need more CPU time.",
        (_, Some(_)) => " `--view samples` has the time by function.",
    };
    let text = match analysis.run.metadata.get("ergscope.input") {
        None => format!("{finding}{sampled} {advice}"),
        Some(input) if input != "tables" || is_windowed(&analysis.run) => finding.to_owned(),
        Some(_) => "To see where the joules go, also give a table of name,start_ns,end_ns.".into(),
    };
    page.gap();
    page.paragraph(Style::Plain, &text)
}

/// Explains the `~` before any of these energies.
pub(super) fn legend(energies: impl Iterator<Item = Joules>, page: &mut Page) -> io::Result<()> {
    let (mut estimated, mut shared) = (false, false);
    for energy in energies {
        estimated |= energy.method == Method::Estimated;
        shared |= energy.method == Method::Shared;
    }
    let legend = match (estimated, shared) {
        (false, false) => return Ok(()),
        (true, false) => {
            "~ estimate: too short for the sensor, so a share by time; it can be far off"
        }
        (false, true) => "~ estimate: an equal share of the draw with what ran at the same time",
        (true, true) => {
            "~ estimate: a share of the draw; too short for the sensor, or not running alone"
        }
    };
    page.paragraph(Style::Faint, legend)
}

/// Explains the marks beside the energies of these rows.
pub(super) fn legends<'a>(
    analysis: &Analysis,
    rows: impl Iterator<Item = &'a Row> + Clone,
    page: &mut Page,
) -> io::Result<()> {
    const MAX_LISTED: usize = 2;
    legend(rows.clone().filter_map(|row| row.energy), page)?;
    let groups = Groups::new(analysis);
    let shown: BTreeSet<usize> = rows.filter_map(|row| groups.of(row)).collect();
    let joint = |&index: &usize| {
        let energy = analysis.energy.inseparable[index].energy;
        let margin = units::margin(energy).map(|margin| format!(" {margin}"));
        format!(
            "{} {}{}",
            letter(index),
            units::joules(energy.value),
            margin.unwrap_or_default()
        )
    };
    let mut joints: Vec<_> = shown.iter().take(MAX_LISTED).map(joint).collect();
    joints.extend((shown.len() > MAX_LISTED).then(|| "…".to_owned()));
    match joints.is_empty() {
        true => Ok(()),
        false => page.paragraph(
            Style::Faint,
            &format!("In lockstep, together: {}", joints.join(", ")),
        ),
    }
}

/// What was recorded and lost, and what recording cost.
pub(super) fn trust(analysis: &Analysis) -> String {
    let Trust {
        dropped_events,
        overhead_s,
        ..
    } = analysis.trust;
    let events = units::counted(analysis.run.events, "event");
    let mut text = match dropped_events {
        0 => format!("{events}, none lost"),
        lost => format!("{events}, {} lost", units::count(lost)),
    };
    text.extend(Precision::of(analysis).map(|precision| format!("; {}", precision.in_brief())));
    if let Some(overhead_s) = overhead_s.filter(|_| analysis.run.events > 0) {
        text += &format!("; estimated recorder cost {}", units::seconds(overhead_s));
        if analysis.run.threads != Some(1) {
            text += " of thread time";
        }
        if analysis.gpu.is_some() {
            text += " plus GPU tracing";
        }
    }
    text
}
