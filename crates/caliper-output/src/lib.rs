//! Writes a run as the reports, profiles and traces of Caliper's configs, with joules added.
//!
//! Caliper's configs are queries over the records that its services make. So a [`Channel`] becomes
//! a recipe: which records to make from the run, the queries that they go through, and where the
//! result goes. Users' own queries then need nothing more.

mod destination;
mod filter;
mod globals;
mod loop_report;
mod recipe;
mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::{Context, Result};
use ergscope_analysis::Sampled;
use ergscope_caliper_config::Channel;
use ergscope_calql::{Database, Pipeline, Row, Stage};
use ergscope_formats::export::EachNode;
use ergscope_model::summary::Summary;

pub use destination::replace_file;
use recipe::{Recipe, Shape};

/// What is known of a run without reading its events.
#[derive(Default)]
pub struct Totals {
    /// With each rank's part.
    pub summary: Summary,
    /// By path of the summary: lower for one that was entered earlier.
    pub first_seen: Vec<u32>,
    /// With each rank's part.
    pub sampled: Option<Sampled>,
    /// The time for which the run was measured.
    pub measured_s: f64,
    /// The names of spans that overlap the regions, and so are no part of the tree.
    pub ranges: BTreeSet<String>,
    /// How many ranks the job has, of which this may be one; `None` without any.
    pub job_size: Option<u64>,
    /// That of the process which asks, or of the lowest rank.
    pub pid: u32,
    /// When it started, since 1970.
    pub start_ns: Option<u64>,
}

impl Totals {
    /// The lowest.
    pub fn rank(&self) -> u32 {
        self.summary.by_rank.first().map_or(0, |it| it.rank)
    }
}

/// Gives each node's timeline in turn. Each call reads the run again.
pub type Timelines<'a> = dyn FnMut(&mut EachNode<'_>) -> io::Result<()> + 'a;

/// Finds the mistakes in a channel's options, queries and patterns before anything is recorded.
pub fn check(channel: &Channel) -> Result<()> {
    recipes(channel).map(drop)
}

fn recipes(channel: &Channel) -> Result<Vec<Recipe>> {
    recipe::of(channel).with_context(|| channel.config.clone())
}

/// Writes what a channel asks for, to files or to this process's standard streams.
pub fn write(channel: &Channel, totals: &Totals, timelines: &mut Timelines<'_>) -> Result<()> {
    for recipe in recipes(channel)? {
        let mut database = Database::default();
        database.globals = globals::of(channel, &recipe, totals);
        let place = recipe.destination.place(&database.globals, totals);
        let written = place.write(|out| print(&recipe, totals, timelines, &mut database, out));
        written.with_context(|| format!("{}: cannot write {place}", channel.config))?;
    }
    Ok(())
}

fn print(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
    out: &mut dyn Write,
) -> io::Result<()> {
    if recipe.shape == Shape::LoopReport {
        return loop_report::print(recipe, totals, timelines, database, out);
    }
    let mut pipeline = Pipeline::new(&recipe.query, database, out);
    let mut stages = BTreeMap::new();
    let mut take = |database: &mut Database, rank: u32, row: &mut Row| {
        if let Some(local) = &recipe.local {
            let stage = stages
                .entry(rank)
                .or_insert_with(|| Stage::new(local, database));
            if !stage.take(database, row)? {
                return Ok(());
            }
        }
        pipeline.take(database, row)
    };
    records::make(recipe, totals, timelines, database, &mut take)?;
    for stage in stages.into_values() {
        for mut row in stage.finish(database) {
            pipeline.take(database, &mut row)?;
        }
    }
    if recipe.shape == Shape::SpotWithSeries {
        for row in loop_report::spot_series(recipe, totals, timelines, database)? {
            pipeline.append(database, &row)?;
        }
    }
    pipeline.finish(database)
}
