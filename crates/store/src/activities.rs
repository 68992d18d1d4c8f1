//! Activity frames: every kernel and copy of a batch.

use std::collections::HashMap;

use ergscope_model::{Activities, Activity, Launch, Shape};

use crate::varint::{Put, Take};

pub fn encode(batch: &Activities, content: &mut Vec<u8>) {
    content.put_paths(&batch.paths);
    content.put(batch.list.len() as u64);
    let (mut start_ns, mut launch_ns) = (0, 0);
    for work in &batch.list {
        for field in [work.process, work.name.0, work.device.0] {
            content.put(field.into());
        }
        content.put(work.stream);
        content.put(work.bytes);
        content.put(work.launch.map_or(0, |launch| launch.tid.into()));
        if let Some(launch) = work.launch.filter(|launch| launch.tid != 0) {
            content.put(launch.path.0.into());
            content.put_difference(launch.time_ns, launch_ns);
            launch_ns = launch.time_ns;
        }
        content.put_difference(work.start_ns, start_ns);
        content.put(work.end_ns - work.start_ns);
        start_ns = work.start_ns;
    }
    encode_shapes(&batch.list, content);
}

/// Each activity's shape by its number from 1, or 0 for none. A new one is spelt out behind it.
fn encode_shapes(list: &[Activity], content: &mut Vec<u8>) {
    if list.iter().all(|work| work.shape.is_none()) {
        return;
    }
    let mut numbers = HashMap::new();
    for work in list {
        let next = numbers.len() as u64 + 1;
        let number = work.shape.map(|it| *numbers.entry(it).or_insert(next));
        content.put(number.unwrap_or(0));
        if let Some(shape) = work.shape.filter(|_| number == Some(next)) {
            let axes = |size: Option<[u32; 3]>| size.map_or([None; 3], |size| size.map(Some));
            let rest = [shape.registers, shape.shared_bytes, shape.scratch_bytes];
            for field in [axes(shape.grid), axes(shape.block), rest].as_flattened() {
                content.put(field.map_or(0, |known| u64::from(known) + 1));
            }
        }
    }
}

fn decode_shapes(list: &mut [Activity], mut content: Take<'_>) -> Option<()> {
    let mut shapes = vec![None];
    for work in list {
        let number = content.small()? as usize;
        if number == shapes.len() {
            let mut fields = [None; 9];
            for field in &mut fields {
                let known = content.number()?.checked_sub(1);
                *field = known.map(u32::try_from).transpose().ok()?;
            }
            let axes = |at: usize| Some([fields[at]?, fields[at + 1]?, fields[at + 2]?]);
            shapes.push(Some(Shape {
                grid: axes(0),
                block: axes(3),
                registers: fields[6],
                shared_bytes: fields[7],
                scratch_bytes: fields[8],
            }));
        }
        work.shape = *shapes.get(number)?;
    }
    Some(())
}

pub fn decode(mut content: Take<'_>) -> Option<Activities> {
    let paths = content.paths()?;
    let (mut start_ns, mut time_ns) = (0, 0);
    let mut list = content.list(|content| {
        let (process, name, device) = (content.small()?, content.name()?, content.name()?);
        let (stream, bytes, tid) = (content.number()?, content.number()?, content.small()?);
        let mut launch = None;
        if tid != 0 {
            let path = content.path(&paths)?;
            time_ns = content.difference(time_ns)?;
            launch = Some(Launch { path, tid, time_ns });
        }
        start_ns = content.difference(start_ns)?;
        let end_ns = content.after(start_ns)?;
        Some(Activity {
            process,
            name,
            device,
            stream,
            start_ns,
            end_ns,
            bytes,
            launch,
            shape: None,
        })
    })?;
    if !content.0.is_empty() {
        decode_shapes(&mut list, content)?;
    }
    Some(Activities { paths, list })
}
