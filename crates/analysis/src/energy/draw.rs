//! An activity's joules, and how far they can be trusted.

use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::{Joules, Method};

/// A stretch must last this many sensor periods for integration to be right.
pub(super) const LONG: f64 = 10.0;

/// Up to this share of a figure may be unknown, estimated or shared; it widens the interval.
const TOLERATED: f64 = 0.05;

/// What the pools gave an activity.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Draw {
    pub joules: f64,
    /// The part of `joules` from times at which others ran too.
    pub shared_joules: f64,
    /// The part of `joules` from pools without a fit.
    pub unfitted_joules: f64,
    /// The part of `joules` from pools whose idle draw is known, and how much of it is above that.
    pub over_idle_joules: (f64, f64),
    /// The most that is misplaced by gaps between readings, or by cutting all down to the total.
    pub gap_joules: f64,
    /// Time on hardware that has a sensor.
    pub busy_s: f64,
    /// The part of `busy_s` for which the sensor worked.
    pub known_s: f64,
    pub blur_s: f64,
    pub peak_watts: f64,
}

impl Draw {
    pub fn add(&mut self, other: &Self) {
        self.joules += other.joules;
        self.shared_joules += other.shared_joules;
        self.unfitted_joules += other.unfitted_joules;
        self.over_idle_joules.0 += other.over_idle_joules.0;
        self.over_idle_joules.1 += other.over_idle_joules.1;
        self.gap_joules += other.gap_joules;
        self.busy_s += other.busy_s;
        self.known_s += other.known_s;
        self.blur_s = self.blur_s.max(other.blur_s);
        self.peak_watts = self.peak_watts.max(other.peak_watts);
    }

    /// With so many times the joules, and so many times the time.
    pub fn scaled(&self, energy: f64, time: f64) -> Self {
        let (over_idle, above_idle) = self.over_idle_joules;
        Self {
            joules: self.joules * energy,
            shared_joules: self.shared_joules * energy,
            unfitted_joules: self.unfitted_joules * energy,
            over_idle_joules: (over_idle * energy, above_idle * energy),
            gap_joules: self.gap_joules * energy,
            busy_s: self.busy_s * time,
            known_s: self.known_s * time,
            ..*self
        }
    }

    /// Judges it, given that its time came in this many unbroken stretches.
    pub fn in_stretches(&self, stretches: u64) -> Amount {
        let stretches = stretches.max(1) as f64;
        let long = self.busy_s >= stretches * LONG * self.blur_s;
        // Each end of a stretch may be placed half a period wrong, at no more than peak power.
        let edges_s = if long { stretches * self.blur_s } else { 0.0 };
        Amount {
            draw: *self,
            brief_joules: if long { 0.0 } else { self.joules },
            edges_joules: edges_s * self.peak_watts + self.gap_joules,
            unknown_joules: (self.busy_s - self.known_s).max(0.0) * self.peak_watts,
        }
    }
}

/// Judged draws, which add up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    draw: Draw,
    /// From stretches too short to be integrated.
    brief_joules: f64,
    /// The most that integration misplaces.
    edges_joules: f64,
    /// The most that was drawn while the sensor failed.
    unknown_joules: f64,
}

impl Amount {
    pub fn add(&mut self, other: &Self) {
        self.draw.add(&other.draw);
        self.brief_joules += other.brief_joules;
        self.edges_joules += other.edges_joules;
        self.unknown_joules += other.unknown_joules;
    }

    /// `None` without a sensor, or if it failed for much of the time.
    pub fn figure(&self, doubt: &Doubt) -> Option<Joules> {
        let draw = &self.draw;
        if draw.busy_s == 0.0 || draw.known_s < (1.0 - TOLERATED) * draw.busy_s {
            return None;
        }
        let value = draw.joules;
        let matters = |joules: f64| joules > TOLERATED * value;
        let (is_brief, is_shared) = (matters(self.brief_joules), matters(draw.shared_joules));
        let (method, errors) = if !is_brief && !is_shared {
            let margin = self.edges_joules + self.brief_joules + draw.shared_joules;
            (Method::Integrated, Some((-margin, margin)))
        } else if !matters(draw.unfitted_joules) {
            let (below, above) = doubt.errors();
            // Only what is brief can have drawn more than the sensor ever showed.
            let most = draw.known_s * draw.peak_watts + self.edges_joules + self.brief_joules;
            let above = match is_brief || most < value {
                true => above + draw.unfitted_joules,
                false => (above + draw.unfitted_joules).min(most - value),
            };
            (Method::Fitted, Some((below - draw.unfitted_joules, above)))
        } else if is_brief {
            (Method::Estimated, None)
        } else {
            (Method::Shared, None)
        };
        let (over_idle, above_idle) = draw.over_idle_joules;
        let interval = |(below, above): (f64, f64)| {
            let high = value + above + self.unknown_joules;
            ((value + below).max(0.0), high)
        };
        Some(Joules {
            value,
            interval: errors.map(interval),
            above_idle: (value > 0.0 && !matters(value - over_idle)).then_some(above_idle.max(0.0)),
            method,
        })
    }
}
