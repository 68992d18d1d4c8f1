//! The words, quotes and brackets that all of Caliper's little languages share.

/// How much of the rest an error shows.
const CONTEXT_CHARS: usize = 15;

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub struct Scanner<'a>(&'a str);

/// `text` as one word.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_start_matches('\u{feff}'))
    }

    /// The next character that is not white space.
    pub fn peek(&mut self) -> Option<char> {
        self.0 = self.0.trim_start();
        self.0.chars().next()
    }

    /// Passes `expected` if it comes next.
    pub fn take(&mut self, expected: char) -> bool {
        let rest = self.0.trim_start().strip_prefix(expected);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    /// Up to white space or one of `separators`, unless quotes or a backslash protect it.
    pub fn word(&mut self, separators: &str) -> String {
        let (mut word, mut in_quotes) = (String::new(), false);
        let mut rest = self.0.trim_start().chars();
        loop {
            self.0 = rest.as_str();
            match rest.next() {
                None => return word,
                Some('\\') => word.extend(rest.next()),
                Some('"') => in_quotes = !in_quotes,
                Some(it) if !in_quotes && (it.is_whitespace() || separators.contains(it)) => {
                    return word;
                }
                Some(it) => word.push(it),
            }
        }
    }

    /// After an opening bracket: the text up to its partner, which is passed too.
    pub fn bracketed(&mut self, open: char, close: char) -> Option<&'a str> {
        let (mut depth, mut in_quotes) = (1_usize, false);
        let mut rest = self.0.char_indices();
        while let Some((at, letter)) = rest.next() {
            match letter {
                '\\' => drop(rest.next()),
                '"' => in_quotes = !in_quotes,
                _ if in_quotes => {}
                _ if letter == open => depth += 1,
                _ if letter == close => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                let inside = self.0.get(..at);
                self.0 = rest.as_str();
                return inside;
            }
        }
        None
    }

    /// `message`, and where in the text it applies.
    pub fn error(mut self, message: &str) -> String {
        if self.peek().is_none() {
            return message.into();
        }
        let shown: String = self.0.chars().take(CONTEXT_CHARS).collect();
        let more = if shown.len() < self.0.len() {
            "..."
        } else {
            ""
        };
        format!("{message} at {shown}{more}")
    }
}
