//! Finds CPU counters by name, and says why one cannot be opened.

mod names;
mod units;

use std::os::fd::{FromRawFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use ergscope_adapter_cupti::Missing;
use ergscope_wire::cpu::Counter;
use serde::Serialize;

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
    let (plain, user_only) = match name.rsplit_once(':') {
        Some((plain, "u")) => (plain, Some(true)),
        Some((plain, "uk" | "ku")) => (plain, Some(false)),
        _ => (name, None),
    };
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

/// For `list`: their table after an empty line, or nothing if there is none.
pub fn table(events: &[Event]) -> String {
    let rows = events.iter().map(|event| {
        let kind = if event.is_hardware {
            "hardware"
        } else {
            "software"
        };
        let (unit, papi) = (event.unit.unwrap_or("count"), event.papi.join(", "));
        [&event.name, kind, unit, &papi].map(String::from)
    });
    let header = ["CPU counter", "kind", "unit", "PAPI preset"].map(String::from);
    match events.is_empty() {
        true => String::new(),
        false => format!(
            "\n{}",
            crate::terminal::table([header].into_iter().chain(rows))
        ),
    }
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
    if counter.kind == Counter::USAGE {
        return Ok(());
    }
    let attributes = counter.perf_attributes();
    // SAFETY: the attributes are live and state their own size.
    let opened = unsafe { libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0_u64) };
    if opened < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    drop(unsafe { OwnedFd::from_raw_fd(opened as libc::c_int) });
    Ok(())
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
