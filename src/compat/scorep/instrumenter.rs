//! `scorep [OPTIONS] COMPILER ARGS…`, over `ergscope cc`.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use ergscope_unsupported::{Unsupported, nearest};

use crate::cc::{self, Wrapping};
use crate::prefix::Prefix;
use crate::{commands, filter_file, terminal};

pub const LIBRARY: &str = "scorep";

const USAGE: &str = "\
Usage: scorep [OPTIONS] COMPILER ARGS...

Builds a program that ergscope measures whenever it runs, as the SCOREP_* variables say.

  --user, --nouser           Turn the macros of <scorep/SCOREP_User.h> on or off [default: off]
  --compiler, --nocompiler   Make each function a region, or not [default: on]
  --instrument-filter=FILE   Leave the source files that FILE excludes without hooks
  --dry-run                  Print the command, and do not run it
  -v, --verbose              Print the command on stderr, and run it
  --version, --help

MPI, OpenMP, threads, CUDA, HIP and Kokkos are found when the program runs, so --mpp=mpi,
--thread=omp, --cuda and the like are accepted and not needed.
";

/// They ask for what is so anyway.
const ALREADY_SO: &str = "--cuda --hip --kokkos --openmp --mpi --mpp=mpi --thread=omp \
    --thread=omp:ompt --thread=omp:opari2 --thread=pthread --io=none --noio --nomemory --noopencl \
    --noopenacc --nopomp --noopari --opari --nopreprocess --preprocess --disable-preprocessing \
    --nopdt --noonline-access --dynamic --no-as-needed --keep-files";

/// Each with the variable that has its effect.
const CHOSEN_AT_RUN_TIME: [(&str, &str); 7] = [
    ("--nocuda", "SCOREP_CUDA_ENABLE=no"),
    ("--nohip", "SCOREP_HIP_ENABLE=no"),
    ("--nokokkos", "SCOREP_KOKKOS_ENABLE=no"),
    ("--nompi", "SCOREP_MPI_ENABLE_GROUPS=none"),
    ("--mpp=none", "SCOREP_MPI_ENABLE_GROUPS=none"),
    ("--noopenmp", "ERGSCOPE_OPENMP=off"),
    ("--thread=none", "ERGSCOPE_OPENMP=off"),
];

/// Without any value that follows `=`.
const MISSING: &str = "--memory --opencl --openacc --pomp --pdt --online-access --static --libwrap \
    --io --mutex --opari --compiler-plugin-arg";

const FOLLOWED: &str = "--user --nouser --compiler --nocompiler --instrument-filter= --dry-run --verbose --version --help";

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// What the options before the compiler ask for.
pub struct Options {
    pub wrapping: Wrapping,
    pub has_macros: bool,
    pub unsupported: Unsupported,
}

impl Options {
    pub fn new(command: &str) -> Self {
        Self {
            wrapping: Wrapping {
                library: Some(LIBRARY),
                ..Wrapping::default()
            },
            has_macros: false,
            unsupported: Unsupported::new(command),
        }
    }

    pub fn take(&mut self, word: &str) -> Result<()> {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        let variable = CHOSEN_AT_RUN_TIME.iter().find(|it| it.0 == word);
        match flag {
            "--user" | "--nouser" => self.has_macros = flag == "--user",
            "--compiler" | "--nocompiler" => self.wrapping.without_hooks = flag == "--nocompiler",
            "--dry-run" => self.wrapping.dry_run = true,
            "-v" | "--verbose" => self.wrapping.is_verbose = value != "0",
            "--instrument-filter" => {
                ensure!(
                    !value.is_empty(),
                    "give the filter as --instrument-filter=FILE"
                );
                self.wrapping.filter = filter_file::read(Path::new(value))?;
                if self.wrapping.filter.has_region_rules() {
                    let cure = "they apply if the program runs with that SCOREP_FILTERING_FILE";
                    self.unsupported
                        .add("the region rules of --instrument-filter", cure);
                }
            }
            _ if is_among(word, ALREADY_SO) => {}
            _ if variable.is_some() || is_among(flag, MISSING) || word == "--mpp=shmem" => {
                let cure = variable.map(|it| format!("run with {}", it.1));
                self.unsupported.add(word, cure.unwrap_or_default());
            }
            _ => {
                let known = [FOLLOWED, ALREADY_SO, MISSING].map(str::split_whitespace);
                let known = known
                    .into_iter()
                    .flatten()
                    .chain(CHOSEN_AT_RUN_TIME.map(|it| it.0));
                match nearest(word, known) {
                    Some(meant) => bail!("{word:.80} is no option; did you mean {meant}?"),
                    None => {
                        bail!("{word:.80} is no option; the compiler's own come after its name")
                    }
                }
            }
        }
        Ok(())
    }

    /// The flags for the preprocessor, besides the prefix's `include` folder.
    pub fn preprocessing(&self, prefix: &Prefix) -> Vec<String> {
        let folder = format!("-I{}/include/scorep", prefix.root().display());
        let macros = self.has_macros.then(|| "-DSCOREP_USER_ENABLE".to_owned());
        [folder].into_iter().chain(macros).collect()
    }
}

pub fn main(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let is_option = |word: &&OsString| word.as_encoded_bytes().starts_with(b"-");
    let (words, command) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let mut options = Options::new(name);
    for word in words {
        let text = match &*word.to_string_lossy() {
            "-h" | "--help" => USAGE.to_owned(),
            "--version" | "--revision" => super::version_line(),
            option => {
                options.take(option)?;
                continue;
            }
        };
        return commands::print(text).map(|()| ExitCode::SUCCESS);
    }
    ensure!(
        !command.is_empty(),
        "give a compiler, as in `scorep gcc app.c`"
    );
    options
        .unsupported
        .message()
        .inspect(|it| terminal::note(it));
    options.wrapping.compiling = options.preprocessing(&Prefix::unpack()?);
    // SAFETY: there is no other thread. The compiler may be a wrapper that calls one of ours.
    unsafe { std::env::set_var("SCOREP_WRAPPER", "off") };
    cc::wrap(command, &options.wrapping)
}
