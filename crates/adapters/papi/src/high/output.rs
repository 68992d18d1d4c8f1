//! The folder `papi_hl_output`, and a process's file in it.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::FromRawFd;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};
use std::{env, mem, process, ptr};

use ergscope_adapter_common::{lock, process_age_s};

use super::Regions;
use super::plan::Plan;
use super::thread::{CLOCKS, Thread};
use crate::counting::Value;
use crate::machine::Machine;
use crate::process::warn;
use crate::variables;

/// Far longer than a read of every counter takes.
const PATIENCE: Duration = Duration::from_secs(2);

/// The folder to write to, from which an earlier run's files were moved. Forked children keep it.
pub fn prepare_folder() -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    let prepare = || {
        let parent = env::var_os("PAPI_OUTPUT_DIRECTORY").unwrap_or_default();
        let folder = Path::new(&parent).join("papi_hl_output");
        // The program may change its working folder.
        let folder = path::absolute(&folder).unwrap_or(folder);
        if is_of_earlier_run(&folder) {
            set_aside(&folder);
        }
        folder
    };
    FOLDER.get_or_init(prepare).clone()
}

/// A quick rank may have written there before a slow one begins.
fn is_of_earlier_run(folder: &Path) -> bool {
    let age_s = || {
        Some(
            folder
                .metadata()
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .ok()?
                .as_secs_f64(),
        )
    };
    let is_older = || {
        age_s()
            .zip(process_age_s())
            .is_some_and(|(its, ours)| its > ours)
    };
    let lacks_no_rank = |rank| folder.join(file_name(rank, 0)).exists() || is_older();
    folder.is_dir() && variables::rank().is_none_or(lacks_no_rank)
}

fn set_aside(folder: &Path) {
    let mut stamp = [0_u8; 32];
    // SAFETY: all three are live, zeros are a valid `tm`, and the text ends in NUL.
    unsafe {
        let mut parts = mem::zeroed();
        libc::localtime_r(&libc::time(ptr::null_mut()), &mut parts);
        let format = c"%Y%m%d-%H%M%S".as_ptr();
        libc::strftime(stamp.as_mut_ptr().cast(), stamp.len(), format, &parts);
    }
    let stamp = CStr::from_bytes_until_nul(&stamp).unwrap_or_default();
    let name = format!("papi_hl_output-{}", stamp.to_string_lossy());
    let names = (2..).map(|number| format!("{name}-{number}"));
    let mut places = [name.clone()]
        .into_iter()
        .chain(names)
        .map(|it| folder.with_file_name(it));
    // Another rank may be first. If it stays, no file in it is replaced.
    let _ = places
        .find(|place| !place.exists())
        .map(|place| fs::rename(folder, place));
}

/// PAPI's reader wants a number after the first `_`.
fn file_name(number: u32, attempt: u32) -> String {
    match attempt {
        0 => format!("rank_{number:06}.json"),
        _ => format!("rank_{number:06}_{attempt:06}.json"),
    }
}

fn create(folder: &Path) -> io::Result<(File, PathBuf)> {
    fs::create_dir_all(folder)?;
    let number = variables::rank().unwrap_or_else(process::id);
    let mut attempt = 0;
    loop {
        let path = folder.join(file_name(number, attempt));
        match File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(&path)
        {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => attempt += 1,
            created => return Ok((created?, path)),
        }
    }
}

pub fn write(regions: &Regions) {
    let Some(plan) = regions.plan.get() else {
        return;
    };
    let written = create(&plan.folder).and_then(|(file, path)| {
        let mut file = BufWriter::with_capacity(1 << 16, file);
        let written = write_json(&mut file, plan, regions).and_then(|()| file.flush());
        // Half a file would stop PAPI's reader for all ranks.
        written.inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(path)
    });
    match written {
        Ok(path) if env::var_os("PAPI_REPORT").is_some() => drop(print(&path)),
        Ok(_) => {}
        Err(cause) => warn(&format!(
            "cannot write to {}: {cause}; set PAPI_OUTPUT_DIRECTORY to another folder",
            plan.folder.display()
        )),
    }
}

/// After what the program has printed.
fn print(path: &Path) -> io::Result<u64> {
    // SAFETY: null flushes every stream, and the descriptor is borrowed and never closed.
    let mut stdout = unsafe {
        libc::fflush(ptr::null_mut());
        mem::ManuallyDrop::new(File::from_raw_fd(libc::STDOUT_FILENO))
    };
    io::copy(&mut File::open(path)?, &mut *stdout)
}

