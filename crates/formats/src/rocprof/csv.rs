//! rocprofv3's CSV files. Columns are found by name, because each release adds some.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ergscope_model::Shape;

use super::agents::{Agent, AgentId};
use super::process::Builder;
use super::records::{Call, Dispatch, Times, Transfer};
use super::rows::{Column, Rows, Titles};
use crate::spans::Trace;
use crate::{Error, InputFile};

/// In a file that `rocpd convert` wrote.
const MAX_PROCESSES: usize = 1 << 16;

/// In the order in which a process's files are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Content {
    Agents,
    Calls,
    Kernels,
    Copies,
    Counters,
    /// They only repeat a trace.
    Statistics,
    Unread(&'static str),
}

impl Content {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        let titles = Titles::of(head);
        let is_timed = titles.has(&["start_timestamp", "end_timestamp"]);
        let traces = |columns: &[&str]| is_timed && titles.has(columns);
        Some(match () {
            () if titles.has(&["dispatch_id", "counter_name", "counter_value"]) => Self::Counters,
            () if traces(&["kernel_name", "agent_id"]) => Self::Kernels,
            () if traces(&["domain", "function"]) => Self::Calls,
            () if traces(&["direction", "source_agent_id"]) => Self::Copies,
            () if traces(&["kind", "operation", "agent_id"]) => Self::Unread("allocations"),
            () if titles.has(&["sample_timestamp", "exec_mask"]) => Self::Unread("PC samples"),
            () if titles.has(&["node_id", "agent_type", "simd_count"]) => Self::Agents,
            () if titles.has(&["name", "calls", "totaldurationns", "stddev"]) => Self::Statistics,
            () => return None,
        })
    }
}

/// What stands before the kind in a file's name, such as `123` in `123_hip_api_trace`.
pub(super) fn prefix(stem: &str) -> &str {
    const KINDS: &[&str] = &[
        "_agent_info",
        "_counter_collection",
        "_domain_stats",
        "_kernel_",
        "_memory_copy_",
        "_memory_allocation_",
        "_scratch_memory_",
        "_pc_sampling_",
        "_regions_trace",
    ];
    let of_api = stem.rfind("_api_").and_then(|at| stem[..at].rfind('_'));
    let end = KINDS
        .iter()
        .filter_map(|kind| stem.rfind(kind))
        .chain(of_api);
    &stem[..end.max().unwrap_or(0)]
}

struct Processes {
    path: PathBuf,
    /// By `Guid`, which only converted files have.
    builders: BTreeMap<Box<[u8]>, Builder>,
}

impl Processes {
    fn of(&mut self, guid: &[u8]) -> Result<&mut Builder, String> {
        // Some of a conversion's files lack the column.
        if guid.is_empty() && !self.builders.is_empty() {
            return Ok(self.builders.values_mut().next().expect("it is not empty"));
        } else if !self.builders.contains_key(guid) {
            if self.builders.len() == MAX_PROCESSES {
                return Err(format!(
                    "is of one of over {MAX_PROCESSES} processes; check Guid"
                ));
            }
            self.builders.insert(guid.into(), Builder::new(&self.path));
        }
        Ok(self.builders.get_mut(guid).expect("it was just added"))
    }
}

/// `files` are sorted by content, and there is at least one.
pub(super) fn read(files: Vec<(Content, &mut InputFile)>) -> Result<Vec<Trace>, Error> {
    let main = files.iter().find(|it| it.0 != Content::Agents);
    let mut processes = Processes {
        path: main.unwrap_or(&files[0]).1.path().to_owned(),
        builders: BTreeMap::new(),
    };
    let (mut cut, mut unread) = (None, Vec::new());
    for (content, file) in files {
        match content {
            Content::Statistics => {}
            Content::Unread(things) => unread.push(things),
            _ => {
                let mut rows = Rows::open(file)?;
                read_rows(content, &mut rows, &mut processes)?;
                cut = cut.or(rows.cut.map(|place| (file.path().to_owned(), place)));
            }
        }
    }
    let (path, mut builders) = (
        processes.path,
        Vec::from_iter(processes.builders.into_values()),
    );
    if builders.is_empty() {
        builders.push(Builder::new(&path));
    }
    builders.sort_by_key(|builder| builder.process.pid);
    builders[0].unread.extend(unread);
    builders[0].trace.cut = cut;
    let finish = |mut builder: Builder| {
        if let Some((pid, host)) = default_place(&path) {
            builder.process.pid = Some(builder.process.pid)
                .filter(|&it| it > 0)
                .unwrap_or(pid);
            builder.process.host = host;
            builder.trace.is_host_guessed = true;
        }
        builder.finish()
    };
    Ok(builders.into_iter().map(finish).collect())
}

/// Unless told otherwise, rocprofv3 writes `HOST/PID_KIND.csv`.
fn default_place(path: &Path) -> Option<(u32, Option<String>)> {
    let pid = prefix(path.file_name()?.to_str()?).parse().ok()?;
    let path = std::path::absolute(path).ok()?;
    Some((
        pid,
        path.parent()?
            .file_name()
            .map(|it| it.display().to_string()),
    ))
}

