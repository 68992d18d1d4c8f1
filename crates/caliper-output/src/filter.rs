//! Which regions a channel shows. The time of the others goes to the regions around them.

use anyhow::{Context, Result, bail};
use ergscope_model::Kind;
use regex_lite::Regex;

/// They take no time worth a row.
const TRIVIAL_MPI: [&str; 4] = ["MPI_Comm_rank", "MPI_Comm_size", "MPI_Wtick", "MPI_Wtime"];

/// The attributes that have a level above 0.
const LEVELS: [(&str, u8); 2] = [("phase", 4), ("comm.region", 1)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Hidden,
    /// It is only in the paths of regions that are shown.
    Around,
    Shown,
}

impl Verdict {
    /// For a region that does or does not lie in a wanted branch.
    pub fn within(self, is_in_branch: bool) -> Self {
        match self {
            Self::Shown if !is_in_branch => Self::Around,
            _ => self,
        }
    }
}

#[derive(Default)]
pub struct Filter {
    pub has_annotations: bool,
    pub has_gpu_calls: bool,
    pub has_openmp: bool,
    pub mpi: Option<MpiCalls>,
    pub included: Patterns,
    pub excluded: Patterns,
    pub branches: Patterns,
    pub level: u8,
}

pub struct MpiCalls {
    /// Empty for all.
    included: Vec<String>,
    excluded: Vec<String>,
}

impl MpiCalls {
    pub fn new(included: Option<&str>, excluded: Option<&str>) -> Self {
        let list = |text: &str| Vec::from_iter(words(text).map(String::from));
        let trivial = || TRIVIAL_MPI.map(String::from).to_vec();
        Self {
            included: list(included.filter(|&it| it != "all").unwrap_or_default()),
            excluded: (excluded.or(included.map(|_| ""))).map_or_else(trivial, list),
        }
    }

    fn has(&self, name: &str) -> bool {
        let is_in = |list: &[String]| list.iter().any(|it| it == name);
        (self.included.is_empty() || is_in(&self.included)) && !is_in(&self.excluded)
    }
}

/// Those of a list that commas or colons separate.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split([',', ':']).map(str::trim);
    words.filter(|word| !word.is_empty())
}

impl Filter {
    /// Without regard to [`Filter::starts_branch`].
    pub fn verdict(&self, kind: Kind, attribute: &str, name: &str) -> Verdict {
        let is_wanted = match kind {
            Kind::User | Kind::Function | Kind::Range => self.has_annotations,
            Kind::Mpi => self.mpi.as_ref().is_some_and(|calls| calls.has(name)),
            Kind::GpuApi => self.has_gpu_calls,
            Kind::OpenMp => self.has_openmp,
            _ => false,
        };
        let is_included = self.included.0.is_empty() || self.included.matches(name);
        if !is_wanted || self.excluded.matches(name) {
            Verdict::Hidden
        } else if is_included && level_of(attribute).unwrap_or(0) >= self.level {
            Verdict::Shown
        } else {
            Verdict::Around
        }
    }

    /// Only such a region, and those inside it, can be shown.
    pub fn starts_branch(&self, name: &str) -> bool {
        self.branches.0.is_empty() || self.branches.matches(name)
    }
}

fn level_of(attribute: &str) -> Option<u8> {
    LEVELS.iter().find(|it| it.0 == attribute).map(|it| it.1)
}

pub fn level(text: &str) -> Result<u8> {
    let number = text.parse().ok().filter(|&level| level <= 7);
    (level_of(text).or(number)).context("give phase, or a number from 0 to 7")
}

enum Pattern {
    Whole(String),
    Start(String),
    Regex(Regex),
}

#[derive(Default)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    /// Names, and lists in `match(…)`, `startswith(…)` or `regex(…)`, with commas between.
    pub fn parse(text: &str) -> Result<Self> {
        let mut patterns = Vec::new();
        for item in split(text)? {
            let call = item.strip_suffix(')').and_then(|it| it.split_once('('));
            let is_known = |it: &(&str, _)| ["match", "startswith", "regex"].contains(&it.0.trim());
            let (function, list) = call.filter(is_known).unwrap_or(("match", item));
            for word in split(list)? {
                let word = word.replace('"', "");
                patterns.push(match function.trim() {
                    "match" => Pattern::Whole(unescaped(&word)),
                    "startswith" => Pattern::Start(unescaped(&word)),
                    _ => {
                        let regex = Regex::new(&format!("^(?:{word})$"));
                        Pattern::Regex(regex.with_context(|| format!("the regex {word:?}"))?)
                    }
                });
            }
        }
        Ok(Self(patterns))
    }

    fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| match pattern {
            Pattern::Whole(whole) => name == whole,
            Pattern::Start(start) => name.starts_with(start),
            Pattern::Regex(regex) => regex.is_match(name),
        })
    }
}

fn unescaped(word: &str) -> String {
    let mut letters = word.chars();
    let next = || {
        letters
            .next()
            .and_then(|it| if it == '\\' { letters.next() } else { Some(it) })
    };
    std::iter::from_fn(next).collect()
}

/// At the commas outside quotes and parentheses.
fn split(text: &str) -> Result<Vec<&str>> {
    let (mut items, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '"' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth -= 1,
            ',' if !is_quoted && depth == 0 => {
                items.push(&text[std::mem::replace(&mut start, at + 1)..at])
            }
            _ => {}
        }
    }
    if depth != 0 || is_quoted {
        bail!("a quote or a parenthesis is not closed");
    }
    items.push(&text[start..]);
    Ok(Vec::from_iter(
        items.into_iter().map(str::trim).filter(|it| !it.is_empty()),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_names() {
        let text = r#"a b, match("x,y", z), startswith(MPI_), regex((in|out)\d+), f(int)"#;
        let patterns = Patterns::parse(text).unwrap();
        for name in ["a b", "x,y", "z", "MPI_Send", "in12", "f(int)"] {
            assert!(patterns.matches(name), "{name}");
        }
        for name in ["a", "x", "zz", "PMPI_Send", "in12x", "f"] {
            assert!(!patterns.matches(name), "{name}");
        }
        assert!(Patterns::parse("startswith(a").is_err());
        assert!(Patterns::parse("regex([)").is_err());
    }
}
