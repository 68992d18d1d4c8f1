//! The hooks that `-finstrument-functions` calls, and their quick paths.
//!
//! A function is *timed* like any region, *untimed* once it is throttled, or *hidden* by a filter.
//! Each lane keeps a stack of the [`Call`]s under way, and finds what to do at a hook in its table
//! of [`Site`]s. Whatever is out of the ordinary goes to [`slow`].

mod files;
mod frames;
mod hidden;
mod sites;
mod slow;
mod throttle;
mod untimed;

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_wire::functions::Tally;

use crate::hint::{cold, rarely};
use crate::lane::Lane;
use crate::process::is_unmeasured;
use crate::thread::{own_lane, quickly, quickly_on};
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
    /// The innermost call in `stack`, whose first entry stands for the thread itself. Null until
    /// [`Calls::prepare`].
    top: Cell<*const Cell<Call>>,
    sites: Sites,
    untimed: Untimed,
    /// Calls under way past [`MAX_CALLS`].
    excess: Cell<usize>,
    /// The count of unloaded libraries at which the sites were made.
    unloads: Cell<u32>,
    stack: [Cell<Call>; MAX_CALLS],
}

impl Calls {
    fn at(&self, index: usize) -> &Cell<Call> {
        #[allow(clippy::indexing_slicing, reason = "a remainder is in range")]
        &self.stack[index % MAX_CALLS]
    }

    /// Must come before any other use. Returns false if there is no memory for the sites.
    fn prepare(&self) -> bool {
        if self.top.get().is_null() {
            self.top.set(self.stack.as_ptr());
            self.at(0).set(Call {
                function: PROBED,
                position: usize::MAX,
                name: NO_REGION,
                ..self.at(0).get()
            });
            self.untimed.prepare();
        }
        self.sites.map()
    }

    /// The index of the innermost call.
    fn depth(&self) -> usize {
        (self.top.get().addr() - self.stack.as_ptr().addr()) / size_of::<Call>()
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        core::ptr::eq(self.top.get(), self.at(MAX_CALLS - 1))
    }

    #[inline(always)]
    fn innermost(&self) -> Call {
        // SAFETY: once prepared it points into `stack`: nothing is pushed on a full one, and no
        // hook matches the first entry.
        unsafe { (*self.top.get()).get() }
    }

    /// A new call's position, if it plainly lies in the innermost.
    #[inline(always)]
    fn position_of(&self, hook: Hook, site: &Site) -> Option<usize> {
        let position = hook.stack + site.reach.get() as usize;
        (!rarely(self.innermost().position < position)).then_some(position)
    }

    /// The stack must not be full.
    #[inline(always)]
    fn push(&self, hook: Hook, position: usize, name: u32, tally: u32) {
        let top = self.top.get().wrapping_add(1);
        let call = Call {
            function: hook.function,
            position: position & !1,
            returns_to: hook.returns_to as u32,
            name,
            tally,
            started: 0,
        };
        // SAFETY: there is room, as each caller has checked.
        unsafe { (*top).set(call) };
        self.top.set(top);
    }

