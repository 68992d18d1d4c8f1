//! A Python `str` as UTF-8.

use crate::layout::{LENGTH, Layout, TEXT_STATE};
use crate::memory::Memory;

/// The characters follow the object's header.
const COMPACT: u8 = 1 << 5;
const ASCII: u8 = 1 << 6;

/// ASCII is given in place. Other text is put in `buffer`, as far as it fits.
pub fn utf8<'a>(
    memory: &'a Memory,
    layout: &Layout,
    text: usize,
    buffer: &'a mut [u8],
) -> Option<&'a [u8]> {
    let state = memory.field::<u8>(text, TEXT_STATE)?;
    let characters = memory.field::<usize>(text, LENGTH)?;
    let width = usize::from(state >> 2 & 7);
    if state & COMPACT == 0 || !matches!(width, 1 | 2 | 4) {
        return None;
    }
    if state & ASCII != 0 {
        return memory.bytes(text + layout.ascii, characters);
    }
    let units = memory.bytes(text + layout.wide, characters.min(buffer.len()) * width)?;
    let mut len = 0;
    // The compiler does not see that the width is never 0, and would keep a panic.
    for unit in units.chunks_exact(width.max(1)) {
        let backward = unit.iter().rev();
        let code = backward.fold(0, |code, &byte| code << 8 | u32::from(byte));
        let letter = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        let mut encoded = [0; 4];
        let encoded = letter.encode_utf8(&mut encoded).as_bytes();
        let Some(room) = buffer.get_mut(len..len + encoded.len()) else {
            break;
        };
        room.iter_mut()
            .zip(encoded)
            .for_each(|(to, &from)| *to = from);
        len += encoded.len();
    }
    buffer.get(..len)
}
