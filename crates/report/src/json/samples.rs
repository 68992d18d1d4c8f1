//! Sampled call stacks: the functions, and how they were sampled.

use ergscope_analysis::{self as analysis, Sampled, Step};
use serde::Serialize;

use crate::spelling::Spelling;
use crate::views::samples::{ENERGY_METHOD, notable_paths};

/// The tree holds the paths that have this share of the samples.
const SMALLEST_PATH: f64 = 0.001;

#[derive(Serialize)]
pub(super) struct Function<'a> {
    function: &'a str,
    self_s: f64,
    total_s: f64,
    file: Option<&'a str>,
    energy_j: Option<f64>,
    exclusive_energy_j: Option<f64>,
    energy_method: Option<&'static str>,
    module: Option<&'a str>,
    inlined: bool,
    symbol_s: f64,
    self_samples: u64,
    total_samples: u64,
    callers: Vec<Caller<'a>>,
}

#[derive(Serialize)]
struct Caller<'a> {
    function: &'a str,
    total_s: f64,
}

pub(super) fn functions(sampled: &Sampled) -> Vec<Function<'_>> {
    let caller = |&(caller, total_s): &(usize, f64)| Caller {
        function: &sampled.functions[caller].name,
        total_s,
    };
    let functions = sampled
        .functions
        .iter()
        .map(|it: &analysis::Function| Function {
            function: &it.name,
            self_s: it.own.seconds,
            total_s: it.total.seconds,
            file: it.file.as_deref(),
            energy_j: it.total.joules(),
            exclusive_energy_j: it.own_joules(),
            energy_method: it.total.joules().or(it.own_joules()).map(|_| ENERGY_METHOD),
            module: it.module.as_deref(),
            inlined: it.is_inlined,
            symbol_s: it.symbol_s,
            self_samples: it.own.samples,
            total_samples: it.total.samples,
            callers: it.callers.iter().map(caller).collect(),
        });
    functions.collect()
}

#[derive(Serialize)]
pub(super) struct Sampling<'a> {
    method: &'a str,
    samples: u64,
    cpu_s: f64,
    searched_stacks: u64,
    cut_stacks: u64,
    energy_j: Option<f64>,
    unsampled_j: Option<f64>,
    regions: Vec<Region<'a>>,
    tree: Vec<Path<'a>>,
}

#[derive(Serialize)]
struct Region<'a> {
    path: &'a [String],
    cpu_s: f64,
    energy_j: Option<f64>,
    functions: Vec<InRegion<'a>>,
}

#[derive(Serialize)]
struct InRegion<'a> {
    function: &'a str,
    self_s: f64,
    exclusive_energy_j: Option<f64>,
}

#[derive(Serialize)]
struct Path<'a> {
    depth: usize,
    name: &'a str,
    kind: &'static str,
    self_s: f64,
    total_s: f64,
    energy_j: Option<f64>,
}

impl<'a> From<&'a Sampled> for Sampling<'a> {
    fn from(sampled: &'a Sampled) -> Self {
        let name = |function: usize| sampled.functions[function].name.as_str();
        let regions = sampled.regions.iter().map(|region| Region {
            path: &region.path,
            cpu_s: region.all.seconds,
            energy_j: region.all.joules(),
            functions: (region.functions.iter())
                .map(|&(function, share)| InRegion {
                    function: name(function),
                    self_s: share.seconds,
                    exclusive_energy_j: share.joules(),
                })
                .collect(),
        });
        let tree = notable_paths(sampled, SMALLEST_PATH).map(|row| {
            let (name, kind) = match &row.step {
                Step::Region(kind, name) => (name.as_str(), kind.spelling()),
                Step::Function(function) => (name(*function), "sampled"),
            };
            Path {
                depth: row.depth,
                name,
                kind,
                self_s: row.own.seconds,
                total_s: row.total.seconds,
                energy_j: row.total.joules(),
            }
        });
        Self {
            method: &sampled.method,
            samples: sampled.all.samples,
            cpu_s: sampled.all.seconds,
            searched_stacks: sampled.searched,
            cut_stacks: sampled.cut,
            energy_j: sampled.all.joules(),
            unsampled_j: sampled.unsampled_j,
            regions: regions.collect(),
            tree: tree.collect(),
        }
    }
}
