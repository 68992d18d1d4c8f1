//! The CPUs and GPUs of a node, and the numbers that records know them by.

use crate::intervals::device_name;
use crate::json::Value;
use crate::spans::UNNUMBERED;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum AgentId {
    /// A handle in JSON, a row in rocpd, or a driver's node in early CSV files.
    Key(u64),
    /// `Agent 4`: by default its place among all agents, or else its key.
    Place(u64),
    /// `GPU 2`: its place among the GPUs.
    Gpu(u64),
}

pub(super) struct Agent {
    pub key: u64,
    pub place: Option<u64>,
    pub is_gpu: bool,
    /// The PCI domain, and the bus, device and function.
    pub address: Option<(u64, u64)>,
    pub model: String,
}

impl Agent {
    /// From the object that both JSON and rocpd describe an agent with.
    pub(super) fn address_in(description: Value<'_>) -> Option<(u64, u64)> {
        let [domain, location] = description.fields(["domain", "location_id"]);
        domain.count().zip(location.count())
    }
}

/// No node has this many.
pub(super) const MAX_AGENTS: usize = 4096;

fn find(agents: &[Agent], id: AgentId) -> Option<&Agent> {
    let keyed = |key| agents.iter().find(|agent| agent.key == key);
    match id {
        AgentId::Key(key) => keyed(key),
        AgentId::Place(place) => {
            let placed = agents.iter().find(|agent| agent.place == Some(place));
            placed.or_else(|| keyed(place))
        }
        AgentId::Gpu(place) => agents.iter().filter(|it| it.is_gpu).nth(place as usize),
    }
}

/// GPUs are numbered by their addresses, as in amd-smi's logs. The driver's order may differ.
pub(super) fn name(agents: &[Agent], id: AgentId) -> String {
    let Some(agent) = find(agents, id).filter(|agent| agent.is_gpu) else {
        let (AgentId::Key(number) | AgentId::Place(number) | AgentId::Gpu(number)) = id;
        return format!("{UNNUMBERED}{number}");
    };
    let order = |agent: &Agent| (agent.address, agent.place, agent.key);
    let before = (agents.iter()).filter(|other| other.is_gpu && order(other) < order(agent));
    device_name(before.count() as u32)
}
