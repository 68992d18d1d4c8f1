//! Sums samples by instruction, and apportions each kernel's joules among its lines.

mod results;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use ergscope_model::{
    CodeMap, Detail, Frame, Kind, Location, ModuleId, NameId, PathId, Place, Subject, Warning, code,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use results::{HotCode, HotInstruction, HotLine, HotSpots, SourceLine, Weight};

use crate::facts::{NodeFacts, add_to};
use crate::{Row, Selection, samples};

const UNKNOWN_KERNEL: &str = "(unknown kernel)";

/// The samples of every node read so far.
#[derive(Default, Serialize, Deserialize)]
pub struct SourceSums {
    /// By mangled name.
    kernels: FxHashMap<String, Instructions>,
    /// By whole name.
    functions: FxHashMap<Arc<str>, Instructions>,
    texts: FxHashMap<Frame, Option<Arc<str>>>,
    dropped_samples: u64,
    unplaced_samples: u64,
}

type Instructions = FxHashMap<Location, Weight>;

/// AMD's tracers name a kernel by its descriptor, and its samples by its code.
fn without_descriptor(kernel: &str) -> &str {
    kernel.strip_suffix(".kd").unwrap_or(kernel)
}

impl SourceSums {
    /// Adds the selected CPU samples that fell on `place`.
    pub fn add_cpu(
        &mut self,
        code: &CodeMap,
        place: Place,
        samples: u64,
        seconds: f64,
        joules: Option<f64>,
    ) {
        let location = self.locate(code, place, None);
        let function = match location.frames.last() {
            Some(real) => Arc::clone(&real.function),
            None => samples::stand_in(code, place),
        };
        let instructions = self.functions.entry(function).or_default();
        instructions.entry(location).or_default().add(&Weight {
            samples,
            seconds: Some(seconds),
            joules,
            stalls: BTreeMap::new(),
        });
    }

    /// Adds a detail if it is about GPU samples. `in_region` says whether its call path is selected.
    pub fn add_gpu(
        &mut self,
        facts: &NodeFacts,
        selection: &Selection,
        detail: &Detail,
        in_region: bool,
    ) {
        let is_selected = selection.has_process(facts.processes.get(&detail.process));
        let within_ns = selection.within_ns(facts.start().time_ns);
        let samples = detail.values.sum as u64;
        if samples == 0 || !within_ns.contains(&detail.time_ns) || !is_selected {
            return;
        }
        if let Subject::PcSamplesLost { .. } = detail.subject {
            add_to(&mut self.dropped_samples, samples);
        }
        let Subject::PcSamples {
            kernel,
            function,
            stall,
            code,
            offset: address,
            ..
        } = detail.subject
        else {
            return;
        };
        let text = |id: Option<NameId>| Some(facts.name(id?)?.1);
        if !in_region && (text(kernel).is_none() || text(kernel) != selection.region.as_deref()) {
            // A known launch has at least the runtime's call in its path.
            if detail.path == PathId::ROOT {
                add_to(&mut self.unplaced_samples, samples);
            }
            return;
        }
        let module = ModuleId::of_gpu_code(code, text(function));
        let location = self.locate(&facts.code, Place { module, address }, text(function));
        let kernel = text(kernel).or(location.symbol.as_deref());
        let kernel = without_descriptor(kernel.unwrap_or(UNKNOWN_KERNEL)).to_owned();
        let instructions = self.kernels.entry(kernel).or_default();
        let stalls = text(stall).map(|stall| (stall.to_owned(), samples));
        instructions.entry(location).or_default().add(&Weight {
            samples,
            stalls: stalls.into_iter().collect(),
            ..Weight::default()
        });
    }

    /// Also keeps the text of its lines. `symbol` is what an unresolved place counts from.
    fn locate(&mut self, code: &CodeMap, place: Place, symbol: Option<&str>) -> Location {
        let location = code.location(place).cloned().unwrap_or_else(|| Location {
            symbol: symbol.map(Arc::from),
            offset: place.address,
            ..Location::default()
        });
        for frame in &location.frames {
            if self.texts.get(frame).is_none_or(Option::is_none) {
                let text = code.text(frame).map(Arc::from);
                self.texts.insert(frame.clone(), text);
            }
        }
        location
    }

