//! Draws the differential flame graph: one SVG without scripts, fonts or links.

use ergscope_symbols::columns::{cut_end, cut_middle, width};
use ergscope_symbols::{Name, Origin, shorten};

use super::Diff;
use super::change::Change;
use super::frames::{FlameOf, Frame, Graph};
use super::sections::{self, Unit};
use crate::text::escape;

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 16.0;
const TOP: f64 = 104.0;
const ROW: f64 = 20.0;
/// Of a 12-pixel monospaced letter, in the widest usual font.
const LETTER: f64 = 7.3;
/// With these the file stays small whatever the run.
const MIN_WIDTH: f64 = 1.0;
const MAX_DEPTH: usize = 128;
const MAX_TIP_WIDTH: usize = 300;

/// Orange and blue stay apart in every kind of colour blindness.
const MORE: [f64; 3] = [241.0, 128.0, 56.0];
const LESS: [f64; 3] = [88.0, 160.0, 222.0];
const SAME: [f64; 3] = [229.0, 229.0, 229.0];

struct Placed<'a> {
    frame: &'a Frame,
    depth: usize,
    x: f64,
    width: f64,
}

pub fn draw(diff: &Diff, graph: &Graph) -> String {
    let unit = match graph.of {
        FlameOf::Energy => Unit::Joules,
        _ => Unit::Seconds,
    };
    let (boxes, is_cut) = lay_out(&graph.frames);
    let bottom = TOP + ROW * boxes.iter().map(|it| it.depth + 1).max().unwrap_or(0) as f64;
    let height = bottom + 2.0 * MARGIN + 4.0;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"'DejaVu Sans Mono', Menlo, Consolas, \
         monospace\" font-size=\"12\" fill=\"#1a1a1a\">\n\
         <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    svg += &heading(diff, graph.of);
    svg += &legend();
    svg.extend(boxes.iter().map(|it| frame(it, unit)));
    let mut note =
        "Widths hold the greater side of each frame, so what vanished shows too.".to_owned();
    if is_cut {
        note += &format!(" Frames under a pixel wide or over {MAX_DEPTH} deep are left out.");
    }
    svg + &text(MARGIN, bottom + MARGIN + 6.0, " fill=\"#666\"", &note) + "</svg>\n"
}

/// The frames that show, and whether others do not.
fn lay_out(frames: &[Frame]) -> (Vec<Placed<'_>>, bool) {
    let sides = |it: &Frame| [it.change.before, it.change.after].map(|it| it.unwrap_or(0.0));
    let mut own = Vec::from_iter(frames.iter().map(sides));
    let mut sizes = vec![0.0; frames.len()];
    // The roots are the children of one more, at the end.
    let mut children = vec![Vec::new(); frames.len() + 1];
    for (index, frame) in frames.iter().enumerate().rev() {
        sizes[index] += own[index][0].max(own[index][1]).max(0.0);
        children[frame.parent.unwrap_or(frames.len())].push(index);
        if let Some(parent) = frame.parent {
            sizes[parent] += sizes[index];
            own[parent] = [0, 1].map(|side| own[parent][side] - sides(frame)[side]);
        }
    }
    let all: f64 = children[frames.len()].iter().map(|&root| sizes[root]).sum();
    let (mut boxes, mut is_cut) = (Vec::new(), false);
    let mut stack = vec![(frames.len(), 0, MARGIN)];
    while let Some((parent, depth, mut x)) = stack.pop() {
        children[parent].sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        for &child in &children[parent] {
            let (frame, width) = (&frames[child], (WIDTH - 2.0 * MARGIN) * sizes[child] / all);
            if width >= MIN_WIDTH && depth < MAX_DEPTH {
                boxes.push(Placed {
                    frame,
                    depth,
                    x,
                    width,
                });
                stack.push((child, depth + 1, x));
            } else {
                is_cut |= width > 0.0;
            }
            x += width;
        }
    }
    (boxes, is_cut)
}

