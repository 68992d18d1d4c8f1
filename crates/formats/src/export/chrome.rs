//! Chrome's trace events in JSON, laid out as PyTorch's profiler does.

use std::io::{self, Write};

use ergscope_model::NameId;
use ergscope_model::timeline::{Lane, Launches, Place, Step, Timeline, Work};
use serde_json::{Value, json};

use super::spans::{self, Item, Span};
use super::tracks::{self, Ids};
use super::{Contents, Job, Needs, Output, Writer};

pub const WRITER: Writer = Writer {
    name: "chrome",
    help: "Trace events in JSON, for chrome://tracing, Perfetto and tools for PyTorch's traces",
    needs: Needs::Timelines,
    holds: Contents::TIMELINE,
    output: Output::File(write),
};

/// Viewers parse times as doubles, which cannot hold the nanoseconds since 1970. So times count
/// from a whole hour that is early enough for nodes that started before the first.
const HOUR_NS: u64 = 3_600_000_000_000;

fn write(job: &mut Job<'_>, out: &mut dyn Write) -> io::Result<()> {
    let metadata = tracks::metadata(job.summary);
    write!(out, "{{\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[")?;
    let mut file = File {
        out,
        line: Vec::new(),
        is_first: true,
        base_ns: None,
        ids: Ids::default(),
        earlier_launches: 0,
        last_launch: 0,
    };
    (job.each_node)(&mut |node| {
        tracks::note_gaps(node, &mut job.left_out);
        file.node(node)
    })?;
    let base_ns = file.base_ns.unwrap_or(0);
    writeln!(out, "\n],\n\"baseTimeNanoseconds\":{base_ns},")?;
    writeln!(out, "\"otherData\":{}}}", json!(metadata))
}

struct File<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
    is_first: bool,
    base_ns: Option<u64>,
    ids: Ids,
    /// Makes a node's launch ids the file's.
    earlier_launches: u64,
    last_launch: u64,
}

/// A lane, with what all its events say alike already in JSON.
struct Track<'a> {
    lane: Lane,
    node: &'a Timeline,
    /// By name: it and its category.
    names: &'a [String],
    ids: String,
}

impl Track<'_> {
    fn name(&self, id: NameId) -> &str {
        &self.names[id.0 as usize]
    }
}

