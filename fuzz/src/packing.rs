//! Adds the checksums, lengths and compression that no mutation would get right, and takes them off.
//!
//! | A bundle's file | Becomes |
//! |---|---|
//! | `X.ergs/KIND` | A frame of the node's file; with any other name, bare bytes in it |
//! | `X.ergshard` | A shard, from its header's line and its sums |
//! | `X.cubex/NAME` | A member of the archive; `N.zdata` is `N.data` with compressed rows |
//! | `X.gz` | Gzipped |

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::write::{GzEncoder, ZlibEncoder};
use flate2::{Compression, Crc};

use crate::bundle::Bundle;

pub const FOLDER: &str = "input";
const FRAME_MAGIC: &[u8] = b"\xe7ERG";
const FRAME_HEADER_BYTES: usize = 24;
const FACTS: u32 = 1;
/// Keeps the reader from opening the programs and sources that mutated facts name.
const SETTLED: &[u8] = br#"{"fact":"code","of":"settled"}"#;
const SHARD_MAGIC: &[u8] = b"ergscope-shard\n";
const BLOCK: usize = 512;

pub type Files = Vec<(String, Vec<u8>)>;

/// Writes the bundle's files into [`FOLDER`], and gives their paths.
pub fn write(bundle: &Bundle<'_>) -> Vec<PathBuf> {
    let mut files = BTreeMap::<&str, Vec<u8>>::new();
    for &(name, content) in &bundle.files {
        let (file, bytes) = match name.split_once('/') {
            Some((file, kind)) if file.ends_with(".ergs") => {
                let packed = kind.parse().map(|kind| frame(kind, content));
                (file, packed.unwrap_or_else(|_| content.to_vec()))
            }
            Some((file, name)) if file.ends_with(".cubex") => (file, member(name, content)),
            _ if name.ends_with(".ergshard") => (name, shard(content)),
            _ if name.ends_with(".gz") => (name, gzipped(content)),
            _ => (name, content.to_vec()),
        };
        let start = || match file.ends_with(".ergs") {
            true => frame(FACTS, SETTLED),
            false => Vec::new(),
        };
        files.entry(file).or_insert_with(start).extend(bytes);
    }
    let write = |(name, mut bytes): (&str, Vec<u8>)| {
        if name.ends_with(".cubex") {
            bytes.extend([0; BLOCK]);
        }
        let path = Path::new(FOLDER).join(name);
        // A name may be both a file's and a folder's.
        fs::create_dir_all(path.parent()?).ok()?;
        fs::write(&path, bytes).ok().map(|()| path)
    };
    files.into_iter().filter_map(write).collect()
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut sum = Crc::new();
    sum.update(bytes);
    sum.sum()
}

fn checksummed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(checksum(&bytes).to_le_bytes());
    bytes
}

fn frame(kind: u32, content: &[u8]) -> Vec<u8> {
    let stored = zstd::bulk::compress(content, -5).unwrap();
    let fields = [
        kind,
        stored.len() as u32,
        content.len() as u32,
        checksum(&stored),
    ];
    let header = [FRAME_MAGIC, fields.map(u32::to_le_bytes).as_flattened()].concat();
    [checksummed(header), stored].concat()
}

/// The frames of a sound node's file.
pub fn frames(name: &str, mut file: &[u8]) -> Files {
    let mut frames = Files::new();
    while let Some(header) = file.split_off(..FRAME_HEADER_BYTES) {
        let [kind, bytes] = [1, 2].map(|field| u32::from_le_bytes(header.as_chunks().0[field]));
        let content = zstd::decode_all(file.split_off(..bytes as usize).unwrap());
        frames.push((format!("{name}/{kind}"), content.unwrap()));
    }
    frames
}

fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let end = bytes.iter().position(|&it| it == b'\n');
    bytes.split_at(end.map_or(bytes.len(), |end| end + 1))
}

fn shard(content: &[u8]) -> Vec<u8> {
    let (header, sums) = split_line(content);
    checksummed(
        [
            SHARD_MAGIC,
            header,
            &zstd::bulk::compress(sums, -5).unwrap(),
        ]
        .concat(),
    )
}

pub fn shard_content(file: &[u8]) -> Vec<u8> {
    let (header, sums) = split_line(&file[SHARD_MAGIC.len()..file.len() - size_of::<u32>()]);
    [header, &zstd::decode_all(sums).unwrap()].concat()
}

fn gzipped(content: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn member(name: &str, content: &[u8]) -> Vec<u8> {
    if let Some(metric) = name.strip_suffix(".zdata") {
        return member(&format!("{metric}.data"), &compressed_rows(content));
    } else if let Some(name) = name.strip_suffix(".gz") {
        return member(name, &gzipped(content));
    }
    let mut member = vec![0; BLOCK];
    member[..name.len()].copy_from_slice(name.as_bytes());
    write!(&mut member[124..], "{:011o}", content.len()).unwrap();
    write!(&mut member[257..], "ustar").unwrap();
    member.extend(content);
    member.resize(member.len().next_multiple_of(BLOCK), 0);
    member
}

/// The first byte is the number of rows that follow.
fn compressed_rows(content: &[u8]) -> Vec<u8> {
    let (&count, rows) = content.split_first().unwrap_or((&1, &[]));
    let row_bytes = rows.len().div_ceil(count.max(1).into()).max(1);
    let (mut table, mut blocks) = (vec![rows.chunks(row_bytes).count()], Vec::new());
    for (index, row) in rows.chunks(row_bytes).enumerate() {
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(row).unwrap();
        let block = packer.finish().unwrap();
        table.extend([index * row_bytes, blocks.len(), block.len()]);
        blocks.extend(block);
    }
    let table = Vec::from_iter(table.into_iter().flat_map(|it| (it as u64).to_le_bytes()));
    [b"ZCUBEX.DATA", &table[..], &blocks].concat()
}

/// The members of a sound archive. The rows of metric 1 are marked to be compressed.
pub fn members(name: &str, mut archive: &[u8]) -> Files {
    let text = |field: &[u8]| {
        String::from_utf8_lossy(field)
            .trim_matches(['\0', ' '])
            .to_owned()
    };
    let mut members = Files::new();
    while let Some(header) = archive.split_off(..BLOCK)
        && let Ok(bytes) = usize::from_str_radix(&text(&header[124..136]), 8)
        && let Some(padded) = archive.split_off(..bytes.next_multiple_of(BLOCK))
    {
        members.push((
            format!("{name}/{}", text(&header[..100])),
            padded[..bytes].to_vec(),
        ));
    }
    let rows_of = |metric: &str| {
        let (_, index) = members
            .iter()
            .find(|it| it.0 == format!("{metric}.index"))?;
        index.get(b"CUBEX.INDEX".len() + 7).copied()
    };
    let compressed = |(name, content): &(String, Vec<u8>)| {
        let metric = name.strip_suffix(".data").filter(|it| it.ends_with('1'))?;
        let rows = content.strip_prefix(b"CUBEX.DATA")?;
        Some((
            format!("{metric}.zdata"),
            [&[rows_of(metric)?], rows].concat(),
        ))
    };
    members
        .iter()
        .map(|it| compressed(it).unwrap_or_else(|| it.clone()))
        .collect()
}
