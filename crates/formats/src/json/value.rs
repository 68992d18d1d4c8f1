//! A JSON value, which is converted only when it is asked for.

use std::borrow::Cow;

use super::Cursor;

/// Its bytes in the file, whose syntax has been checked. The default is an absent value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Value<'a>(pub(super) &'a [u8]);

impl<'a> Value<'a> {
    /// The object or string that `text` holds; absent if it holds none.
    pub(crate) fn of(text: &'a [u8]) -> Self {
        Cursor::new(text).value().unwrap_or_default()
    }

    pub(crate) fn is_absent(self) -> bool {
        matches!(self.0, b"" | b"null")
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self.is_absent() { other } else { self }
    }

    pub(crate) fn is_string(self) -> bool {
        self.0.first() == Some(&b'"')
    }

    /// As written, less a string's quotes.
    #[inline]
    pub(crate) fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., _] => inside,
            bytes => bytes,
        }
    }

    /// A string's bytes, which need not be UTF-8, or any other value as written.
    #[inline]
    pub(crate) fn bytes(self) -> Cow<'a, [u8]> {
        match memchr::memchr(b'\\', self.bare()) {
            Some(_) if self.is_string() => unescape(self.bare()).into(),
            _ => self.bare().into(),
        }
    }

    pub(crate) fn text(self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    /// A whole number of 0 or more, in quotes or not.
    #[inline]
    pub(crate) fn count<T: TryFrom<u64>>(self) -> Option<T> {
        let bare = self.bare();
        let digits = bare.strip_suffix(b".0").unwrap_or(bare);
        match leading_number(digits) {
            (number, 1..20, []) => number.try_into().ok(),
            (_, 20, []) => str::from_utf8(digits)
                .ok()?
                .parse::<u64>()
                .ok()?
                .try_into()
                .ok(),
            _ => None,
        }
    }

    pub(crate) fn number(self) -> Option<f64> {
        let number: f64 = str::from_utf8(self.bare()).ok()?.parse().ok()?;
        number.is_finite().then_some(number)
    }

    /// A number times 1000, rounded. Unlike a double it is exact at any size.
    #[inline]
    pub(crate) fn thousandths(self) -> Option<i64> {
        let (whole, decimals) = match leading_number(self.bare()) {
            (whole, 1..=16, []) => (whole, 0),
            (whole, 1..=16, [b'.', rest @ ..]) => match leading_number(rest) {
                (decimals, digits @ 1..=3, []) => (whole, decimals * [100, 10, 1][digits - 1]),
                _ => return any_thousandths(self.bare()),
            },
            _ => return any_thousandths(self.bare()),
        };
        (whole * 1000 + decimals).try_into().ok()
    }

    /// Nothing if it is no object.
    pub(crate) fn members(self, each: impl FnMut(&'a [u8], Self)) {
        let _ = Cursor::new(self.0).value_with(each);
    }

    /// Nothing if it is no array.
    pub(crate) fn elements(self, mut each: impl FnMut(Self)) {
        let _ = Cursor::new(self.0).elements(|cursor| cursor.value().map(&mut each));
    }

    /// The values of these keys.
    pub(crate) fn fields<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        self.members(|key, value| {
            if let Some(index) = keys.iter().position(|it| it.as_bytes() == key) {
                values[index] = value;
            }
        });
        values
    }

    pub(crate) fn field(self, key: &str) -> Self {
        self.fields([key])[0]
    }
}

/// The number that `bytes` start with, its digits and the rest. It wraps at over 19 digits.
#[inline(always)]
fn leading_number(bytes: &[u8]) -> (u64, usize, &[u8]) {
    let (mut number, mut digits) = (0_u64, 0);
    while let Some(digit @ 0..10) = bytes.get(digits).map(|it| it.wrapping_sub(b'0')) {
        number = number.wrapping_mul(10).wrapping_add(digit.into());
        digits += 1;
    }
    (number, digits, &bytes[digits..])
}

#[cold]
fn any_thousandths(bytes: &[u8]) -> Option<i64> {
    let text = str::from_utf8(bytes).ok()?;
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (text, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    let digits = || whole.bytes().chain(decimals.bytes());
    if whole.is_empty() || !digits().all(|it| it.is_ascii_digit()) {
        return None;
    }
    // One digit more than is kept, to round by.
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + 4;
    let digits = digits().chain(std::iter::repeat(b'0'));
    let tenths = digits
        .take(kept.max(0) as usize)
        .try_fold(0_i128, |sum, it| {
            sum.checked_mul(10)?.checked_add((it - b'0').into())
        });
    (sign * (tenths?.checked_add(5)? / 10)).try_into().ok()
}

/// An escape that JSON does not know stays as it is, as in a path of Windows.
fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&byte) = rest.first() {
        let (plain, length) = match *rest {
            [b'\\', it @ (b'"' | b'\\' | b'/'), ..] => (it, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', b'f', ..] => (12, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'u', ..] if code_unit(rest).is_some() => {
                let units: Vec<_> = rest.chunks(6).map_while(code_unit).collect();
                bytes.extend(String::from_utf16_lossy(&units).bytes());
                rest = &rest[6 * units.len()..];
                continue;
            }
            _ => (byte, 1),
        };
        bytes.push(plain);
        rest = &rest[length..];
    }
    bytes
}

fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact_in_every_notation() {
        for (text, expected) in [
            ("1695835542514261.007", Some(1_695_835_542_514_261_007)),
            ("607904.0", Some(607_904_000)),
            ("\"12.5\"", Some(12_500)),
            ("1.6958355425142612e+15", Some(1_695_835_542_514_261_200)),
            ("0.30000000000000004", Some(300)),
            ("2.9999999", Some(3000)),
            ("-1.5E-1", Some(-150)),
            ("4e-9", Some(0)),
            ("9999999999999999", None),
            ("1e400", None),
            ("nan", None),
            ("1.2.3", None),
            ("", None),
        ] {
            assert_eq!(Value(text.as_bytes()).thousandths(), expected, "{text}");
        }
    }

    #[test]
    fn escapes_are_undone_and_unknown_ones_kept() {
        let value = Value(br#""\"gr\u00f6\u00dfe\" \ud83d\udd25\ud83d!\\n\n C:\Users\u12""#);
        assert_eq!(value.text(), "\"größe\" 🔥\u{fffd}!\\n\n C:\\Users\\u12");
    }
}
