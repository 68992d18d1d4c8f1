//! A metric's `.index` and `.data`: a row for some of the call tree's nodes, a value a location.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::ZlibDecoder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::anchor::{Anchor, Metric};
use super::archive::Archive;
use super::order::Shape;

pub(crate) const INDEX_MARKER: &[u8] = b"CUBEX.INDEX";
pub(crate) const DATA_MARKER: &[u8] = b"CUBEX.DATA";
const PACKED_MARKER: &[u8] = b"ZCUBEX.DATA";
/// An index that lists its rows.
pub(crate) const SPARSE: u8 = 1;
const DENSE: u8 = 3;

/// Where the number that adds up lies in a value.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub number: Number,
    offset: usize,
    width: usize,
    stride: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    Signed,
    Unsigned,
    Float,
}

impl Layout {
    /// The count of a `TAU_ATOMIC`, which goes on with the least, the greatest and two sums.
    pub(super) const TUPLE_COUNT: Self = Self::tuple(Number::Unsigned, 0, 4);
    pub(super) const TUPLE: &str = "TAU_ATOMIC";

    const fn tuple(number: Number, offset: usize, width: usize) -> Self {
        Self {
            number,
            offset,
            width,
            stride: 36,
        }
    }

    /// `None` for values that do not add up, such as minima and histograms.
    pub(super) fn of(value_type: &str) -> Option<Self> {
        let (number, width) = match value_type.trim() {
            "DOUBLE" | "FLOAT" => (Number::Float, 8),
            "UINT64" | "UNSIGNED INTEGER" => (Number::Unsigned, 8),
            "INT64" | "INTEGER" | "SIGNED INTEGER" => (Number::Signed, 8),
            "UINT32" | "UNSIGNED INT" => (Number::Unsigned, 4),
            "INT32" | "INT" | "SIGNED INT" => (Number::Signed, 4),
            "UINT16" | "UNSIGNED SHORT INT" => (Number::Unsigned, 2),
            "INT16" | "SHORT INT" | "SIGNED SHORT INT" => (Number::Signed, 2),
            "UINT8" | "CHAR" => (Number::Unsigned, 1),
            "INT8" => (Number::Signed, 1),
            Self::TUPLE => return Some(Self::tuple(Number::Float, 20, 8)),
            _ => return None,
        };
        Some(Self {
            number,
            offset: 0,
            width,
            stride: width,
        })
    }

    fn read(self, value: &[u8], is_big_endian: bool) -> f64 {
        let bits = unsigned(&value[self.offset..][..self.width], is_big_endian);
        let spare = 64 - 8 * self.width;
        match self.number {
            Number::Float => f64::from_bits(bits),
            Number::Signed => ((bits << spare) as i64 >> spare) as f64,
            // A counter that went backwards has wrapped to nearly 2⁶⁴.
            Number::Unsigned => (bits as i64).max(0) as f64,
        }
    }
}

fn unsigned(bytes: &[u8], is_big_endian: bool) -> u64 {
    let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    match is_big_endian {
        true => bytes.iter().fold(0, append),
        false => bytes.iter().rfold(0, append),
    }
}

pub(super) struct Values<'a> {
    id: u32,
    layout: Layout,
    is_inclusive: bool,
    is_big_endian: bool,
    is_packed: bool,
    row_bytes: usize,
    /// By node of the call tree. The other rows are zero.
    rows: FxHashMap<usize, &'a [u8]>,
}

impl<'a> Values<'a> {
    /// Of an archive that breaks off, the rows that are whole.
    pub(super) fn open(
        metric: &Metric,
        layout: Layout,
        archive: &'a Archive,
        anchor: &Anchor,
        shape: &Shape,
    ) -> Result<Self, String> {
        let mut values = Self {
            id: metric.id,
            layout,
            is_inclusive: metric.storage == "INCLUSIVE",
            is_big_endian: false,
            is_packed: false,
            row_bytes: layout.stride * anchor.locations.len(),
            rows: FxHashMap::default(),
        };
        let member = |suffix| archive.members.get(&format!("{}.{suffix}", metric.id));
        let (index, data) = match (member("index"), member("data")) {
            (None, None) => return Ok(values),
            (index, data) => (
                index.map_or(&[][..], |it| it),
                data.map_or(&[][..], |it| it),
            ),
        };
        let mut order = Vec::from_iter(0..anchor.calls.len());
        match &*metric.storage {
            "INCLUSIVE" => order = shape.inclusive_rows(),
            "SIMPLE" => order.sort_by_key(|&node| anchor.calls[node].id),
            _ => {}
        }
        let read = (values.read_index(index, order)).and_then(|it| values.read_data(data, &it));
        match read {
            Err(fault) if archive.cut_at.is_none() => Err(format!("{fault}; copy the file again")),
            _ => Ok(values),
        }
    }

