//! `ergscope report --by`: reads many runs, a few at a time, for one table.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use ergscope_analysis::Selection;
use ergscope_model::{Warning, code};
use ergscope_report::{StudiedRun, Study};
use ergscope_store::Folder;

use crate::input::{self, Run};

/// Other files may be the ranks of one run, but run folders cannot.
pub fn are_several_runs(inputs: &[PathBuf]) -> bool {
    inputs
        .iter()
        .filter(|it| Folder::open(it).is_ok())
        .nth(1)
        .is_some()
}

/// With the number of inputs that could not be read.
pub fn of(inputs: &[PathBuf], keys: Vec<String>, selection: &Selection) -> Result<(Study, usize)> {
    let mut seen = BTreeSet::new();
    if let Some(twice) = keys.iter().find(|&key| !seen.insert(key)) {
        bail!("--by names {twice:?} twice");
    }
    // Overlapping patterns of the shell would otherwise count a run twice.
    let mut seen = BTreeSet::new();
    let is_new = |path: &&PathBuf| seen.insert(path.canonicalize().unwrap_or(path.to_path_buf()));
    let inputs = Vec::from_iter(inputs.iter().filter(is_new));
    let progress = input::Progress::new();
    progress.expect_steps(inputs.len() as u64);
    let results = crate::parallel::in_parallel(&inputs, |input| {
        let run = read(input, selection);
        progress.advance(1);
        run
    });
    drop(progress);
    let (mut runs, mut unread) = (Vec::new(), Vec::new());
    for (input, result) in inputs.iter().zip(results) {
        match result.unwrap_or_else(|| Err(anyhow!("reading it failed"))) {
            Ok(run) => runs.push(run),
            Err(cause) => unread.push((input, cause)),
        }
    }
    if let Some((input, cause)) = unread.first().filter(|_| runs.is_empty()) {
        bail!("no run could be read; of {input:?}: {cause:#}");
    }
    let warning = |(input, cause): &(_, anyhow::Error)| {
        Warning::new(
            code::DAMAGED_INPUT,
            format!("{input:?} is left out: {cause:#}"),
        )
    };
    let study = Study::of(keys, &runs, unread.iter().map(warning).collect());
    Ok((study.map_err(|message| anyhow!(message))?, unread.len()))
}

fn read(input: &Path, selection: &Selection) -> Result<StudiedRun> {
    let mut run = Run::open_quietly(&[input.to_owned()])?;
    let analysis = run.analyse(selection)?;
    Ok(StudiedRun::of(
        input.display().to_string(),
        run.nodes(),
        analysis,
    ))
}
