//! rocprofv3's JSON: an object for each process, whose records refer to its tables by number.

mod tables;

use std::io::Read;
use std::path::Path;

use ergscope_model::Shape;

use super::agents::AgentId;
use super::process::Builder;
use super::records::{Call, Dispatch, Times, Transfer};
use crate::json::{Fault, Json, Value};
use crate::spans::Trace;
use crate::{Error, InputFile};
use tables::{Operation, Tables};

pub(super) const KEY: &str = "rocprofiler-sdk-tool";

/// A record whose tables may still be to come, as in a file whose keys were sorted.
enum Record {
    Call(Operation, Times, u32),
    Kernel(u64, Dispatch),
    Copy(Operation, Transfer),
}

/// A kernel's id, its dispatch, and its counters' handles with their values.
type Counted = (u64, Dispatch, Vec<(u64, f64)>);

struct Process {
    builder: Builder,
    tables: Tables,
    records: Vec<Record>,
    counted: Vec<Counted>,
}

pub(super) fn read(file: &mut InputFile) -> Result<Vec<Trace>, Error> {
    let mut json = Json::new(file.open()?);
    let (path, mut traces) = (file.path(), Vec::new());
    let walked = json.members(|json, key| match key {
        KEY => json.elements(|json| {
            let mut process = Process::new(path);
            let walked = json.members(|json, key| process.read(json, key));
            if matches!(walked, Ok(()) | Err(Fault::Cut)) {
                traces.push(process.finish(walked.is_ok())?);
            }
            walked
        }),
        _ => json.skip(),
    });
    let walked = walked.and_then(|()| json.end());
    let cut = json.conclude(path, walked)?;
    let mut last = traces.pop().unwrap_or_else(|| Trace::new(path));
    last.cut = cut.map(|place| (path.to_owned(), place));
    traces.push(last);
    Ok(traces)
}

