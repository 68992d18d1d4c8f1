//! The tar archive around a profile. Checksums are not checked: Score-P 9.4 gets them wrong.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read, Write};

use flate2::read::MultiGzDecoder;
use rustc_hash::FxHashMap;

use crate::file::{FREE_BYTES, MAX_SHRINKAGE};

pub(crate) const ANCHOR: &str = "anchor.xml";
const BLOCK: usize = 512;
const MAX_BYTES: u64 = 16 << 30;
const MAX_ANCHOR_BYTES: u64 = 1 << 30;

/// Whether it is Cube's, or a tar archive whose first member does not tell.
pub(super) fn is_cube(head: &[u8]) -> bool {
    first_header(head).is_some_and(|header| names_cube(header, head) || header[156] > b'0')
}

/// Whether it is a tar archive in which nothing of Cube's shows.
pub(crate) fn is_any_tar(head: &[u8]) -> bool {
    first_header(head).is_some_and(|header| !names_cube(header, head))
}

fn first_header(head: &[u8]) -> Option<&[u8; BLOCK]> {
    head.first_chunk().filter(|it| is_header(it))
}

fn names_cube(header: &[u8; BLOCK], head: &[u8]) -> bool {
    let name = name(header);
    let is_own = [".data", ".index", ".spec"]
        .iter()
        .any(|it| name.ends_with(it));
    is_own || memchr::memmem::find(head, ANCHOR.as_bytes()).is_some()
}

fn is_header(block: &[u8; BLOCK]) -> bool {
    block[257..].starts_with(b"ustar")
}

/// Without its folders.
fn name(header: &[u8; BLOCK]) -> String {
    let path = header[..100].split(|&byte| byte == 0).next();
    let name = path.and_then(|path| path.rsplit(|&byte| byte == b'/').next());
    String::from_utf8_lossy(name.unwrap_or_default()).into_owned()
}

/// In octal, or after a set top bit in binary.
fn size(header: &[u8; BLOCK]) -> Option<u64> {
    match &header[124..136] {
        [0x80, 0, 0, 0, binary @ ..] => Some(u64::from_be_bytes(binary.try_into().ok()?)),
        octal => u64::from_str_radix(str::from_utf8(octal).ok()?.trim_matches([' ', '\0']), 8).ok(),
    }
}

/// Cube gives the size of a member of over 8 GiB in an extended header.
fn extended_size(records: &[u8]) -> Option<u64> {
    let records = str::from_utf8(records).ok()?;
    let size = |record: &str| record.split_once(" size=")?.1.parse().ok();
    records.lines().find_map(size)
}

/// `content` must write so many bytes.
pub(crate) fn write_member(
    name: &str,
    bytes: u64,
    out: &mut dyn Write,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    const MAX_OCTAL: u64 = (1 << 33) - 1;
    if bytes > MAX_OCTAL {
        // The record's length counts its own two digits.
        let record = format!("{} size={bytes}\n", bytes.ilog10() + 10);
        write_header("size", record.len() as u64, b'x', out)?;
        out.write_all(record.as_bytes())?;
        out.write_all(&[0; BLOCK][record.len()..])?;
    }
    write_header(name, bytes.min(MAX_OCTAL), b'0', out)?;
    content(out)?;
    out.write_all(&[0; BLOCK][..(bytes.next_multiple_of(BLOCK as u64) - bytes) as usize])
}

fn write_header(name: &str, bytes: u64, kind: u8, out: &mut dyn Write) -> io::Result<()> {
    let mut header = [0; BLOCK];
    write!(&mut header[..100], "{name}")?;
    // The mode, owner, group, size and date, then blanks for the checksum.
    write!(
        &mut header[100..],
        "{:07o}\0{:07}\0{:07}\0{bytes:011o}\0{:011}\0{:8}",
        0o644,
        0,
        0,
        0,
        ""
    )?;
    header[156] = kind;
    write!(&mut header[257..], "ustar\0{:02}", 0)?;
    let checksum: u32 = header.iter().map(|&byte| u32::from(byte)).sum();
    write!(&mut header[148..], "{checksum:06o}\0")?;
    out.write_all(&header)
}

pub(crate) fn write_end(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&[0; 2 * BLOCK])
}

#[derive(Default)]
pub(super) struct Archive {
    /// The last may lack its end.
    pub members: FxHashMap<String, Vec<u8>>,
    /// The byte at which it breaks off.
    pub cut_at: Option<u64>,
}

impl Archive {
    pub(super) fn read(mut stream: impl Read) -> Result<Self, String> {
        let (mut archive, mut offset, mut next_size) = (Self::default(), 0, None);
        let mut take = |bytes: u64, offset: &mut u64| {
            let mut taken = Vec::new();
            let read = stream.by_ref().take(bytes).read_to_end(&mut taken);
            *offset += taken.len() as u64;
            match read {
                Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => {
                    Err(format!("byte {offset}: {cause}"))
                }
                _ => Ok(taken),
            }
        };
        loop {
            let start = offset;
            let Ok(header) = <[u8; BLOCK]>::try_from(take(BLOCK as u64, &mut offset)?) else {
                archive.cut_at = Some(offset);
                return Ok(archive);
            };
            if header == [0; BLOCK] {
                return Ok(archive);
            }
            let bytes = next_size.take().or(size(&header));
            let bytes = bytes.filter(|_| is_header(&header)).ok_or_else(|| {
                format!("byte {start}: a header of the tar archive is damaged; copy the file again")
            })?;
            if bytes > MAX_BYTES.saturating_sub(offset) {
                return Err(format!(
                    "byte {start}: it holds over {} GiB; prune it with cube_cut",
                    MAX_BYTES >> 30
                ));
            }
            let member = take(bytes, &mut offset)?;
            take(bytes.next_multiple_of(BLOCK as u64) - bytes, &mut offset)?;
            match header[156] {
                b'x' => next_size = extended_size(&member),
                b'0' | 0 => drop(archive.members.insert(name(&header), member)),
                _ => {}
            }
        }
    }

    /// The text of `anchor.xml`.
    pub(super) fn anchor(&self) -> Result<Cow<'_, str>, String> {
        let Some(bytes) = self.members.get(ANCHOR) else {
            return Err(self.explain(format!("the tar archive has no {ANCHOR}")));
        };
        if !bytes.starts_with(b"\x1f\x8b") {
            return Ok(String::from_utf8_lossy(bytes));
        }
        let limit = (bytes.len() as u64 * MAX_SHRINKAGE).clamp(FREE_BYTES, MAX_ANCHOR_BYTES);
        let mut text = Vec::new();
        let unpacked = (MultiGzDecoder::new(&bytes[..]).take(limit)).read_to_end(&mut text);
        match unpacked {
            Ok(bytes) if bytes as u64 == limit => Err(format!(
                "{ANCHOR} unpacks to over {} MiB; if that is right, store it unpacked",
                limit >> 20
            )),
            Ok(_) => Ok(String::from_utf8_lossy(&text).into_owned().into()),
            Err(cause) => Err(self.explain(format!("{ANCHOR}, byte {}: {cause}", text.len()))),
        }
    }

    /// Adds the likely cause to a fault of the anchor.
    pub(super) fn explain(&self, fault: String) -> String {
        match self.cut_at {
            Some(offset) => format!(
                "it breaks off at byte {offset}, and its values mean nothing without the whole \
                 of {ANCHOR}, which Cube writes last; copy the file again"
            ),
            None => fault,
        }
    }
}
