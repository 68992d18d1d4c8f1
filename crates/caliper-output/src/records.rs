//! The records that Caliper's services would have made of a run.

mod events;
mod gpu;
pub mod iterations;
mod samples;
mod totals;
mod visits;
mod walk;

use std::io;

use ergscope_caliper_config::ATTRIBUTE_KEY;
use ergscope_calql::{Database, Key, Row};
use ergscope_formats::cali::{Properties, Type};
use ergscope_formats::export::caliper_attribute;
use ergscope_model::Kind;

use crate::recipe::{Recipe, Source};
use crate::{Timelines, Totals};
pub use samples::{FUNCTION, MODULE, STACK};

/// Takes a record of a rank.
pub type Take<'a> = dyn FnMut(&mut Database, u32, &mut Row) -> io::Result<()> + 'a;

pub fn make(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
    take: &mut Take<'_>,
) -> io::Result<()> {
    let rank_key = (totals.job_size).map(|_| own(database, "mpi.rank", Type::Int));
    let take = &mut |database: &mut Database, rank: u32, row: &mut Row| {
        (row.values).extend(rank_key.map(|key| (key, u64::from(rank).into())));
        take(database, rank, row)
    };
    for source in &recipe.sources {
        match source {
            Source::Totals => {
                let visits = visits::of(recipe, totals, timelines, database)?;
                totals::make(recipe, totals, &visits, database, take)
            }
            Source::Events => events::make(recipe, totals, timelines, database, take),
            Source::Samples => samples::make(recipe, totals, database, take),
            Source::Iterations => iterations::make(recipe, totals, timelines, database, take),
        }?;
    }
    Ok(())
}

/// Defines an attribute whose values stand in records, and do not add up.
fn own(database: &mut Database, name: &str, value_type: Type) -> Key {
    database.plain(
        name,
        value_type,
        Properties::AS_VALUE | Properties::SKIP_EVENTS,
    )
}

/// The nested attribute that a region is a value of.
fn attribute<'a>(totals: &'a Totals, kind: Kind, name: &str) -> &'a str {
    match kind {
        Kind::User => {
            let stated = totals
                .summary
                .metadata
                .get(&format!("{ATTRIBUTE_KEY}{name}"));
            stated.map_or(caliper_attribute(kind), String::as_str)
        }
        Kind::GpuApi if name.starts_with("cu") => "cupti.runtimeAPI",
        Kind::GpuApi => "rocm.api",
        _ => caliper_attribute(kind),
    }
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}
