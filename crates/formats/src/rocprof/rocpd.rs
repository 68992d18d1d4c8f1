//! rocpd, the SQLite database that rocprofv3 writes from ROCm 7 on. Each process has its own
//! tables, whose names end in its UUID.

use std::path::Path;

use ergscope_model::Shape;
use rustc_hash::FxHashMap;

use super::agents::{Agent, AgentId};
use super::process::Builder;
use super::records::{Call, Dispatch, Times, Transfer};
use crate::json::Value;
use crate::spans::Trace;
use crate::sqlite::{Cell, Database, Table};
use crate::{Error, InputFile};

/// A launcher that runs inside another comes first.
const RANK_VARIABLES: [&str; 7] = [
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
];

pub(super) fn read(file: &mut InputFile) -> Result<Vec<Trace>, Error> {
    let database = Database::open(file)?;
    let (path, list) = (file.path(), database.tables()?);
    let tables = FxHashMap::from_iter(list.iter().map(|table| (table.name.as_str(), table)));
    if tables.contains_key("rocpd_op") {
        let message = "it is of rocmProfileData and not of rocprofv3; convert it with rpd2tracing";
        return Err(Error::new(path, message));
    }
    let suffixes = ["rocpd_kernel_dispatch", "rocpd_region"]
        .map(|stem| (list.iter()).filter_map(move |table| table.name.strip_prefix(stem)));
    let mut suffixes = Vec::from_iter(suffixes.into_iter().flatten());
    suffixes.sort_unstable();
    suffixes.dedup();
    if suffixes.is_empty() && database.cut().is_none() {
        let message =
            "it is an SQLite database without rocpd's tables; give one that rocprofv3 wrote";
        return Err(Error::new(path, message));
    }
    let mut traces = Vec::new();
    for suffix in suffixes {
        let (database, tables) = (&database, &tables);
        traces.push(
            Process {
                database,
                tables,
                suffix,
            }
            .read(path)?,
        );
    }
    let mut last = traces.pop().unwrap_or_else(|| Trace::new(path));
    last.cut = database.cut().map(|place| (path.to_owned(), place));
    traces.push(last);
    Ok(traces)
}

struct Process<'a> {
    database: &'a Database,
    tables: &'a FxHashMap<&'a str, &'a Table>,
    suffix: &'a str,
}

type Texts = FxHashMap<u64, Box<[u8]>>;

/// The tables that the records refer to.
#[derive(Default)]
struct Lookup {
    strings: Texts,
    /// Each event's id, category and correlation, in order.
    events: Vec<[u64; 3]>,
    /// Markers' texts, by event.
    messages: Texts,
    tids: FxHashMap<u64, u32>,
}

fn get<'a, T>(table: &'a FxHashMap<u64, T>, id: Cell<'_>) -> Option<&'a T> {
    table.get(&id.count()?)
}

impl Lookup {
    fn event(&self, id: Cell<'_>) -> Option<[u64; 3]> {
        let found = self
            .events
            .binary_search_by_key(&id.count()?, |event| event[0]);
        found.ok().map(|index| self.events[index])
    }

    fn times(&self, start: Cell<'_>, end: Cell<'_>, event: Cell<'_>) -> Result<Times, String> {
        let times = start.count().zip(end.count());
        let (start_ns, end_ns) = times.ok_or("lacks its times; copy the file again")?;
        Ok(Times {
            start_ns,
            end_ns,
            correlation: self.event(event).map_or(0, |[.., correlation]| correlation),
        })
    }

    fn call<'a>(
        &'a self,
        times: Times,
        function: &'a [u8],
        [tid, event]: [Cell<'_>; 2],
    ) -> Call<'a> {
        let category = self.event(event).and_then(|it| self.strings.get(&it[1]));
        Call {
            times,
            domain: category.map_or(&[], |it| it),
            function,
            message: get(&self.messages, event).map(|it| &**it),
            tid: get(&self.tids, tid).copied().or(tid.count()).unwrap_or(0),
        }
    }
}

