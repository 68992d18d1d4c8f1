//! Packs records into chunks.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use crate::otf2::anchor::CHUNK_BYTES;
use crate::otf2::codes::{event, mark};
use crate::otf2::fields::Put;

/// As Score-P's.
pub const EVENT_CHUNK_BYTES: usize = 1 << 20;
/// A chunk's header, a timestamp and the marks at the end.
const OVERHEAD_BYTES: usize = 32;
/// Where the header has the number of the chunk's last event.
const LAST_EVENT: Range<usize> = 10..18;

struct Chunks {
    file: File,
    chunk_bytes: usize,
    chunk: Vec<u8>,
    events: u64,
}

impl Chunks {
    fn create(path: &Path, chunk_bytes: usize) -> io::Result<Self> {
        let mut chunks = Self {
            file: File::create_new(path)?,
            chunk_bytes,
            chunk: Vec::new(),
            events: 0,
        };
        chunks.begin();
        Ok(chunks)
    }

    fn begin(&mut self) {
        self.chunk.clear();
        self.chunk.bytes(&[mark::CHUNK, mark::LITTLE_ENDIAN]);
        self.chunk.fixed(self.events + 1).fixed(0);
    }

    fn write(&mut self) -> io::Result<()> {
        self.chunk[LAST_EVENT].copy_from_slice(&self.events.to_le_bytes());
        self.file.write_all(&self.chunk)
    }

    /// Whether that took a new chunk.
    #[inline]
    fn make_room(&mut self, bytes: usize) -> io::Result<bool> {
        let is_full = self.chunk.len() + bytes + OVERHEAD_BYTES > self.chunk_bytes;
        if is_full {
            self.chunk.resize(self.chunk_bytes, mark::END_OF_CHUNK);
            self.write()?;
            self.begin();
        }
        Ok(is_full)
    }

    fn finish(mut self) -> io::Result<()> {
        self.chunk.bytes(&[mark::END_OF_FILE, mark::END_OF_BUFFER]);
        self.write()?;
        // A network file system may only now tell that it is full.
        self.file.sync_data()
    }
}

/// Gives the size of its chunks: the least that holds the longest record.
pub fn write_definitions(path: &Path, records: &[Vec<u8>]) -> io::Result<u64> {
    let longest = records.iter().map(Vec::len).max().unwrap_or(0);
    let chunk_bytes = (longest + 2 * OVERHEAD_BYTES).next_power_of_two() as u64;
    let chunk_bytes = chunk_bytes.max(*CHUNK_BYTES.start());
    if !CHUNK_BYTES.contains(&chunk_bytes) {
        return Err(io::Error::other(format!(
            "a name or a list of ranks takes {longest} bytes, and OTF2 has room for {}; export \
             less with --region or --ranks",
            CHUNK_BYTES.end()
        )));
    }
    let mut chunks = Chunks::create(path, chunk_bytes as usize)?;
    for record in records {
        chunks.make_room(record.len())?;
        chunks.chunk.bytes(record);
    }
    chunks.finish().map(|()| chunk_bytes)
}

/// A location's events.
pub struct Events {
    chunks: Chunks,
    span_ns: Option<Range<u64>>,
    /// The next event's.
    attributes: Vec<u8>,
    attribute_count: u32,
    fields: Vec<u8>,
}

impl Events {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self {
            chunks: Chunks::create(path, EVENT_CHUNK_BYTES)?,
            span_ns: None,
            attributes: Vec::new(),
            attribute_count: 0,
            fields: Vec::new(),
        })
    }

    /// Gives the next event an attribute, of a type that is compressed.
    pub fn attribute(&mut self, id: u32, kind: u8, value: u64) {
        self.attributes.id(id).byte(kind).long(value);
        self.attribute_count += 1;
    }

    /// A time before the last is taken as that.
    #[inline]
    pub fn put(
        &mut self,
        time_ns: u64,
        kind: u8,
        fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) -> io::Result<()> {
        /// More than any event here takes, with its attributes.
        const MOST_BYTES: usize = 512;
        let is_new_chunk = self.chunks.make_room(MOST_BYTES)?;
        let (chunk, last_ns) = (
            &mut self.chunks.chunk,
            self.span_ns.as_ref().map(|it| it.end),
        );
        if is_new_chunk || Some(time_ns) > last_ns {
            let time_ns = time_ns.max(last_ns.unwrap_or(0));
            self.span_ns.get_or_insert(time_ns..time_ns).end = time_ns;
            chunk.byte(event::TIMESTAMP).fixed(time_ns);
        }
        if self.attribute_count > 0 {
            self.fields.clear();
            self.fields.id(std::mem::take(&mut self.attribute_count));
            self.fields.append(&mut self.attributes);
            chunk.record(event::ATTRIBUTES, &self.fields);
        }
        if event::is_bare(kind) {
            fields(chunk.byte(kind));
        } else {
            self.fields.clear();
            chunk.record(kind, fields(&mut self.fields));
        }
        self.chunks.events += 1;
        Ok(())
    }

    /// One value of a class or instance.
    pub fn metric(&mut self, time_ns: u64, metric: u32, value: f64) -> io::Result<()> {
        let one_double = [1, crate::otf2::codes::value::DOUBLE];
        self.put(time_ns, event::METRIC, |it| {
            it.id(metric).bytes(&one_double).long(value.to_bits())
        })
    }

    /// Gives how many there are, and when.
    pub fn finish(self) -> io::Result<(u64, Option<Range<u64>>)> {
        let count = self.chunks.events;
        self.chunks.finish().map(|()| (count, self.span_ns))
    }
}
