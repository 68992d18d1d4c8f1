//! Puts Python's frames in the place of the native frames that run them.

use ergscope_model::{CodeFact, Fact, Location, Module, ModuleId, Place, Resolved, Samples};
use ergscope_wire::stacks::PythonFrame;
use rustc_hash::FxHashMap;

use crate::unwind::Frame;

/// Past this many, the lines that were numbered are forgotten, and get new numbers.
const MAX_REMEMBERED: usize = 1 << 17;

/// Numbers the lines of Python that samples meet, as the addresses of one module.
pub struct Python {
    module: Module,
    id: ModuleId,
    /// By line, and the names of function and file together.
    known: FxHashMap<(u32, Vec<u8>), u64>,
    count: u64,
    unstated: Vec<(u64, Location)>,
}

impl Default for Python {
    fn default() -> Self {
        let module = Module {
            path: Samples::PYTHON.to_owned(),
            ..Module::default()
        };
        Self {
            id: module.id(),
            module,
            known: FxHashMap::default(),
            count: 0,
            unstated: Vec::new(),
        }
    }
}

impl Python {
    /// The stack, the innermost first. `text` is a sample's, and `evaluator` the native function.
    pub fn merge(&mut self, native: &[Frame], mut text: &[u8], evaluator: u64) -> Vec<Place> {
        let frames: Vec<_> = std::iter::from_fn(|| self.next(&mut text)).collect();
        // A frame that is being entered or left has no Python frames yet, or none any more. It is
        // the innermost, so the two lists are matched from the outside.
        let mut calls = frames.split_inclusive(|&(_, is_entry)| is_entry).rev();
        let is_evaluator = |frame: &Frame| evaluator != 0 && frame.function == evaluator;
        let innermost = native.iter().position(is_evaluator);
        let mut stack = Vec::with_capacity(native.len() + frames.len());
        let outward = |call: &[(Place, bool)]| call.iter().rev().map(|it| it.0).collect::<Vec<_>>();
        if innermost.is_none() {
            stack.extend(calls.by_ref().flat_map(outward));
        }
        for (depth, frame) in native.iter().enumerate().rev() {
            match is_evaluator(frame).then(|| calls.next()).flatten() {
                Some(call) => stack.extend(outward(call)),
                None => stack.push(frame.place),
            }
            // The compiler moves the evaluator's rare paths into a function of their own.
            if Some(depth) == innermost {
                stack.extend(calls.by_ref().flat_map(outward));
            }
        }
        stack.reverse();
        stack
    }

    /// Takes one frame off `text`, and says whether it is the outermost of its native call.
    fn next(&mut self, text: &mut &[u8]) -> Option<(Place, bool)> {
        let (head, rest) = text.split_at_checked(size_of::<PythonFrame>())?;
        // SAFETY: there are enough bytes, and any make this structure of integers.
        let head = unsafe { head.as_ptr().cast::<PythonFrame>().read_unaligned() };
        let function_bytes = usize::from(head.function_bytes);
        let names;
        (names, *text) = rest.split_at_checked(function_bytes + usize::from(head.file_bytes))?;
        if self.known.len() > MAX_REMEMBERED {
            self.known.clear();
        }
        let address = *self
            .known
            .entry((head.line, names.to_vec()))
            .or_insert_with(|| {
                let (function, file) = names.split_at(function_bytes);
                let frame = ergscope_model::Frame {
                    function: String::from_utf8_lossy(function).into(),
                    file: Some(String::from_utf8_lossy(file).into()),
                    line: Some(head.line).filter(|&line| line > 0),
                };
                let location = Location {
                    frames: vec![frame],
                    ..Location::default()
                };
                self.count += 1;
                self.unstated.push((self.count, location));
                self.count
            });
        let module = self.id;
        Some((Place { module, address }, head.is_entry != 0))
    }

    pub fn take_facts(&mut self) -> Vec<Fact> {
        let module = CodeFact::Module(self.module.clone());
        let is_first = self.count > 0 && self.count == self.unstated.len() as u64;
        let mut facts = Vec::from_iter(is_first.then_some(Fact::Code(module)));
        facts.extend(Resolved::facts(self.id, self.unstated.drain(..)));
        facts
    }
}
