//! The events that Linux names alike on every CPU, and the PAPI presets that mean the same.

use ergscope_unsupported::Missing;
use ergscope_wire::cpu::{Counter, usage};

use super::Event;

/// Values of `perf_event_attr.type`.
const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;
const RAW: u32 = 4;

const EVENTS: [(&str, u32, u64); 19] = [
    ("cycles", HARDWARE, 0),
    ("instructions", HARDWARE, 1),
    ("cache-references", HARDWARE, 2),
    ("cache-misses", HARDWARE, 3),
    ("branches", HARDWARE, 4),
    ("branch-misses", HARDWARE, 5),
    ("bus-cycles", HARDWARE, 6),
    ("stalled-cycles-frontend", HARDWARE, 7),
    ("stalled-cycles-backend", HARDWARE, 8),
    ("ref-cycles", HARDWARE, 9),
    ("task-clock", Counter::USAGE, usage::CPU_NS),
    ("cpu-clock", Counter::USAGE, usage::CPU_NS),
    ("page-faults", Counter::USAGE, usage::FAULTS),
    ("minor-faults", Counter::USAGE, usage::MINOR_FAULTS),
    ("major-faults", Counter::USAGE, usage::MAJOR_FAULTS),
    ("context-switches", Counter::USAGE, usage::SWITCHES),
    ("cpu-migrations", SOFTWARE, 4),
    ("alignment-faults", SOFTWARE, 7),
    ("emulation-faults", SOFTWARE, 8),
];

/// In the kernel's order. Each operation has its name for accesses, and that for misses.
const CACHES: [&str; 7] = [
    "L1-dcache",
    "L1-icache",
    "LLC",
    "dTLB",
    "iTLB",
    "branch",
    "node",
];
const OPERATIONS: [[&str; 2]; 3] = [
    ["loads", "load-misses"],
    ["stores", "store-misses"],
    ["prefetches", "prefetch-misses"],
];

/// Other names, and the events that they stand for.
const ALIASES: [(&str, &str); 31] = [
    ("cpu-cycles", "cycles"),
    ("branch-instructions", "branches"),
    ("idle-cycles-frontend", "stalled-cycles-frontend"),
    ("idle-cycles-backend", "stalled-cycles-backend"),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
    ("page-faults-min", "minor-faults"),
    ("page-faults-maj", "major-faults"),
    ("ref-cpu-cycles", "ref-cycles"),
    ("UNHALTED_CORE_CYCLES", "cycles"),
    ("INSTRUCTION_RETIRED", "instructions"),
    ("RETIRED_INSTRUCTIONS", "instructions"),
    ("PAPI_TOT_CYC", "cycles"),
    ("PAPI_TOT_INS", "instructions"),
    ("PAPI_REF_CYC", "ref-cycles"),
    ("PAPI_BR_INS", "branches"),
    ("PAPI_BR_MSP", "branch-misses"),
    ("PAPI_L1_DCM", "L1-dcache-load-misses"),
    ("PAPI_L1_LDM", "L1-dcache-load-misses"),
    ("PAPI_L1_STM", "L1-dcache-store-misses"),
    ("PAPI_L1_DCR", "L1-dcache-loads"),
    ("PAPI_L1_DCW", "L1-dcache-stores"),
    ("PAPI_L1_ICM", "L1-icache-load-misses"),
    ("PAPI_L1_ICR", "L1-icache-loads"),
    ("PAPI_L3_TCA", "cache-references"),
    ("PAPI_L3_TCM", "cache-misses"),
    ("PAPI_L3_LDM", "LLC-load-misses"),
    ("PAPI_L3_STM", "LLC-store-misses"),
    ("PAPI_TLB_DM", "dTLB-load-misses"),
    ("PAPI_TLB_IM", "iTLB-load-misses"),
];

/// The aliases that hold on this CPU.
fn aliases() -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_intel = is_intel();
    ALIASES
        .into_iter()
        .filter_map(move |(alias, name)| match alias {
            // On AMD's CPUs the kernel counts these two in the second level, and on Arm in the first.
            "PAPI_L3_TCA" | "PAPI_L3_TCM" if !is_intel => None,
            _ => Some((alias, name)),
        })
}

fn is_intel() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        // SAFETY: every x86-64 processor has `cpuid`.
        #[allow(unused_unsafe, reason = "it is safe in later releases of Rust")]
        let vendor = unsafe { std::arch::x86_64::__cpuid(0) };
        vendor.ebx.to_le_bytes() == *b"Genu"
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn event(name: String, kind: u32, config: u64) -> Event {
    let presets = aliases().filter(|&(alias, it)| it == name && alias.starts_with("PAPI_"));
    let is_hardware = matches!(kind, HARDWARE | CACHE | RAW);
    Event {
        papi: presets.map(|(alias, _)| alias).collect(),
        unit: name.ends_with("-clock").then_some("ns"),
        is_hardware,
        counter: Counter {
            kind,
            config: [config, 0, 0],
            // A migration happens in the kernel, and would read 0 without it.
            user_only: is_hardware || kind == SOFTWARE && name != "cpu-migrations",
        },
        name,
    }
}

pub fn all() -> Vec<Event> {
    let mut all = Vec::from(EVENTS.map(|(name, kind, config)| event(name.into(), kind, config)));
    for (cache, cache_name) in (0..).zip(CACHES) {
        for (operation, names) in (0..).zip(OPERATIONS) {
            all.extend((0..).zip(names).map(|(misses, name): (u64, _)| {
                let config = cache | operation << 8 | misses << 16;
                event(format!("{cache_name}-{name}"), CACHE, config)
            }));
        }
    }
    all
}

/// Letter case and the kind of dash do not matter, nor does PAPI's `perf::PERF_COUNT_HW_`.
fn folded(name: &str) -> String {
    let name = name.to_lowercase().replace('_', "-");
    let prefixes = ["perf::", "perf-count-hw-", "perf-count-sw-"].into_iter();
    prefixes.fold(&*name, str::trim_start_matches).to_owned()
}

pub fn find(name: &str) -> Option<Event> {
    let digits = name.strip_prefix('r').map(|it| it.trim_start_matches("0x"));
    if let Some(config) = digits.and_then(|it| u64::from_str_radix(it, 16).ok()) {
        return Some(event(name.into(), RAW, config));
    }
    let name = folded(name);
    let meant = aliases().find(|(alias, _)| folded(alias) == name);
    let name = meant.map_or(name, |(_, meant)| folded(meant));
    all().into_iter().find(|it| folded(&it.name) == name)
}

pub fn unknown(name: &str) -> Missing {
    let known = all().into_iter().map(|event| event.name);
    let known = known.chain(aliases().map(|(alias, _)| alias.to_owned()));
    let name = folded(name);
    let nearest = known
        .map(|it| (strsim::osa_distance(&name, &folded(&it)), it))
        .min();
    let list = "`ergscope list` names the counters that work here";
    match nearest {
        _ if name.starts_with("papi-") => Missing::new(
            "Linux has no event that means the same on this CPU",
            format!("give the CPU's own event by its code, as in r01c7; {list}"),
        ),
        Some((..=2, nearest)) => Missing::new(
            "no counter has this name",
            format!("did you mean {nearest}?"),
        ),
        _ => Missing::new("no counter has this name", list),
    }
}