impl File<'_> {
    fn node(&mut self, node: &Timeline) -> io::Result<()> {
        let hour = (node.span_ns.start / HOUR_NS).saturating_sub(1);
        self.base_ns.get_or_insert(hour * HOUR_NS);
        self.earlier_launches = self.last_launch;
        let ids = self.ids.of(node);
        for (index, pid) in ids.pids.iter().enumerate() {
            let name = node.processes.get(index).map(tracks::process_name);
            let at = format!("\"pid\":{pid},\"tid\":{pid}");
            let name = name.unwrap_or_else(|| node.host.clone());
            self.describe("process_name", &at, json!({ "name": name }))?;
            let labels = format!("host {}", node.host);
            self.describe("process_labels", &at, json!({ "labels": labels }))?;
        }
        let names = node.names.iter().map(|name| {
            let category = tracks::category(name.kind, &name.text);
            format!("\"cat\":\"{category}\",\"name\":{}", json!(name.text))
        });
        let names = &Vec::from_iter(names);
        for (index, (&lane, tid)) in node.lanes.iter().zip(&ids.tids).enumerate() {
            let track = &Track {
                lane,
                node,
                names,
                ids: format!("\"pid\":{},\"tid\":{tid}", ids.pids[lane.process]),
            };
            let name = tracks::lane_name(node, lane.place);
            self.describe("thread_name", &track.ids, json!({ "name": name }))?;
            spans::pair(node.steps.of(index), |item| match item {
                Item::Span(span) => self.span(track, span),
                Item::Other(time_ns, step) => self.step(track, time_ns, step),
            })?;
        }
        self.sensors(node, &format!("\"pid\":{0},\"tid\":{0}", ids.pids[0]))
    }

    fn sensors(&mut self, node: &Timeline, at: &str) -> io::Result<()> {
        for power in &node.domains {
            let name = format!("\"name\":{}", json!(format!("{} (W)", power.domain.name)));
            tracks::watts(power).try_for_each(|(ns, watts)| self.counter(&name, at, ns, watts))?;
        }
        for gauge in &node.gauges {
            let name = format!("\"name\":{}", json!(tracks::gauge_name(gauge)));
            (gauge.values.iter())
                .try_for_each(|&(ns, value)| self.counter(&name, at, ns, value))?;
        }
        Ok(())
    }

    fn describe(&mut self, what: &str, at: &str, arguments: Value) -> io::Result<()> {
        let name = format!("\"name\":\"{what}\"");
        self.begin("M", &name, at, self.base_ns.unwrap_or(0));
        write!(self.line, ",\"args\":{arguments}")?;
        self.end()
    }

    fn counter(&mut self, name: &str, at: &str, time_ns: u64, value: f64) -> io::Result<()> {
        // JSON has no number for the rest, and a report leaves them out too.
        if !value.is_finite() {
            return Ok(());
        }
        self.begin("C", name, at, time_ns);
        write!(self.line, ",\"args\":{{\"value\":{}}}", json!(value))?;
        self.end()
    }

    fn span(&mut self, track: &Track<'_>, span: &Span) -> io::Result<()> {
        self.begin("X", track.name(span.name), &track.ids, span.start_ns);
        self.microseconds(",\"dur\":", span.end_ns - span.start_ns);
        if let Some(work) = span.launches {
            let call = self.launch_id(work.first);
            write!(self.line, ",\"args\":{{\"correlation\":{call}}}")?;
        } else if span.visits != 1 {
            write!(self.line, ",\"args\":{{\"visits\":{}}}", span.visits)?;
        }
        self.end()?;
        (span.launches).map_or(Ok(()), |work| self.arrows(track, span.start_ns, work))
    }

    fn step(&mut self, track: &Track<'_>, time_ns: u64, step: &Step) -> io::Result<()> {
        match *step {
            Step::Mark(name) => {
                self.begin("i", track.name(name), &track.ids, time_ns);
                self.line.extend(b",\"s\":\"t\"");
                self.end()
            }
            Step::Metric(name, value) => self.counter(track.name(name), &track.ids, time_ns, value),
            // An arrow has to start in a slice.
            Step::Launch(work) => {
                let name = "\"cat\":\"cuda_runtime\",\"name\":\"(launch)\"";
                self.begin("X", name, &track.ids, time_ns);
                let call = self.launch_id(work.first);
                write!(self.line, ",\"dur\":0,\"args\":{{\"correlation\":{call}}}")?;
                self.end()?;
                self.arrows(track, time_ns, work)
            }
            Step::Work(work) => match track.lane.place {
                Place::Stream { device, stream, .. } => {
                    self.begin("X", track.name(work.name), &track.ids, time_ns);
                    self.microseconds(",\"dur\":", work.end_ns - time_ns);
                    self.arguments(track.node, &work, device, stream)?;
                    self.end()?;
                    (work.launch).map_or(Ok(()), |it| self.arrow("f", track, time_ns, it.id))
                }
                _ => [("b", time_ns), ("e", work.end_ns)]
                    .into_iter()
                    .try_for_each(|(phase, ns)| self.range(phase, track, work.name, ns)),
            },
            _ => Ok(()),
        }
    }

    /// A lane's ranges never overlap, so the lane can be their id.
    fn range(&mut self, phase: &str, track: &Track<'_>, name: NameId, ns: u64) -> io::Result<()> {
        self.begin(phase, track.name(name), &track.ids, ns);
        let tid = track.ids.rsplit(':').next().unwrap_or_default();
        write!(self.line, ",\"id\":{tid}")?;
        self.end()
    }

    fn arguments(
        &mut self,
        node: &Timeline,
        work: &Work,
        device: NameId,
        stream: u64,
    ) -> io::Result<()> {
        let device = &node.name(device).text;
        self.line.extend(b",\"args\":{\"device\":");
        match device.strip_prefix("device:").map(str::parse::<u32>) {
            Some(Ok(number)) => write!(self.line, "{number}")?,
            _ => serde_json::to_writer(&mut self.line, device)?,
        }
        write!(self.line, ",\"stream\":{stream}")?;
        let shape = work.shape.unwrap_or_default();
        for (key, value) in [
            ("correlation", work.launch.map(|it| self.launch_id(it.call))),
            ("bytes", node.copied_bytes(work)),
            ("registers per thread", shape.registers.map(u64::from)),
            ("shared memory", shape.shared_bytes.map(u64::from)),
        ] {
            value.map_or(Ok(()), |value| write!(self.line, ",\"{key}\":{value}"))?;
        }
        for (key, sizes) in [("grid", shape.grid), ("block", shape.block)] {
            sizes.map_or(Ok(()), |sizes| write!(self.line, ",\"{key}\":{sizes:?}"))?;
        }
        self.line.push(b'}');
        Ok(())
    }

    fn launch_id(&mut self, on_node: u64) -> u64 {
        let id = self.earlier_launches + on_node;
        self.last_launch = self.last_launch.max(id);
        id
    }

    fn arrows(&mut self, track: &Track<'_>, time_ns: u64, work: Launches) -> io::Result<()> {
        (work.first..work.first + work.count).try_for_each(|id| self.arrow("s", track, time_ns, id))
    }

    fn arrow(&mut self, phase: &str, track: &Track<'_>, time_ns: u64, id: u64) -> io::Result<()> {
        self.begin(
            phase,
            "\"cat\":\"ac2g\",\"name\":\"ac2g\"",
            &track.ids,
            time_ns,
        );
        let id = self.launch_id(id);
        let binding = if phase == "f" { ",\"bp\":\"e\"" } else { "" };
        write!(self.line, ",\"id\":{id}{binding}")?;
        self.end()
    }

    fn begin(&mut self, phase: &str, name: &str, at: &str, time_ns: u64) {
        self.line.clear();
        self.line.extend((!self.is_first).then_some(b','));
        self.is_first = false;
        for part in ["\n{\"ph\":\"", phase, "\",", name, ",", at] {
            self.line.extend(part.as_bytes());
        }
        let base_ns = self.base_ns.unwrap_or(0);
        let key = match time_ns < base_ns {
            true => ",\"ts\":-",
            false => ",\"ts\":",
        };
        self.microseconds(key, time_ns.abs_diff(base_ns));
    }

    fn microseconds(&mut self, key: &str, ns: u64) {
        self.line.extend(key.as_bytes());
        (self.line).extend(itoa::Buffer::new().format(ns / 1000).as_bytes());
        self.line.push(b'.');
        (self.line).extend([100, 10, 1].map(|unit| b'0' + (ns / unit % 10) as u8));
    }

    fn end(&mut self) -> io::Result<()> {
        self.line.push(b'}');
        self.out.write_all(&self.line)
    }
}
