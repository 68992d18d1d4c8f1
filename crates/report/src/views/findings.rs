//! The largest measured losses, each with its evidence and where to look.

use std::io;

use ergscope_analysis::{Analysis, Cause};
use ergscope_model::{Warning, code};

use super::{notes, warnings};
use crate::findings::{Look, Told, told};
use crate::sheet::Sheet;
use crate::text::{Page, Style, escape, units};

const IN_SUMMARY: usize = 3;

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    if analysis.findings.is_empty() {
        page.gap();
        let text = "No loss to idle GPUs, launches, small transfers, waiting ranks or a power cap \
                    was measured that is large enough to name.";
        page.paragraph(Style::Plain, text)?;
    }
    for finding in told(analysis) {
        page.gap();
        page.paragraph(Style::Strong, &headline(&finding))?;
        for (heading, text) in [
            ("  Evidence", &*finding.evidence),
            ("  Look at ", &where_to_look(&finding.look)),
            ("  Try     ", finding.advice),
        ] {
            page.entry((Style::Faint, heading), text, usize::MAX)?;
        }
    }
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

/// For the summary.
pub(super) fn in_brief(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let findings = told(analysis);
    let more = findings.len().saturating_sub(IN_SUMMARY);
    for finding in findings.iter().take(IN_SUMMARY) {
        let text = format!("{}; `--view {}`", headline(finding), finding.look.view);
        page.entry((Style::Strong, "Finding "), &text, 2)?;
    }
    match more {
        _ if findings.is_empty() => Ok(()),
        0 => page.line(Style::Faint, "… the evidence in --view findings"),
        _ => page.line(Style::Faint, &format!("… {more} more in --view findings")),
    }
}

/// Whether the summary has a finding that makes the warning needless.
pub(super) fn says_in_brief(warning: &Warning, analysis: &Analysis) -> bool {
    let mut shown = analysis.findings.iter().take(IN_SUMMARY);
    // Heat and tiny functions have the same code.
    let is_of_cap = warning.code == code::THROTTLED && warning.message.starts_with("the power cap");
    is_of_cap && shown.any(|it| matches!(it.cause, Cause::PowerCap { .. }))
}

fn headline(finding: &Told) -> String {
    let mut text = format!("{}: {}", finding.title, units::seconds(finding.time_s));
    text.extend(units::share(finding.share, 1.0).map(|share| format!(" ({share})")));
    text.extend((finding.energy_j).map(|joules| format!(", {}", units::joules(joules))));
    text
}

fn where_to_look(look: &Look) -> String {
    let mut text = format!("`--view {}`", look.view);
    if let Some(path) = look.path {
        let names = Vec::from_iter(path.iter().map(|name| escape::name(name)));
        text += &format!(", at {}", names.join(" > "));
    }
    if let Some((start_s, end_s)) = look.start_s.zip(look.end_s) {
        text += &format!("; the worst stretch is `--since {start_s:.3} --until {end_s:.3}`");
        text.extend(look.device.or(look.domain).map(|on| format!(" on {on}")));
    }
    text
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[
        &[
            "kind", "title", "time_s", "share", "energy_j", "evidence", "advice",
        ],
        &[
            "view", "region", "node", "device", "domain", "rank", "start_s", "end_s",
        ],
    ])?;
    for finding in told(analysis) {
        let look = finding.look;
        sheet.row([
            finding.kind.into(),
            finding.title.as_str().into(),
            finding.time_s.into(),
            finding.share.into(),
            finding.energy_j.into(),
            finding.evidence.as_str().into(),
            finding.advice.into(),
            look.view.into(),
            look.region.into(),
            look.node.into(),
            look.device.into(),
            look.domain.into(),
            look.rank.map(u64::from).into(),
            look.start_s.into(),
            look.end_s.into(),
        ])?;
    }
    Ok(())
}
