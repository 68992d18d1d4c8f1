//! Counts a whole GPU from a start to each read, with the SDK's device counting service.
//!
//! This is a client of the SDK apart from the tracer, for libpapi. It has a context for each GPU,
//! which counts one set of counters at a time.

mod client;

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use ergscope_adapter_common::{Missing, lock};

use crate::counters::catalogue::Catalogue;
use crate::counters::formula;
use crate::sdk::{Buffer, Context, Data, Failure, Gpu, Sdk, call};

pub use client::{check, join_early, open};

/// A counter that a GPU offers.
pub struct Counter {
    id: u64,
    /// The SDK's.
    pub name: String,
    /// AMD's words.
    pub description: String,
    /// Whether it is a count. The others are ratios, or properties of the GPU.
    pub adds: bool,
    /// Whether its value need not be whole.
    pub has_fraction: bool,
}

/// A GPU that the process can count on.
pub struct Device {
    /// Its place among the machine's GPUs, hidden ones included.
    pub place: usize,
    gpu: Gpu,
    sdk: Sdk,
    is_version_0_4: bool,
    catalogue: Catalogue,
    context: Context,
    buffer: Buffer,
    counters: OnceLock<Vec<Counter>>,
    /// Held across each call that starts, reads or stops the context.
    turn: Mutex<Turn>,
    /// Shared with the SDK's callbacks.
    mail: Mutex<Mail>,
}

#[derive(Default)]
struct Turn {
    session: Weak<Session>,
    is_started: bool,
    /// The SDK keeps memory on the GPU for each set that was ever started.
    sets: BTreeMap<Vec<u64>, u64>,
}

#[derive(Default)]
struct Mail {
    /// What the next start counts.
    set: Option<u64>,
    /// Whether the SDK has asked for that, which it does only once it has the HSA runtime.
    was_asked: bool,
    /// Each hardware instance's id and value.
    values: Vec<(u64, f64)>,
}

/// Why counting did not start.
pub enum Refusal {
    /// The hardware cannot count these in one pass, or counts others already.
    Conflict(Missing),
    /// The SDK failed.
    Failed(Missing),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let cure = "check that rocprofv3 can count on this machine";
        Self::Failed(Missing::new(failure.to_string(), cure))
    }
}

