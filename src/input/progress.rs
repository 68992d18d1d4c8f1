//! A bar on standard error, for a read that takes long.

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A read that ends sooner than this shows no bar.
const QUIET: Duration = Duration::from_millis(500);

pub struct Progress {
    bar: ProgressBar,
    /// `None` if it never shows.
    started: Option<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("reading {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"));
        Self {
            bar,
            started: Some(Instant::now()),
        }
    }

    /// For one of several reads that share another's bar.
    pub fn hidden() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            started: None,
        }
    }

    /// Adds work that is not counted in bytes.
    pub fn expect_steps(&self, steps: u64) {
        self.bar.inc_length(steps);
    }

    /// Adds a file to what is to be read.
    pub fn expect(&self, file: &Path) {
        self.bar
            .inc_length(file.metadata().map_or(0, |file| file.len()));
    }

    /// Takes the bar off the terminal, where other text may follow. A later read starts it anew.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        self.bar.reset();
        self.bar.set_length(0);
    }

    pub fn advance(&self, bytes: u64) {
        if self.bar.is_hidden() && self.started.is_some_and(|it| it.elapsed() > QUIET) {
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
