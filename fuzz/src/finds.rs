//! Keeps the shortest input for each place that panics, and lets the fuzzer go on.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::{backtrace::Backtrace, fs};

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
/// The last panic's place, and its message.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

/// Without this, the first panic ends the process.
pub fn keep_in(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map_or_else(String::new, |it| {
            let file = it.file().rsplit("crates/").next().unwrap_or_default();
            format!("{file}-{}", it.line())
        });
        let name = place.replace('/', "-").replace("..-", "");
        let is_new = !FOLDER.wait().join(&name).exists();
        let trace = is_new.then(Backtrace::force_capture);
        let message = trace.map(|trace| format!("{panic}\n{trace}"));
        *PANIC.lock().unwrap() = (name, message.unwrap_or_default());
    }));
}

pub fn watch(input: &[u8], target: impl FnOnce()) {
    if panic::catch_unwind(AssertUnwindSafe(target)).is_ok() {
        return;
    }
    let (name, message) = &*PANIC.lock().unwrap();
    let file = FOLDER.wait().join(name);
    if !message.is_empty() {
        fs::write(file.with_file_name(format!("{name}.txt")), message).unwrap();
    }
    if !fs::metadata(&file).is_ok_and(|it| it.len() <= input.len() as u64) {
        fs::write(file, input).unwrap();
    }
}
