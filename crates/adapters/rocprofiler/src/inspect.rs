//! What `ergscope list` and `ergscope doctor` ask the default ROCm's SDK. It is never started.

use std::path::PathBuf;

use ergscope_adapter_common::counters::Offered;
use ergscope_adapter_common::rocm::{Version, locate};
use ergscope_adapter_common::{Missing, PcSampling};

use crate::choice::set_variable;
use crate::counters::catalogue::Catalogue;
use crate::sampling::SWITCH;
use crate::sampling::method::Request;
use crate::sdk::{Gpu, Sdk};

/// The SDK that would trace programs on the default ROCm. Loads nothing.
pub fn locate() -> Result<PathBuf, Missing> {
    locate::diagnose(&ergscope_adapter_hip::locate()?)
}

fn open() -> Result<(Sdk, PathBuf, Version, Vec<Gpu>), Missing> {
    let file = locate()?;
    let sdk = Sdk::load(&file)?;
    let (version, gpus) = (sdk.version()?.known()?, sdk.gpus()?);
    if gpus.is_empty() {
        let cure = "check that `rocminfo` lists the GPU";
        return Err(Missing::new("rocprofiler-sdk finds no GPU", cure));
    }
    Ok((sdk, file, version, gpus))
}

/// The counters of each kind of GPU, such as `gfx90a`, by name.
pub fn counters() -> Result<Vec<(String, Vec<Offered>)>, Missing> {
    let (sdk, file, version, mut gpus) = open()?;
    let catalogue = Catalogue::open(sdk, &file, version)?;
    gpus.sort_by(|a, b| a.target.cmp(&b.target));
    gpus.dedup_by(|a, b| a.target == b.target);
    let list = |gpu: Gpu| {
        let offer = catalogue.of(gpu.agent).into_iter().map(|counter| Offered {
            name: counter.name,
            description: counter.description,
            unit: None,
            expression: counter.expression,
        });
        let mut offered: Vec<_> = offer.collect();
        offered.sort_by(|a, b| a.name.cmp(&b.name));
        (!offered.is_empty()).then_some((gpu.target, offered))
    };
    let lists: Vec<_> = gpus.into_iter().filter_map(list).collect();
    if lists.is_empty() {
        let reason = "rocprofiler-sdk defines no counters for these GPUs";
        return Err(Missing::new(reason, "use a newer ROCm"));
    }
    Ok(lists)
}

/// How many [`counters`] there are.
pub fn counters_in_brief() -> Result<String, Missing> {
    let count = |(target, offered): &(String, Vec<_>)| format!("{} on {target}", offered.len());
    Ok(counters()?.iter().map(count).collect::<Vec<_>>().join(", "))
}

/// How `--pc-sampling` would sample each GPU, or why it would sample none.
///
/// Sets the variable without which the SDK does not answer.
pub fn pc_sampling() -> Result<String, Missing> {
    let (sdk, _, version, gpus) = open()?;
    set_variable(SWITCH, Some("1".as_ref()));
    let ask = |gpu| {
        let request = Request {
            sdk,
            version,
            gpu,
            wish: PcSampling::Any,
            interval: None,
        };
        request.methods().map(|methods| methods[0])
    };
    let answers: Vec<_> = gpus.iter().map(ask).collect();
    let mut lines = Vec::new();
    for (gpu, answer) in gpus.iter().zip(&answers) {
        let method = answer.as_ref().map(ToString::to_string);
        let outcome = method.unwrap_or_else(|why| why.reason.clone());
        let line = format!("{}: {outcome}", gpu.target);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    match &answers[0] {
        Err(why) if answers.iter().all(Result::is_err) => {
            Err(Missing::new(lines.join("; "), &why.cure))
        }
        _ => Ok(lines.join("; ")),
    }
}
