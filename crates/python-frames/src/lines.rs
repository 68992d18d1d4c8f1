//! CPython's three tables from bytecode to lines.
//!
//! Each function takes the table and an offset in bytes, and gives how far that instruction's
//! line is from the code's first.

fn pairs(table: &[u8]) -> impl Iterator<Item = (i64, i8)> {
    let pairs = table.as_chunks().0.iter();
    pairs.map(|&[bytes, lines]| (bytes.into(), lines as i8))
}

/// Up to 3.9: after so many bytes, the line changes by so much.
pub fn in_steps(table: &[u8], mut offset: i64) -> Option<i64> {
    let passed = pairs(table).take_while(|(bytes, _)| {
        offset -= bytes;
        offset >= 0
    });
    Some(passed.map(|(_, lines)| i64::from(lines)).sum())
}

/// 3.10: so many bytes lie on a line that differs by so much from the last.
pub fn in_ranges(table: &[u8], mut offset: i64) -> Option<i64> {
    const NO_LINE: i8 = i8::MIN;
    let mut line = 0;
    for (bytes, lines) in pairs(table) {
        if lines != NO_LINE {
            line += i64::from(lines);
        }
        offset -= bytes;
        if offset < 0 {
            return (lines != NO_LINE).then_some(line);
        }
    }
    None
}

/// From 3.11 on: entries of several forms, in which only the first byte has its top bit set.
pub fn in_locations(table: &[u8], mut offset: i64) -> Option<i64> {
    const NO_LINE: u8 = 15;
    let mut line = 0;
    let mut rest = table;
    while let Some((head, after)) = rest.split_first() {
        rest = after;
        if head & 0x80 == 0 {
            continue;
        }
        let form = head >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(rest),
            _ => 0,
        };
        offset -= 2 * i64::from((head & 7) + 1);
        if offset < 0 {
            return (form != NO_LINE).then_some(line);
        }
    }
    None
}

/// Six bits a byte, the lowest first, and the very lowest is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let mut value = 0;
    for (shift, byte) in (0..36).step_by(6).zip(bytes) {
        value |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 {
        value >> 1
    } else {
        -(value >> 1)
    }
}
