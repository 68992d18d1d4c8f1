//! The `mpi` section.

use ergscope_analysis::{self as analysis, Analysis, FunctionBytes, SizeClass};
use ergscope_model::Kind;
use serde::Serialize;

use super::energy::Figure;
use crate::names::Names;

#[derive(Serialize)]
pub(super) struct Mpi<'a> {
    messages: Option<u64>,
    bytes: Option<u64>,
    received_messages: Option<u64>,
    received_bytes: Option<u64>,
    world_size: Option<u32>,
    total_s: f64,
    functions: Vec<MpiFunction<'a>>,
    sizes: Vec<Size>,
    pair_count: Option<u64>,
    pairs: Vec<Pair>,
    matrix: Matrix<'a>,
    #[serde(flatten)]
    waits: super::waits::Section<'a>,
}

/// One of MPI's functions, over all ranks.
#[derive(Serialize)]
pub(crate) struct MpiFunction<'a> {
    pub(crate) name: &'a str,
    pub(crate) calls: Option<u64>,
    /// Without the program's callbacks, so that the functions add up.
    pub(crate) total_s: f64,
    #[serde(flatten, serialize_with = "Figure::write")]
    pub(crate) energy: Option<analysis::Joules>,
    pub(crate) sent_bytes: Option<u64>,
    pub(crate) received_bytes: Option<u64>,
}

#[derive(Serialize)]
struct Size {
    min_bytes: u64,
    max_bytes: u64,
    messages: u64,
    bytes: u64,
    collective_calls: u64,
    collective_bytes: u64,
    one_sided_transfers: u64,
    one_sided_bytes: u64,
    file_transfers: u64,
    file_bytes: u64,
}

#[derive(Serialize)]
struct Pair {
    from: u32,
    to: u32,
    messages: u64,
    bytes: u64,
    one_sided_bytes: u64,
}

#[derive(Serialize)]
struct Matrix<'a> {
    ranks_per_block: u32,
    bytes: &'a [Vec<u64>],
}

fn moved(analysis: &Analysis, amount: u64) -> Option<u64> {
    (!analysis.run.lacks.messages).then_some(amount)
}

/// The longest first.
pub(crate) fn mpi_functions<'a>(
    analysis: &'a Analysis,
    mpi: &analysis::Mpi,
) -> Vec<MpiFunction<'a>> {
    let rows = analysis.regions.iter().filter(|row| row.kind == Kind::Mpi);
    let mut functions = Vec::from_iter(rows.map(|row| {
        let bytes = mpi.functions.get(&row.name).copied();
        let FunctionBytes { sent, received } = bytes.unwrap_or_default();
        MpiFunction {
            name: &row.name,
            calls: analysis.run.lacks.count(row.visits),
            total_s: row.exclusive_s,
            energy: row.exclusive_energy,
            sent_bytes: moved(analysis, sent),
            received_bytes: moved(analysis, received),
        }
    }));
    functions.sort_by(|a, b| b.total_s.total_cmp(&a.total_s));
    functions
}

pub(crate) fn mpi_seconds(functions: &[MpiFunction<'_>]) -> f64 {
    functions.iter().fold(0.0, |sum, it| sum + it.total_s)
}

impl<'a> Mpi<'a> {
    pub(super) fn new(
        analysis: &'a Analysis,
        mpi: &'a analysis::Mpi,
        names: &'a Names<'a>,
    ) -> Self {
        let functions = mpi_functions(analysis, mpi);
        let size = |class: &SizeClass| Size {
            min_bytes: class.min_bytes,
            max_bytes: class.max_bytes,
            messages: class.messages.count,
            bytes: class.messages.bytes,
            collective_calls: class.collectives.count,
            collective_bytes: class.collectives.bytes,
            one_sided_transfers: class.one_sided.count,
            one_sided_bytes: class.one_sided.bytes,
            file_transfers: class.files.count,
            file_bytes: class.files.bytes,
        };
        let pair = |pair: &analysis::Pair| Pair {
            from: pair.from,
            to: pair.to,
            messages: pair.messages.count,
            bytes: pair.messages.bytes,
            one_sided_bytes: pair.one_sided_bytes,
        };
        Self {
            messages: moved(analysis, mpi.sent.count),
            bytes: moved(analysis, mpi.sent.bytes),
            received_messages: moved(analysis, mpi.received.count),
            received_bytes: moved(analysis, mpi.received.bytes),
            world_size: mpi.world_size,
            total_s: mpi_seconds(&functions),
            functions,
            waits: super::waits::Section::new(analysis, names),
            sizes: mpi.sizes.iter().map(size).collect(),
            pair_count: mpi.talk.pair_count.and_then(|it| moved(analysis, it)),
            pairs: mpi.talk.pairs.iter().map(pair).collect(),
            matrix: Matrix {
                ranks_per_block: mpi.talk.matrix.ranks_per_block,
                bytes: &mpi.talk.matrix.bytes,
            },
        }
    }
}
