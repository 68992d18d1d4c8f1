//! Combines the flags with the variables and the file, and keeps where each value came from.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::{env, fmt};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Command};

use super::options::{self, Definition, OPTIONS};
use super::{Settings, file, values};

/// Where a setting's value came from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The command line, with the option's name.
    Flag(&'static str),
    /// The environment, with the variable's name.
    Variable(String),
    /// A line of `ergscope.toml`.
    File(PathBuf, usize),
    /// Nobody set it.
    Default,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag(name) => write!(formatter, "--{name}"),
            Self::Variable(name) => formatter.write_str(name),
            Self::File(path, line) => write!(formatter, "{}:{line}", path.display()),
            Self::Default => formatter.write_str("default"),
        }
    }
}

/// One row of `config --vars`.
pub struct Explanation {
    /// The option's key in the file.
    pub key: &'static str,
    /// The option's variable.
    pub variable: String,
    /// The value as a user would type it, if there is one.
    pub value: Option<String>,
    /// Who chose it.
    pub source: Source,
}

/// The options that were given on the command line, not yet interpreted.
#[derive(Debug, Default)]
pub struct Flags(Vec<(&'static str, OsString)>);

impl Flags {
    /// The flags of a command that looks at sensors without running anything.
    pub fn only_sysfs(sysfs: Option<PathBuf>) -> Self {
        Self(Vec::from_iter(sysfs.map(|path| ("sysfs", path.into()))))
    }

    /// Combines the flags with the variables, the file and the defaults, in that order.
    pub fn resolve(&self) -> Result<Settings> {
        self.resolve_over(Settings::default())
    }

    /// Likewise, with other defaults.
    pub fn resolve_over(&self, defaults: Settings) -> Result<Settings> {
        Ok(self.resolve_with_sources(defaults)?.0)
    }

    /// Lists every option with its value and where that came from.
    pub fn explain(&self) -> Result<Vec<Explanation>> {
        let (settings, sources) = self.resolve_with_sources(Settings::default())?;
        let rows = OPTIONS.iter().zip(sources);
        Ok(rows
            .map(|(option, source)| Explanation {
                key: option.name,
                variable: option.variable(),
                value: (option.show)(&settings),
                source,
            })
            .collect())
    }

    fn resolve_with_sources(&self, mut settings: Settings) -> Result<(Settings, Vec<Source>)> {
        warn_of_misspelt_variables();
        let file = file::load()?;
        let mut sources = Vec::new();
        for option in OPTIONS {
            let given = self
                .given(option)
                .or_else(|| given_by_variable(option))
                .or_else(|| file.given(option));
            let Some((value, source)) = given else {
                sources.push(Source::Default);
                continue;
            };
            (option.apply)(&mut settings, &value).with_context(|| match source {
                Source::File(..) => format!("{source}: cannot use {value:?} for {}", option.name),
                _ => format!("cannot use {value:?} for {source}"),
            })?;
            sources.push(source);
        }
        Ok((settings, sources))
    }

    fn given(&self, option: &Definition) -> Option<(OsString, Source)> {
        let (name, value) = self.0.iter().find(|(name, _)| *name == option.name)?;
        Some((value.clone(), Source::Flag(name)))
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command
            .args(
                OPTIONS
                    .iter()
                    .map(Definition::argument)
                    .collect::<Vec<Arg>>(),
            )
            .args_override_self(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |option: &Definition| {
            let value = matches.get_raw(option.name)?.next_back()?;
            Some((option.name, value.to_owned()))
        };
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn given_by_variable(option: &Definition) -> Option<(OsString, Source)> {
    let name = option.variable();
    let value = env::var_os(&name)?;
    let value = match value.to_str() {
        Some(text) => OsStr::new(values::unwrap_variable(text)),
        None => &value,
    };
    (!value.is_empty()).then(|| (value.to_owned(), Source::Variable(name)))
}

/// Only near misses are named: ergscope and users' scripts have other variables of this family.
fn warn_of_misspelt_variables() {
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        let upper = name.to_ascii_uppercase();
        let Some(key) = upper.strip_prefix("ERGSCOPE_").filter(|key| *key != "HOME") else {
            continue;
        };
        let (nearest, edits) = options::nearest(key);
        let meant = nearest.variable();
        if name != meant && edits <= 1 + usize::from(key.len() > 6) {
            crate::terminal::note(&format!("ignoring {name}; did you mean {meant}?"));
        }
    }
}
