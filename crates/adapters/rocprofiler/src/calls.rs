//! Turns HIP's and HSA's calls into regions, on the calling thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use ergscope_adapter_common::calls::{CALL_IDS, Work, region_name};
use ergscope_adapter_common::launches::Detail;
use ergscope_adapter_common::{Missing, NameKind, Origin, Recorder, guarded_call};
use ergscope_adapter_hip::api::memory::{Effect, Layout};
use ergscope_adapter_hip::api::transfer::Stated;
use ergscope_adapter_hip::api::{self, Arguments, hsa};

use crate::abi::{self, Event};
use crate::sdk::Sdk;
use crate::tracer::{self, Tracer};

/// A call keeps its region for its exit, under these marks, which spares a second look-up.
const IS_REGION: u64 = 1 << 32;
const IS_HIP: u64 = 1 << 33;
const HAS_WORK: u64 = 1 << 34;
const HAS_EFFECT: u64 = 1 << 35;
const RESUMES: u64 = 1 << 36;
const PAUSES: u64 = 1 << 37;

thread_local! {
    /// Who made the HIP call with work that this thread is in, and what it says of that work.
    static WORK: Cell<Option<(Origin, Detail)>> = const { Cell::new(None) };
}

struct Call {
    name: Box<str>,
    region: OnceLock<u32>,
    transfer: Option<Stated>,
    effect: Option<Effect>,
    marks: u64,
}

impl Call {
    /// Nothing if it is of no interest. HSA's allocations are, even where they are no regions.
    fn new(kind: u32, symbol: &str, with_hsa: bool) -> Option<Self> {
        let is_hip = kind == abi::HIP_CALL;
        let name = match is_hip {
            true => region_name(symbol),
            false => hsa_region_name(symbol),
        }?;
        let effect = Effect::of(name, Layout::Plain);
        let marks = [
            (IS_REGION, is_hip || with_hsa),
            (IS_HIP, is_hip),
            (HAS_WORK, Work::of(name) != Work::Nothing),
            (HAS_EFFECT, effect.is_some()),
            (RESUMES, name == "hipProfilerStart"),
            (PAUSES, name == "hipProfilerStop"),
        ];
        let marks = marks.iter().filter(|it| it.1).map(|it| it.0).sum();
        (marks != 0).then(|| Self {
            name: name.into(),
            region: OnceLock::new(),
            transfer: Stated::by(name),
            effect,
            marks,
        })
    }

    /// Named on first use, so that a run holds no unused names.
    #[inline]
    fn region(&self, recorder: Recorder) -> u32 {
        let define = || recorder.define(NameKind::GpuApi, self.name.as_bytes());
        *self.region.get_or_init(define)
    }
}

/// The calls that we hear of: for each kind, a table by the SDK's id.
pub struct Calls(Vec<(u32, Vec<Option<Call>>)>);

impl Calls {
    pub fn of(sdk: Sdk, with_hsa: bool) -> Result<Self, Missing> {
        let kinds = [abi::HIP_CALL, abi::HSA_CORE_CALL, abi::HSA_AMD_CALL];
        let table = |&kind: &u32| {
            let mut table = Vec::new();
            for (id, symbol) in sdk.operations(kind)? {
                let call = Call::new(kind, &symbol, with_hsa);
                if call.is_some() && (id as usize) < CALL_IDS {
                    table.resize_with(table.len().max(id as usize + 1), || None);
                    table[id as usize] = call;
                }
            }
            Ok((kind, table))
        };
        kinds.iter().map(table).collect::<Result<_, _>>().map(Self)
    }

    /// The ids of each kind. The SDK does not even wrap the others.
    pub fn wanted(&self) -> impl Iterator<Item = (u32, Vec<u32>)> {
        self.0.iter().map(|(kind, table)| {
            let ids = (0..).zip(table).filter(|(_, call)| call.is_some());
            (*kind, ids.map(|(id, _)| id).collect())
        })
    }

    #[inline]
    fn get(&self, kind: u32, id: u32) -> Option<&Call> {
        let (_, table) = self.0.iter().find(|(other, _)| *other == kind)?;
        table.get(id as usize)?.as_ref()
    }
}

/// Leaves out the atomic accesses that runtimes poll with, which take less than recording them.
fn hsa_region_name(symbol: &str) -> Option<&str> {
    const POLLED: [&str; 6] = [
        "hsa_signal_load_",
        "hsa_signal_silent_store_",
        "hsa_queue_load_",
        "hsa_queue_store_",
        "hsa_queue_add_",
        "hsa_queue_cas_",
    ];
    (!POLLED.iter().any(|prefix| symbol.starts_with(prefix))).then_some(symbol)
}

