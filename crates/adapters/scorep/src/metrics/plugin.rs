//! Loads a metric plug-in, and reads its counters.

use core::ffi::CStr;

use ergscope_adapter_freestanding::{Name, Recorder, find, narrow, variable};
use ergscope_wire::adapter::Observed;
use ergscope_wire::launcher::{Launcher, Placement};

use super::abi::{self, Info, Properties, per, sync};
use super::list::List;
use super::{Total, define, level, split, with_text};

pub struct Plugin {
    pub name: &'static [u8],
    info: Info,
    /// Whether this process is the one of its host or job that reads it.
    is_responsible: bool,
    metrics: List<Metric>,
}

struct Metric {
    id: u32,
    properties: Properties,
    scale: f64,
}

/// A metric on one thread.
pub struct Counter {
    plugin: &'static Plugin,
    metric: &'static Metric,
    id: i32,
    total: Total,
    read_ticks: u64,
    /// What an asynchronous plug-in has given: ticks, and the bits of a double.
    series: List<[u64; 2]>,
    lost: u64,
}

fn is_responsible(run_per: u32) -> bool {
    let get = |name: &CStr| Some(variable(name)).filter(|it| !it.is_empty());
    let Some(placement) = Placement::find(get) else {
        return true;
    };
    let local_rank = get(match placement.launcher {
        Launcher::OpenMpi => c"OMPI_COMM_WORLD_LOCAL_RANK",
        Launcher::Hydra => c"MPI_LOCALRANKID",
        Launcher::Pals => c"PALS_LOCAL_RANKID",
        Launcher::Flux => c"FLUX_TASK_LOCAL_ID",
        Launcher::Torchrun => c"LOCAL_RANK",
        Launcher::Slurm | Launcher::Pmi => c"SLURM_LOCALID",
    });
    match (run_per, local_rank) {
        (per::HOST, Some(local_rank)) => local_rank == b"0",
        (per::HOST | per::ONCE, _) => placement.rank == 0,
        _ => true,
    }
}

/// What is wrong with a plug-in, if it cannot be used.
fn fault(info: &Info) -> Option<&'static [u8]> {
    let has_reader = match info.sync {
        sync::STRICTLY => info.get_current_value.is_some(),
        sync::OPTIONALLY => info.get_optional_value.is_some(),
        sync::ASYNC_EVENT | sync::ASYNC => {
            info.get_all_values.is_some() && info.set_clock_function.is_some()
        }
        _ => false,
    };
    let is_whole = info.initialize.is_some() && info.get_event_info.is_some();
    if info.version > abi::VERSION {
        Some(b"it is for a later interface than version 1")
    } else if !(has_reader && is_whole && info.add_counter.is_some()) || info.run_per > per::ONCE {
        Some(b"it lacks a function that its kind needs")
    } else {
        None
    }
}

#[allow(clippy::result_large_err, reason = "there is no allocator to box it")]
fn open(recorder: Recorder, name: &[u8]) -> Result<Info, Name> {
    // SAFETY: the name ends in NUL. Running the library's constructors is what the user asked for.
    let open = |file: &CStr| unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_NOW) };
    let library = with_text(&[b"lib", name, b".so"], open);
    if library.is_null() {
        // SAFETY: the text is null or ends in NUL, and is copied at once.
        let cause = unsafe { narrow(libc::dlerror()) };
        return Err(Name::of(&[
            cause,
            b"; it and its libraries must be on LD_LIBRARY_PATH",
        ]));
    }
    // SAFETY: this is the type of a plug-in's entry point.
    let entry = |symbol: &CStr| unsafe { find::<extern "C" fn() -> Info>(library, symbol) };
    let entry = with_text(&[b"SCOREP_MetricPlugin_", name, b"_get_info"], entry);
    let info =
        entry.ok_or_else(|| Name::of(&[b"it has no SCOREP_METRIC_PLUGIN_ENTRY of that name"]))?();
    if let Some(fault) = fault(&info) {
        return Err(Name::of(&[fault]));
    }
    if let Some(set_clock) = info.set_clock_function {
        set_clock(recorder.table().ticks);
    }
    match info.initialize.map(|initialize| initialize()) {
        Some(0) => Ok(info),
        _ => Err(Name::of(&[b"its initialize failed"])),
    }
}

