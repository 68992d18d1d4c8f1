//! One screen: where the time went, where the joules went, and how far to trust it.

use std::io;

use ergscope_analysis::{Analysis, CpuUse, DomainEnergy, Method, Row, Run};
use ergscope_model::{Scope, code};

use super::{figures, findings, notes, samples, waits, warnings};
use crate::text::{Page, Style, units};

/// A screen of 24 lines, less one for where the run was stored and one for the prompt.
const HEIGHT: usize = 22;
/// A table keeps this many rows however much else there is to say.
const MIN_ROWS: usize = 3;
/// Warnings give way while the tables have fewer rows than this.
const COMFORTABLE_ROWS: usize = 6;
const MAX_DOMAINS: usize = 3;
/// No line holds more marks or metrics.
const MAX_LISTED: usize = 40;

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let (host, gpu) = figures::host_and_gpu(analysis);
    let (lines, warning_count) = divide_screen(analysis, [&host, &gpu], page)?;
    let (host_lines, gpu_lines) = divide_lines(lines, host.len(), gpu.len());
    let (shown_host, shown_gpu) = (choose(&host, host_lines), choose(&gpu, gpu_lines));

    notes::headline(analysis, page)?;
    if let Some(sampled) = samples::alone(analysis) {
        samples::in_brief(sampled, lines, page)?;
    }
    figures::host_table(analysis, &shown_host).write(page)?;
    left_out(host.len() - shown_host.len(), "flat", page)?;
    figures::gpu_table(analysis, &shown_gpu).write(page)?;
    left_out(gpu.len() - shown_gpu.len(), "gpu", page)?;
    footer(analysis, [&shown_host, &shown_gpu], warning_count, page)
}

/// The lines that are left for rows, and the number of warnings that leaves them.
fn divide_screen(
    analysis: &Analysis,
    tables: [&[&Row]; 2],
    page: &Page,
) -> io::Result<(usize, usize)> {
    let gaps_and_titles = 2 * tables.iter().filter(|rows| !rows.is_empty()).count();
    let wanted = analysis
        .regions
        .len()
        .min(COMFORTABLE_ROWS + gaps_and_titles / 2);
    let mut warning_count = warnings::FEW;
    loop {
        let frame = page.height_of(|page| {
            notes::headline(analysis, page)?;
            footer(analysis, tables, warning_count, page)
        })?;
        let lines = HEIGHT.saturating_sub(frame + gaps_and_titles);
        if lines >= wanted || warning_count == 1 {
            return Ok((lines, warning_count));
        }
        warning_count -= 1;
    }
}

/// Half each, and what one table cannot use goes to the other.
fn divide_lines(lines: usize, host_rows: usize, gpu_rows: usize) -> (usize, usize) {
    let host = host_rows.min((lines / 2).max(lines.saturating_sub(gpu_rows)));
    (host, lines - host)
}

/// The rows for `lines` lines, one of which may have to say that there are more.
///
/// They are taken in turn from the tops of the rankings by time and by energy, with and
/// without children, so that neither a chain of wrappers nor a crowd of leaves fills the table.
fn choose<'a>(rows: &[&'a Row], lines: usize) -> Vec<&'a Row> {
    if rows.len() <= lines.max(MIN_ROWS) {
        return rows.to_vec();
    }
    let count = lines.max(MIN_ROWS) - 1;
    let measures: [fn(&Row) -> Option<f64>; 4] = [
        |row| Some(row.exclusive_s),
        |row| Some(row.inclusive_s),
        |row| Some(row.exclusive_energy?.value),
        |row| Some(row.energy?.value),
    ];
    let rankings = measures.map(|measure| {
        let measured = rows.iter().enumerate();
        let mut ranking: Vec<_> = measured
            .filter_map(|(at, row)| Some((at, measure(row)?)))
            .collect();
        ranking.sort_by(|(_, left), (_, right)| right.total_cmp(left));
        ranking
    });
    let mut chosen = Vec::new();
    for place in 0..count {
        for &(index, _) in rankings.iter().filter_map(|ranking| ranking.get(place)) {
            if chosen.len() < count && !chosen.contains(&index) {
                chosen.push(index);
            }
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|index| rows[index]).collect()
}

fn left_out(rows: usize, view: &str, page: &mut Page) -> io::Result<()> {
    if rows == 0 {
        return Ok(());
    }
    let rows = units::count(rows as u64);
    page.line(Style::Faint, &format!("… {rows} more in --view {view}"))
}

