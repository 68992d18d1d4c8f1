//! Lines and paragraphs that fit a terminal.

use std::io::{self, Write};

use ergscope_symbols::columns::{self, cut_end, width};

use super::escape;
use crate::Terminal;

/// No table fits in less; a narrower terminal wraps the lines itself.
const MIN_WIDTH: usize = 40;
/// Longer lines of prose are hard to read.
const MAX_PROSE_WIDTH: usize = 160;

/// How a piece of text stands out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    Strong,
    Faint,
    Alert,
}

/// Where a view writes.
pub(crate) struct Page<'a> {
    out: &'a mut dyn Write,
    terminal: Terminal,
    is_blank: bool,
    wants_gap: bool,
}

impl<'a> Page<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, terminal: Terminal) -> Self {
        Self {
            out,
            terminal,
            is_blank: true,
            wants_gap: false,
        }
    }

    pub(crate) fn width(&self) -> usize {
        self.terminal.width.max(MIN_WIDTH)
    }

    /// The lines that `write` would add below what is there.
    pub(crate) fn height_of(
        &self,
        write: impl FnOnce(&mut Page) -> io::Result<()>,
    ) -> io::Result<usize> {
        let mut draft = Vec::new();
        write(&mut Page {
            out: &mut draft,
            ..*self
        })?;
        Ok(draft.iter().filter(|&&byte| byte == b'\n').count())
    }

    /// Puts an empty line before the next, if one follows.
    pub(crate) fn gap(&mut self) {
        self.wants_gap = !self.is_blank;
    }

    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        let code = match style {
            Style::Plain => None,
            Style::Strong => Some(1),
            Style::Faint => Some(2),
            Style::Alert => Some(33),
        };
        match code.filter(|_| self.terminal.colour && !text.is_empty()) {
            Some(code) => format!("\x1b[{code}m{text}\x1b[0m"),
            None => text.to_owned(),
        }
    }

    /// Writes text that is already escaped and fits.
    pub(crate) fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        if std::mem::take(&mut self.wants_gap) {
            writeln!(self.out)?;
        }
        self.is_blank = false;
        writeln!(self.out, "{}", self.paint(style, text.trim_end()))
    }

    /// Writes any text in full, over as many lines as it takes.
    pub(crate) fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        let text = escape::visible(text);
        let lines = wrap(&text, self.width().min(MAX_PROSE_WIDTH), usize::MAX);
        lines.iter().try_for_each(|line| self.line(style, line))
    }

    /// Writes any text beside a heading, and says whether all of it fitted into `max_lines`.
    pub(crate) fn entry(
        &mut self,
        (style, heading): (Style, &str),
        text: &str,
        max_lines: usize,
    ) -> io::Result<bool> {
        let indent = width(heading) + 1;
        let room = self.width().min(MAX_PROSE_WIDTH).saturating_sub(indent);
        let text = escape::visible(text);
        let lines = wrap(&text, room.max(MIN_WIDTH / 4), max_lines);
        let mut margin = self.paint(style, heading);
        for line in &lines {
            self.line(Style::Plain, &format!("{margin} {line}"))?;
            margin = " ".repeat(indent - 1);
        }
        Ok(lines
            .last()
            .is_none_or(|last| text.trim_end().ends_with(last.trim_end())))
    }

    /// Writes any keys and values, lined up.
    pub(crate) fn pairs<'t>(
        &mut self,
        pairs: impl Iterator<Item = (&'t str, &'t str)>,
    ) -> io::Result<()> {
        let pairs: Vec<_> = pairs
            .map(|(key, value)| (escape::name(key), value))
            .collect();
        let widths = pairs.iter().map(|(key, _)| width(key));
        let key_width = widths
            .filter(|&width| width <= self.width() / 3)
            .max()
            .unwrap_or(0);
        self.gap();
        for (key, value) in pairs {
            let heading = match key_width.checked_sub(width(&key)) {
                Some(spare) => format!("{key} {}", " ".repeat(spare)),
                None => {
                    self.paragraph(Style::Strong, &key)?;
                    " ".repeat(key_width + 1)
                }
            };
            self.entry((Style::Strong, &heading), value, usize::MAX)?;
        }
        Ok(())
    }
}

/// Breaks at blanks where there are some. The last line allowed ends in `…` if text remains.
pub fn wrap(mut text: &str, room: usize, max_lines: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while lines.len() + 1 < max_lines && !columns::fits(text, room) {
        let end = last_break(columns::head(text, room + 1));
        let (line, rest) = text.split_at(end.unwrap_or(columns::head(text, room).len()));
        lines.push(line.to_owned());
        text = rest.trim_start();
    }
    if !text.is_empty() || lines.is_empty() {
        lines.push(cut_end(text, room));
    }
    lines
}

/// The last blank, passing over those that part a number from its unit or cut a `command`.
fn last_break(line: &str) -> Option<usize> {
    let blanks = || {
        line.rmatch_indices(' ')
            .map(|(at, _)| at)
            .filter(|&at| at > 0)
    };
    let is_good = |&at: &usize| {
        let before = &line[..at];
        let in_command = before.matches('`').count() % 2 == 1;
        !in_command && !before.ends_with(|c: char| c.is_ascii_digit())
    };
    blanks().find(is_good).or_else(|| blanks().next())
}
