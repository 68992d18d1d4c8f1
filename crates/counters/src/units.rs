//! The events that the kernel's performance units describe in sysfs, as in `cpu/mem-loads/`.

use std::fs;
use std::path::{Path, PathBuf};

use ergscope_wire::cpu::Counter;

use super::Event;

fn devices(sysfs: &Path) -> PathBuf {
    sysfs.join("bus/event_source/devices")
}

fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|it| it.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

pub fn all(sysfs: &Path) -> Vec<Event> {
    let of_unit = |unit: String| {
        let events = entries(&devices(sysfs).join(&unit).join("events")).into_iter();
        // Files such as `NAME.scale` describe another.
        let events = events.filter(|event| !event.contains('.'));
        events.filter_map(move |event| find(&format!("{unit}/{event}/"), sysfs))
    };
    entries(&devices(sysfs))
        .into_iter()
        .flat_map(of_unit)
        .collect()
}

pub fn find(name: &str, sysfs: &Path) -> Option<Event> {
    let (unit, event) = name.trim_end_matches('/').split_once('/')?;
    let folder = devices(sysfs).join(unit);
    // Such a unit counts for a socket, and not for a thread.
    if folder.join("cpumask").exists() {
        return None;
    }
    let read = |file: &str| fs::read_to_string(folder.join(file)).ok();
    let mut config = [0; 3];
    for term in read(&format!("events/{event}"))?.trim().split(',') {
        let (field, value) = term.split_once('=').unwrap_or((term, "1"));
        let value = match value.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => value.parse(),
        };
        place(
            value.ok()?,
            read(&format!("format/{field}"))?.trim(),
            &mut config,
        )?;
    }
    Some(Event {
        name: name.to_owned(),
        papi: Vec::new(),
        unit: None,
        is_hardware: true,
        counter: Counter {
            kind: read("type")?.trim().parse().ok()?,
            config,
            user_only: true,
        },
    })
}

/// Spreads the bits of `value` over those that `format` lists, as in `config:0-7,32-35`.
fn place(mut value: u64, format: &str, config: &mut [u64; 3]) -> Option<()> {
    let (word, ranges) = format.split_once(':')?;
    let word = ["config", "config1", "config2"]
        .iter()
        .position(|&it| it == word)?;
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for bit in first.parse::<u32>().ok()?..=last.parse().ok()? {
            config[word] |= (value & 1).checked_shl(bit)?;
            value >>= 1;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_field_may_lie_in_several_ranges() {
        let mut config = [0; 3];
        super::place(0x1c7, "config:0-7,32-35", &mut config).unwrap();
        super::place(3, "config1:4-5", &mut config).unwrap();
        assert_eq!(config, [0x1_0000_00c7, 0x30, 0]);
    }
}
