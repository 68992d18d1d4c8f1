//! Which MPI function a symbol stands for, in C or in any compiler's Fortran.

use core::ffi::CStr;

/// Longer than any name of MPI's.
const MAX_BYTES: usize = 64;

/// What compilers and bindings append to a Fortran name, each with what C appends instead.
const FORTRAN_ENDINGS: [&str; 8] = [
    "_f08ts_large _c",
    "_f08_large _c",
    "_c_f08ts _c",
    "_c_f08 _c",
    "_f08ts ",
    "_f08 ",
    "_cptr ",
    " ",
];

/// A function's name in C, behind the P of the profiling interface.
pub struct Name {
    bytes: [u8; MAX_BYTES],
    pub is_fortran: bool,
}

impl Name {
    /// `None` for what is not MPI's, or is not timed.
    pub fn of(symbol: &[u8]) -> Option<Self> {
        let is_fortran = symbol.starts_with(b"mpi") || !symbol.iter().any(u8::is_ascii_lowercase);
        let symbol = match is_fortran {
            true => symbol,
            false => symbol.strip_prefix(b"P").unwrap_or(symbol),
        };
        let prefix_len = 1 + symbol.iter().position(|&byte| byte == b'_')?;
        let (prefix, rest) = symbol.split_at_checked(prefix_len)?;
        let is_mpi = prefix.eq_ignore_ascii_case(b"mpi_") || prefix.eq_ignore_ascii_case(b"mpix_");
        if !is_mpi || symbol.len() > MAX_BYTES - 4 {
            return None;
        }
        let (stem, ending) = match is_fortran {
            true => fortran_stem(rest)?,
            false => (rest, &b""[..]),
        };
        let (first, tail) = stem.split_first()?;
        let head = b"P".iter().chain(prefix).chain([first]);
        let tail = tail.iter().chain(ending).map(|byte| match is_fortran {
            true => byte.to_ascii_lowercase(),
            false => *byte,
        });
        let mut bytes = [0; MAX_BYTES];
        for (to, from) in (bytes.iter_mut()).zip(head.map(u8::to_ascii_uppercase).chain(tail)) {
            *to = from;
        }
        let name = Self { bytes, is_fortran };
        is_timed(name.profiling().to_bytes()).then_some(name)
    }

    /// Such as `PMPI_Send`.
    pub fn profiling(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

fn fortran_stem(mut name: &[u8]) -> Option<(&[u8], &'static [u8])> {
    while let Some(shorter) = name.strip_suffix(b"_") {
        name = shorter;
    }
    FORTRAN_ENDINGS.into_iter().find_map(|endings| {
        let (fortran, c) = endings.split_once(' ')?;
        Some((name.strip_suffix(fortran.as_bytes())?, c.as_bytes()))
    })
}

/// Timing a clock would change what it reads, conversions of handles are macros in some MPIs, and
/// the addresses of the predefined callbacks are compared.
fn is_timed(name: &[u8]) -> bool {
    let untimed = "wtime wtick f2c c2f f082c c2f08 toint fromint fn null";
    let last = name.rsplit(|&byte| byte == b'_').next().unwrap_or_default();
    !(untimed.split(' ')).any(|word| word.as_bytes().eq_ignore_ascii_case(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_leads_to_the_c_name() {
        for (symbol, expected) in [
            ("MPI_Send", Some(c"PMPI_Send")),
            ("PMPI_Send_c", Some(c"PMPI_Send_c")),
            ("MPIX_Comm_agree", Some(c"PMPIX_Comm_agree")),
            ("MPI_T_init_thread", Some(c"PMPI_T_init_thread")),
            ("MPI_FILE_READ_AT", Some(c"PMPI_File_read_at")),
            ("mpi_comm_rank__", Some(c"PMPI_Comm_rank")),
            ("mpi_send_f08ts_", Some(c"PMPI_Send")),
            ("mpi_send_f08ts_large_", Some(c"PMPI_Send_c")),
            ("mpi_alloc_mem_cptr_", Some(c"PMPI_Alloc_mem")),
            ("mpi_wtime_", None),
            ("MPI_Comm_f2c", None),
            ("MPI_COMM_DUP_FN", None),
            ("pmpi_send_", None),
            ("MPIR_Dup_fn", None),
            ("mpi_", None),
        ] {
            let name = Name::of(symbol.as_bytes());
            assert_eq!(name.as_ref().map(Name::profiling), expected, "{symbol}");
        }
    }
}
