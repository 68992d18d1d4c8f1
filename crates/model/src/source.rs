//! How a recording is read, whatever its format.

use crate::mpi::{Exchanges, Traffic};
use crate::{Activities, Details, Event, Fact, Profile, Reading, Samples, Stint, Warning};

/// One node's recording. It can be read any number of times, with the same result.
pub trait Source {
    /// Why reading can fail altogether.
    type Error;

    /// Gives every fact, in order.
    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Self::Error>;

    /// Gives the bulk data. A thread's stints and a sensor's readings come in order.
    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Self::Error>;

    /// Gives what the MPI calls of a trace did.
    fn exchanges(&mut self, _each: &mut dyn FnMut(Exchanges)) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Gives the sampled call stacks.
    fn samples(&mut self, _each: &mut dyn FnMut(Samples)) -> Result<(), Self::Error> {
        Ok(())
    }

    /// What could not be read so far.
    fn damage(&self) -> Option<Warning>;
}

/// Takes a recording's bulk data.
pub trait Sink {
    /// If not, a thread's stored totals may come joined, in a slice of any length.
    fn needs_slices(&self) -> bool {
        true
    }
    /// A stint of a trace, with each event's ticks.
    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>);
    /// GPU work of a trace.
    fn activities(&mut self, activities: Activities);
    /// Totals that stand in for stints and GPU work.
    fn profile(&mut self, profile: Profile);
    /// Values that stand beside either.
    fn details(&mut self, _: Details) {}
    /// Sums of what MPI moved, which stand beside either.
    fn traffic(&mut self, _: Traffic) {}
    /// Readings of the sensor with this index.
    fn readings(&mut self, sensor: usize, readings: &[Reading]);
}
