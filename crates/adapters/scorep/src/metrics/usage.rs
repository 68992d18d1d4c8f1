//! `SCOREP_METRIC_RUSAGE`: the fields of `getrusage` that Linux fills.

use ergscope_adapter_freestanding::{Recorder, variable};
use ergscope_wire::adapter::Observed;
use ergscope_wire::scorep::USAGE_FIELDS;

use super::{Total, define, level, words};

type Field = (&'static [u8], fn(&libc::rusage) -> f64);

/// The unit and the value of each of [`USAGE_FIELDS`]. Only the first is no running total.
const FIELDS: [Field; USAGE_FIELDS.len()] = [
    (b"Bytes", |it| it.ru_maxrss as f64 * 1024.0),
    (b"s", |it| seconds(it.ru_utime)),
    (b"s", |it| seconds(it.ru_stime)),
    (b"#", |it| it.ru_minflt as f64),
    (b"#", |it| it.ru_majflt as f64),
    (b"#", |it| it.ru_inblock as f64),
    (b"#", |it| it.ru_oublock as f64),
    (b"#", |it| it.ru_nvcsw as f64),
    (b"#", |it| it.ru_nivcsw as f64),
];

fn seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}

/// By field: its metric, and whose use it is.
pub struct Usage([Option<(u32, libc::c_int)>; FIELDS.len()]);

#[derive(Default)]
pub struct Totals([Total; FIELDS.len()]);

impl Usage {
    /// The plan has named the words that are no field.
    pub fn load(recorder: Recorder) -> Self {
        let mut metrics = [None; FIELDS.len()];
        for (list, who) in [
            (c"SCOREP_METRIC_RUSAGE_PER_PROCESS", libc::RUSAGE_SELF),
            (c"SCOREP_METRIC_RUSAGE", libc::RUSAGE_THREAD),
        ] {
            for word in words(variable(list), c"SCOREP_METRIC_RUSAGE_SEP") {
                let names = USAGE_FIELDS.map(str::as_bytes);
                let fields = metrics.iter_mut().zip(names).zip(FIELDS);
                for (index, ((metric, name), (unit, _))) in fields.enumerate() {
                    if word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(b"all") {
                        let traits: &[u8] = if index == 0 { b"" } else { b"total " };
                        *metric = Some((define(recorder, name, traits, unit), who));
                    }
                }
            }
        }
        Self(metrics)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub fn read(&self, totals: &mut Totals, is_main: bool, give: &mut impl FnMut(Observed)) {
        for who in [libc::RUSAGE_THREAD, libc::RUSAGE_SELF] {
            let is_wanted = self.0.iter().flatten().any(|it| it.1 == who);
            // SAFETY: zeros are a valid `rusage`.
            let mut usage = unsafe { core::mem::zeroed() };
            // SAFETY: the kernel fills a live `rusage`.
            let mut read = || unsafe { libc::getrusage(who, &mut usage) } == 0;
            if !(is_wanted && (is_main || who == libc::RUSAGE_THREAD) && read()) {
                continue;
            }
            let fields = self.0.iter().zip(FIELDS).zip(&mut totals.0);
            for (index, ((metric, (_, get)), total)) in fields.enumerate() {
                match metric.filter(|it| it.1 == who) {
                    Some((name, _)) if index == 0 => give(level(name, get(&usage))),
                    Some((name, _)) => give(total.observe(name, get(&usage))),
                    None => {}
                }
            }
        }
    }
}
