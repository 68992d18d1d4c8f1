//! Reads values as people type them, and writes them back in one spelling.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

/// Nanoseconds in each unit, largest first. The first spelling is the one shown.
const TIME_UNITS: &[(&[&str], u64)] = &[
    (&["h", "hr", "hrs", "hour", "hours"], 3_600_000_000_000),
    (&["min", "m", "mins", "minute", "minutes"], 60_000_000_000),
    (&["s", "sec", "secs", "second", "seconds"], 1_000_000_000),
    (&["ms", "msec", "millisecond", "milliseconds"], 1_000_000),
    // The micro sign and the Greek letter look alike and are both typed.
    (
        &[
            "us",
            "\u{b5}s",
            "\u{3bc}s",
            "usec",
            "microsecond",
            "microseconds",
        ],
        1_000,
    ),
    (&["ns", "nsec", "nanosecond", "nanoseconds"], 1),
];

/// Bytes in each unit, likewise.
const SIZE_UNITS: &[(&[&str], u64)] = &[
    (&["TiB", "t", "ti"], 1 << 40),
    (&["TB"], 1_000_000_000_000),
    (&["GiB", "g", "gi"], 1 << 30),
    (&["GB"], 1_000_000_000),
    (&["MiB", "m", "mi"], 1 << 20),
    (&["MB"], 1_000_000),
    (&["KiB", "k", "ki"], 1 << 10),
    (&["kB"], 1_000),
    (&["B", "", "byte", "bytes"], 1),
];

/// What a duration without a unit means.
#[derive(Clone, Copy, PartialEq)]
pub enum BareNumber {
    /// As for `sleep` and `timeout`.
    Seconds,
    /// Seconds and milliseconds are equally likely to be meant.
    Refused,
}

/// Drops the blanks, carriage return and quotes that files of variables leave on a value.
pub fn unwrap_variable(value: &str) -> &str {
    let value = value.trim();
    ['"', '\'']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(value)
}

/// Expands a leading `~`, which no shell has done in a file or after `--flag=`.
pub fn expand_tilde(text: &OsStr) -> PathBuf {
    match (Path::new(text).strip_prefix("~"), std::env::var_os("HOME")) {
        (Ok(rest), Some(home)) if !home.is_empty() => Path::new(&home).join(rest),
        _ => text.into(),
    }
}

pub fn path(text: &OsStr) -> Result<PathBuf> {
    ensure!(!text.is_empty(), "give the path of a folder");
    Ok(expand_tilde(text))
}

/// Reads `a,b`, `a; b` or `["a", "b"]`.
pub fn list(text: &OsStr) -> Result<Vec<String>> {
    let text = text.to_string_lossy();
    let items = text.trim().trim_start_matches('[').trim_end_matches(']');
    let items = items.split([',', ';']).map(unwrap_variable);
    let names = Vec::from_iter(items.filter(|name| !name.is_empty()).map(str::to_owned));
    ensure!(!names.is_empty(), "give names with commas between them");
    Ok(names)
}

/// A regular expression.
pub fn pattern(text: &OsStr) -> Result<String> {
    let text = text.to_string_lossy().into_owned();
    regex_lite::Regex::new(&text).map_err(|cause| {
        anyhow!("{cause}; give a regular expression, with a backslash before a literal bracket")
    })?;
    Ok(text)
}

/// A whole number above zero.
pub fn count(text: &OsStr) -> Result<u64> {
    let count = word(text).replace('_', "").parse().ok();
    let count = count.filter(|&count| count > 0);
    count.context("give a whole number above zero, such as 4096")
}

pub fn switch(text: &OsStr) -> Result<bool> {
    match word(text).as_str() {
        "on" | "true" | "yes" | "y" | "1" | "enabled" => Ok(true),
        "off" | "false" | "no" | "n" | "0" | "disabled" => Ok(false),
        _ => bail!("give on or off"),
    }
}

pub fn show_switch(on: bool) -> String {
    if on { "on" } else { "off" }.to_owned()
}

pub fn choice<T: Copy>(text: &OsStr, choices: &[(&str, T)]) -> Result<T> {
    let given = word(text);
    let found = choices.iter().find(|(name, _)| *name == given);
    found.map(|&(_, value)| value).with_context(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("give one of {}", names.join(", "))
    })
}

pub fn show_choice<T: PartialEq>(value: T, choices: &[(&str, T)]) -> Option<String> {
    let (name, _) = choices.iter().find(|(_, choice)| *choice == value)?;
    Some((*name).to_owned())
}

