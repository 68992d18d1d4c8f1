//! Very many threads, processes and events, in memory that does not grow.

use super::process::Process;
use super::{binary, report, run, sized, visits};
use crate::live::Live;
use crate::support::{RUN, Report, eventually, succeed};
use crate::{MODES, build};

/// What may come and go between two looks, as the allocator and the batches breathe.
const SLACK_KIB: u64 = 3 << 10;
const SLACK_HANDLES: u64 = 30;

/// The most that a pool for ten threads grows to, whenever the collector falls behind.
const POOL_KIB: u64 = 30 << 10;

/// The memory in which a run of any length must be read.
const REPORT_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug)]
struct Usage {
    private_kib: u64,
    shared_kib: u64,
    mappings: u64,
    descriptors: u64,
}

impl Usage {
    fn of(process: &Process) -> Self {
        Self {
            private_kib: process.kibibytes("RssAnon"),
            shared_kib: process.kibibytes("RssShmem"),
            mappings: process.mappings(),
            descriptors: process.descriptors(),
        }
    }

    fn is_within(self, first: Self) -> bool {
        self.private_kib <= first.private_kib + SLACK_KIB
            && self.shared_kib <= POOL_KIB
            && self.mappings <= first.mappings + SLACK_HANDLES
            && self.descriptors <= first.descriptors + SLACK_HANDLES
    }
}

/// Runs a scenario that visits `count` times, and compares each tenth's end with the first's.
fn soak(scenario: &str, count: u64) -> Report {
    let (scratch, program) = build("steady");
    let mut last = None;
    for mode in MODES {
        let mut command = run(&scratch, mode);
        let mut live = Live::start(command.arg(&program).args([scenario, &count.to_string()]));
        let (parent, pid) = (live.pid() as u32, live.line().parse().unwrap());
        let both = [
            Process::child_of(parent, pid),
            Process::collector_of(parent),
        ]
        .map(Option::unwrap);
        // A collector that is still behind has yet to take its usual memory.
        eventually("the first tenth", || {
            (visits(&report(&scratch), "unit") == count / 10).then_some(())
        });
        let first = both.each_ref().map(Usage::of);
        let mut now = first;
        for _ in 1..10 {
            live.let_go_on();
            live.expect(&pid.to_string());
            // The collector may be a few processes behind.
            now = eventually(&format!("the memory to be as it was: {first:?}"), || {
                let now = both.each_ref().map(Usage::of);
                (now[0].is_within(first[0]) && now[1].is_within(first[1])).then_some(now)
            });
        }
        let peak_kib = both[1].kibibytes("VmHWM");
        assert!(live.finish().status.success());
        let mut bounded = scratch.command("prlimit");
        bounded.arg(format!("--data={REPORT_BYTES}")).arg(binary());
        let report = Report::of(bounded.args(["report", RUN, "--json"]));
        println!(
            "{count} {scenario}, {}: private KiB from the first tenth to the last: program {} to \
             {}, collector {} to {}; collector's peak {peak_kib} KiB",
            mode[1],
            first[0].private_kib,
            now[0].private_kib,
            first[1].private_kib,
            now[1].private_kib,
        );
        report.assert_clean();
        assert_eq!(report.visits("unit"), count);
        last = Some(report);
    }
    last.unwrap()
}

#[test]
fn short_threads_leave_nothing_behind() {
    let count = sized(2000, 10_000);
    assert_eq!(soak("threads", count)["run"]["threads"], count);
}

#[test]
fn short_processes_leave_nothing_behind() {
    let count = sized(400, 10_000);
    assert_eq!(soak("processes", count)["run"]["threads"], count);
}

#[test]
fn events_leave_nothing_behind() {
    let events = sized(10_000_000, 1_000_000_000);
    assert_eq!(soak("visits", events / 2)["run"]["events"], events);
}

#[test]
fn threads_that_all_live_at_once_lose_nothing() {
    let ((scratch, program), count) = (build("steady"), sized(1000, 10_000));
    succeed(
        run(&scratch, &[])
            .arg(program)
            .args(["crowd", &count.to_string()]),
    );
    let report = report(&scratch);
    report.assert_clean();
    assert_eq!(report.region("unit")["threads"], count);
}
