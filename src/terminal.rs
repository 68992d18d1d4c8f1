//! Plain text for people: notes on stderr and aligned tables.

use std::io::{self, Write};

use ergscope_symbols::columns::width;

/// Prints `ergscope: MESSAGE` on stderr, in one write so that ranks do not interleave.
pub fn note(message: &str) {
    note_as("ergscope", message);
}

/// [`note`], for a command of another name.
pub fn note_as(command: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let text = format!("{}: {}\n", printable(command), lines.join("\n"));
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Escapes what a terminal would obey and not show.
pub fn printable(text: &str) -> String {
    let reorders_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() || reorders_text(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As one word of a shell's command.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c);
    match word.chars().all(is_plain) && !word.is_empty() {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Lays rows out in left-aligned columns.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| printable(&cell)))
        .collect();
    let widest = |column: usize| rows.iter().map(|row| width(&row[column])).max();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        let padded = |(cell, columns): (&String, usize)| {
            format!("{cell}{}", " ".repeat(columns - width(cell) + 2))
        };
        text += row
            .iter()
            .zip(widths)
            .map(padded)
            .collect::<String>()
            .trim_end();
        text.push('\n');
    }
    text
}
