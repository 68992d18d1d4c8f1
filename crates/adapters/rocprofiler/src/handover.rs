//! Leaves a long run to HIP's callback, which unlike the SDK needs no memory for each call.
//!
//! While the SDK traces, the callback would time the packets that it adds. So they change places
//! at a moment when no thread is in a call that submits work, and each kernel is recorded once.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use ergscope_adapter_common::Recorder;
use ergscope_adapter_hip::Successor;

use crate::choice;
use crate::sdk::Context;

/// By then the SDK holds 40 MB.
pub const AFTER_CALLS: u64 = 1_000_000;

/// How long new calls are held for those under way, which may be waiting for the new ones.
const PATIENCE: Duration = Duration::from_millis(2);
const PAUSE: Duration = Duration::from_micros(20);

const CLOSING: u64 = 1 << 62;
const CLOSED: u64 = 1 << 63;

#[derive(Default)]
pub struct Handover {
    /// The calls with work that are under way, and the marks above.
    gate: AtomicU64,
    is_forbidden: AtomicBool,
    successor: OnceLock<Option<Successor>>,
}

impl Handover {
    /// Whether a call with work is the SDK's to trace. If so, [`Self::release`] must follow it.
    #[inline]
    pub fn admit(&self) -> bool {
        loop {
            let gate = self.gate.fetch_add(1, AcqRel);
            if gate < CLOSING {
                return true;
            }
            self.release();
            if gate & CLOSED != 0 {
                return false;
            }
            thread::sleep(PAUSE);
        }
    }

    #[inline]
    pub fn release(&self) {
        self.gate.fetch_sub(1, Release);
    }

    /// Notes work that bypassed HIP, whose like the callback would miss.
    #[inline]
    pub fn forbid(&self) {
        if !self.is_forbidden.load(Relaxed) {
            self.is_forbidden.store(true, Relaxed);
        }
    }

    /// Hands over if that is possible now. Only one thread may call it.
    pub fn attempt(&self, recorder: Recorder, context: Context) {
        let is_done = self.gate.load(Relaxed) & CLOSED != 0;
        if is_done || self.is_forbidden.load(Relaxed) || !choice::may_leave_sdk() {
            return;
        }
        // This needs the loader's lock, which a thread that waits at the gate might hold.
        let Some(successor) = self.successor.get_or_init(|| Successor::prepare(recorder)) else {
            return;
        };
        self.gate.fetch_or(CLOSING, AcqRel);
        let began = Instant::now();
        while self.gate.load(Acquire) != CLOSING {
            if began.elapsed() > PATIENCE {
                self.gate.fetch_and(!CLOSING, Release);
                return;
            }
            thread::sleep(PAUSE);
        }
        successor.take_over();
        context.stop();
        self.gate.fetch_or(CLOSED, Release);
        recorder.metadata("gpu.backend_after_a_million_calls", "hip");
    }
}
