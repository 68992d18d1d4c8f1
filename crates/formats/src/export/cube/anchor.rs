//! Writes `anchor.xml`, with its elements in the order that Cube's parser expects.

use std::fmt::{self, Display, Write};

use ergscope_model::Kind;
use ergscope_model::summary::MetricInfo;
use rustc_hash::FxHashMap;

use super::{Callee, Cube, Group, Metric};
use crate::cube::WRAPPER;
use crate::export::MACHINE;

/// XML cannot hold these at all.
pub(super) fn is_unwritable(letter: char) -> bool {
    matches!(letter, '\0'..' ' | '\u{fffe}' | '\u{ffff}') && !matches!(letter, '\t' | '\n' | '\r')
}

/// Text that stays itself in an element or an attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&apos;"),
            '\t' | '\n' | '\r' => write!(out, "&#{};", u32::from(letter)),
            _ if is_unwritable(letter) => out.write_char(char::REPLACEMENT_CHARACTER),
            _ => out.write_char(letter),
        })
    }
}

pub(super) fn text(cube: &Cube) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = write(cube, &mut text);
    text
}

fn fields(out: &mut String, fields: &[(&str, &str)]) -> fmt::Result {
    (fields.iter()).try_for_each(|(tag, text)| writeln!(out, "<{tag}>{}</{tag}>", Escaped(text)))
}

fn write(cube: &Cube, out: &mut String) -> fmt::Result {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<cube version="4.4">"#)?;
    let creator = concat!("ergscope ", env!("CARGO_PKG_VERSION"));
    let metadata = cube
        .profile
        .metadata
        .iter()
        .map(|(key, it)| (&**key, &**it));
    for (key, value) in [("Creator", creator), ("CUBE_CT_AGGR", "SUM")]
        .into_iter()
        .chain(metadata)
    {
        writeln!(
            out,
            r#"<attr key="{}" value="{}"/>"#,
            Escaped(key),
            Escaped(value)
        )?;
    }
    writeln!(out, "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>")?;
    for (id, &it) in cube.metrics.iter().enumerate() {
        metric(cube, id, it, out)?;
    }
    writeln!(out, "</metrics>\n<program>")?;
    program(cube, out)?;
    writeln!(out, "</program>\n<system>")?;
    system(cube, out)?;
    writeln!(out, "<topologies>\n</topologies>\n</system>\n</cube>")
}

