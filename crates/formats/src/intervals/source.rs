//! The tables that were read, as a recording.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;

use ergscope_model::{
    Activities, Activity, Anchor, Fact, Kind, NameId, Sink, Source, Status, Thread, Warning,
};

use super::{BATCH, Intervals, nesting};

/// Those of `Intervals::names`.
const KINDS: [Kind; 3] = [Kind::User, Kind::Kernel, Kind::Device];

impl Intervals {
    fn replay_kernels(&mut self, sink: &mut impl Sink) {
        let mut kernels = self
            .kernels
            .sorted()
            .map(|[start_ns, length_ns, lane, name]| {
                let lane = self.lanes[lane as usize];
                Activity {
                    shape: None,
                    process: lane.process(),
                    name: NameId(name as u32),
                    device: lane.device.unwrap_or_default(),
                    stream: lane.label.into(),
                    start_ns,
                    end_ns: start_ns + length_ns,
                    bytes: 0,
                    launch: None,
                }
            });
        loop {
            let list: Vec<_> = kernels.by_ref().take(BATCH).collect();
            if list.is_empty() {
                return;
            }
            sink.activities(Activities {
                list,
                ..Activities::default()
            });
        }
    }
}

impl Source for Intervals {
    type Error = Infallible;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Infallible> {
        // A table has one clock, which stands for all three.
        for ns in [0, 1 << 30] {
            let ns = self
                .span_ns
                .as_ref()
                .map_or(0, |span| span.start)
                .saturating_add(ns);
            each(Fact::Anchor(Anchor {
                ticks: ns,
                boot_ns: ns,
                wall_ns: ns,
            }));
        }
        for (kind, texts) in KINDS.into_iter().zip(&self.names) {
            for (text, &id) in &texts.ids {
                let (id, text) = (NameId(id), text.to_string());
                each(Fact::Name { id, kind, text });
            }
        }
        self.warnings
            .iter()
            .cloned()
            .map(Fact::Warning)
            .for_each(&mut *each);
        let Some(Range { start, end }) = self.span_ns else {
            return Ok(());
        };
        each(Fact::Started {
            time_ns: start,
            from_ns: start,
            until_ns: None,
            paused: false,
        });
        let processes = self.lanes.iter().map(|lane| (lane.process(), lane.rank));
        for (id, rank) in processes.collect::<BTreeSet<_>>() {
            each(Fact::Process {
                id,
                pid: id,
                name: String::new(),
                rank,
                time_ns: start,
                paused: false,
            });
        }
        each(Fact::Ended {
            time_ns: end,
            status: Some(Status::Code(0)),
        });
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Infallible> {
        self.replay_kernels(sink);
        let thread = |lane: u64| Thread {
            process: self.lanes[lane as usize].process(),
            lane: lane as u32,
            tid: lane as u32,
            nested: false,
        };
        nesting::replay(&mut self.regions, thread, sink);
        Ok(())
    }

    fn damage(&self) -> Option<Warning> {
        None
    }
}
