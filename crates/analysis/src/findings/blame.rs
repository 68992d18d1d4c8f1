//! Names the region in which the host was while a GPU lost time.

use std::collections::BTreeMap;

use ergscope_model::{Kind, NameId, PathId};

use super::Place;
use crate::totals::Totals;

/// A name that holds less of a loss does not explain it.
const MIN_SHARE: f64 = 0.25;

/// Of the names that hold a good part of `lost_s`, the one that is the innermost for longest.
///
/// `weights` has each call path's own seconds. A runtime's call, or the code outside all regions, is
/// named only if `names_calls`.
pub fn place(
    weights: &[(PathId, f64)],
    lost_s: f64,
    names_calls: bool,
    totals: &Totals,
) -> Option<Place> {
    let may_be_named = |name: &NameId| match totals.names()[name.0 as usize].kind {
        Kind::GpuApi => names_calls,
        kind => kind != Kind::CallSite,
    };
    let mut under_s = vec![0.0; totals.paths.count()];
    (weights.iter()).for_each(|&(path, seconds)| under_s[path.index()] += seconds);
    let (are_outermost, mut inclusive_s) =
        (totals.paths.are_outermost(), BTreeMap::<NameId, f64>::new());
    for (path, parent, name) in totals.paths.iter().rev() {
        let seconds = under_s[path.index()];
        under_s[parent.index()] += seconds;
        if seconds > 0.0 && are_outermost[path.index()] && may_be_named(&name) {
            *inclusive_s.entry(name).or_default() += seconds;
        }
    }
    inclusive_s.retain(|_, seconds| *seconds >= MIN_SHARE * lost_s);

    if inclusive_s.is_empty() {
        let outside_s = lost_s - weights.iter().map(|it| it.1).sum::<f64>();
        // Without weights, nothing is known of the host.
        let is_outside = names_calls && !weights.is_empty() && outside_s > lost_s / 2.0;
        return is_outside.then_some(Place {
            path: Vec::new(),
            seconds: outside_s,
        });
    }

    let mut innermost_s = BTreeMap::<NameId, BTreeMap<PathId, f64>>::new();
    for &(path, seconds) in weights {
        let outward = std::iter::successors(Some(path), |&it| Some(totals.paths.parent(it)));
        let mut outward = outward.take_while(|&it| it != PathId::ROOT);
        if let Some(path) = outward.find(|&it| inclusive_s.contains_key(&totals.paths.name(it))) {
            let paths = innermost_s.entry(totals.paths.name(path)).or_default();
            *paths.entry(path).or_default() += seconds;
        }
    }
    let sum = |paths: &BTreeMap<PathId, f64>| paths.values().sum::<f64>();
    let (name, paths) = (innermost_s.iter()).max_by(|a, b| sum(a.1).total_cmp(&sum(b.1)))?;
    let (&path, _) = paths.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    Some(Place {
        path: totals.spelt(path),
        seconds: inclusive_s[name],
    })
}
