//! Event sets, by their handles.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use ergscope_adapter_common::lock;

use crate::components::Component;
use crate::counting::{self, Counting, Value};
use crate::event::Event;
use crate::process;
use crate::status::{Code, Outcome, require};

/// `PAPI_DOM_USER` and `PAPI_DOM_KERNEL`.
pub const USER: c_int = 1;
pub const KERNEL: c_int = 2;

/// A set's handle is its place here.
pub type Table = Mutex<Vec<Option<Arc<Mutex<Set>>>>>;

#[derive(Default)]
pub struct Set {
    pub events: Vec<&'static Event>,
    /// The one that was assigned, or that of its first event.
    pub component: Option<Component>,
    pub domain: c_int,
    pub is_multiplexed: bool,
    counting: Option<Counting>,
    /// What it had when it was stopped.
    last: Vec<Value>,
}

pub fn create(domain: c_int) -> c_int {
    let mut table = lock(&process::get().sets);
    let place = table.iter().position(Option::is_none).unwrap_or_else(|| {
        table.push(None);
        table.len() - 1
    });
    let set = Set {
        domain,
        ..Set::default()
    };
    table[place] = Some(Arc::new(Mutex::new(set)));
    place as c_int
}

/// Holds the table only to find the set, so that a slow sensor delays no other thread.
pub fn with<T>(handle: c_int, work: impl FnOnce(&mut Set) -> Outcome<T>) -> Outcome<T> {
    let found = lock(&process::get().sets).get(handle as usize).cloned();
    let set = found.flatten().ok_or(Code::NoSet)?;
    work(&mut lock(&set))
}

/// [`with`] for what a running set does not allow.
pub fn with_stopped<T>(handle: c_int, work: impl FnOnce(&mut Set) -> Outcome<T>) -> Outcome<T> {
    with(handle, |set| {
        require(!set.is_running(), Code::Running)?;
        work(set)
    })
}

pub fn destroy(handle: c_int) -> Outcome {
    with_stopped(handle, |set| require(set.events.is_empty(), Code::Invalid))?;
    let mut table = lock(&process::get().sets);
    table.get_mut(handle as usize).map(Option::take);
    Ok(())
}

pub fn destroy_all() {
    lock(&process::get().sets).clear();
}

impl Set {
    pub fn is_running(&self) -> bool {
        self.counting.is_some()
    }

    pub fn add(&mut self, event: &'static Event) -> Outcome {
        counting::admit(&mut self.events, event)?;
        self.component.get_or_insert(event.component);
        self.last.push(Value::Whole(0));
        Ok(())
    }

    pub fn remove(&mut self, code: c_int) -> Outcome {
        let place = self.events.iter().position(|event| event.code == code);
        let place = place.ok_or(Code::Invalid)?;
        self.events.remove(place);
        self.last.remove(place);
        Ok(())
    }

    pub fn start(&mut self) -> Outcome {
        self.component.ok_or(Code::NoComponent)?;
        require(!self.events.is_empty(), Code::Invalid)?;
        let mut counting = Counting::start(&self.events, self.domain & KERNEL != 0)?;
        counting.expects_turns = self.is_multiplexed;
        self.counting = Some(counting);
        Ok(())
    }

    pub fn read(&self) -> Vec<Value> {
        let counting = self.counting.as_ref();
        counting.map_or_else(|| self.last.clone(), Counting::values)
    }

    /// Reads and resets.
    pub fn take(&mut self) -> Vec<Value> {
        let zeros = vec![Value::Whole(0); self.events.len()];
        let last = std::mem::replace(&mut self.last, zeros);
        self.counting.as_mut().map_or(last, Counting::take)
    }

    pub fn stop(&mut self) -> Outcome<Vec<Value>> {
        self.last = self.counting.take().ok_or(Code::NotRunning)?.values();
        Ok(self.last.clone())
    }

    /// Puts `values` into the caller's `slots`. One that was lost becomes -1, and is an error.
    pub fn store(&self, values: &[Value], slots: &mut [i64]) -> Outcome {
        for (slot, value) in slots.iter_mut().zip(values) {
            *slot = match *value {
                Value::Whole(value) => value,
                Value::Real(value) => value.to_bits() as i64,
                Value::Lost => -1,
            };
        }
        self.check(values)
    }

    /// Adds `values` to the caller's `slots`.
    pub fn accumulate(&self, values: &[Value], slots: &mut [i64]) -> Outcome {
        for (slot, value) in slots.iter_mut().zip(values) {
            *slot = match *value {
                Value::Whole(value) => slot.wrapping_add(value),
                Value::Real(value) => (f64::from_bits(*slot as u64) + value).to_bits() as i64,
                Value::Lost => *slot,
            };
        }
        self.check(values)
    }

    fn check(&self, values: &[Value]) -> Outcome {
        let lost = values.iter().position(|value| *value == Value::Lost);
        lost.map_or(Ok(()), |place| Err(counting::lost(self.events[place])))
    }
}
