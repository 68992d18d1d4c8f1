//! Turns CUDA's calls into regions, on the calling thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use ergscope_adapter_common::calls::{self, CALL_IDS, Call, Work, region_name};
use ergscope_adapter_common::launches::{Detail, Launch};
use ergscope_adapter_common::separate::{Separator, own_work};
use ergscope_adapter_common::{Origin, boot_ns, guarded_call, library, lock};

use crate::arguments::Layout;
use crate::functions::{
    CONTEXT_BEGINS, CONTEXT_ENDS, CallData, DOMAIN_DRIVER, DOMAIN_RESOURCE, DOMAIN_RUNTIME,
    MODULE_LOADED, MODULE_UNLOADS, ResourceData,
};
use crate::memory::{self, Change};
use crate::profile::{Profiler, Role, is_own_thread};
use crate::separate::{self, Cuda, Effect};
use crate::tracer::{TRACER, Tracer};

/// The call that a thread is in. The driver calls that it makes in turn are no regions.
#[derive(Clone, Copy)]
struct Open {
    call: (u32, u32),
    correlation: u32,
    /// Whether the launch is noted, so that the driver's calls for it need not be.
    has_work: bool,
    origin: Option<Origin>,
}

thread_local! {
    static OPEN: Cell<Option<Open>> = const { Cell::new(None) };
}

/// What follows from a call's name.
#[derive(Clone, Copy)]
pub struct Traits {
    is_region: bool,
    effect: Effect,
    role: Role,
    change: Option<Change>,
    /// Whether device memory may change inside it.
    may_allocate: bool,
    layout: Option<Layout>,
    /// Whether it discards a context, and with it the times of its unreported work.
    ends_context: bool,
    /// Whether that is the context of the runtime.
    is_reset: bool,
}

impl Traits {
    fn of(name: &str) -> Self {
        Self {
            is_region: is_region(name),
            effect: Effect::of(name),
            role: Role::of(name, ends_context(name)),
            change: Change::of(name),
            may_allocate: Change::of(name).is_some()
                || name.starts_with("cudaMalloc")
                || name.starts_with("cudaFree")
                || ends_context(name),
            layout: Layout::of(name),
            ends_context: ends_context(name),
            is_reset: ends_context(name) && name != "cuCtxDestroy",
        }
    }
}

fn ends_context(name: &str) -> bool {
    matches!(
        name,
        "cudaDeviceReset" | "cudaThreadExit" | "cuCtxDestroy" | "cuDevicePrimaryCtxReset"
    )
}

/// The domains and ids to subscribe to. `--separate` must hear of every call, to hold it.
pub fn wanted(tracer: &Tracer) -> impl Iterator<Item = (u32, u32)> {
    let (separates, profiles) = (tracer.separator.is_some(), tracer.profiler.is_some());
    let all = [DOMAIN_RUNTIME, DOMAIN_DRIVER]
        .into_iter()
        .flat_map(|domain| (1..CALL_IDS as u32).map(move |id| (domain, id)));
    let calls = all.filter(move |&(domain, id)| {
        let name = tracer.cupti.call_symbol(domain, id).and_then(region_name);
        name.is_some_and(|name| {
            let has_role = || Role::of(name, false) != Role::Nothing;
            separates || is_region(name) || profiles && has_role()
        })
    });
    let resources = [CONTEXT_BEGINS, CONTEXT_ENDS, MODULE_LOADED, MODULE_UNLOADS];
    calls.chain(resources.map(|id| (DOMAIN_RESOURCE, id)))
}

/// The runtime's calls are regions, and those of the driver through which libraries such as
/// cuBLAS and Triton launch, copy, allocate and wait.
fn is_region(name: &str) -> bool {
    const MEMORY: [&str; 3] = ["cuMemAlloc", "cuMemHostAlloc", "cuMemFree"];
    name.starts_with("cuda")
        || Work::of(name) != Work::Nothing
        || name.ends_with("Synchronize")
        || name.starts_with("cuProfilerSt")
        || MEMORY.iter().any(|prefix| name.starts_with(prefix))
        || Change::of(name).is_some()
        || ends_context(name)
}

