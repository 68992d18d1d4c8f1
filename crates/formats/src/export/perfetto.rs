//! Perfetto's own format: track events in protocol buffers.

mod packets;
mod protobuf;

use std::io::{self, Write};

use ergscope_model::NameId;
use ergscope_model::timeline::{Launches, Place, Step, Timeline, Work};
use rustc_hash::FxHashMap;

use super::tracks::{self, Ids};
use super::{Contents, Job, Needs, Output, Writer};
use packets::{Packets, event, field};
use protobuf::Message;

pub const WRITER: Writer = Writer {
    name: "perfetto",
    help: "A timeline for ui.perfetto.dev and its trace processor",
    needs: Needs::Timelines,
    holds: Contents::TIMELINE,
    output: Output::File(write),
};

fn write(job: &mut Job<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut trace = Trace {
        packets: Packets::new(out)?,
        ids: Ids::default(),
        interned: 0,
        earlier_flows: 0,
        last_flow: 0,
    };
    trace.packets.metadata(&tracks::metadata(job.summary))?;
    (job.each_node)(&mut |node| {
        tracks::note_gaps(node, &mut job.left_out);
        trace.node(node)
    })
}

struct Trace<'a> {
    packets: Packets<'a>,
    ids: Ids,
    /// How many names have been.
    interned: u64,
    /// Makes a node's launch ids the trace's.
    earlier_flows: u64,
    last_flow: u64,
}

/// What is known of the node being written.
struct Node<'a> {
    timeline: &'a Timeline,
    /// By name: the id of its text and its category, or 0 before its first use.
    names: Vec<u64>,
    /// By the process's track and the name.
    metrics: FxHashMap<(u64, NameId), u64>,
}

