//! Gives a bundle to `report` or `export`, as its first byte says.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use ergscope_analysis::{Analyser, Analysis, Selection, ShardWriter};
use ergscope_formats::export::{Job, Needs, Output, WRITERS, Writer};
use ergscope_report::{Terminal, View};

use crate::bundle::Bundle;
use crate::export::Order;
use crate::input::Run;
use crate::packing::{self, FOLDER};

/// The command byte is one of so many ways to select, plus that many times the output.
pub const SELECTIONS: u8 = 8;
const BY_SHARD: u8 = 7;

/// A refusal is a right answer, and so only a panic, a hang or running out of memory is a find.
pub fn read(bundle: &Bundle<'_>) {
    let _ = try_read(bundle);
}

pub fn open(bundle: &Bundle<'_>) -> Result<Run> {
    let paths = packing::write(bundle);
    let named = |start: &str| {
        let is_named = |it: &&PathBuf| {
            it.to_string_lossy()
                .starts_with(&format!("{FOLDER}/{start}"))
        };
        Vec::from_iter(paths.iter().filter(is_named).cloned())
    };
    let mut inputs = named("table");
    inputs.extend(inputs.is_empty().then(|| FOLDER.into()));
    Run::open(&inputs, &named("log"))
}

fn try_read(bundle: &Bundle<'_>) -> Result<()> {
    let mut run = open(bundle)?;
    let (way, output) = (
        bundle.command % SELECTIONS,
        usize::from(bundle.command / SELECTIONS),
    );
    let selection = selection(way);
    let views = 2 * View::ALL.len();
    if let Some(writer) = output.checked_sub(views).and_then(|it| WRITERS.get(it)) {
        return export(
            &mut run,
            writer,
            selection,
            &mut io::sink(),
            &Path::new(FOLDER).join("out"),
        );
    }
    let analysis = match way {
        BY_SHARD => by_shard(&mut run, &selection)?,
        _ => run.analyse(&selection)?,
    };
    let (view, out) = (View::ALL[output % View::ALL.len()], &mut io::sink());
    if output >= views {
        let mut json = Vec::new();
        ergscope_report::json(&analysis, &mut json)?;
        serde_json::from_slice::<serde::de::IgnoredAny>(&json).expect("the report is JSON");
    } else if output >= View::ALL.len() {
        ergscope_report::csv(&analysis, view, out)?;
    } else {
        let (colour, width) = (way == 1, [100, 100, 20][usize::from(way) % 3]);
        ergscope_report::text(&analysis, view, Terminal { colour, width }, out)?;
    }
    Ok(())
}

pub fn selection(way: u8) -> Selection {
    let mut selection = Selection::default();
    match way {
        3 => selection.since = Some(Duration::from_micros(50)),
        4 => selection.until = Some(Duration::from_millis(30)),
        5 => selection.region = Some("main".into()),
        6 => selection.ranks = Some(vec![0..=0]),
        _ => {}
    }
    selection
}

/// The merge must take whatever a shard's writer made.
fn by_shard(run: &mut Run, selection: &Selection) -> Result<Analysis> {
    let (nodes, mut sums) = (run.nodes(), Vec::new());
    let mut writer = ShardWriter::new(selection, 0, nodes, &mut sums);
    run.each_node(|mut node| Ok(writer.add(&mut node)??))?;
    drop(writer);
    let (mut analyser, mut sums) = (Analyser::new(Vec::new(), selection), &sums[..]);
    analyser.expect_nodes(nodes);
    for _ in 0..nodes {
        analyser.merge(&mut sums).expect("our own shard merges");
    }
    Ok(analyser.finish()?)
}

/// To `file` or into `folder`, whichever the writer makes.
pub fn export(
    run: &mut Run,
    writer: &'static Writer,
    mut selection: Selection,
    file: &mut dyn io::Write,
    folder: &Path,
) -> Result<()> {
    selection.by_rank = writer.needs != Needs::Timelines;
    let order = Order {
        writer,
        selection: &selection,
        series: &|_, _| Vec::new(),
        stem: "traces",
    };
    let write = |job: &mut Job<'_>| match writer.output {
        Output::File(write) => Ok(write(job, file)?),
        Output::Folder { write, .. } => {
            std::fs::create_dir(folder)?;
            Ok(write(job, folder)?)
        }
    };
    order.carry_out(run, |_| {}, write).map(drop)
}
