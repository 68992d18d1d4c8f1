//! Lends CUPTI buffers, and turns the records in them into activities.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ergscope_adapter_common::launches::Detail;
use ergscope_adapter_common::{Activity, boot_ns, guarded, lock, slot_of};

use crate::functions::SUCCESS;
use crate::profile::{OWN_KERNEL, Profiler};
use crate::records::{Name, Record, What};
use crate::tracer::{TRACER, Tracer};

const SMALLEST: usize = 2 << 10;
/// Each buffer costs the launching thread about 45 µs, which at this size is 20 ns a kernel.
const LARGEST: usize = 512 << 10;

/// How long a buffer should take to fill.
const FILL_NS: u64 = 100_000_000;

/// Beyond this, CUPTI drops records and counts them.
const MOST_LENT: usize = 256 << 20;

static LENT: AtomicUsize = AtomicUsize::new(0);

/// Largest buffers that came back. A fresh one would cost the launching thread its page faults.
static SPARE: Mutex<Vec<Box<[u64]>>> = Mutex::new(Vec::new());
const MOST_SPARE: usize = 8;

/// CUPTI keeps a buffer until all work in it has finished, which on a busy GPU means until it is
/// full, and a killed program loses it. So the size follows the rate of launches.
fn next_size() -> usize {
    thread_local! {
        /// The last size, and when it was asked for. CUPTI fills one buffer for each thread.
        static LAST: Cell<(usize, u64)> = const { Cell::new((SMALLEST, 0)) };
    }
    let ((last, asked_ns), now_ns) = (LAST.get(), boot_ns());
    let size = size_after(last, now_ns - asked_ns);
    LAST.set((size, now_ns));
    size
}

fn size_after(last: usize, took_ns: u64) -> usize {
    let fitting = (last as u64 * FILL_NS / took_ns.max(1)) as usize;
    // Growth is slow, as a burst of launches is often followed by a long wait for them.
    fitting
        .min(last + last / 8)
        .clamp(SMALLEST, LARGEST)
        .next_multiple_of(8)
}

pub unsafe extern "C" fn on_request(buffer: *mut *mut u8, size: *mut usize, most: *mut usize) {
    let lent = guarded(|| {
        let size = next_size();
        (LENT.load(Relaxed) < MOST_LENT).then_some(())?;
        let spare = (size == LARGEST).then(|| lock(&SPARE).pop()).flatten();
        let words = spare.unwrap_or_else(|| vec![0; size / 8].into());
        LENT.fetch_add(size, Relaxed);
        Some((Box::into_raw(words).cast(), size))
    });
    // SAFETY: CUPTI passes three valid places. Null declines, and 0 records means no limit.
    unsafe {
        (*buffer, *size) = lent.flatten().unwrap_or((ptr::null_mut(), 0));
        *most = 0;
    }
}

pub unsafe extern "C" fn on_filled(
    context: *mut c_void,
    stream: u32,
    buffer: *mut u8,
    size: usize,
    used: usize,
) {
    guarded(|| {
        if let Some(tracer) = TRACER.get() {
            // SAFETY: CUPTI has written `used` bytes of records, and the buffer is ours again.
            unsafe { deliver(tracer, buffer, used) };
            count_dropped(tracer, context, stream);
        }
        if !buffer.is_null() {
            LENT.fetch_sub(size, Relaxed);
            // SAFETY: this is the box from `on_request`, and CUPTI is done with it.
            let words =
                unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(buffer.cast(), size / 8)) };
            let mut spare = lock(&SPARE);
            if size == LARGEST && spare.len() < MOST_SPARE {
                spare.push(words);
            }
        }
    });
}

/// Adds what CUPTI has dropped since it was last asked. A null context is its global queue.
pub fn count_dropped(tracer: &Tracer, context: *mut c_void, stream: u32) {
    let mut dropped = 0;
    // SAFETY: the context is null or CUPTI's own, and the pointer is to a live integer.
    if unsafe { (tracer.cupti.dropped_records)(context, stream, &mut dropped) } == SUCCESS {
        tracer.recorder.dropped(dropped as u64);
    }
}

