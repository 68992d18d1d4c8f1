//! The frames of MPI: exchanges and traffic.

use ergscope_model::mpi::{
    Act, Collective, Exchange, Exchanges, Flow, Message, Pattern, Request, Route, Traffic, Volume,
};

use crate::varint::{Put, Take};

mod tag {
    pub const SEND: u64 = 0;
    pub const POST: u64 = 1;
    pub const RECEIVE: u64 = 2;
    pub const PROBE: u64 = 3;
    pub const COLLECTIVE: u64 = 4;
    pub const DONE: u64 = 5;
    pub const CANCELLED: u64 = 6;
    pub const CANCELLED_SEND: u64 = 7;
    pub const ONE_SIDED: u64 = 8;
    pub const FILE: u64 = 9;
    pub const SKIPPED: u64 = 10;
    pub const LOST: u64 = 11;
}

fn number_for(optional: Option<u32>) -> u64 {
    optional.map_or(0, |known| u64::from(known) + 1)
}

fn optional(content: &mut Take<'_>) -> Option<Option<u32>> {
    let known = content.number()?.checked_sub(1);
    known.map(u32::try_from).transpose().ok()
}

/// What happened repeats and compresses to almost nothing, so it is kept apart from when.
#[derive(Default)]
struct Encoder {
    codes: Vec<u8>,
    times: Vec<u8>,
    latest: Latest,
}

/// What differences count from.
#[derive(Default)]
struct Latest {
    start_ticks: u64,
    end_ticks: u64,
    communicator: u64,
    request: u64,
    sequence: u64,
}

impl Encoder {
    fn put(&mut self, fields: &[u64]) {
        fields.iter().for_each(|&field| self.codes.put(field));
    }

    fn message(&mut self, tag: u64, message: Message) {
        let peer = number_for(message.peer);
        self.put(&[tag, peer, message.tag.into(), message.bytes]);
    }

    fn request(&mut self, request: Option<Request>) {
        self.codes.put(request.is_some().into());
        if let Some(Request { id, posted_ticks }) = request {
            self.codes.put_difference(id, self.latest.request);
            self.times
                .put_difference(posted_ticks, self.latest.start_ticks);
            self.latest.request = id;
        }
    }

    fn collective(&mut self, part: Collective) {
        let (members, root) = (part.members.into(), number_for(part.root));
        self.put(&[tag::COLLECTIVE, part.pattern as u64, members, root]);
        self.put(&[part.sent_bytes, part.received_bytes]);
        let before = std::mem::replace(&mut self.latest.sequence, part.sequence.into());
        self.codes.put_difference(part.sequence.into(), before);
    }

    fn act(&mut self, act: Act) {
        match act {
            Act::Send { message, .. } => self.message(tag::SEND, message),
            Act::Post { peer, tag, .. } => {
                self.put(&[tag::POST, number_for(peer), number_for(tag)]);
            }
            Act::Receive { message, .. } => self.message(tag::RECEIVE, message),
            Act::Probe { message } => self.message(tag::PROBE, message),
            Act::Collective { collective, .. } => self.collective(collective),
            Act::Done { .. } => self.put(&[tag::DONE]),
            Act::Cancelled { sent, .. } => match sent {
                Some(message) => self.message(tag::CANCELLED_SEND, message),
                None => self.put(&[tag::CANCELLED]),
            },
            Act::OneSided {
                peer,
                put_bytes,
                got_bytes,
            } => self.put(&[tag::ONE_SIDED, number_for(peer), put_bytes, got_bytes]),
            Act::File {
                read_bytes,
                written_bytes,
            } => self.put(&[tag::FILE, read_bytes, written_bytes]),
            Act::Skipped {
                sent,
                peer,
                tag,
                count,
            } => self.put(&[tag::SKIPPED, sent.into(), peer.into(), tag.into(), count]),
            Act::Lost => self.put(&[tag::LOST]),
        }
    }

    fn exchange(&mut self, exchange: &Exchange) {
        let fields = [exchange.process, exchange.tid, exchange.path.0];
        self.put(&fields.map(u64::from));
        let latest = &mut self.latest;
        self.codes.put(exchange.communicator ^ latest.communicator);
        self.times
            .put_difference(exchange.start_ticks, latest.end_ticks);
        self.times.put(exchange.end_ticks - exchange.start_ticks);
        latest.communicator = exchange.communicator;
        (latest.start_ticks, latest.end_ticks) = (exchange.start_ticks, exchange.end_ticks);
        self.request(exchange.act.request());
        self.act(exchange.act);
    }
}

pub fn encode_exchanges(batch: &Exchanges, content: &mut Vec<u8>) {
    let mut encoder = Encoder::default();
    batch.list.iter().for_each(|it| encoder.exchange(it));
    content.put_paths(&batch.paths);
    content.put(encoder.times.len() as u64);
    content.append(&mut encoder.times);
    content.put(batch.list.len() as u64);
    content.append(&mut encoder.codes);
}

