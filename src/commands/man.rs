//! `ergscope man`: man pages, made from the definitions of the arguments.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use clap::{Command, ValueHint};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

/// The arguments of `man`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Where the pages go, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

/// The sections of the main page that no argument defines, as terms with their meanings.
const GLOSSARIES: &[(&str, &[(&str, &str)])] = &[
    (
        "EXIT STATUS",
        &[
            ("0", "Success. But run ends as its program did."),
            ("1", "A limit of diff was passed, or a self-test failed."),
            ("2", "Bad usage or input."),
            ("125", "run itself failed, or was given a bad option."),
            ("126, 127", "The program could not be started, or found."),
        ],
    ),
    (
        "ENVIRONMENT",
        &[
            (
                "ERGSCOPE_HOME",
                "Where the libraries and headers are unpacked; by default ~/.cache/ergscope. \
                 On a cluster, choose a place that every node sees.",
            ),
            (
                "ERGSCOPE_*",
                "One for each option of run; `ergscope config --vars` lists them.",
            ),
        ],
    ),
    (
        "FILES",
        &[(
            "./ergscope.toml, ~/.config/ergscope/ergscope.toml",
            "Defaults for the options of run. The first that exists is read.",
        )],
    ),
];

/// Writes `ergscope.1`, and a page for each subcommand.
pub fn run(Arguments { folder }: Arguments, command: Command) -> Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut pages = command.get_subcommands().chain([&command]);
    fs::create_dir_all(&folder)
        .and_then(|()| pages.try_for_each(|page| write(page, &folder)))
        .with_context(|| {
            let folder = folder.display();
            format!("cannot write the pages into {folder}; name a folder that you may write to")
        })
}

fn write(command: &Command, folder: &Path) -> io::Result<()> {
    let man = Man::new(command.clone())
        .date(env!("CARGO_PKG_VERSION"))
        .source("ergscope")
        .manual("General Commands Manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;

    let mut rest = Roff::new();
    if let Some(notes) = command.get_after_help() {
        rest.control("SH", ["NOTES"])
            .text([roman(notes.to_string())]);
    }
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
        for &(heading, entries) in GLOSSARIES {
            rest.control("SH", [heading]);
            for &(term, meaning) in entries {
                rest.control("TP", []).text([bold(term)]);
                rest.text([roman(meaning)]);
            }
        }
    } else {
        rest.control("SH", ["SEE ALSO"])
            .text([bold("ergscope"), roman("(1)")]);
    }
    rest.to_writer(&mut page)?;
    fs::write(folder.join(man.get_filename()), page)
}
