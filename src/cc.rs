//! `ergscope cc`: runs a compiler with the flags that instrument functions.

mod compiler;
mod flang;
mod line;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;
use clap::ValueHint;
use ergscope_collector::filter::{Filter, SYSTEM_PATHS};

use crate::prefix::{Prefix, fortran};
use crate::terminal;
use compiler::Compiler;
pub use compiler::Family;
use line::{Line, Role};

/// The loader can call an `ifunc` resolver, and so its hooks, before it has set up the PLT.
pub const GCC_HOOKS: [&str; 2] = ["-finstrument-functions", "-fno-plt"];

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

/// What a stand-in for another tool's compiler wrapper changes.
#[derive(Default)]
pub struct Wrapping {
    pub dry_run: bool,
    /// Whether the command is printed before it runs.
    pub is_verbose: bool,
    pub without_hooks: bool,
    /// A command whose sources these file rules all exclude gets no hooks.
    pub filter: Filter,
    /// For a command with sources.
    pub compiling: Vec<String>,
    /// One of the prefix, which the program loads even if it calls nothing in it.
    pub library: Option<&'static str>,
}

/// Becomes the compiler.
pub fn run(Arguments { dry_run, command }: Arguments) -> Result<ExitCode> {
    let wrapping = Wrapping {
        dry_run,
        ..Wrapping::default()
    };
    wrap(&command, &wrapping)
}

/// Becomes the compiler that `command` starts with.
pub fn wrap(command: &[OsString], wrapping: &Wrapping) -> Result<ExitCode> {
    let (compiler, words) = Compiler::split(command);
    let line = Line::read(words);
    let mut command = compiler.command();
    // `--version`, `-dumpmachine` and the like.
    if !line.has_inputs {
        return Ok(finish(command.args(words), wrapping));
    }
    let family = match compiler.family(&line) {
        Ok(Err(_)) if wrapping.without_hooks => Family::Gcc,
        Ok(family) => family?,
        Err(cause) => return Ok(refuse(&command, &cause)),
    };
    let prefix = Prefix::unpack()?;
    let mut searching = Vec::new();
    if line.has_sources {
        searching.push(format!("-I{}/include", prefix.root().display()));
        searching.extend_from_slice(&wrapping.compiling);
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
    linking.extend(wrapping.library.map(|it| always_linking(it, family)));
    linking.extend(recorder_flags(family, &prefix));
    if !line.links || !line.can_load_recorder {
        linking.clear();
    }
    if line.links && line.is_static {
        terminal::note("a static program cannot be measured; link it without -static");
    }

    let is_instrumented = line.has_sources && line.generates_code && wrapping.wants_hooks(&line);
    if is_instrumented && family == Family::Flang && line.has_fortran {
        anyhow::ensure!(
            !wrapping.dry_run,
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
    // Clang calls its hooks through the PLT even with `-fno-plt`.
    if !linking.is_empty() && !wrapping.without_hooks {
        command.args(match family {
            Family::Clang | Family::Hip => Some("-Wl,-z,now"),
            Family::Nvcc { with_clang: true } => Some("-Xlinker=-z,now"),
            _ => None,
        });
    }
    command.args(words).args(searching).args(linking);
    Ok(finish(&mut command, wrapping))
}

impl Wrapping {
    fn wants_hooks(&self, line: &Line) -> bool {
        let words = line.words.iter();
        let mut sources = words.filter(|it| matches!(it.1, Role::C | Role::Header | Role::Fortran));
        let is_excluded =
            |path: std::path::PathBuf| self.filter.excludes_file(&path.to_string_lossy());
        !self.without_hooks && !sources.all(|it| std::path::absolute(&it.0).is_ok_and(is_excluded))
    }
}

/// The flag that links a library of the prefix even under `--as-needed`.
pub fn always_linking(library: &str, family: Family) -> String {
    let to_linker = match family {
        Family::Nvcc { .. } => "-Xlinker=",
        _ => "-Wl,",
    };
    format!("{to_linker}--push-state,--no-as-needed,-l{library},--pop-state")
}

/// The flags that instrument host code, and give it the line tables that file rules need.
fn instrumenting(family: Family, line: &Line) -> Vec<String> {
    let mut flags = Vec::from_iter((!line.has_debug_flag).then(|| "-g1".to_owned()));
    if let Family::Gcc | Family::Nvcc { with_clang: false } = family {
        flags.extend(GCC_HOOKS.map(String::from));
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

fn finish(command: &mut Command, wrapping: &Wrapping) -> ExitCode {
    if wrapping.dry_run || wrapping.is_verbose {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let words: Vec<_> = words
            .map(|word| terminal::quoted(&word.to_string_lossy()))
            .collect();
        let line = words.join(" ") + "\n";
        if wrapping.dry_run {
            return crate::commands::print(line).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        }
        // Stdout may be the compiler's output.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
    let cause = command.exec();
    refuse(command, &cause)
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
