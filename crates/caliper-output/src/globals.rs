//! The run's metadata, as a channel writes it.

use ergscope_caliper_config::{ATTRIBUTE_KEY, Channel};
use ergscope_calql::Value;
use ergscope_formats::export::caliper_globals;
use ergscope_model::summary::Summary;

use crate::Totals;
use crate::recipe::Recipe;

const SECOND_NS: u64 = 1_000_000_000;

pub fn of(channel: &Channel, recipe: &Recipe, totals: &Totals) -> Vec<(String, Value)> {
    let summary = &totals.summary;
    let mut texts = caliper_globals(&Summary {
        command: summary.command.clone(),
        metadata: summary.metadata.clone(),
        ranks: totals.job_size.unwrap_or(1),
        wall_s: summary.wall_s,
        total_j: summary.total_j,
        ..Summary::default()
    });
    texts.retain(|key, _| !key.starts_with(ATTRIBUTE_KEY));
    texts.insert("cali.channel".into(), channel.config.clone());
    let options = channel.options.iter();
    texts.extend(options.map(|(name, value)| (format!("opts:{name}"), value.clone())));
    texts.extend(channel.globals.iter().chain(&recipe.globals).cloned());
    let typed = |(key, text): (String, String)| {
        let whole = text.parse::<u64>().ok().filter(|it| it.to_string() == text);
        (key, whole.map_or_else(|| text.as_str().into(), Value::from))
    };
    let mut globals = Vec::from_iter(texts.into_iter().map(typed));
    if let Some(start_ns) = totals.start_ns {
        set_start(&mut globals, start_ns);
    }
    globals
}

pub fn set(globals: &mut Vec<(String, Value)>, key: &str, value: impl Into<Value>) {
    globals.retain(|it| it.0 != key);
    globals.push((key.to_owned(), value.into()));
}

/// A trace's times count from it.
pub fn set_start(globals: &mut Vec<(String, Value)>, start_ns: u64) {
    set(globals, "starttime.sec", start_ns / SECOND_NS);
    set(globals, "starttime.nsec", start_ns % SECOND_NS);
}
