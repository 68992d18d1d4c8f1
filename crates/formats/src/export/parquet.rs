//! Parquet tables, partitioned by node: `TABLE/node=HOST/INDEX.parquet`.
//!
//! A node's files depend on no other node, so shards write the same ones as a whole export.
//! `docs/scale.md` has the schema.

mod lanes;
mod table;
mod totals;

use std::io;
use std::path::Path;

use ergscope_model::timeline::Timeline;

use super::profile::lost_spread;
use super::{Content, Contents, Job, Needs, Output, Writer};
use table::{Layout, Table};

pub const WRITER: Writer = Writer {
    name: "parquet",
    help: "A folder of tables, partitioned by node, for DuckDB, Dask and Spark",
    needs: Needs::Nodes,
    holds: Contents::TIMELINE.and(&[Content::Messages, Content::RegionJoules]),
    output: Output::Folder {
        write,
        entries: &[
            lanes::EVENTS.name,
            lanes::MARKS.name,
            lanes::MESSAGES.name,
            totals::PROFILE.name,
            totals::POWER.name,
            totals::GAUGES.name,
            totals::NODES.name,
            totals::METADATA.name,
        ],
    },
};

/// A file name has room for 255 bytes.
const MAX_HOST_BYTES: usize = 240;

/// Where one node's files go.
struct Partition<'a> {
    folder: &'a Path,
    node: &'a Timeline,
}

impl Partition<'_> {
    fn fill(
        &self,
        layout: &'static Layout,
        rows: impl FnOnce(&mut Table) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut path = self.folder.join(layout.name);
        path.push(format!("node={}", escaped(&self.node.host)));
        path.push(format!("{:06}.parquet", self.node.index));
        let mut table = Table::new(layout, path);
        rows(&mut table)?;
        // So every table can be queried, and no other node needs an empty file.
        table.finish(self.node.index == 0)
    }
}

fn write(job: &mut Job<'_>, folder: &Path) -> io::Result<()> {
    let command = job.summary.command.join(" ");
    let mut spread = None;
    (job.each_node)(&mut |node| {
        let merged = node.summary.as_ref().filter(|it| it.are_ranks_merged);
        spread = spread.take().or_else(|| lost_spread(&merged?.tree));
        let partition = Partition { folder, node };
        lanes::write(&partition)?;
        totals::write(&partition, &command)
    })?;
    job.left_out.extend(spread);
    Ok(())
}

/// As Hive's partitions are.
fn escaped(host: &str) -> String {
    let mut text = String::new();
    for character in host.chars() {
        let spelt = match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' => character.to_string(),
            _ => (character.to_string().bytes().map(|it| format!("%{it:02X}"))).collect(),
        };
        if text.len() + spelt.len() > MAX_HOST_BYTES {
            break;
        }
        text += &spelt;
    }
    text
}
