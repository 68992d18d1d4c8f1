//! Turns HIP's calls into regions, on the calling thread.

use std::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_common::calls::{Call, Work};
use ergscope_adapter_common::launches::{Detail, Launch};
use ergscope_adapter_common::separate::own_work;
use ergscope_adapter_common::{Origin, boot_ns, gpu_orders, guarded, library};

use crate::abi::CallData;
use crate::api::memory::{self, Layout};
use crate::api::transfer::Stated;
use crate::api::{self, Arguments};
use crate::grid::Grid;
use crate::separate::{self, Effect};
use crate::signature::Signature;
use crate::tracer::{TRACER, Tracer};

/// What follows from a call's name.
pub struct Traits {
    transfer: Option<Stated>,
    grid: Option<Grid>,
    memory: Option<memory::Effect>,
    signature: Option<Signature>,
    effect: Effect,
}

impl Traits {
    fn need_arguments(&self) -> bool {
        let is_read = self.transfer.is_some() || self.grid.is_some() || self.memory.is_some();
        is_read || self.signature.is_some() || self.effect != Effect::Nothing
    }

    /// What the call's work will need.
    fn read(&self, arguments: Arguments) -> Detail {
        let transfer = self.transfer.map(|stated| stated.read(arguments));
        let grid = || self.grid?.read(arguments);
        transfer.or_else(grid).unwrap_or(Detail::None)
    }
}

fn describe(tracer: &Tracer, operation: u32) -> Option<&Call<Traits>> {
    let symbol = || {
        // SAFETY: HIP gives static text for any id.
        unsafe { library::text((tracer.api_name)(operation)) }?
            .to_str()
            .ok()
    };
    tracer.calls.get(operation, symbol, |name| Traits {
        // HIP splits a memset into commands, and each has its own size.
        transfer: Stated::by(name).filter(|stated| !stated.is_memset()),
        grid: Grid::of(name),
        memory: memory::Effect::of(name, Layout::WithResults),
        signature: Signature::of(name).filter(|_| gpu_orders().arguments),
        effect: match tracer.separator {
            Some(_) => Effect::of(name),
            None => Effect::Nothing,
        },
    })
}

/// # Safety
/// `data` must be what HIP passed for this call.
pub unsafe fn begin(tracer: &'static Tracer, operation: u32, data: *mut CallData) -> Option<()> {
    if !api::enter_call() {
        return None;
    }
    let Some(call) = tracer
        .is_known()
        .then(|| describe(tracer, operation))
        .flatten()
    else {
        api::leave_call();
        return None;
    };
    let id = match call.work {
        Work::Nothing => 0,
        _ => tracer.last_correlation.fetch_add(1, Relaxed) + 1,
    };
    let own = tracer.separator.as_ref().and_then(|_| own_work());
    let needs_arguments = call.extra.need_arguments();
    // SAFETY: the version is one with this layout, and these fields are ours to write.
    unsafe {
        (*data).correlation = id;
        (*data).enter = (needs_arguments && own.is_none()).then_some(on_arguments);
        (*data).exit = Some(if own.is_some() {
            on_own_return
        } else {
            on_return
        });
    }
    if let Some(detail) = own {
        if call.work != Work::Nothing {
            tracer.launches.push(id, Launch::own(call.work, detail));
        }
        return Some(());
    }
    tracer.separator.as_ref().inspect(|it| it.call_begins());
    if !needs_arguments {
        enter(tracer, call, id, || Detail::None);
    }
    Some(())
}

/// `detail` runs inside the call's region.
fn enter(tracer: &Tracer, call: &Call<Traits>, id: u64, detail: impl FnOnce() -> Detail) {
    let origin = (call.work != Work::Nothing).then(|| tracer.recorder.origin());
    tracer.recorder.enter(call.region(tracer.recorder));
    let detail = detail();
    let Some(origin) = origin else { return };
    // The time for which `--separate` held the call is no time in the queue.
    let time_ns = match detail {
        Detail::Shape(_) => boot_ns(),
        _ => origin.time_ns,
    };
    let launch = Launch {
        origin: Origin { time_ns, ..origin },
        work: call.work,
        detail,
    };
    tracer.launches.push(id, launch);
    if call.work == Work::OneKernel {
        tracer.stragglers.launched(id);
    }
}

/// Runs right after [`begin`], for the calls whose arguments matter.
unsafe extern "C" fn on_arguments(operation: u32, data: *mut CallData) {
    guarded(|| {
        let tracer = TRACER.get()?;
        let call = describe(tracer, operation)?;
        // SAFETY: `begin` wrote the id, and HIP has filled in this call's arguments.
        let (id, arguments) = unsafe { ((*data).correlation, CallData::arguments(data)) };
        if let Some(effect) = call.extra.memory {
            effect.before(tracer.recorder, arguments);
        }
        enter(tracer, call, id, || {
            if let Some(signature) = call.extra.signature {
                tracer.recorder.arguments(&signature.show(arguments));
            }
            let separator = tracer.separator.as_ref();
            let separator = separator.filter(|_| call.extra.effect != Effect::Nothing);
            let shape = separator.and_then(|separator| {
                // Asked on return, it would overwrite the program's last error.
                let device = separator.gpu.device();
                // SAFETY: the field is ours to write.
                unsafe { (*data).device = device as u64 };
                separate::before(separator, call.extra.effect, arguments, device)
            });
            shape.map_or_else(|| call.extra.read(arguments), Detail::Shape)
        });
        Some(())
    });
}

unsafe extern "C" fn on_return(operation: u32, data: *mut CallData) {
    guarded(|| {
        let tracer = TRACER.get()?;
        let call = describe(tracer, operation)?;
        if let Some(separator) = &tracer.separator
            && call.extra.effect != Effect::Nothing
        {
            // SAFETY: `on_arguments` ran, and HIP keeps the data until the call returns.
            let (arguments, device) = unsafe { (CallData::arguments(data), (*data).device) };
            separate::after(separator, call.extra.effect, arguments, device as usize);
        }
        tracer.recorder.exit(call.region(tracer.recorder));
        if let Some(effect) = call.extra.memory {
            // SAFETY: as above.
            let arguments = unsafe { CallData::arguments(data) };
            effect.after(tracer.recorder, call.name, arguments);
        }
        if let Some(measuring) = call.measuring {
            tracer.recorder.switch(measuring);
        }
        tracer.separator.as_ref().inspect(|it| it.call_ends());
        api::leave_call();
        Some(())
    });
}

unsafe extern "C" fn on_own_return(_operation: u32, _data: *mut CallData) {
    api::leave_call();
}
