//! Reads the percentages of the gate as people type them.

use anyhow::{Context, Result, bail, ensure};
use ergscope_report::Limits;

use crate::settings;

const CURE: &str = "give --fail-above time=5%, energy=5% or time=5%,energy=5%";

/// Each text holds some of the limits.
pub fn read(texts: &[String]) -> Result<Limits> {
    let mut limits = Limits::default();
    for text in texts {
        // Parting at the sign keeps a decimal comma whole.
        let terms = text
            .split_inclusive('%')
            .map(|it| it.trim_matches([',', ';', ' ', '\r', '\n']));
        let terms = Vec::from_iter(terms.filter(|term| !term.is_empty()));
        ensure!(!terms.is_empty(), "--fail-above has no limit; {CURE}");
        for term in terms {
            add(term, &mut limits)
                .with_context(|| format!("cannot use {term:?} for --fail-above"))?;
        }
    }
    Ok(limits)
}

fn add(term: &str, limits: &mut Limits) -> Result<()> {
    let (measure, amount) = term.split_once(['=', ':']).context(CURE)?;
    let limit = match &*measure.trim().to_lowercase() {
        "time" => &mut limits.time_percent,
        "energy" => &mut limits.energy_percent,
        other => bail!("{other:?} is neither time nor energy; {CURE}"),
    };
    ensure!(limit.is_none(), "{} has a limit already", measure.trim());
    *limit = Some(percent(amount)?);
    Ok(())
}

fn percent(text: &str) -> Result<f64> {
    // 0.05 could be a fraction or a percentage.
    let digits = text
        .trim()
        .strip_suffix('%')
        .filter(|digits| !digits.contains('='));
    let digits = digits
        .context("write each number with its %, such as 5%")?
        .trim();
    ensure!(!digits.starts_with('-'), "it cannot be negative");
    let percent = settings::number(digits)?;
    ensure!(percent.is_finite(), "{digits} is not a number");
    Ok(percent)
}

/// From 0 to 1.
pub fn share(text: &str) -> Result<f64> {
    let percent = percent(text)?;
    ensure!(percent <= 100.0, "give at most 100%");
    Ok(percent / 100.0)
}
