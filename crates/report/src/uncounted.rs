//! What the total leaves out, which a reader needs to compare it with another.

use std::collections::HashSet;

use ergscope_analysis::{Analysis, DomainEnergy, Run};
use ergscope_model::{Scope, Tenancy};

use crate::text::units;

/// A shortfall below this would vanish in the three digits shown.
pub(crate) const NEARLY_ALL: f64 = 0.995;

/// A run of many nodes may have thousands.
const MAX_PHRASES: usize = 20;

pub(crate) fn is_partly_known(domain: &DomainEnergy, run: &Run) -> bool {
    domain.known_s < measured_s(domain, run) * NEARLY_ALL
}

/// Nodes start and end at different times.
pub(crate) fn measured_s(domain: &DomainEnergy, run: &Run) -> f64 {
    domain.conditions.measured_s.unwrap_or(run.measured_s)
}

/// Whether the total is too low, because a counted domain is known for only part of the run.
pub(crate) fn is_total_partial(analysis: &Analysis) -> bool {
    let mut counted = analysis.energy.counted();
    counted.any(|domain| is_partly_known(domain, &analysis.run))
}

/// The names of the domains that lie inside a counted one, at any depth.
pub(crate) fn parts(domains: &[DomainEnergy]) -> HashSet<&str> {
    let (mut counted, mut parts) = (HashSet::new(), HashSet::new());
    for domain in domains {
        let is_in_total = |name: &str| counted.contains(name) || parts.contains(name);
        if domain.parent.as_deref().is_some_and(is_in_total) {
            parts.insert(&*domain.name);
        } else if domain.counted {
            counted.insert(&*domain.name);
        }
    }
    parts
}

/// A phrase for each thing. Empty if there is no total.
pub(crate) fn list(analysis: &Analysis) -> Vec<String> {
    let (domains, run) = (&analysis.energy.domains, &analysis.run);
    if analysis.energy.total_j.is_none() {
        return Vec::new();
    }
    let mut phrases: Vec<_> = hardware(analysis).into_iter().map(str::to_owned).collect();
    let parts = parts(domains);
    for domain in domains
        .iter()
        .filter(|domain| !parts.contains(&*domain.name))
    {
        let name = &domain.name;
        if domain.counted && is_partly_known(domain, run) {
            let missing = units::seconds(measured_s(domain, run) - domain.known_s);
            phrases.push(format!("{missing} of {name}"));
        } else if !domain.counted && domain.setup.tenancy == Tenancy::Foreign {
            phrases.push(format!("{name} (not this job's)"));
        } else if domain.joules.is_none() {
            phrases.push(format!("{name} (not measured)"));
        }
    }
    if phrases.len() > MAX_PHRASES {
        let more = phrases.drain(MAX_PHRASES - 1..).count() as u64;
        phrases.push(format!("{} more domains", units::count(more)));
    }
    phrases.extend(
        run.added
            .map(|_| "the work that --separate added".to_owned()),
    );
    phrases
}

/// The kinds of hardware that no counted domain covers.
fn hardware(analysis: &Analysis) -> Vec<&'static str> {
    let counted = || analysis.energy.counted();
    let covers = |scopes: &[Scope]| counted().any(|domain| scopes.contains(&domain.scope));
    if covers(&[Scope::Platform]) {
        return vec!["whatever the node's meter is not wired to"];
    }
    let lacks_gpus = analysis.gpu.is_some() && !covers(&[Scope::Gpu, Scope::Apu]);
    let kinds = [
        (!covers(&[Scope::Package, Scope::Apu]), "CPUs"),
        (!covers(&[Scope::Memory, Scope::Apu]), "main memory"),
        (lacks_gpus, "GPUs"),
        (true, "network, storage, fans and power supplies"),
    ];
    kinds
        .into_iter()
        .filter_map(|(is_out, kind)| is_out.then_some(kind))
        .collect()
}
