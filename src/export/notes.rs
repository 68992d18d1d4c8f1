//! Says what an export left out, and passes on the run's warnings, which no format holds.

use ergscope_analysis::{Analysis, Shortfall};
use ergscope_formats::export::{Content, Needs, Writer};
use ergscope_model::{Warning, code};

use crate::terminal;

/// Nodes that are analysed one by one could each have their own.
const MAX_WARNINGS: usize = 20;

type Has = fn(&Analysis) -> bool;

const CONTENTS: &[(Content, &str, Has)] = &[
    (Content::Events, "the timeline", |it| it.run.events > 0),
    (Content::Ranks, "each rank's share", |it| {
        it.run.ranks > 1 && it.run.lacks.merged_ranks.is_none()
    }),
    (Content::Visits, "visits", |it| {
        it.regions.iter().any(|row| row.visits > 0)
    }),
    (Content::RegionJoules, "joules by region", |it| {
        it.regions.iter().any(|row| row.energy.is_some())
    }),
    (Content::Power, "power over time", |it| {
        it.energy.domains.iter().any(|it| it.joules.is_some())
    }),
    (Content::Messages, "MPI's messages", |it| {
        it.mpi.is_some() && !it.run.lacks.messages
    }),
    (Content::Marks, "marks", |it| !it.marks.is_empty()),
    (Content::Metrics, "metrics", |it| !it.metrics.is_empty()),
    (Content::Samples, "sampled stacks", |it| {
        it.sampled.as_ref().is_some_and(|it| !it.tree.is_empty())
    }),
    (Content::Counters, "hardware counters", |it| {
        !it.cpu_counts.is_empty() || !it.kernel_counters.is_empty()
    }),
    (Content::Metadata, "metadata", |it| {
        !it.run.metadata.is_empty()
    }),
    (
        Content::HotSpots,
        "samples by source line and instruction",
        |it| {
            (it.source.as_ref())
                .is_some_and(|it| !it.kernels.is_empty() || !it.functions.is_empty())
        },
    ),
    (Content::Resources, "each process's memory and I/O", |it| {
        !it.processes.is_empty()
    }),
];

/// These only concern joules by region.
const OF_THE_FIT: [&str; 4] = [
    code::INSEPARABLE,
    code::BELOW_RESOLUTION,
    code::POOR_FIT,
    code::NODES_SAMPLED,
];

#[derive(Default)]
pub struct Notes {
    present: Vec<Content>,
    has_intervals: bool,
    has_estimates: bool,
    has_shapes: bool,
    warnings: Vec<Warning>,
    more_warnings: u64,
    pub shortfall: Shortfall,
}

impl Notes {
    pub fn learn(&mut self, analysis: &Analysis) {
        for (content, _, has) in CONTENTS {
            if !self.present.contains(content) && has(analysis) {
                self.present.push(*content);
            }
        }
        for joules in analysis.regions.iter().filter_map(|row| row.energy) {
            self.has_intervals |= joules.interval.is_some();
            self.has_estimates |= joules.method.is_share();
        }
        self.has_shapes |= analysis.gpu.iter().any(|gpu| !gpu.shapes.is_empty());
        for warning in &analysis.trust.warnings {
            if warning.code == code::NO_SENSOR || self.warnings.contains(warning) {
                continue;
            }
            match self.warnings.len() {
                MAX_WARNINGS => self.more_warnings += 1,
                _ => self.warnings.push(warning.clone()),
            }
        }
    }

    /// For warnings about the whole run, which those of its nodes must not crowd out.
    pub fn put_first(&mut self, mut warnings: Vec<Warning>) {
        warnings.append(&mut self.warnings);
        self.warnings = warnings;
    }

    /// `own` is what the writer itself left out.
    pub fn tell(self, writer: &Writer, own: Vec<String>) {
        let has_joules = writer.holds.contains(&Content::RegionJoules);
        for Warning { code, message } in &self.warnings {
            if has_joules || !OF_THE_FIT.contains(&code.as_str()) {
                terminal::note(&format!("{code}: {message}"));
            }
        }
        if self.more_warnings > 0 {
            let more = self.more_warnings;
            terminal::note(&format!("`ergscope report` sums up {more} more warnings"));
        }
        let lost = CONTENTS.iter().filter(|(content, ..)| {
            self.present.contains(content) && !writer.holds.contains(content)
        });
        let mut lost: Vec<_> = lost.map(|it| it.1.to_owned()).collect();
        if has_joules && self.has_intervals {
            lost.push("the joules' 95% intervals".into());
        }
        if has_joules && self.has_estimates {
            lost.push("which joules are only a share by time".into());
        }
        if self.has_shapes && writer.needs != Needs::Timelines {
            lost.push("kernels' launch shapes".into());
        }
        lost.extend(self.of_timeline(writer).into_iter().flatten().chain(own));
        if !lost.is_empty() {
            terminal::note(&format!("left out of {}: {}", writer.name, lost.join("; ")));
        }
    }

    fn of_timeline(&self, writer: &Writer) -> [Option<String>; 3] {
        let Shortfall {
            has_totals,
            reopened,
            untimed,
            ..
        } = self.shortfall;
        let shows_visits = writer.needs == Needs::Timelines;
        [
            has_totals.then(|| "events for the time of which only totals were kept".into()),
            (shows_visits && reopened > 0).then(|| {
                format!("the entries of regions that were open where measuring began ({reopened})")
            }),
            (shows_visits && untimed > 0)
                .then(|| format!("visits of throttled functions that were not timed ({untimed})")),
        ]
    }
}
