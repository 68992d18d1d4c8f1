//! CUPTI's continuous PC sampling on one context. Kernels keep running side by side.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use ergscope_adapter_common::library;

use super::api::{Api, Context, Failure, requests};

requests! {
    Enable = c"cuptiPCSamplingEnable" { context: Context }
    Disable = c"cuptiPCSamplingDisable" { context: Context }
    Start = c"cuptiPCSamplingStart" { context: Context }
    Stop = c"cuptiPCSamplingStop" { context: Context }
    CountReasons = c"cuptiPCSamplingGetNumStallReasons" { context: Context, count: *mut usize }
    Reasons = c"cuptiPCSamplingGetStallReasons" {
        context: Context, count: usize, indices: *mut u32, names: *mut *mut c_char
    }
    Configure = c"cuptiPCSamplingSetConfigurationAttribute" {
        context: Context, count: usize, attributes: *mut Attribute
    }
    Read = c"cuptiPCSamplingGetData" { context: Context, batch: *mut Header }
}

/// Each sample has one reason with this prefix. Those that end in `_not_issued` count it again.
const STALLED: &str = "smsp__pcsamp_warps_issue_stalled_";

const BATCH_INSTRUCTIONS: usize = 2048;

/// CUDA 12.4 added a field to each instruction's record.
const LONGER_RECORDS_SINCE: u32 = 22;

/// `CUpti_PCSamplingConfigurationInfo`.
#[repr(C)]
struct Attribute {
    kind: u32,
    status: u32,
    value: [usize; 3],
}

/// `CUpti_PCSamplingData`.
#[derive(Default)]
#[repr(C)]
struct Header {
    size: usize,
    capacity: usize,
    _samples: u64,
    dropped: u64,
    count: usize,
    _remaining: usize,
    _range: u64,
    records: usize,
    _foreign_samples: u64,
    _is_overrun: u8,
}

/// `CUpti_PCSamplingPCData`, without the field that was added.
#[repr(C)]
struct Record {
    size: usize,
    crc: u64,
    offset: u64,
    _symbol_index: [u32; 2],
    function: *const c_char,
    count: usize,
    reasons: *mut [u32; 2],
}

const _: () = assert!(size_of::<Header>() == 80 && size_of::<Record>() == 56);

/// The samples of one instruction.
pub struct Instruction<'a> {
    /// CUPTI's checksum of the cubin.
    pub crc: u64,
    pub function: &'a CStr,
    /// From the function's start.
    pub offset: u64,
    /// Each reason's index and samples.
    pub reasons: &'a [[u32; 2]],
}

/// Room for CUPTI to write samples into.
struct Batch {
    header: Box<Header>,
    records: Box<[u64]>,
    record_words: usize,
    _reasons: Box<[[u32; 2]]>,
}

impl Batch {
    fn new(version: u32, reasons_each: usize) -> Self {
        let record_words = size_of::<Record>() / 8 + usize::from(version >= LONGER_RECORDS_SINCE);
        let mut records = vec![0; BATCH_INSTRUCTIONS * record_words].into_boxed_slice();
        let mut reasons = vec![[0; 2]; BATCH_INSTRUCTIONS * reasons_each].into_boxed_slice();
        let rooms = reasons.chunks_mut(reasons_each);
        for (words, room) in records.chunks_mut(record_words).zip(rooms) {
            // SAFETY: the words are aligned and enough, and all zeros is a valid record.
            let record = unsafe { &mut *words.as_mut_ptr().cast::<Record>() };
            (record.size, record.reasons) = (8 * record_words, room.as_mut_ptr());
        }
        let header = Header {
            size: size_of::<Header>(),
            capacity: BATCH_INSTRUCTIONS,
            records: records.as_mut_ptr() as usize,
            ..Header::default()
        };
        Self {
            header: Box::new(header),
            records,
            record_words,
            _reasons: reasons,
        }
    }

    fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let records = self.records.chunks(self.record_words);
        // SAFETY: CUPTI has written so many records. It never frees their names, and their
        // reasons are in our room.
        records.take(self.header.count).map(|words| unsafe {
            let record = &*words.as_ptr().cast::<Record>();
            Instruction {
                crc: record.crc,
                function: library::text(record.function).unwrap_or(c"unnamed"),
                offset: record.offset,
                reasons: slice::from_raw_parts(record.reasons, record.count),
            }
        })
    }
}

