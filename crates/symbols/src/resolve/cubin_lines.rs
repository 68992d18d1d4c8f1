//! Reads a cubin's line table, with NVIDIA's extension for inlined calls.
//!
//! The table stands alone: with `-lineinfo` there is no `.debug_info` to point into it. Two more
//! registers say which function a row's code was inlined from, and which earlier row of the
//! sequence is the call.

use std::ops::Range;
use std::sync::Arc;

use gimli::{LineInstruction, LittleEndian, Reader};

use super::dwarf::{Bytes, Files};
use super::naming::{RawFrame, Texts};

const INLINED_CALL: gimli::DwLne = gimli::DwLne(0x90);
const SET_FUNCTION_NAME: gimli::DwLne = gimli::DwLne(0x91);

/// No compiler inlines this deeply; a damaged table could make each row a call of the next.
const MAX_DEPTH: usize = 1024;

struct Row {
    address: u64,
    frame: RawFrame,
    /// The index of the call's row, which is an earlier one.
    call: Option<usize>,
}

struct Sequence {
    addresses: Range<u64>,
    rows: Vec<Row>,
}

/// By rising address.
pub struct Lines(Vec<Sequence>);

impl Lines {
    /// Reads `.debug_line` up to any damage. `names` is `.debug_str`.
    pub fn read(section: &[u8], names: &[u8], texts: &mut Texts) -> Self {
        let mut lines = Self(Vec::new());
        let mut rest = section;
        while let Some(bytes) = lines.read_table(rest, names, texts) {
            rest = rest.get(bytes..).unwrap_or_default();
        }
        lines.0.sort_by_key(|sequence| sequence.addresses.start);
        lines
    }

    /// Returns its length.
    fn read_table(&mut self, table: &[u8], names: &[u8], texts: &mut Texts) -> Option<usize> {
        let section = gimli::DebugLine::new(table, LittleEndian);
        let start = gimli::DebugLineOffset(0);
        let mut program = section.program(start, 8, None, None).ok()?;
        let header = program.header().clone();
        // A table with the extension ends its header with where its names start.
        let header_bytes = header
            .raw_program_buf()
            .offset_from(Bytes::new(table, LittleEndian));
        let names_at = u32::from_le_bytes(*table.get(..header_bytes)?.last_chunk()?);
        let names = names.get(names_at as usize..).unwrap_or_default();

        let (mut state, mut instructions) = (gimli::LineRow::new(&header), header.instructions());
        let no_sections = gimli::Dwarf::default();
        let (mut rows, mut files) = (Vec::<Row>::new(), Files::new(&no_sections, &header, None));
        let (mut call, mut name) = (0, 0);
        while let Some(instruction) = instructions.next_instruction(&header).ok()? {
            match instruction {
                LineInstruction::UnknownExtended(INLINED_CALL, mut operands) => {
                    call = operands.read_uleb128().ok()? as usize;
                    name = operands.read_uleb128().ok()? as usize;
                }
                LineInstruction::UnknownExtended(SET_FUNCTION_NAME, mut operands) => {
                    name = operands.read_uleb128().ok()? as usize;
                }
                _ => {}
            }
            if !state.execute(instruction, &mut program).ok()? {
                continue;
            }
            if state.end_sequence() {
                let start = rows.first().map_or(state.address(), |row| row.address);
                self.0.push(Sequence {
                    addresses: start..state.address(),
                    rows: std::mem::take(&mut rows),
                });
                (call, name) = (0, 0);
            } else {
                let call = call.checked_sub(1).filter(|&call| call < rows.len());
                let frame = RawFrame {
                    file: files.path(state.file_index(), texts),
                    symbol: call.and_then(|_| name_at(names, name, texts)),
                    line: state.line().and_then(|line| line.get().try_into().ok()),
                    is_fortran: false,
                };
                rows.push(Row {
                    address: state.address(),
                    frame,
                    call,
                });
            }
            state.reset(&header);
        }
        Some(header.unit_length() + usize::from(header.format().initial_length_size()))
    }

    /// The innermost first; none if the row for `address` starts before `function_start`.
    pub fn frames(&self, address: u64, function_start: u64) -> Vec<RawFrame> {
        let before = &self.0[..self.0.partition_point(|it| it.addresses.start <= address)];
        let sequence = before.last().filter(|it| it.addresses.contains(&address));
        let rows = sequence.map_or(&[][..], |sequence| &sequence.rows);
        let row = rows[..rows.partition_point(|row| row.address <= address)].last();
        let row = row.filter(|row| row.address >= function_start);
        let chain = std::iter::successors(row, |row| rows.get(row.call?));
        chain.take(MAX_DEPTH).map(|row| row.frame.clone()).collect()
    }
}

fn name_at(names: &[u8], offset: usize, texts: &mut Texts) -> Option<Arc<str>> {
    let name = std::ffi::CStr::from_bytes_until_nul(names.get(offset..)?).ok()?;
    Some(texts.get(&name.to_string_lossy()))
}
