//! The code objects that samples fall in.

use std::collections::BTreeMap;
use std::ffi::{OsString, c_char};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::mem::{MaybeUninit, offset_of};
use std::os::unix::ffi::OsStringExt;
use std::slice;

use ergscope_adapter_common::samples::CodeObjects;
use ergscope_adapter_common::{Recorder, library};
use rustc_hash::FxHashMap;

const IN_MEMORY: u32 = 2;

/// What the SDK says of a code object.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Object {
    _size: u64,
    pub id: u64,
    pub agent: u64,
    _hsa_agent: u64,
    uri: *const c_char,
    base: u64,
    bytes: u64,
    /// An address on the GPU, less the same place's address in the ELF file.
    delta: u64,
    storage: u32,
    /// Its file's address and length, if that is [`IN_MEMORY`].
    memory: MaybeUninit<[usize; 2]>,
}

const _: () = assert!(offset_of!(Object, delta) == 56 && offset_of!(Object, memory) == 72);

#[derive(Default)]
pub struct Code {
    files: CodeObjects,
    /// The ELF address at which each was loaded from, by the SDK's id.
    starts: FxHashMap<u64, u64>,
    /// The id and the length of each, by its address on the GPU.
    by_base: BTreeMap<u64, (u64, u64)>,
    /// The SDK's id, the run's and the start of the one that was sampled last.
    last: Option<[u64; 3]>,
}

impl Code {
    /// # Safety
    /// `object` must be what the SDK passes to the callback that is in progress.
    pub unsafe fn load(&mut self, recorder: Recorder, object: Object) {
        // SAFETY: the caller's promise; HSA requires that the memory outlive the loaded code.
        unsafe {
            if object.storage == IN_MEMORY
                && let [start, bytes] = object.memory.assume_init()
                && start != 0
            {
                let file = slice::from_raw_parts(start as *const u8, bytes);
                self.files.loaded(recorder, object.id, file);
            } else if let Some(uri) = library::text(object.uri)
                && let Some(file) = uri.to_str().ok().and_then(read_uri)
            {
                self.files.loaded(recorder, object.id, &file);
            }
        }
        let start = object.base.wrapping_sub(object.delta);
        self.starts.insert(object.id, start);
        self.by_base.insert(object.base, (object.id, object.bytes));
    }

    pub fn unload(&mut self, object: Object) {
        self.files.unloaded(object.id);
        self.starts.remove(&object.id);
        self.last = None;
        self.by_base.remove(&object.base);
    }

    /// The run's id of the code object, and the ELF address in it. Zeros if it is unknown.
    #[inline]
    pub fn place(&mut self, recorder: Recorder, object: Option<u64>, offset: u64) -> (u64, u64) {
        let by_address = || {
            let (base, &(id, bytes)) = self.by_base.range(..=offset).next_back()?;
            (offset - base < bytes).then(|| (id, offset - base))
        };
        let found = object.map(|id| (id, offset)).or_else(by_address);
        let place = found.and_then(|(id, offset)| {
            if self.last.is_none_or(|[last, ..]| last != id) {
                let start = *self.starts.get(&id)?;
                self.last = Some([id, self.files.sampled(recorder, id), start]);
            }
            let [_, code, start] = self.last?;
            Some((code, start.wrapping_add(offset)))
        });
        place.filter(|&(code, _)| code != 0).unwrap_or_default()
    }
}

/// The bytes that `file://PATH#offset=N&size=N` names. Without a range, the whole file.
fn read_uri(uri: &str) -> Option<Vec<u8>> {
    let rest = uri.strip_prefix("file://")?;
    let (path, range) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
    let number = |key| {
        let text = range.split('&').find_map(|part| part.strip_prefix(key))?;
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    };
    let mut file = File::open(unescape(path)?).ok()?;
    file.seek(SeekFrom::Start(number("offset=").unwrap_or(0)))
        .ok()?;
    let (mut bytes, size) = (Vec::new(), number("size="));
    let length = file.take(size.unwrap_or(u64::MAX)).read_to_end(&mut bytes);
    let length = length.ok()? as u64;
    size.is_none_or(|size| size == length).then_some(bytes)
}

fn unescape(path: &str) -> Option<OsString> {
    let mut pieces = path.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    Some(OsString::from_vec(bytes))
}
