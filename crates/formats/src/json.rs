//! JSON files of any size, read once and a piece at a time.
//!
//! A [`Json`] walks the outer objects and arrays. Each record is parsed whole by a [`Cursor`],
//! which copies nothing. serde_json is several times slower on a stream, rounds the times'
//! decimals, and refuses what profilers write: `inf`, raw control characters, a last comma.

mod cursor;
mod value;

use std::io::{self, ErrorKind, Read};
use std::path::Path;

pub(crate) use cursor::{Cursor, Stop};
pub(crate) use value::Value;

use crate::Error;
use crate::error::quoted;

/// Small enough to stay in the cache between the read and the parsing.
const WINDOW_BYTES: usize = 128 << 10;
const MAX_RECORD_BYTES: usize = 64 << 20;
const MAX_TEXT_BYTES: u64 = 256 << 30;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why a walk ends early.
pub(crate) enum Fault {
    /// The text ends inside a value.
    Cut,
    /// The cause and the cure, for the place that has been reached.
    Bad(String),
    Unreadable(io::Error),
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Bad(message)
    }
}

pub(crate) struct Json<R> {
    reader: R,
    window: Vec<u8>,
    at: usize,
    filled: usize,
    /// Before the window.
    passed_bytes: u64,
    passed_lines: u64,
    has_ended: bool,
    /// Whether compressed data broke off.
    pub is_cut: bool,
    depth: usize,
}

