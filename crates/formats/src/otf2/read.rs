//! Opens an archive. Only its definitions are held; each [`host`] streams its own events.

mod calls;
mod chunks;
mod comms;
mod definitions;
mod events;
mod host;
mod launches;
mod layout;
mod local;
mod metrics;
mod names;
mod streams;
mod survey;
mod threads;
mod walk;

use std::ops::Range;
use std::rc::Rc;

use ergscope_model::Clock;

use super::anchor::{Anchor, CHUNK_BYTES, Files};
use super::codes::own;
use crate::{Error, InputFile, Nodes, Recording};
use chunks::{Chunks, End};
use definitions::{Definitions, Timer};
use events::{Events, Item, Record};
use layout::{Layout, Purpose};
use local::Local;

const SECOND_NS: u64 = 1_000_000_000;
/// No trace lasts ten years.
const MAX_SECONDS: u64 = 10 * 365 * 86_400;
/// The start that the definitions give is checked against so many locations.
const PEEKED_LOCATIONS: usize = 64;
/// Of the command, and of the metadata.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// What all hosts share.
struct Archive {
    files: Files,
    anchor: Anchor,
    definitions: Definitions,
    /// Where the global definitions break off, if they do.
    cut_at: Option<u64>,
    layout: Layout,
    timer: Timer,
    /// From ticks since the timer's start to nanoseconds since then.
    clock: Clock,
    /// The parameter with which Score-P ties a kernel to its launch.
    call_site: Option<u32>,
    own: OwnAttributes,
    /// Whether some location needs its own definitions.
    has_tables: bool,
    command: Option<Vec<String>>,
}

/// The ids of the attributes that an export has.
struct OwnAttributes {
    launch_time: Option<u32>,
    launch_thread: Option<u32>,
    launch_path: Option<u32>,
    bytes: Option<u32>,
    resumed: Option<u32>,
    visits: Option<u32>,
}

pub(crate) fn open(mut files: Vec<InputFile>) -> Result<Box<dyn Nodes>, Error> {
    if let [first, second, ..] = &files[..] {
        let message = format!(
            "it is a whole run, and so is {:?}; give each in turn",
            first.path()
        );
        return Err(Error::new(second.path(), message));
    }
    Ok(Box::new(Rc::new(Archive::open(&mut files[0])?)))
}

impl Nodes for Rc<Archive> {
    fn count(&self) -> usize {
        self.layout.hosts.len()
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        Ok(Recording::new(host::Host::read(Rc::clone(self), index)?))
    }

    fn command(&self) -> Option<Vec<String>> {
        self.command.clone()
    }
}

/// A few bytes refer to a string, so one long string could be copied without end.
fn within_text_limit<T>(
    texts: impl Iterator<Item = T>,
    bytes: impl Fn(&T) -> usize,
) -> impl Iterator<Item = T> {
    texts.scan(MAX_TEXT_BYTES, move |room, text| {
        *room = room.checked_sub(bytes(&text))?;
        Some(text)
    })
}

fn read_definitions(files: &Files, anchor: &Anchor) -> Result<(Definitions, Option<u64>), Error> {
    let (path, mut definitions) = (files.global_definitions(), Definitions::default());
    let chunks = Chunks::open(path.clone(), anchor.definition_chunk_bytes);
    match chunks.each(|kind, fields| definitions.take(kind, fields)) {
        End::Whole => Ok((definitions, None)),
        End::Cut(position) => Ok((definitions, Some(position))),
        End::Failed(error) => Err(error),
        End::Missing => Err(Error::new(
            &path,
            "it is missing; copy the whole archive: the anchor, this file and the folder beside them",
        )),
    }
}

impl Archive {
    fn open(file: &mut InputFile) -> Result<Self, Error> {
        let (bytes, files) = (file.head(*CHUNK_BYTES.end())?, Files::beside(file.path()));
        if !file.is_plain() {
            let message = "an OTF2 archive is several files; unpack it, and give its anchor's path";
            return Err(Error::new(file.path(), message));
        }
        let at = |(position, cause)| format!("at byte {position}, {cause}");
        let anchor = Anchor::parse(&bytes).map_err(|it| Error::new(file.path(), at(it)))?;
        let (definitions, cut_at) = read_definitions(&files, &anchor)?;
        let layout = Layout::of(&definitions);
        let has_locations = !definitions.locations.is_empty() && !layout.hosts.is_empty();
        let Some(timer) = definitions.timer.filter(|_| has_locations) else {
            let message = match cut_at {
                Some(position) => format!(
                    "it breaks off at byte {position}, before its clock and locations are defined; \
                     copy it again"
                ),
                None => "it defines no clock or no location; record the trace again".into(),
            };
            return Err(Error::new(&files.global_definitions(), message));
        };
        let attribute = |name| definitions.named(&definitions.attributes, name);
        let mut archive = Self {
            own: OwnAttributes {
                launch_time: attribute(own::LAUNCH_TIME),
                launch_thread: attribute(own::LAUNCH_THREAD),
                launch_path: attribute(own::LAUNCH_PATH),
                bytes: attribute(own::BYTES),
                resumed: attribute(own::RESUMED),
                visits: attribute(own::VISITS),
            },
            call_site: definitions.named(&definitions.parameters, "callsite id"),
            clock: Clock::default(),
            has_tables: false,
            command: None,
            files,
            anchor,
            definitions,
            cut_at,
            layout,
            timer,
        };
        archive.peek();
        for (ticks, ns) in [(0, 0), (timer.ticks_per_second, SECOND_NS)] {
            archive.clock.push(archive.anchor_at(ticks, ns));
        }
        Ok(archive)
    }

