//! CUPTI's range profiler on one context, which counts one pass in one launch.
//!
//! Once started it keeps its schedule and goes through the passes in turn, whatever it is told.
//! Only the image for the results can be changed, so another pass takes a new session.

use std::ffi::c_char;

use super::api::{Api, Context, Failure, requests};
use super::metrics::Plan;

requests! {
    Enable = c"cuptiRangeProfilerEnable" { context: Context, profiler: usize }
    Disable = c"cuptiRangeProfilerDisable" { profiler: usize }
    ImageSize = c"cuptiRangeProfilerGetCounterDataSize" {
        profiler: usize, names: *const *const c_char, count: usize,
        ranges: usize, nodes: u32, bytes: usize
    }
    Clear = c"cuptiRangeProfilerCounterDataImageInitialize" {
        profiler: usize, bytes: usize, image: *mut u8
    }
    Configure = c"cuptiRangeProfilerSetConfig" {
        profiler: usize, schedule_bytes: usize, schedule: *const u8, bytes: usize, image: *mut u8,
        range: u32, replay: u32, ranges: usize, levels: u16, least_level: u16,
        pass: usize, level: u16
    }
    Start = c"cuptiRangeProfilerStart" { profiler: usize }
    Stop = c"cuptiRangeProfilerStop" { profiler: usize, pass: usize, level: usize, is_last: u8 }
    Decode = c"cuptiRangeProfilerDecodeData" { profiler: usize, dropped: usize }
}

/// A range is exactly one kernel. One that we opened would also hold 15 to 40 µs of idling.
const AUTO_RANGE: u32 = 1;
/// CUPTI never runs a kernel again.
const USER_REPLAY: u32 = 3;

pub struct Session {
    pub context: Context,
    /// The pass that the next launch gets.
    pub pass: usize,
    api: Api,
    profiler: usize,
}

impl Drop for Session {
    fn drop(&mut self) {
        let profiler = self.profiler;
        // SAFETY: the profiler is ours, and not used again.
        let _ = unsafe { self.api.call(Disable { profiler }) };
    }
}

impl Session {
    /// # Safety
    /// The context must outlive the session.
    pub unsafe fn open(api: Api, context: Context, pass: usize) -> Result<Self, Failure> {
        let profiler = 0;
        // SAFETY: the caller's promise.
        let Enable { profiler, .. } = unsafe { api.call(Enable { context, profiler }) }?;
        Ok(Self {
            context,
            pass,
            api,
            profiler,
        })
    }

    /// Room for the results of all passes.
    pub fn new_image(&self, plan: &Plan) -> Result<Box<[u8]>, Failure> {
        let (profiler, names) = (self.profiler, plan.names());
        let request = ImageSize {
            profiler,
            names: names.as_ptr(),
            count: names.len(),
            ranges: 1,
            nodes: 1,
            bytes: 0,
        };
        // SAFETY: the profiler is live, and the sizes are those of the arrays.
        unsafe {
            let bytes = self.api.call(request)?.bytes;
            let mut room = vec![0; bytes].into_boxed_slice();
            let image = room.as_mut_ptr();
            self.api.call(Clear {
                profiler,
                bytes,
                image,
            })?;
            Ok(room)
        }
    }

    /// Counts the next kernel.
    ///
    /// # Safety
    /// `image` must come from [`Session::new_image`], and last until [`Session::stop`].
    pub unsafe fn start(&self, plan: &Plan, image: &mut [u8]) -> Result<(), Failure> {
        let profiler = self.profiler;
        let request = Configure {
            profiler,
            schedule_bytes: plan.schedule.len(),
            schedule: plan.schedule.as_ptr(),
            bytes: image.len(),
            image: image.as_mut_ptr(),
            range: AUTO_RANGE,
            replay: USER_REPLAY,
            ranges: 1,
            levels: 1,
            least_level: 1,
            pass: self.pass,
            level: 1,
        };
        // SAFETY: the profiler is live, and the caller vouches for the image.
        unsafe {
            self.api.call(request)?;
            self.api.call(Start { profiler }).map(drop)
        }
    }

    /// Writes the pass into the image.
    pub fn stop(&mut self) -> Result<(), Failure> {
        let (profiler, dropped) = (self.profiler, 0);
        let request = Stop {
            profiler,
            ..Stop::default()
        };
        // SAFETY: the profiler is live, and `start` was promised that the image is.
        unsafe {
            self.pass = self.api.call(request)?.pass;
            self.api.call(Decode { profiler, dropped }).map(drop)
        }
    }
}
