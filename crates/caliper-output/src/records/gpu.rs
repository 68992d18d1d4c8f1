//! GPU work under the names of Caliper's CUPTI and ROCm services.

use std::io;

use ergscope_calql::{Database, Node};
use ergscope_model::Kind;
use ergscope_model::timeline::Name;

use crate::recipe::Vendor;

/// A vendor's attributes.
pub struct Names {
    pub activity: &'static str,
    pub kernel: &'static str,
    pub count: &'static str,
    /// In totals.
    pub summed_ns: &'static str,
    /// The rest are in traces.
    pub length_ns: &'static str,
    pub start_ns: &'static str,
    pub end_ns: &'static str,
    /// The tracer's time when Caliper started.
    pub epoch_ns: &'static str,
    pub bytes: &'static str,
    pub device: &'static str,
    pub stream: &'static str,
}

const CUDA: Names = Names {
    activity: "cupti.activity.kind",
    kernel: "cupti.kernel.name",
    count: "cupti.activity.count",
    summed_ns: "cupti.activity.duration",
    length_ns: "cupti.activity.duration",
    start_ns: "cupti.activity.start",
    end_ns: "cupti.activity.end",
    epoch_ns: "cupti.starttime",
    bytes: "cupti.memcpy.bytes",
    device: "cupti.device.uuid",
    stream: "cupti.activity.stream",
};

const ROCM: Names = Names {
    activity: "rocm.activity",
    kernel: "rocm.kernel.name",
    count: "rocm.activity.count",
    summed_ns: "sum#rocm.activity.duration",
    length_ns: "rocm.activity.duration",
    start_ns: "rocm.starttime",
    end_ns: "rocm.endtime",
    epoch_ns: "rocm.host.starttime",
    bytes: "rocm.activity.bytes",
    device: "rocm.activity.device",
    stream: "rocm.activity.queue",
};

const CUDA_DIRECTIONS: [(&str, &str); 4] = [
    ("host_to_device", "HtoD"),
    ("device_to_host", "DtoH"),
    ("device_to_device", "DtoD"),
    ("host_to_host", "HtoH"),
];

impl Vendor {
    pub fn names(self) -> &'static Names {
        match self {
            Self::Cuda => &CUDA,
            Self::Rocm => &ROCM,
        }
    }

    /// What says which kernel or copy this is. `None` for anything else.
    pub fn labels(self, work: &Name, database: &mut Database) -> io::Result<Option<Node>> {
        let (names, text) = (self.names(), work.text.as_str());
        let rocm_copy = format!("MEMORY_COPY_{}", text.to_uppercase());
        let direction = CUDA_DIRECTIONS.iter().find(|it| it.0 == text);
        let (activity, detail) = match (self, work.kind, text) {
            (Self::Cuda, Kind::Kernel, _) => ("kernel", Some((names.kernel, text))),
            (Self::Rocm, Kind::Kernel, _) => {
                ("KERNEL_DISPATCH_COMPLETE", Some((names.kernel, text)))
            }
            (_, Kind::Copy, "memset") => (text, None),
            (Self::Cuda, Kind::Copy, _) => {
                ("memcpy", direction.map(|it| ("cupti.memcpy.kind", it.1)))
            }
            (Self::Rocm, Kind::Copy, _) => (rocm_copy.as_str(), None),
            _ => return Ok(None),
        };
        let mut labels = Node::NONE;
        for (attribute, value) in [(names.activity, activity)].into_iter().chain(detail) {
            let key = database.label(attribute);
            labels = database.child(labels, key, value.into())?;
        }
        Ok(Some(labels))
    }
}
