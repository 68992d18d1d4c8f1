//! `ergscope export`: writes a run in another tool's format.

pub mod destination;
mod earlier;
mod nodes;
mod notes;
mod shared_folder;
pub mod staging;
pub mod summary;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ergscope_analysis::{Analysis, Selection, WantedSeries};
use ergscope_formats::export::{EachNode, Job, Needs, Output, WRITERS, Weight, Writer};
use ergscope_model::summary::Summary;

use crate::input::Run;
use crate::narrowing::Narrowing;
use crate::shards::Shard;
use destination::Destination;
use notes::Notes;
use shared_folder::SharedFolder;

const FOLDED: &str = "Folded stacks";

#[derive(clap::Args)]
pub struct Arguments {
    /// A run folder, another profiler's files, or tables of intervals
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_name = "FORMAT", value_parser = writer(), ignore_case = true)]
    to: &'static Writer,
    /// The file or folder to make. A file that ends in .gz is gzipped, and - is standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::AnyPath)]
    output: PathBuf,
    /// Replace a file, or the folder of an earlier export
    #[arg(long)]
    force: bool,
    /// A power or energy log to join with the input, as for `report`
    #[arg(long = "sensor", value_name = "FILE", value_hint = ValueHint::FilePath)]
    sensors: Vec<PathBuf>,
    /// Write only the Ith of N stretches of the nodes, from 0; `auto` takes the launcher's rank
    /// and size. The shards of parquet all write into one OUT
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    narrowing: Narrowing,
    /// What a stack's number counts [default: time]
    #[arg(long, value_parser = weight(), help_heading = FOLDED)]
    weight: Option<Weight>,
    /// Fold the sampled call stacks under their regions, as for a run without regions
    #[arg(long, help_heading = FOLDED)]
    samples: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        inputs,
        to: writer,
        output,
        force,
        sensors,
        shard,
        narrowing,
        weight,
        samples,
    } = arguments;
    ensure!(
        writer.name == "folded" || weight.is_none() && !samples,
        "--weight and --samples are for --to folded; leave them out"
    );
    let selection = &Selection {
        by_rank: writer.needs != Needs::Timelines,
        ..narrowing.selection()?
    };
    let sharing = match (shard, &writer.output) {
        (Some(shard), &Output::Folder { write, .. }) if writer.needs == Needs::Nodes => {
            Some((shard, write))
        }
        _ => None,
    };
    let read = [&inputs[..], &sensors].concat();
    let destination = sharing
        .is_none()
        .then(|| Destination::new(&output, writer, force, &read))
        .transpose()?;
    let mut run = Run::open(&inputs, &sensors)?;
    if let Some(destination) = &destination {
        destination.spare(run.files())?;
    }
    if let Some(shard) = shard {
        run.keep(shard)?;
    }
    if writer.needs != Needs::Totals {
        run.ensure_has_nodes()?;
    }
    let shared = sharing.map(|(shard, write)| {
        anyhow::Ok((
            SharedFolder::new(&output, shard, run.fingerprint(selection)?, force)?,
            write,
        ))
    });
    let shared = shared.transpose()?;

    let order = Order {
        writer,
        selection,
        series: &|_, _| Vec::new(),
        stem: destination.as_ref().map_or("", Destination::stem),
    };
    let write = |job: &mut Job<'_>| {
        (job.weight, job.samples) = (weight.unwrap_or_default(), samples);
        let written = match (&destination, shared) {
            (Some(destination), _) => destination.write(writer, job),
            (None, Some((folder, write))) => folder.write(job, write),
            (None, None) => Ok(()),
        };
        written.with_context(|| format!("cannot export to {output:?}"))
    };
    let (notes, left_out) = order.carry_out(&mut run, |_| {}, write)?;
    // Its progress bar goes before the notes come.
    drop(run);
    notes.tell(writer, left_out);
    Ok(())
}

/// One export of a run that is open.
pub struct Order<'a> {
    pub writer: &'static Writer,
    /// By rank, unless the writer needs timelines.
    pub selection: &'a Selection,
    pub series: WantedSeries<'a>,
    pub stem: &'a str,
}

impl Order<'_> {
    /// `look` sees the analysis before `write` is given the job. Returns what is to be told.
    pub fn carry_out(
        &self,
        run: &mut Run,
        look: impl FnOnce(&mut Analysis),
        write: impl FnOnce(&mut Job<'_>) -> Result<()>,
    ) -> Result<(Notes, Vec<String>)> {
        let (mut notes, mut clocks) = (Notes::default(), Vec::new());
        let mut summary = Summary {
            command: run.command().to_vec(),
            ..Summary::default()
        };
        if self.writer.needs != Needs::Nodes {
            let mut analysis = run.analyse(self.selection)?;
            look(&mut analysis);
            notes.learn(&analysis);
            let waits = analysis.waits.take();
            clocks.extend(waits.into_iter().flat_map(|it| it.clocks.nodes));
            summary = summary::of(analysis);
        }
        let mut nodes = nodes::Nodes {
            run,
            selection: self.selection,
            clocks: &clocks,
            series: self.series,
            notes: &mut notes,
        };
        let mut job = Job {
            summary: &summary,
            each_node: &mut |each: &mut EachNode<'_>| nodes.give(each),
            has_all_ranks: self.selection.ranks.is_none(),
            stem: self.stem,
            weight: Weight::default(),
            samples: false,
            left_out: Vec::new(),
        };
        write(&mut job)?;
        let left_out = job.left_out;
        Ok((notes, left_out))
    }
}

fn writer() -> impl TypedValueParser<Value = &'static Writer> {
    let choice = |writer: &Writer| PossibleValue::new(writer.name).help(writer.help);
    PossibleValuesParser::new(WRITERS.iter().map(choice)).try_map(|name| {
        let is_named = |writer: &&Writer| writer.name.eq_ignore_ascii_case(&name);
        WRITERS.iter().find(is_named).context("no such format")
    })
}

fn weight() -> impl TypedValueParser<Value = Weight> {
    let choices = [
        PossibleValue::new("time").help("Nanoseconds"),
        (PossibleValue::new("energy").alias("joules")).help("Microjoules"),
    ];
    PossibleValuesParser::new(choices).map(|name| match &*name {
        "time" => Weight::Time,
        _ => Weight::Energy,
    })
}
