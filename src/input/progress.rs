//! A bar on standard error, for a read that takes long.

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A read that ends sooner than this shows no bar.
const QUIET: Duration = Duration::from_millis(500);

pub struct Progress {
    bar: ProgressBar,
    started: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("reading {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"));
        Self {
            bar,
            started: Instant::now(),
        }
    }

    /// Adds a file to what is to be read.
    pub fn expect(&self, file: &Path) {
        self.bar
            .inc_length(file.metadata().map_or(0, |file| file.len()));
    }

    pub fn advance(&self, bytes: u64) {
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