    #[inline(always)]
    fn pop(&self) {
        self.top.set(self.top.get().wrapping_sub(1));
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

    /// For a lane with an open record. Unless it `searches`, it gives up on a displaced site.
    #[inline(always)]
    fn enter_untimed_quickly(&self, hook: Hook, searches: bool) -> bool {
        let calls = &self.calls;
        if rarely(!self.calls_are_current()) || rarely(calls.is_full()) {
            return false;
        }
        let caller = calls.innermost().tally;
        // SAFETY: the table is mapped before the calls first become current.
        let site = unsafe {
            match searches {
                true => Some(calls.sites.slot(hook.site, caller)),
                false => calls.sites.at_home(hook.site, caller),
            }
        };
        let Some(site) = site else {
            cold();
            return false;
        };
        if rarely(site.serial.get() != calls.untimed.serial()) {
            return site.mode.get() == Mode::Hidden;
        }
        // SAFETY: a site has the open record's serial only while its tally lies in that record,
        // whose block is mapped because the calls are current.
        let tally = unsafe { &*site.tally.get() };
        if rarely(Tally(tally.load(Relaxed)).is_full()) {
            return false;
        }
        let Some(position) = calls.position_of(hook, site) else {
            return false;
        };
        let number = site.number.get().into();
        calls.push(hook, position, site.name.get(), number);
        // Reading it again spares a register, which would have to be saved.
        tally.store(Tally(tally.load(Relaxed)).visited().0, Relaxed);
        // SAFETY: as above.
        unsafe { calls.untimed.publish_running(number) };
        true
    }

    #[inline(always)]
    fn enter_timed_quickly(&self, hook: Hook) -> bool {
        if !self.calls_are_current() || self.calls.is_full() {
            return false;
        }
        // SAFETY: the table is mapped before the calls first become current.
        let site = unsafe { self.calls.sites.slot(hook.site, 0) };
        let (Mode::Timed, Some(position), Some(countdown)) = (
            site.mode.get(),
            self.calls.position_of(hook, site),
            site.countdown.get().checked_sub(1),
        ) else {
            return site.mode.get() == Mode::Hidden;
        };
        let done = self.enter_quickly(site.name.get());
        if done {
            site.countdown.set(countdown);
            self.calls.push(hook, position, site.name.get(), 0);
        }
        done
    }

    #[inline(always)]
    fn exit_function_quickly(&self, hook: Hook) -> bool {
        let calls = &self.calls;
        if rarely(!self.calls_are_current()) {
            return false;
        }
        let call = calls.innermost();
        if rarely(call.function != hook.function) {
            return false;
        }
        // Both kinds of exit are common, so this takes no jump for either.
        if rarely((call.position | usize::from(hook.is_tail_call()) << 63) < hook.stack) {
            return false;
        }
        if !rarely(call.tally == 0) {
            calls.pop();
            // SAFETY: a call has a tally only while the record is open, and the calls are current.
            unsafe { calls.untimed.publish_running(calls.innermost().tally) };
            return true;
        }
        let done = self.exit_quickly(call.name);
        if done {
            calls.pop();
        }
        done
    }
}

impl Hook {
    #[inline(always)]
    fn go_to(self, step: extern "C" fn(usize, usize, usize, usize)) {
        step(self.function, self.returns_to, self.stack, self.site);
    }

    /// GCC jumps to the exit hook of a function that returns nothing, with its frame gone.
    #[inline(always)]
    fn is_tail_call(self) -> bool {
        self.site == self.returns_to
    }
}

/// Defines a step of a hook, which takes its [`Hook`] in registers and so can be jumped to.
macro_rules! step {
    ($name:ident, $work:expr) => {
        #[inline(never)]
        extern "C" fn $name(function: usize, returns_to: usize, stack: usize, site: usize) {
            let work: fn(Hook) = $work;
            work(Hook {
                function,
                returns_to,
                stack,
                site,
            })
        }
    };
}

// Apart, each of these saves fewer registers: the first and `exit` none.
step!(enter, |hook| match own_lane() {
    Some(lane) if !rarely(!lane.calls.untimed.is_open()) => {
        if !quickly_on(lane, |lane| lane.enter_untimed_quickly(hook, false)) {
            cold();
            hook.go_to(enter_displaced);
        }
    }
    None if rarely(is_unmeasured()) => {}
    _ if hidden::has(hook.function) => {}
    _ => hook.go_to(enter_timed),
});
step!(enter_displaced, |hook| {
    let enter =
        |lane: &Lane| lane.calls.untimed.is_open() && lane.enter_untimed_quickly(hook, true);
    if !quickly(enter) {
        hook.go_to(enter_slowly);
    }
});
step!(enter_timed, |hook| {
    if !quickly(|lane| lane.enter_timed_quickly(hook)) {
        hook.go_to(enter_slowly);
    }
});
step!(enter_slowly, |hook| slow::handle(
    hook,
    Lane::enter_function
));
step!(exit, |hook| {
    let is_done = match own_lane() {
        Some(lane) => {
            quickly_on(lane, |lane| lane.exit_function_quickly(hook)) || hidden::has(hook.function)
        }
        None => is_unmeasured(),
    };
    if !is_done {
        hook.go_to(exit_slowly);
    }
});
step!(exit_slowly, |hook| slow::handle(hook, Lane::exit_function));

/// Exports `$name`, which passes its arguments on with the stack pointer and its return address.
macro_rules! hook {
    ($name:ident, $step:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name(function: usize, returns_to: usize) {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                ".cfi_startproc", "mov rdx, rsp", "mov rcx, [rsp]", "jmp {}", ".cfi_endproc",
                sym $step,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                ".cfi_startproc", "mov x2, sp", "mov x3, x30", "b {}", ".cfi_endproc",
                sym $step,
            );
        }
    };
}

hook!(__cyg_profile_func_enter, enter);
hook!(__cyg_profile_func_exit, exit);