impl Plugin {
    /// The run is told why, if it cannot be used.
    pub fn load(recorder: Recorder, name: &'static [u8]) -> Option<Self> {
        let refuse = |cause: &[&[u8]]| {
            let cause = Name::of(cause);
            recorder.not_measured(&[b"the metric plug-in ", name, b" ", cause.bytes()]);
        };
        let info = open(recorder, name);
        let info = info
            .map_err(|cause| refuse(&[b"was not loaded: ", cause.bytes()]))
            .ok()?;
        let mut plugin = Self {
            name,
            is_responsible: is_responsible(info.run_per),
            info,
            metrics: List::default(),
        };
        let mut list = Name::of(&[b"SCOREP_METRIC_"]);
        name.iter()
            .for_each(|it| list.push(&[it.to_ascii_uppercase()]));
        let tokens = with_text(&[list.bytes()], variable);
        if tokens.is_empty() {
            refuse(&[b"was given no metrics; name them in ", list.bytes()]);
        }
        let tokens = with_text(&[list.bytes(), b"_SEP"], |own| match variable(own) {
            b"" => split(tokens, c"SCOREP_METRIC_PLUGINS_SEP"),
            _ => split(tokens, own),
        });
        for token in tokens {
            if plugin.add_metrics(recorder, token) == 0 {
                refuse(&[b"gave no new metric for ", token, b"; check ", list.bytes()]);
            }
        }
        Some(plugin)
    }

    /// Returns how many the token stands for. The plug-in may keep pointers, so nothing is freed.
    fn add_metrics(&mut self, recorder: Recorder, token: &[u8]) -> usize {
        // SAFETY: the token has that length.
        let copy = unsafe { libc::strndup(token.as_ptr().cast(), token.len()) };
        let ask = self.info.get_event_info.filter(|_| !copy.is_null());
        let Some(all) = ask.map(|ask| ask(copy)).filter(|it| !it.is_null()) else {
            return 0;
        };
        let before = self.metrics.len();
        // SAFETY: the list ends with an entry whose name is null, and whose other fields may be unset.
        let len = (0..)
            .take_while(|&at| !unsafe { (*all.add(at)).name }.is_null())
            .count();
        // SAFETY: as above.
        for &properties in unsafe { core::slice::from_raw_parts(all, len) } {
            let traits: &[u8] = match (properties.mode, self.is_async()) {
                (abi::ACCUMULATED_START, true) => b"total async ",
                (abi::ACCUMULATED_START, false) => b"total ",
                (_, true) => b"async ",
                (_, false) => b"",
            };
            // SAFETY: both are null or end in NUL.
            let (name, unit) = unsafe { (narrow(properties.name), narrow(properties.unit)) };
            let base = if properties.base == abi::BINARY {
                2.0
            } else {
                10.0
            };
            let steps = 0..properties.exponent.unsigned_abs().min(300);
            let power = steps.fold(1.0, |power, _| power * base);
            self.metrics.push(Metric {
                id: define(recorder, name, traits, unit),
                properties,
                scale: if properties.exponent < 0 {
                    1.0 / power
                } else {
                    power
                },
            });
        }
        self.metrics.len() - before
    }

    fn is_async(&self) -> bool {
        self.info.sync >= sync::ASYNC_EVENT
    }

    /// New threads are only seen at their first event.
    pub fn needs_events(&self) -> bool {
        let is_read_late = self.info.sync == sync::ASYNC && self.info.run_per != per::THREAD;
        self.is_responsible && !self.metrics.is_empty() && !is_read_late
    }