impl Trace<'_> {
    fn node(&mut self, timeline: &Timeline) -> io::Result<()> {
        self.earlier_flows = self.last_flow;
        let (ids, host) = (self.ids.of(timeline), &timeline.host);
        let mut processes = Vec::new();
        for (process, &pid) in timeline.processes.iter().zip(&ids.pids) {
            processes.push(
                self.packets
                    .process(pid, &tracks::process_name(process), host)?,
            );
        }
        let node = &mut Node {
            timeline,
            names: vec![0; timeline.names.len()],
            metrics: FxHashMap::default(),
        };
        for (index, (lane, &tid)) in timeline.lanes.iter().zip(&ids.tids).enumerate() {
            let (name, process) = (
                tracks::lane_name(timeline, lane.place),
                processes[lane.process],
            );
            let track = match lane.place {
                Place::Thread { .. } => self.packets.thread(ids.pids[lane.process], tid, &name)?,
                _ => self.packets.named(process, &name, None)?,
            };
            for (time_ns, step) in timeline.steps.of(index) {
                self.step(node, [process, track], time_ns, step)?;
            }
        }
        self.sensors(timeline)
    }

    fn sensors(&mut self, node: &Timeline) -> io::Result<()> {
        if node.domains.is_empty() && node.gauges.is_empty() {
            return Ok(());
        }
        let (packets, title) = (&mut self.packets, format!("sensors of {}", node.host));
        let group = packets.group(&title)?;
        for power in &node.domains {
            let name = &power.domain.name;
            let track = packets.named(group, &format!("{name} power (W)"), Some("W"))?;
            tracks::watts(power).try_for_each(|(ns, watts)| packets.value(track, ns, watts))?;
            let track = packets.named(group, &format!("{name} energy (J)"), Some("J"))?;
            let mut joules = 0.0;
            packets.value(track, power.intervals[0].from_ns, joules)?;
            for interval in &power.intervals {
                joules += interval.joules;
                packets.value(track, interval.to_ns, joules)?;
            }
        }
        for gauge in &node.gauges {
            let unit = Some(gauge.quantity.unit());
            let track = packets.named(group, &tracks::gauge_name(gauge), unit)?;
            (gauge.values.iter()).try_for_each(|&(ns, value)| packets.value(track, ns, value))?;
        }
        Ok(())
    }

    fn intern(&mut self, node: &mut Node<'_>, id: NameId) -> io::Result<u64> {
        let number = &mut node.names[id.0 as usize];
        if *number == 0 {
            self.interned += 1;
            *number = self.interned;
            let name = node.timeline.name(id);
            let category = tracks::category(name.kind, &name.text);
            self.packets.intern(*number, &name.text, category)?;
        }
        Ok(*number)
    }

    fn flows(&mut self, work: Option<Launches>) -> std::ops::Range<u64> {
        let Launches { first, count } = work.unwrap_or(Launches { first: 0, count: 0 });
        let flows = self.earlier_flows + first..self.earlier_flows + first + count;
        self.last_flow = self.last_flow.max(flows.end);
        flows
    }

    fn step(
        &mut self,
        node: &mut Node<'_>,
        [process, track]: [u64; 2],
        time_ns: u64,
        step: Step,
    ) -> io::Result<()> {
        match step {
            Step::Enter {
                name,
                visits,
                launches,
            } => {
                let (name, flows) = (self.intern(node, name)?, self.flows(launches));
                self.packets.event(event::BEGIN, track, time_ns, |it| {
                    annotate(it, "visits", (visits != 1).then_some(visits));
                    flows.fold(named(it, name), |it, id| it.fixed(event::STARTS_FLOW, id))
                })
            }
            Step::Leave(_) => self.packets.event(event::END, track, time_ns, |it| it),
            Step::Launch(work) => {
                let flows = self.flows(Some(work));
                self.packets.event(event::INSTANT, track, time_ns, |it| {
                    it.text(event::NAME, "(launch)");
                    flows.fold(it, |it, id| it.fixed(event::STARTS_FLOW, id))
                })
            }
            Step::Mark(name) => {
                let name = self.intern(node, name)?;
                (self.packets).event(event::INSTANT, track, time_ns, |it| named(it, name))
            }
            Step::Metric(name, value) if value.is_finite() => {
                let track = node.metrics.entry((process, name)).or_default();
                if *track == 0 {
                    let name = &node.timeline.name(name).text;
                    *track = self.packets.named(process, name, Some(""))?;
                }
                self.packets.value(*track, time_ns, value)
            }
            Step::Work(work) => {
                let (name, earlier) = (self.intern(node, work.name)?, self.earlier_flows);
                self.packets.event(event::BEGIN, track, time_ns, |it| {
                    describe(it, &work, node.timeline);
                    let flow = work.launch.iter().map(|launch| earlier + launch.id);
                    flow.fold(named(it, name), |it, id| it.fixed(event::ENDS_FLOW, id))
                })?;
                self.packets.event(event::END, track, work.end_ns, |it| it)
            }
            Step::Metric(..) | Step::ExchangeBegins(_) | Step::ExchangeEnds(_) => Ok(()),
        }
    }
}

fn named(event: &mut Message, id: u64) -> &mut Message {
    event
        .number(event::NAME_ID, id)
        .number(event::CATEGORY_ID, id)
}

fn annotate(event: &mut Message, key: &str, number: Option<u64>) {
    if let Some(number) = number {
        event.message(event::ANNOTATION, |it| {
            (it.text(field::ANNOTATION_NAME, key)).number(field::ANNOTATION_NUMBER, number)
        });
    }
}

fn describe(event: &mut Message, work: &Work, node: &Timeline) {
    let shape = work.shape.unwrap_or_default();
    annotate(event, "bytes", node.copied_bytes(work));
    annotate(event, "registers", shape.registers.map(u64::from));
    annotate(event, "shared_bytes", shape.shared_bytes.map(u64::from));
    for (key, sizes) in [("grid", shape.grid), ("block", shape.block)] {
        let Some([x, y, z]) = sizes else { continue };
        event.message(event::ANNOTATION, |it| {
            it.text(field::ANNOTATION_NAME, key);
            it.text(field::ANNOTATION_TEXT, &format!("{x}x{y}x{z}"))
        });
    }
}
