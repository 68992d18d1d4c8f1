//! What MPI calls did, as events between their entries and exits.

use std::io;

use ergscope_model::mpi::{Act, Collective, Message, Pattern, Request};
use ergscope_model::timeline::Exchange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::chunks::Events;
use super::comms::Comms;
use crate::otf2::codes::{COLLECTIVES, UNDEFINED, event, pattern, role};
use crate::otf2::fields::Put;

/// What has no event.
#[derive(Default)]
pub struct Omitted {
    strangers: u64,
    collectives: u64,
    files: u64,
    has_gaps: bool,
}

impl Omitted {
    pub fn is_complete(&self) -> bool {
        !self.has_gaps && self.strangers == 0
    }

    pub fn in_words(&self) -> impl Iterator<Item = String> {
        let counts = [
            (
                self.strangers,
                "transfers with processes outside MPI_COMM_WORLD",
            ),
            (
                self.collectives,
                "who met in collective calls on files and windows",
            ),
            (self.files, "the bytes of MPI's reads and writes of files"),
        ];
        let some = counts.into_iter().filter(|it| it.0 > 0);
        some.map(|(count, what)| format!("{what} ({count})"))
    }
}

/// The number of a function's collective operation, if OTF2 has one.
fn operation(function: &str) -> Option<u8> {
    let name = function.to_lowercase();
    let name = name.strip_prefix("mpi_")?;
    let plain = name.trim_end_matches("_c").trim_end_matches("_init");
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let wanted = match plain.strip_prefix('i').unwrap_or(plain) {
        known if COLLECTIVES.contains(&known) => known,
        _ if has(&["neighbor"]) => "alltoallv",
        _ if has(&["free", "finalize", "close", "disconnect"]) => "destroy_handle",
        _ if name.starts_with("init") => "create_handle",
        _ if has(&[
            "create", "split", "dup", "_sub", "merge", "open", "allocate",
        ]) =>
        {
            "create_handle"
        }
        _ => return None,
    };
    COLLECTIVES
        .iter()
        .position(|&it| it == wanted)
        .map(|it| it as u8)
}

pub fn role(function: &str) -> u8 {
    let has = |word| function.to_lowercase().contains(word);
    match operation(function).map(pattern) {
        Some(Pattern::Barrier) => role::BARRIER,
        Some(Pattern::OneToAll) => role::ONE_TO_ALL,
        Some(Pattern::AllToOne) => role::ALL_TO_ONE,
        Some(Pattern::AllToAll) => role::ALL_TO_ALL,
        Some(Pattern::Loose) => role::OTHER_COLLECTIVE,
        None if has("send") || has("recv") => role::POINT_TO_POINT,
        None => role::FUNCTION,
    }
}

/// A process's requests.
#[derive(Default)]
pub struct Requests {
    receives: FxHashSet<u64>,
    /// With the fields of their ends; `None` for those that are left out.
    collectives: FxHashMap<u64, Option<Vec<u8>>>,
    transfers: u64,
    /// By function.
    operations: FxHashMap<u32, Option<u8>>,
}

/// Writes one exchange.
pub struct Messenger<'a> {
    pub events: &'a mut Events,
    pub comms: &'a mut Comms,
    pub requests: &'a mut Requests,
    pub omitted: &'a mut Omitted,
    pub rank: u32,
    pub time_ns: u64,
    pub exchange: Exchange,
    pub function: &'a str,
}