/// Gives each record of an array to `take`.
fn each(
    json: &mut Json<impl Read>,
    mut take: impl FnMut(Value<'_>) -> Result<(), String>,
) -> Result<(), Fault> {
    json.elements(|json| json.value(&mut take))
}

impl Process {
    fn new(path: &Path) -> Self {
        Self {
            builder: Builder::new(path),
            tables: Tables::default(),
            records: Vec::new(),
            counted: Vec::new(),
        }
    }

    fn read(&mut self, json: &mut Json<impl Read>, key: &str) -> Result<(), Fault> {
        match key {
            "buffer_records" | "callback_records" => {
                json.members(|json, kind| self.read_records(json, kind))
            }
            _ => self.tables.read(json, key, &mut self.builder),
        }
    }

    fn read_records(&mut self, json: &mut Json<impl Read>, kind: &str) -> Result<(), Fault> {
        let mut note = |json, things| {
            each(json, |_| {
                self.builder.unread.insert(things);
                Ok(())
            })
        };
        let parse = match kind {
            "kernel_dispatch" => |it: Value<'_>| dispatch(it).map(|it| Record::Kernel(it.0, it.1)),
            "memory_copy" => transfer,
            _ if kind.ends_with("_api") || kind == "ompt" => call,
            "counter_collection" => return each(json, |record| self.add_counted(record)),
            "memory_allocation" | "scratch_memory" => return note(json, "allocations"),
            _ if kind.starts_with("pc_sampl") => return note(json, "PC samples"),
            _ => return json.skip(),
        };
        each(json, |record| {
            let parsed = parse(record).ok_or_else(|| lacks_fields(kind))?;
            self.records.push(parsed);
            Ok(())
        })
    }

    fn add_counted(&mut self, record: Value<'_>) -> Result<(), String> {
        let [data, list, stream] = record.fields(["dispatch_data", "records", "stream_id"]);
        let [start, end, correlation, info] = data.fields(DISPATCH_KEYS);
        // Early releases did not time them.
        let times = times(start, end, correlation).unwrap_or_default();
        let parsed = described(times, info, stream);
        let (kernel, dispatch) = parsed.ok_or_else(|| lacks_fields("counter_collection"))?;
        let mut values = Vec::new();
        list.elements(|count| {
            let [counter, value] = count.fields(["counter_id", "value"]);
            values.extend(handle(counter).zip(value.number()));
        });
        self.counted.push((kernel, dispatch, values));
        Ok(())
    }

    /// Where the file breaks off, a record whose name is lost is left out.
    fn finish(self, is_whole: bool) -> Result<Trace, String> {
        let (mut builder, tables) = (self.builder, self.tables);
        let nameless = |what: &str| match is_whole {
            true => Err(format!(
                "a process ends that has {what} without a name in its tables; copy the file again"
            )),
            false => Ok(()),
        };
        let add_kernel = |builder: &mut Builder, kernel, mut dispatch: Dispatch| {
            let Some((name, registers)) = tables.kernels.get(&kernel) else {
                return nameless("a kernel");
            };
            dispatch.shape.registers = *registers;
            builder.kernel(name, dispatch).map_err(of_record)
        };
        for record in self.records {
            match record {
                Record::Kernel(kernel, dispatch) => add_kernel(&mut builder, kernel, dispatch),
                Record::Copy(operation, transfer) => match tables.spell(operation) {
                    Some((_, name)) => builder.copy(name, transfer).map_err(of_record),
                    None => nameless("a copy"),
                },
                Record::Call(operation, times, tid) => match tables.spell(operation) {
                    Some((domain, function)) => {
                        let message = tables.messages.get(&times.correlation);
                        let message = message.filter(|_| domain.starts_with(b"MARKER"));
                        let call = Call {
                            times,
                            domain,
                            function,
                            message: message.map(|it| &**it),
                            tid,
                        };
                        builder.call(&call).map_err(of_record)
                    }
                    None => nameless("a call"),
                },
            }?;
        }
        for (kernel, dispatch, values) in self.counted {
            let id = dispatch.id.unwrap_or(0);
            if !builder.has_dispatch(id) && dispatch.times.end_ns > 0 {
                add_kernel(&mut builder, kernel, dispatch)?;
            }
            for (counter, value) in values {
                match tables.counters.get(&counter) {
                    Some(name) => builder.count(id, name, value).map_err(of_record),
                    None => nameless("a counter"),
                }?;
            }
        }
        Ok(builder.finish())
    }
}

fn of_record(message: String) -> String {
    format!("a process ends in which a record {message}")
}

fn lacks_fields(kind: &str) -> String {
    format!("a record of {kind} lacks its times or its ids; copy the file again, or mend it")
}

/// The number of `{"handle": 7}`, or of a bare `7`.
fn handle(value: Value<'_>) -> Option<u64> {
    value.count().or_else(|| value.field("handle").count())
}

fn times(start: Value<'_>, end: Value<'_>, correlation: Value<'_>) -> Option<Times> {
    Some(Times {
        start_ns: start.count()?,
        end_ns: end.count()?,
        correlation: correlation.field("internal").count().unwrap_or(0),
    })
}

const DISPATCH_KEYS: [&str; 4] = [START, END, CORRELATION, "dispatch_info"];
const START: &str = "start_timestamp";
const END: &str = "end_timestamp";
const CORRELATION: &str = "correlation_id";

fn call(record: Value<'_>) -> Option<Record> {
    let [start, end, correlation, kind, operation, tid] =
        record.fields([START, END, CORRELATION, "kind", "operation", "thread_id"]);
    let operation = (kind.count()?, operation.count()?);
    Some(Record::Call(
        operation,
        times(start, end, correlation)?,
        tid.count()?,
    ))
}

fn transfer(record: Value<'_>) -> Option<Record> {
    let [start, end, correlation, kind, operation] =
        record.fields([START, END, CORRELATION, "kind", "operation"]);
    let [from, to, stream, bytes] =
        record.fields(["src_agent_id", "dst_agent_id", "stream_id", "bytes"]);
    let transfer = Transfer {
        times: times(start, end, correlation)?,
        from: AgentId::Key(handle(from).unwrap_or(0)),
        to: AgentId::Key(handle(to).unwrap_or(0)),
        stream: handle(stream).unwrap_or(0),
        bytes: bytes.count().unwrap_or(0),
    };
    Some(Record::Copy((kind.count()?, operation.count()?), transfer))
}

/// With the id of its kernel.
fn dispatch(record: Value<'_>) -> Option<(u64, Dispatch)> {
    let [start, end, correlation, info, stream] =
        record.fields([START, END, CORRELATION, "dispatch_info", "stream_id"]);
    described(times(start, end, correlation)?, info, stream)
}

fn described(times: Times, info: Value<'_>, stream: Value<'_>) -> Option<(u64, Dispatch)> {
    let [kernel, id, agent, queue, grid, block, shared, scratch] = info.fields([
        "kernel_id",
        "dispatch_id",
        "agent_id",
        "queue_id",
        "grid_size",
        "workgroup_size",
        "group_segment_size",
        "private_segment_size",
    ]);
    let sizes = |sizes: Value<'_>| {
        let [x, y, z] = sizes.fields(["x", "y", "z"]).map(Value::count);
        Some([x?, y?, z?])
    };
    let dispatch = Dispatch {
        times,
        id: id.count(),
        agent: AgentId::Key(handle(agent).unwrap_or(0)),
        stream: handle(stream).or(handle(queue)).unwrap_or(0),
        shape: Shape {
            grid: sizes(grid),
            block: sizes(block),
            registers: None,
            shared_bytes: shared.count(),
            scratch_bytes: scratch.count(),
        },
    };
    Some((kernel.count()?, dispatch))
}
