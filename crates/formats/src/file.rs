//! A file or a pipe that was given as input, gzipped or not.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use crate::Error;

/// Tables of long kernel names shrink 20 times or so; only one row over and over gets this far.
pub(crate) const MAX_SHRINKAGE: u64 = 300;
/// This much is unpacked however far it had shrunk.
pub(crate) const FREE_BYTES: u64 = 4 << 20;

/// A file's bytes, unpacked and not buffered. A gzip file that breaks off ends in
/// [`ErrorKind::UnexpectedEof`].
pub type Stream = Box<dyn Read>;

/// Holds no descriptor unless it is a pipe, so a run may have any number.
pub struct InputFile {
    path: PathBuf,
    /// `None` for a pipe.
    bytes: Option<u64>,
    /// What is left of a pipe whose head has been seen.
    pipe: Option<Stream>,
    is_opened: bool,
    is_gzipped: bool,
    seen: Rc<dyn Fn(u64)>,
}

impl InputFile {
    /// Nothing is opened yet.
    pub fn new(path: &Path) -> Self {
        Self::watched(path, Rc::new(|_| {}))
    }

    /// As [`InputFile::new`]; `seen` is told the size of each piece that is read.
    pub fn watched(path: &Path, seen: Rc<dyn Fn(u64)>) -> Self {
        let metadata = path.metadata().ok().filter(|it| it.is_file());
        Self {
            path: path.to_owned(),
            bytes: metadata.map(|it| it.len()),
            pipe: None,
            is_opened: false,
            is_gzipped: false,
            seen,
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size as stored; 0 for a pipe.
    pub fn bytes(&self) -> u64 {
        self.bytes.unwrap_or(0)
    }

    /// Whether its path gives the bytes of [`InputFile::open`], so that a reader may seek in it.
    /// This is known once it has been opened or recognised.
    pub fn is_plain(&self) -> bool {
        self.bytes.is_some() && !self.is_gzipped
    }

    /// Its content from the start. A pipe opens only once.
    pub fn open(&mut self) -> Result<Stream, Error> {
        self.stream().map_err(|it| Error::reading(&self.path, &it))
    }

    /// Up to so many bytes from its start, which [`InputFile::open`] gives again.
    pub fn head(&mut self, bytes: u64) -> Result<Vec<u8>, Error> {
        let peeked = peek(self.open()?, bytes);
        let (head, stream) = peeked.map_err(|it| Error::reading(&self.path, &it))?;
        self.pipe = self.bytes.is_none().then_some(stream);
        Ok(head)
    }

    pub(crate) fn stream(&mut self) -> io::Result<Stream> {
        if let Some(pipe) = self.pipe.take() {
            return Ok(pipe);
        }
        if self.is_opened && self.bytes.is_none() {
            return Err(io::Error::other(
                "it is a pipe, and has to be read twice; save it to a file first",
            ));
        }
        let (inner, seen) = (File::open(&self.path)?, Rc::clone(&self.seen));
        self.is_opened = true;
        let (head, stream) = peek(Box::new(Watched { inner, seen }), 2)?;
        self.is_gzipped = head == b"\x1f\x8b";
        if !self.is_gzipped {
            return Ok(stream);
        }
        let decoder = MultiGzDecoder::new(stream.take(u64::MAX));
        Ok(Box::new(Unpacked { decoder, bytes: 0 }))
    }
}

/// Reads up to `bytes` ahead. An error comes again when the stream gets there.
pub(crate) fn peek(mut stream: Stream, bytes: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    match stream.by_ref().take(bytes).read_to_end(&mut head) {
        Ok(_) => {}
        Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => stream = Box::new(CutShort),
        Err(cause) => return Err(cause),
    }
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// The rest of a gzip file that breaks off.
struct CutShort;

impl Read for CutShort {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(ErrorKind::UnexpectedEof.into())
    }
}

/// Tells `seen` how many bytes each read gave.
struct Watched {
    inner: File,
    seen: Rc<dyn Fn(u64)>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        (self.seen)(read as u64);
        Ok(read)
    }
}

struct Unpacked {
    decoder: MultiGzDecoder<io::Take<Stream>>,
    bytes: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer)?;
        self.bytes += read as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.bytes > FREE_BYTES && self.bytes / MAX_SHRINKAGE > packed {
            return Err(io::Error::other(format!(
                "it unpacks to over {MAX_SHRINKAGE} times its size; if that is right, unpack it first"
            )));
        }
        Ok(read)
    }
}
