//! Swaps one whole number of an input for an extreme one, which changing bytes would seldom do.

use std::ops::Range;

use fastrand::Rng;

use crate::bundle::MARK;

const WHOLE: &[u64] = &[
    0,
    1,
    1 << 20,
    (1 << 31) - 1,
    u32::MAX as u64 - 1,
    u32::MAX as u64,
    1 << 40,
    // Of nanoseconds, in other units.
    (1 << 62) / 1_000_000_000,
    (1 << 62) / 1000,
    (1 << 62) - 1,
    (1 << 63) - 2,
    1 << 63,
    u64::MAX - 1_000_000,
    u64::MAX - 1,
    u64::MAX,
];
const REAL: &[f64] = &[
    -1.0,
    1e-308,
    1e308,
    -1e308,
    i64::MIN as f64,
    f64::INFINITY,
    f64::NAN,
];

/// Nothing if the input has no number to swap.
pub fn swap(input: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let at = random.choice(1..input.len())?;
    let (whole, real) = (*random.choice(WHOLE)?, *random.choice(REAL)?);
    let is_text = (input[at..].iter().take(16)).all(|it| (b'\t'..=b'~').contains(it));
    let (old, new) = match (is_text, random.u8(..6)) {
        (true, 0) => (decimal(input, at)?, format!("{real:e}").into_bytes()),
        (true, _) => (decimal(input, at)?, whole.to_string().into_bytes()),
        (false, 0) => (at..at + 8, real.to_le_bytes().into()),
        (false, 1) => (at..at + 8, whole.to_le_bytes().into()),
        // OTF2 puts a number's length before it.
        (false, 2) => (
            at..at + 1 + usize::from(input[at] % 9),
            [&[8], &whole.to_le_bytes()[..]].concat(),
        ),
        (false, _) => {
            let last = input[at..].iter().position(|&it| it < 0x80)?;
            (at..at + last + 1, leb128(whole))
        }
    };
    let mut changed = [&input[..old.start], &new, input.get(old.end..)?].concat();
    if let Some((start, bytes)) = record_of_shard(input, at) {
        let bytes = (bytes + new.len()).saturating_sub(old.len()) as u32;
        changed[start..][..4].copy_from_slice(&bytes.to_le_bytes());
    }
    Some(changed)
}

/// The first one from `at` on.
fn decimal(input: &[u8], at: usize) -> Option<Range<usize>> {
    let inside = at + input[at..].iter().position(u8::is_ascii_digit)?;
    let is_part = |it: &&u8| it.is_ascii_digit() || **it == b'.';
    let before = input[1..inside].iter().rev().take_while(is_part).count();
    Some(inside - before..inside + input[inside..].iter().take_while(is_part).count())
}

fn leb128(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// Where the length of the record around `at` stands, and what it says.
fn record_of_shard(input: &[u8], at: usize) -> Option<(usize, usize)> {
    let file = input[..at].windows(MARK.len()).rposition(|it| it == MARK)?;
    let mut lines = input[file + 1..at].split_inclusive(|&it| it == b'\n');
    let name = lines.next().filter(|it| it.ends_with(b".ergshard\n"))?;
    let mut start = file + 1 + name.len() + lines.next()?.len();
    loop {
        let bytes = u32::from_le_bytes(*input.get(start..at)?.first_chunk()?) as usize;
        if at < start + 4 + bytes {
            return Some((start, bytes));
        }
        start += 4 + bytes;
    }
}
