//! The socket at which processes hand over their pools.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;

use ergscope_wire::hello::{CONNECT_PATIENCE_NS, Hello, VERSION};
use ergscope_wire::pool::{Layout, Pool};
use ergscope_wire::stacks::{self, Grant};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::SealFlags;
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use crate::clock::boot_ns;
use crate::peer::Peer;

/// Holds how many callers may wait at a socket, less one.
const QUEUE_SETTING: &str = "/proc/sys/net/core/somaxconn";

/// Its default before Linux 5.4, for where it cannot be read.
const USUAL_QUEUE: usize = 128;

/// A process's pool, mapped until this is dropped.
pub struct Mapping(Pool);

impl Mapping {
    fn new(memory: &OwnedFd, layout: Layout) -> io::Result<Self> {
        // A file that is too short, or could be made so, would fault when read.
        let safe = rustix::fs::fcntl_get_seals(memory)?.contains(SealFlags::SHRINK)
            && rustix::fs::fstat(memory)?.st_size as usize == layout.bytes();
        if !safe {
            return Err(io::Error::other("its shared memory has the wrong size"));
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: without an address, the kernel picks one that nothing uses.
        let base = unsafe {
            rustix::mm::mmap(
                std::ptr::null_mut(),
                layout.bytes(),
                access,
                MapFlags::SHARED,
                memory,
                0,
            )?
        };
        let base = NonNull::new(base.cast()).ok_or(Errno::NOMEM)?;
        // SAFETY: the mapping has the layout's size, and `pool` only lends the view out.
        Ok(Self(unsafe { Pool::new(base, layout) }))
    }

    pub fn pool(&self) -> &Pool {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of the view outlives `self`.
        let _ =
            unsafe { rustix::mm::munmap(self.0.base().as_ptr().cast(), self.0.layout().bytes()) };
    }
}

/// A process that has introduced itself.
pub struct Arrival {
    pub pid: u32,
    pub hello: Hello,
    /// Its pool, or why it has none.
    pub mapping: io::Result<Mapping>,
}

pub struct Door {
    listener: OwnedFd,
    /// Connected, but yet to speak; with their process ids.
    callers: Vec<(OwnedFd, u32)>,
    /// Whether there was no descriptor for a caller at the last try.
    is_jammed: bool,
    queue: Queue,
}

/// The kernel's queue of callers. It does not count those that it turns away.
struct Queue {
    room: usize,
    /// When it was last empty, and how many have been taken from it since.
    emptied_ns: u64,
    taken: usize,
    /// Whether it may have been full for as long as a caller waits.
    has_overflowed: bool,
}

impl Queue {
    fn new() -> Self {
        let setting = std::fs::read_to_string(QUEUE_SETTING).unwrap_or_default();
        Self {
            room: setting.trim().parse().unwrap_or(USUAL_QUEUE) + 1,
            emptied_ns: boot_ns(),
            taken: 0,
            has_overflowed: false,
        }
    }

    /// It was empty at some time after `asked_ns`.
    fn note_empty(&mut self, asked_ns: u64) {
        self.has_overflowed |=
            self.taken >= self.room && boot_ns() - self.emptied_ns >= CONNECT_PATIENCE_NS;
        (self.emptied_ns, self.taken) = (asked_ns, 0);
    }
}

impl Door {
    /// Listens in the abstract namespace, which needs no file and leaves none behind.
    pub fn open(name: &str) -> io::Result<Self> {
        let queue = Queue::new();
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let listener = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
        net::bind(
            &listener,
            &SocketAddrUnix::new_abstract_name(name.as_bytes())?,
        )?;
        net::listen(&listener, i32::MAX)?;
        Ok(Self {
            listener,
            callers: Vec::new(),
            is_jammed: false,
            queue,
        })
    }

    /// What becomes readable when [`Door::arrivals`] has work.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.callers
            .iter()
            .map(|(socket, _)| socket.as_fd())
            .chain((!self.is_jammed).then(|| self.listener.as_fd()))
    }

