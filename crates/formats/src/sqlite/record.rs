//! The values of one row.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// Text or a blob.
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub(crate) fn or(self, other: Self) -> Self {
        if self == Self::Null { other } else { self }
    }

    /// A whole number of 0 or more.
    pub(crate) fn count<T: TryFrom<u64>>(self) -> Option<T> {
        match self {
            Self::Integer(number) => u64::try_from(number).ok()?.try_into().ok(),
            _ => None,
        }
    }

    pub(crate) fn number(self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(number as f64),
            Self::Real(number) => number.is_finite().then_some(number),
            _ => None,
        }
    }

    /// Empty unless it is text.
    pub(crate) fn bytes(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    pub(crate) fn text(self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }
}

pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some(number << 8 | u64::from(*bytes.split_off_first()?))
}

/// The values at these places. A record is a list of types, and then the values.
pub(super) fn pick<const N: usize>(
    record: &[u8],
    places: [Option<usize>; N],
) -> Option<[Cell<'_>; N]> {
    let mut after_size = record;
    let size = usize::try_from(varint(&mut after_size)?).ok()?;
    let (header, mut values) = record.split_at_checked(size)?;
    let mut types = header.get(record.len() - after_size.len()..)?;
    let (mut cells, mut place) = ([Cell::Null; N], 0);
    while !types.is_empty() {
        let cell = next(varint(&mut types)?, &mut values)?;
        for (wanted, _) in cells
            .iter_mut()
            .zip(places)
            .filter(|it| it.1 == Some(place))
        {
            *wanted = cell;
        }
        place += 1;
    }
    values.is_empty().then_some(cells)
}

fn next<'a>(kind: u64, values: &mut &'a [u8]) -> Option<Cell<'a>> {
    let mut integer = |length: usize| {
        let bytes = values.split_off(..length)?;
        let extend = |number: i64, &byte| number << 8 | i64::from(byte);
        Some(bytes[1..].iter().fold(i64::from(bytes[0] as i8), extend))
    };
    Some(match kind {
        0 => Cell::Null,
        1..=6 => Cell::Integer(integer([1, 2, 3, 4, 6, 8][kind as usize - 1])?),
        7 => Cell::Real(f64::from_bits(integer(8)? as u64)),
        8 | 9 => Cell::Integer(kind as i64 - 8),
        10 | 11 => return None,
        _ => Cell::Bytes(values.split_off(..usize::try_from((kind - 12) / 2).ok()?)?),
    })
}
