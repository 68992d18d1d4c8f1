//! Chrome's trace events in JSON, as PyTorch's profiler (Kineto) and many other tools write them.

mod categories;
mod event;
mod events;
mod header;
mod lanes;
mod pairs;

use std::io::Read;

use crate::json::{self, Fault, Json};
use crate::spans::{self, Part, Trace};
use crate::{Error, InputFile, Nodes, Reader};
use event::Event;
use events::Events;
use header::Header;

pub(crate) const READER: Reader = Reader {
    name: "chrome",
    recognises,
    open,
};

fn recognises(head: &[u8]) -> bool {
    // What comes before the events can be longer than the head.
    const KEYS: &[&str] = &[
        "traceEvents",
        "baseTimeNanoseconds",
        "deviceProperties",
        "displayTimeUnit",
        "distributedInfo",
        "stackFrames",
        "systemTraceEvents",
    ];
    let mut has_phase = false;
    let _ = Json::new(head).elements(|json| {
        json.members(|json, key| {
            has_phase |= key == "ph";
            json.skip()
        })
    });
    has_phase || json::has_key(head, KEYS)
}

fn open(mut files: Vec<InputFile>) -> Result<Box<dyn Nodes>, Error> {
    files.sort_by_cached_key(|file| spans::in_natural_order(file.path()));
    files.dedup_by(|a, b| a.path() == b.path());
    spans::open(files.into_iter().map(File).collect())
}

struct File(InputFile);

impl Part for File {
    const IF_EMPTY: &str = "check that the profiler was active";

    fn read(&mut self) -> Result<Vec<Trace>, Error> {
        let mut json = Json::new(self.0.open()?);
        let (path, mut header) = (self.0.path(), Header::default());
        let mut events = Events::new(Trace::new(path));
        let walked = walk(&mut json, &mut events, &mut header);
        let cut = json.conclude(path, walked)?;
        let mut trace = events.finish();
        trace.cut = cut.map(|place| (path.to_owned(), place));
        header.apply(&mut trace);
        Ok(vec![trace])
    }
}

fn walk(json: &mut Json<impl Read>, events: &mut Events, header: &mut Header) -> Result<(), Fault> {
    let mut list = |json: &mut Json<_>| {
        json.elements(|json| {
            json.record(|cursor| {
                let mut event = Event::default();
                event.parse(cursor)?;
                Ok(events.take(&event))
            })
        })
    };
    if json.peek()? == b'[' {
        match list(json) {
            // The format lets a program that may be killed leave the bracket out.
            Err(Fault::Cut) if json.is_at_end() => {}
            walked => walked?,
        }
    } else {
        json.members(|json, key| match key {
            "traceEvents" => list(json),
            _ => header.read(json, key),
        })?;
    }
    json.end()
}
