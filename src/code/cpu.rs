//! Resolves the places that a node's facts list.

use std::collections::BTreeMap;
use std::path::Path;

use ergscope_model::{CodeFact, CodeMap, Location, Module, ModuleId, Place, Resolved};
use ergscope_symbols::Unreadable;

use super::{Found, text};
use crate::parallel::in_parallel;

/// The places that a run refers to, and what it already says of them.
#[derive(Default)]
pub struct Places {
    known: CodeMap,
    addresses: BTreeMap<ModuleId, Addresses>,
    /// In the order in which samples first fell on them, so the hottest come early.
    sampled: Vec<Place>,
}

#[derive(Default)]
struct Addresses {
    list: Vec<u64>,
    is_sampled: bool,
}

impl Places {
    pub fn learn(&mut self, fact: CodeFact) {
        let CodeFact::Places {
            module,
            sampled,
            named,
        } = fact
        else {
            return self.known.learn(fact);
        };
        let addresses = self.addresses.entry(module).or_default();
        addresses.is_sampled |= !sampled.is_empty();
        addresses.list.extend(sampled.iter().chain(&named));
        let sampled = sampled.into_iter().map(|address| Place { module, address });
        self.sampled.extend(sampled);
    }

    /// `started_ns` is the run's start on the wall clock.
    pub fn resolve(mut self, started_ns: u64, found: &mut Found) {
        let mut jobs = Vec::new();
        for (id, mut addresses) in self.addresses {
            let is_new = |&address: &u64| {
                let module = id;
                self.known.location(Place { module, address }).is_none()
            };
            addresses.list.retain(is_new);
            addresses.list.sort_unstable();
            addresses.list.dedup();
            let module = self.known.module(id).filter(|_| !addresses.list.is_empty());
            jobs.extend(module.map(|module| (id, module.clone(), addresses)));
        }
        let results = in_parallel(&jobs, |(_, module, addresses)| locate(module, addresses));
        let mut built_ns = BTreeMap::new();
        for ((id, module, addresses), result) in jobs.into_iter().zip(results) {
            match result.unwrap_or(Err(Unreadable::Malformed)) {
                Ok(locations) => {
                    built_ns.extend(modified_ns(&module).map(|time_ns| (id, time_ns)));
                    let located = || addresses.list.iter().copied().zip(locations.clone());
                    found.facts.extend(Resolved::facts(id, located()));
                    self.known.insert(id, located());
                }
                // Code that was made at run time never had a file.
                Err(_) if module.build_id.is_none() && module.stamp.is_none() => {}
                Err(cause) => found.unread.add(&module.path, cause),
            }
        }
        for place in self.sampled {
            let built_ns = built_ns.get(&place.module).copied().unwrap_or(started_ns);
            if let Some(location) = self.known.location(place) {
                found.lines.add(location, built_ns);
            }
        }
    }
}

fn locate(module: &Module, addresses: &Addresses) -> Result<Vec<Location>, Unreadable> {
    match addresses.is_sampled {
        true => ergscope_symbols::resolve(module, &addresses.list),
        false => ergscope_symbols::resolve_calls(module, &addresses.list),
    }
}

/// When the module was built, if the file at its path is still that build.
fn modified_ns(module: &Module) -> Option<u64> {
    let file = text::open_plain(Path::new(&module.path))?;
    let now = ergscope_symbols::identify(&module.path, &file);
    let is_same = now.build_id == module.build_id && (now.build_id.is_some() || now == *module);
    text::modified_ns(&file).filter(|_| is_same)
}
