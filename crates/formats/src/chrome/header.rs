//! What stands beside the events. Only known keys are taken: others may hold a whole environment,
//! access tokens included.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use crate::json::{Fault, Json, Value};
use crate::limits::label;
use crate::spans::{MAX_NS, Trace};

/// Kineto's keys, which go into the metadata.
const KEPT: &[&str] = &[
    "cuda_driver_version",
    "cuda_runtime_version",
    "cupti_version",
    "hip_driver_version",
    "hip_runtime_version",
    "roctracer_version",
    "profile_memory",
    "record_shapes",
    "with_stack",
];

#[derive(Default)]
pub(super) struct Header {
    origin_ns: i64,
    host: Option<String>,
    rank: Option<u32>,
    command: Option<Vec<String>>,
    metadata: BTreeMap<String, String>,
}

impl Header {
    /// Passes the value of a key at the top.
    pub(super) fn read(&mut self, json: &mut Json<impl Read>, key: &str) -> Result<(), Fault> {
        match key {
            "baseTimeNanoseconds" => json.value(|value| {
                let ns = value.count().filter(|&ns| ns < MAX_NS);
                self.origin_ns = ns.ok_or("baseTimeNanoseconds is no time since 1970; mend it")?;
                Ok(())
            }),
            "host_name" => json.value(|value| {
                self.host =
                    Some(label(&value.text())).filter(|host| value.is_string() && !host.is_empty());
                Ok(())
            }),
            "distributedInfo" => json.value(|value| {
                let keys = ["rank", "world_size", "backend", "nccl_version"];
                let values = value.fields(keys);
                self.rank = values[0].count();
                for (key, value) in keys.into_iter().zip(values).skip(1) {
                    self.keep(key, value.text());
                }
                Ok(())
            }),
            "deviceProperties" => json.value(|value| {
                let mut models = BTreeSet::new();
                value.elements(|device| _ = models.insert(device.field("name").text()));
                self.keep("gpu", Vec::from_iter(models).join(", "));
                Ok(())
            }),
            "otherData" => json.value(|data| {
                let mut pairs = BTreeMap::new();
                data.members(|key, value| {
                    let key = Value::of(&[b"\"", key, b"\""].concat()).text();
                    pairs.insert(key, value.text());
                });
                // Only our own export is known to hold no more than a run's metadata.
                if pairs.keys().any(|key| key.starts_with("ergscope.")) {
                    self.command = pairs
                        .remove("command")
                        .map(|it| it.split(' ').map(String::from).collect());
                    self.metadata.append(&mut pairs);
                }
                Ok(())
            }),
            key if KEPT.contains(&key) => json.value(|value| {
                self.keep(key, value.text());
                Ok(())
            }),
            _ => json.skip(),
        }
    }

    fn keep(&mut self, key: &str, value: String) {
        if !value.is_empty() {
            self.metadata.insert(format!("torch.{key}"), value);
        }
    }

    pub(super) fn apply(self, trace: &mut Trace) {
        (trace.origin_ns, trace.metadata) = (self.origin_ns, self.metadata);
        (trace.host, trace.rank, trace.command) = (self.host, self.rank, self.command);
    }
}
