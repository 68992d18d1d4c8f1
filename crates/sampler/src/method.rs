//! Chooses between perf events and timers, and says why.

use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use crate::perf::Perf;

/// From this release on, the kernel looks at CPU timers only on the way back to the program.
/// Before it, their signal can arrive in a system call that is about to sleep, which then fails.
const HARMLESS_TIMERS_SINCE: (u32, u32) = match cfg!(target_arch = "x86_64") {
    true => (5, 10),
    false => (5, 16),
};

/// What the user asked for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// About how many samples are taken in a second of CPU time.
    pub hz: u32,
    /// With what.
    pub choice: Choice,
}

impl Plan {
    /// The greatest `hz`.
    pub const MAX_HZ: u32 = 10_000;

    /// A little under the round figure, so as not to fall in step with a program's own rhythm.
    pub(crate) fn period_ns(self) -> u64 {
        961_803_399 / u64::from(self.hz.max(1))
    }
}

/// The method that the user asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Choice {
    /// Perf events where they are allowed; timers elsewhere and in Python, if they are harmless.
    Auto,
    /// Perf events alone.
    Perf,
    /// Timers alone, on any kernel.
    Timer,
}

/// The method in use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Method {
    /// Perf events, which may see time in the `kernel` too. With `python`, such processes use timers.
    Perf { kernel: bool, python: bool },
    /// Timers, because perf events were refused for this reason or not asked for.
    Timers { refusal: Option<String> },
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Perf { kernel, python } => {
                let time = if *kernel { "" } else { " on user time only" };
                let python = if *python { "; timers in Python" } else { "" };
                write!(out, "perf events{time}{python}")
            }
            Self::Timers { refusal: None } => write!(out, "CPU timers"),
            Self::Timers {
                refusal: Some(refusal),
            } => write!(out, "CPU timers, because {refusal}"),
        }
    }
}

/// Why nothing can be sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// The cause.
    pub reason: String,
    /// What the user can do.
    pub cure: String,
}

/// The method that a run would use.
pub fn probe(plan: Plan) -> Result<Method, Obstacle> {
    let open = || Perf::open(std::process::id(), plan.period_ns());
    choose(plan.choice, open).map(|(method, _)| method)
}

pub fn choose(
    choice: Choice,
    open: impl FnOnce() -> io::Result<Perf>,
) -> Result<(Method, Option<Perf>), Obstacle> {
    let system = rustix::system::uname();
    choose_on(&system.release().to_string_lossy(), choice, open)
}

fn choose_on(
    release: &str,
    choice: Choice,
    open: impl FnOnce() -> io::Result<Perf>,
) -> Result<(Method, Option<Perf>), Obstacle> {
    if choice == Choice::Timer {
        return Ok((Method::Timers { refusal: None }, None));
    }
    let with_timers = choice == Choice::Auto && timers_are_harmless(release);
    let (reason, cure) = match open() {
        Ok(perf) => {
            let (kernel, python) = (perf.sees_kernel, with_timers);
            return Ok((Method::Perf { kernel, python }, Some(perf)));
        }
        Err(cause) => explain(&cause),
    };
    let refusal = Some(reason.clone());
    match choice {
        _ if with_timers => Ok((Method::Timers { refusal }, None)),
        Choice::Perf => Err(Obstacle {
            reason,
            cure: format!("{cure}, or leave out --sampler"),
        }),
        _ => Err(Obstacle {
            reason: format!(
                "{reason}, and on Linux {release} a timer can make a call fail with EINTR"
            ),
            cure: format!("{cure}, or accept that with --sampler timer"),
        }),
    }
}

fn timers_are_harmless(release: &str) -> bool {
    let mut numbers = release
        .split(|it: char| !it.is_ascii_digit())
        .map(str::parse);
    matches!((numbers.next(), numbers.next()),
        (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= HARMLESS_TIMERS_SINCE)
}

fn explain(cause: &io::Error) -> (String, &'static str) {
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    match paranoia.ok().and_then(|it| it.trim().parse::<i32>().ok()) {
        _ if cause.kind() == io::ErrorKind::OutOfMemory => (
            "too little memory may be locked for perf events".to_owned(),
            "raise `ulimit -l`",
        ),
        Some(level @ 3..) => (
            format!("kernel.perf_event_paranoid is {level}"),
            "have root set kernel.perf_event_paranoid to 2",
        ),
        _ => (
            format!("perf events are not available: {cause}"),
            "in a container, allow perf_event_open",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_perf(release: &str, choice: Choice) -> Result<Method, Obstacle> {
        let refuse = || Err(io::ErrorKind::PermissionDenied.into());
        choose_on(release, choice, refuse).map(|(method, _)| method)
    }

    #[test]
    fn timers_stand_in_unasked_only_where_they_cannot_interrupt_a_call() {
        for release in ["5.16.0", "6.1.0-18-amd64", "10.0"] {
            let method = without_perf(release, Choice::Auto);
            assert!(matches!(method, Ok(Method::Timers { refusal: Some(_) })));
            assert!(without_perf(release, Choice::Perf).is_err());
        }
        for release in ["4.18.0-553.el8_10.x86_64", "5.3.18", "5.9", ""] {
            let obstacle = without_perf(release, Choice::Auto).unwrap_err();
            assert!(obstacle.reason.contains("EINTR") && obstacle.cure.contains("--sampler timer"));
            assert!(without_perf(release, Choice::Timer).is_ok());
        }
    }
}