fn ids(counters: &[&Counter]) -> Vec<u64> {
    let mut ids: Vec<_> = counters.iter().map(|counter| counter.id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

impl Device {
    /// Such as `gfx90a`.
    pub fn target(&self) -> &str {
        &self.gpu.target
    }

    /// All that it offers, by name.
    pub fn counters(&self) -> &[Counter] {
        self.counters.get_or_init(|| {
            let all = self.catalogue.of(self.gpu.agent);
            let described = all.iter().map(|counter| Counter {
                id: counter.id,
                name: counter.name.clone(),
                description: counter.description.clone(),
                adds: formula::adds(counter, &all),
                has_fraction: formula::has_fraction(counter, &all),
            });
            let mut counters: Vec<_> = described.collect();
            counters.sort_by(|a, b| a.name.cmp(&b.name));
            counters
        })
    }

    /// Checks that the hardware can count these at once.
    pub fn fit(&self, counters: &[&Counter]) -> Result<(), Refusal> {
        let fits = self.catalogue.fits(self.gpu.agent, &ids(counters));
        fits.then_some(()).ok_or_else(|| self.too_many(counters))
    }

    fn too_many(&self, counters: &[&Counter]) -> Refusal {
        let names: Vec<_> = counters.iter().map(|counter| &*counter.name).collect();
        Refusal::Conflict(Missing::new(
            format!(
                "{} cannot count {} at once",
                self.target(),
                names.join(", ")
            ),
            "count them in several runs, or with `ergscope run --gpu-counters`",
        ))
    }

    /// Starts counting these, or shares the session that counts them already.
    pub fn count(&'static self, counters: &[&Counter]) -> Result<Arc<Session>, Refusal> {
        let ids = ids(counters);
        // Declared first, as dropping the last reference takes the turn.
        let running;
        let mut turn = lock(&self.turn);
        running = turn.session.upgrade();
        if let Some(session) = &running {
            let is_shared = ids.iter().all(|id| session.ids.contains(id));
            return is_shared.then(|| Arc::clone(session)).ok_or_else(|| {
                let reason = "its GPU is counting other events";
                Refusal::Conflict(Missing::new(reason, "stop their event set first"))
            });
        }
        let known = turn.sets.get(&ids).copied();
        let set = known.or_else(|| self.catalogue.set(self.gpu.agent, &ids));
        let set = set.ok_or_else(|| self.too_many(counters))?;
        turn.sets.insert(ids.clone(), set);
        lock(&self.mail).set = Some(set);
        self.start(&mut turn)?;
        let session = Arc::new(Session { device: self, ids });
        turn.session = Arc::downgrade(&session);
        Ok(session)
    }

    fn start(&self, turn: &mut Turn) -> Result<(), Failure> {
        self.stop(turn);
        // A start that fails leaves the context active.
        (self.sdk.start(self.context)).inspect_err(|_| self.context.stop())?;
        turn.is_started = true;
        Ok(())
    }

    fn stop(&self, turn: &mut Turn) {
        if std::mem::take(&mut turn.is_started) && client::is_running() {
            self.context.stop();
        }
    }

    /// Whether the SDK has the HSA runtime. Older versions start a context without it.
    fn is_reached(&self) -> bool {
        let mut turn = lock(&self.turn);
        let _ = self.start(&mut turn);
        self.stop(&mut turn);
        lock(&self.mail).was_asked
    }

    /// Values go through the buffer, as only later versions can return them. Earlier ones
    /// ignore the last two arguments.
    fn sample(&self) -> Result<Vec<(u64, f64)>, Failure> {
        let (context, none) = (self.context.id, ptr::null_mut());
        lock(&self.mail).values.clear();
        match self.is_version_0_4 {
            true => call!(self.sdk, "sample_agent_profile_counting_service"(
                context => u64, 0 => u64, 0 => u32
            )),
            false => call!(self.sdk, "sample_device_counting_service"(
                context => u64, 0 => u64, 0 => u32, none => Data, none => Data
            )),
        }?;
        self.buffer.flush();
        Ok(std::mem::take(&mut lock(&self.mail).values))
    }
}

/// A GPU's counting, which ends with the last reference.
pub struct Session {
    device: &'static Device,
    ids: Vec<u64>,
}

impl Session {
    /// Each counter's value since the start: a count's sum over its instances, or a ratio's mean.
    pub fn read(&self, counters: &[&Counter]) -> Vec<Option<f64>> {
        let (device, turn) = (self.device, lock(&self.device.turn));
        let values = (turn.is_started && client::is_running()).then(|| device.sample().ok());
        let mut sums = BTreeMap::<u64, (f64, f64)>::new();
        for (instance, value) in values.flatten().unwrap_or_default() {
            if let Some(id) = device.catalogue.counter_of(instance) {
                let (sum, instances) = sums.entry(id).or_default();
                (*sum, *instances) = (*sum + value, *instances + 1.0);
            }
        }
        let value = |counter: &&Counter| {
            // By name too, as nothing promises that a counter has only one id.
            let name_of = |id| Some(device.catalogue.counter(id)?.name);
            let mut by_name = sums
                .iter()
                .filter(|(id, _)| name_of(**id).as_ref() == Some(&counter.name));
            let &(sum, instances) = sums.get(&counter.id).or_else(|| Some(by_name.next()?.1))?;
            Some(if counter.adds { sum } else { sum / instances })
        };
        counters.iter().map(value).collect()
    }

    /// Sets the hardware's counts to zero, unless others rely on them. Only so do ratios start afresh.
    pub fn restart(self: &Arc<Self>) {
        let mut turn = lock(&self.device.turn);
        if Arc::strong_count(self) == 1 && client::is_running() {
            // After a failure, reads give nothing.
            let _ = self.device.start(&mut turn);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut turn = lock(&self.device.turn);
        // Another may have begun since the last reference went.
        if turn.session.strong_count() == 0 {
            self.device.stop(&mut turn);
        }
    }
}
