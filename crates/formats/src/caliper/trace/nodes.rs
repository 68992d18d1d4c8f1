//! Event traces as recordings. Each file is a node, because each has a clock of its own,
//! unless it shares a sensor with others.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::Range;
use std::rc::Rc;

use ergscope_model::mpi::Exchanges;
use ergscope_model::{Fact, Lacks, NameId, Sink, Source, Warning, code};

use super::{Thread, Trace};
use crate::sensor_log::{Metrics, Sensors};
use crate::totals::{About, CallTree};
use crate::{Error, Nodes, Recording};

struct Run {
    tree: CallTree,
    about: About,
    traces: Vec<RefCell<Trace>>,
    /// The traces of each node.
    nodes: Vec<Range<usize>>,
    lacks: Lacks,
}

/// Some of a run's files: all as its nodes, or those of one node as its recording.
struct Files {
    run: Rc<Run>,
    indices: Range<usize>,
    is_one_node: bool,
    sensors: Sensors,
}

pub(in crate::caliper) fn into_nodes(
    mut traces: Vec<Trace>,
    tree: CallTree,
    mut about: About,
) -> Box<dyn Nodes> {
    // A file that is cut off has lost its start.
    let starts = traces.iter().map(|it| it.start_ns).filter(|&it| it > 0);
    let earliest_ns = starts.min().unwrap_or(0);
    // Wait states need a clock that counts from a boot, not from 1970. A log may start earlier.
    const DAY_NS: u64 = 86_400_000_000_000;
    about.epoch_ns = earliest_ns.saturating_sub(DAY_NS);
    for trace in &mut traces {
        trace.start_ns = trace.start_ns.max(earliest_ns) - about.epoch_ns;
    }
    traces.sort_by_key(|trace| trace.rank);
    let nodes = group(&mut traces, &mut about);
    let lacks = Lacks {
        messages: !traces
            .iter()
            .flat_map(|it| &it.threads)
            .any(Thread::has_messages),
        launch_times: true,
        ..Lacks::default()
    };
    Box::new(Files {
        indices: 0..traces.len(),
        is_one_node: false,
        sensors: Sensors::default(),
        run: Rc::new(Run {
            tree,
            about,
            traces: traces.into_iter().map(RefCell::new).collect(),
            nodes,
            lacks,
        }),
    })
}

/// The ranks of a host read the same sensors, which must count once.
fn group(traces: &mut [Trace], about: &mut About) -> Vec<Range<usize>> {
    let mut has_power = traces.iter().any(|it| !it.power.is_empty());
    if has_power && traces.len() > 1 && traces.iter().any(|it| it.host.is_none()) {
        has_power = false;
        traces
            .iter_mut()
            .for_each(|it| it.power = Default::default());
        let message = "the files hold power or energy, which is left out because they do not all \
                       name their hosts, so a sensor could count twice; record the global \
                       hostname, or give one file";
        (about.warnings).push(Warning::new(code::NO_SENSOR, message));
    }
    if has_power {
        traces.sort_by(|a, b| a.host.cmp(&b.host));
    }
    let mut end = 0;
    let nodes = traces.chunk_by(|a, b| has_power && a.host == b.host);
    let range = |node: &[Trace]| {
        end += node.len();
        end - node.len()..end
    };
    nodes.map(range).collect()
}

impl Files {
    fn traces(&self) -> impl Iterator<Item = RefMut<'_, Trace>> {
        self.run.traces[self.indices.clone()]
            .iter()
            .map(RefCell::borrow_mut)
    }
}

impl Nodes for Files {
    fn count(&self) -> usize {
        if self.is_one_node {
            1
        } else {
            self.run.nodes.len()
        }
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        let mut node = Self {
            run: Rc::clone(&self.run),
            indices: match self.is_one_node {
                true => self.indices.clone(),
                false => self.run.nodes[index].clone(),
            },
            is_one_node: true,
            sensors: Sensors::default(),
        };
        let mut metrics = Metrics::default();
        (node.traces()).for_each(|it| it.power.pass_to(&mut metrics, it.start_ns));
        node.sensors = metrics.finish(&[]);
        Ok(Recording::new(node))
    }

    fn command(&self) -> Option<Vec<String>> {
        self.run.about.command.clone()
    }

    fn assume_one_node(&mut self) {
        let hosts = BTreeSet::from_iter(self.traces().filter_map(|it| it.host.clone()));
        self.is_one_node = hosts.len() <= 1;
    }
}

impl Source for Files {
    type Error = Infallible;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Infallible> {
        let Run { tree, about, .. } = &*self.run;
        tree.names().facts(each);
        each(Fact::Lacks(self.run.lacks));
        self.sensors.facts(each);
        let (mut start_ns, mut end_ns, mut host) = (u64::MAX, 0, None);
        let (mut ranks, mut left_open) = (Vec::new(), BTreeMap::<NameId, u64>::new());
        for trace in self.traces() {
            (start_ns, end_ns) = (start_ns.min(trace.start_ns), end_ns.max(trace.end_ns()));
            host = host.or(trace.host.clone());
            ranks.extend(trace.ranks());
            for name in trace.threads.iter().flat_map(|it| it.left_open(tree)) {
                *left_open.entry(name).or_default() += 1;
            }
        }
        for (name, count) in left_open {
            each(Fact::LeftOpen { name, count });
        }
        let unnamed = ranks
            .first()
            .filter(|_| self.indices.len() < self.run.traces.len());
        let host = host.or(unnamed.map(|rank| format!("rank {rank}")));
        let processes = ranks.iter().map(|&rank| (rank, Some(rank)));
        let processes = processes.chain(ranks.is_empty().then_some((0, None)));
        about.facts(&host.unwrap_or_default(), start_ns..end_ns, processes, each);
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Infallible> {
        (self.traces()).for_each(|mut trace| trace.replay(&self.run.tree, sink));
        self.sensors.replay(sink);
        Ok(())
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Infallible> {
        (self.traces()).for_each(|mut trace| trace.exchanges(&self.run.tree, each));
        Ok(())
    }

    fn damage(&self) -> Option<Warning> {
        None
    }
}
