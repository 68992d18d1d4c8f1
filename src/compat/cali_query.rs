//! `cali-query`: runs a query in CalQL, or its flags' equal, on `.cali` files.

mod flags;

use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ergscope_caliper_output::replace_file;
use ergscope_calql::{Database, Importer, Pipeline, Query, Row, Value};
use ergscope_formats::InputFile;
use ergscope_formats::cali::{Properties, Type};
use ergscope_unsupported::{Unsupported, nearest};

use crate::terminal;
use flags::Flags;

const NAME: &str = "cali-query";

pub fn main(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut flags = Flags::parse_from([name.into()].into_iter().chain(arguments));
    let query = flags.query()?;
    if flags.files.is_empty() {
        ensure!(
            !io::stdin().is_terminal(),
            "give .cali files, or pipe one in; --help has more"
        );
        flags.files.push("/dev/stdin".into());
    }
    let print = |out: &mut dyn Write| print(&flags, &query, out);
    match flags
        .output
        .as_deref()
        .filter(|&it| it != Path::new("stdout") && it != Path::new("-"))
    {
        Some(path) => {
            let place = path.canonicalize().ok().filter(|it| it.is_file());
            let is_input = |file: &PathBuf| place.is_some() && file.canonicalize().ok() == place;
            ensure!(
                !flags.files.iter().any(is_input),
                "{path:?} is an input; give -o another name"
            );
            replace_file(path, print).with_context(|| format!("{path:?} was not written"))?;
        }
        None => {
            let mut out = BufWriter::new(io::stdout().lock());
            print(&mut out).and_then(|()| out.flush())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print(flags: &Flags, query: &Query, out: &mut dyn Write) -> io::Result<()> {
    let mut database = Database::default();
    let mut pipeline = Pipeline::new(query, &mut database, out);
    if flags.list_globals || flags.list_attributes {
        let mut files = Database::default();
        read(&flags.files, &mut files, |_, _| Ok(()))?;
        for entries in listed(files, flags.list_attributes) {
            let mut row = Row::default();
            for (name, value) in entries {
                row.push(
                    database.plain(&name, value.value_type(true), Properties::AS_VALUE),
                    value,
                );
            }
            pipeline.take(&mut database, &mut row)?;
        }
    } else {
        read(&flags.files, &mut database, |database, row| {
            pipeline.take(database, row)
        })?;
    }
    tell_of_unknown_names(query, &database);
    pipeline.finish(&mut database)
}

fn read(
    files: &[PathBuf],
    database: &mut Database,
    mut each: impl FnMut(&mut Database, &mut Row) -> io::Result<()>,
) -> io::Result<()> {
    let mut row = Row::default();
    for path in files {
        let mut importer = Importer::new(InputFile::new(path).open().map_err(io::Error::other)?);
        let damaged = |cause| io::Error::other(format!("cannot use {path:?} as .cali: {cause}"));
        while importer.read(database, &mut row).map_err(damaged)? {
            each(database, &mut row)?;
        }
        if let Some(line) = importer.cut_line() {
            let note =
                format!("{path:?} breaks off in line {line}; what it holds until there is used");
            terminal::note_as(NAME, &note);
        }
    }
    Ok(())
}

/// A record for each attribute, or one of all globals.
fn listed(files: Database, lists_attributes: bool) -> Vec<Vec<(String, Value)>> {
    if !lists_attributes {
        return vec![files.globals];
    }
    let described = files.attributes().map(|it| {
        let own = [
            ("cali.attribute.name", it.name.as_str().into()),
            (
                "cali.attribute.type",
                it.value_type.map_or("", Type::name).into(),
            ),
            ("cali.attribute.prop", u64::from(it.properties.0).into()),
        ];
        let about = it
            .about
            .iter()
            .map(|(key, it)| (key.as_str(), it.as_str().into()));
        Vec::from_iter(
            own.into_iter()
                .chain(about)
                .map(|(key, it)| (key.to_owned(), it)),
        )
    });
    described.collect()
}

fn tell_of_unknown_names(query: &Query, database: &Database) {
    for names in query.inputs() {
        if names.iter().all(|name| database.find(name).is_none()) {
            let known = database.attributes().map(|it| &it.name);
            let cure = match nearest(&names[0], known) {
                Some(name) => format!("did you mean {name:?}?"),
                None => "--list-attributes -t shows those that they have".into(),
            };
            terminal::note_as(NAME, &format!("no record has {:?}; {cure}", names[0]));
        }
    }
}

/// Names those of the flags that were given.
pub fn tell_of_unsupported(command: &str, flags: &[(&str, bool)]) {
    let mut unsupported = Unsupported::new("the command line");
    (flags.iter().filter(|it| it.1)).for_each(|it| unsupported.add(it.0, ""));
    if let Some(message) = unsupported.message() {
        terminal::note_as(command, &message);
    }
}
