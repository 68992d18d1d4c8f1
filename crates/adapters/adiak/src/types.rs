//! Adiak's descriptions of values, which programs and tools read and also make.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;

/// `adiak_type_t`.
pub mod kind {
    pub const LONG: u32 = 1;
    pub const ULONG: u32 = 2;
    pub const INT: u32 = 3;
    pub const UINT: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const DATE: u32 = 6;
    pub const TIMEVAL: u32 = 7;
    pub const VERSION: u32 = 8;
    pub const STRING: u32 = 9;
    pub const CATSTRING: u32 = 10;
    pub const PATH: u32 = 11;
    pub const RANGE: u32 = 12;
    pub const SET: u32 = 13;
    pub const LIST: u32 = 14;
    pub const TUPLE: u32 = 15;
    pub const LONGLONG: u32 = 16;
    pub const ULONGLONG: u32 = 17;
    pub const JSONSTRING: u32 = 18;
}
use kind::*;

/// `adiak_datatype_t`. A container's is from `malloc`, and any other is one of [`SCALARS`].
#[repr(C)]
pub struct Datatype {
    pub kind: u32,
    numerical: u32,
    elements: c_int,
    subtype_count: c_int,
    subtypes: *mut *mut Datatype,
    is_reference: c_int,
    referenced_elements: c_int,
    pub bytes: usize,
}

const _: () = assert!(size_of::<Datatype>() == 40);

// SAFETY: the shared ones have no subtypes and never change.
unsafe impl Sync for Datatype {}

/// Each spelling after `%`, with its type. The first of a kind is its plain form.
pub static SCALARS: [(&str, Datatype); 30] = [
    ("d", Datatype::scalar(INT, 4)),
    ("u", Datatype::scalar(UINT, 4)),
    ("ld", Datatype::scalar(LONG, 8)),
    ("lu", Datatype::scalar(ULONG, 8)),
    ("lld", Datatype::scalar(LONGLONG, 8)),
    ("llu", Datatype::scalar(ULONGLONG, 8)),
    ("f", Datatype::scalar(DOUBLE, 8)),
    ("D", Datatype::scalar(DATE, 8)),
    ("t", Datatype::scalar(TIMEVAL, 8)),
    ("v", Datatype::scalar(VERSION, 8)),
    ("s", Datatype::scalar(STRING, 8)),
    ("r", Datatype::scalar(CATSTRING, 8)),
    ("j", Datatype::scalar(JSONSTRING, 8)),
    ("p", Datatype::scalar(PATH, 8)),
    ("i", Datatype::scalar(INT, 4)),
    ("i8", Datatype::scalar(INT, 1)),
    ("i16", Datatype::scalar(INT, 2)),
    ("i32", Datatype::scalar(INT, 4)),
    ("i64", Datatype::scalar(LONGLONG, 8)),
    ("u8", Datatype::scalar(UINT, 1)),
    ("u16", Datatype::scalar(UINT, 2)),
    ("u32", Datatype::scalar(UINT, 4)),
    ("u64", Datatype::scalar(ULONGLONG, 8)),
    ("f32", Datatype::scalar(DOUBLE, 4)),
    ("f64", Datatype::scalar(DOUBLE, 8)),
    ("v", Datatype::reference(VERSION)),
    ("s", Datatype::reference(STRING)),
    ("r", Datatype::reference(CATSTRING)),
    ("j", Datatype::reference(JSONSTRING)),
    ("p", Datatype::reference(PATH)),
];

/// A copy of `items` from `malloc`. Like Rust's own allocations, it aborts without memory.
pub fn allocate<T>(items: Vec<T>) -> *mut T {
    let layout = std::alloc::Layout::for_value(&items[..]);
    // SAFETY: the memory is new, large enough and aligned for any type.
    unsafe {
        let start = libc::malloc(layout.size().max(1)).cast::<T>();
        if start.is_null() {
            std::alloc::handle_alloc_error(layout);
        }
        (0..)
            .zip(items)
            .for_each(|(at, it)| start.add(at).write(it));
        start
    }
}

impl Datatype {
    const fn scalar(kind: u32, bytes: usize) -> Self {
        Self {
            kind,
            numerical: adiak_numerical_from_type(kind),
            elements: 0,
            subtype_count: 0,
            subtypes: null_mut(),
            is_reference: 0,
            referenced_elements: 0,
            bytes,
        }
    }

    const fn reference(kind: u32) -> Self {
        Self {
            is_reference: 1,
            ..Self::scalar(kind, 8)
        }
    }

    /// It takes the subtypes over.
    pub fn container(kind: u32, len: c_int, is_reference: bool, of: Vec<*mut Self>) -> *mut Self {
        allocate(vec![Self {
            elements: if is_reference { 0 } else { len },
            referenced_elements: if is_reference { len } else { 0 },
            is_reference: is_reference.into(),
            subtype_count: of.len() as c_int,
            subtypes: allocate(of),
            ..Self::scalar(kind, 0)
        }])
    }

    pub fn pointer(&self) -> *mut Self {
        std::ptr::from_ref(self).cast_mut()
    }

