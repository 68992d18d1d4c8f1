//! The encodings of a record's fields.

use super::codes::value;

/// Reads fields. Each read gives `None` where the bytes end or make no sense.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub is_big_endian: bool,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    /// An integer of `width` bytes, at most 8.
    #[inline(always)]
    pub fn fixed(&mut self, width: usize) -> Option<u64> {
        if let Some(word) = self.bytes.first_chunk().filter(|_| !self.is_big_endian) {
            let mask = ((1_u128 << (8 * width)) - 1) as u64;
            self.bytes = &self.bytes[width..];
            return Some(u64::from_le_bytes(*word) & mask);
        }
        let digits = self.bytes.split_off(..width)?.iter();
        let append = |number: u64, &digit| number << 8 | u64::from(digit);
        Some(match self.is_big_endian {
            true => digits.fold(0, append),
            false => digits.rfold(0, append),
        })
    }

    #[inline(always)]
    fn compressed(&mut self, most: u8) -> Option<u64> {
        match self.byte()? {
            width if width <= most => self.fixed(width.into()),
            0xff => Some(u64::MAX),
            _ => None,
        }
    }

    /// A compressed integer of 64 bits. A signed one is the same bits.
    #[inline(always)]
    pub fn long(&mut self) -> Option<u64> {
        self.compressed(8)
    }

    /// A compressed integer of 32 bits, as most ids are.
    #[inline(always)]
    pub fn id(&mut self) -> Option<u32> {
        Some(self.compressed(4)? as u32)
    }

    pub fn text(&mut self) -> Option<String> {
        let length = self.bytes.iter().position(|&byte| byte == 0)?;
        let text = self.bytes.split_off(..=length)?;
        Some(String::from_utf8_lossy(&text[..length]).into_owned())
    }

    /// A type and a value of it, as attributes and properties have them.
    pub fn typed(&mut self) -> Option<(u8, u64)> {
        let kind = self.byte()?;
        let bits = match kind {
            value::UINT8 | value::INT8 => self.fixed(1),
            value::UINT16 | value::INT16 => self.fixed(2),
            value::FLOAT => self.fixed(4),
            value::DOUBLE => self.fixed(8),
            _ => self.long(),
        };
        Some((kind, bits?))
    }

    /// A field that a later version of the format appended, and that is `absent` before it.
    pub fn later<T>(&mut self, read: fn(&mut Self) -> Option<T>, absent: T) -> Option<T> {
        match self.bytes {
            [] => Some(absent),
            _ => read(self),
        }
    }

    /// So many fields. It stops at the first that is missing, so `count` can be anything.
    pub fn list<T>(&mut self, count: u64, read: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..count).map(|_| read(self)).collect()
    }
}

/// Appends fields, little-endian.
pub trait Put {
    fn byte(&mut self, byte: u8) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;

    #[inline]
    fn fixed(&mut self, number: u64) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    #[inline]
    fn long(&mut self, number: u64) -> &mut Self {
        if number == u64::MAX {
            return self.byte(0xff);
        }
        let width = 8 - number.leading_zeros() as usize / 8;
        self.byte(width as u8).bytes(&number.to_le_bytes()[..width])
    }

    #[inline]
    fn id(&mut self, id: u32) -> &mut Self {
        self.long(if id == u32::MAX { u64::MAX } else { id.into() })
    }

    /// A zero would end the text, so it is replaced.
    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.replace('\0', "\u{2400}").as_bytes())
            .byte(0)
    }

    /// A record with its type and length.
    #[inline]
    fn record(&mut self, kind: u8, fields: &[u8]) -> &mut Self {
        match fields.len() {
            length @ ..0xff => self.byte(kind).byte(length as u8),
            length => self.byte(kind).byte(0xff).fixed(length as u64),
        }
        .bytes(fields)
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn byte(&mut self, byte: u8) -> &mut Self {
        self.push(byte);
        self
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(bytes: &[u8], is_big_endian: bool) -> Fields<'_> {
        Fields {
            bytes,
            is_big_endian,
        }
    }

    #[test]
    fn integers_of_every_width_come_back_wherever_they_stand() {
        let numbers = (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, u64::MAX >> bit]);
        let mut bytes = Vec::new();
        for number in numbers.clone() {
            bytes.long(number).id(number as u32);
        }
        let mut fields = fields(&bytes, false);
        for number in numbers {
            assert_eq!(fields.long(), Some(number));
            assert_eq!(fields.id(), Some(number as u32));
        }
        assert_eq!(fields.byte(), None);
    }

    #[test]
    fn a_big_endian_file_has_the_high_byte_first() {
        let bytes = [3, 1, 2, 3, 0, 0, 0, 0, 0, 0, 1, 0];
        let mut fields = fields(&bytes, true);
        assert_eq!(fields.id(), Some(0x01_0203));
        assert_eq!(fields.fixed(8), Some(256));
    }

    #[test]
    fn a_width_that_is_too_great_or_cut_off_is_refused() {
        assert_eq!(fields(&[5, 1, 1, 1, 1, 1], false).id(), None);
        assert_eq!(fields(&[9; 20], false).long(), None);
        assert_eq!(fields(&[3, 1, 1], false).long(), None);
        assert_eq!(fields(&[0; 9], false).list(u64::MAX, Fields::id), None);
    }
}
