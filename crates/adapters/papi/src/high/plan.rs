//! What the variables ask the regions to record, and where.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;

use ergscope_unsupported::nearest;

use super::output;
use crate::api::library;
use crate::counting;
use crate::event::{self, Event};
use crate::{process, status, variables};

/// Those of them that the machine has are recorded if no other event is.
const DEFAULTS: [&str; 3] = ["perf::TASK-CLOCK", "PAPI_TOT_INS", "PAPI_TOT_CYC"];

/// How a region's value follows from those at its ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Delta,
    Instant,
    Average,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::Delta => "delta",
            Self::Instant => "instant",
            Self::Average => "region-average",
        }
    }

    fn of(event: &Event) -> Self {
        match event.accumulates() {
            true => Self::Delta,
            false if event.name.ends_with(":gpu_inst_power") => Self::Average,
            false => Self::Instant,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub events: Vec<&'static Event>,
    /// For each event, its name as the user spelt it.
    pub columns: Vec<(String, Rule)>,
    /// Why events that were asked for are missing. Only the first rank prints that.
    pub refusals: Vec<String>,
    pub expects_turns: bool,
    pub folder: PathBuf,
}

impl Plan {
    pub fn from_variables() -> Self {
        library::initialise();
        let mut plan = Self {
            expects_turns: env::var_os("PAPI_MULTIPLEX").is_some(),
            folder: output::prepare_folder(),
            ..Self::default()
        };
        let words = variables::list("PAPI_EVENTS", &[',']);
        let refusals = words.iter().filter_map(|word| plan.add(word).err());
        plan.refusals = refusals.collect();
        if !plan.refusals.is_empty() {
            process::warn_once_a_job(&format!("PAPI_EVENTS: {}", status::joined(&plan.refusals)));
        }
        if plan.events.is_empty() {
            DEFAULTS.iter().for_each(|name| drop(plan.add(name)));
        }
        if env::var_os("PAPI_HL_VERBOSE").is_some() {
            let names = Vec::from_iter(plan.columns.iter().map(|(name, _)| &**name));
            let line = format!("ergscope: PAPI: regions record {}\n", names.join(", "));
            let _ = io::stderr().write_all(line.as_bytes());
        }
        plan
    }

    fn add(&mut self, word: &str) -> Result<(), String> {
        let (name, rule) = match word.rsplit_once('=') {
            Some((name, "instant")) => (name, Some(Rule::Instant)),
            Some((name, "delta")) => (name, Some(Rule::Delta)),
            Some((_, rule)) if rule.chars().all(char::is_alphabetic) => {
                let meant =
                    nearest(rule, ["instant", "delta"]).map(|it| format!("did you mean ={it}?"));
                let cure = meant.unwrap_or_else(|| "give =instant or =delta".into());
                return Err(format!(
                    "{word} cannot be counted: ={rule} is unknown; {cure}"
                ));
            }
            _ => (word, None),
        };
        let added = event::find(name).and_then(|event| {
            counting::admit(&mut self.events, event)?;
            self.columns
                .push((name.into(), rule.unwrap_or(Rule::of(event))));
            Ok(())
        });
        added.map_err(|failure| failure.why.unwrap_or_else(|| name.into()))
    }
}
