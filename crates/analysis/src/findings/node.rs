//! Gives a node's losses their joules, and adds them to the sums.

use std::ops::Range;

use ergscope_model::Tenancy;

use super::sums::Loss;
use super::{Capping, Stalls, Sums};
use crate::DomainEnergy;
use crate::energy::meter::{Grid, Meter};
use crate::facts::NodeFacts;
use crate::gpu::counted_shares;

pub struct Node<'a> {
    pub facts: &'a NodeFacts,
    pub grid: Grid,
    pub windows: &'a [Range<u64>],
    /// As `Holds::fractions` gives it.
    pub held: &'a [f64],
    pub meters: &'a [Meter],
    pub domains: &'a [DomainEnergy],
}

impl Node<'_> {
    pub fn add(&self, stalls: Vec<Stalls>, capping: Capping<'_>, sums: &mut Sums) {
        let homes = Vec::from_iter(stalls.iter().map(|it| self.domain_of(&it.device)));
        for (domain, shares) in capping.finish() {
            let own = stalls.iter().zip(&homes).filter(|it| *it.1 == Some(domain));
            let loss = self.capped(domain, shares, &Vec::from_iter(own.map(|it| it.0)));
            if let Some(loss) = loss.filter(|loss| loss.seconds > 0.0) {
                sums.capped.add(loss);
                sums.capped_domains += 1;
            }
        }
        for (stalls, home) in stalls.into_iter().zip(&homes) {
            // A sensor blurs a gap with the kernels around it; the fit has taken those out.
            let domain = self.domains.iter().find(|it| Some(&*it.name) == *home);
            let dies = homes.iter().filter(|it| *it == home).count() as f64;
            let idle_w = domain.and_then(|it| it.behaviour.idle_w);
            for (sum, mut loss) in sums.stalls.iter_mut().zip(stalls.losses) {
                if let Some(idle_w) = idle_w {
                    (loss.known_s, loss.known_j) = (loss.seconds, loss.seconds * idle_w / dies);
                }
                sum.add(loss);
            }
            sums.devices += 1;
        }
    }

    fn domain_of(&self, device: &str) -> Option<&str> {
        let mut domains = self.facts.domains.iter();
        let domain = domains.rfind(|domain| domain.devices.iter().any(|it| it == device));
        domain.map(|domain| &*domain.name)
    }

    /// Without the time that the domain's devices lost to `stalls`.
    fn capped(&self, domain: &str, mut shares: Vec<f64>, stalls: &[&Stalls]) -> Option<Loss> {
        let meter = self.meters.iter().find(|it| it.domain.name == domain)?;
        if meter.domain.setup.tenancy == Tenancy::Foreign {
            return None;
        }
        let step_s = self.grid.step_ns as f64 / 1e9;
        let counted = counted_shares(self.grid, self.windows, self.held);
        let (mut known_s, mut known_j) = (0.0, 0.0);
        for (bin, share) in shares.iter_mut().enumerate() {
            let span_s = bin as f64 * step_s..(bin + 1) as f64 * step_s;
            let stalled: f64 = stalls.iter().flat_map(|it| it.shares(&span_s)).sum();
            *share *= (counted[bin] - stalled / stalls.len().max(1) as f64).max(0.0);
            if let Some(curve) = &meter.curve {
                known_s += *share * f64::from(curve.known[bin]) * step_s;
                known_j += *share * curve.joules[bin];
            }
        }
        shares.iter_mut().for_each(|share| *share *= step_s);
        Some(Loss {
            known_s,
            known_j,
            ..Loss::of_bins(&shares, self.grid, self.facts, domain)
        })
    }
}
