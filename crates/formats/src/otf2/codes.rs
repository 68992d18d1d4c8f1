//! The numbers that OTF2 gives its records and their fields' values, as of version 3.

use ergscope_model::mpi::Pattern;

/// An id that refers to nothing.
pub const UNDEFINED: u32 = u32::MAX;

/// Records of any file.
pub mod mark {
    pub const END_OF_CHUNK: u8 = 0;
    pub const END_OF_BUFFER: u8 = 1;
    pub const END_OF_FILE: u8 = 2;
    pub const CHUNK: u8 = 3;
    pub const LITTLE_ENDIAN: u8 = 0x42;
    pub const BIG_ENDIAN: u8 = 0x23;
}

pub mod event {
    pub const TIMESTAMP: u8 = 5;
    pub const ATTRIBUTES: u8 = 6;
    pub const BUFFER_FLUSH: u8 = 10;
    pub const MEASUREMENT: u8 = 11;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND: u8 = 15;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const IRECV: u8 = 19;
    pub const CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const METRIC: u8 = 31;
    pub const PARAMETER_UNSIGNED: u8 = 34;
    pub const RMA_PUT: u8 = 46;
    pub const RMA_GET: u8 = 47;
    pub const RMA_ATOMIC: u8 = 48;
    pub const RMA_COMPLETE_BLOCKING: u8 = 49;
    pub const RMA_COMPLETE: u8 = 50;
    pub const CONTEXT_ENTER: u8 = 66;
    pub const CONTEXT_LEAVE: u8 = 67;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const IO_BEGIN: u8 = 75;
    pub const IO_COMPLETE: u8 = 78;
    pub const PROGRAM_BEGIN: u8 = 83;
    pub const PROGRAM_END: u8 = 84;
    pub const COLLECTIVE_REQUEST: u8 = 85;
    pub const COLLECTIVE_COMPLETE: u8 = 86;

    /// The field of [`MEASUREMENT`].
    pub const MEASUREMENT_ON: u8 = 1;
    pub const MEASUREMENT_OFF: u8 = 2;

    /// Whether a record is one compressed integer, with no length before it.
    #[inline]
    pub fn is_bare(kind: u8) -> bool {
        matches!(kind, 12 | 13 | 16 | 17 | 20 | 21 | 24 | 28..=30)
    }
}

pub mod definition {
    pub const CLOCK: u8 = 5;
    pub const PARADIGM: u8 = 6;
    pub const PARADIGM_PROPERTY: u8 = 7;
    pub const STRING: u8 = 10;
    pub const ATTRIBUTE: u8 = 11;
    pub const TREE_NODE: u8 = 12;
    pub const LOCATION_GROUP: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const METRIC_INSTANCE: u8 = 21;
    pub const COMM: u8 = 22;
    pub const PARAMETER: u8 = 23;
    pub const WINDOW: u8 = 24;
    pub const TREE_NODE_PROPERTY: u8 = 26;
    pub const TREE_NODE_DOMAIN: u8 = 27;
    pub const LOCATION_GROUP_PROPERTY: u8 = 28;
    pub const LOCATION_PROPERTY: u8 = 29;
    pub const CONTEXT: u8 = 34;
    pub const INTER_COMM: u8 = 43;
    /// These two stand only in a location's own file.
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}

/// What a table of a location maps to global ids.
pub mod mapping {
    pub const STRING: u8 = 0;
    pub const ATTRIBUTE: u8 = 1;
    pub const REGION: u8 = 3;
    pub const METRIC: u8 = 5;
    pub const COMM: u8 = 6;
    pub const PARAMETER: u8 = 7;
    pub const WINDOW: u8 = 8;
    pub const CONTEXT: u8 = 10;
}

/// The types of values.
pub mod value {
    pub const UINT8: u8 = 1;
    pub const UINT16: u8 = 2;
    pub const UINT64: u8 = 4;
    pub const INT8: u8 = 5;
    pub const INT16: u8 = 6;
    pub const INT64: u8 = 8;
    pub const FLOAT: u8 = 9;
    pub const DOUBLE: u8 = 10;
    pub const STRING: u8 = 11;
    pub const CONTEXT: u8 = 21;
}

pub mod paradigm {
    pub const UNKNOWN: u8 = 0;
    pub const USER: u8 = 1;
    pub const COMPILER: u8 = 2;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const MEASUREMENT: u8 = 6;
    pub const PTHREAD: u8 = 7;
    pub const OPENACC: u8 = 18;
    pub const OPENCL: u8 = 19;
    pub const SAMPLING: u8 = 21;
    pub const NONE: u8 = 22;
    pub const HIP: u8 = 23;
}

