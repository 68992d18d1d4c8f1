//! The metrics of another tool's trace that are power or energy, as the sensors of a node.

use ergscope_model::{Domain, Fact, Reading, Sensor, Sink, Warning, code};

use super::columns::{self, PER_COUNT, Part, Role};
use super::domains::Layout;
use super::series::Series;
use super::{BATCH, MAX_SERIES, plugins, vendors};
use crate::error::quoted;
use crate::table::Title;

/// What a format says of a metric besides its name and unit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hints {
    /// The GPU that it is of.
    pub gpu: Option<u32>,
    /// A value is the energy since the last one, or the mean power since then.
    pub looks_back: bool,
    /// A value is the energy until the next one.
    pub looks_ahead: bool,
}

struct Metric {
    series: Series,
    hints: Hints,
    /// The millionths of a joule, watt or gauge's unit in one of its own.
    counts: f64,
    readings: u64,
    last: Option<(u64, f64)>,
    sum: f64,
}

/// Gathers them.
#[derive(Default)]
pub(crate) struct Metrics {
    list: Vec<Metric>,
    /// The first that speaks of power or energy, and has no unit of either.
    without_unit: Option<String>,
}

impl Metrics {
    /// The number for [`Metrics::push`], unless the metric is of no use for joules.
    pub(crate) fn add(
        &mut self,
        name: &str,
        unit: &str,
        file: &str,
        hints: Hints,
    ) -> Option<usize> {
        let title = Title::new(name);
        let (role, counts) = match plugins::unit(&title, unit) {
            Some((dimension, scale)) => (
                columns::role(&Title::new(&name.replace('/', " ")), dimension)?,
                f64::from(scale.factor) * 10_f64.powi(scale.exponent),
            ),
            None if columns::speaks_of_energy(&title) => {
                self.without_unit.get_or_insert(title.text);
                return None;
            }
            None => (Role::Gauge(vendors::gauge(&title)?), 1.0 / PER_COUNT),
        };
        let (part, number) = plugins::hardware(&title, hints.gpu)?;
        if part == Part::Unnamed && !role.gives_joules() {
            return None;
        }
        let mut series = Series::named(title, file.to_owned(), role, part);
        series.identity.number = number;
        self.list.push(Metric {
            series,
            hints,
            counts,
            readings: 0,
            last: None,
            sum: 0.0,
        });
        Some(self.list.len() - 1)
    }

    /// A metric's values come in the order of time.
    pub(crate) fn push(&mut self, metric: usize, time_ns: u64, value: f64) {
        let metric = &mut self.list[metric];
        if !(value.is_finite() && value >= 0.0) {
            return;
        }
        let (before, hints) = (metric.last.replace((time_ns, value)), metric.hints);
        let (time_ns, value) = match (metric.series.role, before) {
            (Role::Counter, _) if hints.looks_back || hints.looks_ahead => {
                metric.sum += before.map_or(0.0, |it| if hints.looks_back { value } else { it.1 });
                (time_ns, metric.sum)
            }
            (_, Some((before_ns, _))) if hints.looks_back => (before_ns, value),
            (_, None) if hints.looks_back => return,
            _ => (time_ns, value),
        };
        metric.record(time_ns, value);
    }

