//! Programs that write over their pools.

use std::ptr::{self, NonNull};

use ergscope_wire::pool::{Header, Layout, Pool, Size};

use super::process::Process;
use super::{first_seed, report, run, sized, visits};
use crate::live::Live;
use crate::support::{RUN, eventually, number, text};
use crate::{MODES, build};

/// A pool that nobody uses, for where its parts lie.
struct Chart(Pool);

impl Chart {
    fn new() -> Self {
        let layout = Layout::new(0).unwrap();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks the address, and the mapping is never removed.
        unsafe {
            let base = libc::mmap(ptr::null_mut(), layout.bytes(), access, flags, -1, 0);
            assert_ne!(base, libc::MAP_FAILED);
            Self(Pool::new(NonNull::new(base.cast()).unwrap(), layout))
        }
    }

    fn offset<T: ?Sized>(&self, part: &T) -> usize {
        ptr::from_ref(part).addr() - self.0.base().addr().get()
    }

    /// As `scribbles.c` takes them. Most are the stretches that a short program uses.
    fn parts(&self) -> Vec<String> {
        let (pool, names) = (&self.0, self.0.names());
        let one = |offset: usize, bytes: usize| format!("{offset},{bytes},1,0");
        let mut parts = vec![
            one(0, size_of::<Header>()),
            one(0, pool.layout().blocks_at(Size::Small) / 64),
            one(self.offset(pool.verdicts()), 16),
            one(self.offset(names.offsets), 64),
            one(self.offset(names.text), 256),
            one(self.offset(pool.switches()), 64),
            one(self.offset(pool.thread_switches()), 64),
        ];
        for size in Size::ALL {
            let (block, stride) = (pool.block(size, 0).unwrap(), size.bytes());
            parts.push(one(self.offset(pool.states(size)), 4));
            parts.push(format!("{},64,2,{stride}", self.offset(block.header)));
            parts.push(format!(
                "{},{},2,{stride}",
                self.offset(block.words),
                stride / 4
            ));
        }
        parts
    }
}

#[test]
fn processes_that_write_over_their_pools_take_nothing_else_down() {
    let (scratch, program) = build("scribbles");
    let (parts, children) = (Chart::new().parts(), sized(130, 1300));
    for (seed, mode) in (first_seed()..).zip(MODES.repeat(sized(1, 2))) {
        let mut command = run(&scratch, mode);
        let numbers = [seed, children].map(|number| number.to_string());
        let mut live = Live::start(
            command
                .arg(&program)
                .arg("scribbles")
                .args(numbers)
                .args(&parts),
        );
        let collector = eventually("the collector", || Process::collector_of(live.pid() as u32));
        live.expect("finished");
        let peak = collector.kibibytes("VmHWM");
        let output = live.finish();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{}",
            text(&output.stderr)
        );

        let files = std::fs::read_dir(scratch.path(RUN)).unwrap().flatten();
        let bytes: u64 = files.map(|file| file.metadata().unwrap().len()).sum();
        let report = report(&scratch);
        println!(
            "seed {seed}: {children} scribblers, collector's peak {peak} KiB, run {bytes} bytes"
        );
        assert!(peak < 100 << 10 && bytes < children * 100_000);
        assert_eq!(report["run"]["complete"], true);
        assert_eq!(visits(&report, "sound"), children * 100);
        report.assert_warns("damaged_input", &["wrote over"]);
        // At most 24 run at once.
        let possible_s = 24.0 * (number(&report["run"]["wall_s"]) + 2.0);
        for region in report["regions"].as_array().unwrap() {
            let seconds = region["exclusive_s"].as_f64().unwrap_or(0.0);
            assert!(seconds < possible_s, "{region}");
        }
    }
}

#[test]
fn a_value_that_no_recorder_leaves_ends_the_recording_with_a_warning() {
    let (scratch, program) = build("scribbles");
    let chart = Chart::new();
    let (pool, block) = (&chart.0, chart.0.block(Size::Small, 0).unwrap());
    let (header, high) = (block.header, 4);
    let cases = [
        ("born", chart.offset(&pool.header().born), 1 << 20),
        ("names", chart.offset(pool.names().count), 1000),
        (
            "waited",
            chart.offset(&pool.header().waited_ns) + high,
            1 << 30,
        ),
        ("state", chart.offset(block.state), 9),
        ("lane", chart.offset(&header.lane), 5),
        ("sequence", chart.offset(&header.sequence), 5),
        ("start", chart.offset(&header.start_ticks) + high, 0),
        ("end", chart.offset(&header.end_ticks) + high, 1 << 30),
        ("dropped", chart.offset(&header.dropped) + high, 1 << 30),
        ("pause", chart.offset(pool.switches()) + high, 1 << 30),
    ];
    for (case, offset, value) in cases {
        println!("{case}");
        let numbers = [offset, value].map(|number| number.to_string());
        let mut live = Live::start(run(&scratch, &[]).arg(&program).arg("stores").args(numbers));
        live.expect("ready");
        eventually("the first visits", || {
            (visits(&report(&scratch), "before") == 10).then_some(())
        });
        live.let_go_on();
        live.expect("stored");
        // Recording on would mend some of these before they are seen.
        if ["state", "born", "names"].contains(&case) {
            eventually(case, || {
                report(&scratch).warnings("damaged_input").pop().map(drop)
            });
        }
        assert!(live.finish().status.success(), "{case}");
        let report = report(&scratch);
        assert_eq!(report.warnings("damaged_input").len(), 1, "{case}");
        assert!(visits(&report, "before") >= 10, "{case}");
        assert!(number(&report["trust"]["overhead_s"]) < 1000.0, "{case}");
    }
}
