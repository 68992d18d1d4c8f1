//! A Cube profile laid out as Score-P's: one root, and GPU work under `KERNELS` on locations of
//! its own, so that every second and joule counts once.

mod anchor;

use std::collections::BTreeMap;
use std::io::{self, Write};

use ergscope_model::summary::{PathMetric, RankTotals};
use ergscope_model::timeline::Name;
use rustc_hash::FxHashMap;

use super::profile::Profile;
use super::{Content, Contents, Job, Needs, Output, Writer};
use crate::cube::archive::{self, ANCHOR};
use crate::cube::order::Shape;
use crate::cube::values::{DATA_MARKER, INDEX_MARKER, SPARSE};

pub const WRITER: Writer = Writer {
    name: "cubex",
    help: "A Cube profile by rank, for Cube, Extra-P and pycubexr",
    needs: Needs::Totals,
    holds: Contents::PROFILE.and(&[Content::Ranks]),
    output: Output::File(write),
};

#[derive(Clone, Copy, PartialEq)]
enum Metric {
    Visits,
    Time,
    Energy,
    LaunchedTime,
    LaunchedEnergy,
    /// By its place among the program's own.
    Own(usize),
}

/// How many metrics come before the program's own.
const FIXED: usize = 5;

impl Metric {
    /// As in Score-P's profiles, visits are stored as exclusive integers, and the rest inclusive.
    fn is_count(self) -> bool {
        self == Self::Visits
    }

    /// Its place among a call's values.
    fn column(self) -> usize {
        match self {
            Self::Visits => 0,
            Self::Time => 1,
            Self::Energy => 2,
            Self::LaunchedTime => 3,
            Self::LaunchedEnergy => 4,
            Self::Own(index) => FIXED + index,
        }
    }
}

/// A node of the call tree.
struct Call<'a> {
    parent: Option<usize>,
    callee: Callee<'a>,
    /// By location, then by metric.
    values: BTreeMap<usize, Vec<f64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Callee<'a> {
    Region(&'a Name),
    Wrapper(&'a str),
}

/// A rank, whose threads are one location and whose GPUs are the next.
struct Group<'a> {
    rank: &'a RankTotals,
    location: usize,
    has_gpu: bool,
}

struct Cube<'a> {
    profile: &'a Profile<'a>,
    metrics: Vec<Metric>,
    own_metrics: &'a [PathMetric],
    /// In preorder.
    calls: Vec<Call<'a>>,
    /// A host's are together.
    groups: Vec<Group<'a>>,
    locations: usize,
}

fn write(job: &mut Job<'_>, out: &mut dyn Write) -> io::Result<()> {
    let program = job.summary.command.first().map_or("program", |it| it);
    let program = program.rsplit('/').next().unwrap_or(program);
    let mut profile = Profile::of(job)?;
    // Cube and Score-P would act on these, which described the file that was read.
    let stale = [
        "CLUSTERING",
        "CUBE_",
        "Cube ",
        "CubePL ",
        "Score-P::",
        "Creator",
    ];
    (profile.metadata).retain(|key, _| !stale.iter().any(|it| key.starts_with(it)));
    let cube = Cube::new(&profile, program, &job.summary.path_metrics);
    let has_joules = cube.metrics.contains(&Metric::Energy);
    let unknown =
        has_joules && profile.has(|it| it.exclusive_s > 0.0 && it.exclusive_energy_j.is_none());
    let notes = [
        profile.lost_spread(),
        profile.lost_characters(anchor::is_unwritable),
        unknown.then(|| "which joules are unknown, as Cube shows them as 0".into()),
        (cube.metrics.contains(&Metric::LaunchedTime))
            .then(|| "which kernels each region launched".into()),
    ];
    job.left_out.extend(notes.into_iter().flatten());

    let anchor = anchor::text(&cube);
    archive::write_member(ANCHOR, anchor.len() as u64, out, |out| {
        out.write_all(anchor.as_bytes())
    })?;
    let inclusive_rows = Shape::new(cube.calls.iter().map(|it| it.parent)).inclusive_rows();
    let preorder = Vec::from_iter(0..cube.calls.len());
    for (id, &metric) in cube.metrics.iter().enumerate() {
        let order = if metric.is_count() {
            &preorder
        } else {
            &inclusive_rows
        };
        cube.write_values(id, metric, order, out)?;
    }
    archive::write_end(out)
}

impl<'a> Cube<'a> {
    fn new(profile: &'a Profile<'a>, program: &'a str, own_metrics: &'a [PathMetric]) -> Self {
        let is_work = |path: usize| profile.tree[path].name.kind.runs_on_device();
        let mut cube = Self {
            profile,
            metrics: Vec::new(),
            own_metrics,
            calls: Vec::new(),
            groups: Vec::new(),
            locations: 0,
        };
        let mut ranks = Vec::from_iter(profile.by_rank.iter());
        let mut first_ranks = FxHashMap::default();
        ranks.sort_by_cached_key(|it| *first_ranks.entry(&it.host).or_insert(it.rank));
        for rank in ranks {
            let (location, has_gpu) = (cube.locations, rank.paths.iter().any(|it| is_work(it.0)));
            cube.locations += 1 + usize::from(has_gpu);
            cube.groups.push(Group {
                rank,
                location,
                has_gpu,
            });
        }
        let places = cube.add_calls(program);
        cube.add_values(&places);
        let has_joules = profile.has(|it| it.exclusive_energy_j.is_some());
        let mut paths = profile.tree.iter().enumerate();
        let has_launches = paths.any(|(index, it)| is_work(index) && it.parent.is_some());
        let metrics = [
            profile
                .has(|it| it.visits.is_some())
                .then_some(Metric::Visits),
            Some(Metric::Time),
            has_joules.then_some(Metric::Energy),
            has_launches.then_some(Metric::LaunchedTime),
            (has_launches && has_joules).then_some(Metric::LaunchedEnergy),
        ];
        cube.metrics.extend(metrics.into_iter().flatten());
        cube.metrics.extend((0..own_metrics.len()).map(Metric::Own));
        cube
    }

