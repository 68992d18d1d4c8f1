//! A recording together with sensor logs.

use std::ops::Range;

use ergscope_model::mpi::Exchanges;
use ergscope_model::{
    Anchor, Domain, Fact, Kind, Reading, Samples, Sensor, Sink, Source, Status, Warning, code,
};

use super::BATCH;
use super::domains::Layout;
use super::log::{Log, check_series};
use super::series::Series;
use crate::intervals::union;
use crate::table::time::{in_words, is_on_epoch};
use crate::{Error, Table};

/// Readings this far outside the run still help to fit a slow sensor's lag.
const MARGIN_NS: u64 = 10_000_000_000;

/// How long a joined run lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// As long as it was recorded for.
    Recorded,
    /// From the first interval or reading to the last: a table has no start or end of its own.
    WithLogs,
}

/// A source with the sensors of some logs after its own.
pub struct Joined<S> {
    source: S,
    run: Run,
    span: Span,
    sensors: Vec<(Sensor, Series)>,
    warnings: Vec<Warning>,
}

/// What the source's facts say.
#[derive(Default)]
struct Run {
    anchors: Vec<Anchor>,
    domains: Vec<Domain>,
    sensors: usize,
    devices: Vec<String>,
    lacks_timeline: bool,
    span_ns: Option<Range<u64>>,
}

impl Run {
    fn of<S: Source>(source: &mut S) -> Result<Self, S::Error> {
        let (mut run, mut start, mut end) = (Self::default(), None, None);
        source.facts(&mut |fact| match fact {
            Fact::Anchor(anchor) => run.anchors.push(anchor),
            Fact::Domain(domain) => run.domains.push(domain),
            Fact::Lacks(lacks) => run.lacks_timeline |= lacks.timeline,
            Fact::Sensor(_) => run.sensors += 1,
            Fact::Name {
                kind: Kind::Device,
                text,
                ..
            } => run.devices.push(text),
            Fact::Started { time_ns, .. } => start = Some(time_ns),
            Fact::Ended { time_ns, .. } => end = Some(time_ns),
            _ => {}
        })?;
        run.devices.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        run.devices.dedup();
        let end = end.or(run.anchors.last().map(|anchor| anchor.boot_ns));
        run.span_ns = start.zip(end).map(|(start, end)| start..end.max(start));
        Ok(run)
    }

    /// A log's time on the run's clock. The wall clock may be stepped, so the nearest anchor counts.
    fn boot_ns(&self, time_ns: u64) -> u64 {
        let after = self
            .anchors
            .partition_point(|anchor| anchor.wall_ns <= time_ns);
        match self.anchors.get(after.saturating_sub(1)) {
            Some(anchor) if is_on_epoch(time_ns) => time_ns
                .saturating_add(anchor.boot_ns)
                .saturating_sub(anchor.wall_ns),
            _ => time_ns,
        }
    }

    /// A meter's log may cover months, of which a run needs minutes.
    fn is_near(&self, time_ns: u64) -> bool {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let ns = self.boot_ns(time_ns);
        let is_near = |run: &Range<u64>| {
            // A time before the machine started has no place on its clock.
            let late_ns = self.boot_ns(time_ns.saturating_add(HOUR_NS));
            late_ns > run.start && ns < run.end.saturating_add(HOUR_NS)
        };
        self.span_ns.as_ref().is_none_or(is_near)
    }

    /// The run's span on the epoch, if it knows that.
    fn wall_ns(&self) -> Option<Range<u64>> {
        let (anchor, span) = (self.anchors.first()?, self.span_ns.as_ref()?);
        let wall = |ns: u64| {
            ns.saturating_add(anchor.wall_ns)
                .saturating_sub(anchor.boot_ns)
        };
        Some(wall(span.start)..wall(span.end)).filter(|span| is_on_epoch(span.start))
    }

    /// The log's span on the run's clock, if the two overlap.
    fn place(&self, log: &Log) -> Result<Range<u64>, Error> {
        if self.lacks_timeline {
            let message = "the input holds totals and no timeline to join a log with; give a \
                           trace, or leave out --sensor";
            return Err(Error::new(&log.path, message));
        }
        let placed = self.boot_ns(log.span_ns.start)..self.boot_ns(log.span_ns.end);
        let Some(run) = self
            .span_ns
            .clone()
            .filter(|run| placed.end <= run.start || run.end <= placed.start)
        else {
            return Ok(placed);
        };
        let is_dated = is_on_epoch(log.span_ns.start);
        let run = self.wall_ns().filter(|_| is_dated).unwrap_or(run);
        let cure = match (&log.assumed_zone, is_dated, is_on_epoch(run.start)) {
            _ if log.span_ns.is_empty() => "a log needs readings at two times or more".to_owned(),
            (_, true, false) | (_, false, true) => {
                "give both as dates or times since 1970, or both on one other clock".to_owned()
            }
            (Some(zone), ..) => format!(
                "its dates were taken to be in {zone}; if they are not, set TZ, as in TZ=Europe/Berlin"
            ),
            (None, true, _) => "check that it is the log of this run".to_owned(),
            (None, false, _) => "check the time column's unit, and that it is on the run's clock: \
                                 for a run folder, the time since boot or since 1970"
                .to_owned(),
        };
        let words =
            |span: &Range<u64>| format!("{} to {}", in_words(span.start), in_words(span.end));
        let message = format!(
            "its time ({}) does not overlap the run's ({}); {cure}",
            words(&log.span_ns),
            words(&run)
        );
        Err(Error::new(&log.path, message))
    }
}

