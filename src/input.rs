//! Opens the inputs of the reading commands, whatever their format, as one [`Run`].

mod excerpt;
mod progress;
mod sharding;
mod sorting;

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use ergscope_analysis::{Analyser, Analysis, OnMessage, Selection};
use ergscope_formats::{Intervals, Joined, Nodes, Recording, Span};
use ergscope_model::{Warning, code};

use crate::shards::Shards;
use excerpt::Excerpt;
pub use excerpt::{Processes, Wanted};
pub use progress::Progress;
use sorting::Sorted;

/// The format of plain CSV tables, as the metadata names it.
const TABLES: &str = "tables";

/// Analyses the selected part of the run in `paths`, with a progress bar if stderr is a terminal.
pub fn analyse(paths: &[PathBuf], selection: &Selection) -> Result<Analysis> {
    Run::open(paths, &[])?.analyse(selection)
}

/// One run, whose nodes can be read any number of times.
pub struct Run {
    command: Vec<String>,
    /// `None` for a run folder.
    format: Option<String>,
    parts: Parts,
    /// The nodes of one shard, if the others are passed over.
    kept: Option<Range<usize>>,
    /// By node, if only some processes' part of it is read.
    wanted: Vec<Processes>,
    /// Their contents tell it from other runs, and so do the node files' sizes.
    identifying: Vec<PathBuf>,
    files: Vec<PathBuf>,
    progress: Rc<Progress>,
}

enum Parts {
    NodeFiles(Vec<PathBuf>),
    Opened(Box<dyn Nodes>),
    Shards(Shards),
}

impl Run {
    /// Opens a run folder, another tool's files or tables, and joins the sensor logs with them.
    pub fn open(paths: &[PathBuf], logs: &[PathBuf]) -> Result<Self> {
        Self::open_with(paths, logs, Progress::new())
    }

    /// As [`open`](Self::open), with no progress bar.
    pub fn open_quietly(paths: &[PathBuf]) -> Result<Self> {
        Self::open_with(paths, &[], Progress::hidden())
    }

    fn open_with(paths: &[PathBuf], log_paths: &[PathBuf], progress: Progress) -> Result<Self> {
        let progress = Rc::new(progress);
        let Sorted {
            folders,
            foreign,
            shards,
            intervals,
            mut logs,
        } = Sorted::of(paths, log_paths, &progress)?;
        let is_tables = folders.is_empty() && foreign.is_none();
        let mut identifying = [if is_tables { paths } else { &[] }, log_paths].concat();
        identifying.extend(folders.iter().map(|it| it.manifest_file()));
        identifying.extend(
            foreign
                .iter()
                .flat_map(|it| &it.1)
                .map(|it| it.path().to_owned()),
        );
        let mut files = [&identifying[..], &shards].concat();
        for anchor in &identifying {
            if anchor.extension().is_some_and(|it| it == "otf2") {
                files.extend(["def", ""].map(|it| anchor.with_extension(it)));
            }
        }
        let given = || paths.iter().map(|it| it.display().to_string()).collect();
        let (command, format, parts) = match (&folders[..], foreign) {
            ([], None) if !shards.is_empty() && intervals.is_empty() => {
                ensure!(
                    logs.is_empty(),
                    "shards hold sums; give --sensor where the shards are made"
                );
                let shards = Shards::open(shards)?;
                let origin = shards.origin().clone();
                (origin.command, origin.format, Parts::Shards(shards))
            }
            _ if !shards.is_empty() => bail!(
                "{:?} is a shard, and other inputs are not; give the shards of one run alone",
                shards[0]
            ),
            ([], None) => {
                let (intervals, logs) = (Intervals::read(intervals)?, std::mem::take(&mut logs));
                let node = Recording::new(Joined::new(intervals, logs, Span::WithLogs)??);
                (
                    given(),
                    Some(TABLES.into()),
                    Parts::Opened(Box::new(vec![node])),
                )
            }
            ([], Some((reader, files))) if intervals.is_empty() => {
                let mut nodes = (reader.open)(files)?;
                if !logs.is_empty() {
                    nodes.assume_one_node();
                }
                let command = nodes.command().unwrap_or_else(given);
                (command, Some(reader.name.into()), Parts::Opened(nodes))
            }
            ([folder], None) if intervals.is_empty() => {
                let command = folder.manifest().command.clone();
                (command, None, Parts::NodeFiles(folder.node_files()?))
            }
            _ => bail!(
                "{} inputs were given, but they are not one run; give each in turn, or compare them with \
                 `report --by KEY`",
                paths.len()
            ),
        };
        if let Parts::NodeFiles(nodes) = &parts {
            files.extend_from_slice(nodes);
        }
        let mut run = Self {
            command,
            format,
            parts,
            kept: None,
            wanted: Vec::new(),
            identifying,
            files,
            progress,
        };
        if !logs.is_empty() {
            ensure!(
                run.nodes() == 1,
                "a sensor log is of one node, but {:?} holds {}; report on it without --sensor",
                paths[0],
                run.nodes()
            );
            let mut joined = Vec::new();
            run.each_node(|node| {
                let node = Joined::new(node, std::mem::take(&mut logs), Span::Recorded)??;
                joined.push(Recording::new(node));
                Ok(())
            })?;
            run.parts = Parts::Opened(Box::new(joined));
        }
        Ok(run)
    }

