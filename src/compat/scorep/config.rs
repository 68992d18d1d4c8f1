//! `scorep-config`: the flags for a build that does without the wrappers, such as a plug-in's.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::instrumenter::{LIBRARY, Options};
use crate::cc::{Family, GCC_HOOKS, always_linking};
use crate::prefix::Prefix;
use crate::{commands, terminal};

const USAGE: &str = "\
Usage: scorep-config QUESTION... [OPTIONS OF scorep]

  --cppflags                      The headers' folders, and what --user defines
  --cflags, --cxxflags, --fflags  Those, and the hooks unless --nocompiler is given
  --ldflags, --libs               The libraries' folder, and the libraries
  --prefix, --version, --help
";

const QUESTIONS: [&str; 9] = [
    "--cppflags",
    "--cflags",
    "--cxxflags",
    "--fflags",
    "--ldflags",
    "--libs",
    "--prefix",
    "--version",
    "--help",
];

pub fn main(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let words = arguments.iter().map(|it| it.to_string_lossy());
    let (questions, others): (Vec<_>, Vec<_>) = words.partition(|it| QUESTIONS.contains(&&**it));
    let mut options = Options::new(name);
    others.iter().try_for_each(|it| options.take(it))?;
    ensure!(
        !questions.is_empty(),
        "give one of {}",
        QUESTIONS.join(", ")
    );
    options
        .unsupported
        .message()
        .inspect(|it| terminal::note(it));
    let prefix = Prefix::unpack()?;
    let root = prefix.root().display();
    let preprocessing = format!(
        "-I{root}/include {}",
        options.preprocessing(&prefix).join(" ")
    );
    let answers = questions.iter().map(|question| match &**question {
        "--help" => USAGE.trim_end().to_owned(),
        "--version" => super::VERSION.to_owned(),
        "--prefix" => root.to_string(),
        "--ldflags" => format!("-L{root}/lib -Wl,-rpath,{}", prefix.rpath()),
        "--libs" => format!(
            "{} -l{LIBRARY} -lergscope",
            always_linking(LIBRARY, Family::Gcc)
        ),
        flags if flags == "--cppflags" || options.wrapping.without_hooks => preprocessing.clone(),
        _ => format!("{preprocessing} -g1 {}", GCC_HOOKS.join(" ")),
    });
    // Plug-ins' CMake files would take the end of a line for part of the last flag.
    let is_prose = questions
        .iter()
        .any(|it| it == "--help" || it == "--version");
    let end = if is_prose || io::stdout().is_terminal() {
        "\n"
    } else {
        ""
    };
    commands::print(Vec::from_iter(answers).join(" ") + end)?;
    Ok(ExitCode::SUCCESS)
}
