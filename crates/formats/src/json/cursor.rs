//! Parses JSON that is in memory, and says so if it needs more.

use super::Value;

pub(super) const MAX_DEPTH: usize = 128;

/// Why parsing stops where the cursor stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// The bytes ran out.
    End,
    NoArray,
    NoColon,
    NoComma,
    NoEnd,
    NoKey,
    NoObject,
    NoText,
    NoValue,
    TooDeep,
}

impl Stop {
    pub(super) fn in_words(self, found: &str) -> String {
        let expected = match self {
            Self::TooDeep => {
                return format!("values nest over {MAX_DEPTH} deep; check what wrote the file");
            }
            Self::NoArray => "an array",
            Self::NoColon => "a colon",
            Self::NoComma => "a comma or a closing bracket",
            Self::NoEnd => "the end of the file",
            Self::NoKey => "a key in quotes",
            Self::NoObject => "an object",
            Self::NoText => "text",
            Self::NoValue | Self::End => "a value",
        };
        format!("{found} stands in place of {expected}; copy the file again, or mend it")
    }
}

/// The bytes of numbers and of words such as `true` and `-nan`.
static IS_IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        byte += 1;
    }
    table
};

pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    pub(super) fn offset(&self) -> usize {
        self.at
    }

    /// Goes to the next byte that is not blank.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::End)? {
                byte if byte > b' ' => return Ok(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8, otherwise: Stop) -> Result<(), Stop> {
        if self.peek()? != byte {
            return Err(otherwise);
        }
        self.at += 1;
        Ok(())
    }

    /// From just inside a string to just after it.
    #[inline(always)]
    fn pass_string(&mut self) -> Result<(), Stop> {
        // Most strings are shorter than a call of `memchr` is worth.
        for _ in 0..3 {
            let Some(&word) = self.bytes[self.at..].first_chunk() else {
                break;
            };
            let plain = plain_bytes(u64::from_le_bytes(word));
            self.at += plain;
            if plain < 8 {
                if word[plain] != b'"' {
                    break;
                }
                self.at += 1;
                return Ok(());
            }
        }
        self.pass_long_string()
    }

    #[inline(never)]
    fn pass_long_string(&mut self) -> Result<(), Stop> {
        loop {
            let rest = self.bytes.get(self.at..).ok_or(Stop::End)?;
            // A crash can leave blocks of zeros in a file.
            self.at += memchr::memchr3(b'"', b'\\', 0, rest).ok_or(Stop::End)?;
            match self.bytes[self.at] {
                0 => return Err(Stop::NoText),
                b'\\' => self.at += 2,
                _ => {
                    self.at += 1;
                    return Ok(());
                }
            }
        }
    }

    /// Passes a key and its colon.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<&'a [u8], Stop> {
        self.expect(b'"', Stop::NoKey)?;
        let start = self.at;
        self.pass_string()?;
        let key = &self.bytes[start..self.at - 1];
        self.expect(b':', Stop::NoColon)?;
        Ok(key)
    }

    /// `each` must pass the value of the key that it is given.
    #[inline(always)]
    pub(crate) fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, &'a [u8]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.expect(b'{', Stop::NoObject)?;
        while self.peek()? != b'}' {
            let key = self.key()?;
            each(self, key)?;
            if !self.goes_on(b'}')? {
                break;
            }
        }
        self.at += 1;
        Ok(())
    }

    /// `each` must pass one element.
    #[inline(always)]
    pub(super) fn elements(
        &mut self,
        mut each: impl FnMut(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.expect(b'[', Stop::NoArray)?;
        while self.peek()? != b']' {
            each(self)?;
            if !self.goes_on(b']')? {
                break;
            }
        }
        self.at += 1;
        Ok(())
    }

    /// Passes a comma, or stops before `close`.
    #[inline(always)]
    fn goes_on(&mut self, close: u8) -> Result<bool, Stop> {
        match self.peek()? {
            b',' => {
                self.at += 1;
                Ok(true)
            }
            byte if byte == close => Ok(false),
            _ => Err(Stop::NoComma),
        }
    }

    #[inline(always)]
    pub(crate) fn value(&mut self) -> Result<Value<'a>, Stop> {
        let first = self.peek()?;
        let start = self.at;
        self.pass(first, 0)?;
        Ok(Value(&self.bytes[start..self.at]))
    }

    /// As [`Cursor::value`], showing an object's members on the way.
    #[inline(always)]
    pub(crate) fn value_with(
        &mut self,
        mut each: impl FnMut(&'a [u8], Value<'a>),
    ) -> Result<Value<'a>, Stop> {
        if self.peek()? != b'{' {
            return self.value();
        }
        let start = self.at;
        self.members(|cursor, key| cursor.value().map(|value| each(key, value)))?;
        Ok(Value(&self.bytes[start..self.at]))
    }

    #[inline(always)]
    fn pass(&mut self, first: u8, depth: usize) -> Result<(), Stop> {
        match first {
            b'"' => {
                self.at += 1;
                self.pass_string()
            }
            b'[' | b'{' => self.pass_nested(first, depth + 1),
            _ => {
                let rest = &self.bytes[self.at..];
                let length = rest.iter().position(|&it| !IS_IN_WORD[usize::from(it)]);
                match length.ok_or(Stop::End)? {
                    0 => return Err(Stop::NoValue),
                    length => self.at += length,
                }
                Ok(())
            }
        }
    }

    fn pass_nested(&mut self, first: u8, depth: usize) -> Result<(), Stop> {
        let pass = |cursor: &mut Self| {
            let first = cursor.peek()?;
            cursor.pass(first, depth)
        };
        match first {
            _ if depth > MAX_DEPTH => Err(Stop::TooDeep),
            b'[' => self.elements(pass),
            _ => self.members(|cursor, _| pass(cursor)),
        }
    }

    /// A member's value. A string with bare quotes in it reaches up to the key `next`.
    #[inline(always)]
    pub(crate) fn value_before(&mut self, next: &[u8]) -> Result<Value<'a>, Stop> {
        let value = self.value()?;
        let start = self.at - value.0.len();
        match self.bytes.get(self.at) {
            Some(b',' | b'}' | b' ' | b'\n' | b'\r' | b'\t' | b'"') | None => Ok(value),
            Some(_) if value.0[0] == b'"' => self.stretch(start, next),
            Some(_) => Ok(value),
        }
    }

    #[cold]
    fn stretch(&mut self, start: usize, next: &[u8]) -> Result<Value<'a>, Stop> {
        const MAX_BYTES: usize = 4096;
        for end in self.at..start + MAX_BYTES {
            match *self.bytes.get(end).ok_or(Stop::End)? {
                b'"' => {}
                b'\n' | 0 => break,
                _ => continue,
            }
            let mut after = Self::new(&self.bytes[end + 1..]);
            match after.expect(b',', Stop::NoComma).and_then(|()| after.key()) {
                Ok(key) if key == next => {
                    self.at = end + 1;
                    return Ok(Value(&self.bytes[start..self.at]));
                }
                Err(Stop::End) => return Err(Stop::End),
                _ => {}
            }
        }
        Err(Stop::NoComma)
    }
}

/// How many of eight bytes come before a quote, a backslash or a zero.
#[inline(always)]
fn plain_bytes(word: u64) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Only bytes after the first zero can be marked wrongly.
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word;
    let equal = |byte: u8| zeros(word ^ (ONES * u64::from(byte)));
    let marks = (equal(b'"') | equal(b'\\') | zeros(word)) & (ONES << 7);
    marks.trailing_zeros() as usize / 8
}
