//! What Caliper's records mean: profiles in `.cali` or json-split, and event traces in `.cali`.

mod columns;
mod context;
mod file;
mod gpu;
mod messages;
mod power;
mod split;
mod table;
mod threads;
mod trace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ergscope_model::{Kind, Warning, code};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::totals::{About, CallTree, Totals, UNREAD, WORLD_SIZE};
use crate::{Error, InputFile, Nodes, Reader};
use table::Table;
use trace::Trace;

pub(crate) const CALI: Reader = Reader {
    name: "cali",
    recognises: |head| head.trim_ascii_start().starts_with(b"__rec="),
    open: |files| open(files, file::read),
};

pub(crate) const JSON_SPLIT: Reader = Reader {
    name: "json-split",
    recognises: split::is_split,
    open: |files| open(files, split::read),
};

const VERSION: &str = "cali.caliper.version";
pub(crate) const RANK: &str = "mpi.rank";
pub(crate) const CHANNEL: &str = "spot.channel";
/// A spot file's other channels repeat the time of this one.
pub(crate) const REGION_CHANNEL: &str = "regionprofile";

/// The nested attributes that tell a region's kind. An export takes the first of each kind.
pub(crate) const KINDS: &[(&str, Kind)] = &[
    ("region", Kind::User),
    ("function", Kind::Function),
    ("mpi.function", Kind::Mpi),
    ("omp.construct", Kind::OpenMp),
    ("gpu.api", Kind::GpuApi),
    ("cupti.runtimeAPI", Kind::GpuApi),
    ("cupti.driverAPI", Kind::GpuApi),
    ("rocm.api", Kind::GpuApi),
    ("gpu.kernel", Kind::Kernel),
    ("gpu.copy", Kind::Copy),
    ("gpu.call_site", Kind::CallSite),
];

fn kind_of(attribute: &str) -> Option<Kind> {
    KINDS.iter().find(|it| it.0 == attribute).map(|it| it.1)
}

/// The nested attribute whose values are names of this kind.
pub fn attribute_of(kind: Kind) -> &'static str {
    KINDS.iter().find(|it| it.1 == kind).unwrap_or(&KINDS[0]).0
}

type Globals = BTreeMap<String, String>;

/// What one file holds.
#[derive(Default)]
struct Contents {
    globals: Globals,
    table: Table,
    /// If it has one, the table is of no use.
    trace: Option<Trace>,
    /// Where it breaks off, in words.
    cut: Option<String>,
}

type Read = fn(&mut InputFile, &mut CallTree) -> Result<Contents, Error>;

fn open(mut files: Vec<InputFile>, read: Read) -> Result<Box<dyn Nodes>, Error> {
    let mut seen = FxHashSet::default();
    files.retain(|it| seen.insert(it.path().canonicalize().unwrap_or(it.path().into())));
    let mut unranked = 0;
    let (mut totals, mut traces) = (Totals::default(), Vec::new());
    let mut owners = Owners::default();
    let (first, is_alone) = (files[0].path().to_owned(), files.len() == 1);
    for (index, mut file) in (0..).zip(files) {
        let contents = read(&mut file, &mut totals.tree)?;
        let (path, globals) = (file.path(), &contents.globals);
        if index > 0 && contents.trace.is_some() == traces.is_empty() {
            let cause = format!("only one of it and {first:?} is an event trace");
            return Err(Error::of_several_runs(path, &cause));
        }
        describe(&contents, path, &mut totals.about);
        let own_rank = globals.get(RANK).and_then(|rank| rank.parse().ok());
        unranked += usize::from(
            own_rank.is_none()
                && !contents.table.names_ranks()
                && !contents.trace.as_ref().is_some_and(Trace::names_ranks),
        );
        let own_rank = own_rank.or((!is_alone).then_some(index));
        let ranks = match contents.trace {
            Some(mut trace) => {
                trace.finish(own_rank, globals, path, &mut totals.about);
                let unread = contents
                    .table
                    .unread_in_trace()
                    .filter(|it| !trace.power.has(it));
                let unread = Vec::from_iter(unread).join(", ");
                if !unread.is_empty() {
                    totals.about.metadata.insert(UNREAD.into(), unread);
                }
                let ranks = trace.ranks();
                traces.push(trace);
                ranks
            }
            None => {
                let added = contents.table.finish(own_rank, globals, path, &mut totals);
                added.map_err(|cause| match &contents.cut {
                    Some(cut) => Error::new(path, format!("it {cut}, and {cause}")),
                    None => Error::new(path, cause),
                })?
            }
        };
        if totals.lacks.merged_ranks.is_some() && !is_alone {
            return Err(Error::of_several_runs(path, "it sums up a whole run"));
        }
        owners.claim(ranks, path)?;
    }
    if unranked > 0 && !is_alone {
        let message = format!(
            "files that state no rank ({unranked} in all) are numbered in their order and summed as \
             ranks of one run; if they are separate runs, compare them with --by"
        );
        (totals.about.warnings).push(Warning::new(code::MIXED_RUNS, message));
    }
    owners.check(&mut totals);
    match traces.is_empty() {
        true => totals.into_nodes().map_err(|it| Error::new(&first, it)),
        false => Ok(trace::into_nodes(traces, totals.tree, totals.about)),
    }
}

/// The ranks of the run that the file is of.
fn world_size(globals: &Globals) -> Option<u32> {
    let size = |key| globals.get(key)?.parse().ok().filter(|&size| size > 0);
    size(WORLD_SIZE).or_else(|| size("jobsize"))
}

/// Where files differ, the first counts.
fn describe(contents: &Contents, file: &Path, about: &mut About) {
    let globals = &contents.globals;
    for (key, value) in globals {
        (about.metadata.entry(key.clone())).or_insert_with(|| value.clone());
    }
    about.world_size = about.world_size.or(world_size(globals));
    // Adiak writes a list so, and does not mark a comma inside a word.
    let command = globals.get("cmdline");
    let command = command.and_then(|it| it.strip_prefix('[')?.strip_suffix(']'));
    let command = command.map(|words| words.split(',').map(str::to_owned).collect());
    about.command = about.command.take().or(command);
    about.is_cut |= contents.cut.is_some();
    about.warnings.extend(contents.cut.iter().map(|cut| {
        let message = format!("{file:?} {cut}; what it holds until there is here");
        Warning::new(code::DAMAGED_INPUT, message)
    }));
}

/// The file that holds each rank.
#[derive(Default)]
struct Owners(FxHashMap<u32, PathBuf>);

impl Owners {
    fn claim(&mut self, ranks: Vec<u32>, file: &Path) -> Result<(), Error> {
        for rank in ranks {
            if let Some(other) = self.0.insert(rank, file.to_owned()) {
                let cause = format!("it holds rank {rank}, as {other:?} does");
                return Err(Error::of_several_runs(file, &cause));
            }
        }
        Ok(())
    }

    /// Keeps the run's size only if all its ranks are here, and it used MPI.
    fn check(&self, totals: &mut Totals) {
        let (about, held) = (&mut totals.about, self.0.len());
        let size = about.world_size.take();
        if totals.lacks.merged_ranks.is_some() || held == 0 {
            return;
        }
        if let Some(size) = size.filter(|&size| held < size as usize) {
            let message = format!(
                "the input holds {held} of the run's {size} ranks, so its totals are too low; \
                 give the files of all ranks, or their folder"
            );
            about
                .warnings
                .push(Warning::new(code::NOT_MEASURED, message));
        } else if held > 1 && self.0.keys().all(|&rank| Some(rank) < size) {
            about.world_size = size;
        }
    }
}
