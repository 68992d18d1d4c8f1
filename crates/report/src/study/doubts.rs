//! What could mislead in a study.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::{Warning, code};

use super::StudiedRun;
use crate::text::units::counted;

const MAX_NAMED_RUNS: usize = 3;
const MAX_NAMED_KEYS: usize = 30;

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a str>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let mut names = Vec::from_iter(names.take(most).map(|name| format!("{name:?}")));
    names.extend((more > 0).then(|| format!("{more} more")));
    names.join(", ")
}

fn named(runs: &[&StudiedRun]) -> String {
    let names = listed(runs.iter().map(|run| &*run.input), MAX_NAMED_RUNS);
    format!("{} ({names})", counted(runs.len() as u64, "run"))
}

pub(super) fn check_keys(keys: &[String], runs: &[StudiedRun]) -> Result<(), String> {
    let is_unknown = |key: &&String| runs.iter().all(|run| run.value(key).is_none());
    let Some(unknown) = keys.iter().find(is_unknown) else {
        return Ok(());
    };
    let own = runs.iter().flat_map(|run| run.own_keys.keys().copied());
    let given = runs
        .iter()
        .flat_map(|run| run.metadata.keys().map(String::as_str));
    let known = BTreeSet::from_iter(own.chain(given));
    let known = listed(known.into_iter(), MAX_NAMED_KEYS);
    Err(format!(
        "no run has the key {unknown:?}; --by takes {known}"
    ))
}

/// `groups` have the runs that count, and `left_out` the incomplete ones that do not.
pub(super) fn warnings(
    keys: &[String],
    groups: &[&[&StudiedRun]],
    left_out: &[&StudiedRun],
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !left_out.is_empty() {
        let message = format!(
            "left out, as killed, cut short or still running: {}",
            named(left_out)
        );
        warnings.push(Warning::new(code::INCOMPLETE, message));
    }
    let mixed = BTreeSet::from_iter(groups.iter().flat_map(|runs| differing_keys(keys, runs)));
    if !mixed.is_empty() {
        let message = format!(
            "the runs of one row differ in {}; add to --by what should not be averaged over",
            listed(mixed.into_iter(), MAX_NAMED_KEYS)
        );
        warnings.push(Warning::new(code::MIXED_RUNS, message));
    }
    let mut by_code = BTreeMap::<_, (&str, Vec<_>)>::new();
    for &run in groups.iter().copied().flatten() {
        for alike in run.warnings.chunk_by(|a, b| a.code == b.code) {
            let (_, runs) = by_code
                .entry(&*alike[0].code)
                .or_insert((&alike[0].message, Vec::new()));
            runs.push(run);
        }
    }
    warnings.extend(by_code.into_iter().map(|(code, (first, runs))| {
        Warning::new(code, format!("in {}, such as: {first}", named(&runs)))
    }));
    warnings
}

/// But for those in which repeats of one run differ anyway.
fn differing_keys<'a>(keys: &[String], runs: &[&'a StudiedRun]) -> BTreeSet<&'a str> {
    let given = runs
        .iter()
        .flat_map(|run| run.metadata.keys().map(String::as_str));
    let mut all = BTreeSet::from_iter(given.chain(["ranks"]));
    all.retain(|&key| {
        let is_ours = key == "host" || key.starts_with("ergscope.");
        !is_ours
            && !keys.iter().any(|it| it == key)
            && runs.iter().any(|run| run.value(key) != runs[0].value(key))
    });
    all
}
