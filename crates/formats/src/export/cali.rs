//! A `.cali` profile as Caliper's spot configuration writes one: a record for each call path,
//! with statistics over the ranks.

use std::io::{self, Write};

use ergscope_model::summary::CallPath;

use super::profile::Profile;
use super::{Contents, Job, Needs, Output, Writer};
use crate::cali::{self, NodeId, Properties, Record, Tree, Type};
use crate::caliper::{CHANNEL, KINDS, REGION_CHANNEL, attribute_of};

pub const WRITER: Writer = Writer {
    name: "cali",
    help: "A Caliper spot profile, for Hatchet, Thicket and cali-query",
    needs: Needs::Totals,
    holds: Contents::PROFILE,
    output: Output::File(write),
};

struct Row<'a> {
    index: usize,
    path: &'a CallPath,
    ranks: f64,
    /// The least and the greatest of any rank.
    exclusive_s: Option<[f64; 2]>,
}

/// The name, the alias, the unit and the value.
type Column = (
    &'static str,
    &'static str,
    &'static str,
    fn(&Row) -> Option<f64>,
);

#[rustfmt::skip]
const COLUMNS: &[Column] = &[
    ("min#inclusive#sum#time.duration", "Min time/rank", "sec", |it| Some(it.path.rank_extremes_s?[0])),
    ("max#inclusive#sum#time.duration", "Max time/rank", "sec", |it| Some(it.path.rank_extremes_s?[1])),
    ("avg#inclusive#sum#time.duration", "Avg time/rank", "sec", |it| Some(it.path.totals.inclusive_s / it.ranks)),
    ("sum#inclusive#sum#time.duration", "Total time", "sec", |it| Some(it.path.totals.inclusive_s)),
    ("min#scale#sum#time.duration.ns", "Min time/rank (exc)", "sec", |it| Some(it.exclusive_s?[0])),
    ("max#scale#sum#time.duration.ns", "Max time/rank (exc)", "sec", |it| Some(it.exclusive_s?[1])),
    ("avg#scale#sum#time.duration.ns", "Avg time/rank (exc)", "sec", |it| Some(it.path.totals.exclusive_s / it.ranks)),
    ("sum#scale#sum#time.duration.ns", "Total time (exc)", "sec", |it| Some(it.path.totals.exclusive_s)),
    ("sum#sum#rc.count", "Calls (total)", COUNT, |it| Some(it.path.totals.visits? as f64)),
    ("sum#inclusive#sum#energy.j", "Total energy", "J", |it| it.path.totals.energy_j),
    ("sum#sum#energy.j", "Total energy (exc)", "J", |it| it.path.totals.exclusive_energy_j),
    ("min#min#aggregate.slot", "Node order", COUNT, |it| Some(it.index as f64)),
];

const COUNT: &str = "count";
const ALIAS: &str = "attribute.alias";
const UNIT: &str = "attribute.unit";

fn write(job: &mut Job<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut profile = Profile::of(job)?;
    let is_taken = |key: &str| {
        [ALIAS, UNIT, "path"].contains(&key)
            || key.starts_with("cali.attribute.")
            || KINDS.iter().any(|it| it.0 == key)
            || COLUMNS.iter().any(|it| it.0 == key)
    };
    job.left_out.extend(profile.free_keys(is_taken));
    job.left_out
        .extend(profile.lost_characters(cali::is_unwritable));

    let (mut tree, mut record) = (Tree::default(), Record::default());
    let mut writer = cali::Writer::new(out);
    let [alias, unit, channel] = [ALIAS, UNIT, CHANNEL]
        .map(|it| tree.define(it, Type::String, Properties::SKIP_EVENTS, &[]));
    let channel = tree.child(None, channel, REGION_CHANNEL);
    let columns = COLUMNS.iter().map(|column| {
        let value_type = if column.2 == COUNT {
            Type::Uint
        } else {
            Type::Double
        };
        let properties = Properties::AS_VALUE | Properties::SKIP_EVENTS | Properties::AGGREGATABLE;
        let about = [(unit, column.2), (alias, column.1)];
        (
            tree.define(column.0, value_type, properties, &about),
            column,
        )
    });
    let columns = Vec::from_iter(columns);
    let (mut nodes, mut is_used) = (Vec::<NodeId>::new(), [false; COLUMNS.len()]);
    let extremes = exclusive_extremes(&profile);
    for (index, (path, exclusive_s)) in profile.tree.iter().zip(extremes).enumerate() {
        let attribute = attribute_of(path.name.kind);
        let attribute = tree.define(attribute, Type::String, Properties::NESTED, &[]);
        nodes.push(tree.child(path.parent.map(|it| nodes[it]), attribute, &path.name.text));
        let row = Row {
            index,
            path,
            ranks: profile.ranks as f64,
            exclusive_s,
        };
        record.clear();
        record.references.extend([nodes[index], channel]);
        for (&(attribute, column), is_used) in columns.iter().zip(&mut is_used) {
            if let Some(value) = column.3(&row) {
                record.push(attribute, value);
                *is_used = true;
            }
        }
        writer.write(&tree, &record)?;
    }

    let used = COLUMNS.iter().zip(is_used).filter(|it| it.1);
    let metrics = Vec::from_iter(used.map(|(column, _)| column.0)).join(",");
    let own = [
        ("spot.format.version", "2"),
        ("spot.channels", REGION_CHANNEL),
        ("spot.metrics", &*metrics),
    ];
    let metadata = profile.metadata.iter().map(|(key, it)| (&**key, &**it));
    record.clear();
    record.is_globals = true;
    let properties = Properties::GLOBAL | Properties::SKIP_EVENTS;
    let last = metadata.chain(own).fold(None, |outer, (key, value)| {
        let key = tree.define(key, Type::String, properties, &[]);
        Some(tree.child(outer, key, value))
    });
    record.references.extend(last);
    writer.write(&tree, &record)
}

/// By path. A rank that was not in it took no time there.
fn exclusive_extremes(profile: &Profile) -> Vec<Option<[f64; 2]>> {
    let mut seen = vec![(f64::INFINITY, 0.0_f64, 0); profile.tree.len()];
    for (path, totals) in profile.by_rank.iter().flat_map(|rank| &rank.paths) {
        let (least, most, ranks) = seen[*path];
        let seconds = totals.exclusive_s;
        seen[*path] = (least.min(seconds), most.max(seconds), ranks + 1);
    }
    let extremes = |(least, most, ranks)| {
        let least = if ranks < profile.ranks { 0.0 } else { least };
        (!profile.is_merged()).then_some([least, most])
    };
    seen.into_iter().map(extremes).collect()
}
