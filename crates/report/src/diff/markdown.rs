//! A diff for a pull request. All outside text is code, in which nothing is markup, a link or a mention.

use std::io::{self, Write};

use ergscope_symbols::columns::cut_end;
use ergscope_symbols::{Name, Origin, shorten};

use super::sections::{self, Section, TITLES};
use super::text::MAX_KEYS;
use super::{Diff, Outcome};
use crate::Terminal;
use crate::text::{Page, Style, escape, units};
use crate::views::warnings;

const NAME_WIDTH: usize = 60;

pub fn write(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let [before, after] = [&diff.before, &diff.after].map(|side| {
        let (first, more) = sections::side(side);
        format!("{}{more}", code(&escape::name(first)))
    });
    writeln!(out, "Before: {before}. After: {after}.")?;
    if let Some(words) = &diff.narrowed {
        writeln!(out, "Only {}.", code(&escape::name(words)))?;
    }
    if let Some((outcome, verdict)) = diff.outcome() {
        let heading = match outcome {
            Outcome::Passed => "The gate passed.",
            Outcome::Failed => "The gate failed.",
            Outcome::Undecided => "The gate could not be judged.",
        };
        writeln!(out, "\n**{heading}**")?;
        block(out, |page| page.paragraph(Style::Plain, &verdict))?;
    }
    for section in sections::excesses(diff)
        .into_iter()
        .chain(sections::changes(diff))
    {
        table(&section, out)?;
    }
    writeln!(out, "\n{}", sections::legend(diff))?;
    metadata(diff, out)?;
    if !diff.warnings.is_empty() {
        block(out, |page| warnings::in_full(&diff.warnings, page))?;
    }
    Ok(())
}

/// Of text that is already visible.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A table is split at its bars first. Readers disagree on a backslash before an escaped one.
fn code_cell(text: &str) -> String {
    code(&text.replace("\\|", "\\x5c|").replace('|', "\\|"))
}

/// Indented lines, which no text can end.
fn block(out: &mut dyn Write, write: impl FnOnce(&mut Page) -> io::Result<()>) -> io::Result<()> {
    let (mut text, colour) = (Vec::new(), false);
    write(&mut Page::new(&mut text, Terminal { colour, width: 100 }))?;
    writeln!(out)?;
    String::from_utf8_lossy(&text)
        .lines()
        .try_for_each(|line| writeln!(out, "    {line}"))
}

fn row<'a>(cells: impl IntoIterator<Item = &'a str>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "| {} |", Vec::from_iter(cells).join(" | "))
}

fn table(section: &Section, out: &mut dyn Write) -> io::Result<()> {
    let is_used = |&column: &usize| section.lines.iter().any(|it| !it.cells[column].is_empty());
    let columns = Vec::from_iter((0..TITLES.len()).filter(is_used));
    let whole = Vec::from_iter(section.lines.iter().map(|line| escape::name(line.name)));
    let names = section.lines.iter().zip(&whole).map(|(line, text)| {
        let origin = if line.is_symbol {
            Origin::Compiler
        } else {
            Origin::User
        };
        // One at a time: a row may be here twice, for its time and for its energy.
        shorten(&[Name {
            text,
            origin,
            width: NAME_WIDTH,
        }])
        .concat()
    });
    let is_text = |column: usize| column == 0 || column == TITLES.len() - 1;
    let rules = columns
        .iter()
        .map(|&it| if is_text(it) { "---" } else { "--:" });
    writeln!(out)?;
    row(
        [section.title]
            .into_iter()
            .chain(columns.iter().map(|&it| TITLES[it])),
        out,
    )?;
    row(["---"].into_iter().chain(rules), out)?;
    for (line, name) in section.lines.iter().zip(names) {
        let cells = columns.iter().map(|&it| line.cells[it].trim_end());
        row([&*code_cell(&name)].into_iter().chain(cells), out)?;
    }
    left_out(section.left_out, out)
}

fn metadata(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    if diff.metadata.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n| Metadata | Before | After |\n| --- | --- | --- |")?;
    for changed in diff.metadata.iter().take(MAX_KEYS) {
        let [before, after] = changed
            .in_brief()
            .map(|it| it.map(|it| code_cell(&it)).unwrap_or_default());
        let key = code_cell(&cut_end(&escape::name(&changed.key), NAME_WIDTH));
        row([&*key, &before, &after], out)?;
    }
    left_out(diff.metadata.len().saturating_sub(MAX_KEYS), out)
}

fn left_out(rows: usize, out: &mut dyn Write) -> io::Result<()> {
    match rows {
        0 => Ok(()),
        _ => writeln!(
            out,
            "\nAnd {} more, which `--json` lists.",
            units::count(rows as u64)
        ),
    }
}