pub unsafe extern "C" fn on_event<const MAJOR: usize>(
    event: Event<MAJOR>,
    kept: *mut u64,
    _data: *mut c_void,
) {
    // SAFETY: the SDK lends us this word for the length of the call.
    let Some(kept) = (unsafe { kept.as_mut() }) else {
        return;
    };
    let (kind, operation) = (event.kind, event.operation);
    let call = move || tracer::running()?.services.calls.get(kind, operation);
    let has_work = move || call().is_some_and(|call| call.marks & HAS_WORK != 0);
    guarded_call(has_work, || {
        let tracer = tracer::get()?;
        if event.phase == abi::BEGIN {
            tracer.note_serial(event.serial);
            // SAFETY: the event is the SDK's.
            *kept = unsafe { begin(tracer, &event) }.unwrap_or(0);
        } else if *kept != 0 {
            // SAFETY: as above.
            unsafe { end(tracer, &event, *kept) };
        }
        Some(())
    });
}

/// Gives the marks and the region to keep, or nothing if the call is left out.
///
/// # Safety
/// `event` must be the SDK's, of a call that is in progress.
#[inline]
unsafe fn begin<const MAJOR: usize>(tracer: &Tracer, event: &Event<MAJOR>) -> Option<u64> {
    let call = tracer.services.calls.get(event.kind, event.operation)?;
    let (recorder, mut marks) = (tracer.recorder, call.marks);
    // SAFETY: the caller's promise.
    let arguments = || unsafe { arguments(tracer, event) };
    if marks & IS_HIP != 0 {
        api::enter_call().then_some(())?;
    } else if hsa::is_asking() {
        return None;
    } else if api::is_in_call() {
        // What HIP allocates is counted once, as the program asked for it.
        marks &= !HAS_EFFECT;
    }
    if marks & HAS_WORK != 0 {
        if !tracer.handover.admit() {
            api::leave_call();
            return None;
        }
        let detail = call.transfer.and_then(|it| Some(it.read(arguments()?)));
        WORK.set(Some((recorder.origin(), detail.unwrap_or(Detail::None))));
    }
    if let Some(effect) = call.effect
        && let Some(arguments) = arguments()
    {
        effect.before(recorder, arguments);
    }
    if marks & IS_REGION != 0 {
        let region = call.region(recorder);
        recorder.enter(region);
        marks |= u64::from(region);
    }
    Some(marks)
}

/// # Safety
/// As for [`begin`].
#[inline]
unsafe fn end<const MAJOR: usize>(tracer: &Tracer, event: &Event<MAJOR>, marks: u64) {
    let recorder = tracer.recorder;
    if marks & IS_REGION != 0 {
        // Only now is text that the call returns there to be read.
        if let Some(printer) = tracer.services.printer {
            // SAFETY: the caller's promise.
            recorder.arguments(&unsafe { printer.show(*event) });
        }
        recorder.exit(marks as u32);
    }
    if marks & HAS_EFFECT != 0
        && let Some(call) = tracer.services.calls.get(event.kind, event.operation)
        // SAFETY: the caller's promise.
        && let Some((effect, arguments)) = call.effect.zip(unsafe { arguments(tracer, event) })
    {
        effect.after(recorder, &call.name, arguments);
    }
    if marks & HAS_WORK != 0 {
        WORK.set(None);
        tracer.handover.release();
    }
    if marks & IS_HIP != 0 {
        api::leave_call();
    }
    if marks & (RESUMES | PAUSES) != 0 {
        recorder.switch(marks & RESUMES != 0);
    }
}

/// # Safety
/// As for [`begin`].
#[inline]
unsafe fn arguments<const MAJOR: usize>(
    tracer: &Tracer,
    event: &Event<MAJOR>,
) -> Option<Arguments> {
    // SAFETY: a call's payload holds its arguments.
    let Some(call) = (unsafe { abi::whole::<abi::Call>(event.payload) }) else {
        tracer.warn_of_short_record();
        return None;
    };
    // SAFETY: as above.
    Some(unsafe { Arguments::at((&raw const (*call).arguments).cast()) })
}

/// Who asks for the work that this thread is submitting.
pub fn origin(recorder: Recorder) -> Origin {
    WORK.get().map_or_else(|| recorder.origin(), |work| work.0)
}

/// Likewise, with what its call says about the work.
///
/// HIP may split a transfer. The first piece gets all the bytes, so that they count once.
#[inline]
pub fn submitter(recorder: Recorder) -> (Origin, Detail) {
    let work = WORK.get();
    if let Some((origin, Detail::Transfer(direction, _))) = work {
        WORK.set(Some((origin, Detail::Transfer(direction, 0))));
    }
    work.unwrap_or_else(|| (recorder.origin(), Detail::None))
}
