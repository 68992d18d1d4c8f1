//! `ergscope diff`: compares two runs, or two sets of repeats, and may judge the change.

mod limits;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{ValueEnum, ValueHint};
use ergscope_analysis::Selection;
use ergscope_report::{Comparison, Diff, FlameOf, Outcome, Side, Terminal, print_csv};
use ergscope_store::Folder;

use crate::export::destination::Destination;
use crate::input::Run;
use crate::narrowing::{self, Narrowing};
use crate::{repeats, terminal};

const GATE: &str = "The gate";
const OUTPUT: &str = "Output";

#[derive(clap::Args)]
pub struct Arguments {
    /// BEFORE and AFTER, each a run, another profiler's file, or a folder from `run --repeat`;
    /// with --vs, all of BEFORE
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    /// All of AFTER, where a side has several inputs
    #[arg(long, value_name = "INPUT", num_args = 1.., value_hint = ValueHint::AnyPath)]
    vs: Vec<PathBuf>,
    /// Take each file of a side as a run, and not as a part of one; run folders always are
    #[arg(long)]
    each: bool,
    /// A power or energy log to join with every run
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    sensor: Vec<PathBuf>,
    /// One to join with BEFORE alone
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    before_sensor: Vec<PathBuf>,
    /// One to join with AFTER alone
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    after_sensor: Vec<PathBuf>,
    /// Exit with 1 if the whole or a region grew by more, such as time=5%,energy=5%; with 2 if the
    /// runs cannot tell
    #[arg(long, value_name = "LIMITS", help_heading = GATE)]
    fail_above: Vec<String>,
    /// Pass over regions with less than this share of the whole
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = limits::share, help_heading = GATE)]
    min_share: f64,
    /// Print everything as JSON
    #[arg(long, group = "format", help_heading = OUTPUT)]
    json: bool,
    /// Print every figure as CSV
    #[arg(long, group = "format", help_heading = OUTPUT)]
    csv: bool,
    /// Print the largest changes as Markdown, for a pull request
    #[arg(long, group = "format", help_heading = OUTPUT)]
    markdown: bool,
    /// Also write a differential flame graph
    #[arg(long, value_name = "FILE.svg", value_hint = ValueHint::FilePath, help_heading = OUTPUT)]
    flamegraph: Option<PathBuf>,
    /// What the flame graph shows
    #[arg(long, value_enum, ignore_case = true, default_value = "time", requires = "flamegraph", help_heading = OUTPUT)]
    weight: Weight,
    /// Replace an earlier flame graph
    #[arg(long, requires = "flamegraph", help_heading = OUTPUT)]
    force: bool,
    #[command(flatten)]
    narrowing: Narrowing,
}

#[derive(Clone, Copy, ValueEnum)]
enum Weight {
    /// Of regions and GPU work; in runs without any, of the samples
    Time,
    /// Their joules
    Energy,
    /// The time of sampled call stacks
    Samples,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let limits = limits::read(&arguments.fail_above)?;
    let (before, after) = match (&arguments.inputs[..], &arguments.vs[..]) {
        ([_, _], []) => arguments.inputs.split_at(1),
        (inputs, []) => bail!(
            "give two inputs, BEFORE and AFTER, not {}; for several a side: `diff A1 A2 --vs B1 B2`",
            inputs.len()
        ),
        sides => sides,
    };
    let graph_file = arguments.flamegraph.as_deref().map(|path| {
        ensure!(
            path != Path::new("-"),
            "the diff itself goes to standard output; give --flamegraph the name of a file"
        );
        Destination::of_file(path, arguments.force, &[before, after].concat()).map_err(of_graph)
    });
    let graph_file = graph_file.transpose()?;
    let selection = Selection {
        without_waits: true,
        ..arguments.narrowing.selection()?
    };
    let mut comparison = Comparison::new(graph_file.as_ref().map(|_| match arguments.weight {
        Weight::Time => FlameOf::Time,
        Weight::Energy => FlameOf::Energy,
        Weight::Samples => FlameOf::Samples,
    }));
    for (side, inputs, logs) in [
        (Side::Before, before, &arguments.before_sensor),
        (Side::After, after, &arguments.after_sensor),
    ] {
        let logs = [&arguments.sensor[..], logs].concat();
        for paths in runs_of(inputs, arguments.each) {
            let mut run = Run::open(&paths, &logs)?;
            if let Some(file) = &graph_file {
                file.spare(run.files()).map_err(of_graph)?;
            }
            let analysis = run
                .analyse(&selection)
                .with_context(|| format!("{:?}", paths[0]))?;
            let paths = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
            comparison.add(side, &paths, &run.selection(&selection)?, &analysis);
        }
    }
    let mut diff = comparison.finish(limits, arguments.min_share);
    diff.set_narrowed(narrowing::describe_with_window(&selection));

    // A reader that stops early must not turn a failed gate into a success.
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let out = &mut io::stdout().lock();
    let written = if arguments.json {
        diff.json(out)
    } else if arguments.csv {
        print_csv(|out| diff.csv(out))
    } else if arguments.markdown {
        diff.markdown(out)
    } else {
        diff.text(Terminal::stdout(), out)
    };
    if !written
        .as_ref()
        .is_err_and(|it| it.kind() == ErrorKind::BrokenPipe)
    {
        written.context("cannot write the diff to standard output")?;
    }
    if let Some(file) = graph_file {
        let svg = diff.flame_graph().map_err(|lack| anyhow!(lack))?;
        (file.write_bytes(svg.as_bytes())).context("cannot write the flame graph")?;
    }
    status(&diff, arguments.json || arguments.csv || arguments.markdown)
}

/// The paths of each run of a side.
fn runs_of(inputs: &[PathBuf], each: bool) -> Vec<Vec<PathBuf>> {
    let mut paths = repeats::spread(inputs);
    // A run that counts twice would make the noise look smaller than it is.
    let mut seen = BTreeSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    match each || paths.iter().all(|path| Folder::open(path).is_ok()) {
        true => paths.into_iter().map(|path| vec![path]).collect(),
        false => vec![paths],
    }
}

/// The other commands name their file with `-o`.
fn of_graph(refusal: anyhow::Error) -> anyhow::Error {
    anyhow!(format!("{refusal:#}").replace("; give -o ", "; give --flamegraph "))
}

fn status(diff: &Diff, is_for_a_file: bool) -> Result<ExitCode> {
    match diff.outcome() {
        None | Some((Outcome::Passed, _)) => Ok(ExitCode::SUCCESS),
        Some((Outcome::Undecided, why)) => bail!("the gate {why}"),
        Some((Outcome::Failed, why)) => {
            if is_for_a_file {
                terminal::note(&format!("the gate {why}"));
            }
            Ok(ExitCode::FAILURE)
        }
    }
}
