//! The `source` view as CSV: a row for each line, and below it one for each of its instructions.

use std::collections::BTreeSet;
use std::io;

use ergscope_analysis::{Analysis, HotLine, HotSpots, SourceLine, Weight};

use crate::json::source::with_kernels;
use crate::sheet::{Cell, Sheet};

const TITLES: &[&str] = &[
    "kind",
    "kernel",
    "function",
    "file",
    "line",
    "inlined_at",
    "symbol",
    "offset",
    "text",
    "samples",
    "share",
    "time_s",
    "apportioned_energy_j",
];

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    let nothing = HotSpots::default();
    let spots = analysis.source.as_ref().unwrap_or(&nothing);
    let reasons = spots.kernels.iter().flat_map(|it| it.weight.stalls.keys());
    let reasons: BTreeSet<_> = reasons.collect();
    let titles: Vec<_> = reasons.iter().map(|it| format!("stall_{it}")).collect();
    sheet.header(&[TITLES, &Vec::from_iter(titles.iter().map(String::as_str))])?;

    for (kernel, code) in with_kernels(spots) {
        for line in &code.lines {
            let place = place(line, kernel.is_none().then_some(&code.name));
            let mut write = |kind: &str, own: [Cell; 3], weight: &Weight| {
                let figures = [
                    weight.samples.into(),
                    weight.share_of(&code.weight).into(),
                    weight.seconds.into(),
                    weight.joules.into(),
                ];
                let stalls = reasons.iter().map(|&reason| {
                    let samples = weight.stalls.get(reason).copied().unwrap_or(0);
                    Cell::from((!weight.stalls.is_empty()).then_some(samples))
                });
                let start = [kind.into(), kernel.as_deref().into()].into_iter();
                let cells = start.chain(place.clone()).chain(own).chain(figures);
                sheet.row(cells.chain(stalls))
            };
            let text = line.frames.first().and_then(|at| at.text.as_deref());
            let own = [Cell::default(), Cell::default(), text.into()];
            write("line", own, &line.weight)?;
            for it in &line.instructions {
                let (symbol, text) = (it.symbol.as_deref().into(), it.text.as_deref().into());
                write("instruction", [symbol, it.offset.into(), text], &it.weight)?;
            }
        }
    }
    if spots.dropped_samples > 0 {
        let titles = TITLES.iter().copied().chain(titles.iter().map(|_| ""));
        sheet.row(titles.map(|title| match title {
            "kind" => "dropped".into(),
            "samples" => spots.dropped_samples.into(),
            _ => Cell::default(),
        }))?;
    }
    Ok(())
}

/// From `function` to `inlined_at`.
fn place(line: &HotLine, nameless: Option<&String>) -> [Cell; 4] {
    let own = line.frames.first().map(|at| &at.frame);
    let function = own.map(|own| &*own.function);
    let call = |SourceLine { frame, .. }: &SourceLine| match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => frame.function.to_string(),
    };
    let calls: Vec<_> = line.frames.iter().skip(1).map(call).collect();
    [
        function.or(nameless.map(String::as_str)).into(),
        own.and_then(|own| own.file.as_deref()).into(),
        own.and_then(|own| own.line).map(u64::from).into(),
        calls.join(" < ").as_str().into(),
    ]
}
