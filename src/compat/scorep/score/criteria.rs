//! Which regions `scorep-score -g` puts in its filter.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};

use super::Entry;

#[derive(Clone)]
pub struct Criteria {
    takes_all: bool,
    least_percent: f64,
    most_visit_us: f64,
    least_visits: f64,
    least_mib: f64,
    classes: &'static [&'static str],
}

impl FromStr for Criteria {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut criteria = Self {
            takes_all: false,
            least_percent: 1.0,
            most_visit_us: 1.0,
            least_visits: 0.0,
            least_mib: 0.0,
            classes: &["USR"],
        };
        for word in text.replace(' ', "").split(',').filter(|it| !it.is_empty()) {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let number = value
                .parse()
                .ok()
                .filter(|it: &f64| it.is_finite() && *it >= 0.0);
            let number =
                number.with_context(|| format!("give {key} a number that is not below zero"));
            match (key, value) {
                ("all", "") => criteria.takes_all = true,
                ("bufferpercent", _) => criteria.least_percent = number?,
                ("timepervisit", _) => criteria.most_visit_us = number?,
                ("visits", _) => criteria.least_visits = number?,
                ("bufferabsolute", _) => criteria.least_mib = number?,
                ("type", "usr") => criteria.classes = &["USR"],
                ("type", "com") => criteria.classes = &["COM"],
                ("type", "both") => criteria.classes = &["USR", "COM"],
                _ => bail!(
                    "give all, bufferpercent=, timepervisit=, visits=, bufferabsolute= or type=usr|com|both"
                ),
            }
        }
        Ok(criteria)
    }
}

impl Criteria {
    pub fn file(&self) -> &'static str {
        match self.takes_all {
            true => "max_scorep.filter",
            false => "initial_scorep.filter",
        }
    }

    /// `busiest` is the most visits of any rank, to all regions.
    pub fn picks(&self, region: &Entry, busiest: u64, visit_bytes: u64) -> bool {
        let most = region.most_visits() as f64;
        self.takes_all && region.can_be_filtered()
            || self.classes.contains(&region.class)
                && 100.0 * most >= self.least_percent * busiest as f64
                && region.visit_us() < self.most_visit_us
                && region.all_visits() as f64 >= self.least_visits
                && most * visit_bytes as f64 >= self.least_mib * f64::from(1 << 20)
    }
}
