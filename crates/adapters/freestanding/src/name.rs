//! Puts a name together without allocating.

use core::ffi::{CStr, c_char};
use core::fmt;

/// Small enough for the stack of any thread.
const MAX_BYTES: usize = 1024;

/// Text that is cut at 1,024 bytes.
pub struct Name {
    bytes: [u8; MAX_BYTES],
    len: usize,
}

/// A program's text; null is empty.
///
/// # Safety
///
/// `text` is null, or ends in NUL and stays unchanged for `'a`.
pub unsafe fn narrow<'a>(text: *const c_char) -> &'a [u8] {
    if text.is_null() {
        return &[];
    }
    // SAFETY: by this function's contract.
    unsafe { CStr::from_ptr(text) }.to_bytes()
}

impl Default for Name {
    fn default() -> Self {
        Self {
            bytes: [0; MAX_BYTES],
            len: 0,
        }
    }
}

impl Name {
    /// The parts, one after the other.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut name = Self::default();
        parts.iter().for_each(|part| name.push(part));
        name
    }

    /// The text so far.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }

    /// Adds as much as fits.
    pub fn push(&mut self, text: &[u8]) {
        for (to, &from) in self.bytes.iter_mut().skip(self.len).zip(text) {
            *to = from;
            self.len += 1;
        }
    }

    /// Adds wide text as UTF-8.
    ///
    /// # Safety
    ///
    /// `text` is null or ends in NUL.
    pub unsafe fn push_wide(&mut self, text: *const u32) {
        for index in (0..MAX_BYTES).take_while(|_| !text.is_null()) {
            // SAFETY: no character before this one was NUL.
            let letter = match unsafe { text.add(index).read() } {
                0 => break,
                code => char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER),
            };
            self.push(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
}

impl fmt::Write for Name {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
