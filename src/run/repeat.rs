//! `ergscope run --repeat N`: one `ergscope run` after another, each into a folder of its own.
//!
//! A run gives its descriptors and its signals over to the program for good, so each is a process.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use ergscope_analysis::Selection;
use ergscope_report::Terminal;
use ergscope_store::{Error, Folder};

use super::folder;
use super::launcher::Launch;
use super::program::Program;
use super::signals::{self, Relay};
use crate::settings::Settings;
use crate::{helper, repeats, study, terminal};

/// An error means that no repeat was started. `words` is the length of the program's command.
pub fn run(settings: &Settings, program: &Program, words: usize) -> Result<ExitCode> {
    ensure!(
        Launch::find().is_none(),
        "--repeat cannot start one rank of a job again; put the launcher inside, as in \
         `ergscope run --repeat {} -- mpirun …`",
        settings.repeat
    );
    let path = settings.output.clone();
    let path = path.unwrap_or_else(|| folder::claim_default_folder(&program.name()));
    let mut series = Series::claim(&path, settings.force)?;
    let input = Input::note();

    let mut relay = Relay::begin();
    for number in 1..=settings.repeat {
        let of = format!("repeat {number} of {}", settings.repeat);
        if !settings.quiet {
            terminal::note(&of);
        }
        input.rewind();
        let mut command = one_run(&repeats::path(&path, number), words);
        relay.restore_in(&mut command);
        let exit = command
            .spawn()
            .and_then(|mut run| relay.along_with(&mut run));
        let exit = exit.with_context(|| format!("cannot start {of}"))?;
        if number == 1 {
            series.replace_earlier()?;
        }
        let interrupted = relay.interruption().filter(|_| number < settings.repeat);
        if !exit.success() || interrupted.is_some() {
            let how = if exit.success() {
                "was interrupted"
            } else {
                "failed"
            };
            terminal::note(&format!(
                "{of} {how}, and no more are made; see {}",
                path.display()
            ));
            drop(relay);
            return Ok(end_as(exit, interrupted));
        }
    }
    drop(relay);
    if !settings.quiet
        && let Err(cause) = summarise(&path)
    {
        terminal::note(&format!("{cause:#}"));
    }
    Ok(ExitCode::SUCCESS)
}

/// Our own command line, with flags at its end that overrule the others.
fn one_run(folder: &Path, words: usize) -> Command {
    let mut options = Vec::from_iter(std::env::args_os().skip(1));
    let program = options.split_off(options.len() - words);
    options.pop_if(|last| last == "--");
    let mut output = OsString::from("--output=");
    output.push(folder);
    let mut command = helper::own_binary();
    command.args(options).arg(output);
    command.args(["--repeat=1", "--quiet", "--"]).args(program);
    command
}

fn end_as(exit: ExitStatus, interrupted: Option<i32>) -> ExitCode {
    match exit.signal().or(interrupted.filter(|_| exit.success())) {
        Some(signal) => signals::die_by(signal),
        None => ExitCode::from(exit.code().unwrap_or(0) as u8),
    }
}

fn summarise(path: &Path) -> Result<()> {
    let (study, _) = study::of(
        &repeats::list(path),
        vec!["ranks".into()],
        &Selection::default(),
    )?;
    study.text(Terminal::stderr(), &mut io::stderr())?;
    terminal::note(&format!(
        "the runs are in {}; `ergscope diff` compares them with others",
        path.display()
    ));
    Ok(())
}

/// The folder of the repeats, and the runs that it held before.
struct Series {
    first: PathBuf,
    earlier: Vec<Folder>,
    _lock: Option<File>,
}

impl Series {
    fn claim(path: &Path, force: bool) -> Result<Self> {
        let unwritable = |cause| Error::Write {
            path: path.into(),
            cause,
        };
        fs::create_dir_all(path).map_err(unwritable)?;
        let lock = ergscope_store::lock(path)?;
        // Replacing that repeat would remove a run that lies elsewhere.
        let mut places = (1..=repeats::MAX_REPEATS).map(|number| repeats::path(path, number));
        if let Some(link) = places.find(|it| it.is_symlink()) {
            bail!("{link:?} is a link; remove it, or choose another folder with -o");
        }
        let repeats = repeats::list(path).into_iter().map(|it| Folder::open(&it));
        let mut earlier = repeats.collect::<Result<Vec<_>, _>>().with_context(|| {
            format!("{path:?} holds other files than repeats; choose another folder with -o")
        })?;
        earlier.extend(Folder::open(path));
        ensure!(
            force || earlier.is_empty(),
            Error::Occupied { path: path.into() }
        );
        ensure!(
            !earlier.iter().any(Folder::is_being_written),
            Error::InUse { path: path.into() }
        );
        Ok(Self {
            first: repeats::path(path, 1),
            earlier,
            _lock: lock,
        })
    }

    /// Once the first repeat has started, none of the earlier runs may pass for another of them.
    fn replace_earlier(&mut self) -> Result<()> {
        let Ok(first) = Folder::open(&self.first) else {
            return Ok(());
        };
        if self
            .earlier
            .iter()
            .any(|it| it.manifest() == first.manifest())
        {
            return Ok(());
        }
        for run in self.earlier.drain(..).filter(|it| it.path() != self.first) {
            let mut files = run.node_files()?.into_iter().chain([run.manifest_file()]);
            (files.try_for_each(fs::remove_file))
                .with_context(|| format!("cannot remove the earlier run in {:?}", run.path()))?;
            // It stays if the user keeps files of their own in it.
            let _ = fs::remove_dir(run.path());
        }
        Ok(())
    }
}

/// Standard input and where it stood, if it is a file.
struct Input(Option<(File, u64)>);

impl Input {
    fn note() -> Self {
        let file = io::stdin()
            .as_fd()
            .try_clone_to_owned()
            .map(File::from)
            .ok();
        let file = file.filter(|it| it.metadata().is_ok_and(|it| it.is_file()));
        Self(file.and_then(|mut file| file.stream_position().ok().map(|start| (file, start))))
    }

    /// So that `./app < input` reads the same each time.
    fn rewind(&self) {
        if let Some((file, start)) = &self.0 {
            let _ = (&*file).seek(SeekFrom::Start(*start));
        }
    }
}
