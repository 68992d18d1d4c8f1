//! Loops in blocks of iterations, for `loop-report` and for spot's time series.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ergscope_calql::{Database, Node, Pipeline, Query, Row, Stage, Value};

use crate::recipe::Recipe;
use crate::records::iterations::{self, JOULES, READINGS};
use crate::{Timelines, Totals};

pub const SPOT_METRICS: &str =
    "max#sum#loop.iterations,max#scale#time.duration.ns,avg#ratio#loop.iterations/time.duration.ns";

/// With fewer, a block's joules would mostly be its neighbours'.
const MIN_READINGS: f64 = 5.0;

const SUMS: &str = "aggregate sum(loop.iterations),scale(time.duration.ns,1e-9),\
    sum(node.energy.j),sum(node.energy.readings)";
const LONGEST: &str = "select max(sum#loop.iterations) as Iterations unit iterations,\
    max(scale#time.duration.ns) as \"Time (s)\" unit sec";
const ENERGY: &str = "select sum(node.energy.j) as \"Energy (J)\" unit J";

/// By loop and rank.
type Stretches = BTreeMap<Node, BTreeMap<u32, Vec<Row>>>;

pub fn print(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
    out: &mut dyn Write,
) -> io::Result<()> {
    let loops = stretches(recipe, totals, timelines, database)?;
    if recipe.loops.has_summary {
        let local = format!(
            "let rate=ratio(loop.iterations,time.duration.ns,1e9) if loop.start_iteration {SUMS},\
             min(rate),max(rate) group by loop"
        );
        let cross = format!(
            "select loop as Loop {LONGEST},min(rate) as \"Iter/s (min)\",max(rate) as \"Iter/s (max)\",\
             ratio(sum#loop.iterations,scale#time.duration.ns) as \"Iter/s (avg)\" {ENERGY} group by loop"
        );
        let mut rows = Vec::new();
        for ranks in loops.values() {
            rows.extend(over_ranks(ranks, &local, &cross, database)?);
        }
        write!(out, "\nLoop summary:\n------------\n\n")?;
        table(&cross, &rows, database, out)?;
    }
    for (&path, ranks) in loops.iter().filter(|_| recipe.loops.has_series) {
        let (cross, rows) = series(recipe, ranks, "Block", database)?;
        if !rows.is_empty() {
            write!(
                out,
                "\nIteration summary ({}):\n-----------------\n\n",
                database.shown(path)
            )?;
            table(&cross, &rows, database, out)?;
        }
    }
    Ok(())
}

pub fn spot_series(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
) -> io::Result<Vec<Row>> {
    let (channel, mut all) = (database.label("spot.channel"), Vec::new());
    let labels = database.child(Node::NONE, channel, "timeseries".into())?;
    for ranks in stretches(recipe, totals, timelines, database)?.values() {
        let (cross, rows) = series(recipe, ranks, "block", database)?;
        database.describe(&parse(&cross)?);
        all.extend(rows.into_iter().map(|row| Row { labels, ..row }));
    }
    Ok(all)
}

fn stretches(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
) -> io::Result<Stretches> {
    let mut all = Stretches::new();
    iterations::make(recipe, totals, timelines, database, &mut |_, rank, row| {
        all.entry(row.path)
            .or_default()
            .entry(rank)
            .or_default()
            .push(row.clone());
        Ok(())
    })?;
    Ok(all)
}

/// One loop's rows, and the query that made them.
fn series(
    recipe: &Recipe,
    ranks: &BTreeMap<u32, Vec<Row>>,
    block: &str,
    database: &mut Database,
) -> io::Result<(String, Vec<Row>)> {
    let (count, first) = (
        database.key("loop.iterations"),
        database.key("loop.start_iteration"),
    );
    let number = |row: &Row, key| row.own(key).and_then(Value::number);
    let spans = ranks
        .values()
        .flatten()
        .filter_map(|row| number(row, first).zip(number(row, count)));
    let (start, end) = spans.fold((f64::MAX, 0.0_f64), |(start, end), it| {
        (start.min(it.0), end.max(it.0 + it.1))
    });
    let (most, max_rows) = (
        ranks.values().map(Vec::len).max().unwrap_or(0),
        recipe.loops.max_rows,
    );
    let size = match max_rows > 0 && most as u64 > max_rows {
        true => ((end - start) / max_rows as f64).ceil().max(1.0),
        false => 1.0,
    };
    let local = format!(
        "let {block}=truncate(loop.start_iteration,{size}) where {block} {SUMS},\
         ratio(loop.iterations,time.duration.ns,1e9) group by loop,{block}"
    );
    let cross = format!(
        "select {block} {LONGEST},avg(ratio#loop.iterations/time.duration.ns) as Iter/s unit iter/s \
         {ENERGY} group by loop,{block} order by {block}"
    );
    let rows = over_ranks(ranks, &local, &cross, database)?;
    Ok((cross, rows))
}

fn over_ranks(
    ranks: &BTreeMap<u32, Vec<Row>>,
    local: &str,
    cross: &str,
    database: &mut Database,
) -> io::Result<Vec<Row>> {
    let [joules, readings] = [JOULES, READINGS].map(|it| database.key(&format!("sum#{it}")));
    let (local, mut all) = (parse(local)?, Vec::new());
    for rows in ranks.values() {
        all.extend(Stage::run(&local, database, rows.clone())?);
    }
    // One node's unknown joules leave the sum over nodes unknown.
    for row in &mut all {
        let readings = row.own(readings).and_then(Value::number);
        if readings.is_some_and(|it| it < MIN_READINGS || row.own(joules).is_none()) {
            row.values.retain(|it| it.0 != joules);
            row.push(joules, f64::NAN);
        }
    }
    Stage::run(&parse(cross)?, database, all)
}

fn table(
    query: &str,
    rows: &[Row],
    database: &mut Database,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut pipeline = Pipeline::new(&parse(&format!("{query} format table"))?, database, out);
    rows.iter()
        .try_for_each(|row| pipeline.append(database, row))?;
    pipeline.finish(database)
}

fn parse(query: &str) -> io::Result<Query> {
    Query::parse(query).map_err(io::Error::other)
}
