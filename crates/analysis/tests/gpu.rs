//! The GPU figures of a recording whose every time is known, as a trace and as a profile.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use ergscope_analysis::{Analyser, Analysis, GpuRegion, Selection};
use ergscope_model::*;

const US: u64 = 1000;
const MS: u64 = 1000 * US;
const START_NS: u64 = 5000 * MS;
const DEVICE: &str = "kfd:4";

/// One thread and one GPU. Times count from the program's start.
#[derive(Clone, Default)]
struct Recording {
    names: Vec<(Kind, &'static str)>,
    events: Vec<(u64, Event)>,
    work: Activities,
    details: Details,
    pause: Option<Range<u64>>,
    is_profile: bool,
}

impl Recording {
    fn name(&mut self, kind: Kind, text: &'static str) -> NameId {
        let known = self.names.iter().position(|name| *name == (kind, text));
        NameId(known.unwrap_or_else(|| {
            self.names.push((kind, text));
            self.names.len() - 1
        }) as u32)
    }

    /// Give an outer one before those inside it, and leave a nanosecond between neighbours.
    fn host(&mut self, kind: Kind, name: &'static str, span: Range<u64>) {
        let name = self.name(kind, name);
        let (enter, exit) = (START_NS + span.start, START_NS + span.end);
        (self.events).extend([(enter, Event::Enter(name)), (exit, Event::Exit)]);
        self.events.sort_by_key(|event| event.0);
    }

    fn kernel(&mut self, region: &'static str, span: Range<u64>) {
        let (region, device) = (
            self.name(Kind::User, region),
            self.name(Kind::Device, DEVICE),
        );
        let launch = Launch {
            path: self.work.paths.child(PathId::ROOT, region),
            tid: 1,
            time_ns: START_NS + span.start - 5 * US,
        };
        let name = self.name(Kind::Kernel, "kernel");
        self.work.list.push(Activity {
            process: 0,
            name,
            device,
            stream: 0,
            start_ns: START_NS + span.start,
            end_ns: START_NS + span.end,
            bytes: 0,
            launch: Some(launch),
            shape: None,
        });
    }

    fn detail(&mut self, region: &'static str, time_ns: u64, subject: Subject, value: f64) {
        let region = self.name(Kind::User, region);
        let path = self.details.paths.child(PathId::ROOT, region);
        self.details.list.push(Detail {
            process: 0,
            time_ns: START_NS + time_ns,
            path,
            subject,
            values: Tally::of(value),
        });
    }

    fn allocate(&mut self, region: &'static str, time_ns: u64, bytes: f64, held: f64) {
        let device = self.name(Kind::Device, DEVICE);
        self.detail(region, time_ns, Subject::Allocated { device }, bytes);
        self.detail(region, time_ns, Subject::InUse { device }, held);
    }

