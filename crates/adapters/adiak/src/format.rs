//! The formats that describe a value's type, such as `%d` and `{(%s,%f)}`.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;

use crate::records;
use crate::types::{Datatype, SCALARS, allocate, kind};
use crate::values::Value;

/// How deep containers may nest.
const MAX_DEPTH: usize = 32;

struct Parser<'a> {
    rest: &'a [u8],
    /// The length of each set, list and tuple, in the order of their opening brackets.
    lengths: std::slice::Iter<'a, usize>,
}

impl Parser<'_> {
    fn take(&mut self, wanted: u8) -> bool {
        let is_blank = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b',';
        self.rest = &self.rest[self.rest.iter().take_while(is_blank).count()..];
        let rest = self.rest.strip_prefix(&[wanted]);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn datatype(&mut self, is_reference: bool, depth: usize) -> Option<*mut Datatype> {
        let is_reference = self.take(b'&') || is_reference;
        if self.take(b'%') {
            return self.scalar(is_reference);
        }
        let brackets = [
            (b'{', b'}', kind::LIST),
            (b'[', b']', kind::SET),
            (b'(', b')', kind::TUPLE),
            (b'<', b'>', kind::RANGE),
        ];
        let (_, closing, kind) = brackets.into_iter().find(|it| self.take(it.0))?;
        let len = match kind {
            kind::RANGE => 2,
            _ => *self.lengths.next()? as c_int,
        };
        let wanted = if kind == kind::TUPLE { len } else { 1 };
        let inner = |_| (depth < MAX_DEPTH).then(|| self.datatype(is_reference, depth + 1))?;
        let subtypes = Vec::from_iter((0..wanted).map_while(inner));
        let is_whole = len >= 0 && subtypes.len() == wanted as usize && self.take(closing);
        let container = Datatype::container(kind, len, is_reference, subtypes);
        if !is_whole {
            // SAFETY: it was just made.
            unsafe { Datatype::free(container) };
        }
        is_whole.then_some(container)
    }

    fn scalar(&mut self, is_reference: bool) -> Option<*mut Datatype> {
        let len = (self.rest.iter().take_while(|it| it.is_ascii_alphanumeric())).count();
        let spelling;
        (spelling, self.rest) = self.rest.split_at(len);
        // As in `printf`.
        let spelling = if spelling == b"lf" { b"f" } else { spelling };
        let (_, found) = SCALARS.iter().find(|(name, it)| {
            name.as_bytes() == spelling && it.is_reference() == (is_reference && it.is_text())
        })?;
        Some(found.pointer())
    }
}

/// # Safety
///
/// `format` is null or ends in NUL.
pub unsafe fn parse(format: *const c_char, lengths: &[usize]) -> Option<*mut Datatype> {
    // SAFETY: by this function's contract.
    let rest = (!format.is_null()).then(|| unsafe { CStr::from_ptr(format) }.to_bytes())?;
    let lengths = lengths.iter();
    Parser { rest, lengths }.datatype(false, 0)
}

// Stable Rust cannot define variadic functions. On Linux, x86-64 and AArch64 pass their arguments
// like fixed ones, so these name the most that a call may have. A format says which are there.

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C" fn adiak_new_datatype(
    format: *const c_char,
    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize,
) -> *mut Datatype {
    // SAFETY: by the header's contract.
    unsafe { parse(format, &[a, b, c, d, e, f, g, h, i]) }.unwrap_or(null_mut())
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C" fn adiak_namevalue(
    name: *const c_char, category: c_int, subcategory: *const c_char, format: *const c_char,
    number: f64, word: usize,
    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize,
) -> c_int {
    // SAFETY: by the header's contract, the arguments are what the format says.
    unsafe {
        let Some(datatype) = parse(format, &[a, b, c, d, e, f, g, h, i]) else {
            return records::refuse(name, "its format is not one of Adiak's");
        };
        let Some(value) = Value::of_argument(&*datatype, word, number) else {
            Datatype::free(datatype);
            return records::refuse(name, "its value is a null pointer");
        };
        records::adiak_raw_namevalue(name, category, subcategory, allocate(vec![value]), datatype)
    }
}
