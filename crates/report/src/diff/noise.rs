//! Tells a change from the scatter between runs: a t-test, with the risk shared among the rows.

use std::f64::consts::FRAC_PI_2;

/// The chance that noise alone passes for a change in any row, for each measure.
pub const RISK: f64 = 0.025;
/// The totals have this part of it, and the rows share the rest by their sizes.
pub const TOTALS_RISK: f64 = RISK / 2.0;
pub const ROWS_RISK: f64 = RISK - TOTALS_RISK;

/// Of one figure over some runs.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: u32,
    pub mean: f64,
    /// Of the distances from the mean.
    squares: f64,
}

impl Moments {
    /// Adds a value so many times.
    pub fn add(&mut self, value: f64, times: u32) {
        if times > 0 {
            let (earlier, distance) = (f64::from(self.count), value - self.mean);
            self.count += times;
            let weight = f64::from(times) / f64::from(self.count);
            self.mean += distance * weight;
            self.squares += distance * distance * earlier * weight;
        }
    }

    /// One run has none.
    pub fn deviation(&self) -> Option<f64> {
        (self.count > 1).then(|| (self.squares / f64::from(self.count - 1)).sqrt())
    }
}

/// The mean over both sides. If nothing changed, it says nothing of how the test will end, so the
/// risk may be shared out by it.
pub fn joint_mean(sides: [Moments; 2]) -> f64 {
    let sum: f64 = sides.iter().map(|it| it.mean * f64::from(it.count)).sum();
    sum / f64::from(sides[0].count + sides[1].count).max(1.0)
}

/// The difference of the means that noise exceeds with the chance `risk`. One run a side gives none.
///
/// Student's test is exact if nothing changed, but is misled if the side with fewer runs scatters
/// more. Welch's allows for that, but is too bold far out in the tails of few runs. So with sides
/// of unequal size, a change must pass both.
pub fn margin(sides: [Moments; 2], risk: f64) -> Option<f64> {
    let freedom = (sides[0].count + sides[1].count)
        .checked_sub(2)
        .filter(|&it| it > 0)?;
    let pooled = (sides[0].squares + sides[1].squares) / f64::from(freedom);
    if pooled == 0.0 {
        return Some(0.0);
    }
    let counts = sides.map(|it| f64::from(it.count));
    let student = critical_t(freedom, risk) * (pooled / counts[0] + pooled / counts[1]).sqrt();
    let is_uneven = sides[0].count != sides[1].count;
    let [Some(first), Some(second)] = sides.map(|it| it.deviation().filter(|_| is_uneven)) else {
        return Some(student);
    };
    let (first, second) = (first * first / counts[0], second * second / counts[1]);
    let part = first / (first + second);
    let freedom =
        1.0 / (part.powi(2) / (counts[0] - 1.0) + (1.0 - part).powi(2) / (counts[1] - 1.0));
    let welch = critical_t((freedom.round() as u32).max(1), risk) * (first + second).sqrt();
    Some(student.max(welch))
}

/// What Student's t exceeds in size with the chance `risk`.
fn critical_t(freedom: u32, risk: f64) -> f64 {
    /// More would change it by under 3%, and each costs a term.
    const MOST_FREEDOM: u32 = 120;
    let freedom = freedom.min(MOST_FREEDOM);
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..24 {
        let middle = (low + high) / 2.0;
        match 1.0 - chance_within(freedom, middle) > risk {
            true => low = middle,
            false => high = middle,
        }
    }
    f64::from(freedom).sqrt() * high.tan()
}

/// The chance that |t| is under √freedom · tan(angle), which is a finite series for whole degrees.
fn chance_within(freedom: u32, angle: f64) -> f64 {
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cos } else { 1.0 });
    for degree in (2 + freedom % 2..=freedom).step_by(2) {
        sum += term;
        term *= cos * cos * f64::from(degree - 1) / f64::from(degree);
    }
    match is_odd {
        true => (angle + sin * sum) / FRAC_PI_2,
        false => sin * sum,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        for (freedom, risk, expected) in [
            (1, 0.05, 12.706),
            (2, 0.001, 31.599),
            (3, 0.01, 5.841),
            (8, 0.05, 2.306),
            (9, 0.001, 4.781),
            (120, 0.05, 1.980),
        ] {
            let found = critical_t(freedom, risk);
            assert!(
                (found - expected).abs() < 1e-3,
                "{freedom}, {risk}: {found}"
            );
        }
    }

    #[test]
    fn a_value_added_many_times_at_once_counts_as_often() {
        let mut moments = Moments::default();
        [(4.0, 1), (8.0, 1), (0.0, 2)]
            .into_iter()
            .for_each(|(value, times)| moments.add(value, times));
        assert_eq!(
            (moments.count, moments.mean, moments.squares),
            (4, 3.0, 44.0)
        );
    }
}