pub unsafe extern "C" fn on_call(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let is_call = matches!(domain, DOMAIN_RUNTIME | DOMAIN_DRIVER);
    // SAFETY: in these domains CUPTI passes this structure, and the name is static text.
    let symbol = move || unsafe { library::text(data.cast::<CallData>().as_ref()?.function_name) };
    let has_work = move || is_call && symbol().is_some_and(calls::has_work);
    guarded_call(has_work, || {
        let tracer = TRACER.get()?;
        if !is_call {
            // SAFETY: in this domain CUPTI passes this structure.
            return (domain == DOMAIN_RESOURCE)
                .then(|| unsafe { on_resource(tracer, id, data) })?;
        }
        // SAFETY: in these domains CUPTI passes this structure.
        let data = unsafe { data.cast::<CallData>().as_ref() }?;
        let (id, call) = ((domain, id), describe(tracer, (domain, id), data)?);
        match (&tracer.separator, &tracer.profiler, data.site) {
            (Some(separator), ..) => separating(tracer, separator, id, call, data),
            (_, Some(profiler), _) => profiling(tracer, profiler, id, call, data),
            (.., 0) => enter(tracer, id, call, data),
            _ => leave(tracer, id, call, data),
        }
    });
}

/// # Safety
/// `data` must be what CUPTI passes for the resource callback `id`.
#[cold]
unsafe fn on_resource(tracer: &Tracer, id: u32, data: *const c_void) -> Option<()> {
    // SAFETY: the caller's promise.
    let data = unsafe { data.cast::<ResourceData>().as_ref() }?;
    match id {
        CONTEXT_BEGINS => {
            tracer.contexts.fetch_add(1, SeqCst);
            tracer.hear_runtime(true);
        }
        CONTEXT_ENDS => {
            tracer.contexts.fetch_sub(1, SeqCst);
            memory::context_ends(tracer, data.context, caller(tracer));
        }
        // SAFETY: as above.
        MODULE_LOADED => _ = lock(&tracer.frames).add(unsafe { data.code() }?),
        _ => {}
    }
    // SAFETY: as above.
    unsafe {
        match (&tracer.separator, &tracer.profiler) {
            (Some(separator), _) => separate::on_resource(separator, id, data),
            (_, profiler) => profiler.as_ref()?.on_resource(tracer, id, data),
        }
    }
}

/// Where the program made the call that this thread is in.
fn caller(tracer: &Tracer) -> Origin {
    let origin = OPEN.get().and_then(|open| open.origin);
    origin.unwrap_or_else(|| tracer.recorder.origin())
}

#[inline]
fn describe<'a>(
    tracer: &'a Tracer,
    (domain, id): (u32, u32),
    data: &CallData,
) -> Option<&'a Call<Traits>> {
    // SAFETY: the name is static text.
    let symbol = || unsafe { library::text(data.function_name) }?.to_str().ok();
    tracer.calls[usize::from(domain == DOMAIN_RUNTIME)].get(id, symbol, Traits::of)
}

#[inline(never)]
fn separating(
    tracer: &'static Tracer,
    separator: &'static Separator<Cuda>,
    id: (u32, u32),
    call: &Call<Traits>,
    data: &CallData,
) -> Option<()> {
    match (own_work(), data.site) {
        (Some(detail), 0) if call.work != Work::Nothing => {
            let launch = Launch::own(call.work, detail);
            tracer.launches.push(data.correlation.into(), launch);
        }
        (Some(_), _) => {}
        (None, 0) => {
            separator.call_begins();
            enter(tracer, id, call, data);
            // SAFETY: the effect is this call's.
            let shape = unsafe { separate::before(separator, call.extra.effect, data) }?;
            note_held(
                tracer,
                call,
                data,
                OPEN.get()?.origin?,
                Detail::Shape(shape),
            );
        }
        (None, _) => {
            // SAFETY: as above.
            unsafe { separate::after(separator, call.extra.effect, data) };
            leave(tracer, id, call, data);
            separator.call_ends();
        }
    }
    Some(())
}

