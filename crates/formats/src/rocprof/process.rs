//! Makes a trace of one process's records, whichever format they came in.

use std::collections::BTreeSet;
use std::path::Path;

use ergscope_model::{Event, Kind, NameId, code};
use rustc_hash::FxHashMap;

use super::agents::{self, Agent, AgentId, MAX_AGENTS};
use super::records::{Call, Dispatch, Times, Transfer, adds, kind_of};
use crate::spans::{self, Count, MAX_NS, MAX_THREADS, Process, Span, Thread, Trace, Work};

/// Of one kernel.
const MAX_COUNTERS: usize = 4096;
/// No program runs sooner after a boot.
const BOOTED_NS: i64 = 1_000_000_000;

/// Takes agents first, and counters last.
pub(super) struct Builder {
    pub trace: Trace,
    pub process: Process,
    /// When the profiler began and ended.
    pub lifetime_ns: Option<(u64, u64)>,
    /// Kinds of records that are there, but are not read.
    pub unread: BTreeSet<&'static str>,
    agents: Vec<Agent>,
    devices: FxHashMap<AgentId, NameId>,
    threads: FxHashMap<u32, usize>,
    /// Each one's place in the process's work.
    dispatches: FxHashMap<u64, usize>,
    backwards: u64,
}

impl Builder {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            trace: Trace::new(path),
            process: Process::default(),
            lifetime_ns: None,
            unread: BTreeSet::new(),
            agents: Vec::new(),
            devices: FxHashMap::default(),
            threads: FxHashMap::default(),
            dispatches: FxHashMap::default(),
            backwards: 0,
        }
    }

    pub(super) fn agent(&mut self, agent: Agent) -> Result<(), String> {
        if self.agents.len() == MAX_AGENTS {
            return Err(format!(
                "lists over {MAX_AGENTS} agents; check what wrote it"
            ));
        }
        self.agents.push(agent);
        Ok(())
    }

    fn device(&mut self, id: AgentId) -> Result<NameId, String> {
        if let Some(&name) = self.devices.get(&id) {
            return Ok(name);
        } else if self.devices.len() == MAX_AGENTS {
            return Err(format!(
                "is on one of over {MAX_AGENTS} agents; check what wrote it"
            ));
        }
        let text = agents::name(&self.agents, id);
        let name = self.trace.names.id(Kind::Device, text.as_bytes())?;
        Ok(*self.devices.entry(id).or_insert(name))
    }

    /// `None` for a record that has to be left out.
    fn span_ns(&mut self, times: Times) -> Result<Option<(i64, i64)>, String> {
        if times.start_ns.max(times.end_ns) >= MAX_NS as u64 {
            return Err("has a time of over 146 years; mend the record, or take it out".into());
        } else if times.end_ns < times.start_ns {
            self.backwards += 1;
            return Ok(None);
        }
        Ok(Some((times.start_ns as i64, times.end_ns as i64)))
    }

    pub(super) fn call(&mut self, call: &Call<'_>) -> Result<(), String> {
        let Some(kind) = kind_of(call) else {
            return Ok(());
        };
        let Some((start_ns, end_ns)) = self.span_ns(call.times)? else {
            return Ok(());
        };
        self.trace.cover(start_ns, end_ns);
        let name = (self.trace.names).id(kind, call.message.unwrap_or(call.function))?;
        if kind == Kind::Range {
            self.process.work.push(Work {
                start_ns,
                end_ns,
                name,
                ..Work::default()
            });
            return Ok(());
        }
        let (threads, tid) = (&mut self.process.threads, call.tid);
        let index = *self.threads.entry(tid).or_insert_with(|| {
            threads.push(Thread {
                tid,
                ..Thread::default()
            });
            threads.len() - 1
        });
        if index == MAX_THREADS {
            return Err(format!(
                "is of one of over {MAX_THREADS} threads; check that column"
            ));
        } else if kind == Kind::Mark {
            threads[index].points.push((start_ns, Event::Mark(name)));
            return Ok(());
        }
        threads[index].spans.push(Span {
            start_ns,
            end_ns,
            name,
            link: self.trace.link(call.times.correlation, 0),
        });
        Ok(())
    }

    pub(super) fn kernel(&mut self, symbol: &[u8], dispatch: Dispatch) -> Result<(), String> {
        let Some((start_ns, end_ns)) = self.span_ns(dispatch.times)? else {
            return Ok(());
        };
        self.trace.cover_work(start_ns, end_ns);
        let mut shape = dispatch.shape;
        shape.block = shape.block.filter(|block| !block.contains(&0));
        let sizes = shape.grid.zip(shape.block);
        shape.grid = sizes.map(|(grid, block)| [0, 1, 2].map(|it| grid[it].div_ceil(block[it])));
        let symbol = symbol.strip_suffix(b".kd").unwrap_or(symbol);
        let work = Work {
            start_ns,
            end_ns,
            name: self.trace.names.id(Kind::Kernel, symbol)?,
            device: Some(self.device(dispatch.agent)?),
            stream: dispatch.stream,
            correlation: dispatch.times.correlation,
            shape: self.trace.shape(shape),
            ..Work::default()
        };
        let place = self.process.work.len();
        self.dispatches.extend(dispatch.id.map(|id| (id, place)));
        self.process.work.push(work);
        Ok(())
    }

    pub(super) fn has_dispatch(&self, id: u64) -> bool {
        self.dispatches.contains_key(&id)
    }

    /// `operation` is such as `MEMORY_COPY_HOST_TO_DEVICE`.
    pub(super) fn copy(&mut self, operation: &[u8], copy: Transfer) -> Result<(), String> {
        let mut words = operation.rsplit(|&it| it == b'_');
        let mut letter = |skipped| words.nth(skipped).and_then(<[_]>::first).copied();
        let (direction, agent) = match (letter(0), letter(1)) {
            // No GPU took part.
            (Some(b'H'), Some(b'H')) => return Ok(()),
            (Some(b'D'), Some(b'D')) if copy.from != copy.to => ((b'P', b'P'), copy.from),
            (to, Some(b'D')) => ((b'D', to.unwrap_or(0)), copy.from),
            (to, from) => ((from.unwrap_or(0), to.unwrap_or(0)), copy.to),
        };
        let Some((start_ns, end_ns)) = self.span_ns(copy.times)? else {
            return Ok(());
        };
        self.trace.cover_work(start_ns, end_ns);
        let direction = spans::direction(direction.0, direction.1);
        let work = Work {
            start_ns,
            end_ns,
            name: self.trace.names.id(Kind::Copy, direction.as_bytes())?,
            device: Some(self.device(agent)?),
            stream: copy.stream,
            bytes: copy.bytes,
            correlation: copy.times.correlation,
            ..Work::default()
        };
        self.process.work.push(work);
        Ok(())
    }

    /// The values of a counter's instances are added up, as in rocprofv3's own CSV files.
    pub(super) fn count(&mut self, dispatch: u64, name: &[u8], value: f64) -> Result<(), String> {
        let Some(&place) = self.dispatches.get(&dispatch) else {
            self.unread.insert("counters of kernels that have no times");
            return Ok(());
        };
        let (work, counts) = (&mut self.process.work[place], &mut self.trace.counts);
        if work.counts == 0 {
            counts.push(Vec::new());
            work.counts = counts.len() as u32;
        }
        let counts = &mut counts[work.counts as usize - 1];
        let counter = self.trace.names.id(Kind::Label, name)?;
        if let Some(count) = counts.iter_mut().rfind(|count| count.counter == counter) {
            count.value += value;
        } else if counts.len() == MAX_COUNTERS {
            return Err(format!(
                "gives a kernel over {MAX_COUNTERS} counters; check that column"
            ));
        } else {
            let adds = adds(self.trace.names.text(counter));
            counts.push(Count {
                counter,
                adds,
                value,
            });
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Trace {
        let mut trace = self.trace;
        if let Some((start_ns, end_ns)) = self.lifetime_ns
            && trace.end_ns().is_some()
            && (0 < start_ns && start_ns < end_ns && end_ns < MAX_NS as u64)
        {
            trace.cover(start_ns as i64, end_ns as i64);
        }
        if self.backwards > 0 {
            let count = self.backwards;
            let message =
                format!("records that end before they start ({count} in all) are left out");
            trace.warn(code::DAMAGED_INPUT, message);
        }
        for things in self.unread {
            trace.warn(code::NOT_MEASURED, format!("its {things} are not read"));
        }
        self.agents
            .retain(|agent| agent.is_gpu && !agent.model.is_empty());
        let models = BTreeSet::from_iter(self.agents.into_iter().map(|agent| agent.model));
        if !models.is_empty() {
            let models = Vec::from_iter(models).join(", ");
            trace.metadata.insert("rocprofv3.gpu".into(), models);
        }
        self.process.host = self.process.host.filter(|host| !host.is_empty());
        trace.processes.push(self.process);
        trace.settle_work(BOOTED_NS);
        trace
    }
}
