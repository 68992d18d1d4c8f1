//! Numbers the functions that places stand for, across nodes.

use std::sync::Arc;

use ergscope_model::{CodeMap, Module, Place, Samples};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Function;

/// A function's name and module. Python has one module, so there its file counts too.
type Key = (Arc<str>, Option<Arc<str>>, Option<Arc<str>>);

/// What to call a place that has no function.
pub fn stand_in(code: &CodeMap, place: Place) -> Arc<str> {
    match place {
        Samples::LEFT_OUT => "(frames left out)".into(),
        Samples::OWN => "(ergscope)".into(),
        _ => code.unknown(place).into(),
    }
}

/// A function on a stack.
#[derive(Clone, Copy)]
pub struct Call {
    pub function: usize,
    pub is_inlined: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Functions {
    pub list: Vec<Function>,
    numbers: FxHashMap<Key, usize>,
}

impl Functions {
    /// The innermost inlined function first, the real one last.
    pub fn at(&mut self, place: Place, code: &CodeMap) -> Vec<Call> {
        let module = code
            .module(place.module)
            .map(Module::name)
            .map(Arc::<str>::from);
        let frames = code.location(place).map_or(&[][..], |it| &it.frames);
        if frames.is_empty() {
            return vec![self.call((stand_in(code, place), module, None), None, false)];
        }
        let is_python = module.as_deref() == Some(Samples::PYTHON);
        let calls = frames.iter().enumerate().map(|(depth, frame)| {
            let file = frame.file.clone().filter(|_| is_python);
            let key = (Arc::clone(&frame.function), module.clone(), file);
            self.call(key, frame.file.as_deref(), depth + 1 < frames.len())
        });
        calls.collect()
    }

    /// One that stands for no code.
    pub fn named(&mut self, name: &str) -> usize {
        self.call((name.into(), None, None), None, false).function
    }

    pub fn is_sound(&self) -> bool {
        self.list.len() == self.numbers.len()
    }

    /// Gives the numbers that `node`'s functions have here.
    pub fn merge(&mut self, node: Self) -> Vec<usize> {
        let mut keys = Vec::from_iter(node.numbers);
        keys.sort_unstable_by_key(|&(_, number)| number);
        let add = |((key, _), more): (_, Function)| {
            let number = self
                .call(key, more.file.as_deref(), more.is_inlined)
                .function;
            let sum = &mut self.list[number];
            sum.own.add(&more.own);
            sum.total.add(&more.total);
            sum.symbol_s += more.symbol_s;
            number
        };
        keys.into_iter().zip(node.list).map(add).collect()
    }

    fn call(&mut self, key: Key, file: Option<&str>, is_inlined: bool) -> Call {
        let function = *self
            .numbers
            .entry(key)
            .or_insert_with_key(|(name, module, _)| {
                self.list.push(Function {
                    name: name.to_string(),
                    module: module.as_deref().map(str::to_owned),
                    is_inlined: true,
                    ..Function::default()
                });
                self.list.len() - 1
            });
        let known = &mut self.list[function];
        known.is_inlined &= is_inlined;
        // Of several files, the same one is taken in whatever order they come.
        if file.is_some() && (known.file.is_none() || file < known.file.as_deref()) {
            known.file = file.map(str::to_owned);
        }
        Call {
            function,
            is_inlined,
        }
    }
}