    /// The node of each row of the data.
    fn read_index(&mut self, index: &[u8], order: Vec<usize>) -> Result<Vec<usize>, String> {
        let id = self.id;
        let fault = |at: usize, cause| format!("{id}.index, byte {at}: {cause}");
        let rest = index.strip_prefix(INDEX_MARKER);
        let header = rest.and_then(|rest| rest.split_first_chunk());
        let Some((&[a, b, c, d, _, _, format], list)) = header else {
            return Err(fault(0, "its header is missing"));
        };
        self.is_big_endian = match [a, b, c, d] {
            [1, 0, 0, 0] => false,
            [0, 0, 0, 1] => true,
            _ => return Err(fault(INDEX_MARKER.len(), "it gives no byte order")),
        };
        let start = index.len() - list.len();
        let mut numbers = (list.chunks_exact(4)).map(|it| unsigned(it, self.is_big_endian));
        match format {
            DENSE => Ok(order),
            SPARSE if numbers.next() == Some(numbers.len() as u64) => {
                let node = |(at, row): (usize, u64)| {
                    let node = order.get(row as usize).copied();
                    node.ok_or_else(|| fault(start + 4 + 4 * at, "the call tree has no such row"))
                };
                numbers.enumerate().map(node).collect()
            }
            SPARSE => Err(fault(start, "its list is not as long as it says")),
            _ => Err(fault(start - 1, "it is neither sparse nor dense")),
        }
    }

    fn read_data(&mut self, data: &'a [u8], nodes: &[usize]) -> Result<(), String> {
        let id = self.id;
        let fault = |at: usize, cause: &str| format!("{id}.data, byte {at}: {cause}");
        let wrong_length = || {
            let cause = format!(
                "it does not end after the {} rows of its index",
                nodes.len()
            );
            fault(data.len(), &cause)
        };
        if let Some(rows) = data.strip_prefix(DATA_MARKER) {
            let whole = rows.chunks_exact(self.row_bytes.max(1));
            self.rows.extend(nodes.iter().copied().zip(whole));
            let is_exact = Some(rows.len()) == nodes.len().checked_mul(self.row_bytes);
            return is_exact.then_some(()).ok_or_else(wrong_length);
        }
        let rest = data.strip_prefix(PACKED_MARKER);
        let header = rest.and_then(|rest| rest.split_at_checked(8));
        let (count, rest) = header.ok_or_else(|| fault(0, "its header is missing"))?;
        let is_big_endian = self.is_big_endian;
        let number = |bytes| unsigned(bytes, is_big_endian) as usize;
        let table = rest.split_at_checked(number(count).saturating_mul(24));
        let (table, mut blocks) = table.ok_or_else(wrong_length)?;
        // Each entry has its row's offset when unpacked, its block's offset and its block's size.
        let entries = table.chunks_exact(24);
        let entries = entries.map(|it| (number(&it[..8]), number(&it[16..])));
        let mut offsets = FxHashSet::default();
        let are_offsets_usable = entries.clone().filter(|it| it.1 > 0).all(|(offset, _)| {
            offset.checked_rem(self.row_bytes) == Some(0) && offsets.insert(offset)
        });
        self.is_packed = true;
        for (place, (offset, bytes)) in entries.enumerate().filter(|(_, it)| it.1 > 0) {
            let row = match are_offsets_usable {
                true => offset / self.row_bytes,
                false => place,
            };
            let block = blocks.split_off(..bytes);
            let (&node, block) = nodes.get(row).zip(block).ok_or_else(wrong_length)?;
            self.rows.insert(node, block);
        }
        Ok(())
    }

    /// The nodes whose values may be other than zero.
    pub(super) fn nodes(&self) -> impl Iterator<Item = usize> {
        self.rows.keys().copied()
    }

    /// Sets each location's value for the node alone.
    pub(super) fn exclusive(
        &self,
        node: usize,
        shape: &Shape,
        row: &mut [f64],
    ) -> Result<(), String> {
        row.fill(0.0);
        if self.add(node, 1.0, row)? && self.is_inclusive {
            for &child in &shape.children[node] {
                self.add(child, -1.0, row)?;
            }
        }
        Ok(())
    }

    /// Whether the node has a row.
    fn add(&self, node: usize, sign: f64, sums: &mut [f64]) -> Result<bool, String> {
        let fault = |cause: &str| {
            let id = self.id;
            format!("{id}.data, the row of call path {node}: {cause}; copy the file again")
        };
        let Some(mut row) = self.rows.get(&node).map(|&row| Cow::Borrowed(row)) else {
            return Ok(false);
        };
        if self.is_packed {
            let mut plain = Vec::new();
            let mut decoder = ZlibDecoder::new(&*row).take(self.row_bytes as u64 + 1);
            let bytes = decoder.read_to_end(&mut plain);
            if bytes.map_err(|cause| fault(&cause.to_string()))? != self.row_bytes {
                return Err(fault("it has not one value for each location"));
            }
            row = plain.into();
        }
        for (sum, value) in sums.iter_mut().zip(row.chunks_exact(self.layout.stride)) {
            *sum += sign * self.layout.read(value, self.is_big_endian);
        }
        match sums.iter().all(|sum| sum.is_finite()) {
            true => Ok(true),
            false => Err(fault("a value is no number")),
        }
    }
}
