//! How much of the rows' own energy has a narrow interval.

use ergscope_analysis::{Analysis, Joules, Method};

use crate::text::units;

const PERCENT: f64 = 10.0;

pub(super) struct Precision {
    rows: u64,
    narrow_rows: u64,
    /// Of their joules.
    share: String,
}

fn is_narrow(energy: &Joules) -> bool {
    let (value, most) = (energy.value, energy.value * PERCENT / 100.0);
    let interval = energy.interval;
    interval.is_some_and(|(low, high)| value - low <= most && high - value <= most)
}

impl Precision {
    pub(super) fn of(analysis: &Analysis) -> Option<Self> {
        let own = analysis
            .regions
            .iter()
            .filter_map(|row| row.exclusive_energy)
            .filter(|energy| energy.method != Method::Imported);
        let narrow = own.clone().filter(is_narrow);
        let add = |sum, energy: Joules| sum + energy.value;
        Some(Self {
            rows: own.clone().count() as u64,
            narrow_rows: narrow.clone().count() as u64,
            share: units::share(narrow.fold(0.0, add), own.fold(0.0, add))?,
        })
    }

    pub(super) fn in_brief(&self) -> String {
        format!("{} of the rows' joules within ±{PERCENT}%", self.share)
    }

    pub(super) fn in_full(&self) -> String {
        format!(
            "{} of {} within ±{PERCENT}%, with {} of the rows' joules",
            units::count(self.narrow_rows),
            units::counted(self.rows, "row"),
            self.share
        )
    }
}
