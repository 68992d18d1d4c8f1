//! `scorep-score`: what each region of a profile would add to a trace, and a filter.

mod criteria;
mod table;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, iter};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use ergscope_analysis::{Analysis, Selection};
use ergscope_collector::filter::Filter;
use ergscope_model::Kind;

use crate::{commands, filter_file, input, terminal};
use criteria::Criteria;

/// An enter and a leave in OTF2, each with its time; and one counter's value at both.
const VISIT_BYTES: u64 = 26;
const COUNTER_BYTES: u64 = 32;

/// Estimates a trace's size from a profile, and suggests a filter
#[derive(Parser)]
#[command(name = "scorep-score", max_term_width = 100)]
struct Arguments {
    /// List each region
    #[arg(short = 'r')]
    lists_regions: bool,
    /// Show what this filter's rules on names would leave
    #[arg(short, value_name = "FILTER")]
    filter: Option<PathBuf>,
    /// Allow for this many counters
    #[arg(short, value_name = "N", default_value_t = 0)]
    counters: u16,
    /// Mangled names, which are not supported
    #[arg(short = 'm')]
    is_mangled: bool,
    /// The order of the rows
    #[arg(short = 's', value_name = "ORDER", default_value = "maxbuffer")]
    order: Order,
    /// Write initial_scorep.filter. CRITERIA are all, or any of bufferpercent=1, timepervisit=1
    /// (microseconds), visits=0, bufferabsolute=0 (MiB) and type=usr|com|both
    #[arg(short = 'g', value_name = "CRITERIA", num_args = 0..=1, default_missing_value = "")]
    generate: Option<Criteria>,
    /// A profile.cubex, or any input of `ergscope report`
    profile: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "lower")]
enum Order {
    TotalTime,
    TimePerVisit,
    MaxBuffer,
    Visits,
    Name,
}

/// A region, or a group of them.
#[derive(Clone, Default)]
struct Entry {
    name: String,
    class: &'static str,
    /// By rank.
    visits: BTreeMap<u32, u64>,
    exclusive_s: f64,
    is_filtered: bool,
}

impl Entry {
    fn all_visits(&self) -> u64 {
        self.visits
            .values()
            .fold(0, |sum, &it| sum.saturating_add(it))
    }

    fn most_visits(&self) -> u64 {
        self.visits.values().copied().max().unwrap_or(0)
    }

    fn visit_us(&self) -> f64 {
        self.exclusive_s * 1e6 / self.all_visits() as f64
    }

    fn can_be_filtered(&self) -> bool {
        matches!(self.class, "USR" | "COM")
    }

    fn add(&mut self, rank: u32, visits: u64) {
        let sum = self.visits.entry(rank).or_default();
        *sum = sum.saturating_add(visits);
    }

    fn group<'a>(class: &'static str, members: impl Iterator<Item = &'a Self>) -> Self {
        let mut group = Self {
            name: class.into(),
            class,
            ..Self::default()
        };
        for member in members {
            member
                .visits
                .iter()
                .for_each(|(&rank, &visits)| group.add(rank, visits));
            group.exclusive_s += member.exclusive_s;
        }
        group
    }
}

