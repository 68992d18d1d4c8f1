//! `scorep-info`: what stands in for Score-P here, and what becomes of its variables.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use ergscope_report::visible;
use ergscope_unsupported::nearest;

use super::variables::{PREFIX, Use, VARIABLES, assignment, text};
use crate::prefix::Prefix;
use crate::settings::Flags;
use crate::{commands, terminal};

const USAGE: &str = "\
Usage: scorep-info COMMAND

  config-summary                   What is supported, and this machine's compilers and sensors
  config-vars [--full] [--values]  The variables; with what each does here, or as they are set
  open-issues                      What of Score-P is missing
  license
";

const WORDS: [&str; 7] = [
    "config-summary",
    "config-vars",
    "open-issues",
    "license",
    "--full",
    "--values",
    "--help",
];

const SUPPORTED: [(&str, &str); 12] = [
    (
        "Compiler instrumentation",
        "GCC, Clang, Flang, hipcc and nvcc",
    ),
    ("User instrumentation", "C, C++ and Fortran"),
    (
        "MPI support",
        "Open MPI, MPICH and the MPI-5 ABI, found at run time",
    ),
    ("OpenMP support", "OMPT and libgomp"),
    (
        "Pthread support",
        "threads, without regions for their calls",
    ),
    (
        "HIP support",
        "rocprofiler-sdk or HIP's tracer, found at run time",
    ),
    ("CUDA support", "CUPTI, found at run time"),
    ("Kokkos support", "regions and labels"),
    ("Unwinding support", "with sampling by CPU time"),
    (
        "PAPI support",
        "ergscope's own, with rocm, rocm_smi and coretemp",
    ),
    (
        "Metric plug-in support",
        "arocm_smi_plugin and coretemp_plugin are built in",
    ),
    ("Outputs", "OTF2 and Cube 4, with power and energy"),
];

const MISSING: [&str; 9] = [
    "SHMEM",
    "OpenCL",
    "OpenACC",
    "POSIX I/O",
    "Memory tracking",
    "Library wrapping",
    "Substrate plug-in",
    "SIONlib",
    "Topology",
];

const COMPILERS: &str = "gcc g++ gfortran clang clang++ flang hipcc nvcc mpicc mpicxx mpifort";

pub fn main(_: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let words = Vec::from_iter(arguments.iter().map(|it| it.to_str().unwrap_or_default()));
    let is_flag = |word: &&str| matches!(*word, "--full" | "--values");
    commands::print(match &words[..] {
        ["--help" | "-h"] | [_, "--help"] => USAGE.to_owned(),
        ["--version"] => super::version_line(),
        ["config-summary"] => summary()?,
        ["config-vars", flags @ ..] if flags.iter().all(is_flag) => {
            variables(flags.contains(&"--full"), flags.contains(&"--values"))
        }
        ["open-issues"] => format!("Not supported: {}.\n", MISSING.join(", ")),
        ["license"] => format!("ergscope is under {}.\n", env!("CARGO_PKG_LICENSE")),
        _ => {
            let wrong = words.iter().find(|it| !WORDS.contains(it));
            match wrong.and_then(|it| nearest(it, WORDS)) {
                Some(meant) => bail!("no such command or option; did you mean {meant}?"),
                None => bail!(
                    "give one of these\n{}",
                    USAGE.split_once("\n\n").unwrap_or_default().1
                ),
            }
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn summary() -> Result<String> {
    let row = |name: &str, value: String| [format!("  {name}:"), value];
    let mut rows = vec![row(
        "Install prefix",
        Prefix::unpack()?.root().display().to_string(),
    )];
    rows.extend(SUPPORTED.map(|(name, how)| row(name, format!("yes, {how}"))));
    rows.extend(MISSING.map(|name| row(&format!("{name} support"), "no".into())));
    for compiler in COMPILERS.split(' ') {
        let path = super::wrapper::find(&super::wrapper::installed(compiler));
        let path = path.map_or("no such compiler on the PATH".into(), |it| {
            it.display().to_string()
        });
        rows.push(row(&format!("scorep-{compiler}"), path));
    }
    let domains = ergscope_sensors::survey(&Flags::default().resolve()?.sysfs).domains();
    let domains = Vec::from_iter(domains.into_iter().map(|it| it.name)).join(", ");
    let none = || "none; `ergscope doctor` says why".to_owned();
    rows.push(row(
        "Energy sensors",
        Some(domains)
            .filter(|it| !it.is_empty())
            .unwrap_or_else(none),
    ));
    Ok(super::version_line() + &terminal::table(rows))
}

fn variables(is_full: bool, as_set: bool) -> String {
    let describe = |&(name, default, purpose): &(&str, &str, Use)| {
        let purpose = match purpose {
            Use::Followed(what) => what,
            Use::Unneeded => "Accepted, and not needed",
            Use::Missing => "Not supported",
        };
        let set = visible(&assignment(name, &text(name))).into_owned();
        match (as_set, is_full) {
            (true, false) => set + "\n",
            (true, true) => format!("# {purpose}\n{set}\n"),
            (false, _) => {
                format!("{PREFIX}{name}\n  Description: {purpose}\n      Default: {default}\n\n")
            }
        }
    };
    VARIABLES.iter().map(describe).collect()
}
