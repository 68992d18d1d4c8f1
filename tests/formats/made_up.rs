//! Runs of a few kilobytes that hold every kind of frame between them. Real ones are too large to
//! mutate well.

use std::path::Path;

use ergscope_model::mpi::{Flow, Pattern, Route, Traffic, Volume};
use ergscope_model::*;
use ergscope_store::TraceEncoder;

use crate::job::{Job, Skew};
use crate::node_file::{self, MS, NodeFile, thread, ticks};

pub const START_NS: u64 = 1000 * MS;
const STEP_NS: u64 = 5 * MS;
const STEPS: u64 = 12;
pub const END_NS: u64 = START_NS + STEPS * STEP_NS;
const NAMES: [(Kind, &str); 14] = [
    (Kind::User, "main"),
    (Kind::GpuApi, "cudaLaunchKernel"),
    (Kind::Kernel, "_Z4gemmIfEvPT_"),
    (Kind::Copy, "host_to_device"),
    (Kind::Device, "pci:0000:01:00.0"),
    (Kind::Mark, "step"),
    (Kind::Metric, "residual"),
    (Kind::Function, "tiny()"),
    (Kind::Range, "epoch"),
    (Kind::Label, "SQ_WAVES"),
    (Kind::Mpi, "MPI_Send"),
    (Kind::Added, "pause"),
    (Kind::Repeat, "_Z4gemmIfEvPT_"),
    (Kind::OpenMp, "parallel"),
];
const FACTS: &str = r#"{"fact":"domain","name":"gpu-0","scope":"gpu","parent":null,"devices":["pci:0000:01:00.0"],"description":"GPU","setup":{"power_cap_w":300}}
{"fact":"sensor","name":"gpu-0:energy","domain":"gpu-0","source":"a","unit":{"energy":{"joules_per_count":1e-6,"wraps_at":4294967296}},"response":{"period_ns":1000000,"lag_ns":500000,"smoothing_ns":0}}
{"fact":"sensor","name":"gpu-0:power","domain":"gpu-0","source":"b","unit":{"power":{"watts_per_count":1}}}
{"fact":"sensor","name":"gpu-0:capped","domain":"gpu-0","source":"c","unit":{"gauge":{"quantity":"capped_percent","per_count":1}}}
{"fact":"metadata","key":"ergscope.sampling","value":"timers"}
{"fact":"cpu_counters","list":[{"name":"cycles","unit":null,"user_only":false}]}
{"fact":"untimed","name":7,"visits":100}
{"fact":"switch","process":0,"time_ns":1050000000,"measuring":false}
{"fact":"switch","process":0,"time_ns":1052000000,"measuring":true}
{"fact":"mismatch","ended":0,"inner":1,"count":1}
{"fact":"overhead","recording_ns":5,"waiting_ns":6}
{"fact":"cpu_time","time_ns":1010000000,"node_ns":9000000,"job_ns":8000000}
{"fact":"cpu_time","time_ns":1060000000,"node_ns":90000000,"job_ns":50000000}
{"fact":"mpi","step":"started","process":0,"rank":0,"size":2}
{"fact":"code","of":"resolved","module":1,"texts":["f","/f.c"],"places":[[16,0,1,0,1,2,7]]}
{"fact":"code","of":"text","file":"/f.c","lines":[[7,"x++;"]]}"#;
const SUBJECTS: &str = r#"{"subject":"launches","kernel":2,"shape":{"grid":[8,1,1],"block":[64,1,1]}}
{"subject":"arguments","call":1,"text":"stream=0"}
{"subject":"allocated","device":4}
{"subject":"in_use","device":4}
{"subject":"freed","device":4}
{"subject":"counter","kernel":2,"device":4,"counter":9,"blocks":8,"adds":true}
{"subject":"pc_samples","kernel":2,"device":4,"stall":9,"code":1,"offset":16}
{"subject":"cpu_count","counter":0,"part":"count"}
{"subject":"cpu_count","counter":0,"part":"counted_ns"}
{"subject":"growth","metric":6}"#;

/// Two nodes whose clocks differ, with messages and collectives.
pub fn mpi(path: &Path) {
    let late = Skew {
        offset_ns: 3_000_000,
        ..Skew::default()
    };
    let mut job = Job::new(path, &[Skew::default(), late], 1, 1);
    for pattern in [Pattern::OneToAll, Pattern::AllToOne] {
        job.step(|rank| u64::from(rank + 1) * 10 * MS);
        job.hand_over(0, 1);
        job.collective(pattern, Some(1));
    }
    job.finish(true);
}

