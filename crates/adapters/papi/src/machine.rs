//! The machine's processors, as `PAPI_hw_info_t` describes them.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use ergscope_adapter_common::library::entries;

use crate::status::field;

const CPUS: &str = "/sys/devices/system/cpu";

/// `PAPI_mh_level_t`. A cache has a kind, a size, a line's size, its lines and its ways.
#[derive(Default)]
#[repr(C)]
struct Level {
    tlbs: [[c_int; 4]; 6],
    caches: [[c_int; 5]; 6],
}

/// `PAPI_hw_info_t`. What Linux does not tell is 0, as PAPI's callers expect.
#[repr(C)]
pub struct Machine {
    pub(crate) cpus_a_node: c_int,
    threads_a_core: c_int,
    cores_a_socket: c_int,
    sockets: c_int,
    pub(crate) nodes: c_int,
    /// Hardware threads.
    pub cpus: c_int,
    pub(crate) vendor: c_int,
    pub(crate) vendor_name: [u8; 128],
    pub(crate) model: c_int,
    pub(crate) model_name: [u8; 128],
    pub(crate) revision: f32,
    cpuid: [c_int; 3],
    pub(crate) max_mhz: c_int,
    pub(crate) min_mhz: c_int,
    level_count: c_int,
    levels: [Level; 4],
    is_virtual: c_int,
    hypervisor: [[u8; 128]; 2],
    mhz: f32,
    whole_mhz: c_int,
    reserved: [c_int; 8],
}

const _: () = assert!(size_of::<Machine>() == 1480);

fn read(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.trim().to_owned()
}

/// The number at the start of `text`, or 0.
pub(crate) fn leading_number(text: &str) -> i64 {
    let mut numbers = text.trim().split(|letter: char| !letter.is_ascii_digit());
    numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0)
}

/// Each value of `key` in one of the kernel's lists of `key: value`.
pub(crate) fn values<'a>(list: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = list.lines().filter_map(|line| line.split_once(':'));
    pairs.filter_map(move |(name, value)| (name.trim() == key).then_some(value.trim()))
}

fn levels() -> [Level; 4] {
    let mut levels: [Level; 4] = Default::default();
    for cache in entries(&Path::new(CPUS).join("cpu0/cache"), "index")
        .iter()
        .rev()
    {
        let number = |file| leading_number(&read(&cache.join(file))) as c_int;
        let kinds = ["", "Instruction", "Data", "Unified"];
        let kind = kinds.iter().position(|&it| it == read(&cache.join("type")));
        let level = levels.get_mut((number("level") - 1) as usize);
        let free = level.and_then(|level| level.caches.iter_mut().find(|it| it[0] == 0));
        if let Some((slot, kind)) = free.zip(kind) {
            let (bytes, line) = (
                number("size").saturating_mul(1024),
                number("coherency_line_size"),
            );
            let lines = bytes.checked_div(line).unwrap_or(0);
            *slot = [
                kind as c_int,
                bytes,
                line,
                lines,
                number("ways_of_associativity"),
            ];
        }
    }
    levels
}

impl Machine {
    /// This one.
    pub fn get() -> &'static Self {
        static MACHINE: LazyLock<Machine> = LazyLock::new(Machine::describe);
        &MACHINE
    }

    /// The processor's name.
    pub fn model_name(&self) -> String {
        let name = String::from_utf8_lossy(&self.model_name);
        name.trim_end_matches('\0').to_owned()
    }

    fn describe() -> Self {
        let list = read("/proc/cpuinfo".as_ref());
        let text = |key| values(&list, key).next().unwrap_or_default();
        let number = |key| leading_number(text(key)) as c_int;
        let mhz =
            |file| match leading_number(&read(&Path::new(CPUS).join("cpu0/cpufreq").join(file))) {
                0 => number("cpu MHz"),
                khz => (khz / 1000) as c_int,
            };
        let cpus = values(&list, "processor").count().max(1) as c_int;
        let sockets = BTreeSet::from_iter(values(&list, "physical id"))
            .len()
            .max(1) as c_int;
        let nodes = entries("/sys/devices/system/node".as_ref(), "node")
            .len()
            .max(1) as c_int;
        let threads_a_core = number("siblings").checked_div(number("cpu cores"));
        let threads_a_core = threads_a_core.unwrap_or(1).max(1);
        let (levels, max_mhz) = (levels(), mhz("cpuinfo_max_freq"));
        Self {
            cpus_a_node: cpus / nodes,
            threads_a_core,
            cores_a_socket: cpus / sockets / threads_a_core,
            sockets,
            nodes,
            cpus,
            vendor: match text("vendor_id") {
                "GenuineIntel" => 1,
                "AuthenticAMD" => 2,
                _ => c_int::from_str_radix(text("CPU implementer").trim_start_matches("0x"), 16)
                    .unwrap_or(0),
            },
            vendor_name: field(text("vendor_id")),
            model: number("model"),
            model_name: field(text("model name")),
            revision: number("stepping") as f32,
            cpuid: ["cpu family", "model", "stepping"].map(number),
            max_mhz,
            min_mhz: mhz("cpuinfo_min_freq"),
            level_count: levels.iter().filter(|it| it.caches[0][0] != 0).count() as c_int,
            levels,
            is_virtual: text("flags").contains("hypervisor").into(),
            hypervisor: [[0; 128]; 2],
            mhz: max_mhz as f32,
            whole_mhz: max_mhz,
            reserved: [0; 8],
        }
    }
}