    /// Whether processes wait that could not be taken in.
    pub fn has_unheard_callers(&self) -> bool {
        let listener = &mut [PollFd::new(&self.listener, PollFlags::IN)];
        self.is_jammed && poll(listener, Some(&Default::default())) != Ok(0)
    }

    /// Whether processes may have given up on a full queue since the last call.
    pub fn take_overflow(&mut self) -> bool {
        std::mem::take(&mut self.queue.has_overflowed)
    }

    /// The processes that have spoken since the last call, in order. It never waits. Those that
    /// ask for the memory of the `samples` are given it.
    pub fn arrivals(&mut self, samples: Option<BorrowedFd<'_>>) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        let mut earlier = std::mem::take(&mut self.callers).into_iter();
        while let Some((socket, pid)) = earlier.next().or_else(|| self.accept()) {
            match receive(&socket) {
                Ok(Message::Hello(hello, mapping)) => arrivals.push(Arrival {
                    pid,
                    hello,
                    mapping,
                }),
                Ok(Message::Request) => samples.into_iter().for_each(|it| grant(&socket, it, pid)),
                Err(Errno::AGAIN) => self.callers.push((socket, pid)),
                Err(_) => {}
            }
        }
        arrivals
    }

    /// The next caller that runs as our own user.
    fn accept(&mut self) -> Option<(OwnedFd, u32)> {
        loop {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let asked_ns = boot_ns();
            let socket = net::accept_with(&self.listener, flags);
            match socket {
                Ok(_) => self.queue.taken += 1,
                Err(Errno::AGAIN) => self.queue.note_empty(asked_ns),
                Err(_) => {}
            }
            self.is_jammed = matches!(socket, Err(Errno::MFILE | Errno::NFILE));
            let socket = socket.ok()?;
            if let Some(Peer { pid: Some(pid) }) = Peer::of(&socket) {
                return Some((socket, pid));
            }
        }
    }
}

enum Message {
    Hello(Hello, io::Result<Mapping>),
    /// A [`stacks::REQUEST`].
    Request,
}

fn grant(socket: &OwnedFd, samples: BorrowedFd<'_>, pid: Grant) {
    let (descriptors, pid) = ([samples], pid.to_ne_bytes());
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&descriptors));
    // A process that has stopped waiting needs no answer.
    let _ = net::sendmsg(
        socket,
        &[IoSlice::new(&pid)],
        &mut rights,
        SendFlags::NOSIGNAL,
    );
}

fn receive(socket: &OwnedFd) -> Result<Message, Errno> {
    let mut bytes = [0; size_of::<Hello>()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let content = &mut [IoSliceMut::new(&mut bytes)];
    let mut read = || net::recvmsg(socket, content, &mut rights, RecvFlags::CMSG_CLOEXEC);
    // Linux looks for a message and then for the end, and a peer can send and close in between.
    let len = match read()?.bytes {
        0 => read()?.bytes,
        len => len,
    };
    match len {
        0 => return Err(Errno::CONNRESET),
        len if bytes.get(..len) == Some(stacks::REQUEST) => return Ok(Message::Request),
        _ => {}
    }
    // SAFETY: `Hello` is plain integers, for which any bytes are valid.
    let hello: Hello = unsafe { std::mem::transmute(bytes) };
    let memory = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let mapping = match (
        Layout::new(hello.shrink).filter(|_| hello.version == VERSION),
        memory,
    ) {
        (None, _) => Err(io::Error::other(
            "it loaded the library of another ergscope release",
        )),
        (Some(layout), Some(memory)) => Mapping::new(&memory, layout),
        (_, None) if hello.failure != 0 => Err(io::Error::from_raw_os_error(hello.failure)),
        (_, None) => Err(Errno::MFILE.into()),
    };
    Ok(Message::Hello(hello, mapping))
}
