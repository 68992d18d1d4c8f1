//! What a node's facts say about its code.

use rustc_hash::FxHashMap;

use super::{CodeFact, Frame, Location, Module, ModuleId, Place};

/// Looks up modules, locations and the text of lines.
#[derive(Debug, Default)]
pub struct CodeMap {
    modules: FxHashMap<ModuleId, Module>,
    locations: FxHashMap<Place, Location>,
    texts: FxHashMap<String, FxHashMap<u32, String>>,
}

impl CodeMap {
    /// Takes in one fact.
    pub fn learn(&mut self, fact: CodeFact) {
        match fact {
            CodeFact::Module(module) => drop(self.modules.insert(module.id(), module)),
            CodeFact::Resolved(batch) => self.locations.extend(batch.locations()),
            CodeFact::Text { file, lines } => self.texts.entry(file).or_default().extend(lines),
            CodeFact::Places { .. } | CodeFact::Settled | CodeFact::Unknown => {}
        }
    }

    /// Takes in the locations of some addresses.
    pub fn insert(&mut self, module: ModuleId, located: impl Iterator<Item = (u64, Location)>) {
        let located = located.map(|(address, location)| (Place { module, address }, location));
        self.locations.extend(located);
    }

    /// `None` if the frame that stated it is damaged.
    pub fn module(&self, id: ModuleId) -> Option<&Module> {
        self.modules.get(&id)
    }

    /// `None` if its module could not be read.
    pub fn location(&self, place: Place) -> Option<&Location> {
        self.locations.get(&place)
    }

    /// The text of a frame's line, if it was kept.
    pub fn text(&self, frame: &Frame) -> Option<&str> {
        let lines = self.texts.get(frame.file.as_deref()?)?;
        lines.get(&frame.line?).map(String::as_str)
    }

    /// What to call a place that has no function.
    pub fn unknown(&self, place: Place) -> String {
        match self.module(place.module) {
            Some(module) => format!("(unknown in {})", module.name()),
            None => "(unknown)".to_owned(),
        }
    }
}