fn quoted(text: &[u8]) -> String {
    serde_json::Value::from(String::from_utf8_lossy(text)).to_string()
}

fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}

fn write_json(out: &mut impl Write, plan: &Plan, regions: &Regions) -> io::Result<()> {
    let machine = Machine::get();
    write!(
        out,
        "{{\n  \"papi_version\":\"{}\",\n  \"cpu_info\":{},\n  \"max_cpu_rate_mhz\":\"{}\",\n  \
         \"min_cpu_rate_mhz\":\"{}\",\n  \"event_definitions\":{{",
        crate::version_text(),
        quoted(machine.model_name().as_bytes()),
        machine.max_mhz,
        machine.min_mhz
    )?;
    let names = CLOCKS
        .into_iter()
        .chain(plan.columns.iter().map(|(name, _)| &**name));
    let keys: Vec<_> = names.map(|name| quoted(name.as_bytes())).collect();
    for (index, (event, (_, rule))) in plan.events.iter().zip(&plan.columns).enumerate() {
        write!(
            out,
            "{}\n    {}:{{\n      \"component\":\"{}\",\n      \"type\":\"{}\"\n    }}",
            comma(index),
            keys[CLOCKS.len() + index],
            event.component.name(),
            rule.name()
        )?;
    }
    write!(out, "\n  }},")?;
    if !plan.refusals.is_empty() {
        let refusals = serde_json::Value::from(&plan.refusals[..]);
        write!(out, "\n  \"not_counted\":{refusals},")?;
    }
    write!(out, "\n  \"threads\":{{")?;
    for (index, thread) in lock(&regions.threads).iter().enumerate() {
        write!(
            out,
            "{}\n    \"{index}\":{{\n      \"regions\":{{",
            comma(index)
        )?;
        match settled(thread) {
            Some(thread) => write_visits(out, &thread, &keys)?,
            None => warn(
                "a signal's handler ended the program inside a region call, so that \
                 thread is not in the JSON",
            ),
        }
        write!(out, "\n      }}\n    }}")?;
    }
    writeln!(out, "\n  }}\n}}")
}

/// A handler that calls `exit` may have interrupted the holder of this lock for good.
fn settled(thread: &Mutex<Thread>) -> Option<MutexGuard<'_, Thread>> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Ok(thread) = thread.try_lock() {
            return Some(thread);
        }
        std::thread::yield_now();
    }
    thread.try_lock().ok()
}

fn write_visits(out: &mut impl Write, thread: &Thread, keys: &[String]) -> io::Result<()> {
    let names: Vec<_> = thread.names.iter().map(|name| quoted(name)).collect();
    let rows = (0..).zip(thread.visits.iter().zip(thread.values.chunks(keys.len())));
    let mut written = 0;
    for (id, (visit, row)) in rows {
        let name = &names[visit.name as usize];
        if !visit.has_ended {
            warn(&format!(
                "the region {name} was never ended, and is not in the JSON"
            ));
            continue;
        }
        write!(
            out,
            "{}\n        \"{id}\":{{\n          \"name\":{name},\n          \"parent_region_id\":\"{}\"",
            comma(written),
            visit.parent.map_or(-1, i64::from)
        )?;
        written += 1;
        let reads = thread.reads.get(&id);
        for (column, (key, value)) in keys.iter().zip(row).enumerate() {
            write!(out, ",\n          {key}:")?;
            let Some(reads) = reads else {
                write_value(out, *value)?;
                continue;
            };
            write!(out, "{{\n            \"region_value\":")?;
            write_value(out, *value)?;
            for (number, read) in (1..).zip(reads.chunks(keys.len())) {
                write!(out, ",\n            \"read_{number}\":")?;
                write_value(out, read[column])?;
            }
            write!(out, "\n          }}")?;
        }
        write!(out, "\n        }}")?;
    }
    Ok(())
}

fn write_value(out: &mut impl Write, value: Value) -> io::Result<()> {
    match value {
        Value::Whole(value) => write!(out, "\"{value}\""),
        // PAPI's reader takes a fraction only without the quotes.
        Value::Real(value) if value.is_finite() => write!(out, "{value:?}"),
        _ => write!(out, "null"),
    }
}
