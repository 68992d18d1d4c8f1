//! The kernels and copies that Caliper's CUPTI and ROCm services record.

use ergscope_model::{Activities, Activity, Kind, Launch, NameId, PathId, Sink};

use super::context::{Role, Snapshot};
use super::threads::BATCH;
use crate::packed::Packed;
use crate::sub_paths::SubPaths;
use crate::totals::CallTree;

/// The spellings of each direction, in lower case and with letters alone.
const DIRECTIONS: [(&[&str], &str); 5] = [
    (&["htod", "htoa", "hosttodevice"], "host_to_device"),
    (&["dtoh", "atoh", "devicetohost"], "device_to_host"),
    (
        &["dtod", "atoa", "atod", "dtoa", "devicetodevice"],
        "device_to_device",
    ),
    (&["htoh", "hosttohost"], "host_to_host"),
    (&["memset", "fillbuffer"], "memset"),
];

/// The work that a record is about. Markers, barriers and page faults are none.
pub(super) fn work<'a>(text: impl Fn(Role) -> Option<&'a str>) -> Option<(Kind, &'a str)> {
    if let Some(kernel) = text(Role::Kernel) {
        return Some((Kind::Kernel, kernel));
    }
    let words = [text(Role::Activity)?, text(Role::Direction).unwrap_or("")].concat();
    let words = words.to_ascii_lowercase().replace('_', "");
    let has = |spellings: &[&str]| spellings.iter().any(|it| words.contains(it));
    match DIRECTIONS.iter().find(|it| has(it.0)) {
        Some(&(_, direction)) => Some((Kind::Copy, direction)),
        None if has(&["copy", "memcpy"]) => Some((Kind::Copy, "other")),
        None => has(&["kernel"]).then_some((Kind::Kernel, "(kernels)")),
    }
}

/// A trace's GPU work, which is on the tracer's clock.
#[derive(Default)]
pub(super) struct Work {
    /// Start, length, name, device, stream, path, bytes, and the rank plus 1 if it is given.
    list: Packed<8>,
    /// The earliest start and the latest end.
    span: Option<[u64; 2]>,
    /// That clock's time when Caliper started: from a record on both clocks, or as it was noted.
    paired_epoch: Option<u64>,
    noted_epoch: Option<u64>,
}

impl Work {
    /// Of a record of the host.
    pub(super) fn learn_clock(&mut self, record: &Snapshot, offset_ns: u64) -> Result<(), String> {
        if self.paired_epoch.is_none() {
            let now = record.number::<u64>(Role::GpuNow)?;
            self.paired_epoch = now.and_then(|now| now.checked_sub(offset_ns));
            self.noted_epoch = self.noted_epoch.or(record.number(Role::GpuEpoch)?);
        }
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        record: &Snapshot,
        rank: Option<u32>,
        tree: &mut CallTree,
    ) -> Result<(), String> {
        let start = record.number::<u64>(Role::GpuStart)?;
        let times = start.zip(record.number::<u64>(Role::GpuEnd)?);
        let Some(((start, end), (kind, name))) = times.zip(work(|role| record.text(role))) else {
            return Ok(());
        };
        if end < start || end > i64::MAX as u64 {
            return Err("GPU work ends before it starts, or centuries later".into());
        }
        self.noted_epoch = self.noted_epoch.or(record.number(Role::GpuEpoch)?);
        let [first, last] = self.span.unwrap_or([start, end]);
        self.span = Some([first.min(start), last.max(end)]);
        let device = record.text(Role::Device).unwrap_or("gpu");
        self.list.push([
            start,
            end - start,
            tree.name(kind, name)?.0.into(),
            tree.name(Kind::Device, device)?.0.into(),
            record.number(Role::Queue)?.unwrap_or(0),
            record.path.0.into(),
            record.number(Role::Bytes)?.unwrap_or(0),
            rank.map_or(0, |rank| u64::from(rank) + 1),
        ]);
        Ok(())
    }

    /// Whether there is work, and nothing ties its clock to the host's.
    pub(super) fn is_adrift(&self) -> bool {
        self.span.is_some() && self.paired_epoch.or(self.noted_epoch).is_none()
    }

    fn epoch(&self) -> u64 {
        let first = self.span.map_or(0, |[first, _]| first);
        (self.paired_epoch.or(self.noted_epoch)).map_or(first, |epoch| epoch.min(first))
    }

    /// Since Caliper started.
    pub(super) fn end_ns(&self) -> u64 {
        self.span.map_or(0, |[_, last]| last - self.epoch())
    }

    pub(super) fn replay(
        &mut self,
        start_ns: u64,
        process: impl Fn(Option<u32>) -> u32,
        tree: &CallTree,
        sink: &mut impl Sink,
    ) {
        let epoch = self.epoch();
        let mut all = self.list.sorted().peekable();
        while all.peek().is_some() {
            let mut paths = SubPaths::default();
            let activity = |[start, length, name, device, stream, path, bytes, rank]: [u64; 8]| {
                let (start_ns, path) = (start_ns + (start - epoch), PathId(path as u32));
                Activity {
                    process: process(rank.checked_sub(1).map(|rank| rank as u32)),
                    name: NameId(name as u32),
                    device: NameId(device as u32),
                    stream,
                    start_ns,
                    end_ns: start_ns + length,
                    bytes,
                    // Caliper keeps where it was launched, and neither when nor by which thread.
                    launch: (path != PathId::ROOT).then(|| Launch {
                        path: paths.add(path, tree.paths(), |name| name),
                        tid: 0,
                        time_ns: start_ns,
                    }),
                    shape: None,
                }
            };
            let list = all.by_ref().take(BATCH).map(activity).collect();
            let paths = paths.paths;
            sink.activities(Activities { paths, list });
        }
    }
}