    pub fn merge(&mut self, node: Self) {
        let Self {
            kernels,
            functions,
            texts,
            dropped_samples,
            unplaced_samples,
        } = node;
        let add = |sums: &mut Instructions, more: Instructions| {
            for (location, weight) in more {
                sums.entry(location).or_default().add(&weight);
            }
        };
        for (name, more) in kernels {
            add(self.kernels.entry(name).or_default(), more);
        }
        for (name, more) in functions {
            add(self.functions.entry(name).or_default(), more);
        }
        for (frame, text) in texts {
            let known = self.texts.entry(frame).or_default();
            *known = known.take().or(text);
        }
        add_to(&mut self.dropped_samples, dropped_samples);
        add_to(&mut self.unplaced_samples, unplaced_samples);
    }

    /// Says that GPU samples were lost, if any were.
    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "{} PC samples were lost, so lines' shares may be off; a longer --pc-interval loses \
             fewer",
            Some(self.dropped_samples).filter(|&dropped| dropped > 0)?
        );
        Some(Warning::new(code::EVENTS_DROPPED, message))
    }

    /// `regions` has the kernels' times and joules.
    pub fn finish(mut self, regions: &[Row]) -> Option<HotSpots> {
        let rows = regions.iter().filter(|row| row.kind == Kind::Kernel);
        let rows: FxHashMap<_, _> = rows.map(|it| (without_descriptor(&it.name), it)).collect();
        let mut kernels = Vec::new();
        for (name, mut instructions) in std::mem::take(&mut self.kernels) {
            let row = rows.get(&*name);
            let energy = row.and_then(|row| row.energy);
            let all: f64 = instructions.values().map(|it| it.samples as f64).sum();
            for weight in instructions.values_mut() {
                weight.joules = energy.map(|energy| energy.value * weight.samples as f64 / all);
            }
            let mut kernel = self.by_line(name, instructions);
            (kernel.weight.seconds, kernel.energy) = (row.map(|row| row.inclusive_s), energy);
            kernels.push(kernel);
        }
        let functions = std::mem::take(&mut self.functions).into_iter();
        let functions = functions.map(|(name, them)| self.by_line(name.to_string(), them));
        let mut functions: Vec<_> = functions.collect();
        for list in [&mut kernels, &mut functions] {
            list.sort_by(|a, b| a.name.cmp(&b.name));
            list.sort_by_key(|code| Reverse(code.weight.rank()));
        }
        let found = HotSpots {
            kernels,
            functions,
            dropped_samples: self.dropped_samples,
            unplaced_samples: self.unplaced_samples,
        };
        (found != HotSpots::default()).then_some(found)
    }

    fn by_line(&self, name: String, instructions: Instructions) -> HotCode {
        // In a fixed order, so that sums of floats do not depend on that of the nodes.
        let mut instructions = Vec::from_iter(instructions);
        instructions.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut lines = BTreeMap::<Vec<Frame>, HotLine>::new();
        let mut whole = Weight::default();
        for (location, weight) in instructions {
            let line = lines.entry(location.frames).or_default();
            line.weight.add(&weight);
            whole.add(&weight);
            line.instructions.push(HotInstruction {
                symbol: location.symbol,
                offset: location.offset,
                text: location.instruction,
                weight,
            });
        }
        let with_text = |frame: Frame| SourceLine {
            text: self.texts.get(&frame).cloned().flatten(),
            frame,
        };
        let lines = lines.into_iter().map(|(frames, mut line)| {
            line.frames = frames.into_iter().map(with_text).collect();
            (line.instructions).sort_by_key(|it| Reverse(it.weight.rank()));
            line
        });
        let mut lines: Vec<_> = lines.collect();
        lines.sort_by_key(|line| Reverse(line.weight.rank()));
        HotCode {
            name,
            weight: whole,
            energy: None,
            lines,
        }
    }
}