    /// How many nodes it has.
    pub fn nodes(&self) -> usize {
        match &self.parts {
            Parts::NodeFiles(files) => files.len(),
            Parts::Opened(nodes) => nodes.count(),
            Parts::Shards(shards) => shards.origin().nodes,
        }
    }

    /// Whether it is a run folder with nothing joined to it.
    pub fn is_folder(&self) -> bool {
        matches!(self.parts, Parts::NodeFiles(_))
    }

    /// The files that it is read from, and the folder of an OTF2 archive's events.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The program and its arguments, or else the paths that were given.
    pub fn command(&self) -> &[String] {
        &self.command
    }

    /// Gives each node's recording, in order.
    pub fn each_node(&mut self, mut each: impl FnMut(Recording) -> Result<()>) -> Result<()> {
        let mut kept = self.kept();
        let mut wanted = self.wanted.iter().skip(kept.start).cloned();
        let files = match &mut self.parts {
            Parts::NodeFiles(files) => &files[kept],
            Parts::Shards(_) => return self.ensure_has_nodes(),
            Parts::Opened(nodes) => {
                return kept.try_for_each(|index| each(nodes.node(index)?));
            }
        };
        files.iter().for_each(|file| self.progress.expect(file));
        ergscope_store::read_nodes(files, |mut reader| {
            let (progress, mut reached) = (Rc::clone(&self.progress), 0);
            reader.on_progress(move |offset| {
                progress.advance(offset.saturating_sub(reached));
                reached = offset.max(reached);
            });
            let node = crate::code::Resolving::new(reader);
            each(match wanted.next() {
                Some(wanted) => Recording::new(Excerpt::new(node, wanted)?),
                None => Recording::new(node),
            })
        })
    }

    /// Analyses the selected part.
    pub fn analyse(&mut self, selection: &Selection) -> Result<Analysis> {
        self.analyse_with(selection, None)
    }

    /// As [`analyse`](Self::analyse), and tells of each of MPI's messages.
    pub fn analyse_with(
        &mut self,
        selection: &Selection,
        on_message: Option<OnMessage<'_>>,
    ) -> Result<Analysis> {
        let selection = &self.selection(selection)?;
        let mut analyser = Analyser::new(self.command.clone(), selection);
        analyser.expect_some_nodes(self.kept(), self.nodes());
        match &self.parts {
            Parts::Shards(shards) => shards.merge_into(&mut analyser, &self.progress)?,
            _ => self.each_node(|mut node| Ok(analyser.add(&mut node)?))?,
        }
        let mut analysis = analyser.finish_with(on_message)?;
        self.progress.clear();
        if let Some(format) = &self.format {
            mark_foreign(&mut analysis, format);
        }
        Ok(analysis)
    }
}

fn mark_foreign(analysis: &mut Analysis, format: &str) {
    // Such a file may be complete, but does not say how its program ended.
    analysis.run.exit_code = None;
    let metadata = &mut analysis.run.metadata;
    metadata.insert("ergscope.input".into(), format.into());
    let warnings = &mut analysis.trust.warnings;
    let is_said = warnings.iter().any(|it| it.code == code::NO_SENSOR);
    let has_joules = analysis.regions.iter().any(|it| it.energy.is_some());
    if analysis.energy.domains.is_empty() && !has_joules && !is_said {
        let message = "the input holds no power or energy; a trace takes a log with --sensor";
        warnings.push(Warning::new(code::NO_SENSOR, message));
    }
}
