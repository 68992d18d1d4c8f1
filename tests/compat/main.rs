//! Programs and job scripts that were written for Caliper, Adiak, Score-P and PAPI.

#[path = "../formats/oracles.rs"]
mod oracles;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/text_table.rs"]
mod text_table;

mod adiak;
#[path = "../support/amd_sensors.rs"]
mod amd_sensors;

mod cali_outputs;
mod cali_query;
mod caliper;
mod papi;
mod papi_amd;
mod scorep;
mod site;
mod standalone;
