//! What `libscorep.so` and the binary agree on.

/// The tool's name, under which the library asks to be measured.
pub const TOOL: &str = "scorep";

/// Metric plug-ins that are never loaded, because the collector reads their sensors.
pub const SERVED_PLUGINS: [&str; 2] = ["arocm_smi_plugin", "coretemp_plugin"];
