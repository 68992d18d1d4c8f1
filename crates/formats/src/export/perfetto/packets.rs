//! The packets of a trace, and the numbers of their fields.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::protobuf::Message;

/// The fields of `TracePacket`.
mod packet {
    pub const CHROME_EVENTS: u32 = 5;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const FLAGS: u32 = 13;
    pub const TRACK: u32 = 60;

    pub const CLEARS_INTERNED: u64 = 1;
    pub const NEEDS_INTERNED: u64 = 2;
}

/// Of `TrackDescriptor`.
mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;
}

/// Of `TrackEvent`, then the values of its type.
pub mod event {
    pub const CATEGORY_ID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const NAME: u32 = 23;
    pub const VALUE: u32 = 44;
    pub const STARTS_FLOW: u32 = 47;
    pub const ENDS_FLOW: u32 = 48;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

/// The few fields of the smaller messages.
pub mod field {
    pub const TRACE_PACKET: u32 = 1;
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
    pub const PROCESS_LABEL: u32 = 8;
    pub const UNIT: u32 = 6;
    pub const INTERNED_CATEGORY: u32 = 1;
    pub const INTERNED_NAME: u32 = 2;
    pub const INTERNED_ID: u32 = 1;
    pub const INTERNED_TEXT: u32 = 2;
    pub const ANNOTATION_NUMBER: u32 = 3;
    pub const ANNOTATION_TEXT: u32 = 6;
    pub const ANNOTATION_NAME: u32 = 10;
    pub const METADATA: u32 = 2;
    pub const METADATA_KEY: u32 = 1;
    pub const METADATA_VALUE: u32 = 2;
}

/// All are of one sequence. The methods that describe a track give its id.
pub struct Packets<'a> {
    out: &'a mut dyn Write,
    buffer: Message,
    tracks: u64,
}

impl<'a> Packets<'a> {
    pub fn new(out: &'a mut dyn Write) -> io::Result<Self> {
        let mut packets = Self {
            out,
            buffer: Message::default(),
            tracks: 0,
        };
        packets.put(|it| it.number(packet::FLAGS, packet::CLEARS_INTERNED))?;
        Ok(packets)
    }

    #[inline]
    fn put(&mut self, fill: impl FnOnce(&mut Message) -> &mut Message) -> io::Result<()> {
        self.buffer.0.clear();
        (self.buffer).message(field::TRACE_PACKET, |it| {
            fill(it.number(packet::SEQUENCE, 1))
        });
        self.out.write_all(&self.buffer.0)
    }

    /// Chrome's is the only metadata with free keys.
    pub fn metadata(&mut self, pairs: &BTreeMap<String, String>) -> io::Result<()> {
        self.put(|it| {
            it.message(packet::CHROME_EVENTS, |it| {
                pairs.iter().fold(it, |it, (key, value)| {
                    it.message(field::METADATA, |it| {
                        (it.text(field::METADATA_KEY, key)).text(field::METADATA_VALUE, value)
                    })
                })
            })
        })
    }

    /// Gives a name and its category the same id.
    pub fn intern(&mut self, id: u64, name: &str, category: &str) -> io::Result<()> {
        let entries = [
            (field::INTERNED_NAME, name),
            (field::INTERNED_CATEGORY, category),
        ];
        self.put(|it| {
            it.message(packet::INTERNED, |it| {
                entries.into_iter().fold(it, |it, (table, text)| {
                    it.message(table, |it| {
                        (it.number(field::INTERNED_ID, id)).text(field::INTERNED_TEXT, text)
                    })
                })
            })
        })
    }

    fn track(&mut self, fill: impl FnOnce(&mut Message) -> &mut Message) -> io::Result<u64> {
        self.tracks += 1;
        let uuid = self.tracks;
        self.put(|it| it.message(packet::TRACK, |it| fill(it.number(track::UUID, uuid))))?;
        Ok(uuid)
    }

    pub fn group(&mut self, name: &str) -> io::Result<u64> {
        self.track(|it| it.text(track::NAME, name))
    }

    pub fn process(&mut self, pid: u32, name: &str, host: &str) -> io::Result<u64> {
        self.track(|it| {
            it.message(track::PROCESS, |it| {
                it.number(field::PID, pid.into());
                (it.text(field::PROCESS_NAME, name)).text(field::PROCESS_LABEL, host)
            })
        })
    }

    pub fn thread(&mut self, pid: u32, tid: u32, name: &str) -> io::Result<u64> {
        self.track(|it| {
            it.message(track::THREAD, |it| {
                it.number(field::PID, pid.into());
                (it.number(field::TID, tid.into())).text(field::THREAD_NAME, name)
            })
        })
    }

    /// With a unit, which may be empty, it is a counter's.
    pub fn named(&mut self, parent: u64, name: &str, unit: Option<&str>) -> io::Result<u64> {
        self.track(|it| {
            it.number(track::PARENT, parent).text(track::NAME, name);
            match unit {
                Some(unit) => it.message(track::COUNTER, |it| it.text(field::UNIT, unit)),
                None => it,
            }
        })
    }

    #[inline]
    pub fn event(
        &mut self,
        kind: u64,
        track: u64,
        time_ns: u64,
        fill: impl FnOnce(&mut Message) -> &mut Message,
    ) -> io::Result<()> {
        self.put(|it| {
            it.number(packet::TIMESTAMP, time_ns);
            it.number(packet::FLAGS, packet::NEEDS_INTERNED);
            it.message(packet::EVENT, |it| {
                fill(it.number(event::TYPE, kind).number(event::TRACK, track))
            })
        })
    }

    pub fn value(&mut self, track: u64, time_ns: u64, value: f64) -> io::Result<()> {
        self.event(event::COUNTER, track, time_ns, |it| {
            it.fixed(event::VALUE, value.to_bits())
        })
    }
}
