//! One gauge over the measured time. Each value holds until the next.

use std::ops::Range;

use crate::Gauge;

/// A gauge is read more often than this while it answers at all.
pub const STALE_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Series {
    last: Option<(u64, f64)>,
    /// So far, and the nanoseconds that it covers.
    summary: Option<(Gauge, f64)>,
}

impl Series {
    /// `windows` are in order. A reading that is not is left out.
    pub fn push(&mut self, time_ns: u64, value: f64, windows: &[Range<u64>]) {
        if value.is_finite() && self.last.is_none_or(|(last_ns, _)| last_ns <= time_ns) {
            self.hold_until(time_ns, windows);
            self.last = Some((time_ns, value));
        }
    }

    fn hold_until(&mut self, until_ns: u64, windows: &[Range<u64>]) {
        let Some((since_ns, value)) = self.last else {
            return;
        };
        let later = &windows[windows.partition_point(|window| window.end <= since_ns)..];
        let touched = later.iter().take_while(|window| window.start < until_ns);
        let held_ns: u64 = touched
            .map(|window| window.end.min(until_ns) - window.start.max(since_ns))
            .sum();
        if held_ns > 0 {
            let (min, mean, max) = (value, value, value);
            let (gauge, known_ns) = self.summary.get_or_insert((Gauge { min, mean, max }, 0.0));
            *known_ns += held_ns as f64;
            gauge.mean += (value - gauge.mean) * held_ns as f64 / *known_ns;
            (gauge.min, gauge.max) = (gauge.min.min(value), gauge.max.max(value));
        }
    }

    /// Its values, and the seconds for which they are known.
    pub fn finish(mut self, windows: &[Range<u64>]) -> Option<(Gauge, f64)> {
        self.hold_until(self.last?.0.saturating_add(STALE_NS), windows);
        let (gauge, known_ns) = self.summary?;
        Some((gauge, known_ns / 1e9))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const S: u64 = 1_000_000_000;

    fn summary(readings: &[(u64, f64)], windows: &[Range<u64>]) -> Option<[f64; 4]> {
        let mut series = Series::default();
        for &(time_ns, value) in readings {
            series.push(time_ns, value, windows);
        }
        let (gauge, known_s) = series.finish(windows)?;
        Some([gauge.min, gauge.mean, gauge.max, known_s])
    }

    #[test]
    fn values_weigh_by_their_measured_time() {
        let readings = [(0, 10.0), (4 * S, 999.0), (5 * S, 50.0), (S, 7.0)];
        let windows = [S..4 * S, 5 * S..6 * S];
        assert_eq!(summary(&readings, &windows), Some([10.0, 20.0, 50.0, 4.0]));
    }

    #[test]
    fn a_gauge_that_falls_silent_is_not_extrapolated() {
        let windows = [0..5 * S, 8 * S..9 * S];
        assert_eq!(summary(&[(S, 3.0)], &windows), Some([3.0, 3.0, 3.0, 1.0]));
        assert_eq!(summary(&[(6 * S, 3.0)], &windows), None);
    }
}
