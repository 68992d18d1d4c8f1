//! The `source` section: the lines and instructions on which samples fell.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ergscope_analysis::{HotCode, HotLine, HotSpots, SourceLine, Weight};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub(super) struct Source<'a> {
    energy_method: &'static str,
    dropped_samples: u64,
    unplaced_samples: u64,
    #[serde(serialize_with = "lines")]
    lines: &'a HotSpots,
}

impl<'a> From<&'a HotSpots> for Source<'a> {
    fn from(spots: &'a HotSpots) -> Self {
        Self {
            energy_method: "apportioned_by_samples",
            dropped_samples: spots.dropped_samples,
            unplaced_samples: spots.unplaced_samples,
            lines: spots,
        }
    }
}

/// Each kernel with its whole name, then each function without one.
pub(crate) fn with_kernels(spots: &HotSpots) -> Vec<(Option<Cow<'_, str>>, &HotCode)> {
    let symbols: Vec<&str> = spots.kernels.iter().map(|it| it.name.as_str()).collect();
    let names = ergscope_symbols::demangle(&symbols).into_iter().map(Some);
    let functions = spots.functions.iter().map(|function| (None, function));
    names.zip(&spots.kernels).chain(functions).collect()
}

fn lines<S: Serializer>(spots: &&HotSpots, serializer: S) -> Result<S::Ok, S::Error> {
    let all = with_kernels(spots);
    serializer.collect_seq(all.iter().flat_map(|(kernel, code)| {
        (code.lines.iter()).map(move |line| Line::of(kernel.as_deref(), code, line))
    }))
}

#[derive(Serialize)]
struct Line<'a> {
    kernel: Option<&'a str>,
    #[serde(flatten)]
    at: At<'a>,
    inlined_at: Vec<At<'a>>,
    #[serde(flatten)]
    figures: Figures<'a>,
    instructions: Vec<Instruction<'a>>,
}

impl<'a> Line<'a> {
    fn of(kernel: Option<&'a str>, code: &'a HotCode, line: &'a HotLine) -> Self {
        let mut frames = line.frames.iter().map(At::from);
        let nameless = || At {
            function: kernel.is_none().then_some(&code.name),
            ..At::default()
        };
        let instructions = line.instructions.iter().map(|it| Instruction {
            symbol: it.symbol.as_deref(),
            offset: it.offset,
            text: it.text.as_deref(),
            figures: Figures::of(&it.weight, code),
        });
        Self {
            kernel,
            at: frames.next().unwrap_or_else(nameless),
            inlined_at: frames.collect(),
            figures: Figures::of(&line.weight, code),
            instructions: instructions.collect(),
        }
    }
}

#[derive(Default, Serialize)]
struct At<'a> {
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    text: Option<&'a str>,
}

impl<'a> From<&'a SourceLine> for At<'a> {
    fn from(SourceLine { frame, text }: &'a SourceLine) -> Self {
        Self {
            function: Some(&frame.function),
            file: frame.file.as_deref(),
            line: frame.line,
            text: text.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct Instruction<'a> {
    symbol: Option<&'a str>,
    offset: u64,
    text: Option<&'a str>,
    #[serde(flatten)]
    figures: Figures<'a>,
}

#[derive(Serialize)]
struct Figures<'a> {
    samples: u64,
    share: f64,
    time_s: Option<f64>,
    energy_j: Option<f64>,
    stalls: Option<&'a BTreeMap<String, u64>>,
}

impl<'a> Figures<'a> {
    fn of(weight: &'a Weight, code: &HotCode) -> Self {
        Self {
            samples: weight.samples,
            share: weight.share_of(&code.weight),
            time_s: weight.seconds,
            energy_j: weight.joules,
            stalls: Some(&weight.stalls).filter(|stalls| !stalls.is_empty()),
        }
    }
}
