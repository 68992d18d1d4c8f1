//! What differs between the binary interfaces of MPI.

use ergscope_adapter_freestanding::elf::Symbols;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// Also Cray's, Intel's, MVAPICH and ParaStation.
    Mpich,
    /// That of MPI 5.
    Standard,
}

/// The values of MPI's constants.
#[derive(Clone, Copy)]
pub struct Abi {
    pub family: Family,
    /// Those of Open MPI are the addresses of [`OPEN_MPI_HANDLES`], so not known before it starts.
    pub handles: Handles,
    pub handle_bytes: usize,
    pub status_bytes: usize,
    /// The index of a status's source among its `int`s. The tag and the error follow.
    pub source_at: usize,
    pub status_ignore: usize,
    pub in_place: usize,
    pub any_source: i32,
    pub root: i32,
    pub truncated: i32,
    /// `MPI_ERR_IN_STATUS` and `MPI_ERR_PENDING`.
    pub in_status: i32,
    pub pending: i32,
    /// `MPI_THREAD_SERIALIZED`.
    pub serialized: i32,
    /// The Cartesian, graph and distributed graph topologies.
    pub topologies: [i32; 3],
}

/// `MPI_COMM_WORLD`, `MPI_COMM_NULL`, `MPI_BYTE`, `MPI_NO_OP` and `MPI_DATATYPE_NULL`.
pub type Handles = [usize; 5];

pub const OPEN_MPI_HANDLES: [&core::ffi::CStr; 5] = [
    c"ompi_mpi_comm_world",
    c"ompi_mpi_comm_null",
    c"ompi_mpi_byte",
    c"ompi_mpi_op_no_op",
    c"ompi_mpi_datatype_null",
];

/// The most that a status takes.
pub const STATUS_WORDS: usize = 4;

impl Abi {
    /// It goes by names alone, since the library's constructors have not run yet.
    pub fn of(symbols: Symbols<'_>) -> Option<Self> {
        let has = |name| symbols.find(name).is_some();
        // MPICH's own library has this function too, to say that it is not the standard's.
        if symbols.object.file_name().starts_with(b"libmpi_abi") && has(c"PMPI_Abi_get_version") {
            return Some(Self::STANDARD);
        }
        // MPI_DUP_FN stands for this in programs, so every library of the ABI has it.
        if has(c"MPIR_Dup_fn") {
            return Some(Self::MPICH);
        }
        let [world, null, byte, no_op, no_type] =
            OPEN_MPI_HANDLES.map(|name| symbols.address_of(name));
        Some(Self {
            handles: [world?, null?, byte?, no_op?, no_type?],
            ..Self::OPEN_MPI
        })
    }

    const STANDARD: Self = Self {
        family: Family::Standard,
        handles: [0x101, 0x100, 0x247, 0x3d, 0x200],
        handle_bytes: 8,
        status_bytes: 32,
        source_at: 0,
        status_ignore: 0,
        in_place: 1,
        any_source: -1,
        root: -4,
        truncated: 15,
        in_status: 19,
        pending: 18,
        serialized: 2048,
        topologies: [211, 212, 213],
    };

    const OPEN_MPI: Self = Self {
        family: Family::OpenMpi,
        status_bytes: 24,
        in_status: 18,
        pending: 19,
        serialized: 2,
        topologies: [1, 2, 3],
        ..Self::STANDARD
    };

    const MPICH: Self = Self {
        family: Family::Mpich,
        handles: [
            0x4400_0000,
            0x0400_0000,
            0x4c00_010d,
            0x5800_000e,
            0x0c00_0000,
        ],
        handle_bytes: 4,
        status_bytes: 20,
        source_at: 2,
        status_ignore: 1,
        in_place: usize::MAX,
        any_source: -2,
        root: -3,
        truncated: 14,
        in_status: 17,
        pending: 18,
        serialized: 2,
        topologies: [2, 1, 3],
    };

    /// The handle in an argument's word.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> usize {
        match self.handle_bytes {
            4 => word as u32 as usize,
            _ => word,
        }
    }
}
