//! A table over many runs, with a row for each combination of some keys' values.
//!
//! Each run is cut down to a [`StudiedRun`] as it is read, and a [`Study`] groups those.

mod doubts;
mod figures;
mod order;
mod run;
mod sheet;
mod text;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use ergscope_model::Warning;
use serde::Serialize;

use crate::Terminal;
use figures::{Region, Scaling, Spread};
use run::COUNTS;
pub use run::StudiedRun;

/// Many runs, grouped.
#[derive(Serialize)]
pub struct Study {
    schema: u32,
    by: Vec<String>,
    /// The key along which speedups are taken.
    along: String,
    groups: Vec<Group>,
    warnings: Vec<Warning>,
}

/// The runs that agree in every key.
#[derive(Serialize)]
struct Group {
    /// In the order of the keys. `None` where the runs lack one.
    values: Vec<Option<String>>,
    inputs: Vec<String>,
    complete: bool,
    time_s: Option<Spread>,
    energy_j: Option<Spread>,
    #[serde(flatten)]
    scaling: Scaling,
    regions: Vec<Region>,
}

impl Study {
    /// Groups `runs` by `keys`. The error says which key no run has.
    ///
    /// # Panics
    /// If there is no key.
    pub fn of(
        keys: Vec<String>,
        runs: &[StudiedRun],
        unread: Vec<Warning>,
    ) -> Result<Self, String> {
        doubts::check_keys(&keys, runs)?;
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for run in runs {
            let values = Vec::from_iter(keys.iter().map(|key| run.value(key)));
            grouped.entry(values).or_default().push(run);
        }
        let mut grouped = Vec::from_iter(grouped);
        grouped.sort_by(|a, b| order::of_rows(&a.0, &b.0));
        let mut left_out = Vec::new();
        for (_, runs) in &mut grouped {
            if runs.iter().any(|run| run.is_complete) {
                left_out.extend(runs.extract_if(.., |run| !run.is_complete));
            }
        }
        let cohorts = Vec::from_iter(grouped.iter().map(|(_, runs)| &runs[..]));
        let mut warnings = unread;
        warnings.extend(doubts::warnings(&keys, &cohorts, &left_out));
        let counted = keys.iter().rposition(|key| COUNTS.contains(&&**key));
        let along = counted.unwrap_or(keys.len() - 1);
        let mut groups =
            Vec::from_iter(grouped.iter().map(|(values, runs)| Group::of(values, runs)));
        compare(&mut groups, along, counted.is_some());
        Ok(Self {
            schema: 1,
            along: keys[along].clone(),
            by: keys,
            groups,
            warnings,
        })
    }

    /// Writes the runs' totals and their longest regions for people to read.
    pub fn text(&self, terminal: Terminal, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        text::write(self, &mut crate::text::Page::new(&mut out, terminal))?;
        out.flush()
    }

    /// Writes everything as one JSON object.
    pub fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        crate::json::write_rows(self, &mut out)?;
        out.flush()
    }

    /// Writes a row for each group, and one for each of its regions.
    pub fn csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = crate::sheet::Sheet::new(out);
        sheet::write(self, &mut table)?;
        table.finish()
    }

    /// What CSV has no place for.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Group {
    fn of(values: &[Option<&str>], runs: &[&StudiedRun]) -> Self {
        Self {
            values: values.iter().map(|it| it.map(str::to_owned)).collect(),
            inputs: runs.iter().map(|run| run.input.clone()).collect(),
            complete: runs.iter().all(|run| run.is_complete),
            time_s: Spread::of(runs.iter().filter_map(|run| run.time_s)),
            energy_j: Spread::of(runs.iter().filter_map(|run| run.energy_j)),
            scaling: Scaling::default(),
            regions: Region::of_runs(runs),
        }
    }
}

/// Compares each group with the first that differs from it only in the key at `along`.
fn compare(groups: &mut [Group], along: usize, is_count: bool) {
    let mut firsts = BTreeMap::new();
    for group in groups.iter_mut().filter(|group| group.complete) {
        let mut others = group.values.clone();
        let Some(value) = others.remove(along) else {
            continue;
        };
        let count = value.parse::<f64>().ok().filter(|_| is_count);
        let key = |region: &Region| (region.name.clone(), region.kind);
        let (first_count, first_s, first_regions) = firsts.entry(others).or_insert_with(|| {
            let regions = group.regions.iter().map(|it| (key(it), it.time_s));
            (count, group.time_s, BTreeMap::from_iter(regions))
        });
        let growth = count.zip(*first_count).map(|(count, first)| count / first);
        group.scaling = Scaling::of(*first_s, group.time_s, growth);
        for region in &mut group.regions {
            let first_s = first_regions.get(&key(region)).copied().flatten();
            region.scaling = Scaling::of(first_s, region.time_s, growth);
        }
    }
}
