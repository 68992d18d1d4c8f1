//! From a file's bytes to lines of text, whatever its encoding and line ends.

use std::io::{self, ErrorKind, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::file::{InputFile, Stream, peek};

pub(super) const MAX_ROW_BYTES: u64 = 1 << 20;
const MAX_TEXT_BYTES: u64 = 16 << 30;

/// How other files start, and the cure.
const NOT_TEXT: &[(&[u8], &str)] = &[
    (
        b"\x7fELF",
        "it is a program; measure it with `ergscope run`",
    ),
    (
        b"PK\x03\x04",
        "it is a workbook or a zip archive; save or unpack it as CSV",
    ),
    (
        b"\xd0\xcf\x11\xe0",
        "it is an Excel workbook; save it as CSV",
    ),
    (
        b"\x28\xb5\x2f\xfd",
        "it is packed with zstd; unpack it, or use gzip",
    ),
    (b"\xfd7zXZ", "it is packed with xz; unpack it, or use gzip"),
    (b"BZh9", "it is packed with bzip2; unpack it, or use gzip"),
    (b"PAR1", "it is a Parquet file; save it as CSV"),
];

fn too_large() -> io::Error {
    let limit = MAX_TEXT_BYTES >> 30;
    io::Error::other(format!(
        "it holds over {limit} GiB of text; keep the part that matters"
    ))
}

/// The file's text, in UTF-8 or in an encoding of one byte a letter.
pub(super) fn open(file: &mut InputFile) -> io::Result<Stream> {
    if file.bytes() > MAX_TEXT_BYTES {
        return Err(too_large());
    }
    let (head, stream) = peek(file.stream()?, 8)?;
    if let Some((_, what)) = NOT_TEXT.iter().find(|(start, _)| head.starts_with(start)) {
        return Err(io::Error::other(*what));
    }
    let unmarked = match head[..] {
        [1..0x80, 0, 1..0x80, 0, ..] => Some(UTF_16LE),
        [0, 1..0x80, 0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true);
    Ok(Box::new(decoder.build(stream)))
}

/// Makes every line end a `\n`, lets a quoted cell start after spaces, and enforces the limits.
pub(super) struct Tidy {
    stream: Stream,
    separator: u8,
    last: u8,
    after_return: bool,
    /// In the cell being read.
    is_quoted: bool,
    is_in_quotes: bool,
    bytes: u64,
    row_start: u64,
    /// Whether the compressed data broke off.
    pub(super) is_cut: bool,
    pub(super) has_ended: bool,
}

impl Tidy {
    pub(super) fn new(stream: Stream, separator: u8) -> Self {
        Self {
            stream,
            separator,
            last: b'\n',
            after_return: false,
            is_quoted: false,
            is_in_quotes: false,
            bytes: 0,
            row_start: 0,
            is_cut: false,
            has_ended: false,
        }
    }

    pub(super) fn start_row(&mut self) {
        self.row_start = self.bytes;
    }

    pub(super) fn is_in_quotes(&self) -> bool {
        self.is_in_quotes
    }

    fn tidy(&mut self, byte: u8) -> Option<u8> {
        let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
        let starts_cell = !self.is_in_quotes && (self.last == self.separator || self.last == b'\n');
        self.last = match byte {
            b'\n' if after_return => return None,
            b' ' if starts_cell => return None,
            b'\r' => b'\n',
            byte => byte,
        };
        if starts_cell {
            self.is_quoted = byte == b'"';
        }
        self.is_in_quotes ^= self.is_quoted && byte == b'"';
        Some(self.last)
    }
}

impl Read for Tidy {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.bytes - self.row_start > MAX_ROW_BYTES {
                return Err(io::Error::other(format!(
                    "a row is longer than {} MiB; look for a quote that is never closed",
                    MAX_ROW_BYTES >> 20
                )));
            }
            if self.bytes > MAX_TEXT_BYTES {
                return Err(too_large());
            }
            let read = match self.stream.read(buffer) {
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                    self.is_cut = true;
                    0
                }
                read => read?,
            };
            self.bytes += read as u64;
            self.has_ended = read == 0;
            let mut kept = 0;
            for index in 0..read {
                if let Some(byte) = self.tidy(buffer[index]) {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            if kept > 0 || self.has_ended {
                return Ok(kept);
            }
        }
    }
}
