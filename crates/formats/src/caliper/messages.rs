//! The messages and collectives of Caliper's MPI tracing. It records no requests, so a receive is
//! known only where it completes.

use std::hash::BuildHasher;

use ergscope_model::mpi::{Act, Collective, Message, Pattern};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::context::{Role, Snapshot};

/// What one record says.
#[derive(Clone, Copy)]
pub(super) struct Said {
    pub communicator: u64,
    pub act: Act,
}

/// Caliper's own numbers for communicators differ between ranks, so they go by their members.
#[derive(Default)]
pub(super) struct Communicators(FxHashMap<Box<str>, (u64, Vec<u32>)>);

impl Communicators {
    /// A collective's sequence is left to the caller.
    pub(super) fn said(
        &mut self,
        record: &Snapshot,
        own: Option<u32>,
    ) -> Result<Option<Said>, String> {
        let roles = [Role::Destination, Role::Origin, Role::Collective];
        let Some(role) = roles.into_iter().find(|&it| record.text(it).is_some()) else {
            return Ok(None);
        };
        // MPI_PROC_NULL is negative.
        let Ok(number) = u32::try_from(record.number::<i64>(role)?.unwrap_or(-1)) else {
            return Ok(None);
        };
        let group = record.text(Role::Members).map(|list| {
            if !self.0.contains_key(list) {
                let group = (FxBuildHasher.hash_one(list) | 1, members(list));
                self.0.insert(list.into(), group);
            }
            &self.0[list]
        });
        let in_world = |rank: u32| group.map_or(Some(rank), |it| it.1.get(rank as usize).copied());
        // Caliper multiplies in an `int`, which wraps from 2 GiB on.
        let bytes = u64::from(record.number::<i64>(Role::Size)?.unwrap_or(0) as u32);
        let message = Message {
            peer: in_world(number),
            tag: record.number::<i64>(Role::Tag)?.unwrap_or(0) as u32,
            bytes,
        };
        let request = None;
        let act = match role {
            Role::Destination => Act::Send { message, request },
            Role::Origin => Act::Receive { message, request },
            _ => {
                let root = record.number::<i64>(Role::Root)?;
                let root = root.and_then(|root| in_world(root.try_into().ok()?));
                let at_root = if root == own { bytes } else { 0 };
                let (pattern, sent_bytes, received_bytes) = match number {
                    1 => (Pattern::Barrier, 0, 0),
                    2 => (Pattern::AllToAll, bytes, bytes),
                    3 => (Pattern::OneToAll, at_root, bytes - at_root),
                    4 => (Pattern::AllToOne, bytes, at_root),
                    _ => (Pattern::Loose, 0, 0),
                };
                let collective = Collective {
                    pattern,
                    sequence: 0,
                    members: record.number(Role::MemberCount)?.unwrap_or(0),
                    root,
                    sent_bytes,
                    received_bytes,
                };
                Act::Collective {
                    collective,
                    request,
                }
            }
        };
        let communicator = group.map_or(0, |it| it.0);
        Ok(Some(Said { communicator, act }))
    }
}

/// From the bytes of an array of `int`, as in `02:0:0:0:3:0:0:0:`.
fn members(list: &str) -> Vec<u32> {
    let bytes = list
        .split(':')
        .map_while(|it| u8::from_str_radix(it, 16).ok());
    let bytes = Vec::from_iter(bytes);
    let words = bytes.chunks_exact(4).flat_map(<[u8; 4]>::try_from);
    words.map(u32::from_le_bytes).collect()
}
