//! Measures and cuts text by the terminal columns that it fills.

use unicode_width::UnicodeWidthChar;

/// The columns that `text` fills. It must hold no control characters.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().map(char_width).sum()
    }
}

/// Whether `text` fills at most `columns`. Reads no more of it than that.
pub fn fits(text: &str, columns: usize) -> bool {
    head(text, columns).len() == text.len()
}

/// The longest start of `text` that fills at most `columns`.
pub fn head(text: &str, columns: usize) -> &str {
    let mut filled = 0;
    let first_outside = text.char_indices().find(|&(_, c)| {
        filled += char_width(c);
        filled > columns
    });
    first_outside.map_or(text, |(at, _)| &text[..at])
}

/// `text`, with `…` for its end if it is wider than `columns`.
pub fn cut_end(text: &str, columns: usize) -> String {
    if fits(text, columns) {
        return text.to_owned();
    }
    format!("{}…", head(text, columns.saturating_sub(1)))
}

/// `text`, with `…` for its middle if it is wider than `columns`.
pub fn cut_middle(text: &str, columns: usize) -> String {
    if fits(text, columns) {
        return text.to_owned();
    }
    let end = tail(text, columns / 3);
    cut_end(text, columns - width(end)) + end
}

/// The longest end of `text` that fills at most `columns`.
pub fn tail(text: &str, columns: usize) -> &str {
    let mut filled = 0;
    let last_outside = text.char_indices().rfind(|&(_, c)| {
        filled += char_width(c);
        filled > columns
    });
    last_outside.map_or(text, |(at, c)| &text[at + c.len_utf8()..])
}

fn char_width(c: char) -> usize {
    c.width().unwrap_or(1)
}
