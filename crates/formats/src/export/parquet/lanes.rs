//! The tables of what threads and streams did.

use std::io;

use ergscope_model::NameId;
use ergscope_model::mpi::{Act, Message};
use ergscope_model::timeline::{Exchange, Lane, Place, Step, Timeline, Work};
use parquet::data_type::ByteArray;

use super::Partition;
use super::table::Type::{Integer, Real, Text};
use super::table::{Cell, Layout, Table};
use crate::export::spans::{self, Item, Span};
use crate::export::tracks::kind_name;

pub const EVENTS: Layout = Layout {
    name: "events",
    columns: &[
        ("rank", Integer),
        ("pid", Integer),
        ("tid", Integer),
        ("device", Text),
        ("stream", Integer),
        ("kind", Text),
        ("name", Text),
        ("parent", Text),
        ("depth", Integer),
        ("start_ns", Integer),
        ("end_ns", Integer),
        ("exclusive_ns", Integer),
        ("visits", Integer),
        ("bytes", Integer),
        ("launch_ns", Integer),
    ],
};

pub const MARKS: Layout = Layout {
    name: "marks",
    columns: &[
        ("rank", Integer),
        ("pid", Integer),
        ("tid", Integer),
        ("name", Text),
        ("time_ns", Integer),
        ("value", Real),
    ],
};

pub const MESSAGES: Layout = Layout {
    name: "messages",
    columns: &[
        ("rank", Integer),
        ("pid", Integer),
        ("tid", Integer),
        ("name", Text),
        ("kind", Text),
        ("start_ns", Integer),
        ("end_ns", Integer),
        ("communicator", Integer),
        ("peer", Integer),
        ("tag", Integer),
        ("sent_bytes", Integer),
        ("received_bytes", Integer),
    ],
};

pub fn write(partition: &Partition<'_>) -> io::Result<()> {
    let node = partition.node;
    let texts = node.names.iter().map(|name| {
        let texts = [&name.text, kind_name(name.kind)];
        texts.map(ByteArray::from)
    });
    let texts = &Vec::from_iter(texts);
    partition.fill(&EVENTS, |events| {
        partition.fill(&MARKS, |marks| {
            partition.fill(&MESSAGES, |messages| {
                for (index, &lane) in node.lanes.iter().enumerate() {
                    let rows = Rows { node, lane, texts };
                    rows.write(index, [events, marks, messages])?;
                }
                Ok(())
            })
        })
    })
}

/// Those of one lane.
struct Rows<'a> {
    node: &'a Timeline,
    lane: Lane,
    /// By name: it and its kind.
    texts: &'a [[ByteArray; 2]],
}

impl<'a> Rows<'a> {
    fn write(&self, index: usize, [events, marks, messages]: [&mut Table; 3]) -> io::Result<()> {
        // The calls that have not returned, the innermost last.
        let mut starts_ns = Vec::new();
        spans::pair(self.node.steps.of(index), |item| match item {
            Item::Span(span) => self.span(span, events),
            Item::Other(time_ns, step) => match *step {
                Step::Work(work) => self.work(time_ns, &work, events),
                Step::Mark(name) => self.mark(name, time_ns, None, marks),
                Step::Metric(name, value) => self.mark(name, time_ns, Some(value), marks),
                Step::ExchangeBegins(_) => {
                    starts_ns.push(time_ns);
                    Ok(())
                }
                Step::ExchangeEnds(exchange) => {
                    let start_ns = starts_ns.pop().unwrap_or(time_ns);
                    self.message(&exchange, [start_ns, time_ns], messages)
                }
                _ => Ok(()),
            },
        })
    }

    fn name(&self, id: NameId) -> Cell<'a> {
        Cell::Shared(&self.texts[id.0 as usize][0])
    }

    fn kind(&self, id: NameId) -> Cell<'a> {
        Cell::Shared(&self.texts[id.0 as usize][1])
    }

    /// Rank, process and thread.
    fn ids(&self) -> [Cell<'a>; 3] {
        let process = &self.node.processes[self.lane.process];
        let tid = match self.lane.place {
            Place::Thread { tid } => tid.into(),
            _ => Cell::Null,
        };
        [process.rank.unwrap_or(0).into(), process.pid.into(), tid]
    }

    fn span(&self, span: &Span, table: &mut Table) -> io::Result<()> {
        let [rank, pid, tid] = self.ids();
        table.push(&[
            rank,
            pid,
            tid,
            Cell::Null,
            Cell::Null,
            self.kind(span.name),
            self.name(span.name),
            span.parent.map(|it| self.name(it)).into(),
            span.depth.into(),
            span.start_ns.into(),
            span.end_ns.into(),
            (span.end_ns - span.start_ns - span.inner_ns).into(),
            span.visits.into(),
            Cell::Null,
            Cell::Null,
        ])
    }

    fn work(&self, start_ns: u64, work: &Work, table: &mut Table) -> io::Result<()> {
        let [rank, pid, tid] = self.ids();
        let [device, stream] = match self.lane.place {
            Place::Stream { device, stream, .. } => [self.name(device), stream.into()],
            _ => [Cell::Null, Cell::Null],
        };
        table.push(&[
            rank,
            pid,
            tid,
            device,
            stream,
            self.kind(work.name),
            self.name(work.name),
            (work.launch.and_then(|it| Some(self.name(it.region?)))).into(),
            Cell::Null,
            start_ns.into(),
            work.end_ns.into(),
            (work.end_ns - start_ns).into(),
            Cell::Integer(1),
            self.node.copied_bytes(work).into(),
            work.launch.map(|it| it.time_ns).into(),
        ])
    }

    fn mark(&self, name: NameId, ns: u64, value: Option<f64>, table: &mut Table) -> io::Result<()> {
        let [rank, pid, tid] = self.ids();
        table.push(&[rank, pid, tid, self.name(name), ns.into(), value.into()])
    }

    fn message(&self, exchange: &Exchange, ns: [u64; 2], table: &mut Table) -> io::Result<()> {
        let end = |it: Message| (it.peer, Some(it.tag));
        let (kind, (peer, tag), bytes) = match exchange.act {
            Act::Send { message, .. } => ("send", end(message), [Some(message.bytes), None]),
            Act::Receive { message, .. } => ("receive", end(message), [None, Some(message.bytes)]),
            Act::Cancelled { sent: Some(it), .. } => ("cancel", end(it), [Some(it.bytes), None]),
            Act::Collective { collective: it, .. } => {
                let bytes = [it.sent_bytes, it.received_bytes];
                ("collective", (it.root, None), bytes.map(Some))
            }
            Act::OneSided {
                peer,
                put_bytes,
                got_bytes,
            } => ("one_sided", (peer, None), [put_bytes, got_bytes].map(Some)),
            Act::File {
                read_bytes,
                written_bytes,
            } => ("file", (None, None), [written_bytes, read_bytes].map(Some)),
            _ => return Ok(()),
        };
        let [rank, pid, tid] = self.ids();
        table.push(&[
            rank,
            pid,
            tid,
            self.name(exchange.call),
            Cell::Text(kind),
            ns[0].into(),
            ns[1].into(),
            exchange.communicator.into(),
            peer.into(),
            tag.into(),
            bytes[0].into(),
            bytes[1].into(),
        ])
    }
}
