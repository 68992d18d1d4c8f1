//! What a study keeps of one run.

use std::collections::BTreeMap;

use ergscope_analysis::{Analysis, Row};
use ergscope_model::Warning;

use crate::names::Names;
use crate::text::escape;

/// The keys that count what a run had to work with.
pub(super) const COUNTS: [&str; 4] = ["ranks", "nodes", "processes", "threads"];

/// One run's keys, totals and regions.
pub struct StudiedRun {
    pub(super) input: String,
    pub(super) metadata: BTreeMap<String, String>,
    /// The keys that a run has whatever its metadata.
    pub(super) own_keys: BTreeMap<&'static str, String>,
    pub(super) is_complete: bool,
    pub(super) ranks: u64,
    pub(super) time_s: Option<f64>,
    pub(super) energy_j: Option<f64>,
    /// With their whole names.
    pub(super) regions: Vec<Row>,
    pub(super) warnings: Vec<Warning>,
}

impl StudiedRun {
    /// Of the run of so many nodes in `input`.
    pub fn of(input: String, nodes: usize, analysis: Analysis) -> Self {
        let is_partial = crate::uncounted::is_total_partial(&analysis);
        let (names, run) = (Names::of(&analysis.regions), analysis.run);
        let whole = |row: &Row| Row {
            name: names.whole(row).to_owned(),
            ..row.clone()
        };
        let counts = [
            Some(run.ranks + run.unselected_ranks),
            Some(nodes as u64),
            Some(run.processes),
            run.threads,
        ];
        let counts = COUNTS.into_iter().zip(counts);
        let counts = counts.filter_map(|(key, count)| Some((key, count?.to_string())));
        let texts = [
            ("command", escape::command(&run.command)),
            ("input", input.clone()),
        ];
        Self {
            input,
            own_keys: counts.chain(texts).collect(),
            is_complete: run.complete,
            ranks: run.ranks,
            time_s: run.timed(run.measured_s),
            energy_j: analysis.energy.total_j.filter(|_| !is_partial),
            regions: analysis.regions.iter().map(whole).collect(),
            warnings: analysis.trust.warnings,
            metadata: run.metadata,
        }
    }

    /// The program's own word comes first.
    pub(super) fn value(&self, key: &str) -> Option<&str> {
        let value = self.metadata.get(key).or_else(|| self.own_keys.get(key));
        value.map(String::as_str)
    }
}