    /// The trace's analysis and the profile's.
    fn analyses(&self, selection: &Selection) -> [Analysis; 2] {
        [false, true].map(|is_profile| {
            let mut source = Self {
                is_profile,
                ..self.clone()
            };
            let mut analyser = Analyser::new(Vec::new(), selection);
            analyser.add(&mut source).unwrap();
            analyser.finish().unwrap()
        })
    }
}

impl Source for Recording {
    type Error = Infallible;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Infallible> {
        let (process, time_ns, paused) = (0, START_NS, false);
        for boot_ns in [START_NS, START_NS + 1000 * MS] {
            each(Fact::Anchor(Anchor {
                ticks: boot_ns,
                boot_ns,
                wall_ns: boot_ns,
            }));
        }
        for (id, &(kind, text)) in (0..).zip(&self.names) {
            let (id, text) = (NameId(id), text.to_owned());
            each(Fact::Name { id, kind, text });
        }
        each(Fact::Started {
            time_ns,
            from_ns: time_ns,
            until_ns: None,
            paused,
        });
        each(Fact::Process {
            id: process,
            pid: 1,
            name: String::new(),
            rank: None,
            time_ns,
            paused,
        });
        each(Fact::Recording { process });
        for (time_ns, measuring) in self
            .pause
            .iter()
            .flat_map(|it| [(it.start, false), (it.end, true)])
        {
            each(Fact::Switch {
                process,
                time_ns: START_NS + time_ns,
                measuring,
            });
        }
        each(Fact::Ended {
            time_ns: START_NS + 1000 * MS,
            status: Some(Status::Code(0)),
        });
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Infallible> {
        let stint = Stint {
            start_ticks: START_NS,
            end_ticks: START_NS + 1000 * MS,
            last: true,
            ..Stint::default()
        };
        if self.is_profile {
            let mut fold = Fold::new(MS, MS);
            fold.begin(stint.thread, stint.start_ticks, &[]);
            (self.events.iter()).for_each(|&(ticks, event)| fold.event(ticks, event));
            fold.end(stint.end_ticks, true);
            fold.activities(self.work.clone());
            sink.profile(fold.take());
        } else {
            sink.stint(stint, self.events.iter().copied());
            sink.activities(self.work.clone());
        }
        sink.details(self.details.clone());
        Ok(())
    }

    fn damage(&self) -> Option<Warning> {
        None
    }
}

fn region<'a>(analysis: &'a Analysis, name: &str) -> &'a GpuRegion {
    let mut regions = analysis.gpu.as_ref().unwrap().regions.iter();
    regions.find(|region| region.name == name).unwrap()
}

#[track_caller]
fn assert_ms(seconds: Option<f64>, expected_ms: f64) {
    let found_ms = seconds.unwrap() * 1e3;
    assert!(
        (found_ms - expected_ms).abs() < 0.01,
        "{found_ms} ms, not {expected_ms}"
    );
}

/// For 100 ms two streams cover 30 of every 100 µs between them. After 300 ms of `load`, one
/// kernel runs for 100 ms.
fn starved() -> Recording {
    let mut recording = Recording::default();
    recording.host(Kind::User, "launch-bound", 100 * MS - 10 * US..200 * MS - 1);
    for start in (100 * MS..200 * MS).step_by(100 * US as usize) {
        recording.kernel("launch-bound", start..start + 20 * US);
        recording.kernel("launch-bound", start + 10 * US..start + 30 * US);
    }
    recording.host(Kind::User, "load", 200 * MS..500 * MS - 1);
    recording.host(Kind::User, "solve", 500 * MS..600 * MS + 1);
    recording.host(Kind::GpuApi, "hipDeviceSynchronize", 510 * MS..600 * MS);
    recording.host(Kind::GpuApi, "hsa_signal_wait", 520 * MS..590 * MS);
    recording.kernel("solve", 500 * MS..600 * MS);
    recording
}

#[test]
fn idle_time_counts_overlaps_once_and_names_what_the_host_did() {
    for analysis in starved().analyses(&Selection::default()) {
        let gpu = analysis.gpu.as_ref().unwrap();
        let [device] = &gpu.devices[..] else { panic!() };
        assert_ms(device.busy_s, 130.0);
        assert_ms(device.usage.idle_s, 370.0);
        assert_eq!((device.usage.kernels, device.usage.memory), (2001, None));
        let [gap] = &device.gaps[..] else { panic!() };
        assert_ms(Some(gap.start_s), 199.93);
        assert_ms(Some(gap.length_s), 300.07);
        assert_eq!(gap.host.as_ref().unwrap().0, ["load"]);

        let usage = |name| &region(&analysis, name).devices[0].1;
        assert_ms(usage("launch-bound").idle_s, 70.0);
        assert_ms(usage("load").idle_s, 300.0);
        assert_ms(usage("solve").idle_s, 0.0);
        assert_ms(Some(usage("launch-bound").queued_s), 10.0);
        let sync = region(&analysis, "solve").calls.sync;
        assert_ms(Some(sync.total_s), 90.0);
        assert_eq!((sync.calls, gpu.calls.sync), (1, sync));
    }
}

