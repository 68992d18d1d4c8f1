//! Column names as words, so that `power_w`, `Power (W)` and `PowerW` are the same.

use crate::error::quoted;

/// Words that are split from a word that they are written together with.
const STEMS: [&str; 10] = [
    "timestamp",
    "time",
    "power",
    "energy",
    "start",
    "end",
    "duration",
    "kernel",
    "gpu",
    "cpu",
];
const TAILS: [&str; 6] = ["time", "timestamp", "name", "id", "power", "energy"];

/// What a unit measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dimension {
    Time,
    Energy,
    Power,
}

/// `factor` × 10^`exponent` nanoseconds, microjoules or microwatts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scale {
    pub factor: u32,
    pub exponent: i32,
}

impl Scale {
    pub(crate) const fn tens(exponent: i32) -> Self {
        Self {
            factor: 1,
            exponent,
        }
    }
}

/// The unit that a word in small letters spells. So `m` is milli, however it was written.
fn unit(word: &str) -> Option<(Dimension, Scale)> {
    use Dimension::{Energy, Power, Time};
    let (dimension, factor, exponent) = match word {
        "ns" | "nsec" | "nanos" | "nanoseconds" => (Time, 1, 0),
        "us" | "usec" | "micros" | "microseconds" => (Time, 1, 3),
        "ms" | "msec" | "millis" | "milliseconds" => (Time, 1, 6),
        "s" | "sec" | "secs" | "seconds" => (Time, 1, 9),
        "min" | "minutes" => (Time, 60, 9),
        "h" | "hours" => (Time, 3600, 9),
        "nj" | "nanojoules" => (Energy, 1, -3),
        "uj" | "microjoules" => (Energy, 1, 0),
        "mj" | "mws" | "millijoules" => (Energy, 1, 3),
        "j" | "ws" | "joule" | "joules" => (Energy, 1, 6),
        "kj" | "kws" | "kilojoules" => (Energy, 1, 9),
        "mwh" => (Energy, 3600, 3),
        "wh" => (Energy, 3600, 6),
        "kwh" => (Energy, 3600, 9),
        "uw" | "microwatts" => (Power, 1, 0),
        "mw" | "milliwatts" => (Power, 1, 3),
        "w" | "watt" | "watts" => (Power, 1, 6),
        "kw" | "kilowatts" => (Power, 1, 9),
        _ => return None,
    };
    Some((dimension, Scale { factor, exponent }))
}

/// The unit of energy or power that two words spell together, as in `k Wh`, `kW·h` and `watt hours`.
fn joined(first: &str, second: &str) -> Option<String> {
    let symbol = |word| match word {
        "kilo" => "k",
        "milli" => "m",
        "micro" => "u",
        "nano" => "n",
        "joule" | "joules" => "j",
        "watt" | "watts" => "w",
        "kilowatt" | "kilowatts" => "kw",
        "milliwatt" | "milliwatts" => "mw",
        "hr" | "hrs" | "hour" | "hours" => "h",
        "sec" | "second" | "seconds" => "s",
        _ => word,
    };
    let word = [first, second].map(symbol).concat();
    matches!(unit(&word)?.0, Dimension::Energy | Dimension::Power).then_some(word)
}

fn small(text: &str) -> String {
    // The capital of µ is the Greek Μ, whose small letter is μ.
    text.to_lowercase().replace(['µ', 'μ'], "u")
}

/// The unit that follows a number in a cell.
pub(crate) fn unit_of_suffix(suffix: &str) -> Option<(Dimension, Scale)> {
    match suffix {
        "W" => unit("w"),
        _ => unit(&small(suffix)),
    }
}

/// A column's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Title {
    pub text: String,
    /// In small letters, without punctuation. A number is a word of its own.
    pub words: Vec<String>,
}