fn message(codes: &mut Take<'_>) -> Option<Message> {
    Some(Message {
        peer: optional(codes)?,
        tag: codes.small()?,
        bytes: codes.number()?,
    })
}

fn collective(codes: &mut Take<'_>, latest: &mut Latest) -> Option<Collective> {
    let collective = Collective {
        pattern: Pattern::from_byte(codes.number()?.try_into().ok()?)?,
        members: codes.small()?,
        root: optional(codes)?,
        sent_bytes: codes.number()?,
        received_bytes: codes.number()?,
        sequence: codes.difference(latest.sequence)?.try_into().ok()?,
    };
    latest.sequence = collective.sequence.into();
    Some(collective)
}

fn act(codes: &mut Take<'_>, request: Option<Request>, latest: &mut Latest) -> Option<Act> {
    Some(match codes.number()? {
        tag::SEND => Act::Send {
            message: message(codes)?,
            request,
        },
        tag::POST => Act::Post {
            peer: optional(codes)?,
            tag: optional(codes)?,
            request: request?,
        },
        tag::RECEIVE => Act::Receive {
            message: message(codes)?,
            request,
        },
        tag::PROBE => Act::Probe {
            message: message(codes)?,
        },
        tag::COLLECTIVE => Act::Collective {
            collective: collective(codes, latest)?,
            request,
        },
        tag::DONE => Act::Done { request: request? },
        tag::CANCELLED => Act::Cancelled {
            request: request?,
            sent: None,
        },
        tag::CANCELLED_SEND => Act::Cancelled {
            request: request?,
            sent: Some(message(codes)?),
        },
        tag::ONE_SIDED => Act::OneSided {
            peer: optional(codes)?,
            put_bytes: codes.number()?,
            got_bytes: codes.number()?,
        },
        tag::FILE => Act::File {
            read_bytes: codes.number()?,
            written_bytes: codes.number()?,
        },
        tag::SKIPPED => Act::Skipped {
            sent: codes.number()? != 0,
            peer: codes.small()?,
            tag: codes.small()?,
            count: codes.number()?,
        },
        tag::LOST => Act::Lost,
        _ => return None,
    })
}

pub fn decode_exchanges(mut content: Take<'_>) -> Option<Exchanges> {
    let paths = content.paths()?;
    let times_len = content.number()?;
    let (mut times, mut latest) = (content.bytes(times_len)?, Latest::default());
    let list = content.list(|codes| {
        let (process, tid, path) = (codes.small()?, codes.small()?, codes.path(&paths)?);
        latest.communicator ^= codes.number()?;
        latest.start_ticks = times.difference(latest.end_ticks)?;
        latest.end_ticks = times.after(latest.start_ticks)?;
        let mut request = None;
        if codes.number()? != 0 {
            latest.request = codes.difference(latest.request)?;
            request = Some(Request {
                id: latest.request,
                posted_ticks: times.difference(latest.start_ticks)?,
            });
        }
        Some(Exchange {
            process,
            tid,
            path,
            start_ticks: latest.start_ticks,
            end_ticks: latest.end_ticks,
            communicator: latest.communicator,
            act: act(codes, request, &mut latest)?,
        })
    })?;
    Some(Exchanges { paths, list })
}

pub fn encode_traffic(batch: &Traffic, content: &mut Vec<u8>) {
    content.put_paths(&batch.paths);
    content.put(batch.list.len() as u64);
    let (mut time_ns, mut peer) = (0, 0);
    for volume in &batch.list {
        let route = volume.route;
        let (flow, size_bits) = (route.flow as u32, route.size_bits.into());
        for field in [route.process, route.path.0, flow, size_bits] {
            content.put(field.into());
        }
        content.put_difference(number_for(route.peer), peer);
        content.put_difference(volume.time_ns, time_ns);
        content.put(volume.count);
        content.put(volume.bytes);
        (time_ns, peer) = (volume.time_ns, number_for(route.peer));
    }
}

pub fn decode_traffic(mut content: Take<'_>) -> Option<Traffic> {
    let paths = content.paths()?;
    let (mut time_ns, mut peer) = (0, 0);
    let list = content.list(|content| {
        let (process, path) = (content.small()?, content.path(&paths)?);
        let flow = Flow::from_byte(content.number()?.try_into().ok()?)?;
        let size_bits = content.small().filter(|&bits| bits <= u64::BITS)? as u8;
        (peer, time_ns) = (content.difference(peer)?, content.difference(time_ns)?);
        let route = Route {
            process,
            path,
            flow,
            size_bits,
            peer: peer.checked_sub(1).map(u32::try_from).transpose().ok()?,
        };
        Some(Volume {
            route,
            time_ns,
            count: content.number()?,
            bytes: content.number()?,
        })
    })?;
    Some(Traffic { paths, list })
}
