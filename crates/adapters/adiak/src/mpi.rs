//! The few questions for the program's MPI, whichever that is.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use ergscope_adapter_freestanding::{find, look_up, narrow, symbol, variable};
use ergscope_wire::launcher::Placement;

/// With its NUL.
const HOST_BYTES: usize = 65;

/// Longer than any binary interface's.
const VERSION_BYTES: usize = 8193;

/// The one that `adiak_init` was given.
pub struct Communicator {
    handle: usize,
    /// `MPI_BYTE`.
    byte: usize,
    rank: c_int,
    pub size: c_int,
}

static COMMUNICATOR: OnceLock<Communicator> = OnceLock::new();

pub fn communicator() -> Option<&'static Communicator> {
    COMMUNICATOR.get()
}

pub fn is_first_in_communicator() -> bool {
    communicator().is_none_or(|it| it.rank == 0)
}

/// Without a communicator, the launcher knows.
pub fn is_first_rank() -> bool {
    let placement = || Placement::find(|name| Some(variable(name)).filter(|it| !it.is_empty()));
    communicator().map_or_else(
        || placement().is_none_or(|it| it.rank == 0),
        |it| it.rank == 0,
    )
}

/// # Safety
///
/// The words suit the function, which ignores those that it does not take.
unsafe fn call<const N: usize>(name: &CStr, given: [usize; N]) -> Option<()> {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> c_int;
    let [a, b, c, d, e, f, g] = std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
    // SAFETY: by this function's contract.
    (unsafe { find::<Function>(libc::RTLD_DEFAULT, name)?(a, b, c, d, e, f, g) } == 0).then_some(())
}

fn word<T: ?Sized>(place: &mut T) -> usize {
    std::ptr::from_mut(place).expose_provenance()
}

/// The size of a handle, and `MPI_BYTE`.
fn binary_interface() -> Option<(usize, usize)> {
    let address = |name| look_up(|| symbol(libc::RTLD_DEFAULT, name));
    // SAFETY: zeros are a valid `Dl_info`, whose name stays null or is the loader's own.
    let file = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address(c"PMPI_Abi_get_version"), &mut info);
        narrow(info.dli_fname)
    };
    let has = |name| Some(address(name) as usize).filter(|&address| address != 0);
    let is_standard = String::from_utf8_lossy(file).contains("libmpi_abi");
    (is_standard.then_some((8, 0x247)))
        .or_else(|| has(c"MPIR_Dup_fn").map(|_| (4, 0x4c00_010d)))
        .or_else(|| has(c"ompi_mpi_byte").map(|byte| (8, byte)))
}

/// # Safety
///
/// `place` holds a communicator.
pub unsafe fn adopt(place: *const c_void) -> Option<()> {
    let (handle_bytes, byte) = binary_interface()?;
    let [mut has_started, mut rank, mut size]: [c_int; 3] = [0; 3];
    // SAFETY: each call gets what it takes, and only the first is made before MPI has started.
    let handle = unsafe {
        call(c"PMPI_Initialized", [word(&mut has_started)]).filter(|()| has_started != 0)?;
        let handle = match handle_bytes {
            4 => place.cast::<u32>().read() as usize,
            _ => place.cast::<usize>().read(),
        };
        call(c"PMPI_Comm_rank", [handle, word(&mut rank)])?;
        call(c"PMPI_Comm_size", [handle, word(&mut size)])?;
        handle
    };
    let communicator = Communicator {
        handle,
        byte,
        rank,
        size,
    };
    COMMUNICATOR.set(communicator).ok()
}

impl Communicator {
    /// By their first ranks. The first call is collective.
    pub fn hosts(&self, own: &[u8]) -> Option<&'static [Vec<u8>]> {
        static HOSTS: OnceLock<Option<Vec<Vec<u8>>>> = OnceLock::new();
        let gather = || {
            let (mut own, mut all) = (own.to_vec(), vec![0_u8; HOST_BYTES * self.size as usize]);
            own.resize(HOST_BYTES, 0);
            let (from, to, byte) = (word(&mut own[..]), word(&mut all[..]), self.byte);
            let arguments = [from, HOST_BYTES, byte, to, HOST_BYTES, byte, self.handle];
            // SAFETY: there is room for each rank's name.
            unsafe { call(c"PMPI_Allgather", arguments) }?;
            let names = all
                .chunks(HOST_BYTES)
                .flat_map(|it| it.split(|&byte| byte == 0).next());
            let mut seen = BTreeSet::new();
            Some(names.filter(|&it| seen.insert(it)).map(Vec::from).collect())
        };
        HOSTS.get_or_init(gather).as_deref()
    }

    /// Of the standard.
    pub fn version(&self) -> Option<String> {
        let [mut major, mut minor]: [c_int; 2] = [0; 2];
        // SAFETY: it writes two integers.
        unsafe { call(c"PMPI_Get_version", [word(&mut major), word(&mut minor)]) }?;
        Some(format!("{major}.{minor}"))
    }

    /// What the library says of itself.
    pub fn library(&self) -> Option<String> {
        let (mut text, mut len) = (vec![0_u8; VERSION_BYTES], 0 as c_int);
        // SAFETY: there is room for the text.
        unsafe {
            call(
                c"PMPI_Get_library_version",
                [word(&mut text[..]), word(&mut len)],
            )
        }?;
        Some(
            CStr::from_bytes_until_nul(&text)
                .ok()?
                .to_string_lossy()
                .into(),
        )
    }
}

/// From [`Communicator::library`]. A derived MPI also names the one that it comes from.
pub fn vendor_and_version(library: &str) -> Option<(&'static str, &str)> {
    let vendors = [
        "IBM Spectrum MPI",
        "CRAY MPICH",
        "Intel(R) MPI",
        "MVAPICH2",
        "MVAPICH",
        "Open MPI",
        "MPICH",
    ];
    let vendor = vendors.into_iter().find(|&it| library.contains(it))?;
    let is_part = |it: char| it.is_ascii_alphanumeric() || it == '.';
    let words = library.split(|it| !is_part(it));
    let mut words = words.map(|word| word.trim_start_matches('v'));
    let version = words.find(|word| word.starts_with(|it: char| it.is_ascii_digit()))?;
    Some((vendor, version))
}
