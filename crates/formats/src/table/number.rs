//! Numbers as people and spreadsheets write them, read without rounding.

use super::title::Scale;

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

/// `digits` × 10^`exponent`, and the text after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number<'a> {
    digits: u128,
    exponent: i32,
    is_scientific: bool,
    pub is_negative: bool,
    /// The decimal mark that its spelling proves.
    pub mark: Option<Mark>,
    pub suffix: &'a str,
}

/// Why a cell gave no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoNumber {
    /// It is empty, or says that there was no value.
    Missing,
    /// `1,234` or `1.234`, with nothing to tell which.
    Ambiguous,
    Unreadable,
}

const MISSING: [&str; 15] = [
    "",
    "-",
    "--",
    "?",
    "n/a",
    "na",
    "n.a.",
    "nan",
    "null",
    "none",
    "#n/a",
    "not supported",
    "not available",
    "unknown error",
    "insufficient permissions",
];

pub(crate) fn is_missing(cell: &str) -> bool {
    let cell = cell.trim_matches(['[', ']']);
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

fn is_gap(c: char) -> bool {
    matches!(
        c,
        ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’' | '_'
    )
}

/// Whether `whole` is digits, bare or in groups as in 1,234,567 or 12,34,567.
fn is_well_grouped(whole: &str) -> bool {
    let mut groups = whole.split(|c: char| !c.is_ascii_digit());
    let first = groups.next().unwrap_or_default();
    let Some(last) = groups.next_back() else {
        return true;
    };
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && groups.all(|group| (2..=3).contains(&group.len()))
}

/// Where the decimal mark of `body` is, and which mark that proves.
fn find_mark(
    body: &str,
    is_scientific: bool,
    usual: Option<Mark>,
) -> Result<(Option<usize>, Option<Mark>), NoNumber> {
    let Some(last) = body.rfind(['.', ',']) else {
        return Ok((None, None));
    };
    let (sign, mark, other) = match body.as_bytes()[last] {
        b'.' => ('.', Mark::Point, Mark::Comma),
        _ => (',', Mark::Comma, Mark::Point),
    };
    let whole = &body[..last];
    if whole.contains(sign) {
        return Ok((None, Some(other)));
    }
    let is_first_separator = whole.bytes().all(|byte| byte.is_ascii_digit());
    if is_first_separator && !is_scientific && is_well_grouped(body) {
        let is_decimal = usual.ok_or(NoNumber::Ambiguous)? == mark;
        return Ok((is_decimal.then_some(last), None));
    }
    Ok((Some(last), Some(mark)))
}

/// Splits a leading `E+18` from what follows it.
fn split_exponent(text: &str) -> Option<(i32, &str)> {
    let signed = text.strip_prefix(['e', 'E'])?;
    let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
    let exponent: i16 = signed[..signed.len() - rest.len()].parse().ok()?;
    Some((exponent.into(), rest))
}

fn plain_digits(whole: &str, fraction: &str) -> Option<u64> {
    let mut bytes = whole.bytes().chain(fraction.bytes());
    let digits = bytes.try_fold(0_u64, |digits, byte| {
        let digit = char::from(byte).to_digit(10)?;
        digits.checked_mul(10)?.checked_add(digit.into())
    });
    digits.filter(|_| !whole.is_empty() && fraction.len() <= 20)
}

impl<'a> Number<'a> {
    /// `usual` is the file's decimal mark, for a spelling that could have either.
    pub(crate) fn parse(cell: &'a str, usual: Option<Mark>) -> Result<Self, NoNumber> {
        let mut number = Self {
            digits: 0,
            exponent: 0,
            is_scientific: false,
            is_negative: cell.starts_with(['-', '−']),
            mark: None,
            suffix: "",
        };
        if let Ok(digits) = cell.parse::<u64>() {
            number.digits = digits.into();
            return Ok(number);
        }
        // Most cells of a large file are as plain as this.
        if let (Some(Mark::Point), Some((whole, fraction))) = (usual, cell.split_once('.'))
            && let Some(digits) = plain_digits(whole, fraction)
        {
            (number.digits, number.exponent) = (digits.into(), -(fraction.len() as i32));
            return Ok(number);
        }
        let unsigned = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
        let is_part = |c: char| c.is_ascii_digit() || matches!(c, '.' | ',') || is_gap(c);
        let rest = unsigned.trim_start_matches(is_part);
        let body = unsigned[..unsigned.len() - rest.len()].trim_matches(is_gap);
        if !body.contains(|c: char| c.is_ascii_digit()) {
            return Err(match is_missing(cell) {
                true => NoNumber::Missing,
                false => NoNumber::Unreadable,
            });
        }
        let scientific = split_exponent(rest);
        let (exponent, suffix) = scientific.unwrap_or((0, rest));
        let (position, mark) = find_mark(body, scientific.is_some(), usual)?;
        let (whole, fraction) = position.map_or((body, ""), |at| (&body[..at], &body[at + 1..]));
        if !is_well_grouped(whole) || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(NoNumber::Unreadable);
        }
        // Digits past the twentieth of a fraction change nothing.
        let fraction = &fraction[..fraction.len().min(20)];
        for digit in whole
            .bytes()
            .chain(fraction.bytes())
            .filter(u8::is_ascii_digit)
        {
            let shifted = number.digits.checked_mul(10);
            let digits = shifted.and_then(|digits| digits.checked_add((digit - b'0').into()));
            number.digits = digits.ok_or(NoNumber::Unreadable)?;
        }
        Ok(Self {
            exponent: exponent - fraction.len() as i32,
            is_scientific: scientific.is_some(),
            is_negative: number.is_negative && number.digits > 0,
            mark,
            suffix: suffix.trim(),
            ..number
        })
    }

    /// In the smallest unit, to the nearest; `None` if it is negative or too large.
    pub(crate) fn scaled(&self, scale: Scale) -> Option<u64> {
        let digits = self.digits.checked_mul(scale.factor.into())?;
        let exponent = self.exponent + scale.exponent;
        let scaled = match (exponent, 10_u128.checked_pow(exponent.unsigned_abs())) {
            (0.., power) => digits.checked_mul(power?)?,
            (_, Some(power)) => digits.checked_add(power / 2)? / power,
            (_, None) => 0,
        };
        scaled.try_into().ok().filter(|_| !self.is_negative)
    }

    /// A spreadsheet saves a number of twelve digits or more as it shows it, with six at most.
    pub(crate) fn looks_rounded(&self) -> bool {
        let length = self.digits.checked_ilog10().map_or(0, |log| log as i32 + 1);
        self.is_scientific && (1..=7).contains(&length) && length + self.exponent >= 12
    }
}

