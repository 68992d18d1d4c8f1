//! The helper that the recorder starts for another tool's adapter.
//!
//! It has the program's variables, folder, stdout and stderr, and is no child of it. The program
//! waits for its answer.

mod deliver;
mod gathering;
mod mpi_user;
mod replace;
mod start;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use ergscope_wire::hello::VERSION;
use ergscope_wire::standalone::{self, Errand, MAX_REQUEST_BYTES, task};

use crate::compat::{TOOLS, Tool};
use crate::{helper, terminal};

/// Its name in `ps`, by which it also knows its job.
pub const NAME: &str = helper::ascii(standalone::HELPER);

/// The variables for the program, or `None` after a refusal that has been explained.
type Answer = Option<Vec<(String, OsString)>>;

/// All that the recorder has sent.
struct Message {
    errand: Errand,
    door: String,
    orders: Vec<Order>,
}

struct Order {
    tool: &'static Tool,
    terms: standalone::Order,
    request: Vec<u8>,
}

/// The helper's own `main`.
pub fn main() -> io::Result<()> {
    helper::settle(c"ergscope");
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let answer = Message::read(&mut socket).and_then(|message| match message.errand.task {
        task::DELIVER | task::EXIT => deliver::carry_out(&message, &socket),
        task::REPLACE => replace::caliper(message.errand.pid),
        _ => start::carry_out(&message),
    });
    let answer = answer.unwrap_or_else(|cause| {
        terminal::note(&format!("{cause:#}"));
        None
    });
    // The program goes on whether or not its stdout can be written.
    let _ = io::stdout().flush();
    let mut bytes = vec![u8::from(answer.is_some())];
    for (name, value) in answer.iter().flatten() {
        bytes.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    }
    socket.write_all(&[&(bytes.len() as u32).to_ne_bytes()[..], &bytes].concat())
}

impl Message {
    fn read(socket: &mut UnixStream) -> Result<Self> {
        // SAFETY: it is plain integers.
        let errand: Errand = unsafe { read_plain(socket) }?;
        ensure!(
            errand.version == VERSION,
            "the program has loaded another release's library; run `ergscope env` again"
        );
        let door = String::from_utf8(read_bytes(socket, errand.door_bytes.into())?)?;
        let orders = (0..errand.orders).map(|_| Order::read(socket));
        Ok(Self {
            errand,
            door,
            orders: orders.collect::<Result<_>>()?,
        })
    }
}

impl Order {
    fn read(socket: &mut UnixStream) -> Result<Self> {
        // SAFETY: it is plain integers.
        let terms: standalone::Order = unsafe { read_plain(socket) }?;
        let name = terms.tool.split(|&byte| byte == 0).next();
        let tool = TOOLS.iter().find(|it| Some(it.name.as_bytes()) == name);
        Ok(Self {
            tool: tool
                .context("this release lacks the program's tool; run `ergscope env` again")?,
            request: read_bytes(socket, terms.request_bytes)?,
            terms,
        })
    }
}

fn read_bytes(socket: &mut UnixStream, len: u64) -> Result<Vec<u8>> {
    ensure!(len <= MAX_REQUEST_BYTES as u64, "the request is too long");
    let mut bytes = vec![0; len as usize];
    socket.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// # Safety
///
/// Any bytes are a valid `T`.
unsafe fn read_plain<T: Copy>(socket: &mut UnixStream) -> Result<T> {
    let bytes = read_bytes(socket, size_of::<T>() as u64)?;
    // SAFETY: there are that many, and the rest is this function's contract.
    Ok(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}
