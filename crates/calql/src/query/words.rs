//! Splits a query into words and signs.

use super::SyntaxError;

const SIGNS: &str = ",;=<>()";
const SHOWN_CHARS: usize = 30;

/// What is left of the text.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_start_matches('\u{feff}'))
    }

    pub fn is_done(&self) -> bool {
        self.0.trim_start().is_empty()
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        let rest = String::from_iter(self.0.trim_start().chars().take(SHOWN_CHARS));
        SyntaxError(match self.is_done() {
            true => format!("expected {what} at the end"),
            false => format!("expected {what} at {rest:?}"),
        })
    }

    /// Takes these characters, if they come next.
    pub fn sign(&mut self, sign: &str) -> bool {
        let rest = self.0.trim_start().strip_prefix(sign);
        rest.map(|rest| self.0 = rest).is_some()
    }

    /// Takes this word in any case, if it comes next.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = *self;
        let is_next = (ahead.word("")).is_ok_and(|word| word.eq_ignore_ascii_case(keyword));
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Double quotes and a backslash protect signs and spaces.
    pub fn word(&mut self, what: &str) -> Result<String, SyntaxError> {
        let text = self.0.trim_start();
        let (mut word, mut is_quoted, mut letters) = (String::new(), false, text.chars());
        let mut rest = text;
        while let Some(letter) = letters.next() {
            let ends = letter.is_whitespace() || SIGNS.contains(letter) || rest.starts_with("!=");
            match letter {
                '\\' => word.extend(letters.next()),
                '"' => is_quoted = !is_quoted,
                _ if ends && !is_quoted => break,
                _ => word.push(letter),
            }
            rest = letters.as_str();
        }
        if is_quoted {
            return Err(self.expected("a closing quote for the word"));
        }
        if rest.len() == text.len() {
            return Err(self.expected(what));
        }
        self.0 = rest;
        Ok(word)
    }

    /// What stands in parentheses, if any come next.
    pub fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        let mut items = Vec::new();
        if !self.sign("(") || self.sign(")") {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if self.sign(")") {
                return Ok(items);
            }
            if !self.sign(",") {
                return Err(self.expected("',' or ')'"));
            }
        }
    }

    /// The entry of a table that the next word names.
    pub fn one_of<'t, T>(
        &mut self,
        what: &str,
        table: &'t [T],
        name: impl Fn(&T) -> &str,
    ) -> Result<&'t T, SyntaxError> {
        let found = table.iter().find(|entry| self.keyword(name(entry)));
        found.ok_or_else(|| {
            let names = Vec::from_iter(table.iter().map(&name));
            self.expected(&format!("{what} ({})", names.join(", ")))
        })
    }

    /// Whether a word and then `(` come next.
    pub fn is_at_call(mut self) -> bool {
        self.word("").is_ok() && self.sign("(")
    }
}
