//! Writes a run as a collector would that is killed just before it closes it.

use std::time::{SystemTime, UNIX_EPOCH};

use ergscope_model::*;
use ergscope_store::{Claim, Manifest, Packer, Writer};

use crate::support::{RUN, Scratch};

pub const WATTS: f64 = 100.0;
const MS: u64 = 1_000_000;
const START_NS: u64 = 1000 * MS;
const LENGTH_MS: u64 = 4000;
const DEVICE: &str = "0000:01:00.0";

/// Two ranks, whose ids are their ranks, on a GPU of steady power for 4 s.
pub struct Recording {
    writer: Writer,
    packer: Packer,
    names: Vec<(Kind, String)>,
}

/// Who launched something, in which region, and how many milliseconds into the run.
#[derive(Clone, Copy)]
pub struct Origin {
    pub rank: u32,
    pub region: Option<&'static str>,
    pub ms: u64,
}

impl Recording {
    pub fn new(scratch: &Scratch) -> Self {
        let manifest = Manifest::new(vec!["./app".into()]);
        let mut claim = Claim::new(&scratch.path(RUN), manifest, true).unwrap();
        claim.commit();
        let mut writer = Writer::create(&claim.folder().node_file("node")).unwrap();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let anchors = [0, LENGTH_MS * MS].map(|ns| Anchor {
            ticks: START_NS + ns,
            boot_ns: START_NS + ns,
            wall_ns: now.as_nanos() as u64 + ns,
        });
        let processes = [0, 1].map(|id| Fact::Process {
            id,
            pid: 100 + id,
            name: "app".into(),
            rank: Some(id),
            time_ns: START_NS,
            paused: false,
        });
        let domain = Fact::Domain(Domain {
            name: "gpu0".into(),
            scope: Scope::Gpu,
            parent: None,
            devices: vec![DEVICE.into()],
            description: String::new(),
            setup: Setup::default(),
        });
        let sensor = Fact::Sensor(Sensor {
            name: "gpu0".into(),
            domain: "gpu0".into(),
            source: "test".into(),
            unit: Unit::Energy {
                joules_per_count: WATTS / 1000.0,
                wraps_at: None,
            },
            response: None,
        });
        let facts = anchors.map(Fact::Anchor).into_iter().chain(processes);
        (facts.chain([domain, sensor])).for_each(|fact| writer.fact(&fact));
        let readings = (0..=LENGTH_MS).map(|value| Reading {
            time_ns: START_NS + value * MS,
            value,
        });
        let mut packer = Packer::new().unwrap();
        let readings = packer.readings(&[readings.collect()]).unwrap();
        writer.append(&readings).unwrap();
        Self {
            writer,
            packer,
            names: Vec::new(),
        }
    }

    fn name(&mut self, kind: Kind, text: &str) -> NameId {
        let name = (kind, text.to_owned());
        let known = self.names.iter().position(|known| *known == name);
        let id = NameId(1 + known.unwrap_or(self.names.len()) as u32);
        if known.is_none() {
            let text = text.to_owned();
            self.writer.fact(&Fact::Name { id, kind, text });
            self.names.push(name);
        }
        id
    }

    fn path(&mut self, origin: Origin) -> (Paths, PathId) {
        let mut paths = Paths::default();
        let path = origin.region.map_or(PathId::ROOT, |region| {
            let region = paths.child(PathId::ROOT, self.name(Kind::User, region));
            paths.child(region, self.name(Kind::GpuApi, "hipLaunchKernel"))
        });
        (paths, path)
    }

    /// A kernel that runs for 1 s.
    pub fn kernel(&mut self, origin: Origin, name: &str) {
        let (paths, path) = self.path(origin);
        let time_ns = START_NS + origin.ms * MS;
        let list = vec![Activity {
            process: origin.rank,
            name: self.name(Kind::Kernel, name),
            device: self.name(Kind::Device, DEVICE),
            stream: 0,
            start_ns: time_ns,
            end_ns: time_ns + 1000 * MS,
            bytes: 0,
            launch: Some(Launch {
                path,
                tid: 1,
                time_ns,
            }),
            shape: None,
        }];
        let frame = self.packer.activities(&Activities { paths, list });
        self.writer.append(&frame.unwrap()).unwrap();
    }

    /// Stores the first `bytes` of a code object, in stretches that come out of order.
    pub fn code(&mut self, code: u64, file: &[u8], bytes: usize) {
        const STRETCH: usize = 1000;
        for (index, bytes) in file[..bytes].chunks(STRETCH).enumerate().rev() {
            let frame = self.packer.code(CodePart {
                code,
                total_bytes: file.len() as u64,
                offset: (index * STRETCH) as u64,
                bytes,
            });
            self.writer.append(&frame.unwrap()).unwrap();
        }
    }

    /// `at` is the code object, the function that the offset counts from, and the offset.
    pub fn samples(
        &mut self,
        origin: Origin,
        kernel: Option<&str>,
        at: (u64, Option<&str>, u64),
        stalls: &[(&str, u64)],
    ) {
        for &(stall, samples) in stalls {
            let subject = Subject::PcSamples {
                kernel: kernel.map(|name| self.name(Kind::Kernel, name)),
                device: self.name(Kind::Device, DEVICE),
                function: at.1.map(|name| self.name(Kind::Label, name)),
                stall: (!stall.is_empty()).then(|| self.name(Kind::Label, stall)),
                code: at.0,
                offset: at.2,
            };
            self.detail(origin, subject, samples);
        }
    }

    pub fn lost(&mut self, origin: Origin, samples: u64) {
        let device = self.name(Kind::Device, DEVICE);
        self.detail(origin, Subject::PcSamplesLost { device }, samples);
    }

    fn detail(&mut self, origin: Origin, subject: Subject, value: u64) {
        let (paths, path) = self.path(origin);
        let list = vec![Detail {
            process: origin.rank,
            time_ns: START_NS + origin.ms * MS,
            path,
            subject,
            values: Tally::of(value as f64),
        }];
        let frame = self.packer.details(&Details { paths, list });
        self.writer.append(&frame.unwrap()).unwrap();
    }
}
