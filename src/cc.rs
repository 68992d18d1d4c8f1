//! `ergscope cc`: runs a compiler with the flags that instrument functions.

mod compiler;
mod flang;
mod line;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;
use clap::ValueHint;
use ergscope_collector::filter::SYSTEM_PATHS;

use crate::prefix::{Prefix, fortran};
use crate::terminal;
use compiler::{Compiler, Family};
use line::Line;

/// The arguments of `cc`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Print the command, and do not run it
    #[arg(long)]
    dry_run: bool,
    /// The compiler and its arguments
    #[arg(
        value_name = "COMPILER",
        required = true,
        trailing_var_arg = true,
        value_hint = ValueHint::CommandWithArguments
    )]
    command: Vec<OsString>,
}

/// Becomes the compiler.
pub fn run(Arguments { dry_run, command }: Arguments) -> Result<ExitCode> {
    let (compiler, words) = Compiler::split(&command);
    let line = Line::read(words);
    let mut command = compiler.command();
    // `--version`, `-dumpmachine` and the like.
    if !line.has_inputs {
        return Ok(finish(command.args(words), dry_run));
    }
    let family = match compiler.family(&line) {
        Ok(family) => family?,
        Err(cause) => return Ok(refuse(&command, &cause)),
    };
    let prefix = Prefix::unpack()?;
    let mut searching = Vec::new();
    if line.has_sources {
        searching.push(format!("-I{}/include", prefix.root().display()));
    }
    let mut linking = Vec::new();
    if line.has_fortran || line.links && compiler.is_for_fortran() {
        // Without the module, a program that does not use it still builds.
        if let Ok(Some(folder)) = fortran::module_for(Some(&compiler.name()), &prefix) {
            searching.extend(line.has_fortran.then(|| format!("-I{}", folder.display())));
            linking.extend([
                format!("-L{}", folder.display()),
                format!("-l{}", fortran::LIBRARY),
            ]);
        }
    }
    linking.extend(recorder_flags(family, &prefix));
    if !line.links || !line.can_load_recorder {
        linking.clear();
    }
    if line.links && line.is_static {
        terminal::note("a static program cannot be measured; link it without -static");
    }

    let is_instrumented = line.has_sources && line.generates_code;
    if is_instrumented && family == Family::Flang && line.has_fortran {
        anyhow::ensure!(
            !dry_run,
            "Flang's sources are instrumented in several steps, so there is no one command to \
             print; leave --dry-run out"
        );
        return match flang::compile(&compiler, &line, &searching, &linking)? {
            Ok(status) => Ok(code_of(status)),
            Err(cause) => Ok(refuse(&command, &cause)),
        };
    }
    // Ours come first, so that the user's `-g0` or `-fno-instrument-functions` wins.
    if is_instrumented {
        command.args(instrumenting(family, &line));
    }
    command.args(words).args(searching).args(linking);
    Ok(finish(&mut command, dry_run))
}

/// The flags that instrument host code, and give it the line tables that file rules need.
fn instrumenting(family: Family, line: &Line) -> Vec<String> {
    let mut flags = Vec::from_iter((!line.has_debug_flag).then(|| "-g1".to_owned()));
    if let Family::Gcc | Family::Nvcc { with_clang: false } = family {
        flags.push("-finstrument-functions".into());
        let folders = SYSTEM_PATHS.iter().copied();
        let folders = folders.chain(line.system_folders.iter().map(String::as_str));
        // nvcc would split a list at its commas.
        flags.extend(folders.map(|it| format!("-finstrument-functions-exclude-file-list={it}")));
    } else if family != Family::Flang {
        flags.push("-finstrument-functions-after-inlining".into());
    }
    let for_host = |flag: String| match family {
        Family::Nvcc { .. } => vec![format!("-Xcompiler={flag}")],
        Family::Hip => vec!["-Xarch_host".into(), flag],
        Family::Clang if line.offloads => vec!["-Xarch_host".into(), flag],
        _ => vec![flag],
    };
    flags.into_iter().flat_map(for_host).collect()
}

/// The C library has empty hooks of its own, but annotations need the recorder.
fn recorder_flags(family: Family, prefix: &Prefix) -> [String; 3] {
    let rpath = match family {
        Family::Nvcc { .. } => format!("-Xlinker=-rpath={}", prefix.rpath()),
        _ => format!("-Wl,-rpath,{}", prefix.rpath()),
    };
    let folder = format!("-L{}/lib", prefix.root().display());
    [folder, rpath, "-lergscope".to_owned()]
}

fn finish(command: &mut Command, dry_run: bool) -> ExitCode {
    if !dry_run {
        let cause = command.exec();
        return refuse(command, &cause);
    }
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.map(|word| quoted(&word.to_string_lossy())).collect();
    let printed = crate::commands::print(words.join(" ") + "\n");
    printed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn quoted(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "+,-./:=@_".contains(it);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Ends as a shell would.
fn refuse(command: &Command, cause: &std::io::Error) -> ExitCode {
    terminal::note(&format!(
        "cannot run {}: {cause}; give a compiler first, as in `ergscope cc gcc app.c`",
        command.get_program().display()
    ));
    ExitCode::from(126 + u8::from(cause.kind() == ErrorKind::NotFound))
}

fn code_of(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}
