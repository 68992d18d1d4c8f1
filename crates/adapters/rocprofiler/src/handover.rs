//! Leaves a run to HIP's callback, which unlike the SDK needs no memory for each call.
//!
//! While the SDK traces, the callback would time the packets that it adds. So they change places
//! at a moment when no thread is in a call that submits work, and each kernel is recorded once.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, compiler_fence};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use ergscope_adapter_common::{Recorder, lock};
use ergscope_adapter_hip::Successor;

use crate::choice;
use crate::sdk::Context;

/// By then the SDK holds 40 MB.
pub const AFTER_CALLS: u64 = 1_000_000;

/// How long new calls are held for those under way, which may be waiting for the new ones.
const PATIENCE: Duration = Duration::from_millis(2);
const PAUSE: Duration = Duration::from_micros(100);

const OPEN: u8 = 0;
const CLOSING: u8 = 1;
const CLOSED: u8 = 2;

/// Whether a thread is in a call with work. One count for all would cost each launch two locked
/// instructions.
#[derive(Default)]
#[repr(align(64))]
struct Busy(AtomicBool);

thread_local! {
    static BUSY: OnceCell<&'static Busy> = const { OnceCell::new() };
}

#[derive(Default)]
pub struct Handover {
    gate: AtomicU8,
    threads: Mutex<Vec<&'static Busy>>,
    has_foreign_kernels: AtomicBool,
    has_foreign_copies: AtomicBool,
    successor: OnceLock<Option<Successor>>,
}

impl Handover {
    /// Whether a call with work is the SDK's to trace. If so, [`Self::release`] must follow it.
    #[inline]
    pub fn admit(&self) -> bool {
        loop {
            self.busy().store(true, Relaxed);
            compiler_fence(SeqCst);
            match self.gate.load(Acquire) {
                OPEN => return true,
                gate => {
                    self.release();
                    if gate == CLOSED {
                        return false;
                    }
                }
            }
            thread::sleep(PAUSE);
        }
    }

    #[inline]
    pub fn release(&self) {
        self.busy().store(false, Release);
    }

    #[inline]
    fn busy(&self) -> &'static AtomicBool {
        let add = || {
            let busy: &Busy = Box::leak(Box::default());
            lock(&self.threads).push(busy);
            busy
        };
        &BUSY.with(|busy| *busy.get_or_init(add)).0
    }

    /// Notes work that bypassed HIP, whose like the callback would miss.
    #[inline]
    pub fn note_foreign(&self, is_kernel: bool) {
        let seen = match is_kernel {
            true => &self.has_foreign_kernels,
            false => &self.has_foreign_copies,
        };
        if !seen.load(Relaxed) {
            seen.store(true, Relaxed);
        }
    }

    pub fn has_foreign_kernels(&self) -> bool {
        self.has_foreign_kernels.load(Relaxed)
    }

    pub fn is_done(&self) -> bool {
        self.gate.load(Relaxed) == CLOSED
    }

    /// Hands over if that is possible now. Only one thread may call it.
    pub fn attempt(&self, recorder: Recorder, context: Context, when: &str) {
        if self.is_done() || !choice::may_leave_sdk() {
            return;
        }
        // This needs the loader's lock, which a thread that waits at the gate might hold.
        let Some(successor) = self.successor.get_or_init(|| Successor::prepare(recorder)) else {
            return;
        };
        self.gate.store(CLOSING, SeqCst);
        let began = Instant::now();
        loop {
            // The first pause also lets the store of a thread that found the gate open arrive.
            thread::sleep(PAUSE);
            if !lock(&self.threads).iter().any(|it| it.0.load(Acquire)) {
                break;
            }
            if began.elapsed() > PATIENCE {
                return self.gate.store(OPEN, Release);
            }
        }
        successor.take_over();
        context.stop();
        self.gate.store(CLOSED, Release);
        recorder.metadata("gpu.handed_to_hip", when);
        if self.has_foreign_kernels() || self.has_foreign_copies.load(Relaxed) {
            recorder.not_measured(&format!(
                "GPU work that bypasses HIP, such as MPI's copies and OpenMP offload, was not \
                 recorded {when}, when HIP's callback took over; --amd-tracer rocprofiler keeps \
                 rocprofiler-sdk, which needs 40 bytes for each call"
            ));
        }
    }
}
