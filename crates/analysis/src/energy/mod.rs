//! From sensor readings to joules by activity.
//!
//! [`meter`] gives each domain's joules over time, and [`Usage`] notes what ran on the hardware
//! behind each. A [`fit`] of the two yields watts, and so the [`prices`] of a second; an
//! activity's [`Draw`] is its time at those prices, and its [`Doubt`] how far that may be off.

mod accounts;
mod doubt;
mod draw;
mod fit;
mod gross;
mod inseparable;
pub mod meter;
mod outside;
mod pools;
mod prices;
mod sets;
mod settle;
mod sharing;
mod signal;
mod supply;
mod survey;
mod tracks;

pub use accounts::{Accounts, Metered};
pub use doubt::{Doubt, Doubts};
pub use draw::{Amount, Draw};
pub use gross::{Gross, Running};
pub use inseparable::inseparable;
pub use sets::Sets;
pub use sharing::Usage;
pub use signal::{Bins, Spread};
pub use supply::Supply;
pub use survey::{Candidate, Choice, Sampler, Survey};
pub use tracks::Owner;

use crate::{DomainEnergy, Energy, Group, Row};

/// The energy section, from each node's name and domains.
pub fn summarise(
    nodes: Vec<(String, Vec<DomainEnergy>)>,
    has_other_nodes: bool,
    regions: &[Row],
    inseparable: Vec<Group>,
) -> Energy {
    let several = nodes.len() > 1 || has_other_nodes;
    let mut domains = Vec::new();
    for (host, own) in nodes {
        let qualified = |name: String| {
            if several {
                format!("{host}/{name}")
            } else {
                name
            }
        };
        domains.extend(own.into_iter().map(|domain| DomainEnergy {
            name: qualified(domain.name),
            parent: domain.parent.map(qualified),
            ..domain
        }));
    }
    let counted = domains.iter().filter(|domain| domain.counted);
    let total_j = counted
        .filter_map(|domain| domain.joules)
        .reduce(|sum, joules| sum + joules);
    let attributed_j: f64 = regions
        .iter()
        .filter_map(|row| Some(row.exclusive_energy?.value))
        .sum();
    // Only rounding can make the difference negative.
    Energy {
        total_j,
        unattributed_j: total_j.map(|total_j| (total_j - attributed_j).max(0.0)),
        domains,
        inseparable,
    }
}