    /// `used` names the GPUs on which work ran.
    pub(crate) fn finish(mut self, used: &[String]) -> Sensors {
        let mut sensors = Sensors::default();
        for metric in &mut self.list {
            let is_mean = metric.hints.looks_back && metric.series.role != Role::Counter;
            if let Some((time_ns, value)) = metric.last.filter(|_| is_mean) {
                metric.record(time_ns, value);
            }
        }
        // Several ranks may each have read one sensor.
        self.list
            .sort_by(|a, b| (a.key(), b.readings).cmp(&(b.key(), a.readings)));
        self.list.dedup_by(|a, b| a.key() == b.key());
        let is_named =
            |it: &Metric| it.series.role.gives_joules() && it.series.part != Part::Unnamed;
        let has_named = self.list.iter().any(|it| it.readings > 1 && is_named(it));
        let mut all = Vec::new();
        for Metric { mut series, .. } in self.list.into_iter().filter(|it| it.readings > 1) {
            let (trend, title) = (series.trend(), series.title.quoted());
            if series.role == Role::Counter && series.is_common(trend.falls) {
                let cause = "keeps falling, so it is no running total, and is left out";
                sensors.warn(code::NO_SENSOR, format!("the metric {title} {cause}"));
            } else if has_named && series.part == Part::Unnamed {
                let cause = "names no hardware, and is left out because it may overlap the others";
                sensors.warn(
                    code::SENSOR_DUPLICATE,
                    format!("the metric {title} {cause}"),
                );
            } else {
                all.push(series);
            }
        }
        if all.len() > MAX_SERIES {
            all.sort_by_key(|it| !it.role.gives_joules());
            let message = format!(
                "of {} metrics of power, energy and their conditions, {MAX_SERIES} are used, so \
                 the total may be too low; record those that matter",
                all.len()
            );
            sensors.warn(code::LIMIT_REACHED, message);
            all.truncate(MAX_SERIES);
        }
        let mut used = used.to_vec();
        used.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        if all.iter().any(|it| it.role.gives_joules()) {
            sensors.arrange(&used, all);
        } else if let Some(name) = self.without_unit {
            let cause = "has no known unit, so it gives no joules; join a log with --sensor";
            sensors.warn(
                code::NO_SENSOR,
                format!("the metric {} {cause}", quoted(&name)),
            );
        }
        sensors
    }
}

impl Metric {
    fn key(&self) -> (&str, Option<u32>) {
        (&self.series.title.text, self.series.identity.number)
    }

    fn record(&mut self, time_ns: u64, value: f64) {
        self.readings += 1;
        self.series
            .push(time_ns, (value * self.counts).round() as u64);
    }
}

/// A node's domains and sensors, with their readings.
#[derive(Default)]
pub(crate) struct Sensors {
    domains: Vec<Domain>,
    sensors: Vec<(Sensor, Series)>,
    warnings: Vec<Warning>,
}

impl Sensors {
    fn warn(&mut self, code: &str, message: String) {
        self.warnings.push(Warning::new(code, message));
    }

    fn arrange(&mut self, used: &[String], series: Vec<Series>) {
        let layout = match Layout::new(Vec::new(), used, series) {
            Ok(layout) => layout,
            Err(cause) => return self.warn(code::NO_SENSOR, cause),
        };
        if let Some(device) = layout.unwatched() {
            let device = device.replacen("device:", "device ", 1);
            let message = format!(
                "no metric is known to be of {device}, so its kernels have no joules; join a log \
                 of it with --sensor"
            );
            self.warn(code::NO_SENSOR, message);
        }
        (self.domains, self.sensors) = (layout.domains, layout.sensors);
    }

    pub(crate) fn count(&self) -> usize {
        self.sensors.len()
    }

    pub(crate) fn facts(&self, each: &mut dyn FnMut(Fact)) {
        let domains = self.domains.iter().cloned().map(Fact::Domain);
        let sensors = self.sensors.iter().map(|it| Fact::Sensor(it.0.clone()));
        let warnings = self.warnings.iter().cloned().map(Fact::Warning);
        domains.chain(sensors).chain(warnings).for_each(each);
    }

    /// They are the node's first sensors.
    pub(crate) fn replay(&mut self, sink: &mut impl Sink) {
        for (index, (_, series)) in self.sensors.iter_mut().enumerate() {
            let reading = |[time_ns, value]: [u64; 2]| Reading { time_ns, value };
            let mut readings = series.readings.sorted().map(reading).peekable();
            while readings.peek().is_some() {
                sink.readings(index, &Vec::from_iter(readings.by_ref().take(BATCH)));
            }
        }
    }
}
