//! Finds CPU counters by name, and says why one cannot be opened.

mod names;
mod units;

use std::os::fd::{FromRawFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use ergscope_unsupported::Missing;
use ergscope_wire::cpu::Counter;
use serde::Serialize;

/// What perf and PAPI put after a name, and whether it leaves the kernel's work out.
const MODIFIERS: [(&str, bool); 7] = [
    (":u:k", false),
    (":u=1:k=1", false),
    (":uk", false),
    (":ku", false),
    (":u=1:k=0", true),
    (":u=1", true),
    (":u", true),
];

/// A counter and its names.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// As `perf list` has it.
    pub name: String,
    /// The PAPI presets that name it too.
    pub papi: Vec<&'static str>,
    /// `None` for a plain count.
    pub unit: Option<&'static str>,
    /// Whether it needs the CPU's own counters.
    pub is_hardware: bool,
    /// What the recorder opens.
    #[serde(skip)]
    pub counter: Counter,
}

/// The counter of this name, which a thread here can open.
pub fn find(name: &str, sysfs: &Path) -> Result<Event, Missing> {
    let name = name.trim_start_matches("perf_event:::");
    let split = |&(suffix, user_only)| Some((name.strip_suffix(suffix)?, Some(user_only)));
    let (plain, user_only) = MODIFIERS.iter().find_map(split).unwrap_or((name, None));
    let found = names::find(plain).or_else(|| units::find(plain, sysfs));
    let mut event = found.ok_or_else(|| names::unknown(plain))?;
    if let Some(user_only) = user_only.filter(|_| event.is_hardware) {
        event.counter.user_only = user_only;
    }
    opened(event)
}

/// Every counter with a name that a thread here can open.
pub fn available(sysfs: &Path) -> Vec<Event> {
    let events = names::all().into_iter().chain(units::all(sysfs));
    events.filter_map(|event| opened(event).ok()).collect()
}

/// For `doctor`: the hardware or the software events.
pub fn diagnose(hardware: bool, sysfs: &Path) -> Result<String, Missing> {
    if hardware {
        find("instructions", sysfs)?;
    }
    let events = names::all()
        .into_iter()
        .filter(|it| it.is_hardware == hardware);
    let count = events.filter_map(|event| opened(event).ok()).count();
    Ok(format!("{count} events; `ergscope list` names them"))
}

fn opened(mut event: Event) -> Result<Event, Missing> {
    let mut tried = try_to_open(event.counter);
    // Some of the kernel's units cannot tell the program's part from the kernel's.
    if event.name.contains('/')
        && tried
            .as_ref()
            .is_err_and(|it| it.kind() == io::ErrorKind::InvalidInput)
    {
        event.counter.user_only = false;
        tried = try_to_open(event.counter);
    }
    tried.map_err(|cause| explain(&event, &cause))?;
    Ok(event)
}

fn try_to_open(counter: Counter) -> io::Result<()> {
    match counter.kind {
        Counter::USAGE => Ok(()),
        _ => open(counter).map(drop),
    }
}

/// Starts a perf event for this thread.
pub fn open(counter: Counter) -> io::Result<OwnedFd> {
    const CLOSE_ON_EXEC: u64 = 8;
    let (call, attributes) = (libc::SYS_perf_event_open, counter.perf_attributes());
    // SAFETY: the attributes are live and state their own size.
    let opened = unsafe { libc::syscall(call, &attributes, 0, -1, -1, CLOSE_ON_EXEC) };
    if opened < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(opened as libc::c_int) })
}

fn explain(event: &Event, cause: &io::Error) -> Missing {
    let setting = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    let paranoid: Option<i32> = setting.ok().and_then(|text| text.trim().parse().ok());
    let needed = if event.counter.user_only { 2 } else { 1 };
    match (cause.raw_os_error().unwrap_or(0), paranoid) {
        (libc::EACCES, Some(level)) if level > needed => Missing::new(
            format!("kernel.perf_event_paranoid is {level}"),
            format!("have root set it to {needed}, or grant CAP_PERFMON"),
        ),
        (libc::EACCES | libc::EPERM | libc::ENOSYS, _) => Missing::new(
            format!("perf_event_open is forbidden here: {cause}"),
            "allow that call in the container's seccomp profile, or count task-clock, \
             page-faults and context-switches, which do without it",
        ),
        (libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL, _) => Missing::new(
            "this CPU does not offer it, or a virtual machine hides the CPU's counters",
            "`ergscope list` names the counters that work here",
        ),
        _ => Missing::new(
            format!("perf_event_open failed: {cause}"),
            "`ergscope list` names the counters that work here",
        ),
    }
}
