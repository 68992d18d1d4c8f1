//! Makes a run stand alone: finds the function and the line of every address that it holds.
//!
//! [`settle`] appends them to a node's file when the run closes. A file that was never closed is
//! read through [`Resolving`], which finds them afresh and writes nothing.

mod cpu;
mod gpu;
mod text;
mod unread;

use std::path::Path;

use ergscope_model::mpi::Exchanges;
use ergscope_model::{CodeFact, Fact, Warning};
use ergscope_store::{Error, Reader, Writer};

use text::HotLines;
use unread::Unread;

/// Appends what the addresses in a closed node file stand for.
pub fn settle(file: &Path) -> Result<(), Error> {
    let (mut reader, mut writer) = (Reader::open(file)?, Writer::reopen(file)?);
    let facts = find_missing(&mut reader)?;
    if !facts.is_empty() {
        facts.iter().for_each(|fact| writer.fact(fact));
        writer.fact(&Fact::Code(CodeFact::Settled));
        // What cannot be written is found again whenever the run is read.
        let _ = writer.flush();
    }
    Ok(())
}

/// A node's file, with the facts that [`settle`] would have added.
pub struct Resolving<'a> {
    reader: Reader<'a>,
    missing: Option<Vec<Fact>>,
}

impl<'a> Resolving<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self {
            reader,
            missing: None,
        }
    }
}

impl ergscope_model::Source for Resolving<'_> {
    type Error = Error;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Error> {
        let mut is_settled = false;
        self.reader.facts(&mut |fact| {
            is_settled |= matches!(fact, Fact::Code(CodeFact::Settled));
            each(fact);
        })?;
        if !is_settled && self.missing.is_none() {
            self.missing = Some(find_missing(&mut self.reader)?);
        }
        self.missing.iter().flatten().cloned().for_each(each);
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl ergscope_model::Sink) -> Result<(), Error> {
        self.reader.replay(sink)
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Error> {
        self.reader.exchanges(each)
    }

    fn samples(&mut self, each: &mut dyn FnMut(ergscope_model::Samples)) -> Result<(), Error> {
        self.reader.samples(each)
    }

    fn damage(&self) -> Option<Warning> {
        self.reader.damage()
    }
}

/// What has been found so far.
#[derive(Default)]
struct Found {
    facts: Vec<Fact>,
    lines: HotLines,
    unread: Unread,
}

fn find_missing(reader: &mut Reader) -> Result<Vec<Fact>, Error> {
    let (mut places, mut labels) = (cpu::Places::default(), gpu::Labels::default());
    let mut started_ns = None;
    ergscope_model::Source::facts(reader, &mut |fact| match fact {
        Fact::Code(fact) => places.learn(fact),
        Fact::Name { id, kind, text } => labels.learn(id, kind, text),
        Fact::Anchor(anchor) => started_ns = started_ns.or(Some(anchor.wall_ns)),
        _ => {}
    })?;
    let started_ns = started_ns.unwrap_or(0);
    let mut found = Found::default();
    gpu::resolve(reader, &labels, started_ns, &mut found)?;
    places.resolve(started_ns, &mut found);
    found.facts.extend(found.lines.read());
    found
        .facts
        .extend(found.unread.warning().map(Fact::Warning));
    Ok(found.facts)
}
