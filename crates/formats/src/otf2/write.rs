//! Writes an archive as Score-P lays one out: a location at a time, and the definitions last.
//!
//! Ids are global and times corrected, so no location has definitions of its own.

mod catalogue;
mod chunks;
mod comms;
mod host;
mod lanes;
mod messages;
mod power;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxBuildHasher;

use super::anchor::{Anchor, Files, MPI_COMPLETE};
use super::codes::{UNDEFINED, domain, own};
use crate::export::{Content, Contents, Job, MACHINE, Needs, Output, Writer};
use crate::intervals::union;
use catalogue::{Catalogue, Owner};
use chunks::{EVENT_CHUNK_BYTES, Events};
use comms::Comms;

pub(crate) const WRITER: Writer = Writer {
    name: "otf2",
    help: "A trace for Vampir, in a folder",
    needs: Needs::Timelines,
    holds: Contents::TIMELINE.and(&[Content::Messages]),
    output: Output::Folder {
        write,
        entries: &["*.otf2", "*.def", "*"],
    },
};

/// An archive while it is written.
struct Archive {
    files: Files,
    catalogue: Catalogue,
    comms: Comms,
    machine: u32,
    metadata: BTreeMap<String, String>,
    span_ns: Option<Range<u64>>,
    omitted: messages::Omitted,
}

fn write(job: &mut Job<'_>, folder: &Path) -> io::Result<()> {
    let files = Files::beside(&folder.join(format!("{}.otf2", job.stem)));
    std::fs::create_dir(files.folder())?;
    let mut catalogue = Catalogue::default();
    let name = job.summary.metadata.get(MACHINE).map_or("machine", |it| it);
    let machine = catalogue.tree_node(name, "machine", UNDEFINED, domain::MACHINE);
    let command = serde_json::to_string(&job.summary.command)?;
    catalogue.property(Owner::TreeNode(machine), own::COMMAND, &command);
    for (key, value) in &job.summary.metadata {
        catalogue.property(Owner::TreeNode(machine), key, value);
    }
    let mut archive = Archive {
        files,
        catalogue,
        comms: Comms::new(job.has_all_ranks.then_some(job.summary.ranks)),
        machine,
        metadata: job.summary.metadata.clone(),
        span_ns: None,
        omitted: messages::Omitted::default(),
    };
    (job.each_node)(&mut |timeline| {
        archive.span_ns = Some(union(archive.span_ns.take(), &timeline.span_ns));
        host::write(&mut archive, timeline)
    })?;
    job.left_out.extend(archive.omitted.in_words());
    archive.finish()
}

impl Archive {
    /// Those of the next location, which [`Archive::end_location`] then defines.
    fn begin_location(&self) -> io::Result<Events> {
        let id = self.catalogue.locations();
        // The OTF2 library complains if a location has no such file.
        chunks::write_definitions(&self.files.definitions(id), &[])?;
        Events::create(&self.files.events(id))
    }

    fn end_location(
        &mut self,
        events: Events,
        name: &str,
        kind: u8,
        group: u32,
    ) -> io::Result<u64> {
        let (count, span_ns) = events.finish()?;
        if let Some(span_ns) = span_ns {
            self.span_ns = Some(union(self.span_ns.take(), &span_ns));
        }
        Ok(self.catalogue.location(name, kind, count, group))
    }

    fn finish(mut self) -> io::Result<()> {
        if self.catalogue.locations() == 0 {
            let message = "the selected part has no events and no power, and OTF2 needs some";
            return Err(io::Error::other(message));
        }
        let has_mpi = self.comms.has_mpi;
        comms::define(&mut self)?;
        let locations = self.catalogue.locations();
        let records = self.catalogue.finish(self.span_ns.unwrap_or_default());
        let is_complete = self.omitted.is_complete().to_string();
        let completeness = (MPI_COMPLETE.to_owned(), is_complete);
        let anchor = Anchor {
            event_chunk_bytes: EVENT_CHUNK_BYTES as u64,
            definition_chunk_bytes: chunks::write_definitions(
                &self.files.global_definitions(),
                &records,
            )?,
            locations,
            definitions: records.len() as u64,
            creator: format!("{} {}", own::CREATOR, env!("CARGO_PKG_VERSION")),
            properties: Vec::from_iter(has_mpi.then_some(completeness)),
            trace_id: FxBuildHasher.hash_one(&records),
            ..Anchor::default()
        };
        let mut file = std::fs::File::create_new(self.files.anchor())?;
        io::Write::write_all(&mut file, &anchor.to_bytes())?;
        file.sync_data()
    }
}
