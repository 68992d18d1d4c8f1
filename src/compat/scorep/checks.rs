//! Finds the variables and values that are misspelt, or that ask for what ergscope lacks.

use ergscope_unsupported::{Unsupported, nearest};
use ergscope_wire::scorep::{SERVED_PLUGINS, USAGE_FIELDS};

use super::variables::{PREFIX, Use, VARIABLES, boolean, given, list, plugins, setting, text};

/// The starts of names that the wrappers read, or that sites' modules set.
const OF_OTHERS: [&str; 12] = [
    "WRAPPER", "ROOT", "DIR", "HOME", "BASE", "PREFIX", "PATH", "BIN", "INC", "LIB", "DOC",
    "VERSION",
];

const SWITCHES: [&str; 5] = [
    "ENABLE_PROFILING",
    "ENABLE_TRACING",
    "ENABLE_UNWINDING",
    "OVERWRITE_EXPERIMENT_DIRECTORY",
    "VERBOSE",
];

/// Those of `getrusage` that Linux leaves at 0.
const UNFILLED_FIELDS: &str = "ru_ixrss ru_idrss ru_isrss ru_nswap ru_msgsnd ru_msgrcv ru_nsignals";

pub fn check(unsupported: &mut Unsupported) {
    check_names(unsupported);
    check_values(unsupported);
    for name in ["METRIC_RUSAGE", "METRIC_RUSAGE_PER_PROCESS"] {
        let words = list(name, "METRIC_RUSAGE_SEP");
        let words = Vec::from_iter(words.iter().map(|it| it.to_ascii_lowercase()));
        let known = format!("all {}", USAGE_FIELDS.join(" "));
        check_words(name, &words, &known, UNFILLED_FIELDS, unsupported);
    }
}

/// Names those `words` of the variable `name` that are not `followed`. Both lists have blanks.
pub fn check_words(
    name: &str,
    words: &[String],
    followed: &str,
    missing: &str,
    unsupported: &mut Unsupported,
) {
    let is_among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    for word in words.iter().filter(|it| boolean(it).is_none()) {
        let spelt = format!("{word:.80} in {PREFIX}{name}");
        if is_among(missing, word) || word.starts_with('~') {
            unsupported.add(spelt, "");
        } else if !is_among(followed, word) {
            let meant = nearest(word, followed.split(' '));
            let hint = meant.map(|it| format!("; did you mean {it}?"));
            unsupported.add(spelt, format!("unknown{}", hint.unwrap_or_default()));
        }
    }
}

fn check_names(unsupported: &mut Unsupported) {
    let known = || VARIABLES.iter().map(|it| it.0);
    let has_foreign_plugin = plugins().iter().any(|it| !SERVED_PLUGINS.contains(&&**it));
    let names = std::env::vars_os().map(|it| it.0.to_string_lossy().into_owned());
    for whole in std::collections::BTreeSet::from_iter(names) {
        let upper = whole.to_ascii_uppercase();
        let Some(name) = upper.strip_prefix(PREFIX) else {
            continue;
        };
        let is_known = upper == whole && known().any(|it| it == name);
        let first_word = name.split('_').next().unwrap_or_default();
        // A plug-in reads what it likes.
        let is_of_plugin = has_foreign_plugin
            && first_word == "METRIC"
            && known().all(|it| strsim::osa_distance(it, name) > 1);
        if is_known || is_of_plugin || OF_OTHERS.contains(&first_word) {
            continue;
        }
        let longer = known().find(|it| it.contains(name));
        match nearest(name, known()).as_deref().or(longer) {
            Some(meant) => {
                unsupported.add(&whole, format!("unknown; did you mean {PREFIX}{meant}?"))
            }
            None if first_word == "METRIC" => {
                unsupported.add(&whole, "no plug-in of that name is listed")
            }
            None => unsupported.add(&whole, "unknown"),
        }
    }
}

fn check_values(unsupported: &mut Unsupported) {
    for &(name, default, purpose) in VARIABLES {
        let Some(value) = given(name) else { continue };
        let is_idle = boolean(&value).is_some_and(|on| !on || boolean(default) == Some(true));
        if matches!(purpose, Use::Missing) && !is_idle {
            unsupported.add(setting(name), "");
        } else if SWITCHES.contains(&name) && boolean(&value).is_none() {
            unsupported.add(setting(name), "taken as false; give true or false");
        }
    }
    for (name, choices, why) in [
        (
            "TIMER",
            &["tsc", "clock_gettime", "gettimeofday"][..],
            "give tsc or clock_gettime",
        ),
        (
            "PROFILING_FORMAT",
            &["cube4", "default"],
            "the profile is in cube4",
        ),
    ] {
        if !choices.contains(&&*text(name).to_ascii_lowercase()) && !text(name).is_empty() {
            unsupported.add(setting(name), why);
        }
    }
    if text("PROFILING_BASE_NAME").contains('/') {
        unsupported.add(setting("PROFILING_BASE_NAME"), "a name has no slash");
    }
}
