//! Score-P's filter files, which leave functions and regions out of a run.

use std::ffi::CString;
use std::fmt;

use serde::{Deserialize, Serialize};

const FILES_BEGIN: &str = "SCOREP_FILE_NAMES_BEGIN";
const FILES_END: &str = "SCOREP_FILE_NAMES_END";
const REGIONS_BEGIN: &str = "SCOREP_REGION_NAMES_BEGIN";
const REGIONS_END: &str = "SCOREP_REGION_NAMES_END";

/// A path with one of these in it is a header of the system, of a toolchain or of ergscope.
pub const SYSTEM_PATHS: &[&str] = &[
    "/usr/include/",
    "/usr/local/include/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib64/gcc/",
    "/lib/clang/",
    "/include/hip/",
    "/include/crt/",
    "/cuda/include/",
    "-linux/include/",
    "/tmpxft_",
    ".cudafe1.stub.",
    "/include/ergscope.",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Rule {
    excludes: bool,
    is_mangled: bool,
    /// For `fnmatch`.
    pattern: CString,
}

/// The rules of a filter file. The default keeps everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    files: Vec<Rule>,
    regions: Vec<Rule>,
}

/// What is wrong with a filter file.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake {
    /// From 1.
    pub line: usize,
    /// The cause and the cure.
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for Mistake {}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Block {
    #[default]
    None,
    Files,
    Regions,
}

#[derive(Default)]
struct Parser {
    filter: Filter,
    block: Block,
    /// Whether the present rule excludes, once the block has one.
    excludes: Option<bool>,
    is_mangled: bool,
}

impl Parser {
    fn take(&mut self, word: &str) -> Result<(), String> {
        match (self.block, word) {
            (Block::None, FILES_BEGIN) => self.block = Block::Files,
            (Block::None, REGIONS_BEGIN) => self.block = Block::Regions,
            (Block::None, _) => {
                return Err(format!(
                    "{word:.80} stands outside a block; begin one with {REGIONS_BEGIN} or \
                     {FILES_BEGIN}, in capitals"
                ));
            }
            (Block::Files, FILES_END) | (Block::Regions, REGIONS_END) => {
                (self.block, self.excludes) = (Block::None, None);
            }
            (block, FILES_BEGIN | FILES_END | REGIONS_BEGIN | REGIONS_END) => {
                let end = [REGIONS_END, FILES_END][usize::from(block == Block::Files)];
                return Err(format!("{word} is out of place; {end} must come first"));
            }
            (_, "EXCLUDE" | "INCLUDE") => {
                (self.excludes, self.is_mangled) = (Some(word == "EXCLUDE"), false);
            }
            (Block::Files, "MANGLED" | "DEMANGLED") => {
                return Err(format!("{word} applies to region names only; remove it"));
            }
            (block, _) => {
                let excludes = self.excludes.ok_or_else(|| {
                    format!("{word:.80} belongs to no rule; put EXCLUDE or INCLUDE before it")
                })?;
                if let "MANGLED" | "DEMANGLED" = word {
                    self.is_mangled = word == "MANGLED";
                    return Ok(());
                }
                let rule = Rule {
                    excludes,
                    is_mangled: self.is_mangled,
                    pattern: CString::new(word).map_err(|_| "this is no text file")?,
                };
                match block {
                    Block::Files => self.filter.files.push(rule),
                    _ => self.filter.regions.push(rule),
                }
            }
        }
        Ok(())
    }
}

/// A line's words up to its comment. Backslashes stay, for `fnmatch` to remove.
fn words(line: &str) -> Result<Vec<&str>, String> {
    let (mut words, mut start) = (Vec::new(), 0);
    let mut characters = line.char_indices().chain([(line.len(), '#')]);
    while let Some((at, character)) = characters.next() {
        if character == '\\' && characters.next().is_none_or(|(at, _)| at == line.len()) {
            return Err("a backslash ends the line; rules go on without one".into());
        }
        if character == '#' || character.is_whitespace() {
            words.extend(Some(&line[start..at]).filter(|word| !word.is_empty()));
            start = at + character.len_utf8();
        }
        if character == '#' {
            break;
        }
    }
    Ok(words)
}

/// Whether the last rule that matches excludes.
fn last_excludes<'a>(rules: &[Rule], text_for: impl Fn(&Rule) -> &'a CString) -> bool {
    // SAFETY: both texts end in NUL.
    let matches = |rule: &&Rule| unsafe {
        libc::fnmatch(rule.pattern.as_ptr(), text_for(rule).as_ptr(), 0) == 0
    };
    rules.iter().rfind(matches).is_some_and(|it| it.excludes)
}

fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

