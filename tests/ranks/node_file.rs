//! Writes a made-up node's file as a collector would.

use ergscope_model::{
    Anchor, CodeFact, Domain, Ending, Fact, Kind, NameId, Reading, Scope, Sensor, Status, Thread,
    Unit,
};
use ergscope_store::{Folder, Packer, Writer};

pub const MS: u64 = 1_000_000;
/// As the collector does.
pub const FLUSH_NS: u64 = 250 * MS;
/// Some time in 2026.
const WALL_NS: u64 = 1_790_000_000_000 * MS;

/// Its ticks are its boot time, at 3 GHz.
pub fn ticks(boot_ns: u64) -> u64 {
    3 * boot_ns
}

pub fn thread(process: u32) -> Thread {
    Thread {
        process,
        lane: 0,
        tid: 1000 + process,
        nested: false,
    }
}

pub struct NodeFile {
    pub writer: Writer,
    pub packer: Packer,
    start_ns: u64,
    wall_error_ns: i64,
    processes: u32,
}

impl NodeFile {
    /// The run starts at `start_ns` of its boot clock, when its wall clock is off by `wall_error_ns`.
    pub fn new(folder: &Folder, node: usize, start_ns: u64, wall_error_ns: i64) -> Self {
        let host = format!("n{node:05}");
        let mut file = Self {
            writer: Writer::create(&folder.node_file(&host)).unwrap(),
            packer: Packer::new().unwrap(),
            start_ns,
            wall_error_ns,
            processes: 0,
        };
        file.writer.fact(&Fact::Node { host });
        file.anchor(start_ns);
        file.writer.fact(&Fact::Started {
            time_ns: start_ns,
            from_ns: start_ns,
            until_ns: None,
            paused: false,
        });
        file
    }

    pub fn anchor(&mut self, boot_ns: u64) {
        self.writer.fact(&Fact::Anchor(Anchor {
            ticks: ticks(boot_ns),
            boot_ns,
            wall_ns: (WALL_NS + boot_ns - self.start_ns).saturating_add_signed(self.wall_error_ns),
        }));
    }

    pub fn names<'a>(&mut self, names: impl Iterator<Item = (Kind, &'a str)>) {
        for (id, (kind, text)) in (0..).map(NameId).zip(names) {
            let text = text.into();
            self.writer.fact(&Fact::Name { id, kind, text });
        }
    }

    /// Processes are numbered from 0.
    pub fn add_rank(&mut self, rank: u32) {
        let id = self.processes;
        self.processes += 1;
        self.writer.fact(&Fact::Process {
            id,
            pid: thread(id).tid,
            name: "solver".into(),
            rank: Some(rank),
            time_ns: self.start_ns,
            paused: false,
        });
        self.writer.fact(&Fact::Recording { process: id });
    }

    /// A domain with a counter of microjoules.
    pub fn add_sensor(&mut self, name: &str, scope: Scope) {
        self.writer.fact(&Fact::Domain(Domain {
            name: name.into(),
            scope,
            parent: None,
            devices: Vec::new(),
            description: "made up".into(),
            setup: Default::default(),
        }));
        self.writer.fact(&Fact::Sensor(Sensor {
            name: format!("{name}:energy"),
            domain: name.into(),
            source: format!("/sys/class/powercap/{name}/energy_uj"),
            unit: Unit::Energy {
                joules_per_count: 1e-6,
                wraps_at: None,
            },
            response: None,
        }));
    }

    pub fn readings(&mut self, by_sensor: &[Vec<Reading>]) {
        let frame = self.packer.readings(by_sensor).unwrap();
        self.writer.append(&frame).unwrap();
    }

    pub fn close(mut self, time_ns: u64) {
        for process in 0..self.processes {
            self.writer.fact(&Fact::ProcessEnded {
                process,
                time_ns,
                ending: Ending::Exited,
                resources: None,
            });
        }
        self.anchor(time_ns + MS);
        let status = Some(Status::Code(0));
        self.writer.fact(&Fact::Ended { time_ns, status });
        self.writer.fact(&Fact::Code(CodeFact::Settled));
        self.writer.flush().unwrap();
    }
}

/// A new run, in a folder that must not hold one.
pub fn folder(path: &std::path::Path) -> Folder {
    std::fs::create_dir_all(path).unwrap();
    let manifest = ergscope_store::Manifest::new(vec!["./solver".into()]);
    let text = serde_json::to_vec(&manifest).unwrap();
    std::fs::write(path.join("run.json"), text).unwrap();
    Folder::open(path).unwrap()
}
