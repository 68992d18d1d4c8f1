//! Programs and job scripts that were written for Score-P.

mod amd;
mod commands;
mod metrics;
mod programs;

use crate::site::Site;
use crate::support::Report;

/// A site whose folder holds the test programs.
fn site() -> Site {
    let site = Site::new();
    site.shell(r#"cp "$PROGRAMS"/scorep/* ."#);
    site
}

#[track_caller]
fn report(site: &Site, input: &str) -> Report {
    Report(site.report(input))
}

/// A metric's times and values, as `otf2-print` shows them.
fn values(printed: &str, metric: &str) -> Vec<(u64, f64)> {
    let parse = |line: &str| {
        let (_, member) = line.split_once(&format!("(\"{metric}\" <"))?;
        let value = member.rsplit("; ").next()?.trim_end_matches([')', ' ']);
        Some((
            line.split_whitespace().nth(2)?.parse().ok()?,
            value.parse().ok()?,
        ))
    };
    printed
        .lines()
        .filter(|it| it.starts_with("METRIC "))
        .filter_map(parse)
        .collect()
}

/// How often `otf2-print` shows a region being entered.
fn entries(printed: &str, region: &str) -> usize {
    let is_entry =
        |line: &&str| line.starts_with("ENTER ") && line.contains(&format!("Region: \"{region}"));
    printed.lines().filter(is_entry).count()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
