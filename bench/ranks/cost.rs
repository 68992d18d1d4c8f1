//! What a command costs, and a table of that against targets.

use std::mem::MaybeUninit;
use std::process::{Command, Stdio};
use std::time::Instant;

const TRIES: usize = 3;

pub struct Cost {
    pub seconds: f64,
    /// Of all its threads, in the program and in the kernel.
    pub cpu_s: f64,
    pub megabytes: f64,
}

impl Cost {
    /// The quickest of a few tries.
    pub fn least(command: &mut Command) -> Self {
        let tries = (0..TRIES).map(|_| Self::of(command));
        tries
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
            .unwrap()
    }

    #[allow(clippy::zombie_processes, reason = "wait4 reaps it")]
    fn of(command: &mut Command) -> Self {
        let start = Instant::now();
        let child = command.stdout(Stdio::null()).spawn().unwrap();
        let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::zeroed());
        // SAFETY: both pointers are to live values of the right types, and all zeros are a `rusage`.
        let usage = unsafe {
            libc::wait4(child.id() as i32, &mut status, 0, usage.as_mut_ptr());
            usage.assume_init()
        };
        assert_eq!(status, 0, "{command:?}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            seconds: start.elapsed().as_secs_f64(),
            cpu_s: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
        }
    }
}

#[derive(Default)]
pub struct Table {
    pub missed: usize,
}

impl Table {
    pub fn row(&mut self, what: &str, value: f64, unit: &str, most: Option<f64>) {
        let is_missed = most.is_some_and(|most| value > most);
        self.missed += usize::from(is_missed);
        let target = most.map_or(String::new(), |most| format!("≤ {most}{unit}"));
        let (value, mark) = (
            format!("{value:.2}{unit}"),
            if is_missed { " MISSED" } else { "" },
        );
        println!("| {what:62} | {value:>10} | {:16} |", target + mark);
    }
}