#[inline(never)]
fn profiling(
    tracer: &'static Tracer,
    profiler: &'static Profiler,
    id: (u32, u32),
    call: &Call<Traits>,
    data: &CallData,
) -> Option<()> {
    (!is_own_thread()).then_some(())?;
    let role = (id.1, call.extra.role);
    if data.site != 0 {
        if role.1 != Role::Nothing {
            profiler.after(tracer, role, data.status().unwrap_or(0));
        }
        return leave(tracer, id, call, data);
    }
    enter(tracer, id, call, data);
    (role.1 != Role::Nothing).then_some(())?;
    let origin = caller(tracer);
    // SAFETY: the role is this call's.
    if unsafe { profiler.before(tracer, role, data, origin) } {
        note_held(tracer, call, data, origin, Detail::None);
    }
    Some(())
}

/// Replaces what `enter` noted: the time for which we held a launch is no time in the queue.
fn note_held(tracer: &Tracer, call: &Call<Traits>, data: &CallData, at: Origin, detail: Detail) {
    let time_ns = boot_ns();
    let launch = Launch {
        origin: Origin { time_ns, ..at },
        work: call.work,
        detail,
    };
    tracer.launches.push(data.correlation.into(), launch);
}

#[inline]
fn enter(tracer: &Tracer, id: (u32, u32), call: &Call<Traits>, data: &CallData) -> Option<()> {
    let (recorder, outer, has_work) = (tracer.recorder, OPEN.get(), call.work != Work::Nothing);
    let is_noted = outer.is_some_and(|it| it.has_work && it.correlation == data.correlation);
    (call.extra.is_region && !is_noted).then_some(())?;
    let origin = (has_work || call.extra.may_allocate).then(|| {
        tracer.devices();
        caller(tracer)
    });
    if let Some(origin) = origin.filter(|_| has_work) {
        let launch = Launch {
            origin,
            work: call.work,
            detail: Detail::None,
        };
        tracer.launches.push(data.correlation.into(), launch);
    }
    note_memory(tracer, call, data);
    if outer.is_some() {
        return None;
    }
    // Counted first, so that whoever yields either sees this call or is seen by it.
    tracer.open_calls.fetch_add(1, SeqCst);
    if tracer.yielded.load(SeqCst) {
        tracer.open_calls.fetch_sub(1, SeqCst);
        return None;
    }
    if call.extra.ends_context {
        tracer.cupti.flush_finished();
    }
    OPEN.set(Some(Open {
        call: id,
        correlation: data.correlation,
        has_work,
        origin,
    }));
    recorder.enter(call.region(recorder));
    if tracer.spells_arguments {
        // SAFETY: the layout is this call's.
        recorder.arguments(&unsafe { call.extra.layout?.spell(data.parameters) }?);
    }
    Some(())
}

#[inline]
fn note_memory(tracer: &Tracer, call: &Call<Traits>, data: &CallData) {
    if let Some(change) = call.extra.change {
        // SAFETY: the change is this call's.
        unsafe { memory::note(tracer, change, data, caller(tracer)) };
    }
}

#[inline]
fn leave(tracer: &Tracer, id: (u32, u32), call: &Call<Traits>, data: &CallData) -> Option<()> {
    note_memory(tracer, call, data);
    // The call that loaded us returns without having entered.
    OPEN.get()
        .filter(|open| open.call == id && open.correlation == data.correlation)?;
    let recorder = tracer.recorder;
    recorder.exit(call.region(recorder));
    if let Some(measuring) = call.measuring {
        recorder.switch(measuring);
    }
    // Destructors that run after our exit handler can still use the GPU.
    if tracer.exiting.load(Relaxed) {
        tracer.cupti.flush_finished();
    }
    // While the runtime's context lives, no new one would tell us to listen again.
    if call.extra.ends_context && (call.extra.is_reset || tracer.contexts.load(SeqCst) == 0) {
        tracer.hear_runtime(false);
    }
    OPEN.set(None);
    tracer.open_calls.fetch_sub(1, SeqCst);
    Some(())
}