fn metric(cube: &Cube, id: usize, metric: Metric, out: &mut String) -> fmt::Result {
    const TAKEN: [&str; 5] = [
        "visits",
        "time",
        "energy",
        "launched_time",
        "launched_energy",
    ];
    let unique;
    let (title, name, unit, description) = match metric {
        Metric::Own(index) => {
            let name = cube.own_metrics[index].name.as_str();
            unique = format!(
                "{}{name}",
                if TAKEN.contains(&name) { "metric_" } else { "" }
            );
            let unit = MetricInfo::of(name, &cube.profile.metadata).unit;
            (name, &*unique, if unit.is_empty() { "#" } else { unit }, "")
        }
        Metric::Visits => ("Visits", "visits", "occ", "Entries, or launches on a GPU"),
        Metric::Time => ("Time", "time", "sec", "Time on threads and on GPUs"),
        Metric::Energy => ("Energy", "energy", "J", "Joules; a GPU's are under KERNELS"),
        Metric::LaunchedTime => (
            "Launched GPU time",
            "launched_time",
            "sec",
            "Of the GPU work that it launched",
        ),
        Metric::LaunchedEnergy => (
            "Launched GPU energy",
            "launched_energy",
            "J",
            "Of the GPU work that it launched",
        ),
    };
    let (storage, value_type) = match metric.is_count() {
        true => ("EXCLUSIVE", "UINT64"),
        false => ("INCLUSIVE", "DOUBLE"),
    };
    writeln!(out, r#"<metric id="{id}" type="{storage}">"#)?;
    fields(
        out,
        &[
            ("disp_name", title),
            ("uniq_name", name),
            ("dtype", value_type),
        ],
    )?;
    fields(out, &[("uom", unit), ("url", ""), ("descr", description)])?;
    writeln!(out, "</metric>")
}

fn program(cube: &Cube, out: &mut String) -> fmt::Result {
    let mut names = cube.profile.tree.iter().map(|path| &path.name);
    let is_hip = names.any(|name| name.kind == Kind::GpuApi && name.text.starts_with("hip"));
    let gpu = if is_hip { "hip" } else { "cuda" };
    let mut regions = FxHashMap::default();
    for call in &cube.calls {
        let id = regions.len();
        if *regions.entry(call.callee).or_insert(id) != id {
            continue;
        }
        let (name, symbol, (paradigm, role), description) = match call.callee {
            Callee::Wrapper(name) => (name, None, ("measurement", "artificial"), WRAPPER),
            Callee::Region(name) => {
                let class = match name.kind {
                    Kind::Function | Kind::CallSite => ("compiler", "function"),
                    Kind::Mpi => ("mpi", "function"),
                    Kind::OpenMp => ("openmp", "code"),
                    Kind::GpuApi => (gpu, "wrapper"),
                    Kind::Kernel => (gpu, "kernel"),
                    Kind::Copy => (gpu, "data transfer"),
                    _ => ("user", "user"),
                };
                (&*name.text, name.symbol.as_deref(), class, "")
            }
        };
        writeln!(out, r#"<region id="{id}" mod="" begin="-1" end="-1">"#)?;
        fields(
            out,
            &[("name", name), ("mangled_name", symbol.unwrap_or(name))],
        )?;
        fields(
            out,
            &[
                ("paradigm", paradigm),
                ("role", role),
                ("url", ""),
                ("descr", description),
            ],
        )?;
        writeln!(out, "</region>")?;
    }
    let mut open = Vec::new();
    for (id, call) in cube.calls.iter().enumerate() {
        while open.pop_if(|it| Some(*it) != call.parent).is_some() {
            writeln!(out, "</cnode>")?;
        }
        writeln!(
            out,
            r#"<cnode id="{id}" calleeId="{}">"#,
            regions[&call.callee]
        )?;
        open.push(id);
    }
    open.iter().try_for_each(|_| writeln!(out, "</cnode>"))
}

fn system(cube: &Cube, out: &mut String) -> fmt::Result {
    writeln!(out, r#"<systemtreenode Id="0">"#)?;
    let name = cube
        .profile
        .metadata
        .get(MACHINE)
        .map_or("machine", |it| it);
    fields(out, &[("name", name), ("class", "machine")])?;
    let mut group_ids = 0..;
    for (id, groups) in (1..).zip(cube.groups.chunk_by(|a, b| a.rank.host == b.rank.host)) {
        writeln!(out, r#"<systemtreenode Id="{id}">"#)?;
        fields(
            out,
            &[
                ("name", &format!("node {}", groups[0].rank.host)),
                ("class", "node"),
            ],
        )?;
        for (it, id) in groups.iter().zip(&mut group_ids) {
            group(cube, id, it, out)?;
        }
        writeln!(out, "</systemtreenode>")?;
    }
    writeln!(out, "</systemtreenode>")
}

fn group(cube: &Cube, id: usize, group: &Group, out: &mut String) -> fmt::Result {
    let rank = group.rank.rank.to_string();
    let name = match cube.profile.ranks {
        ranks if cube.profile.is_merged() => format!("{ranks} ranks together"),
        1 => "Process".to_owned(),
        _ => format!("MPI Rank {rank}"),
    };
    writeln!(out, r#"<locationgroup Id="{id}">"#)?;
    fields(
        out,
        &[("name", &name), ("rank", &rank), ("type", "process")],
    )?;
    let locations = [("All threads", "thread"), ("GPU", "gpu")].into_iter();
    for (place, (name, class)) in locations.take(1 + usize::from(group.has_gpu)).enumerate() {
        writeln!(out, r#"<location Id="{}">"#, group.location + place)?;
        fields(
            out,
            &[
                ("name", name),
                ("rank", &place.to_string()),
                ("type", class),
            ],
        )?;
        writeln!(out, "</location>")?;
    }
    writeln!(out, "</locationgroup>")
}
