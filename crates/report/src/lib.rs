//! Writes ergscope's reports as text, JSON and CSV.
//!
//! [`text`] is for people: it rounds, shortens and leaves out. [`json`] and [`csv`] are for
//! programs, and keep every digit and whole names. All three buffer their own output.
//!
//! ```
//! use ergscope_analysis::Analysis;
//! use ergscope_report::{Terminal, View};
//!
//! let mut summary = Vec::new();
//! let terminal = Terminal { colour: false, width: 80 };
//! ergscope_report::text(&Analysis::default(), View::Summary, terminal, &mut summary)?;
//! assert!(String::from_utf8_lossy(&summary).contains("No events were recorded."));
//! # Ok::<(), std::io::Error>(())
//! ```

mod call_sites;
mod communication;
mod diff;
mod findings;
mod groups;
mod json;
mod names;
mod rates;
mod sheet;
mod spelling;
mod study;
mod terminal;
mod text;
mod uncounted;
mod views;

use std::io::{self, BufWriter, Write};

use ergscope_analysis::Analysis;

pub use diff::{Comparison, Diff, FlameOf, Limits, Outcome, Side};
pub use study::{StudiedRun, Study};
pub use terminal::{Terminal, print_csv};
pub use text::escape::visible;
pub use text::wrap;
pub use views::score::score;

/// What a report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// Time, energy and trust on one screen.
    Summary,
    /// The largest measured losses.
    Findings,
    /// One row a call path.
    Tree,
    /// One row a name.
    Flat,
    /// Sampled functions.
    Samples,
    /// Joules by sensor and by region.
    Energy,
    /// Kernels, copies and launches.
    Gpu,
    /// MPI calls, messages and waits.
    Mpi,
    /// Hardware counters.
    Counters,
    /// The lines and instructions on which samples fell.
    Source,
    /// What ran, and every warning.
    Metadata,
}

struct Definition {
    name: &'static str,
    help: &'static str,
    text: fn(&Analysis, &mut text::Page) -> io::Result<()>,
    csv: fn(&Analysis, &mut sheet::Sheet) -> io::Result<()>,
}

impl View {
    /// Every view.
    pub const ALL: [Self; 11] = [
        Self::Summary,
        Self::Findings,
        Self::Tree,
        Self::Flat,
        Self::Samples,
        Self::Energy,
        Self::Gpu,
        Self::Mpi,
        Self::Counters,
        Self::Source,
        Self::Metadata,
    ];

    /// What users call it.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// What it shows, in a line.
    pub fn help(self) -> &'static str {
        self.definition().help
    }

    fn definition(self) -> Definition {
        use views::{counters, energy, flat, gpu, metadata, samples, source, summary, tree};
        let define = |name, help, text, csv| Definition {
            name,
            help,
            text,
            csv,
        };
        match self {
            Self::Summary => define(
                "summary",
                "Time, energy and trust on one screen",
                summary::text,
                flat::csv,
            ),
            Self::Findings => define(
                "findings",
                "The largest measured losses, with their evidence",
                views::findings::text,
                views::findings::csv,
            ),
            Self::Tree => define("tree", "Every call path", tree::text, tree::csv),
            Self::Flat => define("flat", "Every name, mark and metric", flat::text, flat::csv),
            Self::Samples => define(
                "samples",
                "CPU time and joules by function, from sampled call stacks",
                samples::text,
                samples::csv,
            ),
            Self::Energy => define(
                "energy",
                "Joules and watts by sensor, region and kernel",
                energy::text,
                energy::csv,
            ),
            Self::Gpu => define(
                "gpu",
                "Kernels, copies, launches, idle time and memory",
                gpu::text,
                gpu::csv,
            ),
            Self::Mpi => define(
                "mpi",
                "MPI's time and bytes by function, size and pair of ranks",
                views::mpi::text,
                views::mpi::csv,
            ),
            Self::Counters => define(
                "counters",
                "Hardware counters; each process's memory and I/O",
                counters::text,
                counters::csv,
            ),
            Self::Source => define(
                "source",
                "Hot source lines and instructions",
                source::text,
                source::csv,
            ),
            Self::Metadata => define(
                "metadata",
                "What ran, and every warning",
                metadata::text,
                metadata::csv,
            ),
        }
    }
}

/// Writes a view for people to read.
pub fn text(
    analysis: &Analysis,
    view: View,
    terminal: Terminal,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    (view.definition().text)(analysis, &mut text::Page::new(&mut out, terminal))?;
    out.flush()
}

/// Writes every section as one JSON object.
pub fn json(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    json::write(analysis, &mut out)?;
    out.flush()
}

/// Writes a view's table as CSV.
pub fn csv(analysis: &Analysis, view: View, out: &mut dyn Write) -> io::Result<()> {
    let mut sheet = sheet::Sheet::new(out);
    (view.definition().csv)(analysis, &mut sheet)?;
    sheet.finish()
}