impl<S: Source> Joined<S> {
    /// Reads the logs. The outer error is the source's.
    pub fn new(
        mut source: S,
        logs: Vec<Table>,
        span: Span,
    ) -> Result<Result<Self, Error>, S::Error> {
        let mut joined = Self {
            run: Run::of(&mut source)?,
            source,
            span,
            sensors: Vec::new(),
            warnings: Vec::new(),
        };
        Ok(joined.read(logs).map(|()| joined))
    }

    fn read(&mut self, logs: Vec<Table>) -> Result<(), Error> {
        let Some(first) = logs.first().map(|table| table.path().to_owned()) else {
            let message =
                "a table of intervals has no joules; add a power or energy log with --sensor";
            self.warnings.push(Warning::new(code::NO_SENSOR, message));
            return Ok(());
        };
        let (mut series, mut all_ns) = (Vec::<Series>::new(), self.run.span_ns.clone());
        for table in logs {
            let is_wanted = |time_ns| self.span == Span::WithLogs || self.run.is_near(time_ns);
            let mut log = Log::read(table, self.run.wall_ns().map(|span| span.start), is_wanted)?;
            all_ns = Some(union(all_ns, &self.run.place(&log)?));
            self.warnings.extend(log.damage);
            series.append(&mut log.series);
            check_series(
                &log.path,
                series.iter().filter(|s| s.span_ns.is_some()).count(),
            )?;
        }
        if self.span == Span::WithLogs {
            self.run.span_ns = all_ns;
        }
        let own = std::mem::take(&mut self.run.domains);
        let layout = Layout::new(own, &self.run.devices, series)
            .map_err(|message| Error::new(&first, message))?;
        self.warnings.extend(layout.warning());
        (self.run.domains, self.sensors) = (layout.domains, layout.sensors);
        Ok(())
    }
}

impl<S: Source> Source for Joined<S> {
    type Error = S::Error;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), S::Error> {
        self.run
            .domains
            .iter()
            .cloned()
            .map(Fact::Domain)
            .for_each(&mut *each);
        let widened = self
            .run
            .span_ns
            .clone()
            .filter(|_| self.span == Span::WithLogs);
        let had_no_sensor = self.run.sensors == 0;
        self.source.facts(&mut |fact| match fact {
            Fact::Domain(_) => {}
            Fact::Started { .. } | Fact::Ended { .. } if widened.is_some() => {}
            // That the machine gave no joules is no longer the whole truth.
            Fact::Warning(warning) if had_no_sensor && warning.code == code::NO_SENSOR => {}
            fact => each(fact),
        })?;
        for (sensor, _) in &self.sensors {
            each(Fact::Sensor(sensor.clone()));
        }
        self.warnings
            .iter()
            .cloned()
            .map(Fact::Warning)
            .for_each(&mut *each);
        if let Some(Range { start, end }) = widened {
            each(Fact::Started {
                time_ns: start,
                from_ns: start,
                until_ns: None,
                paused: false,
            });
            each(Fact::Ended {
                time_ns: end,
                status: Some(Status::Code(0)),
            });
        }
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), S::Error> {
        self.source.replay(sink)?;
        let Range { start, end } = self.run.span_ns.clone().unwrap_or(0..u64::MAX);
        let (from_ns, until_ns) = (
            start.saturating_sub(MARGIN_NS),
            end.saturating_add(MARGIN_NS),
        );
        for (index, (_, series)) in (self.run.sensors..).zip(&mut self.sensors) {
            let mut batch = Vec::new();
            // One reading on either side of the margin is kept: a slow meter may have none in it.
            for [time_ns, value] in series.readings.sorted() {
                let time_ns = self.run.boot_ns(time_ns);
                if time_ns < from_ns || time_ns == 0 {
                    batch.clear();
                } else if batch.len() == BATCH {
                    sink.readings(index, &batch);
                    batch.clear();
                }
                batch.push(Reading { time_ns, value });
                if time_ns > until_ns {
                    break;
                }
            }
            sink.readings(index, &batch);
        }
        Ok(())
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), S::Error> {
        self.source.exchanges(each)
    }

    fn samples(&mut self, each: &mut dyn FnMut(Samples)) -> Result<(), S::Error> {
        self.source.samples(each)
    }

    fn damage(&self) -> Option<Warning> {
        self.source.damage()
    }
}
