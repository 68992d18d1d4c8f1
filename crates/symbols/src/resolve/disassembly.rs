//! Asks the vendors' disassemblers for the text of GPU instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;
use std::{env, thread};

use rustc_hash::FxHashMap;

/// The kernel refuses a longer argument; the whole file is then disassembled.
const MAX_ARGUMENT_BYTES: usize = 100 << 10;

/// Debian and Ubuntu put the version in the tool's name. 14 is the first that reads gfx90a well.
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 14..=30;

/// By address.
pub type Instructions = FxHashMap<u64, String>;

/// A cubin's code section.
pub struct Section {
    pub start: u64,
    /// Of the function that it starts with.
    pub symbol_index: usize,
}

/// `bin` below each variable's folder, then `PATH`, then `usual`.
fn folders(variables: &[&str], bin: &str, usual: &str) -> Vec<PathBuf> {
    let named = variables.iter().filter_map(env::var_os);
    let mut folders: Vec<_> = named.map(|root| Path::new(&root).join(bin)).collect();
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.push(Path::new(usual).join(bin));
    folders.retain(|folder| folder.is_absolute());
    folders
}

/// The instructions at the sorted `addresses`, which lie in `symbols`.
pub fn amd(
    code: &[u8],
    symbols: BTreeSet<&str>,
    addresses: &[u64],
    deadline: Instant,
) -> Instructions {
    let folders = folders(&["ROCM_PATH"], "llvm/bin", "/opt/rocm");
    let versions = LLVM_VERSIONS.rev().map(|it| format!("llvm-objdump-{it}"));
    let names = ["llvm-objdump".to_owned()].into_iter().chain(versions);
    let tools = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    let only = Vec::from_iter(symbols).join(",");
    let only = match only.len() {
        1..MAX_ARGUMENT_BYTES => format!("--disassemble-symbols={only}"),
        _ => "--disassemble".to_owned(),
    };
    let mut found = Instructions::default();
    // One that is older than the GPU fails, or prints only data.
    for tool in tools.filter(|tool| tool.is_file()) {
        run(Command::new(tool).arg(&only), code, deadline, |line| {
            let wanted = amd_line(line).filter(|(at, _)| addresses.binary_search(at).is_ok());
            found.extend(wanted.map(|(address, text)| (address, tidy(text))));
        });
        if !found.is_empty() || addresses.is_empty() {
            break;
        }
    }
    found
}

/// Reads `s_waitcnt lgkmcnt(0)   // 000000001618: BF8CC07F`.
fn amd_line(line: &str) -> Option<(u64, &str)> {
    let (text, comment) = line.split_once("// ")?;
    let address = u64::from_str_radix(comment.split_once(':')?.0, 16).ok()?;
    Some((address, text.trim())).filter(|(_, text)| !text.starts_with(['.', '<']))
}

/// The instructions at the sorted `addresses`, which lie in these sections by name.
pub fn nvidia(
    code: &[u8],
    sections: &BTreeMap<&str, Section>,
    addresses: &[u64],
    deadline: Instant,
) -> Instructions {
    let folders = folders(&["CUDA_HOME", "CUDA_PATH"], "bin", "/usr/local/cuda");
    let tools = folders.iter().map(|folder| folder.join("nvdisasm"));
    let only: Vec<_> = (sections.values().map(|it| it.symbol_index.to_string())).collect();
    let mut found = Instructions::default();
    for tool in tools.filter(|tool| tool.is_file() && !only.is_empty()) {
        let mut command = Command::new(tool);
        command.args(["--print-code", "--no-dataflow", "-fun", &only.join(",")]);
        let mut start = None;
        run(&mut command, code, deadline, |line| {
            if let Some(rest) = line.trim_start().strip_prefix(".section") {
                let name = rest.trim_start().split(',').next().unwrap_or_default();
                start = sections.get(name).map(|section| section.start);
            } else if let Some((start, (offset, text))) = start.zip(nvidia_line(line))
                && addresses.binary_search(&start.wrapping_add(offset)).is_ok()
            {
                found.insert(start.wrapping_add(offset), tidy(text));
            }
        });
        if !found.is_empty() {
            break;
        }
    }
    found
}

/// Reads `/*0080*/   FFMA R0, R2, R2, 1.5 ;`.
fn nvidia_line(line: &str) -> Option<(u64, &str)> {
    let (offset, text) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
    Some((
        u64::from_str_radix(offset, 16).ok()?,
        text.split_once(';')?.0,
    ))
}

fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs `command` on a file that holds `code`, and gives each line that it prints in time.
fn run(command: &mut Command, code: &[u8], deadline: Instant, mut each: impl FnMut(&str)) {
    const WAITING_LINES: usize = 4096;
    let mut start = || {
        deadline.checked_duration_since(Instant::now())?;
        let mut file = tempfile::NamedTempFile::with_prefix(".ergscope-scratch-").ok()?;
        file.write_all(code).ok()?;
        command.arg(file.path()).stdin(Stdio::null());
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        Some((file, child.ok()?))
    };
    let Some((_file, mut child)) = start() else {
        return;
    };
    let (sender, lines) = mpsc::sync_channel(WAITING_LINES);
    let output = child.stdout.take().map(BufReader::new);
    // Without the thread the channel is closed, and the tool is ended at once.
    let _ = thread::Builder::new().spawn(move || {
        let lines = output.into_iter().flat_map(|output| output.split(b'\n'));
        (lines.map_while(Result::ok)).try_for_each(|line| sender.send(line))
    });
    let left = || deadline.checked_duration_since(Instant::now());
    while let Some(line) = left().and_then(|left| lines.recv_timeout(left).ok()) {
        each(&String::from_utf8_lossy(&line));
    }
    let _ = child.kill();
    let _ = child.wait();
}