#[test]
fn a_pause_and_the_time_outside_a_selection_are_not_idle() {
    let mut paused = starved();
    paused.pause = Some(250 * MS..450 * MS);
    for analysis in paused.analyses(&Selection::default()) {
        let device = &analysis.gpu.unwrap().devices[0];
        assert_ms(device.usage.idle_s, 170.0);
        assert_eq!(device.gaps, []);
    }
    let late = Selection {
        since: Some(Duration::from_millis(150)),
        ..Selection::default()
    };
    for analysis in starved().analyses(&late) {
        assert_ms(analysis.gpu.unwrap().devices[0].usage.idle_s, 335.0);
    }
}

#[test]
fn a_region_has_the_memory_that_was_held_while_it_ran() {
    let mut recording = starved();
    let device = recording.name(Kind::Device, DEVICE);
    recording.allocate("set-up", 10 * MS, 1000.0, 1000.0);
    recording.allocate("load", 300 * MS, 5000.0, 6000.0);
    recording.detail("load", 500 * MS - 2 * US, Subject::Freed { device }, 5000.0);
    recording.allocate("solve", 505 * MS, 20.0, 1020.0);
    for analysis in recording.analyses(&Selection::default()) {
        let memory = |name| region(&analysis, name).devices[0].1.memory.unwrap();
        let peaks = ["launch-bound", "load", "solve"].map(|name| memory(name).peak_bytes);
        assert_eq!(peaks, [1000, 6000, 1020]);
        let whole = analysis.gpu.unwrap().devices[0].usage.memory.unwrap();
        let found = (whole.allocations, whole.allocated_bytes, whole.peak_bytes);
        assert_eq!(found, (3, 6020, 6000));
    }
    let solve = Selection {
        region: Some("solve".to_owned()),
        ..Selection::default()
    };
    for analysis in recording.analyses(&solve) {
        let device = &analysis.gpu.unwrap().devices[0];
        assert_eq!(device.usage.memory.unwrap().peak_bytes, 1020);
        assert_eq!(device.busy_s, None);
    }
}

#[test]
fn a_rotated_counter_is_scaled_by_the_launches_of_each_size() {
    let mut recording = Recording::default();
    let (kernel, device) = (
        recording.name(Kind::Kernel, "kernel"),
        recording.name(Kind::Device, DEVICE),
    );
    // Nine small launches, of which three are counted, and one large one.
    for (launch, blocks) in (1..).zip([2, 2, 2, 2, 2, 2, 2, 2, 2, 100]) {
        let time_ns = launch * MS;
        recording.kernel("loop", time_ns..time_ns + US);
        let shape = Shape {
            grid: Some([blocks, 1, 1]),
            ..Shape::default()
        };
        recording.detail("loop", time_ns, Subject::Launches { kernel, shape }, 1e3);
        for (counter, adds, is_counted) in [
            ("all", true, true),
            ("mean", false, launch > 6),
            ("sum", true, launch > 6),
        ] {
            let subject = Subject::Counter {
                kernel,
                device,
                counter: recording.name(Kind::Label, counter),
                unit: None,
                blocks: blocks.into(),
                adds,
            };
            if is_counted {
                recording.detail("loop", time_ns, subject, f64::from(blocks) / 4.0);
            }
        }
    }
    let by_kernel = Selection {
        region: Some("kernel".to_owned()),
        ..Selection::default()
    };
    for selection in [Selection::default(), by_kernel] {
        for analysis in recording.analyses(&selection) {
            let rows = analysis.kernel_counters.iter();
            let rows: Vec<_> = rows
                .map(|it| (it.value, it.counted, it.is_scaled()))
                .collect();
            assert_eq!(rows, [(29.5, 10, false), (2.95, 4, true), (29.5, 4, true)]);
        }
    }
}