impl Messenger<'_> {
    fn request(&mut self, kind: u8, request: Request) -> io::Result<()> {
        self.events
            .put(self.time_ns, kind, |it| it.long(request.id))
    }

    /// `kinds` are those without a request and with one.
    fn message(
        &mut self,
        kinds: [u8; 2],
        message: Message,
        request: Option<Request>,
    ) -> io::Result<()> {
        let Some(peer) = message.peer else {
            self.omitted.strangers += 1;
            return Ok(());
        };
        let comm = self.comms.of_message(self.exchange.communicator, peer);
        let kind = kinds[usize::from(request.is_some())];
        self.events.put(self.time_ns, kind, |it| {
            it.id(peer).id(comm).id(message.tag).long(message.bytes);
            request
                .into_iter()
                .fold(it, |it, request| it.long(request.id))
        })
    }

    fn operation(&mut self, collective: Collective) -> Option<u8> {
        let known = self.requests.operations.entry(self.exchange.call.0);
        // `MPI_Start` may start any.
        let alike = match collective.pattern {
            Pattern::Loose => None,
            wanted => (0..COLLECTIVES.len() as u8).rfind(|&it| pattern(it) == wanted),
        };
        known.or_insert_with(|| operation(self.function)).or(alike)
    }

    /// The fields that both kinds of ends start with.
    fn ending(&mut self, collective: Collective) -> Option<Vec<u8>> {
        let operation = self.operation(collective)?;
        let comm = (self.comms).of_collective(self.exchange.communicator, collective.members);
        self.comms.rank_in(comm, self.rank);
        let root = collective.root.map(|root| self.comms.rank_in(comm, root));
        let mut fields = vec![operation];
        fields.id(comm).id(root.unwrap_or(UNDEFINED));
        fields
            .long(collective.sent_bytes)
            .long(collective.received_bytes);
        Some(fields)
    }

    fn transfer(&mut self, peer: u32, put_bytes: u64, got_bytes: u64) -> io::Result<()> {
        const FETCH_AND_ACCUMULATE: u8 = 7;
        let comm = self.comms.of_message(self.exchange.communicator, peer);
        let (window, id) = (self.comms.window(comm), self.requests.transfers);
        self.requests.transfers += 1;
        let kind = match (put_bytes, got_bytes) {
            (_, 0) => event::RMA_PUT,
            (0, _) => event::RMA_GET,
            _ => event::RMA_ATOMIC,
        };
        self.events.put(self.time_ns, kind, |it| {
            it.id(window).id(peer);
            match kind {
                event::RMA_ATOMIC => it
                    .byte(FETCH_AND_ACCUMULATE)
                    .long(put_bytes)
                    .long(got_bytes),
                _ => it.long(put_bytes.max(got_bytes)),
            }
            .long(id)
        })?;
        // When it really ends is not recorded.
        (self.events).put(self.time_ns, event::RMA_COMPLETE, |it| {
            it.id(window).long(id)
        })
    }

    pub fn begin(mut self) -> io::Result<()> {
        match self.exchange.act {
            Act::Send { message, request } => {
                return self.message([event::SEND, event::ISEND], message, request);
            }
            Act::Post { request, .. } => {
                self.requests.receives.insert(request.id);
                return self.request(event::IRECV_REQUEST, request);
            }
            Act::Collective {
                collective,
                request,
            } => {
                let is_known = self.operation(collective).is_some();
                self.omitted.collectives += u64::from(!is_known);
                if let Some(request) = request {
                    let ending = self.ending(collective);
                    self.requests.collectives.insert(request.id, ending);
                }
                match request {
                    _ if !is_known => {}
                    Some(request) => return self.request(event::COLLECTIVE_REQUEST, request),
                    None => {
                        return self
                            .events
                            .put(self.time_ns, event::COLLECTIVE_BEGIN, |it| it);
                    }
                }
            }
            Act::OneSided { peer: None, .. } => self.omitted.strangers += 1,
            Act::OneSided {
                peer: Some(peer),
                put_bytes,
                got_bytes,
            } => return self.transfer(peer, put_bytes, got_bytes),
            Act::File { .. } => self.omitted.files += 1,
            Act::Skipped { .. } | Act::Lost => {
                self.omitted.has_gaps = true;
                for mode in [event::MEASUREMENT_OFF, event::MEASUREMENT_ON] {
                    (self.events).put(self.time_ns, event::MEASUREMENT, |it| it.byte(mode))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn end(mut self) -> io::Result<()> {
        let (time_ns, act) = (self.time_ns, self.exchange.act);
        match act {
            Act::Receive { message, request } => {
                request.map(|it| self.requests.receives.remove(&it.id));
                self.message([event::RECV, event::IRECV], message, request)
            }
            Act::Collective {
                collective,
                request: None,
            } => match self.ending(collective) {
                Some(fields) => {
                    (self.events).put(time_ns, event::COLLECTIVE_END, |it| it.bytes(&fields))
                }
                None => Ok(()),
            },
            Act::Done { request } => match self.requests.collectives.remove(&request.id) {
                Some(Some(fields)) => self.events.put(time_ns, event::COLLECTIVE_COMPLETE, |it| {
                    it.bytes(&fields).long(request.id)
                }),
                None if !self.requests.receives.remove(&request.id) => {
                    self.request(event::ISEND_COMPLETE, request)
                }
                _ => Ok(()),
            },
            Act::Cancelled { request, .. } => {
                self.requests.receives.remove(&request.id);
                self.request(event::CANCELLED, request)
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_collective_has_its_operation() {
        for (function, expected) in [
            ("MPI_Iallreduce_c", Some("allreduce")),
            ("MPI_Bcast_init", Some("bcast")),
            ("MPI_Reduce_scatter_block", Some("reduce_scatter_block")),
            ("MPI_Init", Some("create_handle")),
            ("MPI_Comm_split_type", Some("create_handle")),
            ("MPI_Comm_free", Some("destroy_handle")),
            ("MPI_Win_fence", None),
            ("MPI_Isend", None),
        ] {
            let found = operation(function).map(|it| COLLECTIVES[usize::from(it)]);
            assert_eq!(found, expected, "{function}");
        }
    }
}
