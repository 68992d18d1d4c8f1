//! Carries what nodes come to from the processes that read them to the one that adds them up.
//!
//! Each node is a [`Head`], then one or two [`Part`]s, each followed by its tapes. The stream has
//! no checksum: whoever stores it must add one, and check it before merging.

use std::io::{self, ErrorKind, Read, Write};

use ergscope_model::Source;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::energy::{Candidate, Choice};
use crate::part::{Admitted, Part};
use crate::waits::Store;
use crate::{Analyser, Selection};

/// Rises with any change to the types that a shard holds.
pub const SHARD_LAYOUT: u32 = 3;

/// Of a node's sums. The limits on names and call paths keep them far below.
const MAX_RECORD_BYTES: u32 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Head {
    candidate: Option<Candidate>,
    /// Of each part that follows. There are two where only the merge can tell which is needed.
    is_fitted: Vec<bool>,
}

/// Reads a stretch of a run's nodes, for [`Analyser::merge`].
pub struct ShardWriter<'a, W> {
    /// Admits and chooses the nodes, and adds none up.
    analyser: Analyser<'a>,
    out: W,
}

impl<'a, W: Write> ShardWriter<'a, W> {
    /// For the nodes from `first` on, in a run of `nodes`. One host's must all be in one shard.
    pub fn new(selection: &'a Selection, first: usize, nodes: usize, out: W) -> Self {
        let mut analyser = Analyser::new(Vec::new(), selection);
        analyser.expect_nodes(nodes);
        analyser.sampler = analyser.sampler.map(|it| it.starting_at(first));
        Self { analyser, out }
    }

    /// Reads the next node. The inner error is that of writing.
    pub fn add<S: Source>(&mut self, source: &mut S) -> Result<io::Result<()>, S::Error> {
        let node = Admitted::of(source, self.analyser.hosts.as_mut())?;
        let (mut candidate, choice) = self.analyser.choose(&node);
        let is_fitted = match choice {
            Choice::Always => vec![true],
            Choice::AsNeeded => vec![true, false],
            Choice::No => {
                candidate.iter_mut().for_each(Candidate::forget_names);
                vec![false]
            }
        };
        let head = Head {
            candidate,
            is_fitted,
        };
        let mut written = put(&head, &mut self.out);
        for is_fitted in head.is_fitted {
            let mut tapes = Store::default();
            let part = node.read(source, self.analyser.selection, is_fitted, &mut tapes)?;
            written = written.and_then(|()| self.put_part(part, tapes));
        }
        Ok(written)
    }

    fn put_part(&mut self, mut part: Part, mut tapes: Store) -> io::Result<()> {
        put(&part, &mut self.out)?;
        for tape in part.totals.waits.tapes() {
            tapes.write_out(tape, &mut self.out)?;
        }
        tapes.check().map_err(|cause| {
            io::Error::other(format!(
                "a temporary file failed ({cause}); set TMPDIR to a folder with room for twice a \
                 node's file"
            ))
        })
    }
}

impl Analyser<'_> {
    /// Adds the next node from what a [`ShardWriter`] wrote with the same selection, as
    /// [`add`](Self::add) would have.
    pub fn merge(&mut self, input: &mut dyn Read) -> io::Result<()> {
        let head: Head = take(input)?;
        let choice = self.sampler.as_mut().zip(head.candidate.as_ref());
        let is_wanted = choice.is_none_or(|(sampler, it)| sampler.choose(it) != Choice::No);
        let mut wanted = None;
        for is_fitted in head.is_fitted {
            let (mut part, mut unwanted): (Part, _) = (take(input)?, Store::default());
            if !part.totals.is_sound() {
                return Err(malformed("a node's sums refer to what they do not hold"));
            }
            let tapes = match is_fitted == is_wanted {
                true => &mut self.tapes,
                false => &mut unwanted,
            };
            for tape in part.totals.waits.tapes() {
                tapes.read_in(tape, input)?;
            }
            wanted = wanted.or((is_fitted == is_wanted).then_some(part));
        }
        let part = wanted.filter(|part| part.domains.len() == 1);
        let part = part.ok_or_else(|| malformed("a node's sums are missing"))?;
        if let (Some(hosts), Some(host)) = (&mut self.hosts, &part.new_host)
            && !hosts.introduce(host)
        {
            return Err(io::Error::other(format!(
                "an earlier shard also holds the host {host:?}, whose energy would count twice; \
                 report on the run without --shard"
            )));
        }
        self.take(part, head.candidate, is_wanted, Part::merge);
        Ok(())
    }
}

fn malformed(cause: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}

fn checked_length(bytes: usize) -> io::Result<u32> {
    let bytes = u32::try_from(bytes)
        .ok()
        .filter(|&it| it <= MAX_RECORD_BYTES);
    bytes.ok_or_else(|| malformed("a node's sums take over 1 GiB"))
}

fn put(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let record = postcard::to_allocvec(value).map_err(malformed)?;
    out.write_all(&checked_length(record.len())?.to_le_bytes())?;
    out.write_all(&record)
}

fn take<T: DeserializeOwned>(input: &mut dyn Read) -> io::Result<T> {
    let (mut length, mut record) = ([0; 4], Vec::new());
    input.read_exact(&mut length)?;
    let length = checked_length(u32::from_le_bytes(length) as usize)?;
    input.take(length.into()).read_to_end(&mut record)?;
    match postcard::take_from_bytes(&record).map_err(malformed)? {
        (value, []) => Ok(value),
        _ => Err(malformed("a record is longer than its content")),
    }
}
