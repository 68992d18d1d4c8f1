//! Caliper's channels, as `libcaliper.so.2` sends them: what to record, and when to write.

mod output;

use anyhow::Result;
use ergscope_analysis::Selection;
use ergscope_caliper_config::{self as config, Channel, Needs};

use super::{Delivery, Plan, Tool};
use crate::settings::Mode;

pub const TOOL: Tool = Tool {
    name: config::TOOL,
    plan,
    write,
};

pub const PROCESS_TOOL: Tool = Tool {
    name: config::PROCESS_TOOL,
    ..TOOL
};

fn channels(request: &[u8]) -> Vec<Channel> {
    config::decode(&String::from_utf8_lossy(request))
}

fn plan(request: &[u8], plan: &mut Plan) -> Result<()> {
    let channels = channels(request);
    let mut writing = channels.iter().filter(|channel| channel.has_writer());
    writing.try_for_each(ergscope_caliper_output::check)?;
    let (needs, settings) = (Needs::of(&channels), &mut plan.settings);
    if needs.events {
        settings.mode = Mode::Trace;
    }
    settings.sample_hz = needs.sample_hz.unwrap_or(settings.sample_hz);
    // A run that is kept has other readers. GPUs are always traced, for their joules.
    if settings.output.is_none() {
        settings.mpi &= needs.mpi;
        settings.openmp &= needs.openmp;
        settings.kokkos &= needs.kokkos;
    }
    Ok(())
}

fn write(delivery: &Delivery) -> Result<()> {
    let channels = channels(&delivery.request);
    output::write(
        &mut delivery.run()?,
        &Selection::default(),
        &channels,
        delivery.pid,
    )
}
