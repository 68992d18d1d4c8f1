//! A sensor's sound intervals at their own times, which a fit needs and bins would blur.

use ergscope_model::{Reading, Response};

use super::curve::Grid;

/// Intervals are joined until they last this share of the run.
const MOST: u64 = 1 << 17;

/// The time from one change of a sensor to the next, or to a later one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tick {
    pub from_ns: u64,
    pub to_ns: u64,
    pub joules: f64,
}

/// Whether a power that holds for several periods was so many samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Repeats {
    /// Too few changes show the period.
    Doubtful,
    /// If it holds for longer than a poll is ever late.
    #[default]
    Likely,
    /// The sensor is coarse, and was read all along.
    Sure,
    /// The changes may be the program's. A sample at each would lie on an activity's edge, where a
    /// slight lag gives it to the one before; so the whole hold counts.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ticks {
    /// In order, with gaps where the energy is unknown.
    pub list: Vec<Tick>,
    /// Whether each holds a single reading of power, made at its start.
    pub are_samples: bool,
    pub repeats: Repeats,
    /// The usual length of one.
    pub period_ns: u64,
    pub response: Option<Response>,
}

/// Gathers the ticks inside a grid.
pub struct Gatherer {
    grid: Grid,
    is_power: bool,
    shortest_ns: u64,
    list: Vec<Tick>,
    last_value: u64,
    joined: usize,
}

impl Gatherer {
    pub fn new(grid: Grid, is_power: bool) -> Self {
        Self {
            grid,
            is_power,
            shortest_ns: (grid.end_ns() - grid.start_ns) / MOST,
            list: Vec::new(),
            last_value: 0,
            joined: 0,
        }
    }

    pub fn add(&mut self, from: Reading, to: Reading, joules: f64) {
        if from.time_ns < self.grid.start_ns || to.time_ns > self.grid.end_ns() {
            return;
        }
        let repeats = self.is_power && from.value == self.last_value;
        self.last_value = from.value;
        match self.list.last_mut() {
            // A counter's first interval comes last, and its start is a guess.
            Some(last) if last.to_ns > from.time_ns => {}
            Some(last)
                if last.to_ns == from.time_ns
                    && (repeats || last.to_ns - last.from_ns <= self.shortest_ns) =>
            {
                last.to_ns = to.time_ns;
                last.joules += joules;
                self.joined += usize::from(!repeats);
            }
            _ => self.list.push(Tick {
                from_ns: from.time_ns,
                to_ns: to.time_ns,
                joules,
            }),
        }
    }

    pub fn finish(
        mut self,
        period_ns: Option<u64>,
        repeats: Repeats,
        response: Option<Response>,
    ) -> Ticks {
        self.list.retain(|tick| tick.to_ns > tick.from_ns);
        let are_single = self.joined <= self.list.len() / 100;
        let median_ns = || {
            let mut lengths: Vec<_> = self.list.iter().map(|t| t.to_ns - t.from_ns).collect();
            lengths.sort_unstable();
            lengths.get(lengths.len() / 2).copied()
        };
        let period_ns = period_ns.filter(|_| are_single).or_else(median_ns);
        Ticks {
            list: self.list,
            are_samples: self.is_power && are_single && repeats != Repeats::Unknown,
            repeats,
            period_ns: period_ns.unwrap_or(1),
            response,
        }
    }
}
