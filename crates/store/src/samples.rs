//! Sample frames: call stacks, and when they were seen.

use std::io;

use ergscope_model::{ModuleId, Place, Reach, Sample, Samples};

use crate::frame::kind;
use crate::varint::{Put, Take};
use crate::{Frame, Packer};

/// The sampler keeps far fewer frames, with all of Python's among them.
const MAX_STACK_DEPTH: usize = 1 << 15;
const REACHES: [Reach; 3] = [Reach::Entry, Reach::Searched, Reach::Cut];

impl Packer {
    /// Packs samples.
    pub fn samples(&mut self, batch: &Samples) -> io::Result<Frame> {
        self.pack(kind::SAMPLES, |content| encode(batch, content))
    }
}

fn encode(batch: &Samples, content: &mut Vec<u8>) {
    content.put(batch.lost);
    content.put_paths(&batch.paths);
    content.put(batch.places.len() as u64);
    for place in &batch.places {
        content.put(place.module.0);
        content.put(place.address);
    }
    content.put(batch.stacks.count() as u64 - 1);
    for (stack, parent, place) in batch.stacks.iter() {
        // Most frames follow their caller, so this repeats and compresses.
        content.put((stack.0 - parent.0).into());
        content.put(place.0.into());
    }
    content.put(batch.list.len() as u64);
    let mut time_ns = 0;
    for sample in &batch.list {
        content.put(sample.process.map_or(0, |id| u64::from(id) + 1));
        content.put(sample.tid.into());
        content.put(sample.weight_ns);
        content.put(sample.reach as u64);
        content.put(sample.path.0.into());
        content.put(sample.stack.0.into());
        content.put_difference(sample.time_ns, time_ns);
        time_ns = sample.time_ns;
    }
}

pub fn decode(mut content: Take<'_>) -> Option<Samples> {
    let mut batch = Samples {
        lost: content.number()?,
        paths: content.paths()?,
        places: content.list(|content| {
            let (module, address) = (ModuleId(content.number()?), content.number()?);
            Some(Place { module, address })
        })?,
        ..Samples::default()
    };
    for stack in 1..=content.small()? {
        let parent = stack.checked_sub(content.small().filter(|&back| back > 0)?)?;
        let place = content.name()?;
        batch.places.get(place.0 as usize)?;
        (batch.stacks.child(ergscope_model::PathId(parent), place).0 == stack).then_some(())?;
    }
    if batch.stacks.is_deeper_than(MAX_STACK_DEPTH) {
        return None;
    }
    let mut time_ns = 0;
    batch.list = content.list(|content| {
        let (process, tid) = (content.small()?.checked_sub(1), content.small()?);
        let (weight_ns, reach) = (content.number()?, *REACHES.get(content.small()? as usize)?);
        let (path, stack) = (content.path(&batch.paths)?, content.path(&batch.stacks)?);
        time_ns = content.difference(time_ns)?;
        Some(Sample {
            process,
            tid,
            time_ns,
            weight_ns,
            path,
            stack,
            reach,
        })
    })?;
    Some(batch)
}

#[cfg(test)]
mod tests {
    use ergscope_model::{NameId, PathId};
    use proptest::prelude::*;

    use super::*;

    type Drawn = (Option<u16>, u64, Vec<u32>, Vec<u32>, usize);

    fn batch(places: &[(u64, u64)], drawn: &[Drawn]) -> Samples {
        let mut batch = Samples::default();
        batch
            .places
            .extend(places.iter().map(|&(module, address)| Place {
                module: ModuleId(module),
                address,
            }));
        for (process, time_ns, regions, frames, reach) in drawn {
            let [path, stack] =
                [(&mut batch.paths, regions), (&mut batch.stacks, frames)].map(|(tree, names)| {
                    (names.iter()).fold(PathId::ROOT, |at, &it| tree.child(at, NameId(it)))
                });
            batch.list.push(Sample {
                process: process.map(u32::from),
                tid: *time_ns as u32,
                time_ns: *time_ns,
                weight_ns: time_ns >> 40,
                path,
                stack,
                reach: REACHES[*reach],
            });
            batch.lost += 3;
        }
        batch
    }

    fn names() -> impl Strategy<Value = Vec<u32>> {
        prop::collection::vec(0..4_u32, 0..6)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(5),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_batch_comes_back_and_a_damaged_one_never_points_outside_itself(
            places in any::<[(u64, u64); 4]>(),
            drawn in prop::collection::vec((any::<Option<u16>>(), any::<u64>(), names(), names(), 0..3_usize), 0..20),
            (at, byte) in any::<(prop::sample::Index, u8)>(),
        ) {
            let (batch, mut content) = (batch(&places, &drawn), Vec::new());
            encode(&batch, &mut content);
            prop_assert_eq!(decode(Take(&content)), Some(batch));
            *at.get_mut(&mut content) = byte;
            if let Some(batch) = decode(Take(&content)) {
                for sample in &batch.list {
                    let mut frames = batch.stacks.names_outward(sample.stack);
                    prop_assert!(frames.all(|place| (place.0 as usize) < batch.places.len()));
                }
            }
        }
    }
}
