//! What stands behind `cali::Annotation` and `cali::Loop`, and the calls that take a name.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::attribute::{Attribute, LOOP, property};
use crate::context;
use crate::value::Value;

/// An attribute that is made with its first value, which gives the type.
pub struct Annotation {
    name: Vec<u8>,
    properties: i32,
    attribute: OnceLock<&'static Attribute>,
}

impl Annotation {
    pub fn new(name: &[u8], properties: i32) -> Self {
        Self {
            name: name.to_vec(),
            properties,
            attribute: OnceLock::new(),
        }
    }

    fn attribute(&self, value: &Value) -> Option<&'static Attribute> {
        self.attribute.get().copied().or_else(|| {
            let attribute = Attribute::named(&self.name, value.kind(), self.properties)?;
            Some(self.attribute.get_or_init(|| attribute))
        })
    }

    pub fn begin(&self, value: impl Into<Value>) {
        let value = value.into();
        if let Some(attribute) = self.attribute(&value) {
            context::begin(attribute, value);
        }
    }

    pub fn set(&self, value: impl Into<Value>) {
        let value = value.into();
        if let Some(attribute) = self.attribute(&value) {
            context::set(attribute, value);
        }
    }

    pub fn end(&self) {
        let attribute = self.attribute.get().copied();
        if let Some(attribute) = attribute.or_else(|| Attribute::find(&self.name)) {
            context::end(attribute);
        }
    }
}

pub fn begin_by_name(name: &[u8], value: impl Into<Value>) {
    Annotation::new(name, 0).begin(value);
}

pub fn set_by_name(name: &[u8], value: impl Into<Value>) {
    Annotation::new(name, property::UNALIGNED).set(value);
}

pub fn end_by_name(name: &[u8]) {
    Annotation::new(name, 0).end();
}

pub fn set_global(name: &[u8], value: impl Into<Value>) {
    let properties = property::GLOBAL | property::UNALIGNED | property::SKIP_EVENTS;
    Annotation::new(name, properties).set(value);
}

/// It ends when it is dropped, if not before.
pub struct Loop {
    pub iteration: Option<&'static Attribute>,
    is_open: AtomicBool,
}

impl Loop {
    pub fn begin(name: &[u8]) -> Self {
        let iteration = Attribute::iteration_of(name);
        context::begin(&LOOP, name.into());
        Self {
            iteration,
            is_open: true.into(),
        }
    }

    pub fn end(&self) {
        if self.is_open.swap(false, Relaxed) {
            context::end(&LOOP);
        }
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        self.end();
    }
}
