//! One type for the recording of a node, whatever its format.

use std::cell::RefCell;
use std::rc::Rc;

use ergscope_model::mpi::{Exchanges, Traffic};
use ergscope_model::{
    Activities, Details, Event, Fact, Profile, Reading, Samples, Sink, Source, Stint, Warning,
};

use crate::Error;

/// Any [`Source`], so that the analysis and the writers are compiled once. Clones share it.
#[derive(Clone)]
pub struct Recording(Rc<RefCell<dyn AnySource>>);

impl Recording {
    /// Hides the source's type.
    pub fn new(
        source: impl Source<Error: std::error::Error + Send + Sync + 'static> + 'static,
    ) -> Self {
        Self(Rc::new(RefCell::new(Hidden(source))))
    }
}

impl Source for Recording {
    type Error = Error;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Error> {
        self.0.borrow_mut().facts(each)
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Error> {
        self.0.borrow_mut().replay(&mut Hidden(sink))
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Error> {
        self.0.borrow_mut().exchanges(each)
    }

    fn samples(&mut self, each: &mut dyn FnMut(Samples)) -> Result<(), Error> {
        self.0.borrow_mut().samples(each)
    }

    fn damage(&self) -> Option<Warning> {
        self.0.borrow().damage()
    }
}

struct Hidden<T>(T);

/// [`Source`] without its generics.
trait AnySource {
    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Error>;
    fn replay(&mut self, sink: &mut dyn AnySink) -> Result<(), Error>;
    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Error>;
    fn samples(&mut self, each: &mut dyn FnMut(Samples)) -> Result<(), Error>;
    fn damage(&self) -> Option<Warning>;
}

impl<S: Source<Error: std::error::Error + Send + Sync + 'static>> AnySource for Hidden<S> {
    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Error> {
        self.0.facts(each).map_err(Error::other)
    }

    fn replay(&mut self, mut sink: &mut dyn AnySink) -> Result<(), Error> {
        self.0.replay(&mut sink).map_err(Error::other)
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Error> {
        self.0.exchanges(each).map_err(Error::other)
    }

    fn samples(&mut self, each: &mut dyn FnMut(Samples)) -> Result<(), Error> {
        self.0.samples(each).map_err(Error::other)
    }

    fn damage(&self) -> Option<Warning> {
        self.0.damage()
    }
}

/// What a [`Sink`] takes, but for events and readings.
enum Batch {
    Activities(Activities),
    Profile(Profile),
    Details(Details),
    Traffic(Traffic),
}

/// [`Sink`] without its generics.
trait AnySink {
    fn needs_slices(&self) -> bool;
    fn stint(&mut self, stint: Stint, events: &mut dyn Iterator<Item = (u64, Event)>);
    fn batch(&mut self, batch: Batch);
    fn readings(&mut self, sensor: usize, readings: &[Reading]);
}

impl<S: Sink> AnySink for Hidden<&mut S> {
    fn needs_slices(&self) -> bool {
        self.0.needs_slices()
    }

    fn stint(&mut self, stint: Stint, events: &mut dyn Iterator<Item = (u64, Event)>) {
        self.0.stint(stint, events);
    }

    fn batch(&mut self, batch: Batch) {
        match batch {
            Batch::Activities(batch) => self.0.activities(batch),
            Batch::Profile(batch) => self.0.profile(batch),
            Batch::Details(batch) => self.0.details(batch),
            Batch::Traffic(batch) => self.0.traffic(batch),
        }
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        self.0.readings(sensor, readings);
    }
}

impl Sink for &mut dyn AnySink {
    fn needs_slices(&self) -> bool {
        (**self).needs_slices()
    }

    fn stint(&mut self, stint: Stint, mut events: impl Iterator<Item = (u64, Event)>) {
        (**self).stint(stint, &mut events);
    }

    fn activities(&mut self, activities: Activities) {
        self.batch(Batch::Activities(activities));
    }

    fn profile(&mut self, profile: Profile) {
        self.batch(Batch::Profile(profile));
    }

    fn details(&mut self, details: Details) {
        self.batch(Batch::Details(details));
    }

    fn traffic(&mut self, traffic: Traffic) {
        self.batch(Batch::Traffic(traffic));
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        (**self).readings(sensor, readings);
    }
}
