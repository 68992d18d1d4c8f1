//! One-sided calls, and those that read and write files.

use ergscope_wire::mpi::{Kind, Record};

use crate::abi::STATUS_WORDS;
use crate::call::{Call, Status};
use crate::functions::{Action, Role};
use crate::memory::Scratch;
use crate::requests::Pending;

impl Call<'_> {
    #[inline(never)]
    pub fn one_sided(&mut self) -> Option<()> {
        let window = self.forward_in_group()?;
        let peer = window.world_rank(self.int(Role::Peer)?, self.library)?;
        // The atomic calls move one item, and name one datatype.
        let bytes = |count, datatype| {
            let datatype = self.handle(datatype).or_else(|| self.handle(Role::Type))?;
            self.bytes(self.count(count).unwrap_or(1), datatype)
        };
        let origin = || bytes(Role::Count, Role::Type);
        let result = || bytes(Role::TakenCount, Role::TakenType);
        let only_reads = self.handle(Role::Operation) == Some(self.library.no_op_handle());
        let (put, got) = match self.action() {
            Action::Put => (origin()?, 0),
            Action::Get => (0, origin()?),
            Action::Compare => (2 * origin()?, result()?),
            _ if only_reads => (0, result()?),
            _ => (origin()?, result()?),
        };
        self.record(Record {
            kind: Kind::OneSided,
            communicator: window.id,
            peer,
            bytes: put,
            other: got,
            ..Record::default()
        });
        Some(())
    }

    #[inline(never)]
    pub fn file(&mut self) -> Option<()> {
        let mut scratch = Scratch::<STATUS_WORDS>::new();
        let status = self.statuses(1, &mut scratch);
        let file = self.forward_in_group()?;
        if matches!(self.action(), Action::ReadAll | Action::WriteAll) {
            self.meet(&file);
        }
        let record = Record {
            kind: Kind::File,
            communicator: file.id,
            tag: matches!(self.action(), Action::Write | Action::WriteAll).into(),
            ..Record::default()
        };
        match self.has(Role::Request) {
            true => self.track(Pending::new(record)),
            false => self.record_file(record, status?)?,
        }
        Some(())
    }

    /// A read can be short, so the status has the length. The tag of `begun` is 1 for a write.
    pub fn record_file(&self, begun: Record, status: Status) -> Option<()> {
        let moved = status.bytes(self.library)?;
        let (bytes, other) = if begun.tag == 1 {
            (moved, 0)
        } else {
            (0, moved)
        };
        self.record(Record {
            bytes,
            other,
            request: 0,
            ..begun
        });
        Some(())
    }
}
