//! Has the binary do something for the program, which never learns of a child.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::{null, null_mut};

use ergscope_wire::adapter::Text;
use ergscope_wire::hello::{BINARY_VARIABLE, VERSION};
use ergscope_wire::standalone::{
    BINARY, Errand, HELPER, MAX_REQUEST_BYTES, Order, Scope, Window, task,
};

use crate::process::Process;
use crate::sys::{self, Descriptor};

/// For each of the two children, which run in our memory until they execute or exit.
const STACK_BYTES: usize = 64 << 10;

pub type PathBuffer = [u8; libc::PATH_MAX as usize];

/// An order and its request.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub order: Order,
    pub bytes: &'a [u8],
}

impl<'a> Request<'a> {
    pub const EMPTY: Self = Self {
        order: Order {
            tool: [0; 16],
            window: Window::ALL,
            request_bytes: 0,
            scope: 0,
            number: 0,
        },
        bytes: &[],
    };

    pub fn new(tool: Text<'_>, bytes: Text<'a>, scope: Scope, window: Window) -> Option<Self> {
        let (mut order, bytes) = (Self::EMPTY.order, bytes.bytes());
        if bytes.len() > MAX_REQUEST_BYTES {
            return note(b"the settings take over 1 MiB, and are ignored; shorten them");
        }
        for (to, &from) in order.tool.iter_mut().zip(tool.bytes()) {
            *to = from;
        }
        (order.window, order.scope) = (window, scope as u32);
        order.request_bytes = bytes.len() as u64;
        Some(Self { order, bytes })
    }
}

/// Tells the user why there is nothing to return.
pub fn note<T>(message: &[u8]) -> Option<T> {
    let parts = [b"ergscope: ", message, b"\n"].map(|part| libc::iovec {
        iov_base: part.as_ptr().cast_mut().cast(),
        iov_len: part.len(),
    });
    // SAFETY: the kernel only reads the parts.
    unsafe { libc::syscall(libc::SYS_writev, libc::STDERR_FILENO, parts.as_ptr(), 3) };
    None
}

/// Waits for the helper, and gives the variables that it answers with. It explains its failures.
pub fn run(task: u32, status: i32, requests: &[Request<'_>]) -> Option<&'static [u8]> {
    let door = Process::get().map_or(&[][..], Process::door);
    let errand = Errand {
        version: VERSION,
        task,
        pid: sys::pid(),
        status,
        time_ns: sys::boot_ns(),
        door_bytes: door.len() as u32,
        orders: requests.len() as u32,
    };
    if matches!(task, task::DELIVER | task::EXIT) {
        flush_streams();
    }
    let mut helper = 0;
    let answer = start_helper(&mut helper).and_then(|socket| {
        send(&socket, bytes_of(&errand))?;
        send(&socket, door)?;
        for request in requests {
            send(&socket, bytes_of(&request.order))?;
            send(&socket, request.bytes)?;
        }
        receive_answer(&socket)
    });
    if helper > 0 && crate::attach::adopts_orphans() {
        reap(helper);
    }
    match answer {
        Some([1, variables @ ..]) => Some(variables),
        Some(_) => None,
        None => note(
            b"the program could not have the ergscope binary measure it or write its outputs; \
              if that has moved, run `ergscope env` again",
        ),
    }
}

/// What the program has printed comes before what the helper prints.
fn flush_streams() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        static stderr: *mut libc::FILE;
        fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
        fn funlockfile(stream: *mut libc::FILE);
    }
    // SAFETY: libc's own streams stay valid, even when closed.
    unsafe {
        // Like `exit`, this does not wait for a thread that holds a stream.
        for stream in [stdout, stderr] {
            if ftrylockfile(stream) == 0 {
                libc::fflush(stream);
                funlockfile(stream);
            }
        }
    }
}

/// For [`Errand`] and [`Order`].
fn bytes_of<T>(value: &T) -> &[u8] {
    // SAFETY: both are plain integers without padding.
    unsafe { core::slice::from_raw_parts(core::ptr::from_ref(value).cast(), size_of::<T>()) }
}

/// Repeats a transfer, which gets how much is done, until `len` bytes are.
fn transfer(len: usize, mut step: impl FnMut(usize) -> libc::c_long) -> Option<()> {
    let mut done = 0;
    while done < len {
        match step(done) {
            moved @ 1.. => done += moved as usize,
            -1 if sys::errno() == libc::EINTR => {}
            _ => return None,
        }
    }
    Some(())
}

fn send(socket: &Descriptor, bytes: &[u8]) -> Option<()> {
    // SAFETY: the kernel reads only the rest of `bytes`.
    transfer(bytes.len(), |done| unsafe {
        let (rest, len) = (bytes.as_ptr().add(done), bytes.len() - done);
        let (call, flags) = (libc::SYS_sendto, libc::MSG_NOSIGNAL);
        libc::syscall(call, socket.0, rest, len, flags, null::<u8>(), 0_usize)
    })
}

fn receive(socket: &Descriptor, bytes: &mut [u8]) -> Option<()> {
    let (start, len) = (bytes.as_mut_ptr(), bytes.len());
    // SAFETY: the kernel writes only the rest of `bytes`.
    transfer(len, |done| unsafe {
        libc::syscall(libc::SYS_read, socket.0, start.add(done), len - done)
    })
}

