//! Takes a node's steps as they are read, which is several times faster than through tapes.

use std::ops::Range;

use ergscope_model::NameId;
use ergscope_model::timeline::{Name, Timeline, Work};

/// Gets the steps of all threads and streams, mixed. Each of the two is numbered from 0, and its
/// times never fall.
pub trait Follower {
    /// Comes first, with what each [`NameId`] stands for.
    fn names(&mut self, names: &[Name]);
    /// As [`Step::Enter`](ergscope_model::timeline::Step::Enter).
    fn enter(&mut self, thread: usize, time_ns: u64, name: NameId, visits: u64);
    /// The innermost region closes. Every one does.
    fn leave(&mut self, thread: usize, time_ns: u64);
    /// A mark is passed.
    fn mark(&mut self, thread: usize, time_ns: u64, name: NameId);
    /// A thread launches the work with this id, which starts `on` a stream at a time. The ids
    /// rise, and these calls are in an order of their own.
    fn launch(&mut self, thread: usize, time_ns: u64, id: u64, on: (usize, u64));
    /// Work starts on a stream's level. It comes after all launches.
    fn work(&mut self, stream: usize, level: usize, time_ns: u64, work: Work);
}

/// Stands where there is none.
pub enum Nobody {}

impl Follower for Nobody {
    fn names(&mut self, _: &[Name]) {}
    fn enter(&mut self, _: usize, _: u64, _: NameId, _: u64) {}
    fn leave(&mut self, _: usize, _: u64) {}
    fn mark(&mut self, _: usize, _: u64, _: NameId) {}
    fn launch(&mut self, _: usize, _: u64, _: u64, _: (usize, u64)) {}
    fn work(&mut self, _: usize, _: usize, _: u64, _: Work) {}
}

/// A node that was read.
pub struct Followed {
    /// Its lanes lack the steps that a [`Follower`] took.
    pub timeline: Timeline,
    /// By lane: the number of its thread or stream.
    pub numbers: Vec<usize>,
    /// What `--since` counts from; `None` for a node without a clock.
    pub start_ns: Option<u64>,
    /// The timeline's span without its pauses, in order.
    pub measured_ns: Vec<Range<u64>>,
}
