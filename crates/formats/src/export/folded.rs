//! Folded stacks, as flamegraph.pl, inferno and speedscope read them: `outer;inner WEIGHT`.

use std::collections::HashSet;
use std::io::{self, Write};

use super::{Content, Contents, Job, Needs, Output, Weight, Writer};

pub const WRITER: Writer = Writer {
    name: "folded",
    help: "Stacks for flame graphs, in nanoseconds or with --weight energy in microjoules",
    needs: Needs::Totals,
    holds: Contents::NONE.and(&[Content::RegionJoules, Content::Samples]),
    output: Output::File(write),
};

/// The last frame of a stack, with what it has to itself.
struct Frame<'a> {
    depth: usize,
    name: &'a str,
    seconds: f64,
    joules: Option<f64>,
}

fn write(job: &mut Job<'_>, out: &mut dyn Write) -> io::Result<()> {
    let summary = job.summary;
    let regions = summary.tree.iter().map(|path| Frame {
        depth: path.depth,
        name: &path.name.text,
        seconds: path.totals.exclusive_s,
        joules: path.totals.exclusive_energy_j,
    });
    let sampled = summary.sampled.iter().map(|stack| Frame {
        depth: stack.depth,
        name: &stack.name,
        seconds: stack.seconds,
        joules: stack.joules,
    });
    let is_sampled = job.samples || summary.tree.is_empty();
    let frames: Vec<_> = match is_sampled {
        true => sampled.collect(),
        false => regions.collect(),
    };
    check(&frames, job)?;

    let (mut stack, mut ends) = (String::new(), Vec::new());
    let (mut renamed, mut unknown) = (HashSet::new(), 0);
    for frame in &frames {
        ends.truncate(frame.depth);
        stack.truncate(ends.last().copied().unwrap_or(0));
        stack.extend((frame.depth > 0).then_some(';'));
        let start = stack.len();
        stack.extend(frame.name.chars().map(without_separators));
        renamed.extend((stack[start..] != *frame.name).then_some(frame.name));
        ends.push(stack.len());
        let weight = match job.weight {
            Weight::Time => Some(frame.seconds * 1e9),
            Weight::Energy => frame.joules.map(|joules| joules * 1e6),
        };
        match weight.map(|weight| weight.round() as u64) {
            None => unknown += u64::from(frame.seconds > 0.0),
            Some(0) => {}
            Some(weight) => writeln!(out, "{stack} {weight}")?,
        }
    }

    let has_joules = frames.iter().any(|frame| frame.joules.is_some());
    let notes = [
        (unknown > 0).then(|| format!("stacks whose joules are unknown ({unknown})")),
        (!renamed.is_empty()).then(|| {
            let names = renamed.len();
            format!("semicolons and line breaks in names ({names}), which became : and spaces")
        }),
        (has_joules && job.weight == Weight::Time).then(|| "joules (--weight energy)".into()),
        (!is_sampled && !summary.sampled.is_empty()).then(|| "sampled stacks (--samples)".into()),
    ];
    job.left_out.extend(notes.into_iter().flatten());
    Ok(())
}

fn check(frames: &[Frame<'_>], job: &Job<'_>) -> io::Result<()> {
    let lacks_joules = job.weight == Weight::Energy && frames.iter().all(|it| it.joules.is_none());
    Err(io::Error::other(match frames {
        [] if job.samples => "the run has no sampled stacks; leave out --samples",
        [] => "the run has no regions, kernels or sampled stacks",
        _ if lacks_joules => "no stack has joules; add a log with --sensor, or use --weight time",
        _ => return Ok(()),
    }))
}

/// The format has no escapes.
fn without_separators(character: char) -> char {
    match character {
        ';' => ':',
        '\n' | '\r' => ' ',
        other => other,
    }
}