fn footer(
    analysis: &Analysis,
    tables: [&[&Row]; 2],
    warning_count: usize,
    page: &mut Page,
) -> io::Result<()> {
    let rows = tables.into_iter().flatten().copied();
    notes::legends(analysis, rows.clone(), page)?;
    if samples::alone(analysis).is_none() {
        notes::nothing_recorded(analysis, page)?;
    }
    page.gap();
    findings::in_brief(analysis, page)?;
    let has_events = analysis.run.events > 0 || analysis.trust.dropped_events > 0;
    for (heading, text, max_lines) in [
        ("Samples ", samples::in_a_line(analysis), 1),
        ("Energy  ", energy(analysis), 3),
        ("Waits   ", waits::greatest(analysis), 2),
        ("GPU comm", waits::kernels(analysis), 1),
        ("Separate", analysis.run.added.map(notes::added), 1),
        ("Marks   ", marks(analysis), 1),
        ("Metrics ", metrics(analysis), 1),
        ("Trust   ", has_events.then(|| notes::trust(analysis)), 2),
    ] {
        if let Some(text) = text {
            page.entry((Style::Strong, heading), &text, max_lines)?;
        }
    }
    // The legend has said this one.
    let has_legend = rows
        .filter_map(|row| row.energy)
        .any(|energy| energy.method == Method::Estimated);
    let mut unsaid = analysis.trust.warnings.clone();
    unsaid.retain(|warning| !(has_legend && warning.code == code::BELOW_RESOLUTION));
    unsaid.retain(|warning| !findings::says_in_brief(warning, analysis));
    warnings::in_brief(&unsaid, warning_count, page)
}

/// The largest of these domains.
fn largest<'a>(domains: impl Iterator<Item = &'a DomainEnergy>, run: &Run) -> Option<String> {
    let mut measured: Vec<_> = domains.filter_map(|it| Some((it, it.joules?))).collect();
    measured.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    // To name one more is as short as to count it.
    let shown = MAX_DOMAINS + usize::from(measured.len() == MAX_DOMAINS + 1);
    let named = measured.iter().take(shown).map(|&(domain, joules)| {
        let figure = format!("{} {}", domain.name, units::joules(joules));
        match notes::domain_caveats(domain, run).join(", ") {
            caveats if caveats.is_empty() => figure,
            caveats => format!("{figure} ({caveats})"),
        }
    });
    let more = Some(measured.len().saturating_sub(shown) as u64).filter(|&more| more > 0);
    list(named.chain(more.map(|more| format!("{} more in --view energy", units::count(more)))))
}

/// The domains that make up the total, and the part that no row explains.
fn energy(analysis: &Analysis) -> Option<String> {
    let (energy, run) = (&analysis.energy, &analysis.run);
    let counted: Vec<_> = energy.counted().collect();
    let mut text = largest(counted.iter().copied(), run)?;
    if let [node] = counted[..]
        && node.scope == Scope::Platform
    {
        let is_inside = |domain: &&DomainEnergy| domain.parent.as_ref() == Some(&node.name);
        let parts = largest(energy.domains.iter().filter(is_inside), run);
        text.extend(parts.map(|parts| format!(", of which {parts}")));
    }
    if let Some(rest) = notes::unattributed(energy).filter(|_| !analysis.regions.is_empty()) {
        text += &format!("; {rest} unattributed");
    }
    text.extend(others_on_the_cpus(analysis).map(|others| format!("; {others}")));
    Some(text)
}

/// Says so if a good part of the CPUs' joules may be other programs'.
fn others_on_the_cpus(analysis: &Analysis) -> Option<String> {
    /// Of the job's own CPU time, and of one core.
    const NOTABLE: f64 = 0.1;
    let CpuUse { job_s, others_s } = analysis.run.cpu?;
    let counts_cpus = analysis
        .energy
        .counted()
        .any(|domain| domain.scope != Scope::Gpu);
    let share = units::share(others_s, job_s + others_s)?;
    (counts_cpus && others_s > NOTABLE * job_s.max(analysis.run.measured_s))
        .then(|| format!("other programs had {share} of the CPU time"))
}

fn marks(analysis: &Analysis) -> Option<String> {
    let marks = analysis.marks.iter();
    list(marks.map(|(name, &count)| format!("{name} ×{}", units::count(count))))
}

fn metrics(analysis: &Analysis) -> Option<String> {
    list(analysis.metrics.iter().map(|(name, metric)| {
        match (units::number(metric.min), units::number(metric.max)) {
            (min, max) if min == max => format!("{name} {min}"),
            (min, max) => format!("{name} {min} to {max}"),
        }
    }))
}

fn list(items: impl Iterator<Item = String>) -> Option<String> {
    let items: Vec<String> = items.take(MAX_LISTED).collect();
    (!items.is_empty()).then(|| items.join(", "))
}
