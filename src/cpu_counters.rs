//! CPU counters, as the commands show them.

pub use ergscope_counters::{Event, available, diagnose, find};

/// For `list`: their table after an empty line, or nothing if there is none.
pub fn table(events: &[Event]) -> String {
    let rows = events.iter().map(|event| {
        let kind = if event.is_hardware {
            "hardware"
        } else {
            "software"
        };
        let (unit, papi) = (event.unit.unwrap_or("count"), event.papi.join(", "));
        [&event.name, kind, unit, &papi].map(String::from)
    });
    let header = ["CPU counter", "kind", "unit", "PAPI preset"].map(String::from);
    match events.is_empty() {
        true => String::new(),
        false => format!(
            "\n{}",
            crate::terminal::table([header].into_iter().chain(rows))
        ),
    }
}
