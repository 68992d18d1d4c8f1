//! A diff for the terminal.

use std::io;

use super::sections::{self, Line, Section, TITLES};
use super::{Diff, Outcome, Side};
use crate::text::{Column, Label, Page, Style, Table, say_left_out};
use crate::views::warnings;

pub const MAX_KEYS: usize = 20;

pub fn write(diff: &Diff, page: &mut Page) -> io::Result<()> {
    for (side, inputs) in [(Side::Before, &diff.before), (Side::After, &diff.after)] {
        let (first, more) = sections::side(inputs);
        let heading = format!("{:6}", side.name());
        page.entry((Style::Strong, &heading), &format!("{first}{more}"), 2)?;
    }
    if let Some(words) = &diff.narrowed {
        page.entry((Style::Strong, "only  "), words, 2)?;
    }
    for section in sections::changes(diff) {
        table(&section, page)?;
    }
    page.gap();
    page.paragraph(Style::Faint, sections::legend(diff))?;

    let changed = Vec::from_iter(diff.metadata.iter().take(MAX_KEYS).map(|changed| {
        let sides = changed.in_brief().map(|it| it.unwrap_or("(none)".into()));
        (&*changed.key, sides.join(" → "))
    }));
    page.pairs(changed.iter().map(|(key, values)| (*key, &**values)))?;
    say_left_out(diff.metadata.len() - changed.len(), page)?;
    page.gap();
    warnings::in_full(&diff.warnings, page)?;

    if let Some(section) = sections::excesses(diff) {
        table(&section, page)?;
    }
    if let Some((outcome, verdict)) = diff.outcome() {
        let style = match outcome {
            Outcome::Passed => Style::Strong,
            _ => Style::Alert,
        };
        page.gap();
        page.entry((style, "Gate"), &verdict, usize::MAX)?;
    }
    Ok(())
}

fn table(section: &Section, page: &mut Page) -> io::Result<()> {
    let column = |index: usize| {
        Column::new(TITLES[index], move |line: &Line| {
            Some(line.cells[index].clone())
        })
    };
    let table = Table {
        title: section.title,
        rows: &section.lines,
        label: |line| match line.is_symbol {
            true => Label::symbol(line.name),
            false => Label::text(line.name),
        },
        columns: vec![
            column(0).left_aligned().optional(1),
            column(1),
            column(2),
            column(3).optional(4),
            column(4),
            column(5).optional(3),
            column(6).optional(2),
            column(7).left_aligned(),
        ],
    };
    table.write_with_names_of(page.width() * 3 / 10, page)?;
    say_left_out(section.left_out, page)
}
