//! Turns the addresses that are recorded into facts, each about once.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{CodeFact, Module, ModuleId, Place};
use crate::Fact;

/// Past this many, what was stated is forgotten, and stated again when it next occurs.
const MAX_REMEMBERED: usize = 1 << 20;

/// Keeps a fact well below the size of a frame.
const ADDRESSES_PER_FACT: usize = 16 << 10;

/// The modules and places that the run's file does not hold yet.
#[derive(Debug, Default)]
pub struct NewPlaces {
    known_modules: FxHashSet<ModuleId>,
    known_places: FxHashSet<(Place, bool)>,
    modules: Vec<Module>,
    /// Each address, and whether a sample fell on it.
    places: BTreeMap<ModuleId, Vec<(u64, bool)>>,
}

impl NewPlaces {
    /// Notes a module.
    pub fn module(&mut self, module: &Module) -> ModuleId {
        let id = module.id();
        if self.known_modules.insert(id) {
            self.modules.push(module.clone());
        }
        id
    }

    /// Notes an instruction at which a sample fell. The text of its line is kept too.
    pub fn sampled(&mut self, place: Place) {
        self.note(place, true);
    }

    /// Notes any other: a call, or a function's entry.
    pub fn named(&mut self, place: Place) {
        self.note(place, false);
    }

    fn note(&mut self, place: Place, sampled: bool) {
        if self.known_places.insert((place, sampled)) {
            let places = self.places.entry(place.module).or_default();
            places.push((place.address, sampled));
        }
    }

    /// What was noted since the last call. It must be written before what refers to it.
    pub fn take(&mut self) -> Vec<Fact> {
        if self.known_places.len() + self.known_modules.len() > MAX_REMEMBERED {
            self.known_places.clear();
            self.known_modules.clear();
        }
        let mut facts: Vec<_> = self.modules.drain(..).map(CodeFact::Module).collect();
        for (module, places) in std::mem::take(&mut self.places) {
            facts.extend(places.chunks(ADDRESSES_PER_FACT).map(|places| {
                let those = |sampled| {
                    let places = places.iter().filter(|place| place.1 == sampled);
                    places.map(|place| place.0).collect()
                };
                CodeFact::Places {
                    module,
                    sampled: those(true),
                    named: those(false),
                }
            }));
        }
        facts.into_iter().map(Fact::Code).collect()
    }
}