fn read_rows(content: Content, rows: &mut Rows, processes: &mut Processes) -> Result<(), Error> {
    let columns = Columns::of(&rows.titles);
    rows.each(|row| {
        let builder = processes.of(row.bytes(columns.guid))?;
        if let Some(pid) = row.number(columns.pid)? {
            builder.process.pid = pid;
        }
        match content {
            Content::Agents => builder.agent(columns.described_agent(row)?),
            Content::Calls => builder.call(&Call {
                times: columns.times(row)?,
                domain: row.bytes(columns.domain),
                function: &row.name(columns.function),
                message: None,
                tid: row
                    .number(columns.tid)?
                    .unwrap_or(builder.process.pid.max(1)),
            }),
            Content::Kernels => builder.kernel(&row.name(columns.kernel), columns.dispatch(row)?),
            Content::Copies => builder.copy(row.bytes(columns.direction), columns.transfer(row)?),
            _ => {
                let dispatch = columns.dispatch(row)?;
                let id = dispatch.id.unwrap_or(0);
                if !builder.has_dispatch(id) && dispatch.times.end_ns > 0 {
                    builder.kernel(&row.name(columns.kernel), dispatch)?;
                }
                let value = row.number(columns.value)?.filter(|it: &f64| it.is_finite());
                value.map_or(Ok(()), |it| {
                    builder.count(id, row.bytes(columns.counter), it)
                })
            }
        }
    })
}

macro_rules! columns {
    ($($field:ident: $($title:literal)|+,)*) => {
        struct Columns {
            $($field: Column,)*
        }

        impl Columns {
            fn of(titles: &Titles) -> Self {
                let first = |list: &[&str]| {
                    titles.column(list.iter().find(|it| titles.has(&[it])).unwrap_or(&list[0]))
                };
                Self { $($field: first(&[$($title),+]),)* }
            }
        }
    };
}

columns! {
    guid: "guid",
    pid: "process_id",
    tid: "thread_id",
    correlation: "correlation_id",
    start: "start_timestamp",
    end: "end_timestamp",
    domain: "domain",
    function: "function",
    kernel: "kernel_name",
    dispatch: "dispatch_id",
    agent: "agent_id" | "source_agent_id",
    target: "destination_agent_id",
    stream: "stream_id" | "queue_id",
    direction: "direction",
    counter: "counter_name",
    value: "counter_value",
    registers: "vgpr_count",
    shared: "lds_block_size" | "group_segment_size",
    scratch: "scratch_size" | "private_segment_size",
    grid_x: "grid_size_x",
    grid_y: "grid_size_y",
    grid_z: "grid_size_z",
    block_x: "workgroup_size_x",
    block_y: "workgroup_size_y",
    block_z: "workgroup_size_z",
    node: "node_id",
    place: "logical_node_id",
    agent_type: "agent_type",
    location: "location_id",
    model: "product_name",
}

impl Columns {
    fn times(&self, row: &Rows) -> Result<Times, String> {
        Ok(Times {
            start_ns: row.number(self.start)?.unwrap_or(0),
            end_ns: row.number(self.end)?.unwrap_or(0),
            correlation: row.number(self.correlation)?.unwrap_or(0),
        })
    }

    fn dispatch(&self, row: &Rows) -> Result<Dispatch, String> {
        let sizes = |columns: [Column; 3]| {
            let [x, y, z] = columns.map(|column| row.number(column));
            Ok::<_, String>(x?.zip(y?).zip(z?).map(|((x, y), z)| [x, y, z]))
        };
        Ok(Dispatch {
            times: self.times(row)?,
            id: row.number(self.dispatch)?,
            agent: agent_id(row, self.agent)?,
            stream: row.number(self.stream)?.unwrap_or(0),
            shape: Shape {
                grid: sizes([self.grid_x, self.grid_y, self.grid_z])?,
                block: sizes([self.block_x, self.block_y, self.block_z])?,
                registers: row.number(self.registers)?,
                shared_bytes: row.number(self.shared)?,
                scratch_bytes: row.number(self.scratch)?,
            },
        })
    }

    fn transfer(&self, row: &Rows) -> Result<Transfer, String> {
        Ok(Transfer {
            times: self.times(row)?,
            from: agent_id(row, self.agent)?,
            to: agent_id(row, self.target)?,
            stream: row.number(self.stream)?.unwrap_or(0),
            bytes: 0,
        })
    }

    fn described_agent(&self, row: &Rows) -> Result<Agent, String> {
        Ok(Agent {
            key: row.number(self.node)?.unwrap_or(0),
            place: row.number(self.place)?,
            is_gpu: row.bytes(self.agent_type) == b"GPU",
            address: row.number(self.domain)?.zip(row.number(self.location)?),
            model: String::from_utf8_lossy(row.bytes(self.model)).into_owned(),
        })
    }
}

fn agent_id(row: &Rows, column: Column) -> Result<AgentId, String> {
    let cell = row.bytes(column);
    let (label, digits) = cell.split_at(cell.iter().position(u8::is_ascii_digit).unwrap_or(0));
    let number = row.number_in(digits, column)?.unwrap_or(0);
    Ok(match label {
        b"" => AgentId::Key(number),
        b"GPU " => AgentId::Gpu(number),
        _ => AgentId::Place(number),
    })
}
