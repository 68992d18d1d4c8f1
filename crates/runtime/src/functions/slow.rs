//! The hooks when their quick paths do not apply.

use ergscope_wire::functions::verdict;

use super::sites::{Mode, Site};
use super::throttle::PROBE_PERIOD;
use super::{Call, Hook, NO_REGION, PROBED, files, hidden};
use crate::lane::Lane;
use crate::session::Session;
use crate::sys;
use crate::thread::with_lane_for_hook;

#[inline(always)]
pub(super) fn handle(hook: Hook, work: impl FnOnce(&Lane, &'static Session, Hook) -> Option<()>) {
    with_lane_for_hook(|lane, session| {
        let epoch = lane.epoch();
        let is_ready = lane.calls_are_current() || lane.refresh_calls();
        if !is_ready || work(lane, session, hook).is_none() {
            return session.count_dropped(1);
        }
        // The quick paths know nothing of calls past the limit.
        let is_ordinary = lane.calls.excess.get() == 0;
        let not_epoch = if is_ordinary { !epoch } else { 0 };
        lane.calls.not_epoch.set(not_epoch);
    });
}

fn mode_of(name: u32, session: &Session) -> Mode {
    if session.verdict(name) == verdict::HIDDEN {
        Mode::Hidden
    } else if session.process.throttle.has_taken(name) {
        Mode::Untimed
    } else {
        Mode::Timed
    }
}

impl Lane {
    /// Catches up with a new epoch. Returns false if there is no memory for the sites.
    fn refresh_calls(&self) -> bool {
        let calls = &self.calls;
        if calls.excess.get() == 0 {
            // Visits on either side of a pause or a resume go in records of their own.
            self.end_untimed();
        }
        let unloads = files::unloads();
        if calls.unloads.replace(unloads) != unloads {
            calls.sites.clear();
        }
        calls.prepare()
    }

    pub(super) fn enter_function(&self, session: &'static Session, hook: Hook) -> Option<()> {
        let calls = &self.calls;
        if calls.sites.is_crowded() {
            calls.sites.clear();
        }
        let site = calls.sites.claim(hook.site, 0)?;
        if site.mode.get() == Mode::Unknown {
            let position = hook.position();
            let is_entry = !calls.is_inlined(hook, position);
            site.reach
                .set((position - hook.stack) as u32 | u32::from(is_entry));
            site.name
                .set(files::define_function(session, hook.function));
            site.countdown.set(PROBE_PERIOD);
        }
        let (name, mode) = (site.name.get(), mode_of(site.name.get(), session));
        site.mode.set(mode);
        if mode == Mode::Hidden {
            hidden::add(hook.function);
            calls
                .sites
                .claim(hook.site, calls.innermost().tally)?
                .mode
                .set(mode);
            return Some(());
        }

        let position = self.leave_stale_calls(hook, site);
        if calls.is_full() {
            calls.excess.set(calls.excess.get() + 1);
            return self.count_untimed(session, hook, site).map(drop);
        }
        if mode == Mode::Untimed {
            let number = self.count_untimed(session, hook, site);
            let name = number.map_or(NO_REGION, |_| name);
            calls.push(hook, position, name, number.unwrap_or(0));
            self.publish_running();
            return number.map(drop);
        }
        self.end_untimed();
        if !self.enter_quickly(name) {
            self.enter(name);
        }
        calls.push(hook, position, name, 0);
        let countdown = site.countdown.get().checked_sub(1);
        site.countdown.set(countdown.unwrap_or(PROBE_PERIOD));
        if countdown.is_none() && session.process.throttle.is_on() {
            calls.at(calls.depth()).set(Call {
                function: hook.function | PROBED,
                started: session.process.now() as u32,
                ..calls.innermost()
            });
        }
        Some(())
    }

    /// Ends the calls that are not the new one's callers, and gives its position.
    fn leave_stale_calls(&self, hook: Hook, site: &Site) -> usize {
        let (calls, reach) = (&self.calls, site.reach.get() as usize);
        if calls.innermost().position >= hook.stack + reach {
            return hook.stack + reach;
        }
        // A frame that is aligned or grows has another size each time, so the site may be wrong.
        let (position, is_entry) = (hook.position(), reach & 1);
        let caller = calls.caller_of(hook, position, is_entry == 0);
        if caller < calls.depth() {
            // A signal stack may lie anywhere.
            if sys::is_on_signal_stack() {
                return calls.innermost().position;
            }
            self.unwind_to(caller);
        }
        let position = position.min(calls.innermost().position);
        let least_reach = reach.min((position - hook.stack) | is_entry);
        site.reach.set(least_reach as u32);
        position
    }

    pub(super) fn exit_function(&self, session: &'static Session, hook: Hook) -> Option<()> {
        let calls = &self.calls;
        let call = calls.innermost();
        let is_hidden = || {
            let name = files::define_function(session, hook.function);
            mode_of(name, session) == Mode::Hidden
        };
        if calls.excess.get() > 0 && hook.stack <= call.position {
            let is_counted = call.function == hook.function || !is_hidden();
            calls
                .excess
                .set(calls.excess.get() - usize::from(is_counted));
            return Some(());
        }
        if call.function == hook.function | PROBED && calls.depth() > 0 {
            let ticks = (session.process.now() as u32).wrapping_sub(call.started);
            (session.process.throttle).learn(call.name, ticks, session.process);
        } else if call.function != hook.function && is_hidden() {
            hidden::add(hook.function);
            return Some(());
        }
        // A call on another stack, as a coroutine's, may have been ended already.
        if let Some(ended) = calls.ended_by(hook) {
            self.unwind_to(ended - 1);
        }
        Some(())
    }

    /// Ends every call inside the one at `index`.
    fn unwind_to(&self, index: usize) {
        let calls = &self.calls;
        calls.excess.set(0);
        while calls.depth() > index {
            let call = calls.innermost();
            if call.tally == 0 && call.name != NO_REGION {
                self.end_untimed();
                if !self.exit_quickly(call.name) {
                    self.exit_keeping_inner(call.name);
                }
            }
            calls.pop();
        }
        self.publish_running();
    }
}
