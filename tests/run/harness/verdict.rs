//! Holds the outcome of a trial against what `docs/limits.md` promises.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use super::trial::{Fault, Outcome, Plan, Progress, STEPS};
use crate::support::{Report, Scratch, text};

/// The most that is lost when the recording breaks off.
const BOUND: Duration = Duration::from_secs(1);

/// What a fault cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// It came before the program's start.
    NotStarted,
    Nothing,
    /// The run breaks off this long before the fault.
    Tail(Duration),
    /// Events or processes are missing, and the report counts or names them.
    Told,
}

/// Panics if a promise was broken. `result` is what the program prints by itself.
pub fn judge(plan: &Plan, outcome: &Outcome, result: &str, scratch: &Scratch) -> Cost {
    let Outcome { status, stderr, .. } = outcome;
    assert!(!stderr.contains("panicked"), "{stderr}");
    let may_kill_run = matches!(plan.fault, Fault::KillJob | Fault::KillRun);
    let may_kill_program = matches!(
        plan.fault,
        Fault::KillProgram | Fault::KillBoth | Fault::KillJob
    );
    let was_killed = status.signal() == Some(libc::SIGKILL) && (may_kill_run || may_kill_program);
    if outcome.last.pid == 0 {
        let was_refused = status.code() == Some(125) && stderr.starts_with("ergscope: ");
        assert!(was_killed || was_refused, "{status}: {stderr}");
        let report = super::report_command(scratch).output().unwrap();
        let complaint = text(&report.stderr);
        assert!(
            report.status.success() || complaint.starts_with("ergscope: "),
            "{complaint}"
        );
        return Cost::NotStarted;
    }
    assert!(status.success() || was_killed, "{status}: {stderr}");
    if !(was_killed && may_kill_program) {
        assert_eq!(outcome.stdout, result);
    }

    let report = super::report(scratch);
    let case = Case {
        visits: Progress::REGIONS.map(|name| super::visits(&report, name)),
        report: &report,
        outcome,
    };
    case.assert_nothing_is_made_up();
    let is_complete = report["run"]["complete"] == true;
    assert_eq!(report.warnings("incomplete").is_empty(), is_complete);
    match plan.fault {
        Fault::KillProgram if was_killed => case.program_was_killed(),
        Fault::KillCollector | Fault::KillBoth | Fault::KillJob if !is_complete => {
            case.breaks_off()
        }
        Fault::KillRun if case.by(outcome.struck).pid == 0 && !is_complete => case.breaks_off(),
        Fault::KillRun => case.has_every_visit(),
        Fault::StopCollector if case.dropped() > 0 => case.collector_was_stopped(),
        Fault::FillDisk if !is_complete => case.disk_was_full(),
        Fault::LimitCollector | Fault::LimitProgram | Fault::LimitAll
            if !report.warnings("not_measured").is_empty() =>
        {
            case.processes_are_missing()
        }
        _ => {
            report.assert_clean();
            case.has_every_visit()
        }
    }
}

struct Case<'a> {
    report: &'a Report,
    outcome: &'a Outcome,
    visits: [u64; 3],
}

impl Case<'_> {
    fn by(&self, time: Instant) -> Progress {
        let earlier = self.outcome.history.iter().rfind(|(then, _)| *then <= time);
        earlier.map_or(Progress::default(), |(_, progress)| *progress)
    }

    fn holds(&self, counts: [u64; 3]) -> bool {
        self.visits
            .iter()
            .zip(counts)
            .all(|(&visits, count)| visits >= count)
    }

    fn dropped(&self) -> u64 {
        self.report["trust"]["dropped_events"].as_u64().unwrap()
    }

    /// How many more events the report holds or counts as lost than the program made.
    fn surplus(&self) -> i64 {
        let made = 2 * (self.outcome.last.done.iter().sum::<u64>() + STEPS);
        (self.report["run"]["events"].as_u64().unwrap() + self.dropped()) as i64 - made as i64
    }

    fn assert_nothing_is_made_up(&self) {
        let (visits, begun) = (self.visits, self.outcome.last.begun);
        assert!(
            visits.iter().zip(begun).all(|(&it, begun)| it <= begun),
            "{visits:?} of {begun:?}"
        );
        for code in ["damaged_input", "region_mismatch"] {
            assert_eq!(self.report.warnings(code), [""; 0]);
        }
        let allowed = ["child", "step", "step/main", "thread"];
        let mut paths = self.report.paths().into_iter();
        assert_eq!(paths.find(|path| !allowed.contains(&&**path)), None);
    }

    fn has_every_visit(&self) -> Cost {
        assert_eq!((self.visits, self.dropped()), (self.outcome.last.done, 0));
        Cost::Nothing
    }

    fn program_was_killed(&self) -> Cost {
        // A child that outlives it is measured until then.
        let mut done = self.outcome.last.done;
        done[2] = self.by(self.outcome.struck).done[2];
        assert!(self.holds(done), "{:?} of {done:?}", self.visits);
        assert_eq!(self.dropped(), 0);
        assert_eq!(self.report["run"]["signal"], libc::SIGKILL);
        Cost::Nothing
    }

    fn breaks_off(&self) -> Cost {
        let mut history = self.outcome.history.iter();
        let Some((missed, _)) = history.find(|(_, progress)| !self.holds(progress.done)) else {
            return Cost::Nothing;
        };
        let lost = self.outcome.struck.saturating_duration_since(*missed);
        assert!(lost <= BOUND, "the last {lost:?} are lost");
        Cost::Tail(lost)
    }

    fn collector_was_stopped(&self) -> Cost {
        assert!(self.outcome.lasted > BOUND / 2, "a short stop lost events");
        assert!(self.holds(self.by(self.outcome.struck).done));
        // Each of the two threads restates at most two open regions.
        assert!(
            (0..=4).contains(&self.surplus()),
            "{} events too many",
            self.surplus()
        );
        self.report.assert_warns("events_dropped", &[]);
        assert_eq!(self.report["run"]["complete"], true);
        Cost::Told
    }

    fn disk_was_full(&self) -> Cost {
        self.report.assert_warns("incomplete", &["No space left"]);
        assert!(self.outcome.stderr.contains("No space left"));
        assert_eq!(self.surplus(), 0);
        self.breaks_off()
    }

    /// Only whole processes: the first, or children of ten visits each.
    fn processes_are_missing(&self) -> Cost {
        let ([main, thread, children], done) = (self.visits, self.outcome.last.done);
        assert!([[0, 0], [done[0], done[1]]].contains(&[main, thread]) && children % 10 == 0);
        self.report.assert_warns("not_measured", &["ulimit"]);
        Cost::Told
    }
}
