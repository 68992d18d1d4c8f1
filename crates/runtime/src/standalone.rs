//! For the adapters of other tools: measuring without `ergscope run`, and having outputs written.
//!
//! All the work is an [`errand`] of the binary's. Unlike the rest of the recorder, these calls
//! block and use libc freely, so they are not for signal handlers.

mod adopt;
mod errand;
mod orders;
mod replace;

use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ergscope_wire::adapter::Text;
use ergscope_wire::standalone::{OWNER_VARIABLE, Owner, Scope, Window, task};

use crate::process::Process;
use crate::session::{self, Session};
use crate::{sys, thread};
pub use adopt::note_load;
use errand::{Request, note};
use orders::Hooks;
pub use replace::replace_library;

static ON_START: Hooks = Hooks::new();
static BEFORE_DELIVERY: Hooks = Hooks::new();

/// Who started the collector at `door`, if a program did.
pub fn owner_of(door: &[u8]) -> Option<Owner<'static>> {
    Owner::parse(sys::variable(OWNER_VARIABLE)?).filter(|owner| owner.door.as_bytes() == door)
}

/// Has an adapter hand over the records that it holds back, before each delivery.
pub extern "C" fn before_delivery(hook: extern "C" fn()) {
    BEFORE_DELIVERY.add(hook);
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_tool_on_start(hook: extern "C" fn()) {
    ON_START.add(hook);
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_tool_is_own(tool: Text<'_>) -> bool {
    let owner = Process::get().and_then(|process| owner_of(process.door()));
    owner.is_some_and(|owner| owner.tool.as_bytes() == tool.bytes())
}

/// `argv` is null, or the one that the calling constructor was given.
#[unsafe(no_mangle)]
unsafe extern "C" fn ergscope_tool_start(
    tool: Text<'_>,
    request: Text<'_>,
    argv: *const *const c_char,
) -> bool {
    /// The id of the process in which a thread is at it; a forked child finds its parent's.
    static STARTER: AtomicU32 = AtomicU32::new(0);
    let _errno = sys::SavedErrno::new();
    let Some(request) = Request::new(tool, request, Scope::Process, Window::ALL) else {
        return false;
    };
    while STARTER.swap(sys::pid(), Acquire) == sys::pid() {
        sys::nap();
    }
    let is_started = match Process::get() {
        Some(_) => {
            let has_launched = !argv.is_null() && ergscope_tool_is_own(tool);
            let agrees = has_launched || errand::run(task::CHECK, 0, &[request]).is_some();
            agrees && measured().is_some()
        }
        // SAFETY: by this function's contract.
        None => unsafe { start_collector(request, argv) }.is_some(),
    };
    STARTER.store(0, Release);
    is_started
}

/// # Safety
///
/// `argv` is null, or the program's.
unsafe fn start_collector(request: Request<'_>, argv: *const *const c_char) -> Option<()> {
    // SAFETY: the call only reads the auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        return note(b"a setuid or setgid program is not measured; run a copy without that bit");
    } else if crate::attach::adopts_orphans() {
        return note(
            b"process 1 of a container, or a subreaper, cannot start a collector; start the \
              program from a shell, with `docker run --init`, or under `ergscope run`",
        );
    } else if !argv.is_null() && adopt::can_start_again() {
        let variables = errand::run(task::LAUNCH, 0, &[request])?;
        // SAFETY: by this function's contract.
        unsafe { adopt::start_again(variables, argv) };
        return note(b"the program could not be started again, and is not measured");
    }
    adopt::carry_on(errand::run(task::START, 0, &[request])?);
    measured()?;
    ON_START.call();
    Some(())
}

fn measured() -> Option<&'static Session> {
    session::current().or_else(|| {
        note(
            b"the program is not measured: its collector is gone, or it cannot share memory with \
              one; raise `ulimit -f`, `-n` or `-v` if one is low",
        )
    })
}

/// A forked child is no rank, though it has one's variables.
fn own_scope(scope: Scope, process: &Process) -> Scope {
    match process.session.is_forked() {
        true => Scope::Process,
        false => scope,
    }
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_tool_deliver(
    tool: Text<'_>,
    request: Text<'_>,
    scope: Scope,
    window: Window,
) -> bool {
    let _errno = sys::SavedErrno::new();
    let deliver = || {
        let session = session::current()?;
        let scope = own_scope(scope, session.process);
        let mut request = Request::new(tool, request, scope, window)?;
        if scope == Scope::Ranks {
            request.order.number = orders::slot(tool)?.deliveries.fetch_add(1, Relaxed);
        }
        BEFORE_DELIVERY.call();
        thread::record_counts(session);
        errand::run(task::DELIVER, 0, &[request])
    };
    deliver().is_some()
}

#[unsafe(no_mangle)]
extern "C" fn ergscope_tool_at_exit(tool: Text<'_>, request: Option<&Text<'_>>, scope: Scope) {
    let _errno = sys::SavedErrno::new();
    if let Some(slot) = orders::slot(tool) {
        let scope = Process::get().map_or(scope, |process| own_scope(scope, process));
        slot.order(request.and_then(|&request| Request::new(tool, request, scope, Window::ALL)));
    }
}

/// From the recorder's destructor. Puts the last errand off until all destructors have run and
/// the status is known, and returns whether there is one.
pub fn put_off_exit(process: &Process) -> bool {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    let has_errand = process.owner == Some(sys::pid()) || orders::are_waiting();
    // SAFETY: the library is never unloaded, and `exit` runs handlers that are added meanwhile.
    has_errand && unsafe { on_exit(leave, core::ptr::null_mut()) } == 0
}

extern "C" fn leave(status: c_int, _: *mut c_void) {
    let Some(session) = session::current() else {
        return;
    };
    // The collector of another node than `ergscope run` closes when it hears of the last exit.
    let is_held = session.pool.header().holds_exit.load(Acquire) != 0;
    if !is_held {
        crate::process::leave(session);
    }
    orders::take_all(|requests| errand::run(task::EXIT, status & 0xff, requests));
    if is_held {
        crate::process::leave(session);
    }
}