impl Title {
    pub(crate) fn new(text: &str) -> Self {
        // PAPI's events start with their component, as in `rocm_smi:::energy_count`.
        let name = text.rsplit_once(":::").map_or(text, |(_, event)| event);
        let letters: Vec<char> = small(name).chars().collect();
        let class = |c: &char| (c.is_ascii_digit(), c.is_alphabetic());
        let mut words = Vec::<String>::new();
        let mut pieces = letters.chunk_by(|a, b| class(a) == class(b)).peekable();
        while let Some(word) = pieces.next() {
            if class(&word[0]) == (false, false) {
                continue;
            }
            let word: String = word.iter().collect();
            // The H of an H100 is no hour.
            let is_label = pieces.peek().is_some_and(|next| next[0].is_ascii_digit());
            if let Some(last) = words.last_mut().filter(|_| !is_label)
                && let Some(unit) = joined(last, &word)
            {
                *last = unit;
                continue;
            }
            let is_tail = |tail: &&str| unit(tail).is_some() || TAILS.contains(tail);
            let split =
                |stem: &&'static str| Some((*stem, word.strip_prefix(*stem).filter(is_tail)?));
            match STEMS.iter().find_map(split) {
                Some((stem, tail)) => words.extend([stem, tail].map(str::to_owned)),
                None => words.push(word),
            }
        }
        Self {
            text: text.to_owned(),
            words,
        }
    }

    /// With `label` in front.
    pub(crate) fn after(&self, label: &Self) -> Self {
        Self {
            text: format!("{} {}", label.text, self.text)
                .trim_start()
                .to_owned(),
            words: [&label.words[..], &self.words].concat(),
        }
    }

    /// Whether it is a number or a date, and so no name.
    pub(crate) fn is_data(&self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit())
    }

    pub(crate) fn quoted(&self) -> String {
        quoted(&self.text)
    }

    pub(crate) fn has(&self, any: &[&str]) -> bool {
        self.words.iter().any(|word| any.contains(&word.as_str()))
    }

    /// Whether its words are those of one of these names, which join them by `_`.
    pub(crate) fn is(&self, any: &[&str]) -> bool {
        any.iter().any(|name| name.split('_').eq(&self.words))
    }

    /// Whether it has one of the words in `one_of`, and else only `others` and units of time.
    pub(crate) fn is_time(&self, one_of: &[&str], others: &[&str]) -> bool {
        let is_allowed = |word: &String| {
            let word = word.as_str();
            one_of.contains(&word)
                || others.contains(&word)
                || matches!(unit(word), Some((Dimension::Time, _)))
        };
        self.has(one_of) && self.words.iter().all(is_allowed)
    }

    /// The last unit that it names of one of these dimensions.
    pub(crate) fn unit(&self, of: &[Dimension]) -> Option<(Dimension, Scale)> {
        let mut units = self.words.iter().rev().filter_map(|word| unit(word));
        units.find(|(dimension, _)| of.contains(dimension))
    }

    pub(crate) fn is_only_a_unit(&self) -> bool {
        matches!(&self.words[..], [word] if unit(word).is_some())
    }

    /// Its first number that is no length of time, as the 1 in `avg_1s_w` is.
    pub(crate) fn number(&self) -> Option<u32> {
        self.words.iter().enumerate().find_map(|(index, word)| {
            let next = self.words.get(index + 1).and_then(|next| unit(next));
            let is_duration = matches!(next, Some((Dimension::Time, _)));
            let number: u16 = word.parse().ok()?;
            (!is_duration).then_some(number.into())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_may_be_written_in_pieces() {
        for (text, symbol) in [
            ("Energy (K Wh)", "kwh"),
            ("energy_k_wh", "kwh"),
            ("Energy [kW·h]", "kwh"),
            ("kilo watt hours", "kwh"),
            ("Watt-hours", "wh"),
            ("Energy (W s)", "j"),
            ("power_m_w", "mw"),
            ("micro joules", "uj"),
            ("power_w_h100", "w"),
            ("power_w_min", "w"),
            ("avg_1s_w", "w"),
        ] {
            let found = Title::new(text).unit(&[Dimension::Energy, Dimension::Power]);
            assert_eq!(found, unit(symbol), "{text}");
        }
    }
}
