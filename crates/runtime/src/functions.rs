//! The hooks that `-finstrument-functions` calls, and their quick paths.
//!
//! A function is *timed* like any region, *untimed* once it is throttled, or *hidden* by a filter.
//! Each lane keeps a stack of the [`Call`]s under way, and finds what to do at a hook in its table
//! of [`Site`]s. Whatever is out of the ordinary goes to [`slow`].

mod files;
mod frames;
mod sites;
mod slow;
mod throttle;
mod untimed;

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_wire::functions::Tally;

use crate::lane::Lane;
use crate::process::is_unmeasured;
use crate::thread::quickly;
pub use files::{await_names, define_code};
use sites::{Mode, Site, Sites};
pub use throttle::Throttle;
use untimed::Untimed;

/// Deeper calls are counted and not timed, which leaves room for the user's regions.
const MAX_CALLS: usize = 1024;

/// [`Call::name`] of one that has no region to close.
const NO_REGION: u32 = u32::MAX;

/// Marks the address of a call that is timed for the throttle, so that no quick exit matches it.
const PROBED: usize = 1 << 63;

/// A hook's arguments, and where it was called from.
#[derive(Clone, Copy)]
struct Hook {
    function: usize,
    /// Where the function returns to. An inlined one gives that of the function around it.
    returns_to: usize,
    stack: usize,
    /// Where the hook returns to.
    site: usize,
}

/// A call under way.
#[derive(Clone, Copy)]
#[repr(C)]
struct Call {
    function: usize,
    /// Where its return address lies on the stack, or a little below.
    position: usize,
    /// The low half of [`Hook::returns_to`].
    returns_to: u32,
    name: u32,
    /// The number of its tally while it is untimed; otherwise 0.
    tally: u32,
    /// The low half of the time at which a probed call began.
    started: u32,
}

/// A lane's instrumented calls. Zeros are a valid one, whose first hook takes the slow path.
#[repr(C)]
pub struct Calls {
    /// The complement of the process's epoch when all below was last checked.
    not_epoch: Cell<u32>,
    /// The index of the innermost call. The entry at 0 stands for the thread itself.
    top: Cell<usize>,
    sites: Sites,
    untimed: Untimed,
    /// Calls under way past [`MAX_CALLS`].
    excess: Cell<usize>,
    /// The count of unloaded libraries at which the sites were made.
    unloads: Cell<u32>,
    stack: [Cell<Call>; MAX_CALLS],
}

impl Calls {
    #[inline(always)]
    fn at(&self, index: usize) -> &Cell<Call> {
        #[allow(clippy::indexing_slicing, reason = "a remainder is in range")]
        &self.stack[index % MAX_CALLS]
    }

    #[inline(always)]
    fn innermost(&self) -> Call {
        self.at(self.top.get()).get()
    }

    #[inline(always)]
    fn push(&self, hook: Hook, position: usize, name: u32, tally: u32) {
        let top = self.top.get() + 1;
        self.at(top).set(Call {
            function: hook.function,
            position: position & !1,
            returns_to: hook.returns_to as u32,
            name,
            tally,
            started: 0,
        });
        self.top.set(top);
    }

    /// Frees the table of sites.
    pub fn release(&self) {
        self.sites.unmap();
    }
}

impl Lane {
    /// False after a fork, a pause, a resume or a `dlclose`, and before the first hook.
    #[inline(always)]
    fn calls_are_current(&self) -> bool {
        self.epoch() == !self.calls.not_epoch.get()
    }

    #[inline(always)]
    fn enter_function_quickly(&self, hook: Hook) -> bool {
        let calls = &self.calls;
        if !self.calls_are_current() {
            return false;
        }
        let caller = calls.innermost();
        // SAFETY: the table is mapped before the calls first become current.
        let site = unsafe { calls.sites.slot(Site::key(hook.site, caller.tally)) };
        let position = hook.stack + site.reach.get() as usize;
        let fits = caller.position >= position && calls.top.get() < MAX_CALLS - 1;
        if site.serial.get() == calls.untimed.serial() {
            // SAFETY: a site has the open record's serial only while its tally lies in that record,
            // whose block is mapped because the calls are current.
            let tally = unsafe { &*site.tally.get() };
            let Some(more) = Tally(tally.load(Relaxed)).visited().filter(|_| fits) else {
                return false;
            };
            tally.store(more.0, Relaxed);
            let number = site.number.get().into();
            calls.push(hook, position, site.name.get(), number);
            // SAFETY: as above.
            unsafe { calls.untimed.publish_running(number) };
            return true;
        }
        match site.mode.get() {
            Mode::Timed => {
                let (name, countdown) = (site.name.get(), site.countdown.get());
                let done = fits && countdown != 0 && self.enter_quickly(name);
                if done {
                    site.countdown.set(countdown - 1);
                    calls.push(hook, position, name, 0);
                }
                done
            }
            mode => mode == Mode::Hidden,
        }
    }

    #[inline(always)]
    fn exit_function_quickly(&self, hook: Hook) -> bool {
        let calls = &self.calls;
        if !self.calls_are_current() {
            return false;
        }
        let call = calls.innermost();
        if call.function != hook.function {
            // SAFETY: the table is mapped before the calls first become current.
            return unsafe { calls.sites.hidden(hook.function) }.get() == hook.function;
        }
        if call.position < hook.stack && !hook.is_tail_call() {
            return false;
        }
        let caller = calls.top.get().wrapping_sub(1);
        if call.tally != 0 {
            // SAFETY: a call has a tally only while the record is open, and the calls are current.
            unsafe { calls.untimed.publish_running(calls.at(caller).get().tally) };
        } else if !self.exit_quickly(call.name) {
            return false;
        }
        calls.top.set(caller);
        true
    }
}

impl Hook {
    /// GCC jumps to the exit hook of a function that returns nothing, with its frame gone.
    #[inline(always)]
    fn is_tail_call(self) -> bool {
        self.site == self.returns_to
    }
}

/// Exports `$name`, which passes its arguments on with the stack pointer and its return address.
macro_rules! hook {
    ($name:ident, $quickly:ident, $slowly:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name(function: usize, returns_to: usize) {
            extern "C" fn placed(function: usize, returns_to: usize, stack: usize, site: usize) {
                let hook = Hook {
                    function,
                    returns_to,
                    stack,
                    site,
                };
                if !quickly(|lane| lane.$quickly(hook)) && !is_unmeasured() {
                    $slowly(function, returns_to, stack, site);
                }
            }
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                ".cfi_startproc", "mov rdx, rsp", "mov rcx, [rsp]", "jmp {}", ".cfi_endproc",
                sym placed,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                ".cfi_startproc", "mov x2, sp", "mov x3, x30", "b {}", ".cfi_endproc",
                sym placed,
            );
        }
    };
}

hook!(
    __cyg_profile_func_enter,
    enter_function_quickly,
    slow::enter
);
hook!(__cyg_profile_func_exit, exit_function_quickly, slow::exit);
