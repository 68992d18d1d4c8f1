//! Adds Python's frames to a sample.

use ergscope_python_frames::Interpreter;
use ergscope_wire::stacks::{Head, PythonFrame};

use crate::sys;

/// The rest of a slot is for the native stack.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 1024;

// A weak reference, which stable Rust cannot declare. A `dlsym` that fails would call the
// program's `malloc`, before its constructors have run.
core::arch::global_asm!(
    ".weak _PyEval_EvalFrameDefault",
    ".pushsection .data.rel.ro,\"aw\"",
    ".p2align 3",
    ".globl ergscope_evaluator",
    ".hidden ergscope_evaluator",
    "ergscope_evaluator: .quad _PyEval_EvalFrameDefault",
    ".popsection",
);

unsafe extern "C" {
    /// The address of the function that runs Python's frames, or 0.
    safe static ergscope_evaluator: u64;
}

pub fn find() -> Option<Interpreter> {
    (ergscope_evaluator != 0).then(Interpreter::find)?
}

pub fn copy_frames(interpreter: &Interpreter, head: &mut Head, body: &mut [u8]) {
    let mut used = 0;
    interpreter.frames(&mut |frame| {
        let [function, file] =
            [frame.function, frame.file].map(|it| it.get(..MAX_NAME_BYTES).unwrap_or(it));
        let fixed = PythonFrame {
            line: frame.line,
            is_entry: frame.is_entry.into(),
            function_bytes: function.len() as u16,
            file_bytes: file.len() as u16,
        };
        let end = used + size_of::<PythonFrame>() + function.len() + file.len();
        let Some(room) = body.get_mut(used..end).filter(|_| end <= MAX_TEXT_BYTES) else {
            return false;
        };
        // SAFETY: the room is as long as the three parts together.
        unsafe {
            let start = room.as_mut_ptr().cast::<PythonFrame>();
            start.write_unaligned(fixed);
            let names = start.add(1).cast::<u8>();
            sys::copy(function.as_ptr(), names, function.len());
            sys::copy(file.as_ptr(), names.add(function.len()), file.len());
        }
        used = end;
        true
    });
    (head.evaluator, head.text_bytes) = (ergscope_evaluator, used as u32);
}
