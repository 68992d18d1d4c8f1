//! Words for what ergscope cannot do: why something is [`Missing`], and one warning for all the
//! settings of another tool that are [`Unsupported`].
//!
//! ```
//! let mut unsupported = ergscope_unsupported::Unsupported::new("CALI_CONFIG");
//! unsupported.add("io.bytes", "");
//! unsupported.unknown("regoin.count", ["region.count", "output"]);
//! assert_eq!(
//!     unsupported.message().unwrap(),
//!     "CALI_CONFIG: not supported, and ignored: io.bytes, \
//!      regoin.count (unknown; did you mean region.count?)"
//! );
//! ```

/// No setting's name is longer, and comparing costs the product of the lengths.
const MAX_NAME_BYTES: usize = 256;

/// Why a library, a counter or a sensor cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    /// What is absent or wrong.
    pub reason: String,
    /// What the user can do about it.
    pub cure: String,
}

impl Missing {
    /// A reason and its cure, each without a full stop.
    pub fn new(reason: impl Into<String>, cure: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            cure: cure.into(),
        }
    }
}

/// The settings that are ignored, each with its reason, in the order in which they were met.
#[derive(Clone, Debug, Default)]
pub struct Unsupported {
    source: String,
    entries: Vec<(String, String)>,
}

impl Unsupported {
    /// For the settings of `source`, a variable or a tool.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            entries: Vec::new(),
        }
    }

    /// Notes a setting that the other tool knows. `why` may be empty.
    pub fn add(&mut self, name: impl AsRef<str>, why: impl AsRef<str>) {
        let name = name.as_ref();
        if self.entries.iter().all(|(other, _)| other != name) {
            self.entries.push((name.into(), why.as_ref().into()));
        }
    }

    /// Notes a setting that is none of the `known` ones.
    pub fn unknown(
        &mut self,
        name: impl AsRef<str>,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        match nearest(&name, known) {
            Some(meant) => self.add(name, format!("unknown; did you mean {meant}?")),
            None => self.add(name, "unknown"),
        }
    }

    /// Whether there is nothing to warn of.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The warning, in one line.
    pub fn message(&self) -> Option<String> {
        let spell = |(name, why): &(String, String)| match why.is_empty() {
            true => name.clone(),
            false => format!("{name} ({why})"),
        };
        let list = Vec::from_iter(self.entries.iter().map(spell)).join(", ");
        let colon = if self.source.is_empty() { "" } else { ": " };
        (!self.is_empty())
            .then(|| format!("{}{colon}not supported, and ignored: {list}", self.source))
    }
}

/// The closest of the `known` names, unless even that is over a third of `name` away.
///
/// Letter case and the kind of separator are not counted.
pub fn nearest(
    name: impl AsRef<str>,
    known: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '.', ' '], "_");
    let name = Some(plain(name.as_ref())).filter(|name| name.len() <= MAX_NAME_BYTES)?;
    let edits = |other: &str| strsim::osa_distance(&name, &plain(other));
    let scored = known.into_iter().map(|it| (edits(it.as_ref()), it));
    let (edits, best) = scored.min_by_key(|&(edits, _)| edits)?;
    (edits <= name.chars().count().div_ceil(3)).then(|| best.as_ref().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_offered() {
        let known = ["runtime-report", "event-trace", "spot"];
        let found = ["Runtime_Report", "event-trcae", "sopt", "foo", ""];
        let found = found.map(|name| nearest(name, known).unwrap_or_default());
        assert_eq!(found, ["runtime-report", "event-trace", "spot", "", ""]);
    }

    #[test]
    fn a_setting_is_named_once() {
        let mut unsupported = Unsupported::default();
        assert_eq!(unsupported.message(), None);
        unsupported.add("a", "why");
        unsupported.unknown("a", ["b"]);
        let message = unsupported.message().unwrap();
        assert_eq!(message, "not supported, and ignored: a (why)");
    }
}