/// What a region does.
pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const LOOP: u8 = 3;
    pub const CODE: u8 = 4;
    pub const BARRIER: u8 = 15;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const POINT_TO_POINT: u8 = 28;
    pub const DATA_TRANSFER: u8 = 30;
    pub const ARTIFICIAL: u8 = 31;
}

/// What a node of the system tree is.
pub mod domain {
    pub const MACHINE: u8 = 0;
    pub const SHARED_MEMORY: u8 = 1;
    pub const ACCELERATOR: u8 = 7;
}

/// The types of locations, and of location groups.
pub mod location {
    pub const THREAD: u8 = 1;
    pub const STREAM: u8 = 2;
    pub const METRIC: u8 = 3;
    pub const PROCESS_GROUP: u8 = 1;
    pub const ACCELERATOR_GROUP: u8 = 2;
}

pub mod group {
    pub const REGIONS: u8 = 2;
    /// A paradigm's locations, in the order of its world's ranks.
    pub const WORLD: u8 = 4;
    /// Indices into those.
    pub const RANKS: u8 = 5;
    pub const SELF: u8 = 6;
    /// A flag: events give the world's ranks, and not the group's.
    pub const GLOBAL_RANKS: u32 = 1;

    /// The type that version 1.1 has in place of one of MPI's.
    pub fn legacy(kind: u8) -> u8 {
        match kind {
            WORLD => 6,
            RANKS => 4,
            SELF => 5,
            other => other,
        }
    }
}

pub mod metric {
    /// A mode's low half says what a value is, and its high half when it holds.
    pub const WHAT: u8 = 0x0f;
    pub const ACCUMULATED: u8 = 0;
    pub const ABSOLUTE: u8 = 1;
    pub const RELATIVE: u8 = 2;
    pub const AT_POINT: u8 = 0x10;
    pub const SINCE_LAST: u8 = 0x20;
    pub const UNTIL_NEXT: u8 = 0x30;

    pub const SYNCHRONOUS: u8 = 1;
    pub const ASYNCHRONOUS: u8 = 2;
    /// What records a class.
    pub const ABSTRACT: u8 = 1;
    pub const ON_CPU: u8 = 2;

    pub const DECIMAL: u8 = 1;
    pub const SCOPE_LOCATION: u8 = 0;
    pub const SCOPE_LOCATION_GROUP: u8 = 1;
    pub const SCOPE_TREE_NODE: u8 = 2;
}

/// By their numbers.
pub const COLLECTIVES: [&str; 19] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
    "create_handle",
    "destroy_handle",
];

/// Who waits for whom in one of the [`COLLECTIVES`].
pub fn pattern(operation: u8) -> Pattern {
    match COLLECTIVES.get(usize::from(operation)).copied() {
        Some("barrier") => Pattern::Barrier,
        Some("bcast" | "scatter" | "scatterv") => Pattern::OneToAll,
        Some("reduce" | "gather" | "gatherv") => Pattern::AllToOne,
        Some("allreduce" | "allgather" | "alltoall" | "reduce_scatter_block") => Pattern::AllToAll,
        _ => Pattern::Loose,
    }
}

/// The names of the properties and attributes in which an export keeps what OTF2 has no place for.
pub mod own {
    pub const CREATOR: &str = "ergscope";
    pub const PREFIX: &str = "ergscope::";
    /// Of the machine: the command line, in JSON.
    pub const COMMAND: &str = "ergscope::command";
    /// Of a host: its domains, in JSON.
    pub const DOMAINS: &str = "ergscope::domains";
    /// Of a host: when its run starts and ends, in JSON.
    pub const SPAN: &str = "ergscope::span";
    /// Of a host whose power is whole while some of its work was left out.
    pub const NARROWED: &str = "ergscope::narrowed";
    /// Of a GPU: its name as the domains spell it.
    pub const DEVICE: &str = "ergscope::device";
    /// Of a process: its rank, or nothing if it has none.
    pub const RANK: &str = "ergscope::rank";
    /// Of a process that is there only so that the others keep their ranks.
    pub const ABSENT: &str = "ergscope::absent";
    /// Of a metric location: its sensor, in JSON.
    pub const SENSOR: &str = "ergscope::sensor";
    /// Of a location whose regions are no thread's, and overlap those of the threads.
    pub const RANGES: &str = "ergscope::ranges";
    /// Of a thread: its id on its host.
    pub const TID: &str = "ergscope::tid";

    /// On the entry of GPU work.
    pub const LAUNCH_TIME: &str = "launch time";
    pub const LAUNCH_THREAD: &str = "launching thread";
    pub const LAUNCH_PATH: &str = "launching regions";
    pub const BYTES: &str = "bytes";
    /// On an entry that continues a visit.
    pub const RESUMED: &str = "resumed";
    /// On an entry that stands for several visits.
    pub const VISITS: &str = "untimed visits";
}
