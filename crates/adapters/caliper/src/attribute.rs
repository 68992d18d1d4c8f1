//! The table of attributes, which only grows.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16};

use ergscope_caliper_config::ITERATION;
use ergscope_wire::lookup::slot_of;

use crate::lock::Shared;
use crate::log;
use crate::value::{keep, kind};

/// The bits of `cali_attr_properties`.
pub mod property {
    pub const AS_VALUE: i32 = 1;
    pub const PROCESS: i32 = 12;
    pub const THREAD: i32 = 20;
    pub const SCOPE_MASK: i32 = 60;
    pub const SKIP_EVENTS: i32 = 64;
    pub const HIDDEN: i32 = 128;
    pub const NESTED: i32 = 256;
    pub const GLOBAL: i32 = 512;
    pub const UNALIGNED: i32 = 1024;
    pub const LEVEL_SHIFT: i32 = 16;
}

pub const NO_ID: u64 = u64::MAX;

pub struct Attribute {
    pub id: u16,
    pub name: &'static CStr,
    pub kind: u32,
    pub properties: i32,
    pub is_iteration: bool,
}

pub static REGION: Attribute = Attribute::built_in(0, c"region", 0);
pub static LOOP: Attribute = Attribute::built_in(1, c"loop", 0);
pub static PHASE: Attribute = Attribute::built_in(2, c"phase", 4);
pub static COMM_REGION: Attribute = Attribute::built_in(3, c"comm.region", 1);
static BUILT_IN: [&Attribute; 4] = [&REGION, &LOOP, &PHASE, &COMM_REGION];

/// Those that the program made. Iterations look here, so it takes no lock.
static BY_ID: [AtomicPtr<Attribute>; 1 << 16] = [const { AtomicPtr::new(null_mut()) }; 1 << 16];
static BY_NAME: Shared<BTreeMap<&[u8], &Attribute>> = Shared::new(BTreeMap::new());

pub fn id_of(attribute: Option<&Attribute>) -> u64 {
    attribute.map_or(NO_ID, |attribute| attribute.id.into())
}

impl Attribute {
    const fn built_in(id: u16, name: &'static CStr, level: i32) -> Self {
        Self {
            id,
            name,
            kind: kind::STRING,
            properties: property::NESTED | property::THREAD | level << property::LEVEL_SHIFT,
            is_iteration: false,
        }
    }

    pub fn by_id(id: u64) -> Option<&'static Self> {
        // SAFETY: a slot holds null or an attribute that is never freed.
        let made = || unsafe { BY_ID.get(id as usize)?.load(Acquire).as_ref() };
        BUILT_IN.get(id as usize).copied().or_else(made)
    }

    pub fn find(name: &[u8]) -> Option<&'static Self> {
        let built_in = BUILT_IN.into_iter().find(|it| it.name() == name);
        built_in.or_else(|| BY_NAME.with(|table| table.get(name).copied()))
    }

    /// The one of that name, which is made if there is none. `None` once the table is full.
    pub fn named(name: &[u8], kind: u32, properties: i32) -> Option<&'static Self> {
        let attribute = Self::find(name).or_else(|| Self::add(name, kind, properties));
        if attribute.is_none() {
            log::unsupported(["attributes after the 65,536th".into()]);
        }
        attribute
    }

    pub fn iteration_of(name: &[u8]) -> Option<&'static Self> {
        /// Ids by the addresses of the loops' names, which spares each begin the table's lock.
        static RECENT: [AtomicU16; 256] = [const { AtomicU16::new(0) }; 256];
        let recent = RECENT.get(slot_of(name.as_ptr().addr(), RECENT.len()))?;
        let is_it = |it: &&Self| it.is_iteration && it.name().get(ITERATION.len()..) == Some(name);
        (Self::by_id(recent.load(Relaxed).into()).filter(is_it)).or_else(|| {
            let name = [ITERATION.as_bytes(), name].concat();
            Self::named(&name, kind::INT, property::AS_VALUE)
                .inspect(|it| recent.store(it.id, Relaxed))
        })
    }

    fn add(name: &[u8], kind: u32, properties: i32) -> Option<&'static Self> {
        let scope = match properties & property::SCOPE_MASK {
            _ if properties & property::GLOBAL != 0 => property::PROCESS,
            0 => property::THREAD,
            chosen => chosen,
        };
        BY_NAME.with(|table| {
            if let Some(&known) = table.get(name) {
                return Some(known);
            }
            let id = u16::try_from(BUILT_IN.len() + table.len()).ok()?;
            let made = &*Box::leak(Box::new(Self {
                id,
                name: keep(name),
                kind,
                properties: properties & !property::SCOPE_MASK | scope,
                is_iteration: name.starts_with(ITERATION.as_bytes()),
            }));
            let slot = BY_ID.get(usize::from(id))?;
            slot.store(std::ptr::from_ref(made).cast_mut(), Release);
            table.insert(made.name(), made);
            Some(made)
        })
    }

    pub fn name(&self) -> &'static [u8] {
        self.name.to_bytes()
    }

    pub fn has(&self, properties: i32) -> bool {
        self.properties & properties != 0
    }

    pub fn is(&self, other: &Self) -> bool {
        self.id == other.id
    }

    /// Whether its values are regions of the call tree.
    pub fn nests(&self) -> bool {
        self.has(property::NESTED) && !self.has(property::AS_VALUE | property::GLOBAL)
    }

    /// Whether all threads share its value. Regions always belong to one thread.
    pub fn is_shared(&self) -> bool {
        self.properties & property::SCOPE_MASK == property::PROCESS && !self.nests()
    }

    /// Whether its values come so often that they are kept only on demand.
    pub fn is_hot(&self) -> bool {
        self.is(&REGION) || self.is_iteration
    }
}
