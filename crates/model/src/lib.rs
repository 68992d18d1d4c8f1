//! Events, profiles and sensors, as ergscope holds them.
//!
//! A node's recording is a [`Source`]: small [`Fact`]s, and bulk data that is
//! replayed into a [`Sink`]. Threads' [`Event`]s come in [`Stint`]s that stand
//! alone, and GPU work as [`Activities`]. A [`Fold`] turns either into a
//! [`Profile`], which keeps totals by call path and about when they accrued.

mod activity;
mod clock;
mod cpu;
mod detail;
mod event;
mod fact;
mod fold;
mod gate;
mod lacks;
pub mod mpi;
mod name;
mod paths;
mod places;
mod profile;
mod sample;
mod sensor;
mod source;
pub mod summary;
pub mod timeline;
mod warning;

pub use activity::{Activities, Activity, Launch, Shape};
pub use clock::{Anchor, Clock, Pace};
pub use cpu::{CountPart, CpuCounter, UNTIMED_COST};
pub use detail::{CodePart, Detail, Details, MEMORY_SPAN_NS, Subject};
pub use event::{Event, EventSink, MAX_DEPTH, Stint, Thread};
pub use fact::{Ending, Fact, Resources, Status};
pub use fold::Fold;
pub use gate::{Cursor, Gate, Schedule};
pub use lacks::Lacks;
pub use name::{Kind, NameId};
pub use paths::{PathId, Paths};
pub use places::{
    CodeFact, CodeMap, Frame, Location, Module, ModuleId, NewPlaces, Place, Resolved, Stamp,
};
pub use profile::{Busy, Cell, DeviceProfile, Profile, Slice, Tally, ThreadProfile, size_class};
pub use sample::{Reach, Sample, Samples};
pub use sensor::{Domain, Quantity, Reading, Response, Scope, Sensor, Setup, Tenancy, Unit};
pub use source::{Sink, Source};
pub use warning::{Warning, code};