    /// Adds the calling thread's counters.
    pub fn add_counters(&'static self, recorder: Recorder, is_main: bool, all: &mut List<Counter>) {
        let is_wanted = match self.info.run_per {
            per::THREAD => true,
            per::PROCESS => is_main,
            _ => is_main && self.is_responsible,
        };
        let Some(add) = self.info.add_counter.filter(|_| is_wanted) else {
            return;
        };
        for metric in self.metrics.iter() {
            let id = add(metric.properties.name);
            let counter = Counter {
                plugin: self,
                metric,
                id,
                total: Total::default(),
                read_ticks: 0,
                series: List::default(),
                lost: 0,
            };
            if id < 0 || !all.push(counter) {
                // SAFETY: the name ends in NUL.
                let name = unsafe { narrow(metric.properties.name) };
                recorder.not_measured(&[
                    b"the metric plug-in ",
                    self.name,
                    b" could not start ",
                    name,
                ]);
            }
        }
    }

    pub fn begin(&self) {
        self.info
            .synchronize
            .inspect(|it| it(self.is_responsible, abi::BEGIN));
    }

    pub fn end(&self) {
        self.info
            .synchronize
            .inspect(|it| it(self.is_responsible, abi::END));
    }

    pub fn finalize(&self) {
        self.info.finalize.inspect(|it| it());
    }
}

impl Metric {
    fn value(&self, bits: u64) -> f64 {
        self.scale
            * match self.properties.value_type {
                abi::INT64 => bits as i64 as f64,
                abi::DOUBLE => f64::from_bits(bits),
                _ => bits as f64,
            }
    }
}

impl Counter {
    pub fn is_async(&self) -> bool {
        self.plugin.is_async()
    }

    /// At an enter or exit.
    pub fn read(&mut self, ticks: u64) -> Option<Observed> {
        let (info, metric) = (&self.plugin.info, self.metric);
        if info.sync == sync::STRICTLY {
            let value = metric.value(info.get_current_value?(self.id));
            let mut observed = self.total.observe(metric.id, value);
            observed.growth = match metric.properties.mode {
                abi::ACCUMULATED_START => observed.growth,
                abi::ACCUMULATED_LAST => value,
                _ => f64::NAN,
            };
            return Some(observed);
        }
        let is_due =
            self.read_ticks == 0 || ticks.saturating_sub(self.read_ticks) > info.delta_ticks;
        if info.sync == sync::ASYNC || !is_due {
            return None;
        }
        self.read_ticks = ticks;
        if self.is_async() {
            self.gather();
            return None;
        }
        let mut bits = 0;
        info.get_optional_value?(self.id, &mut bits).then(|| level(metric.id, metric.value(bits)))
    }

    fn gather(&mut self) {
        let mut pairs = core::ptr::null_mut();
        let count = (self.plugin.info.get_all_values).map_or(0, |get| get(self.id, &mut pairs));
        if pairs.is_null() {
            return;
        }
        // SAFETY: the plug-in gave that many pairs, in memory that is ours to free.
        unsafe {
            for &[ticks, bits] in core::slice::from_raw_parts(pairs, count as usize) {
                let is_kept = self.series.push([ticks, self.metric.value(bits).to_bits()]);
                self.lost += u64::from(!is_kept);
            }
            libc::free(pairs.cast());
        }
    }

    /// At the end, for an asynchronous one.
    pub fn record_series(&mut self, recorder: Recorder, start_ticks: u64) {
        self.gather();
        self.series.sort_unstable_by_key(|pair| pair[0]);
        let now = recorder.ticks();
        let from = self.series.partition_point(|pair| pair[0] < start_ticks);
        let to = self.series.partition_point(|pair| pair[0] <= now);
        let inside = self.series.get(from..to).unwrap_or_default();
        // SAFETY: the pairs are live, and in order.
        unsafe { (recorder.table().series)(self.metric.id, inside.as_ptr(), inside.len()) };
        (recorder.table().dropped)(self.lost);
        if inside.is_empty() {
            // SAFETY: the name ends in NUL.
            let name = unsafe { narrow(self.metric.properties.name) };
            let cause = b" gave no value with a time inside the run for ";
            recorder.not_measured(&[b"the metric plug-in ", self.plugin.name, cause, name]);
        }
    }
}
