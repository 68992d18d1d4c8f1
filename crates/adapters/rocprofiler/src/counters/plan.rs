//! The passes in which one GPU counts what was asked for.

use ergscope_adapter_common::counters::{self, Passes};
use ergscope_adapter_common::{NameKind, Recorder, gpu_orders};
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, Counter};
use super::formula;
use crate::sdk::Gpu;

/// A counter that is recorded.
pub struct Wanted {
    name: String,
    pub label: u32,
    pub adds: bool,
}

pub struct Plan {
    /// The SDK's set for each pass.
    pub sets: Vec<u64>,
    pub wanted: Vec<Wanted>,
    /// Places in `wanted`, by the ids that values come with.
    places: FxHashMap<u64, Option<usize>>,
}

impl Plan {
    /// Warns of each counter that is left out.
    pub fn new(catalogue: Catalogue, gpu: &Gpu, recorder: Recorder) -> Self {
        let all = catalogue.of(gpu.agent);
        let chosen = choose(&all, gpu, recorder);
        let ids = |set: &[&Counter]| set.iter().map(|it| it.id).collect::<Vec<_>>();
        let passes = Passes::plan(&chosen, |set| catalogue.fits(gpu.agent, &ids(set)));
        for counter in passes.unfit {
            let parts = counter.expression.as_ref();
            let cure = parts.map(|formula| format!("; ask for its parts: {formula}"));
            recorder.not_measured(&format!(
                "{} cannot count {} in one launch{}",
                gpu.target,
                counter.name,
                cure.unwrap_or_default()
            ));
        }
        let groups = passes.groups.iter();
        let wanted = groups.clone().flatten().map(|counter| Wanted {
            name: counter.name.clone(),
            label: recorder.define(NameKind::Label, counter.name.as_bytes()),
            adds: formula::adds(counter, &all),
        });
        let sets = groups.filter_map(|set| catalogue.set(gpu.agent, &ids(set)));
        Self {
            sets: sets.collect(),
            wanted: wanted.collect(),
            places: FxHashMap::default(),
        }
    }

    /// The place in [`Self::wanted`] of the counter that this instance is of.
    pub fn place_of(&mut self, catalogue: Catalogue, instance: u64) -> Option<usize> {
        let id = catalogue.counter_of(instance)?;
        // By name, as nothing promises that a counter has only one id.
        *self.places.entry(id).or_insert_with(|| {
            let name = catalogue.counter(id)?.name;
            self.wanted.iter().position(|wanted| wanted.name == name)
        })
    }
}

fn choose<'a>(all: &'a [Counter], gpu: &Gpu, recorder: Recorder) -> Vec<&'a Counter> {
    let mut chosen = Vec::<&Counter>::new();
    if all.is_empty() {
        let target = &gpu.target;
        recorder.not_measured(&format!(
            "GPU counters were not recorded on {target}: this rocprofiler-sdk defines none for \
             it; use a newer ROCm"
        ));
        return chosen;
    }
    for name in gpu_orders().counter_names() {
        // PAPI's events are the SDK's names behind a prefix, and may name a device.
        let bare = name.rsplit(":::").next().unwrap_or(name);
        let bare = bare.split(":device=").next().unwrap_or(bare);
        match all.iter().find(|counter| counter.name == bare) {
            Some(counter) if chosen.iter().any(|other| other.id == counter.id) => {}
            Some(counter) => chosen.push(counter),
            None => {
                let known = all.iter().map(|counter| counter.name.as_str());
                recorder.not_measured(&counters::unknown(bare, &gpu.target, known));
            }
        }
    }
    chosen
}
