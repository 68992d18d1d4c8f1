//! What a process's records refer to, and what describes the process.

use std::io::Read;

use rustc_hash::FxHashMap;

use super::{each, handle};
use crate::json::{Fault, Json, Value};
use crate::rocprof::agents::Agent;
use crate::rocprof::process::Builder;

/// A record's `kind` and `operation`.
pub(super) type Operation = (u32, u32);

type Text = Box<[u8]>;

#[derive(Default)]
pub(super) struct Tables {
    /// Each with its registers.
    pub kernels: FxHashMap<u64, (Text, Option<u32>)>,
    pub counters: FxHashMap<u64, Text>,
    /// Markers' texts, by correlation.
    pub messages: FxHashMap<u64, Text>,
    /// Each with its operations.
    kinds: Vec<(Text, Vec<Text>)>,
}

impl Tables {
    /// Passes the value of one of the process's keys.
    pub(super) fn read(
        &mut self,
        json: &mut Json<impl Read>,
        key: &str,
        builder: &mut Builder,
    ) -> Result<(), Fault> {
        match key {
            "metadata" => json.value(|metadata| {
                describe(metadata, builder);
                Ok(())
            }),
            "agents" => each(json, |it| {
                let added = builder.agent(agent(it));
                added.map_err(|message| format!("the process {message}"))
            }),
            "kernel_symbols" | "counters" => self.read_list(json, key),
            "strings" => json.members(|json, key| match key {
                "buffer_records" | "marker_api" => self.read_list(json, key),
                _ => json.skip(),
            }),
            _ => json.skip(),
        }
    }

    fn read_list(&mut self, json: &mut Json<impl Read>, list: &str) -> Result<(), Fault> {
        let text = |value: Value<'_>| Text::from(value.bytes());
        each(json, |entry| {
            match list {
                "kernel_symbols" => {
                    let keys = [
                        "kernel_id",
                        "formatted_kernel_name",
                        "kernel_name",
                        "arch_vgpr_count",
                    ];
                    let [id, name, symbol, registers] = entry.fields(keys);
                    let name = if name.bare().is_empty() { symbol } else { name };
                    // Unused places in the list have the id 0 and no name.
                    let id = id.count::<u64>().filter(|_| !name.bare().is_empty());
                    (self.kernels).extend(id.map(|id| (id, (text(name), registers.count()))));
                }
                "counters" => {
                    let [id, name] = entry.fields(["id", "name"]);
                    self.counters.extend(handle(id).map(|id| (id, text(name))));
                }
                "marker_api" => {
                    let [key, value] = entry.fields(["key", "value"]);
                    (self.messages).extend(key.count::<u64>().map(|key| (key, text(value))));
                }
                _ => {
                    let ([kind, list], mut names) = (entry.fields(["kind", "operations"]), vec![]);
                    list.elements(|name| names.push(text(name)));
                    self.kinds.push((text(kind), names));
                }
            }
            Ok(())
        })
    }

    pub(super) fn spell(&self, (kind, operation): Operation) -> Option<(&[u8], &[u8])> {
        let (kind, operations) = self.kinds.get(kind as usize)?;
        Some((kind, operations.get(operation as usize)?))
    }
}

fn describe(metadata: Value<'_>, builder: &mut Builder) {
    let [node, pid, start, end, command] =
        metadata.fields(["node", "pid", "init_time", "fini_time", "command"]);
    builder.process.host = Some(node.field("hostname").text());
    builder.process.pid = pid.count().unwrap_or(0);
    builder.lifetime_ns = start.count().zip(end.count());
    let mut words = Vec::new();
    command.elements(|word| words.push(word.text()));
    builder.trace.command = Some(words).filter(|words| !words.is_empty());
}

fn agent(agent: Value<'_>) -> Agent {
    const GPU: u8 = 2;
    let [id, place, kind, model] = agent.fields(["id", "logical_node_id", "type", "product_name"]);
    Agent {
        key: handle(id).unwrap_or(0),
        place: place.count(),
        is_gpu: kind.count() == Some(GPU),
        address: Agent::address_in(agent),
        model: model.text(),
    }
}
