//! The view as CSV: the run's totals, then the same by device and by region.

use std::io;

use ergscope_analysis::{Analysis, CallTime, Copies, GpuCalls, Joules, Usage};
use ergscope_model::{Kind, Lacks};

use super::{copy_energies, of_kind};
use crate::names::Names;
use crate::sheet::{ENERGY_TITLES, Sheet, energy_cells};
use crate::spelling::Spelling;

#[derive(Clone, Copy, Default)]
struct Line<'a> {
    name: &'a str,
    kind: &'a str,
    calls: Option<u64>,
    total_s: Option<f64>,
    bytes: Option<u64>,
    queued_s: Option<f64>,
    energy: Option<Joules>,
    region: Option<&'a str>,
    device: Option<&'a str>,
    lacks: Lacks,
}

impl<'a> Line<'a> {
    fn of(self, kind: &'a str, calls: CallTime) -> Self {
        Self {
            name: kind,
            kind,
            calls: Some(calls.calls),
            total_s: Some(calls.total_s),
            ..self
        }
    }

    fn of_copies(self, kind: &'a str, copies: &'a Copies) -> Self {
        Self {
            name: &copies.direction,
            kind,
            calls: Some(copies.calls),
            total_s: Some(copies.total_s),
            bytes: Some(copies.bytes),
            ..self
        }
    }

    fn write(self, sheet: &mut Sheet) -> io::Result<()> {
        let lacks = self.lacks;
        let figures = [
            self.name.into(),
            self.kind.into(),
            self.calls.and_then(|it| lacks.count(it)).into(),
            self.total_s.into(),
            self.bytes.and_then(|it| lacks.copied(it)).into(),
            self.queued_s.filter(|_| !lacks.launch_times).into(),
        ];
        let figures = figures.into_iter().chain(energy_cells(self.energy));
        sheet.row(figures.chain([self.region.into(), self.device.into()]))
    }
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[
        &["name", "kind", "calls", "total_s", "bytes", "queued_s"],
        ENERGY_TITLES,
        &["region", "device"],
    ])?;
    let Some(gpu) = &analysis.gpu else {
        return Ok(());
    };
    let names = Names::of(&analysis.regions);
    let blank = Line {
        lacks: analysis.run.lacks,
        ..Line::default()
    };
    for row in of_kind(analysis, Kind::Kernel) {
        let line = Line {
            name: names.whole(row),
            kind: row.kind.spelling(),
            calls: Some(row.visits),
            total_s: Some(row.inclusive_s),
            energy: row.energy,
            ..blank
        };
        line.write(sheet)?;
    }
    let energy_of = copy_energies(analysis);
    for copies in &gpu.copies {
        let energy = energy_of(copies);
        let line = Line { energy, ..blank };
        line.of_copies(Kind::Copy.spelling(), copies).write(sheet)?;
    }
    let queued_s = Some(gpu.queued_s);
    let line = Line { queued_s, ..blank };
    if gpu.calls.launch != CallTime::default()
        || !(blank.lacks.timeline || blank.lacks.launch_times)
    {
        line.of("launch", gpu.calls.launch).write(sheet)?;
    }
    calls(blank, &gpu.calls, sheet)?;
    for device in &gpu.devices {
        let (device, totals) = (Some(&*device.id), &device.usage);
        usage(Line { device, ..blank }, totals, sheet)?;
    }
    for row in &gpu.regions {
        let region = Some(&*row.name);
        calls(Line { region, ..blank }, &row.calls, sheet)?;
        for (place, totals) in &row.devices {
            let line = Line {
                region,
                device: Some(&gpu.devices[*place].id),
                ..blank
            };
            usage(line, totals, sheet)?;
        }
    }
    Ok(())
}

fn calls(line: Line, calls: &GpuCalls, sheet: &mut Sheet) -> io::Result<()> {
    let kinds = [
        ("launch_calls", calls.launch),
        ("copy_calls", calls.copy),
        ("sync_calls", calls.sync),
    ];
    let mut made = kinds.into_iter().filter(|it| it.1 != CallTime::default());
    made.try_for_each(|(kind, calls)| line.of(kind, calls).write(sheet))
}

fn usage(line: Line, usage: &Usage, sheet: &mut Sheet) -> io::Result<()> {
    let named = |kind| Line {
        name: kind,
        kind,
        ..line
    };
    let kernels =
        (usage.kernels > 0 || line.lacks.timeline && usage.kernel_s > 0.0).then(|| Line {
            calls: Some(usage.kernels),
            total_s: Some(usage.kernel_s),
            queued_s: Some(usage.queued_s),
            ..named("kernels")
        });
    let idle = usage.idle_s.map(|idle_s| Line {
        total_s: Some(idle_s),
        ..named("idle")
    });
    let memory = usage.memory.iter().flat_map(|memory| {
        let allocations = Line {
            calls: Some(memory.allocations),
            bytes: Some(memory.allocated_bytes),
            ..named("allocations")
        };
        let peak = Line {
            bytes: Some(memory.peak_bytes),
            ..named("peak_memory")
        };
        [allocations, peak]
    });
    let transfers = usage.copies.iter();
    let transfers = transfers.map(|copies| line.of_copies("transfers", copies));
    let mut lines = kernels
        .into_iter()
        .chain(transfers)
        .chain(idle)
        .chain(memory);
    lines.try_for_each(|line| line.write(sheet))
}