/// The ids and scratch sizes of one buffer's kernels, by the addresses of their names. In a later
/// buffer, an address may be another name's.
#[derive(Default)]
struct Named([Option<(usize, (u32, u32))>; 32]);

impl Named {
    #[inline]
    fn get(&mut self, name: Name<'_>, look_up: impl FnOnce() -> (u32, u32)) -> (u32, u32) {
        let slot = &mut self.0[slot_of(name.address(), self.0.len())];
        match *slot {
            Some((address, known)) if address == name.address() => known,
            _ => slot.insert((name.address(), look_up())).1,
        }
    }
}

/// # Safety
/// `buffer` must hold `used` bytes of CUPTI's records.
unsafe fn deliver(tracer: &Tracer, buffer: *mut u8, used: usize) {
    let recorder = tracer.recorder;
    let offset_ns = tracer.clock.offset_ns(|| tracer.cupti.now_ns());
    let mut launches = tracer.launches.lookup();
    let is_counting = tracer.profiler.as_ref().is_some_and(Profiler::is_counting);
    let mut frames = lock(&tracer.frames);
    let (mut named, mut untimed) = (Named::default(), 0);
    let mut cursor = ptr::null();
    // SAFETY: the caller's promise; the cursor is null or the last record.
    while used > 0 && unsafe { (tracer.cupti.next_record)(buffer, used, &mut cursor) } == SUCCESS {
        // SAFETY: CUPTI has just pointed the cursor at a record.
        let Some(record) = (unsafe { Record::read(cursor) }) else {
            continue;
        };
        let is_kernel = match record.what {
            What::Kernel(name, _) if is_counting && name.text() == OWN_KERNEL => continue,
            What::Kernel(..) => true,
            What::Transfer(..) => false,
        };
        let launch = launches.find(record.correlation.into(), is_kernel);
        let timed = record.start_ns != 0 && record.start_ns <= record.end_ns;
        let Some(offset_ns) = offset_ns.filter(|_| timed) else {
            untimed += 1;
            continue;
        };
        let detail = launch.map_or(Detail::None, |launch| launch.detail);
        let activity = |name, bytes| Activity {
            name,
            device: tracer.device(record.device),
            stream: record.stream.into(),
            start_ns: record.start_ns.wrapping_add(offset_ns),
            end_ns: record.end_ns.wrapping_add(offset_ns),
            bytes,
            origin: launch.map(|launch| launch.origin).unwrap_or_default(),
        };
        match record.what {
            What::Kernel(name, mut shape) => {
                let (separator, ns) = (tracer.separator.as_ref(), record.end_ns - record.start_ns);
                let mut look_up = || {
                    let id = detail.name_kernel(recorder, separator, name.text(), ns);
                    (id, frames.of(id, name.text()))
                };
                // `--separate` must hear of each kernel, and has other names for its own.
                let (id, scratch_bytes) = match separator {
                    Some(_) => look_up(),
                    None => named.get(name, look_up),
                };
                shape.scratch_bytes = scratch_bytes;
                recorder.kernel(&activity(id, 0), &shape);
            }
            What::Transfer(direction, bytes) => {
                recorder.activity(&activity(detail.name_transfer(recorder, direction), bytes));
            }
        }
    }
    launches.finish(recorder);
    recorder.dropped(untimed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_grow_under_a_flood_and_shrink_at_once_after_it() {
        let flooded = (0..100).fold(SMALLEST, |size, _| size_after(size, 0));
        assert_eq!(flooded, LARGEST);
        assert_eq!(size_after(LARGEST, 4 * FILL_NS), LARGEST / 4);
        assert_eq!(size_after(LARGEST, u64::MAX), SMALLEST);
    }
}
