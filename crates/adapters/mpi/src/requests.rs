//! Follows each request from the call that starts it to the one that ends it.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_wire::mpi::{Kind, NONE, Record};

use crate::abi::STATUS_WORDS;
use crate::call::{Call, Status};
use crate::functions::{Action, Role};
use crate::groups::{Group, Held};
use crate::memory::Scratch;
use crate::table::Table;

/// More requests in one call than this need the heap.
const FEW: usize = 16;

/// MPI gives one shared handle to every send that is complete at once. Of those only the latest
/// are followed.
const MAX_NAMESAKES: usize = 8;

#[derive(Clone, Copy)]
pub struct Pending {
    /// What is recorded at its start. `request` is 0 while a persistent one is at rest.
    record: Record,
    /// The last request's number when it was made. Between MPI's freeing a handle and our
    /// forgetting it, another thread can be given the same.
    made: u64,
    /// For a receive from any source: the group, which it holds.
    pub sources: Option<NonNull<Group>>,
    /// False if the status says nothing of the message, so that `record` is all that is known.
    pub has_status: bool,
    is_persistent: bool,
    may_be_cancelled: bool,
}

impl Pending {
    #[inline(always)]
    pub fn new(record: Record) -> Self {
        Self {
            record,
            made: 0,
            sources: None,
            has_status: true,
            is_persistent: false,
            may_be_cancelled: false,
        }
    }

    /// Once it has left the table.
    #[inline(always)]
    fn release(self) {
        // SAFETY: the hold came from `to_raw`, and the table had the only claim to it.
        drop(self.sources.map(|group| unsafe { Held::from_raw(group) }));
    }
}

