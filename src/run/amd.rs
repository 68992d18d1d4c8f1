//! The variables that let each process choose between rocprofiler-sdk and HIP's callback.

use std::env;
use std::ffi::OsString;

use ergscope_adapter_common::rocm::variables::{
    self, Backend, FORCE_LOAD, HELD_BACK, Orders, PC_SAMPLING, SDK_TOOLS,
};
use ergscope_model::{Warning, code};

use crate::prefix::Prefix;
use crate::settings::Settings;

/// What the settings mean for the program's processes.
pub fn orders(settings: &Settings) -> Orders {
    let has_driver = || settings.sysfs.join("class/kfd").exists();
    let backend = match settings.amd_tracer {
        // Only HIP's callback can hold a launch back.
        _ if settings.separate || !settings.gpu => Backend::Hip,
        // Spares every process on other machines a preloaded library.
        Backend::Auto if !has_driver() => Backend::Hip,
        chosen => chosen,
    };
    Orders {
        backend,
        hsa_calls: settings.hsa_calls,
    }
}

/// Says which wishes cannot be met.
pub fn warning(settings: &Settings) -> Option<Warning> {
    let wish = match settings.amd_tracer {
        _ if orders(settings).backend != Backend::Hip => return None,
        _ if settings.hsa_calls => "--hsa-calls",
        Backend::Rocprofiler => "--amd-tracer rocprofiler",
        _ => return None,
    };
    let message = format!(
        "{wish} did nothing: rocprofiler-sdk is used only with an AMD GPU, and without \
         --amd-tracer hip, --separate or --gpu off"
    );
    Some(Warning::new(code::NOT_MEASURED, message))
}

/// All but the lists that also hold other libraries of ours.
pub fn variables(prefix: &Prefix, settings: &Settings) -> Vec<(&'static str, OsString)> {
    let orders = orders(settings);
    let mut all = vec![(Orders::VARIABLE, orders.to_string().into())];
    if orders.backend == Backend::Hip {
        // They only have to overrule an outer `ergscope run`.
        all.retain(|(name, _)| env::var_os(name).is_some());
        return all;
    }
    let adapter = prefix.rocprofiler_adapter();
    all.push((SDK_TOOLS, variables::sdk_tools_with(&adapter)));
    all.push((variables::adapter_variable(), adapter.into()));
    if env::var_os(FORCE_LOAD).is_none_or(|value| value.is_empty()) {
        all.push((FORCE_LOAD, HELD_BACK.into()));
    }
    all.extend(settings.pc_sampling.map(|_| (PC_SAMPLING, "1".into())));
    all
}