/// A whole number that was saved as `15.0` or `1.5E+1`, unless that has rounded it.
pub(crate) fn respelt_whole(cell: &str) -> Option<u64> {
    let number = Number::parse(cell, None).ok()?;
    let divisor = 10_u128.checked_pow(number.exponent.min(0).unsigned_abs())?;
    let is_exact = number.digits % divisor == 0 && !number.looks_rounded();
    (number.scaled(Scale::tens(0))).filter(|_| is_exact && number.suffix.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thousandths(cell: &str, usual: Option<Mark>) -> Result<Option<u64>, NoNumber> {
        Number::parse(cell, usual).map(|number| number.scaled(Scale::tens(3)))
    }

    #[test]
    fn a_spelling_that_has_one_meaning_needs_no_help() {
        let cells = "1234.5|1234,5|1,234.5|1.234,5|1 234,5|1\u{a0}234.50|1'234.5|1.2345E+3|\
                     1,2345e3|12345e-1|+1234.5 W|1234.500|1234.4999999999999999999999999999";
        for cell in cells.split('|') {
            assert_eq!(thousandths(cell, None), Ok(Some(1_234_500)), "{cell}");
        }
        assert_eq!(thousandths("0,125", None), Ok(Some(125)));
        assert_eq!(thousandths("12,34,567", None), Ok(Some(1_234_567_000)));
    }

    #[test]
    fn three_digits_after_one_separator_follow_the_file() {
        assert_eq!(thousandths("1,234", None), Err(NoNumber::Ambiguous));
        assert_eq!(thousandths("1,234", Some(Mark::Comma)), Ok(Some(1_234)));
        assert_eq!(thousandths("1,234", Some(Mark::Point)), Ok(Some(1_234_000)));
    }

    #[test]
    fn what_is_no_number_gives_none() {
        for cell in [
            "04.03.2026",
            "1 2",
            "1,2,3",
            "about 5",
            "inf",
            "#DIV/0!",
            "1.5 6",
        ] {
            assert_eq!(thousandths(cell, None), Err(NoNumber::Unreadable), "{cell}");
        }
        assert_eq!(thousandths("[N/A]", None), Err(NoNumber::Missing));
        assert_eq!(thousandths("-5", None), Ok(None));
        assert_eq!(thousandths("1e300", None), Ok(None));
    }

    #[test]
    fn epoch_seconds_keep_their_nanoseconds() {
        let number = Number::parse("1772618400.123456789", None).unwrap();
        assert_eq!(
            number.scaled(Scale::tens(9)),
            Some(1_772_618_400_123_456_789)
        );
    }
}
