//! `ergscope view`: the interactive report, from a server or in one file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueHint;
use ergscope_analysis::{Analysis, NodeClock, Selection};
use ergscope_view::{Bundle, Index, Indexer, Messages, Page, Server, Unlinked, single_file};

use crate::export::destination::Destination;
use crate::input::Run;
use crate::narrowing::{self, Narrowing};
use crate::{commands, terminal};

const BUNDLE: Bundle = Bundle {
    script: include_str!("../viewer/dist/viewer.js"),
    style: include_str!("../viewer/dist/viewer.css"),
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run folder, another profiler's files, tables of intervals, or shards to merge
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    /// Write one file of at most 20 MB that needs no server; - is standard output
    #[arg(short, long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Replace an HTML file
    #[arg(long, requires = "output")]
    force: bool,
    /// Serve on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", conflicts_with = "output")]
    port: Option<u16>,
    /// A power or energy log to join with the input, as for `report`
    #[arg(long = "sensor", value_name = "FILE", value_hint = ValueHint::FilePath)]
    sensors: Vec<PathBuf>,
    #[command(flatten)]
    narrowing: Narrowing,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        inputs,
        output,
        force,
        port,
        sensors,
        narrowing,
    } = arguments;
    let is_page = |it: &&PathBuf| it.extension() == Some("html".as_ref()) && !it.exists();
    if let Some(page) = inputs.iter().find(is_page) {
        bail!("there is no input {page:?}; to write that file, put -o before it");
    }
    let selection = narrowing.selection()?;
    // SAFETY: no handler is involved. Past `ulimit -f`, the index then fails as on a full disk.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let Some(output) = output else {
        let port = port.unwrap_or(0);
        let server = Server::bind(port).with_context(|| {
            format!(
                "cannot listen on 127.0.0.1:{port}; give another --port, or write a file with -o"
            )
        })?;
        let run = Run::open(&inputs, &sensors)?;
        let (page, timeline) = read(run, &inputs, &selection)?;
        return serve(server, page, timeline);
    };

    ensure_is_for_a_page(&output)?;
    let destination = Destination::of_file(&output, force, &[&inputs[..], &sensors].concat())?;
    let run = Run::open(&inputs, &sensors)?;
    destination.spare(run.files())?;
    let (page, timeline) = read(run, &inputs, &selection)?;
    let failed = || format!("cannot write {output:?}");
    let file = single_file(&page, &timeline.finish()?).with_context(failed)?;
    (destination.write_bytes(file.html.as_bytes())).with_context(failed)?;
    file.coarsened.iter().for_each(|it| terminal::note(it));
    Ok(())
}

/// Not even `--force` puts a page where a run, a trace or any other kind of file is.
fn ensure_is_for_a_page(output: &Path) -> Result<()> {
    ensure!(
        output.extension().is_none_or(|it| it != "ergs"),
        "{output:?} would be taken for part of a run; give -o a name that ends in .html"
    );
    if output.is_file() && output != Path::new("/dev/stdout") {
        let mut start = Vec::new();
        let read = File::open(output).and_then(|it| it.take(14).read_to_end(&mut start));
        read.with_context(|| format!("cannot read {output:?}"))?;
        ensure!(
            b"<!doctype html".starts_with(&start.to_ascii_lowercase()),
            "{output:?} exists and is not HTML; give -o another name"
        );
    }
    Ok(())
}

/// A timeline whose index may still be in the making.
struct Timeline {
    run: Run,
    selection: Selection,
    /// Its maker gives `None` if it needs the clocks.
    early: Option<thread::JoinHandle<Result<Option<Unlinked>>>>,
    clocks: Vec<NodeClock>,
    messages: Messages,
    notes: Vec<String>,
}

