//! Opens the inputs of the reading commands.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use ergscope_analysis::{Analyser, Analysis, Selection};
use ergscope_formats::{Input, Intervals, Joined, Span, Table};
use ergscope_store::Folder;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A read that ends sooner than this shows no bar.
const QUIET: Duration = Duration::from_millis(500);

/// Analyses the selected part of the run in `paths`, with a progress bar if stderr is a terminal.
pub fn analyse(paths: &[PathBuf], selection: &Selection) -> Result<Analysis> {
    analyse_with_logs(paths, &[], selection)
}

/// As [`analyse`], with the power and energy logs in `logs` beside the run's own sensors.
pub fn analyse_with_logs(
    paths: &[PathBuf],
    logs: &[PathBuf],
    selection: &Selection,
) -> Result<Analysis> {
    let is_folder = |path: &&PathBuf| run_folder(path).is_dir() || is_missing_folder(path);
    let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(is_folder);
    let progress = Rc::new(Progress::new());
    let open = |path: &Path| {
        progress.expect(path);
        let progress = Rc::clone(&progress);
        Input::open_watched(path, move |bytes| progress.advance(bytes))
    };
    let (mut intervals, mut opened_logs) = (Vec::new(), Vec::new());
    for path in files {
        match open(path)? {
            Input::Intervals(table) => intervals.push(table),
            Input::SensorLog(table) => opened_logs.push(table),
        }
    }
    for path in logs {
        opened_logs.push(open(path)?.into_log()?);
    }
    match folders[..] {
        [] => analyse_tables(paths, intervals, opened_logs, selection),
        [folder] if intervals.is_empty() => {
            analyse_run(run_folder(folder), opened_logs, selection, &progress)
        }
        _ => bail!(
            "{} inputs were given, but a report covers one run; report on each in turn",
            paths.len()
        ),
    }
}

/// Only chooses the words for a path that does not exist.
fn is_missing_folder(path: &Path) -> bool {
    !path.exists() && path.extension().is_none_or(|extension| extension == "erg")
}

fn analyse_tables(
    paths: &[PathBuf],
    intervals: Vec<Table>,
    logs: Vec<Table>,
    selection: &Selection,
) -> Result<Analysis> {
    let command = paths.iter().map(|path| path.display().to_string());
    let mut analyser = Analyser::new(command.collect(), selection);
    let intervals = Intervals::read(intervals)?;
    analyser.add(&mut Joined::new(intervals, logs, Span::WithLogs)??)?;
    let mut analysis = analyser.finish()?;
    // A table is complete, but does not say how its program ended.
    analysis.run.exit_code = None;
    analysis
        .run
        .metadata
        .insert("ergscope.input".into(), "tables".into());
    Ok(analysis)
}

fn analyse_run(
    path: &Path,
    mut logs: Vec<Table>,
    selection: &Selection,
    progress: &Progress,
) -> Result<Analysis> {
    let folder = Folder::open(path)?;
    let files = folder.node_files()?;
    ensure!(
        logs.is_empty() || files.len() == 1,
        "a sensor log is of one node, but {path:?} holds {}; report on it without --sensor",
        files.len()
    );
    files.iter().for_each(|file| progress.expect(file));
    let mut analyser = Analyser::new(folder.manifest().command.clone(), selection);
    analyser.expect_nodes(files.len());
    ergscope_store::read_nodes(&files, |mut reader| {
        let mut reached = 0;
        reader.on_progress(move |offset| {
            progress.advance(offset.saturating_sub(reached));
            reached = offset.max(reached);
        });
        let mut reader = crate::code::Resolving::new(reader);
        match std::mem::take(&mut logs) {
            logs if logs.is_empty() => analyser.add(&mut reader)?,
            logs => analyser.add(&mut Joined::new(reader, logs, Span::Recorded)??)?,
        }
        anyhow::Ok(())
    })?;
    Ok(analyser.finish()?)
}

/// Shell completion often ends on a file inside the run.
fn run_folder(path: &Path) -> &Path {
    let folder = path.parent().map(|folder| {
        if folder == Path::new("") {
            Path::new(".")
        } else {
            folder
        }
    });
    folder.filter(|_| Folder::is_part(path)).unwrap_or(path)
}

struct Progress {
    bar: ProgressBar,
    started: Instant,
}

impl Progress {
    fn new() -> Self {
        let style = ProgressStyle::with_template("reading {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"));
        Self {
            bar,
            started: Instant::now(),
        }
    }

    /// Adds a file to what is to be read.
    fn expect(&self, file: &Path) {
        self.bar
            .inc_length(file.metadata().map_or(0, |file| file.len()));
    }

    fn advance(&self, bytes: u64) {
        if self.bar.is_hidden() && self.started.elapsed() > QUIET {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(bytes);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
