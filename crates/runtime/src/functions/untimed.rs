//! Counts the visits of throttled functions, in a record that stays open in the lane's block.
//!
//! The record lies past the block's committed words, and the block's header points to it, so a
//! killed program loses no visit. Any other record closes it first. The header also shows which
//! tally's function is running, and the collector samples that for their time.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use ergscope_wire::block::{Block, commit_tallies};
use ergscope_wire::functions::{MAX_TALLIES, Tally};

use super::sites::{Mode, Site};
use super::{Call, Hook, NO_REGION};
use crate::lane::Lane;
use crate::session::Session;

/// A record is not opened with less room than this.
const LEAST_TALLIES: usize = 64;

/// The record's first word, and the time at which it was closed.
const HEAD_WORDS: usize = 2;

/// A lane's open record.
#[repr(C)]
pub struct Untimed {
    /// Changes whenever a record is closed. It is never 0 once the calls are current.
    serial: Cell<u32>,
    tallies: Cell<u32>,
    running: Cell<*const AtomicU32>,
    /// The record, and all the room after it.
    words: Cell<Option<&'static [AtomicU64]>>,
}

impl Untimed {
    pub fn prepare(&self) {
        self.serial.set(1);
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.words.get().is_some()
    }

    #[inline(always)]
    pub fn serial(&self) -> u32 {
        self.serial.get()
    }

    /// # Safety
    ///
    /// A record must be open, in a block of this process.
    #[inline(always)]
    pub unsafe fn publish_running(&self, tally: u32) {
        // SAFETY: by the caller's promise, it points into that block's header.
        unsafe { (*self.running.get()).store(tally, Relaxed) };
    }

    /// Adds a tally, unless no record is open or it is full.
    fn add(&self, tally: Tally) -> Option<(&'static AtomicU64, u16)> {
        let (words, known) = (self.words.get()?, self.tallies.get() as usize);
        let word = words
            .get(HEAD_WORDS + known)
            .filter(|_| known < MAX_TALLIES)?;
        word.store(tally.0, Relaxed);
        self.tallies.set(known as u32 + 1);
        commit_tallies(words.first()?, self.tallies.get());
        Some((word, known as u16 + 1))
    }
}

impl Lane {
    /// Counts a visit under the innermost call, and gives its tally's number. `None` if it is lost.
    pub(super) fn count_untimed(
        &self,
        session: &'static Session,
        hook: Hook,
        site: &Site,
    ) -> Option<u32> {
        self.count_in_open_record(hook, site).or_else(|| {
            self.end_untimed();
            self.open_untimed(self.begin_open_record(session, HEAD_WORDS + LEAST_TALLIES)?)?;
            self.count_in_open_record(hook, site)
        })
    }

    fn count_in_open_record(&self, hook: Hook, site: &Site) -> Option<u32> {
        let (untimed, caller) = (&self.calls.untimed, self.calls.innermost().tally);
        untimed.words.get()?;
        let place = self.calls.sites.claim(hook.site, caller)?;
        if place.serial.get() != untimed.serial() {
            let (tally, number) = untimed.add(Tally::new(site.name.get(), caller as u16))?;
            place.tally.set(tally);
            place.number.set(number);
            place.name.set(site.name.get());
            place.serial.set(untimed.serial());
        }
        place.reach.set(site.reach.get());
        if caller != 0 {
            place.mode.set(Mode::Untimed);
        }
        let number = place.number.get();
        let tally = untimed
            .words
            .get()?
            .get(HEAD_WORDS - 1 + usize::from(number))?;
        let known = Some(Tally(tally.load(Relaxed))).filter(|it| !it.is_full())?;
        tally.store(known.visited().0, Relaxed);
        Some(number.into())
    }

    fn open_untimed(&self, (block, start): (Block<'static>, usize)) -> Option<()> {
        let (untimed, words) = (&self.calls.untimed, block.words.get(start..)?);
        block.open_record(start)?;
        untimed.tallies.set(0);
        untimed.running.set(&block.header.running_tally);
        untimed.words.set(Some(words));
        Some(())
    }

    pub(super) fn publish_running(&self) {
        if self.calls.untimed.is_open() {
            // SAFETY: the record is open, and a forked child forgets it on joining.
            unsafe { (self.calls.untimed).publish_running(self.calls.innermost().tally) };
        }
    }

    /// Closes the open record, if there is one. Its calls that are under way go on as timed ones.
    #[inline]
    pub fn end_untimed(&self) {
        if let (Some(words), Some(session)) = (self.calls.untimed.words.get(), self.session.get()) {
            self.close_untimed(words, session);
        }
    }

    #[inline(never)]
    fn close_untimed(&self, words: &[AtomicU64], session: &'static Session) {
        let (untimed, now) = (&self.calls.untimed, session.process.now());
        // SAFETY: the record is open, and a forked child forgets it on joining.
        unsafe { untimed.publish_running(0) };
        words.get(1).inspect(|end| end.store(now, Relaxed));
        self.commit_open_record(session, HEAD_WORDS + untimed.tallies.get() as usize);
        self.forget_untimed(|name| {
            self.reopen(name);
            name
        });
        self.restate_stack(session, now);
    }

    /// Lets go of the open record without touching it: it is the parent process's, or damaged.
    pub fn abandon_untimed(&self) {
        if self.calls.untimed.is_open() {
            self.forget_untimed(|_| NO_REGION);
        }
    }

    /// Gives each untimed call, from the outermost, the name that `rename` returns.
    fn forget_untimed(&self, rename: impl Fn(u32) -> u32) {
        let (calls, untimed) = (&self.calls, &self.calls.untimed);
        untimed.words.set(None);
        let serial = untimed.serial().checked_add(1).unwrap_or_else(|| {
            calls.sites.clear();
            1
        });
        untimed.serial.set(serial);
        let timed = (0..=calls.depth()).rfind(|&index| calls.at(index).get().tally == 0);
        for index in timed.unwrap_or(0) + 1..=calls.depth() {
            let call = calls.at(index).get();
            calls.at(index).set(Call {
                name: rename(call.name),
                tally: 0,
                ..call
            });
        }
    }
}
