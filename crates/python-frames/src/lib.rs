//! Reads the calling thread's Python frames, from a signal handler.
//!
//! A signal may come while CPython is halfway through linking or freeing a frame. So no pointer
//! is trusted, and nothing of CPython's is called but the getter of the thread's state.
//!
//! ```
//! if let Some(python) = ergscope_python_frames::Interpreter::find() {
//!     python.frames(&mut |frame| frame.line != 0);
//! }
//! ```
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod layout;
mod lines;
mod memory;
mod text;

use core::ffi::{CStr, c_char, c_void};

use layout::{Entry, Instruction, Layout};
use memory::Memory;
pub use memory::readable_bytes;

/// Stale frames may link to each other in a circle.
const MAX_FRAMES: usize = 1 << 14;

/// A line is found by reading its function's table from the start. Frames beyond so much of such
/// tables get none, so that a deep stack of long functions cannot hold the program up.
const LINE_TABLE_BYTES: usize = 256 << 10;

/// Names that are not ASCII are converted on the stack, and cut at these lengths.
const FUNCTION_BYTES: usize = 256;
const FILE_BYTES: usize = 1024;

/// One call of a Python function.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// In UTF-8; from 3.11 on with its class, as in `Model.forward`.
    pub function: &'a [u8],
    /// In UTF-8, as the code was compiled.
    pub file: &'a [u8],
    /// The line that is running, or 0 if the instruction has none or the stack is too costly.
    pub line: u32,
    /// Whether it is the outermost frame of its native call of `_PyEval_EvalFrameDefault`.
    pub is_entry: bool,
}

/// The CPython that this process was started with.
#[derive(Clone, Copy)]
pub struct Interpreter {
    layout: &'static Layout,
    thread_state: extern "C" fn() -> usize,
    code_type: usize,
    bytes_type: usize,
    text_type: usize,
}

fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name ends in NUL. `dlerror` clears a failure that the program never caused.
    let address = unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        address
    };
    (!address.is_null()).then_some(address)
}

impl Interpreter {
    /// `None` without CPython, or with a version or build whose layout is unknown. It may be
    /// called before `main`, but not from a signal handler.
    pub fn find() -> Option<Self> {
        // SAFETY: both functions have had these types in every version, and need no interpreter.
        let (version, thread_state) = unsafe {
            let version: extern "C" fn() -> *const c_char =
                core::mem::transmute(symbol(c"Py_GetVersion")?);
            let thread_state: extern "C" fn() -> usize =
                core::mem::transmute(symbol(c"PyGILState_GetThisThreadState")?);
            (CStr::from_ptr(version()), thread_state)
        };
        let found = Self {
            layout: Layout::of(version.to_bytes())?,
            thread_state,
            code_type: symbol(c"PyCode_Type")?.addr(),
            bytes_type: symbol(c"PyBytes_Type")?.addr(),
            text_type: symbol(c"PyUnicode_Type")?.addr(),
        };
        // Free-threaded builds, and those that trace references, start objects differently.
        let memory = Memory::new();
        memory.object(found.code_type, symbol(c"PyType_Type")?.addr())?;
        memory.detects_faults().then_some(found)
    }

    /// Gives this thread's frames, the innermost first, until `each` returns false. It stops
    /// early at a frame that is not whole. Safe in a signal handler, with or without the GIL.
    pub fn frames(&self, each: &mut dyn FnMut(Frame<'_>) -> bool) {
        self.walk(&Memory::new(), each);
    }

    fn walk(&self, memory: &Memory, each: &mut dyn FnMut(Frame<'_>) -> bool) -> Option<()> {
        let layout = self.layout;
        let mut next = (self.thread_state)();
        for &offset in layout.to_innermost {
            next = memory.field(next, offset)?;
        }
        let (mut function, mut file) = ([0; FUNCTION_BYTES], [0; FILE_BYTES]);
        let mut spent_bytes = 0;
        for _ in 0..MAX_FRAMES {
            let frame = next;
            next = memory.field(frame, layout.previous)?;
            if self.is_shim(memory, frame) {
                continue;
            }
            // From 3.14 on, the lowest bit says how the reference is counted.
            let code = memory.field::<usize>(frame, layout.code)? & !1;
            memory.object(code, self.code_type)?;
            let text = |offset| memory.object(memory.field(code, offset)?, self.text_type);
            let frame = Frame {
                function: text::utf8(memory, layout, text(layout.name)?, &mut function)?,
                file: text::utf8(memory, layout, text(layout.file)?, &mut file)?,
                line: self
                    .line(memory, frame, code, &mut spent_bytes)
                    .unwrap_or(0),
                is_entry: match layout.entry {
                    Entry::Every => true,
                    Entry::Flag(offset) => memory.field::<u8>(frame, offset)? != 0,
                    Entry::AfterShim { .. } => self.is_shim(memory, next),
                },
            };
            each(frame).then_some(())?;
        }
        None
    }

    fn is_shim(&self, memory: &Memory, frame: usize) -> bool {
        const OWNED_BY_INTERPRETER: u8 = 3;
        matches!(self.layout.entry, Entry::AfterShim { owner }
            if memory.field::<u8>(frame, owner) >= Some(OWNED_BY_INTERPRETER))
    }

    fn line(&self, memory: &Memory, frame: usize, code: usize, spent: &mut usize) -> Option<u32> {
        (*spent < LINE_TABLE_BYTES).then_some(())?;
        let layout = self.layout;
        let first_line = memory.field::<i32>(code, layout.first_line)?;
        let offset = match layout.instruction {
            Instruction::Index { at, bytes } => i64::from(memory.field::<i32>(frame, at)?) * bytes,
            Instruction::Pointer { at, bytecode } => {
                let pointer = memory.field::<usize>(frame, at)?;
                pointer.wrapping_sub(code + bytecode) as i64
            }
        };
        if offset < 0 {
            return first_line.try_into().ok();
        }
        let table = memory.object(memory.field(code, layout.lines)?, self.bytes_type)?;
        let table = memory.bytes(table + layout::BYTES, memory.field(table, layout::LENGTH)?)?;
        *spent = spent.saturating_add(table.len());
        let line = i64::from(first_line) + (layout.find_line)(table, offset)?;
        line.try_into().ok()
    }
}
