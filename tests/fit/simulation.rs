//! Records simulated work as a run folder, and keeps the truth about it.

use std::collections::BTreeMap;
use std::ops::Range;

use ergscope_model::{
    Activities, Activity, Anchor, Domain, Event, EventSink, Fact, Fold, Kind, Launch, NameId,
    PathId, Response, Scope, Sensor, Setup, Status, Thread, Unit,
};
use ergscope_store::{Claim, Manifest, Packer, TraceEncoder, Writer};

use crate::hardware::{Hardware, Running, UNITS_A_COUNT, Work, nanoseconds};
use crate::programs::{Dice, Lane, Task};
use crate::support::{RUN, Scratch};
use crate::verdict::{Baselines, Case, Truth};

/// The collector's, in profile mode.
const SLICE_NS: u64 = 1_000_000;
/// The run begins this long after the sensors do, and ends this long before them.
const MARGIN_S: f64 = 0.5;
/// Nothing runs for this long at either end of the run.
pub const REST_S: f64 = 0.5;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub seed: u64,
    pub profile_mode: bool,
    /// Whether the run knows its sensors' responses.
    pub calibrated: bool,
}

pub struct Simulation {
    pub dice: Dice,
    pub scratch: Scratch,
    options: Options,
    writer: Writer,
    packer: Packer,
    names: Vec<(Kind, String)>,
    ids: BTreeMap<(Kind, String), NameId>,
    /// Each with its device's name, its first sensor's index and its baselines.
    parts: Vec<(Running, NameId, usize, Baselines)>,
    sensors: usize,
    /// By name: with what ran within it.
    truths: BTreeMap<NameId, Truth>,
    end_s: f64,
}

impl Simulation {
    pub fn new(parts: &[Hardware], options: Options) -> Self {
        let scratch = Scratch::new();
        let manifest = Manifest::new(vec!["simulation".to_owned()]);
        let mut claim = Claim::new(&scratch.path(RUN), manifest, false).unwrap();
        claim.commit();
        let mut simulation = Self {
            dice: Dice::new(options.seed),
            scratch,
            options,
            writer: Writer::create(&claim.folder().node_file("node")).unwrap(),
            packer: Packer::new().unwrap(),
            names: Vec::new(),
            ids: BTreeMap::new(),
            parts: Vec::new(),
            sensors: 0,
            truths: BTreeMap::new(),
            end_s: 0.0,
        };
        let time_ns = nanoseconds(MARGIN_S);
        simulation.anchor(time_ns);
        simulation.writer.fact(&Fact::Started {
            time_ns,
            from_ns: time_ns,
            until_ns: None,
            paused: false,
        });
        parts.iter().for_each(|part| simulation.install(part));
        simulation
    }

    fn anchor(&mut self, ns: u64) {
        self.writer.fact(&Fact::Anchor(Anchor {
            ticks: ns,
            boot_ns: ns,
            wall_ns: ns,
        }));
    }

    fn install(&mut self, hardware: &Hardware) {
        let name = format!("part-{}", self.parts.len());
        self.writer.fact(&Fact::Domain(Domain {
            name: name.clone(),
            scope: if hardware.is_gpu {
                Scope::Gpu
            } else {
                Scope::Package
            },
            parent: None,
            devices: Vec::from_iter(hardware.is_gpu.then(|| name.clone())),
            description: "simulated".to_owned(),
            setup: Setup {
                power_cap_w: hardware.cap_watts,
                ..Setup::default()
            },
        }));
        for (index, sensor) in hardware.sensors.iter().enumerate() {
            self.writer.fact(&Fact::Sensor(Sensor {
                name: format!("{name}:{index}"),
                domain: name.clone(),
                source: "simulated".to_owned(),
                unit: match sensor.is_power {
                    true => Unit::Power {
                        watts_per_count: UNITS_A_COUNT,
                    },
                    false => Unit::Energy {
                        joules_per_count: UNITS_A_COUNT,
                        wraps_at: None,
                    },
                },
                response: self.options.calibrated.then(|| Response {
                    period_ns: nanoseconds(sensor.period_s),
                    lag_ns: Some(nanoseconds(sensor.lag_s)),
                    smoothing_ns: Some(nanoseconds(sensor.smoothing_s)),
                }),
            }));
        }
        let (device, baselines) = (self.name(Kind::Device, &name), Baselines::default());
        let running = Running::new(hardware.clone(), &mut self.dice);
        self.parts.push((running, device, self.sensors, baselines));
        self.sensors += hardware.sensors.len();
    }

    pub fn name(&mut self, kind: Kind, text: &str) -> NameId {
        let next = NameId(self.names.len() as u32);
        let id = *self.ids.entry((kind, text.to_owned())).or_insert(next);
        if id == next {
            self.names.push((kind, text.to_owned()));
            let text = text.to_owned();
            self.writer.fact(&Fact::Name { id, kind, text });
        }
        id
    }

    /// Each as its name, its milliseconds and its watts above idle.
    pub fn tasks<const N: usize>(&mut self, kind: Kind, tasks: [(&str, f64, f64); N]) -> [Task; N] {
        tasks.map(|(name, length_ms, watts)| Task {
            name: Some((kind, self.name(kind, name))),
            within: None,
            length_s: length_ms / 1e3,
            watts,
        })
    }

