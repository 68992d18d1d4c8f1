//! Notices that the program is about to use CUPTI itself.
//!
//! CUPTI would refuse a second subscriber, and hand our buffers to a second client of records.
//! Profilers reach it by linking (PyTorch) or by `dlsym` (JAX), so interposing symbols would miss
//! some. Instead each function with which a client can begin gets a jump over its first bytes.
//! The first one to be called removes all the jumps, lets us leave, and then runs as usual.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Once, OnceLock};
use std::{io, mem, ptr};

use ergscope_adapter_common::guarded;
use ergscope_adapter_common::library::{self, Library};

/// Each takes at most four integers or pointers, and CUPTI never calls one of its own accord.
const OPENINGS: [&CStr; 8] = [
    c"cuptiSubscribe",
    c"cuptiSubscribe_v2",
    c"cuptiActivityRegisterCallbacks",
    c"cuptiActivityRegisterTimestampCallback",
    c"cuptiActivityEnable",
    c"cuptiActivityEnableAndDump",
    c"cuptiActivityEnableContext",
    c"cuptiActivitySetAttribute",
];

type Opening = unsafe extern "C" fn(usize, usize, usize, usize) -> u32;
type Code = [u8; 24];

/// Read without a lock, because a forked child must remove the jumps too.
static WIRES: OnceLock<Wires> = OnceLock::new();

static IS_DISARMED: AtomicBool = AtomicBool::new(false);

struct Wires {
    /// Each function's address and first bytes.
    functions: Vec<(usize, Code)>,
    on_trip: fn(),
}

/// Watches every loaded copy of CUPTI. `on_trip` runs at most once.
pub fn arm(on_trip: fn()) -> io::Result<()> {
    let copies = library::loaded()
        .into_iter()
        .filter(|file| file.is("libcupti"));
    let functions = copies
        .filter_map(|file| Library::if_loaded(&file.path))
        .flat_map(|copy| OPENINGS.map(|name| copy.address(name)))
        .flatten()
        .map(|function| first_bytes(function.as_ptr()))
        .collect::<io::Result<_>>()?;
    let wires = WIRES.get_or_init(|| Wires { functions, on_trip });
    for (index, &(function, _)) in wires.functions.iter().enumerate() {
        // SAFETY: the function is long enough, and the jump passes its arguments on.
        unsafe { overwrite(function, jump(index as u16)) }?;
    }
    Ok(())
}

/// Removes the jumps.
pub fn disarm() {
    IS_DISARMED.store(true, SeqCst);
    for &(function, original) in WIRES.get().iter().flat_map(|wires| &wires.functions) {
        // SAFETY: these are the function's own bytes. This fails only where `arm` did.
        let _ = unsafe { overwrite(function, original) };
    }
}

/// Lets `work` call one watched function. A client begins with others too, which stay watched.
pub fn stepping_over(function: usize, work: impl FnOnce()) {
    let mut all = WIRES
        .get()
        .into_iter()
        .flat_map(|wires| &wires.functions)
        .zip(0..);
    let Some((&(_, original), index)) = all.find(|(wire, _)| wire.0 == function) else {
        return work();
    };
    // SAFETY: these are the function's own bytes, or the jump that `arm` wrote there.
    let write = |code| drop(unsafe { overwrite(function, code) });
    write(original);
    work();
    if !IS_DISARMED.load(SeqCst) {
        write(jump(index));
    }
    // A client may have turned up since the line above.
    if IS_DISARMED.load(SeqCst) {
        write(original);
    }
}

fn first_bytes(function: *mut c_void) -> io::Result<(usize, Code)> {
    const RTLD_DL_SYMENT: i32 = 1;
    let mut symbol: *const libc::Elf64_Sym = ptr::null();
    let mut info = mem::MaybeUninit::uninit();
    // SAFETY: both places are live, and the symbol is null or lies in the loaded library.
    let size = unsafe {
        libc::dladdr1(
            function,
            info.as_mut_ptr(),
            (&raw mut symbol).cast(),
            RTLD_DL_SYMENT,
        );
        symbol.as_ref().map_or(0, |symbol| symbol.st_size as usize)
    };
    if size < size_of::<Code>() {
        return Err(io::Error::other("one of its functions is too short"));
    }
    // SAFETY: the function has at least this many bytes.
    Ok((function as usize, unsafe { function.cast::<Code>().read() }))
}

unsafe extern "C" fn tripped(a: usize, b: usize, c: usize, d: usize, index: u16) -> u32 {
    static LEFT: Once = Once::new();
    let Some(wires) = WIRES.get() else {
        return u32::MAX;
    };
    let leave = || {
        disarm();
        (wires.on_trip)();
    };
    if guarded(|| LEFT.call_once(leave)).is_none() {
        disarm();
    }
    let (function, _) = wires.functions[usize::from(index)];
    // SAFETY: the function is whole again, and gets the registers that its caller set.
    unsafe { mem::transmute::<usize, Opening>(function)(a, b, c, d) }
}

/// Code that calls [`tripped`] with `index` as its fifth argument.
fn jump(index: u16) -> Code {
    let target = (tripped as *const () as u64).to_le_bytes();
    let index = u32::from(index);
    let instructions = if cfg!(target_arch = "aarch64") {
        // mov x4, #index; ldr x16, target; br x16
        let words = [0xd280_0004 | index << 5, 0x5800_0050, 0xd61f_0200];
        [words.map(u32::to_le_bytes).as_flattened(), &target].concat()
    } else {
        // endbr64; mov r8d, index; mov rax, target; jmp rax
        let start = [0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0xb8];
        [
            &start[..],
            &index.to_le_bytes(),
            &[0x48, 0xb8],
            &target,
            &[0xff, 0xe0],
        ]
        .concat()
    };
    let mut code = Code::default();
    code[..instructions.len()].copy_from_slice(&instructions);
    code
}

/// # Safety
/// `address` must be the start of a function that `code` fits into and can stand in for.
unsafe fn overwrite(address: usize, code: Code) -> io::Result<()> {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    let end = address + code.len();
    // SAFETY: `sysconf` has no preconditions.
    let page = address & !(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize - 1);
    let protect = |extra| {
        let access = libc::PROT_READ | libc::PROT_EXEC | extra;
        // SAFETY: the pages are code and stay executable, for other threads that run in them.
        match unsafe { libc::mprotect(page as *mut c_void, end - page, access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    protect(libc::PROT_WRITE)?;
    // SAFETY: the bytes are writable now, and the caller vouches for what they become.
    unsafe {
        ptr::write(address as *mut Code, code);
        __clear_cache(address, end);
    }
    protect(0)
}
