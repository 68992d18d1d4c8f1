//! A sampled thread's stack: the copy of its top, and beyond that the process itself.
//!
//! Frames so far out seldom change in the milliseconds since the sample. They are read only if
//! the outermost return addresses in the copy are still in their places.

use std::collections::VecDeque;

/// How much of the process is read at a time.
const CHUNK_BYTES: usize = 32 << 10;

/// How many return addresses must still be there.
const ANCHORS: usize = 4;

pub struct Memory<'a> {
    pid: u32,
    copy: Chunk<&'a [u8]>,
    late: Chunk<Vec<u8>>,
    /// The last words read from the copy, and the last return addresses among them.
    recent: Vec<(u64, u64)>,
    anchors: VecDeque<(u64, u64)>,
    /// Whether they were still there, once that was looked at.
    is_steady: Option<bool>,
}

#[derive(Default)]
struct Chunk<B> {
    start: u64,
    bytes: B,
}

impl<B: AsRef<[u8]>> Chunk<B> {
    fn word(&self, address: u64) -> Option<u64> {
        let bytes = self
            .bytes
            .as_ref()
            .get(address.checked_sub(self.start)? as usize..)?;
        bytes.first_chunk().copied().map(u64::from_le_bytes)
    }
}

impl<'a> Memory<'a> {
    pub fn new(pid: u32, start: u64, bytes: &'a [u8]) -> Self {
        Self {
            pid,
            copy: Chunk { start, bytes },
            late: Chunk::default(),
            recent: Vec::new(),
            anchors: VecDeque::new(),
            is_steady: None,
        }
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        const RED_ZONE_BYTES: u64 = 512;
        if let Some(word) = self.copy.word(address) {
            self.recent.push((address, word));
            return Some(word);
        }
        if self.copy.start.wrapping_sub(address) <= RED_ZONE_BYTES {
            return None;
        }
        self.late.word(address).or_else(|| {
            self.is_steady().then_some(())?;
            // A frame's saved registers are read in no order, and lie close together.
            let start = address.saturating_sub(RED_ZONE_BYTES);
            self.late = [start, address].into_iter().find_map(|start| {
                let bytes = read(self.pid, start, CHUNK_BYTES);
                Some(Chunk { start, bytes }).filter(|chunk| chunk.word(address).is_some())
            })?;
            self.late.word(address)
        })
    }

    /// Notes that a frame returns to `address`.
    pub fn anchor(&mut self, address: u64) {
        self.anchors
            .extend(self.recent.drain(..).rfind(|&(_, word)| word == address));
        if self.anchors.len() > ANCHORS {
            self.anchors.pop_front();
        }
    }

    /// Before another way through the stack is tried.
    pub fn drop_anchors(&mut self) {
        self.anchors.clear();
        self.is_steady = None;
    }

    fn is_steady(&mut self) -> bool {
        let is_there =
            |&(address, word): &(u64, u64)| read(self.pid, address, 8) == word.to_le_bytes();
        *self
            .is_steady
            .get_or_insert_with(|| self.anchors.iter().all(is_there))
    }

    /// Whether anything came from the process itself.
    pub fn was_read_late(&self) -> bool {
        !self.late.bytes.is_empty()
    }
}

/// As much of another process's memory as can be read.
pub fn read(pid: u32, start: u64, bytes: usize) -> Vec<u8> {
    let mut buffer = vec![0; bytes];
    let [to, from] = [buffer.as_mut_ptr().cast(), start as *mut _].map(|iov_base| libc::iovec {
        iov_base,
        iov_len: bytes,
    });
    // SAFETY: the kernel writes at most the buffer's length, and checks the other range itself.
    let read = unsafe { libc::process_vm_readv(pid as i32, &to, 1, &from, 1, 0) };
    buffer.truncate(read.try_into().unwrap_or(0));
    buffer
}