    /// Fills some lanes of a part, in these seconds of the program's work, and runs them.
    pub fn run(
        &mut self,
        part: usize,
        lanes: u32,
        span_s: Range<f64>,
        mut fill: impl FnMut(&mut Lane<'_>),
    ) {
        let span_s = MARGIN_S + REST_S + span_s.start..MARGIN_S + REST_S + span_s.end;
        let mut works = Vec::new();
        for number in (0..lanes).map(|lane| part as u32 * lanes + lane) {
            fill(&mut Lane {
                works: &mut works,
                dice: &mut self.dice,
                number,
                span_s: span_s.clone(),
            });
        }
        self.end_s = self.end_s.max(span_s.end);
        self.play(part, &works, span_s.end);
    }

    /// How far the program's work has been filled.
    pub fn done_s(&self) -> f64 {
        (self.end_s - MARGIN_S - REST_S).max(0.0)
    }

    fn play(&mut self, part: usize, works: &[Work], until_s: f64) {
        let (running, device, first, baselines) = &mut self.parts[part];
        let (joules, readings) = running.play(works, until_s, &mut self.dice);
        let mut counter = readings[0]
            .iter()
            .map(|it| (it.time_ns as f64 / 1e9, it.value as f64 * UNITS_A_COUNT));
        match running.hardware.sensors[0].is_power {
            true => baselines.add_power(&mut counter),
            false => baselines.counter.extend(counter),
        }
        for (work, joules) in works.iter().zip(joules) {
            for name in std::iter::once(work.name).chain(work.within) {
                let truth = self.truths.entry(name).or_default();
                truth.joules += joules;
                truth.seconds += work.span_s.end - work.span_s.start;
            }
        }
        baselines.add_work(works.iter().map(|work| (work.name, work.span_s.clone())));
        let (device, by_sensor) = (*device, [vec![Vec::new(); *first], readings].concat());
        self.writer
            .append(&self.packer.readings(&by_sensor).unwrap())
            .unwrap();

        let (on_device, on_host): (Vec<_>, Vec<_>) =
            works.iter().partition(|it| it.kind.runs_on_device());
        let frames = if self.options.profile_mode {
            let mut fold = Fold::new(SLICE_NS, SLICE_NS);
            feed(&on_host, &mut fold);
            fold.activities(activities(&on_device, device));
            vec![self.packer.profile(&fold.take())]
        } else {
            let mut encoder = TraceEncoder::default();
            feed(&on_host, &mut encoder);
            let work = self.packer.activities(&activities(&on_device, device));
            vec![self.packer.trace(&mut encoder), work]
        };
        for frame in frames {
            self.writer.append(&frame.unwrap()).unwrap();
        }
    }

    /// Closes the run.
    pub fn finish(mut self) -> Case {
        let time_ns = nanoseconds(self.end_s + REST_S);
        for part in 0..self.parts.len() {
            self.play(part, &[], self.end_s + REST_S + MARGIN_S);
        }
        self.anchor(time_ns);
        let status = Some(Status::Code(0));
        self.writer.fact(&Fact::Ended { time_ns, status });
        self.writer.flush().unwrap();
        for (.., baselines) in self.parts {
            for (name, [integrated, by_time]) in baselines.finish() {
                let truth = self.truths.get_mut(&name).unwrap();
                truth.integrated += integrated;
                truth.by_time += by_time;
            }
        }
        let programs = self.truths.into_iter().filter_map(|(name, truth)| {
            let (kind, text) = &self.names[name.0 as usize];
            matches!(kind, Kind::User | Kind::Kernel).then(|| (text.clone(), truth))
        });
        Case::new(programs.collect(), self.scratch, vec![RUN.into()])
    }
}

/// Each lane's visits as a stint.
fn feed(visits: &[&Work], sink: &mut impl EventSink) {
    for visits in visits.chunk_by(|a, b| a.lane == b.lane) {
        let thread = Thread {
            lane: visits[0].lane,
            tid: 100 + visits[0].lane,
            ..Thread::default()
        };
        sink.begin(thread, nanoseconds(visits[0].span_s.start), &[]);
        for visit in visits {
            let names = || visit.within.into_iter().chain([visit.name]);
            names()
                .for_each(|name| sink.event(nanoseconds(visit.span_s.start), Event::Enter(name)));
            names().for_each(|_| sink.event(nanoseconds(visit.span_s.end), Event::Exit));
        }
        sink.end(nanoseconds(visits[visits.len() - 1].span_s.end), false);
    }
}

fn activities(works: &[&Work], device: NameId) -> Activities {
    let mut batch = Activities::default();
    for work in works {
        let start_ns = nanoseconds(work.span_s.start);
        batch.list.push(Activity {
            shape: None,
            process: 0,
            name: work.name,
            device,
            stream: work.lane.into(),
            start_ns,
            end_ns: nanoseconds(work.span_s.end),
            bytes: 0,
            launch: work.within.map(|region| Launch {
                path: batch.paths.child(PathId::ROOT, region),
                tid: 100,
                time_ns: start_ns,
            }),
        });
    }
    batch
}