impl Call<'_> {
    /// The place of the latest request with this handle that was made no later than `last`. One that
    /// was posted during this call is another thread's namesake, and comes last.
    #[inline(always)]
    fn find(&self, requests: &Table<Pending>, handle: usize, last: u64) -> Option<usize> {
        let earlier = requests.all(handle as u64).filter(|it| it.1.made <= last);
        let rank = |it: &Pending| (it.record.start_ticks <= self.start_ticks, it.made);
        earlier.max_by_key(|it| rank(it.1)).map(|(place, _)| place)
    }

    /// Only under the library's lock.
    #[inline(always)]
    pub fn next_request(&self) -> u64 {
        let number = self.library.last_request.load(Relaxed) + 1;
        self.library.last_request.store(number, Relaxed);
        number
    }

    /// Follows the request that the call has made, and records its start unless it is persistent.
    #[inline(never)]
    pub fn track(&self, mut pending: Pending) {
        let Some(handle) = self.handle_at(Role::Request, 0) else {
            return pending.release();
        };
        pending.is_persistent = self.is_persistent();
        pending.record.start_ticks = self.start_ticks;
        let kept = self.library.with_known(|known| {
            pending.made = self.next_request();
            pending.record.request = if pending.is_persistent {
                0
            } else {
                pending.made
            };
            let namesakes = || known.requests.all(handle as u64);
            if namesakes().nth(MAX_NAMESAKES - 1).is_some() {
                let (oldest, _) = namesakes().min_by_key(|it| it.1.made)?;
                known.requests.remove_at(oldest)?.release();
            }
            known.requests.insert(handle as u64, pending)
        });
        self.or_lost(kept);
        if !pending.is_persistent && pending.record.kind != Kind::File {
            self.record(pending.record);
        }
    }

    fn length(&self) -> usize {
        (self.int(Role::Length)).map_or(1, |length| length.try_into().unwrap_or(0))
    }

    #[inline(never)]
    pub fn start(&mut self) -> Option<()> {
        self.forward()?;
        for index in 0..self.length() {
            let handle = self.handle_at(Role::Request, index)?;
            let started = self.library.with_known(|known| {
                let pending = known
                    .requests
                    .at(self.find(&known.requests, handle, u64::MAX)?)?;
                let record = &mut pending.record;
                (record.request, record.start_ticks) = (self.next_request(), self.start_ticks);
                pending.may_be_cancelled = false;
                let started = *record;
                if !matches!(record.kind, Kind::Send | Kind::Post) {
                    record.tag = record.tag.wrapping_add(1);
                }
                Some(started)
            });
            started.inspect(|&record| self.record(record));
        }
        Some(())
    }

    #[inline(never)]
    pub fn cancel(&mut self) -> Option<()> {
        self.library.with_known(|known| {
            let place = self.find(&known.requests, self.handle_at(Role::Request, 0)?, u64::MAX)?;
            known.requests.at(place)?.may_be_cancelled = true;
            Some(())
        });
        self.pass()
    }

    #[inline(never)]
    pub fn abandon(&mut self) -> Option<()> {
        let pending = self.library.with_known(|known| {
            let place = self.find(&known.requests, self.handle_at(Role::Request, 0)?, u64::MAX)?;
            known.requests.remove_at(place)
        });
        self.pass();
        // Such a receive seldom has a message, and to ask could call the program's error handler.
        let kind = match (pending?.record.kind, pending?.may_be_cancelled) {
            (Kind::Post, true) => Kind::Cancelled,
            _ => Kind::Done,
        };
        self.record_end(pending?.record, kind);
        pending.map(Pending::release)
    }

    /// A wait or a test.
    #[inline(never)]
    pub fn finish(&mut self) -> Option<()> {
        let (length, action) = (self.length(), self.action());
        let mut scratch = (
            Scratch::<FEW>::new(),
            Scratch::<{ FEW * STATUS_WORDS }>::new(),
        );
        // MPI sets the handles of the requests that it ends to null.
        let Some(handles) = self.or_lost(scratch.0.room(length * size_of::<usize>())) else {
            return self.pass();
        };
        let handles = handles.cast::<usize>();
        // SAFETY: there is room for `length` of them.
        unsafe { self.copy_handles(Role::Request, length, handles.as_ptr()) };
        let places = if action == Action::FinishAny {
            1
        } else {
            length
        };
        let statuses = self.statuses(places, &mut scratch.1);
        let last = self.library.last_request.load(Relaxed);
        let has_failed = self.forward().is_none();
        let done = usize::try_from(self.int_at(Role::Done, 0).unwrap_or(1)).ok()?;
        let places = match action {
            Action::FinishSome => done.min(length),
            _ if done == 0 && !has_failed => 0,
            _ => places,
        };
        for place in 0..places {
            let index = match action {
                Action::FinishAll => place,
                _ => self.int_at(Role::Index, place)? as usize,
            };
            // SAFETY: this many were written.
            let handle = (index < length).then(|| unsafe { handles.add(index).read() })?;
            let status = statuses?.at(place, self.library);
            // A persistent request keeps its handle.
            if !has_failed
                || self.handle_at(Role::Request, index) != Some(handle)
                || self.has_ended(status)
            {
                self.end(handle, last, status);
            }
        }
        Some(())
    }

    #[inline(always)]
    fn end(&self, handle: usize, last: u64, status: Status) -> Option<()> {
        let pending = self.library.with_known(|known| {
            let place = self.find(&known.requests, handle, last)?;
            let pending = known.requests.at(place)?;
            if !pending.is_persistent {
                return known.requests.remove_at(place);
            }
            let ended = *pending;
            pending.record.request = 0;
            Some(ended)
        })?;
        if pending.record.request != 0 {
            let ended = self.outcome(&pending, status);
            let (record, kind) = ended.unwrap_or((pending.record, Kind::Done));
            self.record_end(record, kind);
        }
        (!pending.is_persistent).then(|| pending.release())
    }

    /// `None` if there is no more to say than that it is done.
    #[inline(always)]
    fn outcome(&self, pending: &Pending, status: Status) -> Option<(Record, Kind)> {
        let (library, mut record) = (self.library, pending.record);
        let is_cancelled = pending.may_be_cancelled && status.is_cancelled(library);
        let kind = match record.kind {
            Kind::Send if is_cancelled => Kind::CancelledSend,
            Kind::Post if is_cancelled => Kind::Cancelled,
            Kind::Post if !pending.has_status => {
                (pending.sources.is_none() && record.tag != NONE).then_some(Kind::Receive)?
            }
            Kind::Post => {
                let [source, tag] = status.source_and_tag(library);
                if let Some(group) = pending.sources {
                    // SAFETY: the request holds it.
                    record.peer = unsafe { group.as_ref() }.world_rank(source, library)?;
                }
                (record.tag, record.bytes) = (tag.try_into().ok()?, status.bytes(library)?);
                Kind::Receive
            }
            Kind::File => {
                self.record_file(record, status);
                return None;
            }
            _ => return None,
        };
        Some((record, kind))
    }

    #[inline(always)]
    fn record_end(&self, started: Record, kind: Kind) {
        if started.request != 0 && started.kind != Kind::File {
            self.record(Record {
                kind,
                other: started.start_ticks,
                ..started
            });
        }
    }
}
