//! Texts and values, as programs pass them and as we keep them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_void};

use ergscope_adapter_freestanding::narrow;

use crate::lock::Shared;

/// The values of `cali_attr_type`.
pub mod kind {
    pub const INVALID: u32 = 0;
    pub const USER: u32 = 1;
    pub const INT: u32 = 2;
    pub const UINT: u32 = 3;
    pub const STRING: u32 = 4;
    pub const ADDRESS: u32 = 5;
    pub const DOUBLE: u32 = 6;
    pub const BOOL: u32 = 7;
    pub const TYPE: u32 = 8;
    pub const POINTER: u32 = 9;
}

/// An argument that is null or ends in NUL. Only a caller from C can make one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(Option<&'a c_char>);

impl<'a> Text<'a> {
    #[inline(always)]
    pub fn pointer(self) -> *const c_char {
        self.0.map_or(std::ptr::null(), std::ptr::from_ref)
    }

    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: by the contract of Caliper's interface.
        unsafe { narrow(self.pointer()) }
    }

    pub fn string(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

/// A copy that lasts, for texts that a program may hold on to.
pub fn keep(text: &[u8]) -> &'static CStr {
    static KEPT: Shared<BTreeSet<&CStr>> = Shared::new(BTreeSet::new());
    let text = CString::new(before_nul(text)).unwrap_or_default();
    KEPT.with(|kept| {
        kept.get(text.as_c_str()).copied().unwrap_or_else(|| {
            let lasting = &*Box::leak(text.into_boxed_c_str());
            kept.insert(lasting);
            lasting
        })
    })
}

pub fn before_nul(text: &[u8]) -> &[u8] {
    // SAFETY: the call reads at most that many bytes, and none of an empty text.
    let len = unsafe { libc::strnlen(text.as_ptr().cast(), text.len()) };
    text.get(..len).unwrap_or(text)
}

/// `cali_variant_t`. One of a text points to bytes that outlast it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Variant {
    /// The kind in the low byte, and a text's length in the high half.
    head: u64,
    pub bits: u64,
}

impl Variant {
    /// For any kind but a text's.
    pub fn plain(kind: u32, bits: u64) -> Self {
        let is_plain = !matches!(kind, kind::STRING | kind::USER) && kind <= kind::POINTER;
        let head = if is_plain { kind.into() } else { 0 };
        Self { head, bits }
    }

    /// It must not outlive `text`.
    pub fn text(kind: u32, text: &[u8]) -> Self {
        // Code from Caliper's headers compares heads, so these three letters must be there.
        let letter = |at: usize| u64::from(text.get(at).copied().unwrap_or(0));
        let last = text.len().wrapping_sub(1);
        let letters = letter(0) << 24 | letter(text.len() / 2) << 16 | letter(last) << 8;
        Self {
            head: (text.len() as u64) << 32 | letters | u64::from(kind),
            bits: text.as_ptr() as u64,
        }
    }

    /// # Safety
    ///
    /// `data` is null or points to `size` bytes, which outlast the result.
    pub unsafe fn read(kind: u32, data: *const c_void, size: usize) -> Self {
        if data.is_null() || kind == kind::POINTER {
            return Self::plain(kind, data as u64);
        }
        // SAFETY: by this function's contract.
        let bytes = unsafe { std::slice::from_raw_parts(data.cast::<u8>(), size) };
        if matches!(kind, kind::STRING | kind::USER) {
            return Self::text(kind, bytes);
        }
        let is_negative = kind == kind::INT && bytes.last().is_some_and(|&top| top >= 0x80);
        let mut word = [if is_negative { 0xff } else { 0 }; 8];
        word.iter_mut()
            .zip(bytes)
            .for_each(|(to, from)| *to = *from);
        Self::plain(kind, u64::from_le_bytes(word))
    }

    pub fn kind(self) -> u32 {
        u32::from(self.head as u8)
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        let is_text = matches!(self.kind(), kind::STRING | kind::USER) && self.bits != 0;
        // SAFETY: a variant of a text points to that many bytes.
        is_text.then(|| unsafe {
            std::slice::from_raw_parts(self.bits as *const u8, (self.head >> 32) as usize)
        })
    }

    /// Without the fraction, for any kind that is a number.
    pub fn integer(self) -> Option<i128> {
        match self.kind() {
            kind::INT => Some((self.bits as i64).into()),
            kind::UINT | kind::ADDRESS => Some(self.bits.into()),
            kind::DOUBLE => Some(f64::from_bits(self.bits) as i128),
            kind::BOOL | kind::TYPE => Some((self.bits as u8).into()),
            _ => None,
        }
    }

    pub fn number(self) -> Option<f64> {
        match self.kind() {
            kind::DOUBLE => Some(f64::from_bits(self.bits)),
            _ => self.integer().map(|integer| integer as f64),
        }
    }
}

/// What an attribute holds.
#[derive(Clone)]
pub enum Value {
    Text(Vec<u8>),
    Plain(Variant),
}

impl Value {
    pub fn kind(&self) -> u32 {
        match self {
            Self::Text(_) => kind::STRING,
            Self::Plain(variant) => variant.kind(),
        }
    }

    /// The value, if it is an amount.
    pub fn amount(&self) -> Option<f64> {
        let is_amount = matches!(self.kind(), kind::INT | kind::UINT | kind::DOUBLE);
        match self {
            Self::Plain(variant) if is_amount => variant.number(),
            _ => None,
        }
    }

    pub fn spelling(&self) -> Cow<'_, [u8]> {
        let variant = match self {
            Self::Text(text) => return text.into(),
            Self::Plain(variant) => variant,
        };
        let text = match (variant.kind(), variant.integer()) {
            (kind::DOUBLE, _) => f64::from_bits(variant.bits).to_string(),
            (kind::BOOL, truth) => (truth != Some(0)).to_string(),
            (kind::ADDRESS | kind::POINTER, _) => format!("{:#x}", variant.bits),
            (_, integer) => integer.map(|it| it.to_string()).unwrap_or_default(),
        };
        text.into_bytes().into()
    }

    /// One that the program may keep.
    pub fn variant(&self) -> Variant {
        match self {
            Self::Text(text) => Variant::text(kind::STRING, keep(text).to_bytes()),
            Self::Plain(variant) => *variant,
        }
    }
}

impl From<Variant> for Value {
    fn from(variant: Variant) -> Self {
        variant.bytes().map_or(Self::Plain(variant), Self::from)
    }
}

impl From<&[u8]> for Value {
    fn from(text: &[u8]) -> Self {
        Self::Text(before_nul(text).to_vec())
    }
}

impl From<Text<'_>> for Value {
    fn from(text: Text<'_>) -> Self {
        Self::Text(text.bytes().to_vec())
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::Plain(Variant::plain(kind::INT, number as u64))
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Plain(Variant::plain(kind::UINT, number))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Plain(Variant::plain(kind::DOUBLE, number.to_bits()))
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Plain(Variant::plain(kind::BOOL, truth.into()))
    }
}