impl Process<'_> {
    /// A table that is not there has no rows.
    fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        each: impl FnMut([Cell<'_>; N]) -> Result<(), String>,
    ) -> Result<(), Error> {
        let table = self.tables.get(&*format!("rocpd_{table}{}", self.suffix));
        table.map_or(Ok(()), |table| self.database.scan(table, columns, each))
    }

    /// As [`Process::scan`], where no row is an error.
    fn list<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        mut each: impl FnMut([Cell<'_>; N]),
    ) -> Result<(), Error> {
        self.scan(table, columns, |cells| {
            each(cells);
            Ok(())
        })
    }

    /// For a row whose name is not in its table.
    fn nameless(&self) -> Result<(), String> {
        let error = || "refers to a name that is not there; copy the file again".to_owned();
        self.database.cut().map(drop).ok_or_else(error)
    }

    fn read(&self, path: &Path) -> Result<Trace, Error> {
        let mut builder = Builder::new(path);
        self.describe(&mut builder)?;
        let lookup = self.lookup()?;
        self.read_calls(&lookup, &mut builder)?;
        self.read_kernels(&lookup, &mut builder)?;
        self.read_copies(&lookup, &mut builder)?;
        self.list("memory_allocate", [], |_| {
            _ = builder.unread.insert("allocations")
        })?;
        Ok(builder.finish())
    }

    /// Of the environment only the rank is taken: it may hold access tokens.
    fn describe(&self, builder: &mut Builder) -> Result<(), Error> {
        self.list("info_node", ["hostname"], |[host]| {
            builder.process.host = Some(host.text())
        })?;
        let columns = ["pid", "init", "fini", "command", "environment"];
        self.list(
            "info_process",
            columns,
            |[pid, start, end, command, environment]| {
                let ranks = Value::of(environment.bytes()).fields(RANK_VARIABLES);
                builder.process.rank = ranks.into_iter().find_map(Value::count);
                builder.process.pid = pid.count().unwrap_or(0);
                builder.lifetime_ns = start.count().zip(end.count());
                let words = Vec::from_iter(command.text().split_whitespace().map(String::from));
                builder.trace.command = Some(words).filter(|words| !words.is_empty());
            },
        )?;
        let columns = ["id", "logical_index", "type", "product_name", "extdata"];
        self.scan("info_agent", columns, |[id, place, kind, model, more]| {
            builder.agent(Agent {
                key: id.count().unwrap_or(0),
                place: place.count(),
                is_gpu: kind.bytes() == b"GPU",
                address: Agent::address_in(Value::of(more.bytes())),
                model: model.text(),
            })
        })
    }

    fn texts(&self, table: &str, column: &str) -> Result<Texts, Error> {
        let mut texts = Texts::default();
        self.list(table, ["id", column], |[id, text]| {
            texts.extend(id.count::<u64>().map(|id| (id, text.bytes().into())));
        })?;
        Ok(texts)
    }

    fn lookup(&self) -> Result<Lookup, Error> {
        let mut lookup = Lookup {
            strings: self.texts("string", "string")?,
            ..Lookup::default()
        };
        self.list("info_thread", ["id", "tid"], |[id, tid]| {
            lookup
                .tids
                .extend(id.count::<u64>().zip(tid.count::<u32>()));
        })?;
        // The column `correlation_id` is the tool's own number, and joins nothing.
        let columns = ["id", "category_id", "stack_id", "extdata"];
        self.list("event", columns, |[id, category, correlation, more]| {
            let event = [id, category, correlation].map(|cell| cell.count().unwrap_or(0));
            lookup.events.push(event);
            let message = Value::of(more.bytes()).field("message");
            if message.is_string() {
                lookup.messages.insert(event[0], message.bytes().into());
            }
        })?;
        lookup.events.sort_unstable();
        Ok(lookup)
    }

    fn read_calls(&self, lookup: &Lookup, builder: &mut Builder) -> Result<(), Error> {
        let is_cut = self.database.cut().is_some();
        let columns = ["start", "end", "name_id", "tid", "event_id"];
        self.scan("region", columns, |[start, end, name, tid, event]| {
            // Without its event, a marker has neither its text nor its kind.
            let name =
                get(&lookup.strings, name).filter(|_| !is_cut || lookup.event(event).is_some());
            match name {
                Some(name) => {
                    builder.call(&lookup.call(lookup.times(start, end, event)?, name, [tid, event]))
                }
                None => self.nameless(),
            }
        })?;
        let mut tracks = FxHashMap::default();
        self.list("track", ["id", "tid"], |[id, tid]| {
            tracks.extend(id.count::<u64>().zip(tid.count::<i64>()));
        })?;
        // Whatever took no time is a sample, and only a mark then keeps its name.
        self.scan(
            "sample",
            ["timestamp", "track_id", "event_id"],
            |[time, track, event]| {
                let tid = get(&tracks, track).map_or(Cell::Null, |&tid| Cell::Integer(tid));
                let call = lookup.call(lookup.times(time, time, event)?, b"", [tid, event]);
                call.message.map_or(Ok(()), |_| builder.call(&call))
            },
        )
    }

    fn read_kernels(&self, lookup: &Lookup, builder: &mut Builder) -> Result<(), Error> {
        let mut symbols = FxHashMap::<u64, (Box<[u8]>, _)>::default();
        let columns = ["id", "display_name", "kernel_name", "arch_vgpr_count"];
        self.list(
            "info_kernel_symbol",
            columns,
            |[id, name, symbol, registers]| {
                let name = if name.bytes().is_empty() {
                    symbol
                } else {
                    name
                };
                symbols.extend(
                    id.count::<u64>()
                        .map(|id| (id, (name.bytes().into(), registers.count()))),
                );
            },
        )?;
        #[rustfmt::skip]
        let columns = [
            "start", "end", "event_id", "kernel_id", "agent_id", "stream_id",
            "group_segment_size", "private_segment_size",
            "grid_size_x", "grid_size_y", "grid_size_z",
            "workgroup_size_x", "workgroup_size_y", "workgroup_size_z",
        ];
        self.scan("kernel_dispatch", columns, |row| {
            let [
                start,
                end,
                event,
                kernel,
                agent,
                stream,
                shared,
                scratch,
                sizes @ ..,
            ] = row;
            let Some((name, registers)) = get(&symbols, kernel) else {
                return self.nameless();
            };
            let three = |at: usize| {
                Some([
                    sizes[at].count()?,
                    sizes[at + 1].count()?,
                    sizes[at + 2].count()?,
                ])
            };
            let dispatch = Dispatch {
                times: lookup.times(start, end, event)?,
                // Counters know a kernel by its event.
                id: event.count(),
                agent: AgentId::Key(agent.count().unwrap_or(0)),
                stream: stream.count().unwrap_or(0),
                shape: Shape {
                    grid: three(0),
                    block: three(3),
                    registers: *registers,
                    shared_bytes: shared.count(),
                    scratch_bytes: scratch.count(),
                },
            };
            builder.kernel(name, dispatch)
        })?;
        let counters = self.texts("info_pmc", "name")?;
        self.scan(
            "pmc_event",
            ["event_id", "pmc_id", "value"],
            |[event, counter, value]| match (
                get(&counters, counter),
                event.count().zip(value.number()),
            ) {
                (Some(name), Some((event, value))) => builder.count(event, name, value),
                (Some(_), None) => Ok(()),
                (None, _) => self.nameless(),
            },
        )
    }

    fn read_copies(&self, lookup: &Lookup, builder: &mut Builder) -> Result<(), Error> {
        #[rustfmt::skip]
        let columns = [
            "start", "end", "event_id", "name_id", "src_agent_id", "dst_agent_id", "stream_id", "size",
        ];
        self.scan(
            "memory_copy",
            columns,
            |[start, end, event, name, from, to, stream, bytes]| {
                let transfer = Transfer {
                    times: lookup.times(start, end, event)?,
                    from: AgentId::Key(from.count().unwrap_or(0)),
                    to: AgentId::Key(to.count().unwrap_or(0)),
                    stream: stream.count().unwrap_or(0),
                    bytes: bytes.count().unwrap_or(0),
                };
                builder.copy(get(&lookup.strings, name).map_or(&[], |it| it), transfer)
            },
        )
    }
}
