//! Reads the metrics of plug-ins, PAPI and `getrusage`, on the threads and at the times they ask for.

mod abi;
mod list;
mod papi;
mod plugin;
mod thread;
mod usage;

use core::ffi::CStr;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use ergscope_adapter_freestanding::{Name, Recorder, variable};
use ergscope_wire::adapter::{MAX_OBSERVED, NameKind, Observed};
use ergscope_wire::scorep::SERVED_PLUGINS;

use list::{List, leak};
use papi::Papi;
use plugin::Plugin;
use thread::Thread;
use usage::Usage;

/// How many milliseconds the exit waits for other threads to come out of the plug-ins.
const EXIT_PATIENCE_MS: u32 = 1000;

/// What the variables ask for. It does not change once it is shared.
pub struct Sources {
    recorder: Recorder,
    start_ticks: u64,
    plugins: List<Plugin>,
    papi: Option<Papi>,
    usage: Usage,
    thread_key: libc::pthread_key_t,
}

static SOURCES: AtomicPtr<Sources> = AtomicPtr::new(null_mut());
static IS_OVER: AtomicBool = AtomicBool::new(false);
static READERS: AtomicUsize = AtomicUsize::new(0);

/// A metric's id. `traits` are words of `ergscope_model::summary::MetricInfo`.
pub fn define(recorder: Recorder, name: &[u8], traits: &[u8], unit: &[u8]) -> u32 {
    let (key, info) = (
        Name::of(&[b"metric:", name]),
        Name::of(&[traits, b"unit=", unit]),
    );
    recorder.metadata(key.bytes(), info.bytes());
    recorder.define(NameKind::Metric, name)
}

/// The parts of a list, between any of the characters in the variable `separators`.
fn split(list: &'static [u8], separators: &CStr) -> impl Iterator<Item = &'static [u8]> + use<> {
    let separators = Some(variable(separators)).filter(|it| !it.is_empty());
    let parts = list.split(move |letter| separators.unwrap_or(b",").contains(letter));
    parts.filter(|it| !it.trim_ascii().is_empty())
}

/// Likewise, for names, in which a blank at either end means nothing.
fn words(list: &'static [u8], separators: &CStr) -> impl Iterator<Item = &'static [u8]> + use<> {
    split(list, separators).map(<[u8]>::trim_ascii)
}

/// Runs `work` on the parts as one C string. One that is too long becomes empty.
fn with_text<T>(parts: &[&[u8]], work: impl FnOnce(&CStr) -> T) -> T {
    let mut text = Name::of(parts);
    text.push(b"\0");
    work(CStr::from_bytes_until_nul(text.bytes()).unwrap_or_default())
}

pub fn start(recorder: Recorder) {
    let start_ticks = recorder.ticks();
    let mut plugins = List::<Plugin>::default();
    for name in words(
        variable(c"SCOREP_METRIC_PLUGINS"),
        c"SCOREP_METRIC_PLUGINS_SEP",
    ) {
        let is_served = SERVED_PLUGINS.iter().any(|it| it.as_bytes() == name);
        if !is_served
            && plugins.iter().all(|it| it.name != name)
            && let Some(plugin) = Plugin::load(recorder, name)
        {
            plugins.push(plugin);
        }
    }
    let (papi, usage) = (Papi::load(recorder), Usage::load(recorder));
    if plugins.is_empty() && papi.is_none() && usage.is_empty() {
        return;
    }
    let mut thread_key = 0;
    // SAFETY: the key is live, and the library is never unloaded, so its functions stay.
    let is_registered = unsafe {
        libc::pthread_key_create(&mut thread_key, Some(thread::on_exit)) == 0
            && libc::pthread_atfork(None, None, Some(on_fork_in_child)) == 0
    };
    let sources = leak(Sources {
        recorder,
        start_ticks,
        plugins,
        papi,
        usage,
        thread_key,
    });
    let Some(sources) = sources.filter(|_| is_registered) else {
        return recorder.not_measured(&[b"SCOREP_METRIC_* were not read, for lack of memory"]);
    };
    SOURCES.store(sources, Release);
    Thread::start(sources, true);
    sources.plugins.iter().for_each(Plugin::begin);
    // SAFETY: as above.
    unsafe { libc::atexit(finish) };
    let needs_events = sources.plugins.iter().any(Plugin::needs_events);
    if needs_events || sources.papi.is_some() || !sources.usage.is_empty() {
        (recorder.table().observe)(Some(observe));
    }
}

fn sources() -> Option<&'static Sources> {
    // SAFETY: it is null, or what `start` leaked and no longer changes.
    unsafe { SOURCES.load(Acquire).as_ref() }
}

/// Runs `work` unless the plug-ins have been finalised, and keeps them from that meanwhile.
fn while_running<T: Default>(work: impl FnOnce(&'static Sources) -> T) -> T {
    READERS.fetch_add(1, SeqCst);
    let result = sources().filter(|_| !IS_OVER.load(SeqCst)).map(work);
    READERS.fetch_sub(1, SeqCst);
    result.unwrap_or_default()
}

extern "C" fn observe(values: &mut [Observed; MAX_OBSERVED]) -> usize {
    let mut count = 0;
    let mut give = |observed| {
        if let Some(slot) = values.get_mut(count) {
            *slot = observed;
        }
        count += 1;
    };
    while_running(|sources| Thread::read_own(sources, &mut give));
    static HAS_TOLD: AtomicBool = AtomicBool::new(false);
    if count > MAX_OBSERVED
        && !HAS_TOLD.swap(true, Relaxed)
        && let Some(sources) = sources()
    {
        let message = b"only the first 64 metrics are read at each enter and exit; name fewer";
        sources.recorder.not_measured(&[message]);
    }
    count.min(MAX_OBSERVED)
}

/// The plug-ins' threads and counters are the parent's.
extern "C" fn on_fork_in_child() {
    IS_OVER.store(true, SeqCst);
}

extern "C" fn finish() {
    let Some(sources) = sources().filter(|_| !IS_OVER.swap(true, SeqCst)) else {
        return;
    };
    let is_alone = (0..EXIT_PATIENCE_MS).any(|_| {
        // SAFETY: the call takes only an integer.
        READERS.load(SeqCst) == 0 || unsafe { libc::usleep(1000) } > 0
    });
    if !is_alone {
        let message = b"a metric plug-in was still being read at exit, so its last values are lost";
        return sources.recorder.not_measured(&[message]);
    }
    sources.plugins.iter().for_each(Plugin::end);
    Thread::record_all_series(sources);
    sources.plugins.iter().for_each(Plugin::finalize);
}

/// A running total, of which each read gives the growth.
#[derive(Clone, Copy, Default)]
struct Total(Option<f64>);

impl Total {
    fn observe(&mut self, name: u32, value: f64) -> Observed {
        let growth = self.0.replace(value).map_or(f64::NAN, |last| value - last);
        Observed {
            name,
            value,
            growth,
        }
    }
}

/// A value that has no sum.
fn level(name: u32, value: f64) -> Observed {
    let growth = f64::NAN;
    Observed {
        name,
        value,
        growth,
    }
}
