//! Where a job's ranks leave their parts of one delivery, for the last of them to write.
//!
//! It is a folder in the run's, and needs only what every cluster file system makes atomic.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::compat::Part;

/// How long a rank waits while no other arrives.
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(30);
/// How long it waits for the writer, which could have been killed.
const WRITER_PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

pub struct Gathering(PathBuf);

/// The right to write. The waiting ranks go on when it is dropped.
pub struct Taken(PathBuf);

impl Gathering {
    /// That of the job's flush with this number, or else of its exit.
    pub fn new(run: &Path, job: &str, tool: &str, number: Option<u32>) -> Self {
        let occasion = number.map_or("exit".to_owned(), |number| number.to_string());
        Self(run.join(format!("gathering-{job}-{tool}-{occasion}")))
    }

    pub fn is_open(&self) -> bool {
        // Opening it makes a file server tell the truth.
        fs::read_dir(&self.0).is_ok()
    }

    fn taken(&self) -> PathBuf {
        self.0.with_extension("taken")
    }

    fn arrived(&self) -> usize {
        fs::read_dir(&self.0).map_or(0, Iterator::count)
    }

    /// Gives how many ranks have arrived.
    pub fn join(&self, rank: u32, part: &Part) -> Result<usize> {
        let staged = self.0.with_extension(format!("{rank}-{}", part.pid));
        let join = || {
            fs::write(&staged, serde_json::to_vec(part)?)?;
            fs::create_dir_all(&self.0)?;
            fs::rename(&staged, self.0.join(rank.to_string()))
        };
        join().with_context(|| format!("cannot write in {}", self.0.display()))?;
        Ok(self.arrived())
    }

    /// Of several ranks at once, one succeeds.
    pub fn take(&self) -> Option<Taken> {
        fs::rename(&self.0, self.taken()).ok()?;
        Some(Taken(self.taken()))
    }

    /// Returns once another rank has written.
    pub fn wait(&self) -> Result<()> {
        let start = Instant::now();
        let sleep = || std::thread::sleep((start.elapsed() / 8).min(LONGEST_SLEEP));
        let (mut arrived, mut since) = (0, start);
        while self.is_open() {
            if since.elapsed() > ARRIVAL_PATIENCE / 2 {
                let before = std::mem::replace(&mut arrived, self.arrived());
                ensure!(
                    arrived != before,
                    "only {arrived} of the ranks have flushed within {ARRIVAL_PATIENCE:?}; this \
                     one goes on, and the last will write the outputs"
                );
                since = Instant::now();
            }
            sleep();
        }
        while fs::read_dir(self.taken()).is_ok() {
            ensure!(
                since.elapsed() < WRITER_PATIENCE,
                "another rank is still writing the outputs; this one goes on"
            );
            sleep();
        }
        Ok(())
    }
}

impl Taken {
    pub fn parts(&self) -> Result<Vec<Part>> {
        let read = || -> Result<_> {
            let part = |file: PathBuf| Ok(serde_json::from_slice(&fs::read(file)?)?);
            fs::read_dir(&self.0)?.map(|it| part(it?.path())).collect()
        };
        read().with_context(|| format!("cannot read {}", self.0.display()))
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        // If it stays, the others give up in time.
        let _ = fs::remove_dir_all(&self.0);
    }
}
