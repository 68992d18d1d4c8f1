//! The joules charged so far, by call path and name. A run without sensors keeps nothing here.

use ergscope_model::{Kind, NameId, PathId};
use serde::{Deserialize, Serialize};

use super::{Doubt, Doubts, Draw};
use crate::totals::{Renumbering, Totals};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PathAccount {
    /// Of its own time.
    pub draw: Draw,
    pub doubts: Doubts,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct NameAccount {
    pub doubts: Doubts,
    /// The exclusive doubt from the pools in which it is in no group.
    pub ungrouped: Doubt,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Accounts {
    paths: Vec<PathAccount>,
    names: Vec<NameAccount>,
    /// Each pool's inseparable names, and the doubt about their sum.
    pub groups: Vec<(Vec<NameId>, Doubt)>,
}

impl Accounts {
    /// Makes room for so many paths and names.
    pub fn open(&mut self, paths: usize, names: usize) {
        self.paths.resize(paths, PathAccount::default());
        self.names.resize(names, NameAccount::default());
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Needs room for all that `ids` names.
    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        for (&path, PathAccount { draw, doubts }) in ids.paths.iter().zip(node.paths) {
            let sum = self.path_mut(path);
            sum.draw.add(&draw);
            sum.doubts.add([doubts.inclusive, doubts.exclusive]);
        }
        for (&name, NameAccount { doubts, ungrouped }) in ids.names.iter().zip(node.names) {
            let sum = self.name_mut(name);
            sum.doubts.add([doubts.inclusive, doubts.exclusive]);
            sum.ungrouped.add(&ungrouped);
        }
        for (names, doubt) in node.groups {
            let names = names.into_iter().map(|name| ids.name(name));
            self.groups.push((names.collect(), doubt));
        }
    }

    pub fn path(&self, path: PathId) -> PathAccount {
        self.paths.get(path.index()).copied().unwrap_or_default()
    }

    pub fn name(&self, name: NameId) -> NameAccount {
        self.names.get(name.0 as usize).copied().unwrap_or_default()
    }

    pub fn path_mut(&mut self, path: PathId) -> &mut PathAccount {
        &mut self.paths[path.index()]
    }

    pub fn name_mut(&mut self, name: NameId) -> &mut NameAccount {
        &mut self.names[name.0 as usize]
    }
}

/// Gives the paths' draws with their time on hardware that has no sensor as unknown, so that a
/// part never passes for the whole. If no GPU at all has one, or no CPU, that side is left out.
pub struct Metered<'a> {
    totals: &'a Totals,
    /// Of hosts and of GPUs.
    peak_watts: [f64; 2],
}

impl<'a> Metered<'a> {
    pub fn of(totals: &'a Totals) -> Self {
        let mut peak_watts = [0.0_f64; 2];
        for (path, ..) in totals.paths.iter() {
            let peak = &mut peak_watts[usize::from(totals.name_of(path).kind.runs_on_device())];
            *peak = peak.max(totals.accounts.path(path).draw.peak_watts);
        }
        Self { totals, peak_watts }
    }

    /// Of a path's own time.
    pub fn draw(&self, path: PathId) -> Draw {
        let mut draw = self.totals.accounts.path(path).draw;
        let kind = (path != PathId::ROOT).then(|| self.totals.name_of(path).kind);
        if let Some(kind) = kind.filter(|&kind| kind != Kind::Range) {
            let peak_watts = self.peak_watts[usize::from(kind.runs_on_device())];
            let busy_s = self.totals.own[path.index()].busy_ns / 1e9;
            // A millionth is rounding.
            if peak_watts > 0.0 && busy_s > draw.busy_s * (1.0 + 1e-6) {
                (draw.busy_s, draw.peak_watts) = (busy_s, peak_watts);
            }
        }
        draw
    }
}
