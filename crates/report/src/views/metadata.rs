//! What ran and how it was measured, with nothing cut short: the command, the metadata and
//! every warning.

use std::io;

use ergscope_analysis::{Analysis, Run};

use super::{notes, warnings};
use crate::sheet::{Cell, Sheet};
use crate::text::{Page, escape, units};

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let run = &analysis.run;
    let facts = [
        ("Command", Some(escape::command(&run.command))),
        ("Time", Some(notes::wall_time(run))),
        ("End", notes::ending(run)),
        ("Ranks", Some(units::count(run.ranks))),
        ("Processes", Some(units::count(run.processes))),
        ("Threads", run.threads.map(units::count)),
        ("CPU time", run.cpu.map(notes::cpu_use)),
        ("--separate", run.added.map(notes::added)),
        ("Trust", Some(notes::trust(analysis))),
    ];
    let facts = facts
        .iter()
        .filter_map(|(key, value)| Some((*key, value.as_deref()?)));
    page.pairs(facts)?;
    page.pairs(run.metadata.iter().map(|(key, value)| (&**key, &**value)))?;
    page.gap();
    warnings::in_full(&analysis.trust.warnings, page)
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[&["section", "key", "value"]])?;
    let mut write =
        |section: &str, key: &str, value: Cell| sheet.row([section.into(), key.into(), value]);
    let Analysis {
        run,
        marks,
        metrics,
        trust,
        ..
    } = analysis;
    for (key, value) in run_cells(run) {
        write("run", key, value)?;
    }
    for (key, value) in &run.metadata {
        write("metadata", key, value.as_str().into())?;
    }
    for (name, &count) in marks {
        write("mark", name, count.into())?;
    }
    for (name, metric) in metrics {
        write("metric_count", name, metric.count.into())?;
        write("metric_sum", name, metric.sum.into())?;
        write("metric_min", name, metric.min.into())?;
        write("metric_max", name, metric.max.into())?;
    }
    write("trust", "dropped_events", trust.dropped_events.into())?;
    write("trust", "overhead_s", trust.overhead_s.into())?;
    for warning in &trust.warnings {
        write("warning", &warning.code, warning.message.as_str().into())?;
    }
    Ok(())
}

fn run_cells(run: &Run) -> [(&str, Cell); 10] {
    [
        ("command", escape::command(&run.command).as_str().into()),
        ("wall_s", run.wall().into()),
        ("measured_s", run.timed(run.measured_s).into()),
        ("complete", run.complete.into()),
        ("exit_code", run.exit_code.into()),
        ("signal", run.signal.into()),
        ("ranks", run.ranks.into()),
        ("processes", run.processes.into()),
        ("threads", run.threads.into()),
        ("events", run.timed(run.events).into()),
    ]
}