/// One node with a GPU, as a trace or as a profile.
pub fn gpu(path: &Path, is_trace: bool) {
    let mut file = NodeFile::new(&node_file::folder(path), 0, START_NS, 0);
    file.names(NAMES.into_iter());
    file.add_rank(0);
    file.add_sensor("package-0", Scope::Package);
    for line in FACTS.lines() {
        file.writer.fact(&serde_json::from_str(line).unwrap());
    }
    let mut paths = Paths::default();
    let main = paths.child(PathId::ROOT, NameId(0));
    let mut frames = Vec::new();
    if is_trace {
        let mut encoder = TraceEncoder::default();
        events(&mut encoder);
        frames.push(file.packer.trace(&mut encoder));
        frames.push(file.packer.activities(&work(paths.clone(), main)));
    } else {
        let mut fold = Fold::new(MS, ticks(MS));
        events(&mut fold);
        fold.activities(work(paths.clone(), main));
        frames.push(file.packer.profile(&fold.take()));
    }
    frames.push(file.packer.details(&details(paths.clone(), main)));
    frames.push(file.packer.samples(&samples(paths.clone(), main)));
    frames.push(file.packer.traffic(&traffic(paths, main)));
    for frame in frames {
        file.writer.append(&frame.unwrap()).unwrap();
    }
    let series = |value: fn(u64) -> u64| {
        let reading = |ms| Reading {
            time_ns: START_NS + ms * MS,
            value: value(ms),
        };
        Vec::from_iter((0..=STEPS * STEP_NS / MS).map(reading))
    };
    file.readings(&[
        series(|ms| 50_000 * ms),
        series(|ms| 200_000 * ms + 9_000 * (ms % 5)),
        series(|ms| 200 + ms % 5),
        series(|ms| ms % 2 * 100),
    ]);
    file.close(END_NS);
}

fn events(sink: &mut impl EventSink) {
    sink.begin(thread(0), ticks(START_NS), &[NameId(0)]);
    for step in 0..STEPS {
        let at = |us: u64| ticks(START_NS + step * STEP_NS + us * 1000);
        sink.event(at(0), Event::Enter(NameId(1)));
        sink.event(at(20), Event::Exit);
        sink.event(at(30), Event::Mark(NameId(5)));
        sink.event(at(40), Event::Metric(NameId(6), step as f64));
        let other = match step {
            3 => Event::Enter(NameId(11)),
            4 => Event::Enter(NameId(13)),
            _ => Event::Untimed(NameId(7), 10),
        };
        sink.event(at(50), other);
        sink.event(at(2000), Event::Exit);
    }
    sink.end(ticks(END_NS), true);
}

fn work(paths: Paths, path: PathId) -> Activities {
    let activity = |step| {
        let time_ns = START_NS + step * STEP_NS;
        Activity {
            process: 0,
            name: NameId([2, 3, 2, 8, 2, 12][step as usize % 6]),
            device: NameId(4),
            stream: step % 2,
            start_ns: time_ns + MS / 10,
            end_ns: time_ns + (1 + step % 4) * MS,
            bytes: step % 2 * 4096,
            launch: Some(Launch {
                path,
                tid: thread(0).tid,
                time_ns,
            }),
            shape: Some(Shape {
                grid: Some([8, 1, 1]),
                ..Shape::default()
            }),
        }
    };
    let list = (0..STEPS).map(activity).collect();
    Activities { paths, list }
}

fn details(paths: Paths, path: PathId) -> Details {
    let detail = |(subject, step): (&str, u64)| Detail {
        process: 0,
        time_ns: START_NS + step * STEP_NS,
        path,
        subject: serde_json::from_str(subject).unwrap(),
        values: Tally::of(1024.0),
    };
    let list = SUBJECTS.lines().zip(0..).map(detail).collect();
    Details { paths, list }
}

fn samples(paths: Paths, path: PathId) -> Samples {
    let (mut stacks, module) = (Paths::default(), ModuleId(1));
    let outer = stacks.child(PathId::ROOT, NameId(0));
    let inner = stacks.child(outer, NameId(1));
    let sample = |step| Sample {
        process: Some(0),
        tid: thread(0).tid,
        time_ns: START_NS + step * STEP_NS,
        weight_ns: STEP_NS,
        path,
        stack: [outer, inner][step as usize % 2],
        reach: Reach::Entry,
    };
    Samples {
        list: (0..STEPS).map(sample).collect(),
        places: [16, 32].map(|address| Place { module, address }).into(),
        paths,
        stacks,
        lost: 1,
    }
}

fn traffic(mut paths: Paths, outer: PathId) -> Traffic {
    let route = Route {
        process: 0,
        path: paths.child(outer, NameId(10)),
        flow: Flow::Sent,
        size_bits: 4,
        peer: Some(1),
    };
    let list = vec![Volume {
        route,
        time_ns: START_NS,
        count: 2,
        bytes: 16,
    }];
    Traffic { paths, list }
}
