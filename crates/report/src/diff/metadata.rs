//! The metadata, settings and hardware in which the sides differ.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_analysis::Analysis;
use ergscope_symbols::columns::{cut_end, fits};
use serde::Serialize;

use crate::text::escape;

/// When a run began, how long it took and who it was, as ergscope and other tools spell that.
/// Each stands for any key that has it as a word between dots.
const ALWAYS_DIFFERS: [&str; 17] = [
    "started",
    "starttime",
    "start_time",
    "endtime",
    "end_time",
    "launchdate",
    "launchday",
    "date",
    "timestamp",
    "wall_s",
    "energy_j",
    "walltime",
    "systime",
    "cputime",
    "elapsed_time",
    "pid",
    "jobid",
];

/// Of one side.
#[derive(Default)]
pub struct Metadata {
    runs: usize,
    values: BTreeMap<String, BTreeSet<String>>,
}

/// The values that a key has on each side; none where the side lacks it.
#[derive(Serialize)]
pub struct Changed {
    pub key: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl Changed {
    /// Each side's values for people: long ones from just before where the sides first differ.
    pub fn in_brief(&self) -> [Option<String>; 2] {
        const WIDTH: usize = 80;
        const CONTEXT: usize = 16;
        let sides = [&self.before, &self.after].map(|values| {
            let values = values.iter().map(|it| escape::name(it).into_owned());
            values.reduce(|list, value| format!("{list}, {value}"))
        });
        let [before, after] = sides.each_ref().map(|it| it.as_deref().unwrap_or(""));
        let common = before
            .chars()
            .zip(after.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let skipped = match fits(before, WIDTH) && fits(after, WIDTH) {
            true => 0,
            false => common.saturating_sub(CONTEXT),
        };
        sides.map(|side| {
            let rest = String::from_iter(side?.chars().skip(skipped));
            Some(cut_end(
                &format!("{}{rest}", if skipped > 0 { "…" } else { "" }),
                WIDTH,
            ))
        })
    }
}

impl Metadata {
    pub fn add(&mut self, paths: &[String], analysis: &Analysis) {
        let run = &analysis.run;
        // A file that names no command has its own path for one.
        let command = (run.command != paths).then(|| escape::command(&run.command));
        let own = [
            ("run.command", command),
            (
                "run.ranks",
                Some((run.ranks + run.unselected_ranks).to_string()),
            ),
            ("run.processes", Some(run.processes.to_string())),
            ("run.threads", run.threads.map(|it| it.to_string())),
        ];
        let own = own
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)));
        self.runs += 1;
        for (key, value) in own.chain(hardware(analysis)).chain(run.metadata.clone()) {
            self.values.entry(key).or_default().insert(value);
        }
    }

    fn differs_in_every_run(&self, key: &str) -> bool {
        self.runs > 1 && self.values.get(key).is_some_and(|it| it.len() == self.runs)
    }
}

/// Each setting of the counted domains, with its values over all of them.
fn hardware(analysis: &Analysis) -> impl Iterator<Item = (String, String)> {
    let mut settings = BTreeMap::<_, BTreeSet<String>>::new();
    for domain in analysis.energy.counted() {
        let setup = &domain.setup;
        for (key, value) in [
            ("hardware", Some(domain.description.clone())),
            ("power_cap_w", setup.power_cap_w.map(|it| it.to_string())),
            ("clocks", setup.clocks.clone()),
            ("partition_mode", setup.partition_mode.clone()),
            ("driver", setup.driver.clone()),
        ] {
            settings.entry(key).or_default().extend(value);
        }
    }
    let known = settings
        .into_iter()
        .filter(|(_, values)| !values.is_empty());
    known.map(|(key, values)| (format!("energy.{key}"), Vec::from_iter(values).join(", ")))
}

pub fn changed(sides: [&Metadata; 2]) -> Vec<Changed> {
    let keys = BTreeSet::from_iter(sides.iter().flat_map(|side| side.values.keys()));
    let is_telling = |key: &&String| {
        let is_listed = key
            .to_lowercase()
            .split('.')
            .any(|word| ALWAYS_DIFFERS.contains(&word));
        !is_listed && !sides.iter().any(|side| side.differs_in_every_run(key))
    };
    let changes = keys.into_iter().filter(is_telling).map(|key| {
        let [before, after] = sides.map(|it| it.values.get(key).into_iter().flatten().cloned());
        Changed {
            key: key.clone(),
            before: before.collect(),
            after: after.collect(),
        }
    });
    changes.filter(|it| it.before != it.after).collect()
}
