//! Reads sensors at the period that a user gave for them by name, however slow they are thought.

use ergscope_model::Reading;

use crate::Survey;
use crate::probe::Probe;
use crate::source::{Pace, Source};

struct Hastened(Box<dyn Source>);

impl Source for Hastened {
    fn poll(&mut self, pace: &Pace, readings: &mut Vec<Reading>) -> u64 {
        self.0.poll(pace, readings).min(pace.next_ns())
    }

    fn is_learning(&self) -> bool {
        self.0.is_learning()
    }
}

impl Survey {
    /// Has the sensors of these events of PAPI's read in every round.
    pub fn hasten(&mut self, events: &[String]) {
        let is_named = |name: &String| events.iter().any(|it| it.eq_ignore_ascii_case(name));
        let hasten = |probe: Probe| match probe.papi.iter().any(is_named) {
            true => Probe {
                source: Box::new(Hastened(probe.source)),
                ..probe
            },
            false => probe,
        };
        for watched in &mut self.watched {
            watched.probes = watched.probes.drain(..).map(hasten).collect();
        }
    }
}
