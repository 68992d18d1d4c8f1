//! Puts each trace event into a [`Trace`].

use ergscope_model::{self as model, Kind, NameId};

use super::categories::{self, Meaning};
use super::event::Event;
use super::lanes::Lanes;
use super::pairs::{Key, Pairs, Place};
use crate::intervals::device_name;
use crate::json::Value;
use crate::spans::{Span, Trace, Work};
use crate::table::index_in;

/// Each series of a counter repeats the counter's name.
const MAX_SERIES_BYTES: usize = 1 << 20;

/// A trace that starts later does not count from its own start.
const HOUR_NS: i64 = 3_600_000_000_000;

pub(super) struct Events {
    trace: Trace,
    lanes: Lanes,
    pairs: Pairs,
    /// As the last kernel or copy spelt its device, and the name for that.
    device: Option<(Vec<u8>, NameId)>,
}

impl Events {
    pub(super) fn new(trace: Trace) -> Self {
        Self {
            trace,
            lanes: Lanes::default(),
            pairs: Pairs::default(),
            device: None,
        }
    }

    /// Flows only repeat what `correlation` says, and no report has a place for the other phases.
    #[inline]
    pub(super) fn take(&mut self, event: &Event<'_>) -> Result<(), String> {
        match event.phase.bare() {
            b"X" => {
                let (start_ns, length_ns) = (event.time_ns()?, event.length_ns()?);
                let place = self.span(event, start_ns, start_ns + length_ns.unwrap_or(0))?;
                if length_ns.is_none() {
                    self.pairs.unended.push(place);
                }
                Ok(())
            }
            b"B" | b"E" | b"b" | b"e" | b"S" | b"F" => self.edge(event),
            b"i" | b"I" | b"n" | b"R" => self.instant(event),
            b"C" => self.counters(event),
            b"M" => self.describe(event),
            _ => Ok(()),
        }
    }

    #[inline]
    fn span(&mut self, event: &Event<'_>, start_ns: i64, end_ns: i64) -> Result<Place, String> {
        let place = match categories::of_span(event) {
            Meaning::Host(kind) => {
                let (process, thread) = self.lanes.thread(event, &mut self.trace)?;
                let name = self.trace.names.id(kind, &event.name.bytes())?;
                let link = match event.visits() {
                    Some(visits) => self.trace.visits(visits),
                    None if kind != Kind::GpuApi => 0,
                    None => self.trace.link(event.gpu.correlation(), event.gpu.bytes()),
                };
                if link != 0 && event.name.bare() == b"(launch)" {
                    self.trace.placeholder = Some(name);
                }
                let span = Span {
                    start_ns,
                    end_ns,
                    name,
                    link,
                };
                let spans = &mut self.trace.processes[process].threads[thread].spans;
                spans.push(span);
                Place::Span((process, thread), spans.len() - 1)
            }
            Meaning::Kernel => {
                let name = self.trace.names.id(Kind::Kernel, &event.name.bytes())?;
                return self.gpu_work(event, name, start_ns, end_ns);
            }
            Meaning::Copy(direction) => {
                let name = self.trace.names.id(Kind::Copy, direction.as_bytes())?;
                return self.gpu_work(event, name, start_ns, end_ns);
            }
            Meaning::Window => Place::Nowhere,
            Meaning::Nothing => return Ok(Place::Nowhere),
        };
        self.trace.cover(start_ns, end_ns);
        Ok(place)
    }

    fn gpu_work(
        &mut self,
        event: &Event<'_>,
        name: NameId,
        start_ns: i64,
        end_ns: i64,
    ) -> Result<Place, String> {
        let (given, is_copy) = (&event.gpu, self.trace.names.kind(name) == Kind::Copy);
        let work = Work {
            start_ns,
            end_ns,
            name,
            device: Some(self.device(given.device.or(event.pid))?),
            stream: self.lanes.stream(given.stream.or(event.tid))?,
            bytes: if is_copy { given.bytes() } else { 0 },
            correlation: given.correlation(),
            shape: if is_copy {
                0
            } else {
                self.trace.shape(given.shape())
            },
            ..Work::default()
        };
        self.trace.cover_work(start_ns, end_ns);
        self.add_work(event, work)
    }

