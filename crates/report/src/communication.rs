//! The time and joules of communication: MPI's calls, and the kernels of RCCL and NCCL.

use ergscope_analysis::{Analysis, Row};
use ergscope_model::Kind;
use serde::Serialize;

/// How those libraries' kernels begin, under the names of their old and new releases.
const KERNELS: [&str; 3] = ["nccl", "rccl", "mscclKernel"];

/// Summed over threads and over streams. `None` is what did not occur, or has no joules.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Communication {
    pub(crate) mpi_s: Option<f64>,
    pub(crate) mpi_energy_j: Option<f64>,
    pub(crate) kernels_s: Option<f64>,
    pub(crate) kernels_energy_j: Option<f64>,
    /// All kernels, to set `kernels_s` against.
    #[serde(skip)]
    pub(crate) all_kernels_s: f64,
}

/// `symbol` may be mangled.
fn communicates(symbol: &str) -> bool {
    let name = match symbol.strip_prefix("_Z") {
        Some(rest) => rest.trim_start_matches(|c: char| c.is_ascii_digit() || "NL".contains(c)),
        None => symbol.strip_prefix("void ").unwrap_or(symbol),
    };
    KERNELS.iter().any(|start| name.starts_with(start))
}

/// Rows without joules may take up to a twentieth of the time.
fn sums<'a>(rows: impl Iterator<Item = &'a Row>) -> (Option<f64>, Option<f64>) {
    let (mut seconds, mut known_s, mut joules) = (None, 0.0, None);
    for row in rows {
        *seconds.get_or_insert(0.0) += row.exclusive_s;
        if let Some(energy) = row.exclusive_energy {
            known_s += row.exclusive_s;
            *joules.get_or_insert(0.0) += energy.value;
        }
    }
    (seconds, joules.filter(|_| Some(known_s / 0.95) >= seconds))
}

impl Communication {
    /// `None` in a run without any.
    pub(crate) fn of(analysis: &Analysis) -> Option<Self> {
        let of_kind = |kind| analysis.regions.iter().filter(move |row| row.kind == kind);
        let (mpi_s, mpi_energy_j) = sums(of_kind(Kind::Mpi));
        let kernels = of_kind(Kind::Kernel).filter(|row| communicates(&row.name));
        let (kernels_s, kernels_energy_j) = sums(kernels);
        mpi_s.or(kernels_s).map(|_| Self {
            mpi_s,
            mpi_energy_j,
            kernels_s,
            kernels_energy_j,
            all_kernels_s: of_kind(Kind::Kernel).map(|row| row.exclusive_s).sum(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_communicate_by_the_start_of_their_own_name() {
        for symbol in [
            "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
            "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE",
            "_Z18rccl_main_kernelILi0EEvP11ncclDevComm",
            "void ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclWorkElem)",
        ] {
            assert!(communicates(symbol), "{symbol}");
        }
        for symbol in ["gemm", "_Z4packP11ncclDevComm", "prepare_for_nccl"] {
            assert!(!communicates(symbol), "{symbol}");
        }
    }
}
