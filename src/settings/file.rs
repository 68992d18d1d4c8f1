//! Finds and reads `ergscope.toml`.
//!
//! The file is a flat list of keys, so this reads it by lines: a TOML parser
//! would refuse `mode = trace` and `sensor-period = 10 ms`, which people write.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::flags::Source;
use super::options::{self, Definition};

const FILE_NAME: &str = "ergscope.toml";
const MAX_BYTES: u64 = 1 << 20;

/// Opening and closing quotes, with those that word processors put in.
const QUOTES: &[(char, char)] = &[('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

struct Entry {
    option: &'static str,
    value: String,
    line: usize,
}

/// The settings in a file; empty if there is no file.
#[derive(Default)]
pub struct File {
    path: PathBuf,
    entries: Vec<Entry>,
}

impl File {
    /// The value that the file gives `option`. An empty value is none.
    pub fn given(&self, option: &Definition) -> Option<(OsString, Source)> {
        let mut entries = self.entries.iter();
        let entry = entries.find(|entry| entry.option == option.name && !entry.value.is_empty())?;
        let source = Source::File(self.path.clone(), entry.line);
        Some((entry.value.clone().into(), source))
    }
}

/// Reads the file in the current folder, or else the one in the user's configuration folder.
pub fn load() -> Result<File> {
    let places = [Some(PathBuf::from(FILE_NAME)), users_file()];
    // A folder that cannot be searched, such as another user's home, has no file for us.
    let Some(path) = places
        .into_iter()
        .flatten()
        .find(|path| path.symlink_metadata().is_ok() && !is_planted(path))
    else {
        return Ok(File::default());
    };
    let mut bytes = Vec::new();
    (fs::File::open(&path).and_then(|it| it.take(MAX_BYTES + 1).read_to_end(&mut bytes)))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{} is over 1 MiB; keep only settings in it",
        path.display()
    );
    let text = decode(&bytes);
    let mut entries = Vec::new();
    for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        add_line(&mut entries, line, text).with_context(|| format!("{}:{line}", path.display()))?;
    }
    Ok(File { path, entries })
}

/// Such a file could have a run replace any other of this user's.
fn is_planted(path: &Path) -> bool {
    let is_planted = ergscope_ownership::check_not_planted(path).is_err();
    if is_planted {
        let path = path.display();
        crate::terminal::note(&format!("ignoring {path}, which another user has put here"));
    }
    is_planted
}

fn users_file() -> Option<PathBuf> {
    let folder = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let configuration = folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.join(".config")));
    Some(configuration?.join("ergscope").join(FILE_NAME))
}

/// A text file's contents, in any encoding that editors save.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    // Stray bytes are harmless in a comment, and refused in a value.
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        bytes => String::from_utf8_lossy(bytes).into_owned(),
    }
}

fn add_line(entries: &mut Vec<Entry>, line: usize, text: &str) -> Result<()> {
    let Some((key, value)) = split_line(text)? else {
        return Ok(());
    };
    let option = option_named(key)?.name;
    let value = unquote(value)?;
    ensure!(
        !value.contains(char::REPLACEMENT_CHARACTER),
        "the value is not UTF-8; save the file as UTF-8"
    );
    match entries.iter().find(|earlier| earlier.option == option) {
        Some(earlier) => ensure!(
            earlier.value == value,
            "{option} has another value on line {}; remove one",
            earlier.line
        ),
        None => entries.push(Entry {
            option,
            value,
            line,
        }),
    }
    Ok(())
}

/// The key and the value, or nothing for a line that sets nothing.
fn split_line(text: &str) -> Result<Option<(&str, &str)>> {
    ensure!(
        !text.contains('\0'),
        "this is not UTF-8 text; save the file as UTF-8"
    );
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if text.is_empty() || text.starts_with(['#', ';']) || text.starts_with("//") {
        return Ok(None);
    }
    if text.starts_with('[') {
        let table = without_comment(text).trim_matches(['[', ']', ' ']);
        ensure!(
            matches!(table.to_lowercase().as_str(), "run" | "ergscope"),
            "there is no table {table:?}; put the keys at the top of the file"
        );
        return Ok(None);
    }
    let (key, value) = text
        .split_once(['=', ':'])
        .with_context(|| format!("{text:?} has no `=`; write KEY = VALUE"))?;
    Ok(Some((key.trim(), value)))
}

/// Takes the option's flag and variable as keys too.
fn option_named(key: &str) -> Result<&'static Definition> {
    let lower = key.trim_matches(['"', '\'']).to_lowercase();
    let name = ["export ", "ergscope_", "run."]
        .iter()
        .fold(lower.as_str(), |name, stem| {
            name.strip_prefix(stem).unwrap_or(name)
        });
    match options::nearest(name) {
        (option, 0) => Ok(option),
        (option, edits) if edits <= option.name.len() / 2 => {
            bail!("there is no setting {key:?}; did you mean {}?", option.name)
        }
        _ => bail!("there is no setting {key:?}; `ergscope run --help` lists them"),
    }
}

fn unquote(value: &str) -> Result<String> {
    let quoted = |&(open, close): &(char, char)| Some((value.trim().strip_prefix(open)?, close));
    let Some((inside, close)) = QUOTES.iter().find_map(quoted) else {
        return Ok(without_comment(value).to_owned());
    };
    let mut text = String::new();
    let mut rest = inside.chars();
    loop {
        match rest.next() {
            None => bail!("the closing {close} is missing"),
            Some(c) if c == close => break,
            Some('\\') if close == '"' => text.push(escaped(&mut rest)?),
            Some(c) => text.push(c),
        }
    }
    let rest = rest.as_str().trim();
    ensure!(
        rest.is_empty() || rest.starts_with('#'),
        "{rest:?} follows the closing quote; remove it, or start a comment with #"
    );
    Ok(text)
}

/// The character that a TOML escape stands for, after its backslash.
fn escaped(rest: &mut std::str::Chars) -> Result<char> {
    let letter = rest.next();
    let mut hexadecimal = |digits| {
        let digits: String = rest.take(digits).collect();
        char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
    };
    match letter {
        Some('"' | '\\') => letter,
        Some('t') => Some('\t'),
        Some('n') => Some('\n'),
        Some('u') => hexadecimal(4),
        Some('U') => hexadecimal(8),
        _ => None,
    }
    .context("a backslash starts an unknown escape; double it, or use single quotes")
}

/// In a bare value, as in a shell, only a `#` after a blank starts a comment.
fn without_comment(text: &str) -> &str {
    let mut marks = text.match_indices('#').map(|(at, _)| &text[..at]);
    let before = marks.find(|before| before.ends_with(char::is_whitespace));
    before.unwrap_or(text).trim()
}