    fn add_work(&mut self, event: &Event<'_>, work: Work) -> Result<Place, String> {
        let process = self.lanes.process(event.pid, &mut self.trace)?;
        let list = &mut self.trace.processes[process].work;
        list.push(work);
        Ok(Place::Work(process, list.len() - 1))
    }

    fn device(&mut self, spelt: Value<'_>) -> Result<NameId, String> {
        if let Some((_, name)) = self.device.as_ref().filter(|it| it.0 == spelt.bare()) {
            return Ok(*name);
        }
        let text = spelt.count().map_or_else(|| spelt.text(), device_name);
        let name = self.trace.names.id(Kind::Device, text.as_bytes())?;
        self.device = Some((spelt.bare().to_vec(), name));
        Ok(name)
    }

    fn edge(&mut self, event: &Event<'_>) -> Result<(), String> {
        let (time_ns, phase) = (event.time_ns()?, event.phase.bare());
        self.trace.cover(time_ns, time_ns);
        let begun = match phase {
            b"B" => Some(self.span(event, time_ns, time_ns)?),
            b"b" | b"S" => {
                let range = Work {
                    start_ns: time_ns,
                    name: self.trace.names.id(Kind::Range, &event.name.bytes())?,
                    ..Work::default()
                };
                Some(self.add_work(event, range)?)
            }
            _ => None,
        };
        let key = if matches!(phase, b"B" | b"E") {
            Key::Thread(self.lanes.thread(event, &mut self.trace)?)
        } else {
            let id = [event.category.bare(), event.id.bare()].join(&0);
            Key::Range(self.lanes.process(event.pid, &mut self.trace)?, id.into())
        };
        self.pairs.add(key, time_ns, begun);
        Ok(())
    }

    fn instant(&mut self, event: &Event<'_>) -> Result<(), String> {
        if categories::is_bookkeeping(event) {
            return Ok(());
        }
        let name = self.trace.names.id(Kind::Mark, &event.name.bytes())?;
        self.point(event, model::Event::Mark(name))
    }

    fn counters(&mut self, event: &Event<'_>) -> Result<(), String> {
        let mut values = Vec::new();
        (event.arguments).members(|key, value| values.extend(value.number().map(|it| (key, it))));
        if values.len() * event.name.bare().len() > MAX_SERIES_BYTES {
            return Err("a counter's name is too long for its many series; shorten it".into());
        }
        for (key, value) in values {
            let mut text = event.name.bytes().into_owned();
            if !matches!(key, b"" | b"value") && key != event.name.bare() {
                text = [&text, key].join(&b' ');
            }
            let name = self.trace.names.id(Kind::Metric, &text)?;
            self.point(event, model::Event::Metric(name, value))?;
        }
        Ok(())
    }

    fn point(&mut self, event: &Event<'_>, point: model::Event) -> Result<(), String> {
        let time_ns = event.time_ns()?;
        let (process, thread) = self.lanes.thread(event, &mut self.trace)?;
        self.trace.cover(time_ns, time_ns);
        let thread = &mut self.trace.processes[process].threads[thread];
        thread.points.push((time_ns, point));
        Ok(())
    }

    fn describe(&mut self, event: &Event<'_>) -> Result<(), String> {
        let [name, labels] = event.arguments.fields(["name", "labels"]);
        if !matches!(event.name.bare(), b"process_name" | b"process_labels") {
            return Ok(());
        }
        let process = self.lanes.process(event.pid, &mut self.trace)?;
        let process = &mut self.trace.processes[process];
        if let Some(host) = labels.text().strip_prefix("host ") {
            process.host = Some(host.to_owned());
        }
        if !name.is_absent() {
            let name = name.text();
            let mut words = name.splitn(3, [' ', ':', ',']);
            let is_rank = words
                .next()
                .is_some_and(|it| it.eq_ignore_ascii_case("rank"));
            process.rank = words.next().filter(|_| is_rank).and_then(index_in);
            process.name = match process.rank {
                Some(_) => words.next().unwrap_or_default().trim().to_owned(),
                None => name,
            };
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Trace {
        self.pairs.close(&mut self.trace);
        self.trace.settle_work(HOUR_NS);
        self.trace
    }
}
