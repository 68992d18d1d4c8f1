//! Which files' sensors count, in a run of several: a host may have more than one, or no rank.

use ergscope_model::{Warning, code};
use rustc_hash::FxHashMap;

use crate::facts::NodeFacts;

/// A launcher that only waits uses less CPU time than the greater of these.
const LAUNCHER_NS: u64 = 1_000_000_000;
const LAUNCHER_SHARE: f64 = 0.1;

/// By name: how many files each has had, and the measured span of the last whose sensors count.
#[derive(Default)]
pub struct Hosts(FxHashMap<String, (u32, [u64; 2])>);

impl Hosts {
    pub fn knows(&self, host: &str) -> bool {
        self.0.contains_key(host)
    }

    /// Notes a host that a shard has admitted. False if it is known already.
    pub fn introduce(&mut self, host: &str) -> bool {
        self.0.insert(host.to_owned(), Default::default()).is_none()
    }

    /// Gives the name for the file's domains. Takes them out of `facts`, and says so, where they
    /// must not count.
    pub fn admit(&mut self, facts: &mut NodeFacts) -> (String, Option<Warning>) {
        let (host, start_ns, end_ns) =
            (&facts.host, facts.start().measured_ns.start, facts.end_ns());
        let (files, counted) = self.0.entry(host.clone()).or_default();
        *files += 1;
        let name = match files {
            1 => host.clone(),
            _ => format!("{host}#{files}"),
        };
        let shared_ns = end_ns
            .min(counted[1])
            .saturating_sub(start_ns.max(counted[0]));
        let (code, message) = if facts.sensors.is_empty() {
            return (name, None);
        } else if shared_ns > end_ns.saturating_sub(start_ns) / 100 {
            let message = format!(
                "ranks of {host} could not find each other, as in containers with networks of \
                 their own, and each read its sensors; only one's readings are used, so the \
                 others' regions have no joules"
            );
            (code::SENSOR_DUPLICATE, message)
        } else if only_launched(facts) {
            let message = format!("{host} ran only the launcher, so its energy is left out");
            (code::SHARED_HARDWARE, message)
        } else {
            *counted = [start_ns, end_ns];
            return (name, None);
        };
        (facts.domains, facts.sensors) = Default::default();
        (name, Some(Warning::new(code, message)))
    }
}

/// As a login node does.
fn only_launched(facts: &NodeFacts) -> bool {
    let job_ns = facts.cpu_times.last().map_or(0, |&(_, _, job_ns)| job_ns);
    let span_ns = (facts.end_ns() - facts.start().time_ns) as f64;
    let mut processes = facts.processes.values();
    !facts.processes.is_empty()
        && processes.all(|process| process.rank.is_none() && !process.recording)
        && job_ns < LAUNCHER_NS.max((span_ns * LAUNCHER_SHARE) as u64)
}