    pub fn is_container(&self) -> bool {
        matches!(self.kind, RANGE | SET | LIST | TUPLE)
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, VERSION | STRING | CATSTRING | JSONSTRING | PATH)
    }

    pub fn is_reference(&self) -> bool {
        self.is_reference != 0
    }

    pub fn len(&self) -> usize {
        self.elements.max(self.referenced_elements).max(0) as usize
    }

    fn subtypes(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: whoever made it gave it that many, which live as long as it does.
        (0..self.subtype_count).map(|at| unsafe { &**self.subtypes.add(at as usize) })
    }

    /// The type of an element.
    pub fn element(&self, index: usize) -> Option<&Self> {
        let index = (index < self.len()).then_some(if self.kind == TUPLE { index } else { 0 })?;
        self.subtypes().nth(index)
    }

    /// What it takes in the program's memory, where a tuple has no padding.
    pub fn packed_bytes(&self) -> usize {
        let bytes = self.subtypes().map(Self::packed_bytes);
        match self.kind {
            TUPLE => bytes.sum(),
            RANGE | SET | LIST => bytes.sum::<usize>().saturating_mul(self.len()),
            _ => self.bytes,
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.kind, self.len()) == (other.kind, other.len())
            && (self.subtypes().zip(other.subtypes())).all(|(a, b)| a.is_like(b))
    }

    /// # Safety
    ///
    /// Nothing else holds it.
    pub unsafe fn free(datatype: *mut Self) {
        // SAFETY: a container and its list of subtypes are from `malloc`.
        unsafe {
            if (*datatype).is_container() {
                let subtypes = |at| *(*datatype).subtypes.add(at as usize);
                (0..(*datatype).subtype_count).for_each(|at| Self::free(subtypes(at)));
                libc::free((*datatype).subtypes.cast());
                libc::free(datatype.cast());
            }
        }
    }

    fn describe(&self, in_words: bool) -> String {
        const WORDS: &str = "unset,long,unsigned long,int,unsigned int,double,date,timeval,\
            version,string,catstring,path,range,set,list,tuple,long long,unsigned long long,\
            jsonstring";
        let word = WORDS.split(',').nth(self.kind as usize).unwrap_or("unset");
        let inner = Vec::from_iter(self.subtypes().map(|it| it.describe(in_words))).join(", ");
        match (self.kind, in_words) {
            (TUPLE, true) => format!("tuple of ({inner})"),
            (RANGE | SET | LIST, true) => format!("{word} of {inner}"),
            (_, true) => word.to_owned(),
            (TUPLE, _) => format!("({inner})"),
            (RANGE, _) => format!("<{inner}>"),
            (SET, _) => format!("[{inner}]"),
            (LIST, _) => format!("{{{inner}}}"),
            (kind, _) => plain(kind).map_or(word.to_owned(), |it| format!("%{}", it.0)),
        }
    }
}

fn plain(kind: u32) -> Option<&'static (&'static str, Datatype)> {
    SCALARS.iter().find(|(_, scalar)| scalar.kind == kind)
}

#[unsafe(no_mangle)]
pub extern "C" fn adiak_get_basetype(kind: u32) -> *mut Datatype {
    plain(kind).map_or(null_mut(), |(_, scalar)| scalar.pointer())
}

/// Categorical is 1, ordinal 2, interval 3 and rational 4.
#[unsafe(no_mangle)]
const extern "C" fn adiak_numerical_from_type(kind: u32) -> u32 {
    match kind {
        LONG..=DOUBLE | LONGLONG | ULONGLONG => 4,
        DATE | TIMEVAL => 3,
        VERSION | STRING => 2,
        CATSTRING..=TUPLE | JSONSTRING => 1,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn adiak_num_subvals(datatype: Option<&Datatype>) -> c_int {
    datatype.map_or(0, |datatype| datatype.len() as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn adiak_type_to_string(datatype: Option<&Datatype>, in_words: c_int) -> *mut c_char {
    let text = datatype.and_then(|it| CString::new(it.describe(in_words != 0)).ok());
    text.map_or(null_mut(), |it| allocate(it.into_bytes_with_nul()).cast())
}

/// For `adiak.hpp`: the container of elements with these types, which it takes over. Elements
/// that differ, as lists of two lengths do, make it a tuple.
#[unsafe(no_mangle)]
unsafe extern "C" fn ergscope_adiak_container(
    kind: u32,
    len: c_int,
    elements: *const *mut Datatype,
) -> *mut Datatype {
    // SAFETY: there are that many, and each is valid and held by nothing else.
    unsafe {
        let mut of = Vec::from_iter((0..len).map(|at| *elements.add(at as usize)));
        if kind == TUPLE || of.iter().any(|&it| !(*it).is_like(&*of[0])) {
            return Datatype::container(TUPLE, len, false, of);
        }
        of.push(adiak_get_basetype(STRING));
        of.drain(1..).for_each(|it| Datatype::free(it));
        Datatype::container(kind, len, false, of)
    }
}
