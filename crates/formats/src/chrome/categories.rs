//! What Kineto's categories stand for, from 2021 on. Any other is a region.

use ergscope_model::Kind;

use super::event::Event;
use crate::spans::direction;

pub(super) enum Meaning {
    Host(Kind),
    Kernel,
    Copy(&'static str),
    /// The time for which the profiler ran.
    Window,
    /// A repeat of a host's range on a stream, a wait, or the profiler's own work.
    Nothing,
}

/// Of an event that has a length.
#[inline]
pub(super) fn of_span(event: &Event<'_>) -> Meaning {
    match event.category.bare() {
        b"python_function" | b"function" => Meaning::Host(Kind::Function),
        // ROCm's calls have CUDA's categories.
        b"cuda_runtime"
        | b"cuda_driver"
        | b"xpu_runtime"
        | b"xpu_driver"
        | b"mtia_runtime"
        | b"privateuse1_runtime"
        | b"privateuse1_driver"
        | b"Runtime" => Meaning::Host(Kind::GpuApi),
        b"mpi" => Meaning::Host(Kind::Mpi),
        b"openmp" => Meaning::Host(Kind::OpenMp),
        b"kernel" | b"Kernel" | b"mtia_ccp_events" => Meaning::Kernel,
        b"gpu_memcpy" | b"Memcpy" => Meaning::Copy(copy_name(event.name.bare())),
        b"gpu_memset" | b"Memset" => Meaning::Copy("memset"),
        b"Trace" if event.pid.is_string() => Meaning::Window,
        b"overhead" if event.pid.bare() == b"-1" => Meaning::Nothing,
        b"gpu_user_annotation"
        | b"cuda_sync"
        | b"xpu_sync"
        | b"cuda_event"
        | b"mtia_insight"
        | b"cuda_profiler_range"
        | b"external_correlation" => Meaning::Nothing,
        _ => Meaning::Host(Kind::User),
    }
}

/// Whether an instant is Kineto's own and no mark of the program's.
pub(super) fn is_bookkeeping(event: &Event<'_>) -> bool {
    let name = event.name.bare();
    matches!(name, b"[memory]" | b"Record Window End") || name.starts_with(b"Iteration Start: ")
}

/// From `Memcpy HtoD (Pinned -> Device)`, `Memcpy H2D`, `CopyHostToDevice` or `host_to_device`.
fn copy_name(name: &[u8]) -> &'static str {
    // An array is on a device, and so is memory that Intel's runtime calls shared.
    let place = |letter: u8| match letter.to_ascii_uppercase() {
        b'A' | b'S' => b'D',
        b'M' => b'H',
        letter => letter,
    };
    let word = name.strip_prefix(b"Memcpy ").unwrap_or(name);
    let word = word.strip_prefix(b"Copy").unwrap_or(word);
    let to = |pair: &[u8]| pair.eq_ignore_ascii_case(b"to");
    let target = match word {
        [_, b'2', target, ..] => Some(target),
        _ => (word.windows(2).position(to))
            .and_then(|at| word[at + 2..].iter().find(|&&it| it != b'_')),
    };
    target.map_or("other", |&target| direction(place(word[0]), place(target)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_copy_gives_its_direction() {
        for (name, expected) in [
            ("Memcpy HtoD (Pageable -> Device)", "host_to_device"),
            ("Memcpy AtoH (Array -> Pinned)", "device_to_host"),
            ("Memcpy PtoP (Device -> Device)", "peer_to_peer"),
            ("Memcpy D2M (DEVICE -> MEMORY)", "device_to_host"),
            ("CopyHostToDevice", "host_to_device"),
            ("device_to_device", "device_to_device"),
            ("peer_to_peer", "peer_to_peer"),
            ("Memcpy <unknown> (? -> ?)", "other"),
            ("", "other"),
        ] {
            assert_eq!(copy_name(name.as_bytes()), expected, "{name}");
        }
    }
}
