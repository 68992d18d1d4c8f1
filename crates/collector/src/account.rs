//! Carries the counts in a pool's header into the run: losses, costs and the limits reached.

use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::{Clock, Fact, Warning, code};
use ergscope_wire::pool::{CALIBRATION_EVENTS, Pool, limit};
use ergscope_wire::record::{MAX_DEPTH, MAX_TEXT_BYTES};

use crate::output::Output;

/// No count grows so much between two looks: as nanoseconds it is 13 days.
const MAX_GROWTH: u64 = 1 << 50;

/// What the run already says of a process.
#[derive(Default)]
pub struct Account {
    told: Counts,
    /// Records read whose cost is not yet in the run.
    pub records: u64,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    dropped: u64,
    waited_ns: u64,
    lost_children: u32,
    limits: u32,
}

impl Counts {
    fn of(pool: &Pool) -> Self {
        let header = pool.header();
        Self {
            dropped: header.dropped.load(Relaxed),
            waited_ns: header.waited_ns.load(Relaxed),
            lost_children: header.lost_children.load(Relaxed),
            limits: header.limits.load(Relaxed),
        }
    }

    /// `None` if no recorder gets here from there.
    fn since(self, earlier: Self) -> Option<Self> {
        let growth = |now: u64, then| now.checked_sub(then).filter(|&more| more < MAX_GROWTH);
        (self.limits & !limit::ALL == 0).then_some(Self {
            dropped: growth(self.dropped, earlier.dropped)?,
            waited_ns: growth(self.waited_ns, earlier.waited_ns)?,
            lost_children: self.lost_children.checked_sub(earlier.lost_children)?,
            limits: self.limits & !earlier.limits,
        })
    }
}

impl Account {
    /// Tells what is new of the process with this id and name. `None` if its header is overwritten.
    pub fn tell(
        &mut self,
        (process, name): (u32, &str),
        pool: &Pool,
        clock: &Clock,
        output: &Output,
    ) -> Option<()> {
        let now = Counts::of(pool);
        let new = now.since(self.told)?;
        let calibration_ticks =
            u32::try_from(pool.header().calibration_ticks.load(Relaxed)).ok()?;
        self.told = now;
        if new.dropped > 0 {
            output.fact(Fact::Dropped {
                process,
                tid: None,
                events: new.dropped,
            });
        }
        let record_ticks = f64::from(calibration_ticks) / CALIBRATION_EVENTS as f64;
        let records = std::mem::take(&mut self.records) as f64;
        let recording_ns = (records * record_ticks * clock.ns_per_tick(u64::MAX)) as u64;
        if recording_ns > 0 || new.waited_ns > 0 {
            output.fact(Fact::Overhead {
                recording_ns,
                waiting_ns: new.waited_ns,
            });
        }
        let warn = |code, message| {
            output.fact(Fact::Warning(Warning::new(
                code,
                format!("{name} {message}"),
            )));
        };
        if new.lost_children > 0 {
            let message = "forked processes that could not reach the collector and were not \
                           measured; raise `ulimit -n` if it is low";
            warn(code::NOT_MEASURED, message.to_owned());
        }
        if new.limits != 0 {
            let reached = (limits(pool).into_iter()).filter(|(bit, _)| new.limits & bit != 0);
            reached.for_each(|(_, message)| warn(code::LIMIT_REACHED, message));
        }
        Some(())
    }
}

/// What each bit says of a process.
fn limits(pool: &Pool) -> [(u32, String); 4] {
    let layout = pool.layout();
    let names = format!(
        "used over {} names or {} KiB of them, and later ones are merged as \
         \"(too many names)\"; keep step numbers and the like out of names",
        layout.names(),
        layout.text_words() / 128,
    );
    let depth = format!(
        "had over {MAX_DEPTH} regions open on a thread, and deeper ones were not recorded; \
         look for a begin without its end",
    );
    let pauses = format!(
        "paused over {} times, and was measured without a break after that; pause less often",
        layout.switches() / 2,
    );
    let text = format!("used a name or value of over {MAX_TEXT_BYTES} bytes, which was cut there");
    [
        (limit::NAMES, names),
        (limit::DEPTH, depth),
        (limit::PAUSES, pauses),
        (limit::TEXT, text),
    ]
}
