//! Point-to-point calls.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::Recorder;
use ergscope_wire::mpi::{Kind, NONE, Record};

use crate::abi::{Family, STATUS_WORDS};
use crate::call::{Call, Status};
use crate::functions::{Action, Role};
use crate::groups::{Group, Held};
use crate::memory::Scratch;
use crate::requests::Pending;
use crate::table::mix;

impl Call<'_> {
    /// The call's own message, with the other end and its tag in these roles.
    #[inline(always)]
    fn message(&self, group: &Group, peer: Role, tag: Role) -> Option<Record> {
        let peer = group.world_rank(self.int(peer)?, self.library)?;
        let mut record = Record {
            kind: Kind::Send,
            communicator: group.id,
            peer,
            tag: self.int(tag)? as u32,
            bytes: self.bytes(self.count(Role::Count)?, self.handle(Role::Type)?)?,
            ..Record::default()
        };
        // Partitioned calls match only each other.
        if let Some(partitions) = self.int(Role::Partitions) {
            record.communicator = mix(group.id, u64::MAX);
            record.bytes = record.bytes.checked_mul(partitions as u64)?;
        }
        Some(record)
    }

    #[inline(always)]
    pub fn send(&mut self) -> Option<()> {
        let group = self.forward_in_group()?;
        let record = self.message(&group, Role::Peer, Role::Tag)?;
        match self.has(Role::Request) {
            true => self.track(Pending::new(record)),
            false => self.record(record),
        }
        Some(())
    }

    /// Makes a call that receives, and returns its group if a message has been taken.
    #[inline(always)]
    fn forward_receiving(&mut self) -> Option<Held> {
        let known = self.known_group();
        self.forward().or_else(|| self.was_truncated())?;
        known.or_else(|| self.adopt_group())
    }

    #[inline(always)]
    fn arrival(&self, kind: Kind, group: &Group, status: Status) -> Option<()> {
        let [source, tag] = status.source_and_tag(self.library);
        self.record(Record {
            kind,
            communicator: group.id,
            peer: group.world_rank(source, self.library)?,
            tag: tag as u32,
            bytes: status.bytes(self.library)?,
            ..Record::default()
        });
        Some(())
    }

    /// A blocking receive, or a probe. A matching probe settles which message is received, so it
    /// counts as the receive.
    #[inline(always)]
    pub fn receive(&mut self) -> Option<()> {
        let mut scratch = Scratch::<STATUS_WORDS>::new();
        let status = self.statuses(1, &mut scratch);
        let group = self.forward_receiving()?;
        (self.int_at(Role::Done, 0) != Some(0)).then_some(())?;
        let kind = match self.action() {
            Action::Probe => Kind::Probe,
            _ => Kind::Receive,
        };
        self.arrival(kind, &group, status?)
    }

    #[inline(never)]
    pub fn post(&mut self) -> Option<()> {
        let group = self.forward_in_group()?;
        self.track(self.awaited(&group)?);
        Some(())
    }

    #[inline(always)]
    fn awaited(&self, group: &Held) -> Option<Pending> {
        if self.has(Role::Partitions) {
            let mut pending = Pending::new(Record {
                kind: Kind::Post,
                ..self.message(group, Role::Source, Role::SourceTag)?
            });
            pending.has_status = false;
            return Some(pending);
        }
        let source = self.int(Role::Source)?;
        let is_wildcard = source == self.library.abi.any_source;
        let mut pending = Pending::new(Record {
            kind: Kind::Post,
            communicator: group.id,
            peer: match is_wildcard {
                true => NONE,
                false => group.world_rank(source, self.library)?,
            },
            tag: self.int(Role::SourceTag)?.try_into().unwrap_or(NONE),
            ..Record::default()
        });
        pending.sources = is_wildcard.then(|| group.to_raw());
        Some(pending)
    }

    #[inline(never)]
    pub fn send_receive(&mut self) -> Option<()> {
        let mut scratch = Scratch::<STATUS_WORDS>::new();
        let status = self.statuses(1, &mut scratch);
        let group = self.forward_receiving()?;
        let sent = self.message(&group, Role::Peer, Role::Tag);
        if !self.has(Role::Request) {
            sent.inspect(|&record| self.record(record));
            return self.arrival(Kind::Receive, &group, status?);
        }
        let Some(mut awaited) = self.awaited(&group) else {
            self.track(Pending::new(sent?));
            return Some(());
        };
        if let Some(record) = sent {
            let request = self.library.with_known(|_| self.next_request());
            self.record(Record { request, ..record });
        }
        // MPICH, which may also lie behind the standard's ABI, leaves this call's status unset.
        if self.library.abi.family != Family::OpenMpi {
            awaited.has_status = false;
            self.warn_of_unknown_length();
        }
        self.track(awaited);
        Some(())
    }

    fn warn_of_unknown_length(&self) {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if let Some(recorder) = Recorder::get().filter(|_| !HAS_WARNED.swap(true, Relaxed)) {
            recorder.not_measured(&[
                b"MPICH does not say what MPI_Isendrecv receives, so the received bytes lack \
                  that, and the received messages lack those with a wildcard; the sent ones are \
                  whole",
            ]);
        }
    }
}
