//! Locations as they are stored: in batches that spell each text once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{CodeFact, Frame, Location, ModuleId, Place};
use crate::Fact;

/// A batch ends at about this size, well below that of a frame.
const BATCH_BYTES: usize = 512 << 10;
const BYTES_PER_NUMBER: usize = 5;

/// The locations of some addresses in one module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    module: ModuleId,
    texts: Vec<String>,
    /// `address offset symbol instruction`, then `function file line` for each frame. A text is
    /// given by its number from 1, and 0 stands for what is not known.
    places: Vec<Vec<u64>>,
}

impl Resolved {
    /// The facts that state these addresses' locations.
    pub fn facts(
        module: ModuleId,
        locations: impl IntoIterator<Item = (u64, Location)>,
    ) -> Vec<Fact> {
        let mut locations = locations.into_iter().peekable();
        let mut facts = Vec::new();
        while locations.peek().is_some() {
            let batch = Self::batch(module, &mut locations);
            facts.push(Fact::Code(CodeFact::Resolved(batch)));
        }
        facts
    }

    fn batch(module: ModuleId, locations: impl Iterator<Item = (u64, Location)>) -> Self {
        let (mut texts, mut places) = (Vec::new(), Vec::new());
        let (mut numbers, mut bytes) = (FxHashMap::default(), 0);
        for (address, location) in locations {
            let mut number = |text: Option<Arc<str>>| {
                text.map_or(0, |text| {
                    *numbers.entry(text).or_insert_with_key(|text| {
                        bytes += text.len();
                        texts.push(text.to_string());
                        texts.len() as u64
                    })
                })
            };
            let (symbol, instruction) = (number(location.symbol), number(location.instruction));
            let mut place = vec![address, location.offset, symbol, instruction];
            for frame in location.frames {
                let line = frame.line.map_or(0, u64::from);
                place.extend([number(Some(frame.function)), number(frame.file), line]);
            }
            bytes += place.len() * BYTES_PER_NUMBER;
            places.push(place);
            if bytes > BATCH_BYTES {
                break;
            }
        }
        Self {
            module,
            texts,
            places,
        }
    }

    /// Leaves out an entry that is malformed.
    pub(super) fn locations(self) -> impl Iterator<Item = (Place, Location)> {
        let texts: Vec<Arc<str>> = self.texts.into_iter().map(Arc::from).collect();
        let module = self.module;
        self.places.into_iter().filter_map(move |numbers| {
            let text = |number: u64| texts.get(number.checked_sub(1)? as usize).cloned();
            let (&[address, offset, symbol, instruction], frames) = numbers.split_first_chunk()?;
            let frame = |&[function, file, line]: &[u64; 3]| {
                Some(Frame {
                    function: text(function)?,
                    file: text(file),
                    line: u32::try_from(line).ok().filter(|&line| line > 0),
                })
            };
            let (frames, _) = frames.as_chunks();
            let location = Location {
                symbol: text(symbol),
                offset,
                frames: frames.iter().map(frame).collect::<Option<_>>()?,
                instruction: text(instruction),
            };
            Some((Place { module, address }, location))
        })
    }
}
