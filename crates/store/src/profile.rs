//! Profile frames: totals that stand in for events and GPU work.

use ergscope_model::{
    Busy, Cell, DeviceProfile, NameId, PathId, Paths, Profile, Slice, Tally, ThreadProfile,
};

use crate::varint::{Put, Take};

/// Only a device's cells have bytes and queueing times.
#[derive(Clone, Copy, PartialEq)]
enum Track {
    Thread,
    Device,
}

pub fn encode(profile: &Profile, content: &mut Vec<u8>) {
    content.put_paths(&profile.paths);
    content.put(profile.threads.len() as u64);
    for stint in &profile.threads {
        content.put_thread(stint.thread, stint.last);
        content.put(stint.start_ticks);
        content.put(stint.events);
        content.put(stint.open.0.into());
        encode_slices(&stint.slices, stint.start_ticks, Track::Thread, content);
        content.put(stint.tallies.len() as u64);
        for (name, tally) in &stint.tallies {
            content.put(name.0.into());
            content.put(tally.count);
            content.extend(
                [tally.sum, tally.min, tally.max]
                    .map(f64::to_le_bytes)
                    .as_flattened(),
            );
        }
    }
    content.put(profile.devices.len() as u64);
    for device in &profile.devices {
        content.put(device.process.into());
        content.put(device.device.0.into());
        encode_slices(&device.slices, 0, Track::Device, content);
    }
    for device in &profile.devices {
        content.put(device.busy.len() as u64);
        let mut previous_end_ns = 0;
        for span in &device.busy {
            content.put(span.start_ns - previous_end_ns);
            content.put(span.end_ns - span.start_ns);
            content.put(span.end_ns - span.start_ns - span.busy_ns);
            previous_end_ns = span.end_ns;
        }
    }
}

fn decode_busy(content: &mut Take<'_>) -> Option<Vec<Busy>> {
    let mut end_ns = 0;
    content.list(|content| {
        let start_ns = content.after(end_ns)?;
        end_ns = content
            .after(start_ns)
            .filter(|&end_ns| end_ns > start_ns)?;
        Some(Busy {
            start_ns,
            end_ns,
            busy_ns: (end_ns - start_ns).checked_sub(content.number()?)?,
        })
    })
}

fn encode_slices(slices: &[Slice], mut previous_end: u64, track: Track, content: &mut Vec<u8>) {
    content.put(slices.len() as u64);
    for slice in slices {
        content.put_difference(slice.start, previous_end);
        content.put(slice.end - slice.start);
        previous_end = slice.end;
        content.put(slice.cells.len() as u64);
        for cell in &slice.cells {
            content.put(cell.path.0.into());
            content.put(cell.visits);
            content.put(cell.busy);
            if track == Track::Device {
                content.put(cell.bytes);
                content.put(cell.queued_ns);
            }
        }
    }
}

pub fn decode(mut content: Take<'_>) -> Option<Profile> {
    let paths = content.paths()?;
    let threads = content.list(|content| {
        let (thread, last) = content.thread()?;
        let (start_ticks, events, open) =
            (content.number()?, content.number()?, content.path(&paths)?);
        let slices = decode_slices(content, &paths, start_ticks, Track::Thread)?;
        let tallies = decode_tallies(content)?;
        Some(ThreadProfile {
            thread,
            start_ticks,
            events,
            open,
            last,
            slices,
            tallies,
        })
    })?;
    let devices = decode_devices(content, &paths)?;
    Some(Profile {
        paths,
        threads,
        devices,
    })
}

pub fn decode_tallies(content: &mut Take<'_>) -> Option<Vec<(NameId, Tally)>> {
    content.list(|content| {
        let (name, count) = (
            content.name()?,
            content.number().filter(|&count| count > 0)?,
        );
        let (sum, min, max) = (content.float()?, content.float()?, content.float()?);
        Some((
            name,
            Tally {
                count,
                sum,
                min,
                max,
            },
        ))
    })
}

pub fn decode_devices(mut content: Take<'_>, paths: &Paths) -> Option<Vec<DeviceProfile>> {
    let mut devices = content.list(|content| {
        let (process, device) = (content.small()?, content.name()?);
        let slices = decode_slices(content, paths, 0, Track::Device)?;
        Some(DeviceProfile {
            process,
            device,
            slices,
            busy: Vec::new(),
        })
    })?;
    if !content.0.is_empty() {
        for device in &mut devices {
            device.busy = decode_busy(&mut content)?;
        }
    }
    Some(devices)
}

fn decode_slices(
    content: &mut Take<'_>,
    paths: &Paths,
    mut end: u64,
    track: Track,
) -> Option<Vec<Slice>> {
    content.list(|content| {
        let start = content.difference(end)?;
        end = content.after(start)?;
        let cells = content.list(|content| {
            let path = content.path(paths).filter(|&path| path != PathId::ROOT)?;
            let (visits, busy) = (content.number()?, content.number()?);
            let (bytes, queued_ns) = match track {
                Track::Thread => (0, 0),
                Track::Device => (content.number()?, content.number()?),
            };
            Some(Cell {
                path,
                visits,
                busy,
                bytes,
                queued_ns,
            })
        })?;
        Some(Slice { start, end, cells })
    })
}