pub struct Sampler {
    api: Api,
    context: Context,
    /// The index and the name of each reason for a stall.
    pub reasons: Vec<(u32, String)>,
    pub has_failed: bool,
    /// The one that CUPTI keeps for itself, and the one that it fills when we ask.
    batches: Option<[Batch; 2]>,
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let context = self.context;
        // SAFETY: the context is live, and the batches are dropped after this.
        if unsafe { self.api.call(Disable { context }) }.is_err() {
            // CUPTI may still write to them.
            std::mem::forget(self.batches.take());
        }
    }
}

impl Sampler {
    /// Starts to sample every 2^`exponent` cycles.
    ///
    /// # Safety
    /// The context must outlive the sampler.
    pub unsafe fn open(
        api: Api,
        version: u32,
        context: Context,
        exponent: u32,
    ) -> Result<Self, Failure> {
        // SAFETY: the caller's promise.
        unsafe { api.call(Enable { context }) }?;
        let mut sampler = Self {
            api,
            context,
            reasons: Vec::new(),
            has_failed: false,
            batches: None,
        };
        let all_reasons = sampler.ask_reasons()?;
        let batches = [(); 2].map(|()| Batch::new(version, all_reasons.max(1)));
        let [kept, _] = sampler.batches.insert(batches);
        let indices: Vec<_> = sampler.reasons.iter().map(|(index, _)| *index).collect();
        // It comes out of the program's memory, so it is only as large as the rate needs.
        let device_bytes = 32 << (20 + 16 - exponent.clamp(12, 16));
        let mut attributes = [
            (1, [exponent as usize, 0, 0]),
            (2, [indices.len(), indices.as_ptr() as usize, 0]),
            (4, [device_bytes, 0, 0]),
            // Continuous, and between our starts and stops.
            (5, [1, 0, 0]),
            (6, [1, 0, 0]),
            (8, [&raw mut *kept.header as usize, 0, 0]),
        ]
        .map(|(kind, value)| Attribute {
            kind,
            status: 0,
            value,
        });
        let request = Configure {
            context,
            count: attributes.len(),
            attributes: attributes.as_mut_ptr(),
        };
        // SAFETY: CUPTI copies the indices, and the batch lasts until sampling is disabled.
        unsafe { api.call(request) }?;
        sampler.start().map(|()| sampler)
    }

    /// Fills `reasons`, and says how many CUPTI has in all.
    fn ask_reasons(&mut self) -> Result<usize, Failure> {
        let (context, mut count) = (self.context, 0);
        let request = CountReasons {
            context,
            count: &mut count,
        };
        // SAFETY: the context and the count are live.
        unsafe { self.api.call(request) }?;
        let (mut indices, mut names) = (vec![0; count], vec![[0u8; 128]; count]);
        let mut places: Vec<_> = names
            .iter_mut()
            .map(|it| ptr::from_mut(it).cast())
            .collect();
        let request = Reasons {
            context,
            count,
            indices: indices.as_mut_ptr(),
            names: places.as_mut_ptr(),
        };
        // SAFETY: there is room for `count` indices and names of CUPTI's greatest length.
        unsafe { self.api.call(request) }?;
        let named = |(index, name): (u32, &[u8; 128])| {
            let name = CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
            let reason = match name.strip_prefix(STALLED)? {
                // This one is no stall.
                "selected" => "issued",
                reason => reason,
            };
            (!reason.ends_with("_not_issued")).then(|| (index, reason.to_owned()))
        };
        self.reasons = indices.into_iter().zip(&names).filter_map(named).collect();
        Ok(count)
    }

    pub fn context(&self) -> Context {
        self.context
    }

    pub fn start(&self) -> Result<(), Failure> {
        let context = self.context;
        // SAFETY: the context is live.
        unsafe { self.api.call(Start { context }) }.map(drop)
    }

    /// Waits for the context's work, and decodes all samples.
    pub fn stop(&self) -> Result<(), Failure> {
        let context = self.context;
        // SAFETY: the context is live.
        unsafe { self.api.call(Stop { context }) }.map(drop)
    }

    /// Passes on what CUPTI has decoded. Gives the number of samples that the hardware dropped.
    pub fn read(&mut self, mut each: impl FnMut(Instruction)) -> Result<u64, Failure> {
        let (context, mut dropped) = (self.context, 0);
        while let Some([_, batch]) = &mut self.batches {
            (batch.header.count, batch.header.dropped) = (0, 0);
            let request = Read {
                context,
                batch: &mut *batch.header,
            };
            // SAFETY: the context is live, and the header describes the batch.
            unsafe { self.api.call(request) }?;
            batch.instructions().for_each(&mut each);
            dropped += batch.header.dropped;
            if batch.header.count == 0 {
                break;
            }
        }
        Ok(dropped)
    }
}
