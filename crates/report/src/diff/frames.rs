//! The call paths of both sides as one tree, for the flame graph.

use std::collections::HashMap;

use ergscope_analysis::{Analysis, Sampled, Step};
use ergscope_model::Kind;

use super::change::Change;
use super::rows::levels;
use super::runs::Sums;
use super::series::{Figure, Figures};
use crate::names::Names;

/// What a flame graph shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlameOf {
    /// The time of regions and GPU work; in a run without any, that of the samples.
    Time,
    /// Their joules.
    Energy,
    /// The time of sampled call stacks.
    Samples,
}

/// The paths that any run has had so far, each after its parent.
pub struct Frames {
    of: FlameOf,
    list: Vec<Frame>,
    places: HashMap<(Option<usize>, String), usize>,
}

pub struct Frame {
    pub parent: Option<usize>,
    pub name: String,
    pub is_symbol: bool,
    /// With the frames below it.
    pub change: Change,
}

pub struct Graph {
    pub of: FlameOf,
    /// Each after its parent.
    pub frames: Vec<Frame>,
}

/// A row of one run's tree.
struct Path<'a> {
    depth: usize,
    name: &'a str,
    is_symbol: bool,
    own: Option<f64>,
    /// Has the error bars of it and all below it.
    whole: Figure,
}

impl Frames {
    pub fn new(of: FlameOf) -> Self {
        Self {
            of,
            list: Vec::new(),
            places: HashMap::new(),
        }
    }

    pub fn figures(&mut self, analysis: &Analysis) -> Figures<1> {
        let mut figures = Figures::default();
        if self.of == FlameOf::Samples || analysis.tree.is_empty() {
            let paths = analysis.sampled.iter().flat_map(|it| sampled(it, self.of));
            self.add_tree("all samples", Vec::from_iter(paths), &mut figures);
            return figures;
        }
        let names = Names::of(&analysis.regions);
        // A thread's seconds and a GPU's pass at once, so each has a tree. Joules add up.
        let trees: &[_] = match self.of {
            FlameOf::Energy => &[("all regions", None)],
            _ => &[("on the host", Some(false)), ("on the GPU", Some(true))],
        };
        for &(root, is_on_gpu) in trees {
            let paths = analysis.tree.iter().map(|path| {
                let row = &path.row;
                let is_counted = is_on_gpu == Some(row.kind.runs_on_device());
                Path {
                    depth: path.depth,
                    name: names.whole(row),
                    is_symbol: matches!(row.kind, Kind::Kernel | Kind::Function),
                    own: match is_on_gpu {
                        None => row.exclusive_energy.map(|it| it.value),
                        Some(_) => Some(if is_counted { row.exclusive_s } else { 0.0 }),
                    },
                    whole: (row.energy.filter(|_| is_on_gpu.is_none()).map(Figure::from))
                        .unwrap_or_default(),
                }
            });
            self.add_tree(root, paths.collect(), &mut figures);
        }
        figures
    }

    /// Each of the `paths` comes before its children.
    fn add_tree(&mut self, root: &str, paths: Vec<Path<'_>>, figures: &mut Figures<1>) {
        let plus = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        // By depth: the siblings that have been passed on the way back.
        let mut below = vec![None; paths.iter().map(|it| it.depth + 2).max().unwrap_or(1)];
        let mut wholes = vec![None; paths.len()];
        for (path, whole) in paths.iter().zip(&mut wholes).rev() {
            *whole = plus(path.own, below[path.depth + 1].take());
            below[path.depth] = plus(below[path.depth], *whole);
        }
        let outer = paths.iter().filter(|it| it.depth == 0).map(|it| it.whole);
        let all = outer.fold(Figure::default(), Figure::plus);
        let mut stack = vec![self.place(None, root, false)];
        figures.add(stack[0], [below[0].map(|value| Figure { value, ..all })]);
        for (path, whole) in paths.iter().zip(wholes) {
            stack.truncate(path.depth + 1);
            let place = self.place(stack.last().copied(), path.name, path.is_symbol);
            stack.push(place);
            figures.add(
                place,
                [whole.map(|value| Figure {
                    value,
                    ..path.whole
                })],
            );
        }
    }

    fn place(&mut self, parent: Option<usize>, name: &str, is_symbol: bool) -> usize {
        *self
            .places
            .entry((parent, name.to_owned()))
            .or_insert_with(|| {
                self.list.push(Frame {
                    parent,
                    name: name.to_owned(),
                    is_symbol,
                    change: Change::default(),
                });
                self.list.len() - 1
            })
    }

    pub fn compare(mut self, sums: [&Sums; 2]) -> Graph {
        let series = (0..self.list.len()).map(|place| sums.map(|it| it.frames.row(place)[0]));
        let levels = Vec::from_iter(series.map(|it| levels(it, sums, self.of == FlameOf::Energy)));
        for (frame, change) in self.list.iter_mut().zip(Change::of_rows(&levels)) {
            frame.change = change;
        }
        Graph {
            of: self.of,
            frames: self.list,
        }
    }
}

fn sampled(sampled: &Sampled, of: FlameOf) -> Vec<Path<'_>> {
    let paths = sampled.tree.iter().map(|row| {
        let figure = |share: ergscope_analysis::Share| match of {
            FlameOf::Energy => share.joules(),
            _ => Some(share.seconds),
        };
        Path {
            depth: row.depth,
            name: match &row.step {
                Step::Region(_, name) => name,
                Step::Function(place) => &sampled.functions[*place].name,
            },
            is_symbol: matches!(row.step, Step::Function(_)),
            own: figure(row.own),
            whole: Figure::sampled(figure(row.total).unwrap_or(0.0), row.total.samples),
        }
    });
    paths.collect()
}

impl Graph {
    /// The error says what the runs lack.
    pub fn check(&self) -> Result<(), String> {
        let mut roots = self.frames.iter().filter(|it| it.parent.is_none());
        if roots.any(|it| it.change.verdict.is_some() && it.change.size() > 0.0) {
            return Ok(());
        }
        let lacking = match self.of {
            FlameOf::Time => "regions, kernels or samples",
            FlameOf::Energy => "joules by region, kernel or sample",
            FlameOf::Samples => "samples",
        };
        Err(format!(
            "there is no flame graph, since not every run has {lacking}"
        ))
    }
}