impl<R: Read> Json<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self {
            reader,
            window: vec![0; WINDOW_BYTES],
            at: 0,
            filled: 0,
            passed_bytes: 0,
            passed_lines: 0,
            has_ended: false,
            is_cut: false,
            depth: 0,
        }
    }

    #[cold]
    fn refill(&mut self) -> Result<(), Fault> {
        if self.has_ended {
            return Err(Fault::Cut);
        }
        self.passed_bytes += self.at as u64;
        self.passed_lines += count_lines(&self.window[..self.at]);
        self.window.copy_within(self.at..self.filled, 0);
        (self.at, self.filled) = (0, self.filled - self.at);
        if self.filled == MAX_RECORD_BYTES {
            return Err(Fault::Bad(format!(
                "a record is longer than {} MiB; look for a quote that is never closed",
                MAX_RECORD_BYTES >> 20
            )));
        } else if self.passed_bytes > MAX_TEXT_BYTES {
            return Err(Fault::Bad(format!(
                "the text passes {} GiB; record a shorter time",
                MAX_TEXT_BYTES >> 30
            )));
        } else if self.filled == self.window.len() {
            self.window.resize(2 * self.filled, 0);
        }
        while self.filled < self.window.len() && !self.has_ended {
            match self.reader.read(&mut self.window[self.filled..]) {
                Ok(0) => self.has_ended = true,
                Ok(read) => self.filled += read,
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                    (self.has_ended, self.is_cut) = (true, true);
                }
                Err(cause) => return Err(Fault::Unreadable(cause)),
            }
        }
        if self.passed_bytes == 0 && self.window.starts_with(BYTE_ORDER_MARK) {
            self.at = BYTE_ORDER_MARK.len();
        }
        Ok(())
    }

    /// Parses one record. `parse` is called again if the record reached past the window, so it
    /// must act only on a whole one. Its own error is placed at the record's start.
    #[inline]
    pub(crate) fn record<T>(
        &mut self,
        mut parse: impl FnMut(&mut Cursor<'_>) -> Result<Result<T, String>, Stop>,
    ) -> Result<T, Fault> {
        loop {
            let mut cursor = Cursor::new(&self.window[self.at..self.filled]);
            match parse(&mut cursor) {
                Ok(Ok(parsed)) => {
                    self.at += cursor.offset();
                    return Ok(parsed);
                }
                Ok(Err(message)) => return Err(Fault::Bad(message)),
                Err(Stop::End) => self.refill()?,
                Err(stop) => {
                    self.at += cursor.offset();
                    return Err(self.unexpected(stop));
                }
            }
        }
    }

    #[inline]
    fn step<T>(&mut self, step: impl Fn(&mut Cursor<'_>) -> Result<T, Stop>) -> Result<T, Fault> {
        self.record(|cursor| step(cursor).map(Ok))
    }

    /// Gives the next value to `take`.
    pub(crate) fn value<T>(
        &mut self,
        mut take: impl FnMut(Value<'_>) -> Result<T, String>,
    ) -> Result<T, Fault> {
        self.record(|cursor| cursor.value().map(&mut take))
    }

    /// Goes to the next byte that is not blank.
    #[inline]
    pub(crate) fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            let mut cursor = Cursor::new(&self.window[self.at..self.filled]);
            let next = cursor.peek();
            self.at += cursor.offset();
            match next {
                Ok(byte) => return Ok(byte),
                Err(_) => self.refill()?,
            }
        }
    }

    /// `each` must pass one element. If the text ends between two, [`Json::is_at_end`] then holds.
    pub(crate) fn elements(
        &mut self,
        each: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.step(|cursor| cursor.expect(b'[', Stop::NoArray))?;
        self.items(b']', each)
    }

    /// `each` must pass the value of the key that it is given.
    pub(crate) fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.step(|cursor| cursor.expect(b'{', Stop::NoObject))?;
        self.items(b'}', |json| {
            let key =
                json.step(|cursor| Ok(String::from_utf8_lossy(cursor.key()?).into_owned()))?;
            json.peek()?;
            each(json, &key)
        })
    }

    fn items(
        &mut self,
        close: u8,
        mut each: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.depth += 1;
        if self.depth > cursor::MAX_DEPTH {
            return Err(self.unexpected(Stop::TooDeep));
        }
        while self.peek()? != close {
            each(self)?;
            match self.peek()? {
                b',' => self.at += 1,
                byte if byte == close => {}
                _ => return Err(self.unexpected(Stop::NoComma)),
            }
        }
        (self.at, self.depth) = (self.at + 1, self.depth - 1);
        Ok(())
    }

    /// Passes a value of any size.
    pub(crate) fn skip(&mut self) -> Result<(), Fault> {
        match self.peek()? {
            b'[' => self.elements(Self::skip),
            b'{' => self.members(|json, _| json.skip()),
            _ => self.value(|_| Ok(())),
        }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.has_ended && self.at == self.filled
    }

    /// Fails if more than blanks follow.
    pub(crate) fn end(&mut self) -> Result<(), Fault> {
        match self.peek() {
            Ok(_) => Err(self.unexpected(Stop::NoEnd)),
            Err(Fault::Cut) if !self.is_cut => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    #[cold]
    fn unexpected(&self, stop: Stop) -> Fault {
        let found = &self.window[self.at..self.filled.min(self.at + 20)];
        Fault::Bad(stop.in_words(&quoted(&String::from_utf8_lossy(found))))
    }

    /// Where the text broke off, if that is how the walk ended.
    pub(crate) fn conclude(
        &self,
        path: &Path,
        walked: Result<(), Fault>,
    ) -> Result<Option<String>, Error> {
        let line = 1 + self.passed_lines + count_lines(&self.window[..self.at]);
        let place = format!("line {line} (byte {})", self.passed_bytes + self.at as u64);
        match walked {
            Ok(()) => Ok(None),
            Err(Fault::Cut) => Ok(Some(place)),
            Err(Fault::Bad(message)) => Err(Error::new(path, format!("at {place}, {message}"))),
            Err(Fault::Unreadable(cause)) => {
                let byte = self.passed_bytes + self.filled as u64;
                let message = format!("after byte {byte} of its text, {cause}");
                Err(Error::reading(path, &io::Error::new(cause.kind(), message)))
            }
        }
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Whether the object that `head` starts has one of these keys within `head`.
pub(crate) fn has_key(head: &[u8], keys: &[&str]) -> bool {
    let mut is_found = false;
    // A head is seldom the whole text.
    let _ = Json::new(head).members(|json, key| {
        is_found |= keys.contains(&key);
        json.skip()
    });
    is_found
}
