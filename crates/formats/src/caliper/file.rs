//! Reads one `.cali` file, once. Only its records show whether it is a profile or a trace.

use rustc_hash::FxHashSet;

use super::context::{Context, Role, Snapshot};
use super::table::Place;
use super::trace::Trace;
use super::{Contents, Globals, REGION_CHANNEL, VERSION, gpu};
use crate::cali::{NodeId, ReadError, Reader, Record, Tree};
use crate::totals::CallTree;
use crate::{Error, InputFile};

pub(super) fn read(file: &mut InputFile, tree: &mut CallTree) -> Result<Contents, Error> {
    let mut reader = Reader::new(file.open()?);
    let (mut reading, mut record) = (Reading::default(), Record::default());
    let damaged =
        |cause: ReadError| Error::new(file.path(), format!("{cause}; copy or record it again"));
    while reader.read(&mut record).map_err(damaged)? {
        let taken = reading.take(&record, reader.tree(), tree);
        let place = || format!("line {}", reader.line());
        taken.map_err(|cause| Error::new(file.path(), format!("{}: {cause}", place())))?;
    }
    let Reading {
        mut contents,
        context,
        trace,
        globals_seen,
        ..
    } = reading;
    let line = reader.line();
    // Caliper has written globals, after all else, for as long as it has given its version.
    let lacks_globals =
        globals_seen.is_none() && (context.version.is_some() || contents.table.is_of_spot());
    contents.cut = match reader.is_cut() {
        true => Some(format!("breaks off in line {line}")),
        false => lacks_globals.then(|| format!("breaks off after line {line}, before its globals")),
    };
    if let Some(version) = context.version {
        contents.globals.entry(VERSION.into()).or_insert(version);
    }
    contents.trace = trace.has_events().then_some(trace);
    Ok(contents)
}

#[derive(Default)]
struct Reading {
    contents: Contents,
    context: Context,
    trace: Trace,
    numbers: Vec<(usize, f64)>,
    /// The nodes that are in the globals, once there are any.
    globals_seen: Option<FxHashSet<NodeId>>,
}

impl Reading {
    fn take(&mut self, record: &Record, nodes: &Tree, tree: &mut CallTree) -> Result<(), String> {
        self.context.learn(nodes, tree, &mut self.contents.table)?;
        if record.is_globals {
            let seen = self.globals_seen.get_or_insert_default();
            add_globals(record, nodes, seen, &mut self.contents.globals);
            return Ok(());
        }
        let snapshot = self.context.snapshot(record, nodes, tree)?;
        if snapshot
            .text(Role::Channel)
            .is_some_and(|it| it != REGION_CHANNEL)
        {
            return Ok(());
        }
        let rank = snapshot.number(Role::Rank)?;
        let ends_visit = ends_visit(&snapshot, tree);
        if let Some(time_ns) = self.trace.add(&snapshot, rank, ends_visit, tree)? {
            self.trace.power.add(record, nodes, time_ns);
        }
        if self.trace.has_events() {
            return Ok(());
        }
        self.context.numbers(record, &mut self.numbers)?;
        let work = gpu::work(|role| snapshot.text(role));
        // Records that Caliper has summed up may still name an event.
        let is_raw = self.contents.table.is_raw(&self.numbers);
        let place = Place {
            rank,
            path: snapshot.path,
            work,
            is_visit: is_raw && (ends_visit || work.is_some()),
        };
        self.contents.table.add(place, &self.numbers, tree)
    }
}

/// Iterations end too, and are no regions.
fn ends_visit(snapshot: &Snapshot, tree: &CallTree) -> bool {
    let ended = snapshot.text(Role::End);
    ended.is_some() && ended == tree.last(snapshot.path).map(|(_, name)| name)
}

/// Of a key's several values, the innermost counts.
fn add_globals(record: &Record, nodes: &Tree, seen: &mut FxHashSet<NodeId>, globals: &mut Globals) {
    let mut add = |attribute, value: &str| {
        let key = nodes.node(attribute).value.to_string();
        globals.entry(key).or_insert_with(|| value.to_owned());
    };
    record.values().for_each(|(key, value)| add(key, value));
    for &reference in &record.references {
        let chain = std::iter::successors(Some(reference), |&id| nodes.node(id).parent);
        for node in chain
            .take_while(|&id| seen.insert(id))
            .map(|id| nodes.node(id))
        {
            add(node.attribute, &node.value);
        }
    }
}