/// Reads `10ms`, `1.5 s` or `1min 30s`.
pub fn duration(text: &OsStr, bare: BareNumber) -> Result<Duration> {
    const CURE: &str = "give a number and one of ns, us, ms, s, min and h, such as 10ms";
    let text = word(text);
    let terms = terms(&text, CURE)?;
    let mut nanoseconds = 0.0;
    for &(amount, unit) in &terms {
        let is_bare = unit.is_empty() && terms.len() == 1;
        let seconds = is_bare && (bare == BareNumber::Seconds || amount == 0.0);
        ensure!(seconds || !unit.is_empty(), "the unit is missing; {CURE}");
        let scale = scale(if seconds { "s" } else { unit }, TIME_UNITS);
        nanoseconds += amount * scale.with_context(|| format!("{unit:?} is no unit; {CURE}"))?;
    }
    whole(nanoseconds).map(Duration::from_nanos)
}

pub fn show_duration(duration: Duration) -> String {
    show_in_largest_unit(duration.as_nanos(), TIME_UNITS)
}

/// Reads a number of bytes: `1GiB` and `1g` are 2^30, and `1GB` is 10^9.
pub fn size(text: &OsStr) -> Result<u64> {
    const CURE: &str = "give a size such as 500MB or 2GiB";
    let text = word(text);
    let [(amount, unit)] = terms(&text, CURE)?[..] else {
        bail!(CURE);
    };
    let scale = scale(unit, SIZE_UNITS).with_context(|| format!("{unit:?} is no unit; {CURE}"))?;
    whole(amount * scale)
}

pub fn show_size(bytes: u64) -> String {
    show_in_largest_unit(bytes.into(), SIZE_UNITS)
}

pub fn word(text: &OsStr) -> String {
    text.to_string_lossy().trim().to_lowercase()
}

/// Splits `1min 30s` into its amounts and their units.
fn terms<'a>(text: &'a str, cure: &'static str) -> Result<Vec<(f64, &'a str)>> {
    ensure!(
        !text.starts_with(['-', '\u{2212}']),
        "it cannot be negative"
    );
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut terms = Vec::new();
    loop {
        // No unit starts with an e, so that letter belongs to an exponent.
        let in_number = |c: char| c.is_ascii_digit() || ".,_e+-".contains(c);
        let (digits, after) = rest.split_at(rest.find(|c| !in_number(c)).unwrap_or(rest.len()));
        ensure!(digits.contains(|c: char| c.is_ascii_digit()), cure);
        let after = after.trim_start();
        let unit_end = after.find(|c: char| !c.is_alphabetic());
        let (unit, after) = after.split_at(unit_end.unwrap_or(after.len()));
        terms.push((number(digits)?, unit));
        rest = after.trim_start();
        if rest.is_empty() {
            return Ok(terms);
        }
    }
}

pub fn number(digits: &str) -> Result<f64> {
    let mut plain = digits.replace('_', "");
    if let Some((before, after)) = plain.split_once(',') {
        let could_group_thousands = after.len() == 3 && !before.is_empty() && before != "0";
        ensure!(
            !could_group_thousands && !after.contains(',') && !plain.contains('.'),
            "the comma in {digits} could mark decimals or thousands; \
             write decimals with a point and thousands with nothing"
        );
        plain = plain.replace(',', ".");
    }
    let number = plain.parse().ok().filter(|number: &f64| *number >= 0.0);
    number.with_context(|| format!("{digits} is not a number"))
}

fn scale(unit: &str, units: &[(&[&str], u64)]) -> Option<f64> {
    let is_named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(unit));
    let &(_, scale) = units.iter().find(|(names, _)| is_named(names))?;
    Some(scale as f64)
}

/// The bound leaves room to add the amount to a clock reading or a file size.
fn whole(amount: f64) -> Result<u64> {
    ensure!(amount < (1_u64 << 62) as f64, "it is too large");
    ensure!(amount == 0.0 || amount >= 0.5, "it is too small");
    Ok(amount.round() as u64)
}

fn show_in_largest_unit(amount: u128, units: &[(&[&str], u64)]) -> String {
    let fits = |scale: u128| scale == 1 || (amount >= scale && amount.is_multiple_of(scale));
    let (names, scale) = units
        .iter()
        .find(|&&(_, scale)| fits(scale.into()))
        .expect("the last unit is 1");
    format!("{}{}", amount / u128::from(*scale), names[0])
}
