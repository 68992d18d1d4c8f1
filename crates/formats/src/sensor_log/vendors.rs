//! The spellings of nvidia-smi, amd-smi and PAPI.

use ergscope_model::Quantity;

use crate::Table;
use crate::table::{Dimension, Scale, Title};

pub(super) fn is_nvidia_draw(title: &Title) -> bool {
    title.words.windows(2).any(|pair| pair == ["power", "draw"])
}

pub(super) fn is_nvidia_smi(table: &Table) -> bool {
    let has_dots = |title: &Title| title.text.contains('.');
    let mut titles = table.titles().iter();
    titles.any(|title| has_dots(title) && is_nvidia_draw(title))
}

/// The unit of a name that its tool writes without one.
pub(super) fn implied_unit(title: &Title, table: &Table) -> Option<(Dimension, Scale)> {
    const AMD_SMI: &[&str] = &[
        "socket_power",
        "current_socket_power",
        "average_socket_power",
        "power_usage",
        "max_power",
        "total_energy_consumption",
    ];
    let is_amd_smi = title.is(AMD_SMI) && table.column(&["gpu"]).is_some();
    papi_unit(title).or_else(|| measure(title, 6).filter(|_| is_amd_smi))
}

/// The unit of one of PAPI's events.
pub(super) fn papi_unit(title: &Title) -> Option<(Dimension, Scale)> {
    let text = title.text.to_lowercase();
    let exponent = match title {
        _ if text.contains("rocm_smi:::") => 0,
        _ if text.contains("craypm:") => 6,
        _ if text.contains("nvml:::") => 3,
        _ if text.contains("rapl:::") && title.has(&["energy"]) && !title.has(&["cnt"]) => -3,
        _ => return None,
    };
    measure(title, exponent)
}

fn measure(title: &Title, exponent: i32) -> Option<(Dimension, Scale)> {
    let dimension = match title {
        _ if title.has(&["energy"]) => Dimension::Energy,
        _ if title.has(&["power"]) && !title.has(&["profile"]) => Dimension::Power,
        _ => return None,
    };
    Some((dimension, Scale::tens(exponent)))
}

pub(super) fn gauge(title: &Title) -> Option<Quantity> {
    let is_name = |word: &&str| word.parse::<u32>().is_err() && *word != "device";
    let words = title.words.iter().map(String::as_str).filter(is_name);
    let name = words.collect::<Vec<_>>().join("_");
    Some(match name.replace("_throttle_", "_event_").as_str() {
        "busy_pct" | "busy_percent" | "utilization_gpu" | "gfx" | "gfx_activity" => {
            Quantity::BusyPercent
        }
        "clock_mhz" | "clocks_current_sm_mhz" | "gfx_clock" | "gfx_clk" => Quantity::ClockMhz,
        "clocks_current_memory_mhz" | "mem_clock" | "mem_clk" => Quantity::MemoryClockMhz,
        "temperature_c" | "temperature_gpu" | "hotspot" | "hotspot_temperature" => {
            Quantity::TemperatureC
        }
        "clocks_event_reasons_sw_power_cap" => Quantity::CappedPercent,
        "clocks_event_reasons_sw_thermal_slowdown" | "clocks_event_reasons_hw_thermal_slowdown" => {
            Quantity::OverheatedPercent
        }
        _ => return None,
    })
}

/// nvidia-smi's word for whether the clocks are held back, in percent.
pub(super) fn state_percent(cell: &str) -> Option<u64> {
    let states = [("active", 100), ("not active", 0)];
    let state = states
        .iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(cell));
    state.map(|&(_, percent)| percent)
}

/// nvidia-smi's `00000000:1B:00.0` is sysfs's `0000:1b:00.0`.
pub(super) fn pci_address(cell: &str) -> Option<String> {
    let (domain, rest) = cell.split_once(':')?;
    let domain = u32::from_str_radix(domain, 16).ok()?;
    Some(format!("pci:{domain:04x}:{}", rest.to_lowercase()))
}