pub fn main(name: &str, mut words: Vec<OsString>) -> Result<ExitCode> {
    // The profile comes last, and must not be taken for the criteria of `-g`.
    if let [.., flag, _] = &words[..]
        && flag == "-g"
    {
        words.insert(words.len() - 1, "--".into());
    }
    let arguments = Arguments::parse_from(iter::once(name.into()).chain(words));
    let filter = arguments
        .filter
        .as_deref()
        .map(filter_file::read)
        .transpose()?;
    if arguments.is_mangled {
        terminal::note_as(name, "not supported, and ignored: -m (names are demangled)");
    }
    if filter
        .as_ref()
        .is_some_and(|it| it.has_file_rules() || it.has_mangled_rules())
    {
        let message = "file rules are not previewed, and MANGLED rules see demangled names; \
                       a run applies both";
        terminal::note_as(name, message);
    }
    let selection = Selection {
        by_rank: true,
        ..Selection::default()
    };
    let analysis = input::analyse(std::slice::from_ref(&arguments.profile), &selection)?;
    let mut regions = regions(&analysis);
    let profile = &arguments.profile;
    anyhow::ensure!(
        !regions.is_empty(),
        "{profile:?} counts no visits; profile a program that has functions or regions instrumented"
    );
    for region in regions.iter_mut().filter(|it| it.can_be_filtered()) {
        let excludes = |it: &Filter| it.excludes_region(&region.name, &region.name);
        region.is_filtered = filter.as_ref().is_some_and(excludes);
    }
    let visit_bytes = VISIT_BYTES + COUNTER_BYTES * u64::from(arguments.counters);
    arguments.order.sort(&mut regions);
    commands::print(table::text(&regions, &arguments, visit_bytes))?;
    if let Some(criteria) = &arguments.generate {
        let most = Entry::group("ALL", regions.iter()).most_visits();
        let chosen = regions
            .iter()
            .filter(|it| it.is_filtered || criteria.picks(it, most, visit_bytes));
        write_filter(
            criteria.file(),
            &Filter::excluding(chosen.map(|it| &*it.name)),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Order {
    fn sort(self, entries: &mut [Entry]) {
        entries.sort_by(|a, b| match self {
            Self::TotalTime => b.exclusive_s.total_cmp(&a.exclusive_s),
            Self::TimePerVisit => b.visit_us().total_cmp(&a.visit_us()),
            Self::MaxBuffer => b.most_visits().cmp(&a.most_visits()),
            Self::Visits => b.all_visits().cmp(&a.all_visits()),
            Self::Name => a.name.cmp(&b.name),
        });
    }
}

/// Those with visits, by name.
fn regions(analysis: &Analysis) -> Vec<Entry> {
    let rows = || analysis.tree.iter().map(|it| &it.row);
    let is_hip = rows().any(|it| it.kind == Kind::GpuApi && it.name.starts_with("hip"));
    let symbols = Vec::from_iter(rows().map(|it| it.name.as_str()));
    let names = ergscope_symbols::demangle(&symbols);
    let mut regions = BTreeMap::<&str, Entry>::new();
    let mut above = Vec::<&str>::new();
    for (path, name) in analysis.tree.iter().zip(&names) {
        above.truncate(path.depth);
        let class = match path.row.kind {
            Kind::Mpi => "MPI",
            Kind::OpenMp => "OMP",
            Kind::GpuApi | Kind::Kernel | Kind::Copy if is_hip => "HIP",
            Kind::GpuApi | Kind::Kernel | Kind::Copy => "CUDA",
            _ => "USR",
        };
        // The user's code on a path to a parallel library.
        for outer in above.iter().filter(|_| class != "USR") {
            regions
                .entry(outer)
                .and_modify(|it| it.class = if it.class == "USR" { "COM" } else { it.class });
        }
        let entry = regions.entry(name).or_insert_with(|| Entry {
            name: name.to_string(),
            class,
            ..Entry::default()
        });
        entry.exclusive_s += path.row.exclusive_s;
        above.push(name);
    }
    for rank in &analysis.by_rank {
        for (path, totals) in &rank.paths {
            let visits = totals.visits.unwrap_or(0);
            regions
                .entry(&names[*path])
                .and_modify(|it| it.add(rank.rank, visits));
        }
    }
    regions
        .into_values()
        .filter(|it| it.all_visits() > 0)
        .collect()
}

/// An earlier file of that name is renamed, as by Score-P.
fn write_filter(name: &str, rules: &str) -> Result<()> {
    let mut said = format!("\nThe filter is in {name}; use it with SCOREP_FILTERING_FILE={name}\n");
    if Path::new(name).symlink_metadata().is_ok() {
        let earlier = name.replace(".filter", &format!("_{}.filter", super::directory::stamp()));
        fs::rename(name, &earlier).with_context(|| format!("cannot rename the earlier {name}"))?;
        said += &format!("The earlier one is now {earlier}\n");
    }
    let text = format!("# The regions that scorep-score -g picked.\n{rules}");
    fs::write(name, text).with_context(|| format!("cannot write {name}"))?;
    commands::print(said)
}
