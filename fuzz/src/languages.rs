//! The parsers of what users type, and of the driver's `gpu_metrics`.

#[allow(dead_code, reason = "the sensor uses more")]
#[path = "../../crates/sensors/src/amdgpu/metrics.rs"]
mod metrics;

use std::{fs, io};

use ergscope_caliper_config::{Layers, Needs, Parser, decode, encode, service_channel};
use ergscope_calql::{Database, Importer, Pipeline, Query, Row};
use ergscope_collector::filter::Filter;

use crate::bundle::Bundle;
use crate::settings::{self, Flags};
use metrics::{Field, Layout, Table};

pub fn filter(bundle: &Bundle<'_>) {
    let name = String::from_utf8_lossy(bundle.file("name"));
    if let Ok(filter) = Filter::parse(&settings::decode(bundle.file("filter"))) {
        filter.excludes_region(&name, &name);
        filter.excludes_file(&name);
    }
    let written = Filter::parse(&Filter::excluding([&*name])).expect("our own filter is read");
    assert!(name.is_empty() || written.excludes_region(&name, ""));
}

pub fn settings(bundle: &Bundle<'_>) {
    fs::write("ergscope.toml", bundle.file("ergscope.toml")).unwrap();
    let _ = Flags::default().explain();
}

pub fn cali_config(bundle: &Bundle<'_>) {
    // Any word may come to name a file, which has to be one of these.
    let text = |name| String::from_utf8_lossy(bundle.file(name)).replace('/', "_");
    for name in ["specs.json", "metadata.json", "caliper.config"] {
        fs::write(name, text(name)).unwrap();
    }
    let mut parser = Parser::default();
    let mut channels = parser
        .parse(&text("CALI_CONFIG"))
        .unwrap_or_default()
        .channels;
    for name in parser.configs() {
        parser.documentation(&name);
    }
    let mut unsupported = Vec::new();
    let variables = Layers::default().resolve(&mut unsupported);
    channels.extend(service_channel(variables, &mut unsupported));
    Needs::of(&channels);
    assert_eq!(decode(&encode(&channels)).len(), channels.len());
    decode(&text("CALI_CONFIG"));
}

pub fn calql(bundle: &Bundle<'_>) {
    let Ok(query) = Query::parse(&String::from_utf8_lossy(bundle.file("query"))) else {
        return;
    };
    let (database, mut row) = (&mut Database::default(), Row::default());
    let mut pipeline = Pipeline::new(&query, database, io::sink());
    let mut records = Importer::new(bundle.file("records.cali"));
    while let Ok(true) = records.read(database, &mut row)
        && pipeline.take(database, &mut row).is_ok()
    {}
    let _ = pipeline.finish(database);
    query.inputs();
}

/// The layout of one table is applied to a later one, which may be of any length.
pub fn gpu_metrics(bundle: &Bundle<'_>) {
    use Field::*;
    if let Ok(layout) = Layout::of(bundle.file("first")) {
        layout.counter().read(bundle.file("later"));
    }
    if let Ok(table) = Table::parse(bundle.file("first")) {
        table.is_silent();
        for field in [
            DriverNs,
            BusyPercent,
            ClockMhz,
            Throttlers,
            Cycles,
            HotMemoryCycles,
        ] {
            table.get(field);
        }
    }
}