/// Analyses the run. Meanwhile another thread indexes a run folder, which is cheap to open twice.
fn read(mut run: Run, inputs: &[PathBuf], selection: &Selection) -> Result<(Page, Timeline)> {
    let selection = run.selection(selection)?;
    let (inputs, own_selection) = (inputs.to_vec(), selection.clone());
    let index_early = move || index(&mut Run::open_quietly(&inputs)?, &own_selection, None);
    let early = run
        .is_folder()
        .then(|| thread::Builder::new().spawn(index_early));
    let mut messages = Messages::default();
    let mut on_message = |sent, received| messages.add(sent, received);
    let analysis = run.analyse_with(&selection, Some(&mut on_message))?;
    let page = Page::new(BUNDLE, &analysis)?;
    let timeline = Timeline {
        notes: notes(&analysis),
        run,
        selection,
        early: early.and_then(io::Result::ok),
        clocks: analysis.waits.map(|it| it.clocks.nodes).unwrap_or_default(),
        messages,
    };
    Ok((page, timeline))
}

/// What only the analysis knows about the timeline.
fn notes(analysis: &Analysis) -> Vec<String> {
    let matching = analysis.waits.as_ref().map(|it| it.matching);
    let unmatched = matching.map_or(0, |it| it.unmatched_sends.max(it.unmatched_receives));
    let notes = [
        (unmatched > 0).then(|| {
            format!("{unmatched} of the run's messages have only one known end, and so no arrow.")
        }),
        analysis.run.added.is_some().then(|| {
            "The timeline and a range's seconds and joules include the work that --separate \
             added. The other views leave it out."
                .to_owned()
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// Without `clocks`, it gives up on several nodes with MPI: only the analysis can align them.
fn index(
    run: &mut Run,
    selection: &Selection,
    clocks: Option<&[NodeClock]>,
) -> Result<Option<Unlinked>> {
    let mut indexer = Indexer::new(selection, run.nodes(), clocks.unwrap_or_default());
    let (may_be_unaligned, mut gave_up) = (clocks.is_none() && run.nodes() > 1, false);
    let read = run.each_node(|mut node| {
        indexer.add(&mut node)?;
        gave_up = may_be_unaligned && indexer.has_mpi();
        ensure!(!gave_up, "the clocks are needed");
        Ok(())
    });
    match gave_up {
        true => Ok(None),
        false => read.map(|()| Some(indexer.finish())),
    }
}

impl Timeline {
    fn finish(mut self) -> Result<Index> {
        if let Err(cause) = self.run.ensure_has_nodes() {
            return Ok(unavailable(&cause, &self.selection));
        }
        let early = self.early.map(|thread| thread.join());
        let early = early.transpose().map_err(|_| anyhow!("indexing failed"))?;
        let unlinked = match early.transpose()?.flatten() {
            Some(unlinked) => Some(unlinked),
            None => index(&mut self.run, &self.selection, Some(&self.clocks))?,
        };
        let mut index = unlinked.context("indexing gave up")?.link(self.messages)?;
        index.set_narrowed(narrowing::describe_with_window(&self.selection));
        self.notes.into_iter().for_each(|note| index.note(note));
        Ok(index)
    }
}

fn unavailable(cause: &anyhow::Error, selection: &Selection) -> Index {
    let mut index = Index::default();
    index.note(format!("There is no timeline: {cause:#}."));
    index.set_narrowed(narrowing::describe_with_window(selection));
    index
}

fn serve(server: Server, page: Page, timeline: Timeline) -> Result<()> {
    let (url, port, index) = (server.url(), server.port(), Arc::new(OnceLock::new()));
    let served = Arc::clone(&index);
    let serving = thread::Builder::new().spawn(move || server.serve(&page, &served))?;
    // No browser is started, since other users could read the token in its command line.
    commands::print(format!("{url}\n"))?;
    let user = std::env::var("USER").map_or_else(|_| String::new(), |name| name + "@");
    let names = rustix::system::uname();
    terminal::note(&format!(
        "open that address in a browser; Ctrl-C ends the server. From another machine, first run\n    \
         ssh -L {port}:127.0.0.1:{port} {user}{}",
        names.nodename().to_string_lossy()
    ));
    let selection = timeline.selection.clone();
    index.get_or_init(|| {
        timeline.finish().unwrap_or_else(|cause| {
            terminal::note(&format!("there is no timeline: {cause:#}"));
            unavailable(&cause, &selection)
        })
    });
    serving.join().map_err(|_| anyhow!("the server failed"))
}
