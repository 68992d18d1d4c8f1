//! PC samples, and the code objects that give them meaning.

use std::hash::{DefaultHasher, Hasher};

use ergscope_wire::detail::Subject;
use rustc_hash::FxHashMap;

use crate::{Origin, Recorder};

/// Fills a table of 2^14 slots, which is 1 MB.
const MOST_SUMS: usize = 14_336;

/// Beyond this, code objects are stored in the run at once, sampled or not.
const MOST_WAITING_BYTES: usize = 256 << 20;

/// Where samples fell: the fields of [`Subject::PcSamples`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the subject describes them")]
pub struct Spot {
    pub kernel: u32,
    pub device: u32,
    pub function: u32,
    pub stall: u32,
    pub code: u64,
    pub offset: u64,
}

/// Samples by launch and spot. Launches stay apart, so that a pause hides exactly its own.
#[derive(Default)]
pub struct Sums(FxHashMap<(u32, u32, u64, Spot), u64>);

impl Sums {
    /// Counts samples of the launch at `origin`, and hands all over when the table is full.
    #[inline]
    pub fn add(&mut self, recorder: Recorder, origin: Origin, spot: Spot, samples: u64) {
        let key = (origin.path, origin.tid, origin.time_ns, spot);
        *self.0.entry(key).or_default() += samples;
        if self.0.len() >= MOST_SUMS {
            self.hand_over(recorder);
        }
    }

    /// Records the sums, and starts again.
    pub fn hand_over(&mut self, recorder: Recorder) {
        for ((path, tid, time_ns, spot), samples) in self.0.drain() {
            let subject = Subject::PcSamples {
                kernel: spot.kernel,
                device: spot.device,
                function: spot.function,
                stall: spot.stall,
                code: spot.code,
                offset: spot.offset,
            };
            recorder.detail(Origin { path, tid, time_ns }, subject, samples as f64);
        }
    }
}

/// Copies of the loaded code objects, which wait for their first sample.
#[derive(Default)]
pub struct CodeObjects {
    /// The run's id of each, by the vendor's.
    loaded: FxHashMap<u64, u64>,
    /// A file that is loaded on several devices is kept once.
    files: FxHashMap<u64, File>,
    waiting_bytes: usize,
}

struct File {
    loads: u32,
    /// Nothing once it is in the run.
    bytes: Option<Box<[u8]>>,
}

impl CodeObjects {
    /// Keeps the file of the code object that the vendor calls `id`.
    pub fn loaded(&mut self, recorder: Recorder, id: u64, file: &[u8]) {
        self.unloaded(id);
        let mut hasher = DefaultHasher::new();
        hasher.write(file);
        let code = hasher.finish().max(1);
        self.loaded.insert(id, code);
        let keep = || {
            let has_room = self.waiting_bytes + file.len() <= MOST_WAITING_BYTES;
            match has_room {
                true => self.waiting_bytes += file.len(),
                false => recorder.code(code, file),
            }
            let bytes = has_room.then(|| file.into());
            File { loads: 0, bytes }
        };
        self.files.entry(code).or_insert_with(keep).loads += 1;
    }

    /// Forgets it. Its samples must have been taken from the vendor.
    pub fn unloaded(&mut self, id: u64) {
        if let Some(code) = self.loaded.remove(&id)
            && let Some(file) = self.files.get_mut(&code)
        {
            file.loads -= 1;
            // One that is in the run is remembered, as the program may load it again and again.
            if let Some(bytes) = file.bytes.as_ref().filter(|_| file.loads == 0) {
                self.waiting_bytes -= bytes.len();
                self.files.remove(&code);
            }
        }
    }

    /// The [`Spot::code`] of a sample in it, or 0 if it is unknown. The first stores the file.
    pub fn sampled(&mut self, recorder: Recorder, id: u64) -> u64 {
        let code = self.loaded.get(&id).copied().unwrap_or(0);
        if let Some(bytes) = self.files.get_mut(&code).and_then(|it| it.bytes.take()) {
            self.waiting_bytes -= bytes.len();
            recorder.code(code, &bytes);
        }
        code
    }
}
