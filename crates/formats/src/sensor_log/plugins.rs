//! The names of metrics in traces, as PAPI, Score-P's plug-ins and lo2s spell them.

use super::columns::{self, MEASURES, Part};
use super::vendors;
use crate::table::{Dimension, Scale, Title};

/// Plug-ins often give `#` as the unit, whatever the metric is.
pub(super) fn unit(title: &Title, given: &str) -> Option<(Dimension, Scale)> {
    let given = Title::new(given);
    let in_name = || title.unit(MEASURES).or_else(|| vendors::papi_unit(title));
    match given.words[..] {
        [] => in_name(),
        [_] => given.unit(MEASURES),
        _ => None,
    }
}

/// The part and its number; `None` for what lies inside a package or is a sum of other metrics.
pub(super) fn hardware(title: &Title, gpu: Option<u32>) -> Option<(Part, Option<u32>)> {
    let text = title.text.to_lowercase();
    let is_rapl = ["rapl", "powercap:", "power/energy-"]
        .iter()
        .any(|it| text.contains(it));
    let is_inner = title.has(&["core", "cores", "uncore", "pp", "subzone", "cnt", "thermal"]);
    if is_inner || is_rapl && title.has(&["gpu"]) || text.starts_with("x86_energy/blade") {
        return None;
    }
    // Other numbers are of a product or a channel, as in `Tesla_V100` and `power1_input`.
    let labels = [
        "device", "gpu", "card", "cuda", "id", "accel", "package", "pkg", "pckg", "cpu", "dram",
        "zone",
    ];
    let mut pairs = title
        .words
        .windows(2)
        .filter(|it| labels.contains(&&*it[0]));
    let number = pairs.find_map(|pair| pair[1].parse::<u16>().ok().map(u32::from));
    let is_gpu = title.has(&["cuda"]) || title.words.first().is_some_and(|it| it == "id");
    Some(match columns::part(title) {
        _ if gpu.is_some() => (Part::Gpu, gpu),
        Part::Unnamed if is_gpu || text.contains("nvml") => (Part::Gpu, number),
        Part::Unnamed if title.has(&["pckg"]) || is_rapl && title.has(&["zone"]) => {
            (Part::Cpu, number)
        }
        Part::Unnamed if title.has(&["blade"]) => (Part::Node, None),
        part @ (Part::Node | Part::Unnamed) => (part, None),
        part => (part, number),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plug_ins_names_give_the_hardware_and_the_unit() {
        use Part::*;
        for (name, given, expected) in [
            (
                "A2rocm_smi:::energy_count:device=3",
                "#",
                Some((Gpu, Some(3), 0)),
            ),
            (
                "A3coretemp:::craypm:accel1_power",
                "#",
                Some((Board, Some(1), 6)),
            ),
            ("A3coretemp:::craypm:energy", "#", Some((Node, None, 6))),
            (
                "rapl:::PACKAGE_ENERGY:PACKAGE1",
                "#",
                Some((Cpu, Some(1), -3)),
            ),
            (
                "rapl:::DRAM_ENERGY:PACKAGE0",
                "#",
                Some((Memory, Some(0), -3)),
            ),
            ("rapl:::PP0_ENERGY:PACKAGE0", "#", None),
            ("rapl:::PACKAGE_ENERGY_CNT:PACKAGE0", "#", None),
            (
                "nvml:::Tesla_V100-SXM2-16GB:device_2:power",
                "#",
                Some((Gpu, Some(2), 3)),
            ),
            ("power_usage on CUDA: 1", "mW", Some((Gpu, Some(1), 3))),
            ("ID4::socket_power", "W", Some((Gpu, Some(4), 6))),
            ("AMD RAPL PCKG[0]", "J", Some((Cpu, Some(0), 6))),
            ("AMD RAPL SINGLE_CORE[63]", "J", None),
            ("Intel RAPL GPU[0]", "J", None),
            ("x86_energy/BLADE/E", "J", None),
            ("power/energy-pkg/", "Joules", Some((Cpu, None, 6))),
            ("A2coretemp:::hwmon5:power1_input", "#", None),
            ("efficiency", "GFLOPS/W", None),
        ] {
            let title = Title::new(name);
            let found = hardware(&title, None).zip(unit(&title, given));
            let found = found.map(|((part, number), (_, scale))| (part, number, scale.exponent));
            assert_eq!(found, expected, "{name}");
        }
    }
}
