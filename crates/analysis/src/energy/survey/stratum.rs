//! The nodes that have like hardware: what the fitted ones show, and what follows for the others.

use ergscope_model::PathId;

use crate::energy::Draw;

/// The relative scatter between nodes that is assumed where only one was fitted.
const UNKNOWN_SCATTER: f64 = 0.25;

/// One call path. Its *weight* on a node is its time at that node's mean power.
#[derive(Clone, Copy, Default)]
struct Entry {
    draw: Draw,
    fitted: Part,
    others: Part,
    /// Over the fitted nodes: weight², weight × joules, and joules².
    products: [f64; 3],
}

#[derive(Clone, Copy, Default)]
struct Part {
    nodes: f64,
    seconds: f64,
    weight_j: f64,
}

#[derive(Default)]
pub struct Stratum {
    /// By path.
    entries: Vec<Entry>,
    fitted_j: f64,
    /// The part of `fitted_j` that went to the paths.
    claimed_j: f64,
    others_j: f64,
}

/// What a path drew on the nodes that were not fitted.
pub struct Share {
    pub path: PathId,
    pub draw: Draw,
    pub deviation_j: f64,
}

impl Stratum {
    /// A fitted node has a `draw`.
    pub fn add_path(&mut self, path: PathId, seconds: f64, weight_j: f64, draw: Option<Draw>) {
        if self.entries.len() <= path.index() {
            // Hardware that was never fitted needs no room.
            if draw.is_none() && self.fitted_j == 0.0 {
                return;
            }
            self.entries.resize(path.index() + 1, Entry::default());
        }
        let entry = &mut self.entries[path.index()];
        let mut part = &mut entry.others;
        if let Some(draw) = draw {
            part = &mut entry.fitted;
            entry.draw.add(&draw);
            entry.products[0] += weight_j * weight_j;
            entry.products[1] += weight_j * draw.joules;
            entry.products[2] += draw.joules * draw.joules;
        }
        part.nodes += 1.0;
        part.seconds += seconds;
        part.weight_j += weight_j;
    }

    /// Follows its paths. A fitted node has the joules that they took.
    pub fn add_node(&mut self, joules: f64, claimed_j: Option<f64>) {
        match claimed_j {
            Some(claimed_j) => {
                self.fitted_j += joules;
                self.claimed_j += claimed_j;
            }
            None if self.fitted_j > 0.0 => self.others_j += joules,
            None => {}
        }
    }

    /// A path that ran on no fitted node gets none, and so has no joules.
    pub fn shares(&self) -> impl Iterator<Item = Share> {
        let known = || {
            let entries = (0..).map(PathId).zip(&self.entries);
            entries.filter(|(_, entry)| entry.draw.joules > 0.0 && entry.others.nodes > 0.0)
        };
        let growth = |entry: &Entry| entry.others.weight_j / entry.fitted.weight_j;
        let claimed_j: f64 = known().map(|(_, it)| it.draw.joules * growth(it)).sum();
        let rest_j = self.others_j * (1.0 - self.claimed_j / self.fitted_j).max(0.0);
        // A joule can be given only once.
        let given = (self.others_j / (claimed_j + rest_j)).min(1.0);
        known().map(move |(path, entry)| {
            let time = entry.others.seconds / entry.fitted.seconds;
            let mut draw = entry.draw.scaled(given * growth(entry), time);
            // It was not integrated, however long its visits were.
            draw.shared_joules = draw.joules;
            Share {
                path,
                deviation_j: draw.joules * entry.relative_deviation().hypot(1.0 - given),
                draw,
            }
        })
    }
}

impl Entry {
    /// Of the others' joules, as for any ratio that is estimated from a sample.
    fn relative_deviation(&self) -> f64 {
        let (count, ratio) = (self.fitted.nodes, self.draw.joules / self.fitted.weight_j);
        if count < 2.0 {
            return UNKNOWN_SCATTER;
        }
        let [weights, both, joules] = self.products;
        let misses = (joules - 2.0 * ratio * both + ratio * ratio * weights).max(0.0);
        let scatter = (misses / (count - 1.0)).sqrt() / (self.draw.joules / count);
        // About Student's t over the normal distribution, at 95%.
        let few = 1.0 + 1.2 / (count - 1.0) + 4.0 / (count - 1.0).powi(3);
        few * scatter * (1.0 / count + 1.0 / self.others.nodes).sqrt()
    }
}
