//! A made-up profile of many nodes, whose true times and joules are known.
//!
//! Each rank passes through 199 regions in turn, in phases, for 0.1 to 2 ms each. Its node has a
//! package and a memory counter that tick every millisecond.

use std::path::Path;

use ergscope_model::{Event, EventSink, Fold, Kind, NameId, Reading, Scope};
use fastrand::Rng;

use crate::node_file::{self, FLUSH_NS, MS, NodeFile, thread, ticks};

pub const RANKS_A_NODE: u32 = 8;
pub const PATHS: usize = 200;
/// Each phase is a region with the next so many regions inside it.
const PHASE: usize = 10;
const IDLE_WATTS: f64 = 90.0;
/// The memory's part of the power.
const MEMORY: f64 = 0.15;

pub struct Cluster {
    pub nodes: usize,
    pub length_ns: u64,
    /// This rank takes three times as long over this region.
    pub laggard: (u32, usize),
}

/// Exclusive, by region. The first is `main`.
pub struct Truth {
    pub seconds: Vec<f64>,
    pub joules: Vec<f64>,
}

pub fn name(region: usize) -> String {
    match region {
        0 => "main".into(),
        _ if region % PHASE == 1 => format!("phase_{}", region / PHASE),
        _ => format!("solver::stage_{region}"),
    }
}

fn watts(region: usize) -> f64 {
    6.0 + (region / PHASE * 7 % 11) as f64 + (region * 5 % 7) as f64
}

/// Where a rank has got to.
struct Rank {
    open: Vec<NameId>,
    region: usize,
    until_ns: u64,
}

impl Cluster {
    pub fn write(&self, path: &Path) -> Truth {
        let folder = node_file::folder(path);
        let mut truth = Truth {
            seconds: vec![0.0; PATHS],
            joules: vec![0.0; PATHS],
        };
        let names: Vec<_> = (0..PATHS).map(name).collect();
        for node in 0..self.nodes {
            let mut dice = Rng::with_seed(node as u64);
            let start_ns = dice.u64(100_000 * MS..100_000_000 * MS);
            let mut file = NodeFile::new(&folder, node, start_ns, 0);
            file.add_sensor("package-0", Scope::Package);
            file.add_sensor("dram-0", Scope::Memory);
            file.names(names.iter().map(|name| (Kind::User, &**name)));
            let first = node as u32 * RANKS_A_NODE;
            (first..first + RANKS_A_NODE).for_each(|rank| file.add_rank(rank));
            let mut node = Node {
                cluster: self,
                first,
                start_ns,
                gain: 0.9 + 0.2 * dice.f64(),
                drawn_j: vec![0.0; (self.length_ns / MS) as usize + 1],
                dice,
                truth: &mut truth,
            };
            node.run(&mut file);
            file.close(start_ns + self.length_ns);
        }
        truth
    }
}

struct Node<'a> {
    cluster: &'a Cluster,
    first: u32,
    start_ns: u64,
    /// No two chips draw alike.
    gain: f64,
    /// By millisecond.
    drawn_j: Vec<f64>,
    dice: Rng,
    truth: &'a mut Truth,
}

impl Node<'_> {
    fn run(&mut self, file: &mut NodeFile) {
        let starting = |_| Rank {
            open: Vec::new(),
            region: PATHS,
            until_ns: 0,
        };
        let mut ranks: Vec<_> = (0..RANKS_A_NODE).map(starting).collect();
        let (mut fold, mut total_j) = (Fold::new(MS, ticks(MS)), 0.0);
        for from_ns in (0..self.cluster.length_ns).step_by(FLUSH_NS as usize) {
            let to_ns = self.cluster.length_ns.min(from_ns + FLUSH_NS);
            let is_last = to_ns == self.cluster.length_ns;
            for (process, rank) in (0..).zip(&mut ranks) {
                fold.begin(thread(process), ticks(self.start_ns + from_ns), &rank.open);
                while rank.until_ns < to_ns {
                    self.go_on(self.first + process, rank, &mut fold);
                }
                fold.end(ticks(self.start_ns + to_ns), is_last);
            }
            let frame = file.packer.profile(&fold.take()).unwrap();
            file.writer.append(&frame).unwrap();
            let mut by_sensor = [Vec::new(), Vec::new()];
            for tick in from_ns / MS..to_ns / MS + u64::from(is_last) {
                let time_ns = self.start_ns + tick * MS + self.dice.u64(..20_000);
                for (readings, part) in by_sensor.iter_mut().zip([1.0 - MEMORY, MEMORY]) {
                    let value = (1e9 + 1e6 * part * total_j) as u64;
                    readings.push(Reading { time_ns, value });
                }
                total_j += self.drawn_j[tick as usize] * (0.98 + 0.04 * self.dice.f64());
            }
            file.readings(&by_sensor);
            file.anchor(self.start_ns + to_ns);
        }
    }

    /// Enters the next region.
    fn go_on(&mut self, number: u32, rank: &mut Rank, fold: &mut Fold) {
        let now = ticks(self.start_ns + rank.until_ns);
        rank.region = match rank.region {
            PATHS => 0,
            region => region % (PATHS - 1) + 1,
        };
        let region = rank.region;
        let depth = usize::from(region > 0) + usize::from(region > 0 && region % PHASE != 1);
        for _ in rank.open.drain(depth.min(rank.open.len())..) {
            fold.event(now, Event::Exit);
        }
        rank.open.push(NameId(region as u32));
        fold.event(now, Event::Enter(NameId(region as u32)));

        let usual_ns = (1 + region as u64 * 13 % 20) * MS / 10;
        let factor = 1 + 2 * u64::from(self.cluster.laggard == (number, region));
        let length_ns = factor * self.dice.u64(usual_ns * 4 / 5..usual_ns * 6 / 5);
        let (from_ns, to_ns) = (rank.until_ns, rank.until_ns + length_ns);
        rank.until_ns = to_ns;
        let to_ns = to_ns.min(self.cluster.length_ns);
        let watts = self.gain * (watts(region) + IDLE_WATTS / f64::from(RANKS_A_NODE));
        self.truth.seconds[region] += (to_ns - from_ns) as f64 / 1e9;
        self.truth.joules[region] += watts * (to_ns - from_ns) as f64 / 1e9;
        for tick in from_ns / MS..to_ns.div_ceil(MS) {
            let inside_ns = to_ns.min((tick + 1) * MS) - from_ns.max(tick * MS);
            self.drawn_j[tick as usize] += watts * inside_ns as f64 / 1e9;
        }
    }
}