/// An answer with variables is never freed, since they may become the environment's.
fn receive_answer(socket: &Descriptor) -> Option<&'static [u8]> {
    let mut len = [0; 4];
    receive(socket, &mut len)?;
    match u32::from_ne_bytes(len) as usize {
        1 => {
            let mut verdict = [0];
            receive(socket, &mut verdict)?;
            Some(if verdict == [1] { &[1] } else { &[0] })
        }
        len => {
            let memory = sys::map_private(len)?;
            // SAFETY: the mapping is new, has this length and is never removed.
            let answer = unsafe { core::slice::from_raw_parts_mut(memory.as_ptr(), len) };
            receive(socket, answer).map(|()| &*answer)
        }
    }
}

/// The file that this library was loaded from.
pub fn own_file() -> Option<&'static CStr> {
    // SAFETY: zeros are a valid `Dl_info`, and the name is the loader's own, which lasts.
    unsafe {
        let mut info: libc::Dl_info = core::mem::zeroed();
        libc::dladdr(own_file as *const c_void, &mut info);
        (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// That of `ergscope run`, or else the one that this library's prefix leads to.
fn find_binary(buffer: &mut PathBuffer) -> Option<*const c_char> {
    if let Some(path @ [_, ..]) = sys::variable(BINARY_VARIABLE) {
        return Some(path.as_ptr().cast());
    }
    let own = own_file()?.to_bytes();
    let folder = own.get(..=own.iter().rposition(|&byte| byte == b'/')?)?;
    joined(buffer, [folder, b"../", BINARY.as_bytes()])
}

/// The parts as one text that ends in NUL, if they fit.
pub fn joined<const N: usize>(buffer: &mut PathBuffer, parts: [&[u8]; N]) -> Option<*const c_char> {
    let mut places = buffer.iter_mut();
    for &byte in parts.into_iter().flatten().chain(&[0]) {
        *places.next()? = byte;
    }
    Some(buffer.as_ptr().cast())
}

/// What the children need.
struct Start {
    binary: *const c_char,
    variables: *const *const c_char,
    socket: c_int,
    second_stack: *mut c_void,
    helper: c_int,
}

/// A child that executes a program signals its end and is seen by `wait`. So the helper is a
/// grandchild, through a child that does neither and exits at once.
fn start_helper(helper: &mut c_int) -> Option<Descriptor> {
    let mut buffer = [0; size_of::<PathBuffer>()];
    let binary = find_binary(&mut buffer)?;
    let variables = sys::Variables::without_preloads()?;
    let (mut pair, kind) = ([0; 2], libc::SOCK_STREAM | libc::SOCK_CLOEXEC);
    // SAFETY: the kernel writes two descriptors.
    (unsafe { libc::socketpair(libc::AF_UNIX, kind, 0, pair.as_mut_ptr()) } == 0).then_some(())?;
    let [ours, theirs] = pair.map(Descriptor);
    let stacks = sys::map_private(2 * STACK_BYTES)?.cast::<c_void>().as_ptr();
    let mut start = Start {
        binary,
        variables: variables.list(),
        socket: theirs.0,
        second_stack: stacks.wrapping_byte_add(STACK_BYTES),
        helper: 0,
    };
    let signals = sys::BlockedSignals::new();
    // SAFETY: this thread sleeps until the child is gone, no handler runs in it, and each child
    // has its half of the mapping, which nothing uses afterwards.
    let child = unsafe {
        let (stack, flags) = (stacks.byte_add(2 * STACK_BYTES), SHARING);
        let child = libc::clone(go_between, stack, flags, (&raw mut start).cast());
        libc::munmap(stacks, 2 * STACK_BYTES);
        child
    };
    if child > 0 {
        reap(child);
    }
    drop(signals);
    *helper = start.helper;
    Some(ours)
}

const SHARING: c_int = libc::CLONE_VM | libc::CLONE_VFORK;

extern "C" fn go_between(start: *mut c_void) -> c_int {
    let (fields, flags) = (start.cast::<Start>(), SHARING | libc::SIGCHLD);
    // SAFETY: the parent sleeps, and so does this child until its own has executed or exited.
    unsafe { (*fields).helper = libc::clone(become_helper, (*fields).second_stack, flags, start) };
    0
}

extern "C" fn become_helper(start: *mut c_void) -> c_int {
    let arguments = [HELPER.as_ptr(), null()];
    // SAFETY: both ancestors sleep, and the descriptors are this process's own copies. The
    // system calls pass by any library that stands in front of libc's.
    unsafe {
        let start = &*start.cast::<Start>();
        match start.socket {
            0 => libc::syscall(libc::SYS_fcntl, 0, libc::F_SETFD, 0),
            socket => libc::syscall(libc::SYS_dup3, socket, 0, 0),
        };
        let (binary, variables) = (start.binary, start.variables);
        libc::syscall(libc::SYS_execve, binary, arguments.as_ptr(), variables);
    }
    libc::EXIT_FAILURE
}

fn reap(child: c_int) {
    let none = null_mut::<c_void>();
    // SAFETY: neither the status nor the usage is asked for.
    while unsafe { libc::syscall(libc::SYS_wait4, child, none, libc::__WALL, none) } < 0
        && sys::errno() == libc::EINTR
    {}
}