fn heading(diff: &Diff, of: FlameOf) -> String {
    let title = match of {
        FlameOf::Time => "Change in time by call path",
        FlameOf::Energy => "Change in energy by call path",
        FlameOf::Samples => "Change in sampled CPU time by call stack",
    };
    let mut svg = text(
        MARGIN,
        28.0,
        " font-size=\"16\" font-weight=\"bold\"",
        title,
    );
    for (y, name, side) in [
        (48.0, "before:", &diff.before),
        (64.0, "after:", &diff.after),
    ] {
        let (first, more) = sections::side(side);
        svg += &text(MARGIN, y, " fill=\"#666\"", name);
        let input = cut_middle(&escape::name(first), 120) + &more;
        svg += &text(MARGIN + 8.0 * LETTER, y, "", &input);
    }
    svg
}

fn legend() -> String {
    let keys = [
        (0.5, "-50% or gone"),
        (0.9, "-10%"),
        (1.0, "the same, or within the noise or the error bars"),
        (1.1, "+10%"),
        (2.0, "+100% or new"),
    ];
    let (mut svg, mut x) = (String::new(), MARGIN);
    for (ratio, label) in keys {
        svg += &rect(x, 77.0, 24.0, 14.0, ratio);
        svg += &text(x + 30.0, 88.0, "", label);
        x += 54.0 + LETTER * label.len() as f64;
    }
    svg
}

fn frame(
    &Placed {
        frame,
        depth,
        x,
        width: room,
    }: &Placed<'_>,
    unit: Unit,
) -> String {
    let (change, name) = (&frame.change, escape::name(&frame.name));
    let ratio = match change.before.zip(change.after) {
        Some((before, after)) if change.is_believed() => after / before,
        _ => 1.0,
    };
    let side = |it: Option<f64>| it.map_or("not measured".into(), |it| unit.spell(it));
    let remarks = [&*growth(change), sections::doubt(change)].join(" ");
    let tip = format!(
        "{}\n{} → {} {remarks}",
        cut_end(&name, MAX_TIP_WIDTH),
        side(change.before).trim_end(),
        side(change.after).trim_end(),
    );
    let y = TOP + ROW * depth as f64;
    let mut svg = format!("<g><title>{}</title>", xml(tip.trim_end()));
    svg += &rect(x, y, (room - 1.0).max(0.6), ROW - 1.0, ratio);
    let letters = ((room - 8.0) / LETTER) as usize;
    if letters >= 4 {
        svg += &text(x + 4.0, y + 14.0, "", &label(frame, &name, letters));
    }
    svg + "</g>\n"
}

fn growth(change: &Change) -> String {
    match (change.before, change.after) {
        (Some(0.0), Some(_)) => "new".into(),
        (Some(_), Some(0.0)) => "gone".into(),
        _ => change.percent.map(sections::percent).unwrap_or_default(),
    }
}

/// The name, and its change where that is believed and has room.
fn label(frame: &Frame, name: &str, letters: usize) -> String {
    let growth = Some(format!(" {}", growth(&frame.change)));
    let growth = growth
        .filter(|it| frame.change.is_believed() && letters >= width(it) + width(name).min(14));
    let growth = growth.unwrap_or_default();
    let name = Name {
        text: name,
        origin: if frame.is_symbol {
            Origin::Compiler
        } else {
            Origin::User
        },
        width: letters - width(&growth),
    };
    shorten(&[name]).concat() + &growth
}

/// A halving or a doubling has the full colour, and a tenth a third of it.
fn rect(x: f64, y: f64, width: f64, height: f64, ratio: f64) -> String {
    let (full, depth) = (
        if ratio > 1.0 { MORE } else { LESS },
        ratio.log2().abs().min(1.0).sqrt(),
    );
    let [red, green, blue] = [0, 1, 2].map(|it| (SAME[it] + depth * (full[it] - SAME[it])) as u8);
    format!(
        "<rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{height}\" \
         fill=\"#{red:02x}{green:02x}{blue:02x}\"/>"
    )
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!(
        "<text x=\"{x:.1}\" y=\"{y}\"{attributes}>{}</text>",
        xml(content)
    )
}

/// Of text that is already visible, and so has nothing that XML forbids.
fn xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
