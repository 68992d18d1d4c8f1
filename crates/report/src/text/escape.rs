//! Keeps text from a measured program from steering the terminal or hiding in it.

use std::borrow::Cow;

/// `text`, with control codes, direction marks and invisible characters spelt out.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.chars().all(is_visible) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if is_visible(c) => escaped.push(c),
            '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            _ if c.is_ascii() => escaped += &format!("\\x{:02x}", u32::from(c)),
            _ => escaped.extend(c.escape_unicode()),
        }
    }
    escaped.into()
}

/// [`visible`], and in quotes where a table would hide that it is empty or ends in a blank.
pub(crate) fn name(text: &str) -> Cow<'_, str> {
    if text.is_empty() || text.starts_with(' ') || text.ends_with(' ') {
        return format!("\"{}\"", visible(text)).into();
    }
    visible(text)
}

/// The words as a line that Bash reads back as the same words.
pub(crate) fn command(words: &[String]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() && is_visible(c) || "_-+=/.,:@%".contains(c);
    let quote = |word: &String| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else if word.chars().all(is_visible) {
            format!("'{}'", word.replace('\'', r"'\''"))
        } else {
            format!("$'{}'", word.chars().map(shell_escape).collect::<String>())
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn shell_escape(c: char) -> String {
    match c {
        '\\' | '\'' | '\n' | '\r' | '\t' => c.escape_default().collect(),
        _ if is_visible(c) => c.into(),
        _ => (c.to_string().bytes())
            .map(|byte| format!("\\x{byte:02x}"))
            .collect(),
    }
}

pub(crate) fn is_visible(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    // Variation selectors change a glyph's width in some terminals only; Hangul fillers are blank.
    let is_shifty = matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
        || matches!(
            c,
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}'
        );
    // This is the only way to the standard library's table of printable characters. It accepts
    // a combining accent only after a letter.
    !is_shifty && String::from_iter(['a', c]).escape_debug().count() == 2
}
