//! Kernels and copies, from their submission to their record.
//!
//! The SDK asks us for an id for each of them, on the submitting thread, and returns it in the
//! record. That ties graphs and programs without HIP to their regions too, and shows any loss.

use std::ffi::{c_int, c_void};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ergscope_adapter_common::calls::Work;
use ergscope_adapter_common::launches::{Detail, Launch, Launches, Lookup};
use ergscope_adapter_common::{Activity, Direction, NameKind, Shape, guarded, lock};
use ergscope_adapter_hip::api;

use crate::abi::{self, Header, Kernel, Span, Transfer};
use crate::symbols::Symbols;
use crate::tracer::Tracer;
use crate::{calls, tracer};

/// The copy engines belong to no queue.
const COPY_ENGINES: u64 = u32::MAX as u64;

/// The work that was submitted, and how much of it is accounted for.
#[derive(Default)]
pub struct Ledger {
    launches: Launches,
    submitted: AtomicU64,
    delivered: AtomicU64,
    dropped_by_sdk: AtomicU64,
}

impl Ledger {
    /// The SDK says nothing of work whose times it could not read.
    pub fn unanswered(&self) -> u64 {
        let answered = self.delivered.load(Relaxed) + self.dropped_by_sdk.load(Relaxed);
        self.submitted.load(Relaxed).saturating_sub(answered)
    }
}

pub unsafe extern "C" fn on_request(
    _thread: u64,
    _context: u64,
    kind: u32,
    _operation: u32,
    serial: u64,
    answer: *mut u64,
    _data: *mut c_void,
) -> c_int {
    let id = guarded(|| {
        let tracer = tracer::get()?;
        tracer.note_serial(serial);
        if !api::is_in_call() {
            tracer.handover.note_foreign(kind == abi::KERNEL);
        }
        let (origin, detail) = calls::submitter(tracer.recorder);
        let launch = Launch {
            origin,
            // Each id gets one record, even in a graph.
            work: Work::OneKernel,
            detail,
        };
        let submitted = &tracer.ledger.submitted;
        let next_id = || {
            let id = submitted.load(Relaxed) + 1;
            submitted.store(id, Relaxed);
            id
        };
        Some(tracer.ledger.launches.push_with(next_id, launch))
    });
    // SAFETY: the SDK passes a word for the answer.
    unsafe { answer.write(id.flatten().unwrap_or(0)) };
    0
}

pub unsafe extern "C" fn on_records(
    _context: u64,
    _buffer: u64,
    headers: *const *const Header,
    count: usize,
    _tag: usize,
    dropped_so_far: u64,
) {
    guarded(|| {
        let tracer = tracer::get()?;
        let (recorder, ledger) = (tracer.recorder, &tracer.ledger);
        let dropped_before = ledger.dropped_by_sdk.fetch_max(dropped_so_far, Relaxed);
        recorder.dropped(dropped_so_far.saturating_sub(dropped_before));
        let mut batch = Batch {
            tracer,
            launches: ledger.launches.lookup(),
            symbols: lock(&tracer.symbols),
        };
        let (mut delivered, mut lost) = (0, 0);
        // SAFETY: these are the SDK's arguments.
        for header in unsafe { abi::headers(headers, count) } {
            // SAFETY: a header's record lasts for this callback.
            if let Some(is_kept) = unsafe { batch.take(header) } {
                delivered += 1;
                lost += u64::from(!is_kept);
            }
        }
        batch.launches.finish(recorder);
        ledger.delivered.fetch_add(delivered, Relaxed);
        recorder.dropped(lost);
        Some(())
    });
}

struct Batch<'a> {
    tracer: &'a Tracer,
    launches: Lookup<'a>,
    symbols: MutexGuard<'a, Symbols>,
}

impl Batch<'_> {
    /// Whether the record was sound. Nothing if it is not one that we asked for.
    ///
    /// # Safety
    /// The header must be the SDK's.
    unsafe fn take(&mut self, header: &Header) -> Option<bool> {
        // SAFETY: the header says what the payload is.
        let taken = unsafe {
            match (header.category, header.kind) {
                (abi::CATEGORY_TRACING, abi::KERNEL) => {
                    abi::read(header.payload).map(|record| self.kernel(record))
                }
                (abi::CATEGORY_TRACING, abi::COPY) => {
                    abi::read(header.payload).map(|record| self.copy(record))
                }
                _ => return None,
            }
        };
        if taken.is_none() {
            self.tracer.warn_of_short_record();
        }
        Some(taken.flatten().is_some())
    }

    fn kernel(&mut self, record: Kernel) -> Option<()> {
        let recorder = self.tracer.recorder;
        let (dispatch, (activity, detail)) = (record.dispatch, self.begin(record.span)?);
        let activity = Activity {
            device: self.device(dispatch.agent)?,
            stream: dispatch.queue,
            ..activity
        };
        let (name, registers) = match (self.symbols.get(dispatch.symbol), detail) {
            (Some(symbol), Detail::Transfer(direction, bytes)) if symbol.is_transfer() => {
                let name = recorder.define_copy(direction.unwrap_or(Direction::Other));
                recorder.activity(&Activity {
                    name,
                    bytes,
                    ..activity
                });
                return Some(());
            }
            (Some(symbol), _) => (symbol.name(recorder), symbol.registers),
            (None, _) => (
                recorder.define(NameKind::Kernel, b"unnamed"),
                Shape::UNKNOWN,
            ),
        };
        let shape = Shape {
            grid: dispatch.grid(),
            block: dispatch.block,
            registers,
            shared_bytes: dispatch.shared_bytes,
            scratch_bytes: dispatch.scratch_bytes,
        };
        recorder.kernel(&Activity { name, ..activity }, &shape);
        Some(())
    }

    fn copy(&mut self, record: Transfer) -> Option<()> {
        let recorder = self.tracer.recorder;
        let (activity, detail) = self.begin(record.span)?;
        let (from, to) = (self.device(record.source), self.device(record.destination));
        let (device, seen) = match (from, to) {
            // No GPU took part.
            (None, None) => return Some(()),
            (None, Some(to)) => (to, Direction::HostToDevice),
            (Some(from), None) => (from, Direction::DeviceToHost),
            (Some(from), Some(to)) if from == to => (from, Direction::DeviceToDevice),
            (Some(from), Some(_)) => (from, Direction::PeerToPeer),
        };
        let (direction, bytes) = match detail {
            // Only the record knows that two GPUs took part.
            Detail::Transfer(None | Some(Direction::DeviceToDevice), bytes) => (seen, bytes),
            Detail::Transfer(Some(stated), bytes) => (stated, bytes),
            _ => (seen, record.bytes),
        };
        recorder.activity(&Activity {
            name: recorder.define_copy(direction),
            device,
            stream: COPY_ENGINES,
            bytes,
            ..activity
        });
        Some(())
    }

    /// What kernels and copies have in common. Nothing if the times are no good.
    fn begin(&mut self, span: Span) -> Option<(Activity, Detail)> {
        let launch = self.launches.find(span.id, true);
        let activity = Activity {
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            origin: launch.map(|launch| launch.origin).unwrap_or_default(),
            ..Activity::default()
        };
        (span.start_ns != 0 && span.start_ns <= span.end_ns)
            .then(|| (activity, launch.map_or(Detail::None, |it| it.detail)))
    }

    /// The name of an agent that is a GPU.
    fn device(&self, agent: u64) -> Option<u32> {
        let services = self.tracer.services;
        Some(services.gpus[services.index_of(agent)?].name(self.tracer.recorder))
    }
}
