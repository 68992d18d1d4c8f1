//! What `run` asks of the recorder beyond timing: throttling, and CPU counters.

use core::ffi::CStr;
use core::fmt;

/// The most counters that one run can have.
pub const MAX_COUNTERS: usize = 32;

/// The words that each counter has in an [`Op::Counts`](crate::record::Op::Counts) record: its
/// count, the nanoseconds for which it was wanted, and those for which it counted.
pub const COUNT_WORDS: usize = 3;

/// Where a thread's count comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    /// `perf_event_attr.type`, or [`Counter::USAGE`].
    pub kind: u32,
    /// `perf_event_attr.config`, `config1` and `config2`; for [`Counter::USAGE`], one of [`usage`].
    pub config: [u64; 3],
    /// Whether what the kernel does for the thread is left out.
    pub user_only: bool,
}

/// Counts that the kernel keeps for every thread, and gives without a descriptor or a permission.
pub mod usage {
    /// CPU time in nanoseconds.
    pub const CPU_NS: u64 = 0;
    /// Minor and major faults.
    pub const FAULTS: u64 = 1;
    /// Faults that needed no I/O.
    pub const MINOR_FAULTS: u64 = 2;
    /// Faults that needed I/O.
    pub const MAJOR_FAULTS: u64 = 3;
    /// Voluntary and forced context switches.
    pub const SWITCHES: u64 = 4;
}

impl Counter {
    /// The kind of those in [`usage`].
    pub const USAGE: u32 = u32::MAX;

    /// The `perf_event_attr` that counts it, in its second version. A read gives the
    /// [`COUNT_WORDS`].
    pub fn perf_attributes(self) -> [u64; 9] {
        const TIMES_ENABLED_AND_RUNNING: u64 = 0b11;
        const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b11 << 5;
        let [config, config1, config2] = self.config;
        let head = (size_of::<[u64; 9]>() as u64) << 32 | u64::from(self.kind);
        let flags = u64::from(self.user_only) * EXCLUDE_KERNEL_AND_HYPERVISOR;
        let format = TIMES_ENABLED_AND_RUNNING;
        [head, config, 0, 0, format, flags, 0, config1, config2]
    }

    /// Splitting a `str` would give the recorder a path that panics.
    fn parse(text: &[u8]) -> Option<Self> {
        let number = |word| core::str::from_utf8(word).ok()?.parse::<u64>().ok();
        let mut words = text.split(|&byte| byte == b':').map(number);
        let mut next = || words.next().flatten();
        Some(Self {
            kind: next()?.try_into().ok()?,
            config: [next()?, next()?, next()?],
            user_only: next()? != 0,
        })
    }
}

/// The default throttles, and counts nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orders {
    /// Whether every visit of every function is timed.
    pub never_throttle: bool,
    counters: [Counter; MAX_COUNTERS],
    counter_count: usize,
}

impl Orders {
    /// The variable that holds them, as they are displayed.
    pub const VARIABLE: &CStr = c"ERGSCOPE_CPU_ORDERS";

    /// Counters past [`MAX_COUNTERS`] are left out.
    pub fn new(never_throttle: bool, counters: impl IntoIterator<Item = Counter>) -> Self {
        let mut orders = Self {
            never_throttle,
            ..Self::default()
        };
        for (slot, counter) in orders.counters.iter_mut().zip(counters) {
            *slot = counter;
            orders.counter_count += 1;
        }
        orders
    }

    /// The inverse of displaying them.
    pub fn parse(text: &[u8]) -> Self {
        let mut words = text.split(|&byte| byte == b',');
        let never_throttle = words.next() == Some(b"true");
        Self::new(never_throttle, words.map_while(Counter::parse))
    }

    /// In the order of their counts in a record.
    pub fn counters(&self) -> &[Counter] {
        self.counters.get(..self.counter_count).unwrap_or_default()
    }
}

impl fmt::Display for Orders {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.never_throttle)?;
        self.counters().iter().try_for_each(|counter| {
            let ([a, b, c], user_only) = (counter.config, u8::from(counter.user_only));
            write!(formatter, ",{}:{a}:{b}:{c}:{user_only}", counter.kind)
        })
    }
}
