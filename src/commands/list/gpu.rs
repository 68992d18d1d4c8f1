//! The hardware counters that the GPUs here offer.

use serde::Serialize;

use crate::terminal;

#[derive(Serialize)]
pub struct Counter {
    name: String,
    /// The model that offers it.
    gpu: String,
    unit: Option<String>,
    description: String,
    /// The formula, if it is derived from others.
    expression: Option<String>,
}

/// None where there is no GPU or no library for it, of which `doctor` tells.
pub fn available() -> Vec<Counter> {
    let vendors = [
        ergscope_adapter_cupti::counters(),
        ergscope_adapter_rocprofiler::inspect::counters(),
    ];
    let models = vendors.into_iter().flatten().flatten();
    let counters = models.flat_map(|(gpu, offered)| {
        offered.into_iter().map(move |offered| Counter {
            name: offered.name,
            gpu: gpu.clone(),
            unit: offered.unit,
            description: offered.description,
            expression: offered.expression,
        })
    });
    counters.collect()
}

/// One table a model.
pub fn tables(counters: &[Counter]) -> String {
    let table = |counters: &[Counter]| {
        let title = format!("--gpu-counters on {}", counters[0].gpu);
        let rows = counters.iter().map(|counter| {
            let unit = counter.unit.as_deref().unwrap_or("-");
            let description = counter.description.split_whitespace().collect::<Vec<_>>();
            [counter.name.clone(), unit.to_owned(), description.join(" ")]
        });
        let header = [title, "unit".to_owned(), "description".to_owned()];
        format!("\n{}", terminal::table(std::iter::once(header).chain(rows)))
    };
    counters
        .chunk_by(|a, b| a.gpu == b.gpu)
        .map(table)
        .collect()
}
