//! A record for each begin and end, as Caliper's `event` and `trace` services make them.

use std::io;

use ergscope_caliper_config::ITERATION;
use ergscope_calql::{Attribute, Database, Key, Node, Row, Value};
use ergscope_formats::cali::{Properties, Type};
use ergscope_model::NameId;
use ergscope_model::timeline::{Place, Timeline, Work};
use rustc_hash::FxHashMap;

use super::visits::VISIT_NS;
use super::walk::{Happening, Visit, Walker, path_of};
use super::{Take, own};
use crate::recipe::{Recipe, Vendor};
use crate::{Timelines, Totals, globals};

/// Linux's ids of threads are lower, so from here on there are ids for what is no thread.
const NO_THREAD: u64 = 1 << 32;

struct Keys {
    thread: Key,
    offset_ns: Key,
    since_last_ns: Key,
    ends: Key,
    visit_ns: Option<Key>,
}

/// Makes one node's records.
struct Maker<'a> {
    node: &'a Timeline,
    keys: &'a Keys,
    start_ns: u64,
    /// By what happens and to which name.
    labels: FxHashMap<(&'static str, NameId), Node>,
    iterations: FxHashMap<(&'static str, NameId), Key>,
}

pub fn make(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
    take: &mut Take<'_>,
) -> io::Result<()> {
    let keys = &Keys {
        thread: own(database, "pthread.id", Type::Uint),
        offset_ns: own(database, "time.offset.ns", Type::Uint),
        since_last_ns: database.count("time.duration.ns"),
        ends: database.count("region.count"),
        visit_ns: recipe.times_visits.then(|| database.count(VISIT_NS)),
    };
    let mut row = Row::default();
    timelines(&mut |node| {
        let start_ns = node.span_ns.start;
        globals::set_start(&mut database.globals, start_ns);
        globals::set(&mut database.globals, "hostname", node.host.as_str());
        let mut walker = Walker::new(node, &recipe.filter, totals);
        let mut maker = Maker {
            node,
            keys,
            start_ns,
            labels: FxHashMap::default(),
            iterations: FxHashMap::default(),
        };
        for (index, lane) in node.lanes.iter().enumerate() {
            let (rank, mut last_ns) = (walker.rank(index), start_ns);
            let thread = match lane.place {
                Place::Thread { tid } => tid.into(),
                _ => NO_THREAD + 1 + index as u64,
            };
            walker.walk(
                index,
                database,
                &mut |database, time_ns, open, happening| {
                    (row.path, row.labels) = (path_of(open), Node::NONE);
                    row.values.clear();
                    if let Happening::Work(work, path) = happening {
                        row.path = path;
                        let Some(vendor) = recipe.gpu else {
                            return Ok(());
                        };
                        if !maker.work(vendor, lane.place, time_ns, &work, &mut row, database)? {
                            return Ok(());
                        }
                    } else {
                        maker.event(time_ns, open, happening, &mut row, database)?;
                        row.push(keys.thread, thread);
                        row.push(keys.offset_ns, time_ns - start_ns);
                        row.push(
                            keys.since_last_ns,
                            time_ns - std::mem::replace(&mut last_ns, time_ns),
                        );
                    }
                    take(database, rank, &mut row)
                },
            )?;
        }
        maker.readings(database, take)
    })
}

impl Maker<'_> {
    fn event(
        &mut self,
        time_ns: u64,
        open: &[Visit],
        happening: Happening,
        row: &mut Row,
        database: &mut Database,
    ) -> io::Result<()> {
        match happening {
            Happening::Begin(visit) => row.labels = self.label("event.begin#", visit, database)?,
            Happening::End(visit) => {
                row.labels = self.label("event.end#", visit, database)?;
                row.push(self.keys.ends, 1_u64);
                (row.values).extend(
                    self.keys
                        .visit_ns
                        .map(|it| (it, (time_ns - visit.start_ns).into())),
                );
            }
            Happening::IterationBegins(visit) => {
                self.iteration("event.begin#", &visit, row, database)
            }
            Happening::IterationEnds(visit) => self.iteration("event.end#", &visit, row, database),
            Happening::Mark(name) => {
                let key = database.label("event.set#mark");
                row.labels =
                    database.child(Node::NONE, key, self.node.name(name).text.as_str().into())?;
            }
            Happening::Metric(name, value) => {
                let name = format!("event.set#{}", self.node.name(name).text);
                row.push(own(database, &name, Type::Double), value);
            }
            Happening::Work(..) => {}
        }
        open.iter()
            .for_each(|visit| self.iteration("", visit, row, database));
        Ok(())
    }

    fn label(
        &mut self,
        prefix: &'static str,
        visit: Visit,
        database: &mut Database,
    ) -> io::Result<Node> {
        if let Some(&known) = self.labels.get(&(prefix, visit.name)) {
            return Ok(known);
        }
        let key = database.label(&format!(
            "{prefix}{}",
            database.attribute(visit.attribute).name
        ));
        let new = database.child(
            Node::NONE,
            key,
            self.node.name(visit.name).text.as_str().into(),
        )?;
        Ok(*self.labels.entry((prefix, visit.name)).or_insert(new))
    }

    fn iteration(
        &mut self,
        prefix: &'static str,
        visit: &Visit,
        row: &mut Row,
        database: &mut Database,
    ) {
        let Some((number, _)) = visit.iteration else {
            return;
        };
        let key = self
            .iterations
            .entry((prefix, visit.name))
            .or_insert_with(|| {
                let name = format!("{prefix}{ITERATION}{}", self.node.name(visit.name).text);
                own(database, &name, Type::Int)
            });
        row.push(*key, Value::Whole(number as i128));
    }

    /// False for what is no work of the program's.
    fn work(
        &self,
        vendor: Vendor,
        place: Place,
        time_ns: u64,
        work: &Work,
        row: &mut Row,
        database: &mut Database,
    ) -> io::Result<bool> {
        let labels = vendor.labels(self.node.name(work.name), database)?;
        let (Some(labels), Place::Stream { device, stream, .. }) = (labels, place) else {
            return Ok(false);
        };
        let (names, device) = (vendor.names(), self.node.name(device).text.as_str());
        let key = database.label(names.device);
        row.labels = database.child(labels, key, device.into())?;
        for (name, value) in [
            (names.stream, stream),
            (names.epoch_ns, 0),
            (names.start_ns, time_ns - self.start_ns),
            (names.end_ns, work.end_ns - self.start_ns),
        ] {
            row.push(own(database, name, Type::Uint), value);
        }
        row.push(database.count(names.length_ns), work.end_ns - time_ns);
        if work.bytes > 0 {
            row.push(database.count(names.bytes), work.bytes);
        }
        Ok(true)
    }

    /// The joules that each counted domain has used so far, at each change of its sensor.
    fn readings(&self, database: &mut Database, take: &mut Take<'_>) -> io::Result<()> {
        let rank = self
            .node
            .processes
            .iter()
            .find_map(|it| it.rank)
            .unwrap_or(0);
        let mut readings = Vec::new();
        for power in self.node.domains.iter().filter(|it| it.counted) {
            let key = database.define(Attribute {
                name: format!("energy.{}", power.domain.name),
                value_type: Some(Type::Double),
                properties: Properties::AS_VALUE | Properties::SKIP_EVENTS,
                about: vec![("attribute.unit".into(), "J".into())],
            });
            let mut used_j = 0.0;
            readings.extend(power.intervals.first().map(|it| (it.from_ns, key, used_j)));
            for interval in &power.intervals {
                used_j += interval.joules;
                readings.push((interval.to_ns, key, used_j));
            }
        }
        readings.sort_by_key(|it| it.0);
        readings.into_iter().try_for_each(|(time_ns, key, used_j)| {
            let mut row = Row::default();
            row.push(key, used_j);
            row.push(self.keys.thread, NO_THREAD);
            row.push(self.keys.offset_ns, time_ns.saturating_sub(self.start_ns));
            take(database, rank, &mut row)
        })
    }
}
