//! Resolves GPU samples in the code objects that the run holds.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use ergscope_model::{Kind, ModuleId, NameId, Resolved, Subject};
use ergscope_store::{Error, Reader};
use ergscope_symbols::{GpuOffset, Unreadable, resolve_gpu};

use super::Found;
use crate::parallel::in_parallel;

/// Disassemblers get this long in all. The code with the most samples goes first.
const PATIENCE: Duration = Duration::from_secs(15);

/// The names that may be those of sampled functions.
#[derive(Default)]
pub struct Labels(HashMap<NameId, String>);

impl Labels {
    pub fn learn(&mut self, id: NameId, kind: Kind, text: String) {
        if matches!(kind, Kind::Label | Kind::Kernel) {
            self.0.insert(id, text);
        }
    }
}

#[derive(Default)]
struct Code<'a> {
    total_bytes: u64,
    /// By offset.
    parts: BTreeMap<u64, Vec<u8>>,
    /// By function and offset.
    samples: BTreeMap<(Option<&'a str>, u64), f64>,
}

impl Code<'_> {
    /// `None` if a part was lost.
    fn file(&self) -> Option<Vec<u8>> {
        let mut file = Vec::new();
        for (&offset, part) in &self.parts {
            let overlap = file.len().checked_sub(offset as usize)?;
            file.extend(part.get(overlap..).unwrap_or_default());
        }
        (file.len() as u64 == self.total_bytes).then_some(file)
    }

    fn offsets(&self) -> Vec<GpuOffset<'_>> {
        let keys = self.samples.keys();
        keys.map(|&(function, offset)| GpuOffset { function, offset })
            .collect()
    }
}

/// `started_ns` is the run's start on the wall clock.
pub fn resolve(
    reader: &mut Reader,
    labels: &Labels,
    started_ns: u64,
    found: &mut Found,
) -> Result<(), Error> {
    let mut codes = Vec::from_iter(sampled_code(reader, labels)?);
    let samples = |code: &Code| code.samples.values().sum::<f64>();
    codes.sort_by_cached_key(|(_, code)| std::cmp::Reverse(samples(code) as u64));
    let deadline = Instant::now() + PATIENCE;
    let results = in_parallel(&codes, |(_, code)| {
        let file = code.file().ok_or(Unreadable::Malformed)?;
        resolve_gpu(&file, &code.offsets(), deadline)
    });
    for ((id, code), result) in codes.iter().zip(results) {
        let locations = match result.unwrap_or(Err(Unreadable::Malformed)) {
            Ok(locations) => locations,
            Err(cause) => {
                found.unread.add(&format!("GPU code {id:016x}"), cause);
                continue;
            }
        };
        let mut by_function = BTreeMap::<_, Vec<_>>::new();
        for (&(function, offset), location) in code.samples.keys().zip(locations) {
            let Some(location) = location else { continue };
            found.lines.add(&location, started_ns);
            let located = by_function.entry(function).or_default();
            located.push((offset, location));
        }
        for (function, located) in by_function {
            let module = ModuleId::of_gpu_code(*id, function);
            found.facts.extend(Resolved::facts(module, located));
        }
    }
    Ok(())
}

fn sampled_code<'a>(
    reader: &mut Reader,
    labels: &'a Labels,
) -> Result<BTreeMap<u64, Code<'a>>, Error> {
    let mut codes = BTreeMap::<u64, Code>::new();
    reader.code(|part| {
        let code = codes.entry(part.code).or_default();
        code.total_bytes = part.total_bytes;
        let known = code.parts.entry(part.offset).or_default();
        if known.len() < part.bytes.len() {
            *known = part.bytes.to_vec();
        }
    })?;
    if codes.is_empty() {
        return Ok(codes);
    }
    reader.details(|batch| {
        for detail in batch.list {
            if let Subject::PcSamples {
                function,
                code,
                offset,
                ..
            } = detail.subject
                && let Some(code) = codes.get_mut(&code)
            {
                // With its function's name lost, an offset must not pass for an address.
                let function = function.map(|id| labels.0.get(&id).map_or("", String::as_str));
                *code.samples.entry((function, offset)).or_default() += detail.values.sum;
            }
        }
    })?;
    codes.retain(|_, code| !code.samples.is_empty());
    Ok(codes)
}