    /// Gives each path's place among the calls.
    fn add_calls(&mut self, program: &'a str) -> Vec<usize> {
        let tree = &self.profile.tree;
        let mut add = |parent, callee| {
            self.calls.push(Call {
                parent,
                callee,
                values: BTreeMap::new(),
            });
            self.calls.len() - 1
        };
        let (work, host): (Vec<_>, Vec<_>) =
            (0..tree.len()).partition(|&path| tree[path].name.kind.runs_on_device());
        let roots = host.iter().filter(|&&path| tree[path].parent.is_none());
        let needs_root = roots.count() != 1 || !work.is_empty();
        let root = needs_root.then(|| add(None, Callee::Wrapper(program)));
        let mut places = vec![0; tree.len()];
        for path in host {
            let parent = tree[path].parent.map(|parent| places[parent]);
            places[path] = add(parent.or(root), Callee::Region(&tree[path].name));
        }
        let kernels = (!work.is_empty()).then(|| add(root, Callee::Wrapper("KERNELS")));
        let mut by_name = FxHashMap::default();
        for path in work {
            let callee = Callee::Region(&tree[path].name);
            places[path] = *by_name
                .entry(callee)
                .or_insert_with(|| add(kernels, callee));
        }
        places
    }

    fn add_values(&mut self, places: &[usize]) {
        let zeros = || vec![0.0; FIXED + self.own_metrics.len()];
        let mut add = |call: usize, location, first: Metric, values: &[f64]| {
            let sums = self.calls[call]
                .values
                .entry(location)
                .or_insert_with(zeros);
            let sums = sums.iter_mut().skip(first.column());
            sums.zip(values).for_each(|(sum, it)| *sum += it);
        };
        let locations = self.groups.iter().map(|it| (it.rank.rank, it.location));
        let locations: FxHashMap<_, _> = locations.collect();
        for (index, metric) in self.own_metrics.iter().enumerate() {
            for (rank, path, sum) in &metric.sums {
                if let Some(&location) = locations.get(rank) {
                    add(places[*path], location, Metric::Own(index), &[*sum]);
                }
            }
        }
        for group in &self.groups {
            for &(index, totals) in &group.rank.paths {
                let path = &self.profile.tree[index];
                let is_work = path.name.kind.runs_on_device();
                let (seconds, joules) =
                    (totals.exclusive_s, totals.exclusive_energy_j.unwrap_or(0.0));
                let own = [totals.visits.unwrap_or(0) as f64, seconds, joules];
                let location = group.location + usize::from(is_work);
                add(places[index], location, Metric::Visits, &own);
                if let Some(launcher) = path.parent.filter(|_| is_work) {
                    let launched = &[seconds, joules];
                    add(
                        places[launcher],
                        group.location,
                        Metric::LaunchedTime,
                        launched,
                    );
                }
            }
        }
        for index in (0..self.calls.len()).rev() {
            let (earlier, later) = self.calls.split_at_mut(index);
            let Some(parent) = later[0].parent else {
                continue;
            };
            for (&location, values) in &later[0].values {
                let sums = earlier[parent].values.entry(location).or_insert_with(zeros);
                let inclusive = sums.iter_mut().zip(values).skip(Metric::Time.column());
                inclusive.for_each(|(sum, it)| *sum += it);
            }
        }
    }

    /// `order` has the call of each row. Rows of zeros are left out, but for the first.
    fn write_values(
        &self,
        id: usize,
        metric: Metric,
        order: &[usize],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let rows = (0_u32..).zip(order.iter().map(|&call| &self.calls[call].values));
        let rows =
            rows.filter(|(row, it)| *row == 0 || it.values().any(|it| it[metric.column()] != 0.0));
        let rows = Vec::from_iter(rows);
        // The 1 shows the byte order, and the version is 0.
        let mut index = [INDEX_MARKER, &1_u32.to_le_bytes(), &[0, 0, SPARSE]].concat();
        let numbers = [rows.len() as u32]
            .into_iter()
            .chain(rows.iter().map(|it| it.0));
        index.extend(numbers.flat_map(u32::to_le_bytes));
        archive::write_member(&format!("{id}.index"), index.len() as u64, out, |out| {
            out.write_all(&index)
        })?;
        let bytes = DATA_MARKER.len() as u64 + rows.len() as u64 * self.locations as u64 * 8;
        archive::write_member(&format!("{id}.data"), bytes, out, |out| {
            out.write_all(DATA_MARKER)?;
            let mut row = vec![[0; 8]; self.locations];
            for (_, values) in &rows {
                row.fill([0; 8]);
                for (&location, values) in *values {
                    row[location] = match values[metric.column()] {
                        count if metric.is_count() => (count as u64).to_le_bytes(),
                        value => value.to_le_bytes(),
                    };
                }
                out.write_all(row.as_flattened())?;
            }
            Ok(())
        })
    }
}
