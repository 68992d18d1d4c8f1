//! The call tree, without the frames that tell a reader nothing.

use ergscope_analysis::{Function, Sampled, Step};

use super::{Line, label, line, notable_paths};
use crate::text::Label;

/// Paths with less of the samples than this are left out.
const SMALLEST: f64 = 0.02;

/// Below this share, a path is followed for only a few levels.
const MINOR: f64 = 0.1;
const MINOR_LEVELS: usize = 4;

/// What a step passes on to those below it.
#[derive(Clone, Copy, Default)]
struct Above<'a> {
    step: Option<&'a Step>,
    depth: usize,
    line: Option<usize>,
    minor_levels: usize,
    is_past_startup: bool,
}

fn is_in(function: &Function, modules: &[&str]) -> bool {
    let module = function.module.as_deref().unwrap_or_default();
    modules.iter().any(|start| module.starts_with(start))
}

/// Leaves out libc's frames before `main` or a thread's routine, those of Python's interpreter
/// that only call on, and a recursion's repeats.
pub(super) fn lines(sampled: &Sampled) -> Vec<Line<'_>> {
    let (mut lines, mut open): (Vec<Line>, Vec<Above>) = Default::default();
    for row in notable_paths(sampled, SMALLEST) {
        open.truncate(row.depth);
        let above = open.last().copied().unwrap_or_default();
        let (label, is_plumbing) = match row.step {
            Step::Region(_, ref name) => (Label::symbol(name), false),
            Step::Function(index) => {
                let function = &sampled.functions[index];
                let starts_up =
                    function.name == "_start" || is_in(function, &["libc.so", "libpthread"]);
                let is_plumbing = starts_up && !above.is_past_startup
                    || is_in(function, &["python", "libpython"]);
                (label(sampled, index), is_plumbing && row.own.samples == 0)
            }
        };
        let repeated = above.line.filter(|_| above.step == Some(&row.step));
        if let Some(first) = repeated {
            *lines[first].own_s.get_or_insert(0.0) += row.own.seconds;
        }
        if is_plumbing || repeated.is_some() || above.minor_levels >= MINOR_LEVELS {
            open.push(above);
            continue;
        }
        let is_minor = row.total.seconds < MINOR * sampled.all.seconds;
        open.push(Above {
            step: Some(&row.step),
            depth: above.depth + 1,
            line: Some(lines.len()),
            minor_levels: above.minor_levels + usize::from(is_minor),
            is_past_startup: matches!(row.step, Step::Function(_)),
        });
        lines.push(Line {
            own_s: Some(row.own.seconds),
            ..line(label.at_depth(above.depth), &row.total)
        });
    }
    lines
}