impl Filter {
    /// Reads a file's text.
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let mut parser = Parser::default();
        let text = text.replace("\r\n", "\n");
        for (index, line) in text.split(['\n', '\r']).enumerate() {
            let taken = words(line).and_then(|it| it.iter().try_for_each(|it| parser.take(it)));
            taken.map_err(|message| Mistake {
                line: index + 1,
                message,
            })?;
        }
        Ok(parser.filter)
    }

    /// The text of a file that excludes exactly these names.
    pub fn excluding<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
        let mut text = format!("{REGIONS_BEGIN}\n  EXCLUDE\n");
        for name in names {
            text += "    ";
            // A function could be called `INCLUDE`.
            if !name.contains(char::is_lowercase) && name.starts_with(char::is_uppercase) {
                text.push('\\');
            }
            for character in name.chars() {
                match character {
                    ' ' | '#' | '*' | '?' | '[' | '\\' => text.extend(['\\', character]),
                    _ if character.is_whitespace() || character.is_control() => {
                        text.extend(std::iter::repeat_n('?', character.len_utf8()));
                    }
                    _ => text.push(character),
                }
            }
            text.push('\n');
        }
        text + REGIONS_END + "\n"
    }

    /// Whether any rule needs a function's source file.
    pub fn has_file_rules(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether any rule is about names.
    pub fn has_region_rules(&self) -> bool {
        !self.regions.is_empty()
    }

    /// Whether any rule needs a function's symbol.
    pub fn has_mangled_rules(&self) -> bool {
        self.regions.iter().any(|rule| rule.is_mangled)
    }

    /// Whether a region of this name is left out. `symbol` is what `MANGLED` rules see.
    pub fn excludes_region(&self, name: &str, symbol: &str) -> bool {
        if self.regions.is_empty() {
            return false;
        }
        let texts = [name, symbol].map(terminated);
        last_excludes(&self.regions, |rule| &texts[usize::from(rule.is_mangled)])
    }

    /// Whether the functions of this source file are left out.
    pub fn excludes_file(&self, path: &str) -> bool {
        let path = terminated(path);
        last_excludes(&self.files, |_| &path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regions(rules: &str) -> Filter {
        Filter::parse(&format!("{REGIONS_BEGIN} {rules}\n{REGIONS_END}")).unwrap()
    }

    #[test]
    fn the_last_matching_rule_wins_and_patterns_cover_the_whole_name() {
        let filter = regions("EXCLUDE * INCLUDE ma?n sol* # EXCLUDE main\n EXCLUDE solve_[0-3]");
        let excluded = ["main", "mains", "solve", "solve_2", "solve_7", "resolve"]
            .map(|name| filter.excludes_region(name, name));
        assert_eq!(excluded, [false, true, false, true, false, true]);
    }

    #[test]
    fn each_rule_starts_with_demangled_names() {
        let filter = regions("EXCLUDE MANGLED _Z1a* DEMANGLED b(* MANGLED _Z1cv EXCLUDE _Z1dv");
        let excluded = ["a", "b", "c", "d"]
            .map(|it| filter.excludes_region(&format!("{it}()"), &format!("_Z1{it}v")));
        assert_eq!(excluded, [true, true, true, false]);
    }

    #[test]
    fn a_written_filter_excludes_its_names_and_no_others() {
        let names = [
            "a::operator[](int) const",
            "f(char*, char*)",
            "main::{lambda()#1}::operator()()",
            "INCLUDE",
            "back\\",
            "two\nlines",
            "größe",
        ];
        let filter = Filter::parse(&Filter::excluding(names)).unwrap();
        assert!(names.iter().all(|name| filter.excludes_region(name, "")));
        assert!(!filter.excludes_region("f(char**, char*)", ""));
    }

    #[test]
    fn mistakes_are_given_with_their_lines() {
        for (text, line, words) in [
            ("EXCLUDE a", 1, "outside a block"),
            ("SCOREP_REGION_NAMES_BEGIN\r\n\r\nexclude a", 3, "no rule"),
            ("SCOREP_REGION_NAMES_BEGIN\nMANGLED a", 2, "no rule"),
            ("SCOREP_FILE_NAMES_BEGIN EXCLUDE MANGLED", 1, "region names"),
            (
                "SCOREP_FILE_NAMES_BEGIN\nSCOREP_REGION_NAMES_END",
                2,
                FILES_END,
            ),
            ("SCOREP_FILE_NAMES_BEGIN\nEXCLUDE a \\\nb", 2, "backslash"),
        ] {
            let mistake = Filter::parse(text).unwrap_err();
            assert!(
                mistake.line == line && mistake.message.contains(words),
                "{mistake}"
            );
        }
    }
}
