//! Caliper's dialect of JSON: quotes are optional, and text may follow the value.

use crate::scanner::Scanner;

const MAX_DEPTH: usize = 32;

#[derive(Clone)]
pub enum Json {
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(&mut Scanner::new(text), MAX_DEPTH)
    }

    fn read(scanner: &mut Scanner<'_>, depth: usize) -> Result<Self, String> {
        let depth = depth
            .checked_sub(1)
            .ok_or("JSON is nested more than 32 deep")?;
        if scanner.take('[') {
            return members(scanner, ']', |scanner| Self::read(scanner, depth)).map(Self::List);
        }
        if !scanner.take('{') {
            return Ok(Self::Text(scanner.word(",]}")));
        }
        let member = |scanner: &mut Scanner<'_>| match (scanner.word(":,}"), scanner.take(':')) {
            (key, true) => Ok((key, Self::read(scanner, depth)?)),
            (_, false) => Err(scanner.error("Expected ':'")),
        };
        members(scanner, '}', member).map(Self::Object)
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match self {
            Self::Object(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let found = self.entries().iter().find(|entry| entry.0 == key);
        found.map(|entry| &entry.1)
    }

    /// Anything but a list counts as a list of itself.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    pub fn items_of(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::List(items) => ["[", &joined(items.iter().map(Self::text)), "]"].concat(),
            Self::Object(entries) => {
                let entry = |(key, value): &(String, Self)| [key, ":", &value.text()].concat();
                ["{", &joined(entries.iter().map(entry)), "}"].concat()
            }
        }
    }
}

pub fn joined(parts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(parts).join(",")
}

fn members<T>(
    scanner: &mut Scanner<'_>,
    close: char,
    member: impl Fn(&mut Scanner<'_>) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let mut members = Vec::new();
    while !scanner.take(close) {
        members.push(member(scanner)?);
        if !scanner.take(',') && scanner.peek() != Some(close) {
            return Err(scanner.error(&format!("Expected ',' or '{close}'")));
        }
    }
    Ok(members)
}