    /// Looks at the first events: for the command, and because some writers give 0 as the start.
    fn peek(&mut self) {
        let processes = self.layout.hosts.iter().flat_map(|it| &it.processes);
        let lanes = processes.flat_map(|it| &it.lanes).take(PEEKED_LOCATIONS);
        let (mut firsts, mut has_tables, mut command) = (Vec::new(), false, None);
        for lane in lanes {
            let (local, _) = self.local(lane.location);
            has_tables |= local.changes_anything();
            let mut events = self.events_within(lane.location, &local, 0..u64::MAX);
            let Some(first) = events.next() else { continue };
            firsts.push(events.now);
            if let (Item::Other(kind), Purpose::Thread, None) = (first, &lane.purpose, &command)
                && let Some(Record::ProgramBegin) = events.record(kind)
            {
                let words = events.arguments.iter().map(|&it| self.definitions.text(it));
                let words = within_text_limit(words, |word| word.len());
                command = Some(words.map(str::to_owned).collect());
            }
        }
        let told = self.machine_properties().find(|it| it.0 == own::COMMAND);
        let told = told.and_then(|it| serde_json::from_str(it.1).ok());
        (self.has_tables, self.command) = (has_tables, told.or(command));
        let Timer {
            ticks_per_second,
            start_ticks,
            ..
        } = self.timer;
        let first = firsts.into_iter().min().unwrap_or(start_ticks);
        let is_unset = start_ticks == 0 && self.timer.start_ns.is_none();
        if first < start_ticks || is_unset && first / ticks_per_second > 0 {
            let moved = (i128::from(first) - i128::from(start_ticks)) * i128::from(SECOND_NS);
            let moved_ns = (moved / i128::from(ticks_per_second)) as i64;
            self.timer.start_ns =
                (self.timer.start_ns).map(|ns| ns.saturating_add_signed(moved_ns));
            self.timer.start_ticks = first;
        }
    }

    /// Whether an id may be undefined for that reason alone.
    fn is_cut(&self) -> bool {
        self.cut_at.is_some()
    }

    /// Those of the system tree's roots.
    fn machine_properties(&self) -> impl Iterator<Item = (&str, &str)> {
        let definitions = &self.definitions;
        let nodes = definitions.tree.values();
        let roots = nodes.take_while(|it| !definitions.tree.contains_key(&it.parent));
        let properties = roots.flat_map(|it| &it.properties);
        let texts =
            properties.map(|&(name, value)| (definitions.text(name), definitions.text(value)));
        within_text_limit(texts, |(name, value)| name.len() + value.len())
    }

    fn anchor_at(&self, ticks: u64, boot_ns: u64) -> ergscope_model::Anchor {
        ergscope_model::Anchor {
            ticks,
            boot_ns,
            wall_ns: boot_ns.saturating_add(self.timer.start_ns.unwrap_or(0)),
        }
    }

    fn ns_since_start(&self, ticks: u64) -> u64 {
        (self.clock).boot_ns(ticks.saturating_sub(self.timer.start_ticks))
    }

    fn local(&self, location: u64) -> (Local, End) {
        let (path, mut local) = (self.files.definitions(location), Local::default());
        let chunks = Chunks::open(path, self.anchor.definition_chunk_bytes);
        let end = chunks.each(|kind, fields| local.take(kind, fields));
        (local, end)
    }

    fn events<'a>(&self, location: u64, local: &'a Local) -> Events<'a> {
        let longest = self.timer.ticks_per_second.saturating_mul(MAX_SECONDS);
        let start = self.timer.start_ticks;
        self.events_within(location, local, start..start.saturating_add(longest))
    }

    fn events_within<'a>(&self, location: u64, local: &'a Local, limits: Range<u64>) -> Events<'a> {
        let chunks = Chunks::open(self.files.events(location), self.anchor.event_chunk_bytes);
        Events::new(chunks, local, limits)
    }
}
