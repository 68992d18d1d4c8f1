//! One rank's nanoseconds by call path, in memory that follows the paths that it was in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The table has at most so many places for each path that has a time.
const SPREAD: usize = 32;

/// Ranks mostly share their paths, and then these are a table.
#[derive(Default, Serialize, Deserialize)]
pub struct Times {
    table: Vec<f64>,
    /// Those far past its end.
    scattered: BTreeMap<usize, f64>,
}

impl Times {
    #[inline]
    pub fn add(&mut self, path: usize, ns: f64) {
        if let Some(sum) = self.table.get_mut(path) {
            *sum += ns;
        } else if self.scattered.is_empty() && path == self.table.len() {
            self.table.push(ns);
        } else if self.scattered.is_empty() && path < self.table.len() + SPREAD {
            self.table.resize(path + 1, 0.0);
            self.table[path] = ns;
        } else {
            self.scatter(path, ns);
        }
    }

    fn scatter(&mut self, path: usize, ns: f64) {
        *self.scattered.entry(path).or_default() += ns;
        let last = self.scattered.keys().next_back().map_or(path, |&it| it);
        if last < self.table.len() + SPREAD * self.scattered.len() {
            self.table.resize(last + 1, 0.0);
            for (path, ns) in std::mem::take(&mut self.scattered) {
                self.table[path] = ns;
            }
        }
    }

    /// Whether they are a plain table of so many paths at most.
    pub fn lie_within(&self, paths: usize) -> bool {
        self.scattered.is_empty() && self.table.len() <= paths
    }

    /// By rising path.
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> {
        self.table.into_iter().enumerate().chain(self.scattered)
    }

    /// Takes the last path out.
    #[inline]
    pub fn pop(&mut self) -> Option<(usize, f64)> {
        let of_table = |table: &mut Vec<f64>| table.pop().map(|ns| (table.len(), ns));
        (self.scattered.pop_last()).or_else(|| of_table(&mut self.table))
    }
}
