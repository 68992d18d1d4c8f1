//! Values: copying them out of the program's memory, reading and spelling them.
//!
//! In all that is unsafe here, the value and what it points to are of the given type.

use std::ffi::{c_int, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut};

use ergscope_adapter_freestanding::narrow;

use crate::types::{Datatype, allocate, kind::*};

/// `adiak_value_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Value {
    pub long: i64,
    int: c_int,
    double: f64,
    pub pointer: *mut c_void,
    elements: *mut Value,
}

impl Value {
    /// An owned value from an argument, which came in an integer's place or in a double's.
    pub unsafe fn of_argument(datatype: &Datatype, word: usize, double: f64) -> Option<Self> {
        let pointer = with_exposed_provenance_mut::<c_void>(word);
        let is_pointer = datatype.is_text() || datatype.kind == TIMEVAL || datatype.len() > 0;
        let borrowed = match datatype.kind {
            _ if is_pointer && pointer.is_null() => return None,
            DOUBLE => Self { double },
            INT | UINT => Self {
                long: (word as c_int).into(),
            },
            _ => Self { pointer },
        };
        // SAFETY: by the module's contract.
        Some(unsafe { borrowed.to_owned(datatype) })
    }

    /// What lies in the program's memory. A container's points at its elements there.
    unsafe fn borrow(datatype: &Datatype, place: *mut c_void) -> Self {
        // SAFETY: by the module's contract.
        unsafe {
            let long = match (datatype.kind, datatype.bytes) {
                _ if datatype.is_container() => return Self { pointer: place },
                (DOUBLE, 4) => f64::from(place.cast::<f32>().read_unaligned()).to_bits() as i64,
                (INT, 1) => place.cast::<i8>().read().into(),
                (UINT, 1) => place.cast::<u8>().read().into(),
                (INT, 2) => place.cast::<i16>().read_unaligned().into(),
                (UINT, 2) => place.cast::<u16>().read_unaligned().into(),
                (INT | UINT, _) => place.cast::<i32>().read_unaligned().into(),
                _ => return place.cast::<Self>().read_unaligned(),
            };
            Self { long }
        }
    }

    /// An element of a container that points into the program's memory.
    unsafe fn borrow_element(self, datatype: &Datatype, index: usize) -> Option<Self> {
        let element = datatype.element(index)?;
        let offset = match datatype.kind {
            TUPLE => (0..index)
                .flat_map(|at| datatype.element(at))
                .map(Datatype::packed_bytes)
                .sum(),
            _ => index * element.packed_bytes(),
        };
        // SAFETY: by the module's contract.
        Some(unsafe { Self::borrow(element, self.pointer.byte_add(offset)) })
    }

    unsafe fn to_owned(self, datatype: &Datatype) -> Self {
        // SAFETY: by the module's contract.
        let pointer = unsafe {
            match datatype.kind {
                _ if datatype.is_reference() => return self,
                _ if datatype.is_text() => {
                    allocate([narrow(self.pointer.cast()), &[0]].concat()).cast()
                }
                TIMEVAL => allocate(vec![self.timeval()]).cast(),
                _ if datatype.is_container() => {
                    let own = |at| {
                        Some(
                            self.borrow_element(datatype, at)?
                                .to_owned(datatype.element(at)?),
                        )
                    };
                    allocate(Vec::from_iter((0..).map_while(own))).cast()
                }
                _ => return self,
            }
        };
        Self { pointer }
    }

    unsafe fn timeval(self) -> libc::timeval {
        // SAFETY: by the module's contract, and zeros are a valid time.
        unsafe {
            (self.pointer.cast::<libc::timeval>().as_ref().copied()).unwrap_or(std::mem::zeroed())
        }
    }

    unsafe fn element(self, datatype: &Datatype, index: usize) -> Option<(&Datatype, Self)> {
        let element = datatype.element(index)?;
        // SAFETY: by the module's contract, and the index is in range.
        unsafe {
            match datatype.is_reference() {
                true => Some((element, self.borrow_element(datatype, index)?)),
                false => Some((element, *self.elements.add(index))),
            }
        }
    }

    /// Frees what it points to.
    pub unsafe fn free(self, datatype: &Datatype) {
        let has_memory = datatype.is_container() || datatype.is_text() || datatype.kind == TIMEVAL;
        if has_memory && !datatype.is_reference() {
            // SAFETY: by the module's contract; what a value owns is from `malloc`.
            unsafe {
                let elements = (0..).map_while(|at| self.element(datatype, at));
                elements.for_each(|(datatype, value)| value.free(datatype));
                libc::free(self.pointer);
            }
        }
    }

    /// Adds it to `text`. A container ends in `...` once that has `most` bytes.
    pub unsafe fn spell(self, datatype: &Datatype, text: &mut Vec<u8>, most: usize) {
        // SAFETY: by the module's contract.
        let number = unsafe {
            match datatype.kind {
                _ if datatype.is_text() => return text.extend(narrow(self.pointer.cast())),
                _ if datatype.is_container() => return self.spell_elements(datatype, text, most),
                INT => self.int.to_string(),
                UINT => (self.int as u32).to_string(),
                ULONG | ULONGLONG => (self.long as u64).to_string(),
                DOUBLE => format!("{:?}", self.double),
                TIMEVAL => {
                    let time = self.timeval();
                    format!("{:.6}", time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
                }
                _ => self.long.to_string(),
            }
        };
        text.extend(number.bytes());
    }

    unsafe fn spell_elements(self, datatype: &Datatype, text: &mut Vec<u8>, most: usize) {
        text.push(b'[');
        for index in 0..datatype.len() {
            text.extend((index > 0).then_some(b','));
            if text.len() >= most {
                text.extend(b"...");
                break;
            }
            // SAFETY: by the module's contract.
            unsafe {
                (self.element(datatype, index)).inspect(|(of, it)| it.spell(of, text, most));
            }
        }
        text.push(b']');
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn adiak_get_subval(
    datatype: &Datatype,
    value: *const Value,
    index: c_int,
    subtype: *mut *mut Datatype,
    subvalue: *mut Value,
) -> c_int {
    // SAFETY: by the header's contract.
    unsafe {
        let found = (usize::try_from(index).ok()).and_then(|at| (*value).element(datatype, at));
        subtype.write(found.map_or(null_mut(), |it| it.0.pointer()));
        subvalue.write(found.map_or(Value { long: 0 }, |it| it.1));
        if found.is_some() { 0 } else { -1 }
    }
}
