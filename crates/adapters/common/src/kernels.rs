//! The kernels that `--kernels` chooses.

use regex_lite::Regex;
use rustc_hash::FxHashMap;

use crate::with_signals_blocked;

/// Chooses kernels by name. The default takes all.
#[derive(Default)]
pub struct Filter {
    pattern: Option<Regex>,
    verdicts: FxHashMap<u32, bool>,
}

impl Filter {
    /// Takes the kernels in whose name `pattern` is found, or says what is wrong with it.
    pub fn new(pattern: Option<&str>) -> Result<Self, String> {
        let pattern = pattern.map(Regex::new).transpose();
        Ok(Self {
            pattern: pattern.map_err(|error| format!("not a regular expression: {error}"))?,
            verdicts: FxHashMap::default(),
        })
    }

    /// Whether the kernel with the id `name` is chosen, by its `symbol` or by its name in reports.
    pub fn takes(&mut self, name: u32, symbol: &[u8]) -> bool {
        let Some(pattern) = &self.pattern else {
            return true;
        };
        *self.verdicts.entry(name).or_insert_with(|| {
            let symbol = String::from_utf8_lossy(symbol);
            // The demangler works on a thread of its own.
            let demangle = || ergscope_symbols::demangle(&[&symbol]);
            pattern.is_match(&symbol) || pattern.is_match(&with_signals_blocked(demangle)[0])
        })
    }

    /// The warning for a pattern that chose none of the kernels that ran.
    pub fn complaint(&self) -> Option<String> {
        let (pattern, kernels) = (self.pattern.as_ref()?.as_str(), self.verdicts.len());
        (kernels > 0 && !self.verdicts.values().any(|&is_taken| is_taken)).then(|| {
            format!(
                "--kernels {pattern:?} matched none of a process's {kernels} kernel names; \
                 `ergscope report --view gpu` shows them"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AXPY: &[u8] = b"_ZN4blas4axpyIfEEviT_PS1_";

    #[test]
    fn either_spelling_of_a_name_is_matched() {
        for (pattern, is_taken) in [
            (None, true),
            (Some("^_ZN4blas"), true),
            (Some(r"blas::axpy<float>\("), true),
            (Some("(?i)GEMM|AXPY"), true),
            (Some("axpy<double>"), false),
        ] {
            let mut filter = Filter::new(pattern).unwrap();
            assert_eq!(filter.complaint(), None);
            assert_eq!(filter.takes(1, AXPY), is_taken, "{pattern:?}");
            assert_eq!(filter.complaint().is_none(), is_taken);
        }
    }

    #[test]
    fn a_bad_pattern_is_refused() {
        let error = Filter::new(Some("axpy(")).err().unwrap();
        assert!(error.starts_with("not a regular expression: "));
    }
}
