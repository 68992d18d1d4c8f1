//! Tells live calls from those that `longjmp` or an exception has left without their exit hooks.
//!
//! A call's position is where its return address lies. Its callers lie above it, and functions
//! inlined into it share its position.

use super::{Call, Calls, Hook, PROBED};
use crate::sys;

const PAGE_BYTES: usize = 4096;

/// A return address is not sought further up than this. Stopping early only hides stale calls.
const LARGEST_FRAME_BYTES: usize = 8 << 20;

/// A hook this near a function's start is its own: less could not hold the function, and the next
/// one up to a second hook.
const PROLOGUE_BYTES: usize = 96;

/// Arm's pointer authentication signs the upper bits of a saved return address.
const ADDRESS_BITS: usize = (1 << 48) - 1;

impl Hook {
    /// The position of the function that called the enter hook.
    pub(super) fn position(self) -> usize {
        let mut slot = self.stack;
        while slot - self.stack < LARGEST_FRAME_BYTES {
            let next = slot + size_of::<usize>();
            if next.is_multiple_of(PAGE_BYTES) && !sys::is_readable(next) {
                break;
            }
            slot = next;
            // SAFETY: the word is aligned, and its page is the stack pointer's or was just checked.
            let word = unsafe { core::ptr::with_exposed_provenance::<usize>(slot).read_volatile() };
            if (word ^ self.returns_to) & ADDRESS_BITS == 0 {
                break;
            }
        }
        slot
    }

    /// Whether `call` may lie in the same stack frame. Positions cannot tell: a frame can hold an
    /// old copy of its return address, which the search takes for the real one.
    fn shares_frame(self, call: Call) -> bool {
        call.returns_to == self.returns_to as u32
    }
}

impl Calls {
    /// The calls with their indices, the innermost first.
    fn outward(&self) -> impl Iterator<Item = (usize, Call)> {
        (1..=self.depth())
            .rev()
            .map(|index| (index, self.at(index).get()))
    }

    /// Whether the function that calls the enter hook was inlined into one that is under way.
    pub(super) fn is_inlined(&self, hook: Hook, position: usize) -> bool {
        let mut neighbours = (self.outward().map(|(_, call)| call))
            .skip_while(|&call| call.position <= position && !hook.shares_frame(call))
            .take_while(|&call| hook.shares_frame(call));
        // One pointer can call two functions in turn, and the first may not have returned.
        if hook.site.wrapping_sub(hook.function) < PROLOGUE_BYTES {
            neighbours.any(|call| (hook.function..hook.site).contains(&(call.function & !PROBED)))
        } else {
            neighbours.next().is_some()
        }
    }

    /// The index of the innermost call that is still under way at an enter hook.
    pub(super) fn caller_of(&self, hook: Hook, position: usize, is_inlined: bool) -> usize {
        let is_live =
            |call: Call| call.position > position || is_inlined && hook.shares_frame(call);
        let caller = self.outward().find(|&(_, call)| is_live(call));
        caller.map_or(0, |(index, _)| index)
    }

    /// The index of the call that an exit hook ends. Those inside it were left without theirs.
    pub(super) fn ended_by(&self, hook: Hook) -> Option<usize> {
        let mut visits =
            (self.outward()).filter(|(_, call)| call.function & !PROBED == hook.function);
        let (innermost, call) = visits.next()?;
        if call.position >= hook.stack || hook.is_tail_call() || sys::is_on_signal_stack() {
            return Some(innermost);
        }
        let live = visits.find(|(_, call)| call.position >= hook.stack);
        Some(live.map_or(innermost, |(index, _)| index))
    }
}
