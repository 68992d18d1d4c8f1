//! Nests a function's hot lines under the calls through which they were inlined.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ergscope_analysis::{HotCode, HotLine, SourceLine, Weight};
use ergscope_symbols::columns::{cut_end, cut_middle};
use ergscope_symbols::{Name, Origin, shorten};

use super::LEAST_SHARE;
use crate::text::escape;

const MAX_OWN_LINES: usize = 12;
const MAX_INLINED_LINES: usize = 4;
/// Deeper than this, a call that only passes all its samples on is left out.
const FULL_DEPTH: usize = 2;

/// A table's row.
pub(super) struct Entry {
    /// Safe for a terminal.
    pub(super) label: String,
    pub(super) depth: usize,
    pub(super) weight: Weight,
}

pub(super) fn has_lines(code: &HotCode) -> bool {
    let mut frames = code.lines.iter().flat_map(|line| &line.frames);
    frames.any(|at| at.frame.line.is_some())
}

/// Rows whose labels fit `room` with their indents; none for code without lines.
pub(super) fn of(code: &HotCode, room: usize) -> Vec<Entry> {
    let mut outline = Outline {
        whole: &code.weight,
        room,
        entries: Vec::new(),
    };
    if has_lines(code) {
        outline.add(code.lines.iter().collect(), 0, 0);
    }
    outline.entries
}

struct Outline<'a> {
    whole: &'a Weight,
    room: usize,
    entries: Vec<Entry>,
}

/// The frame that lies `level` calls inside the real function.
fn frame_at(line: &HotLine, level: usize) -> Option<&SourceLine> {
    line.frames.iter().rev().nth(level)
}

impl Outline<'_> {
    /// `lines` agree in their outermost `level` frames.
    fn add(&mut self, lines: Vec<&HotLine>, level: usize, depth: usize) {
        let mut groups = BTreeMap::<_, (Weight, Vec<&HotLine>)>::new();
        for line in lines {
            let frame = frame_at(line, level).map(|at| &at.frame);
            let (weight, members) = groups.entry(frame).or_default();
            weight.add(&line.weight);
            members.push(line);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|(weight, _)| Reverse(weight.rank()));
        groups.truncate(if level == 0 {
            MAX_OWN_LINES
        } else {
            MAX_INLINED_LINES
        });
        for (weight, mut members) in groups {
            if weight.share_of(self.whole) < LEAST_SHARE && !self.entries.is_empty() {
                break;
            }
            let mut level = level;
            while depth >= FULL_DEPTH && only_passes_on(&members, level) {
                level += 1;
            }
            let room = self.room.saturating_sub(2 * depth).max(self.room / 2);
            self.entries.push(Entry {
                label: label(frame_at(members[0], level), room),
                depth,
                weight,
            });
            members.retain(|line| line.frames.len() > level + 1);
            self.add(members, level + 1, depth + 1);
        }
    }
}

fn only_passes_on(lines: &[&HotLine], level: usize) -> bool {
    let mut inner = lines.iter().map(|line| frame_at(line, level + 1));
    let first = inner.next().flatten();
    first.is_some() && inner.all(|other| other == first)
}

/// As `app.cu:12`.
pub(super) fn file_and_line(at: &SourceLine) -> Option<String> {
    const MAX_FILE_WIDTH: usize = 24;
    let file = at.frame.file.as_deref()?.rsplit('/').next()?;
    let file = cut_middle(&escape::name(file), MAX_FILE_WIDTH);
    Some(format!("{file}:{}", at.frame.line?))
}

pub(super) fn short(function: &str, width: usize) -> String {
    let name = Name {
        text: &escape::name(function),
        origin: Origin::Compiler,
        width,
    };
    shorten(&[name]).concat()
}

/// The line's text, or else its function.
fn label(at: Option<&SourceLine>, room: usize) -> String {
    let Some(at) = at else {
        return "(unknown)".to_owned();
    };
    let place = file_and_line(at).unwrap_or_else(|| "(no line)".to_owned());
    let what = match &at.text {
        Some(text) => escape::visible(&text.replace('\t', " ")).into_owned(),
        None => format!("in {}", short(&at.frame.function, room)),
    };
    cut_end(format!("{place}  {what}").trim_end(), room)
}
