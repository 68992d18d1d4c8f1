//! The self-test's known work, which runs as a measured program.

use std::ffi::{CString, c_char, c_int};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::runtime::{Runtime, Vendor};

pub const BYTES: usize = 64 << 20;
pub const BRIEF_LAUNCHES: u64 = 1000;
pub const LONG_LAUNCHES: u64 = 10;
/// With the launches above, many periods of the slowest sensor.
const LONG_KERNEL: Duration = Duration::from_millis(200);
const REST: Duration = Duration::from_millis(1500);

/// What the program itself saw of one device.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    pub device: c_int,
    /// The long kernels, each from before its launch until it had finished.
    pub long_s: f64,
    /// The same, had each been as quick as the quickest. A busy host only makes them seem longer.
    pub undelayed_s: f64,
}

/// The name of the region in which a device does one step.
pub fn region(step: &str, device: c_int) -> String {
    format!("{step} {device}")
}

/// Works on each visible GPU in turn.
pub fn run() -> Result<Vec<Seen>> {
    let open = |vendor| {
        let runtime = Runtime::open(vendor)?;
        match runtime.devices()? {
            0 => bail!("it shows no GPU"),
            devices => Ok((runtime, devices)),
        }
    };
    let (runtime, devices) = open(Vendor::Hip).or_else(|of_hip| {
        open(Vendor::Cuda)
            .map_err(|of_cuda| anyhow!("no GPU was found (HIP: {of_hip:#}; CUDA: {of_cuda:#})"))
    })?;
    let work = |device| work(&runtime, device).with_context(|| format!("on GPU {device}"));
    (0..devices).map(work).collect()
}

fn work(runtime: &Runtime, device: c_int) -> Result<Seen> {
    let kernel = runtime.select(device)?;
    let mut host = vec![1; BYTES];
    let memory = within(region("copy", device), || {
        let memory = runtime.allocate(BYTES)?;
        // SAFETY: the memory was just allocated with the same length.
        unsafe { runtime.exchange(memory, &mut host) }.map(|()| memory)
    })?;
    let timed = |rounds: u32, launches| {
        let start = Instant::now();
        // SAFETY: the kernel and the memory are this device's, which is still the current one.
        unsafe { runtime.burn(kernel, memory, rounds.max(1), launches) }.map(|()| start.elapsed())
    };
    within(region("brief", device), || timed(1, BRIEF_LAUNCHES))?;
    let mut rounds = 1 << 10;
    let rounds = loop {
        // The quickest of several, because a busy host can only make one seem longer.
        let took = timed(rounds, 1)?.min(timed(rounds, 1)?);
        if took >= LONG_KERNEL / 2 || rounds >= 1 << 28 {
            break (f64::from(rounds) * LONG_KERNEL.div_duration_f64(took)) as u32;
        }
        rounds *= 4;
    };
    std::thread::sleep(REST);
    let singly = || Result::<Vec<_>>::from_iter((0..LONG_LAUNCHES).map(|_| timed(rounds, 1)));
    let long = within(region("long", device), singly)?;
    let long_s = || long.iter().map(Duration::as_secs_f64);
    Ok(Seen {
        device,
        long_s: long_s().sum(),
        undelayed_s: long_s().fold(f64::INFINITY, f64::min) * LONG_LAUNCHES as f64,
    })
}

/// Runs `step` in a region of the preloaded recorder.
fn within<T>(name: String, step: impl FnOnce() -> Result<T>) -> Result<T> {
    type Annotate = unsafe extern "C" fn(*const c_char);
    let name = CString::new(name)?;
    let annotate = |function: &std::ffi::CStr| {
        // SAFETY: both functions take a name, as `ergscope.h` says, and null is `None`.
        unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, function.as_ptr());
            let annotate: Option<Annotate> = std::mem::transmute(address);
            annotate.map(|annotate| annotate(name.as_ptr()))
        }
    };
    annotate(c"ergscope_begin").context("ergscope's recorder was not loaded")?;
    let result = step();
    annotate(c"ergscope_end");
    result
}
