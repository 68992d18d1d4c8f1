//! The ways in which PAPI lets a program spell one event.

/// PAPI searches every component for a name that has none. The shape tells without loading any.
const SHAPES: [(&str, &str); 5] = [
    ("_ENERGY:PACKAGE", "rapl"),
    ("ENERGY_UJ:ZONE", "powercap"),
    ("hwmon", "coretemp"),
    ("craypm:", "coretemp"),
    (":device_", "nvml"),
];

/// The name's component, and the rest.
pub fn split(name: &str) -> (&str, &str) {
    name.split_once(":::").unwrap_or_else(|| {
        let component = match SHAPES.iter().find(|(part, _)| name.contains(part)) {
            Some((_, component)) => component,
            None if !name.contains(":device=") => "perf_event",
            None if name.starts_with(char::is_lowercase) => "rocm_smi",
            None => "rocm",
        };
        (component, name)
    })
}

/// Neither letter case nor the order of qualifiers matters, and one that is left out is 0.
pub fn is_same(one: &str, other: &str) -> bool {
    let parts = |name: &str| {
        let name = name.to_ascii_lowercase();
        let (mut qualifiers, words): (Vec<_>, Vec<_>) =
            (name.split(':').map(String::from)).partition(|part| part.contains('='));
        qualifiers.retain(|part| part != "device=0" && part != "sensor=0");
        qualifiers.sort();
        (words, qualifiers)
    };
    // A GPU has hundreds of events, nearly all of which begin otherwise.
    let head = |name| str::split(name, ':').next().unwrap_or_default();
    head(one).eq_ignore_ascii_case(head(other)) && parts(one) == parts(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_of_the_component_that_has_its_shape() {
        for (name, component) in [
            ("DRAM_ENERGY:PACKAGE1", "rapl"),
            ("craypm:power", "coretemp"),
            ("energy_count:device=1", "rocm_smi"),
            ("SQ_WAVES:device=1", "rocm"),
            ("cycles:u=1", "perf_event"),
        ] {
            assert_eq!(split(name), (component, name));
        }
    }

    #[test]
    fn only_the_same_device_and_sensor_match() {
        let name = "temp_current:device=1:sensor=0";
        assert!(is_same(name, "TEMP_CURRENT:sensor=0:device=1"));
        assert!(is_same(name, "temp_current:device=1"));
        assert!(!is_same(name, "temp_current:sensor=1"));
        assert!(!is_same(name, "temp_current:device=10"));
        assert!(!is_same("SQ_WAVES:device=0", "SQ_WAVES:instance=0"));
    }
}
