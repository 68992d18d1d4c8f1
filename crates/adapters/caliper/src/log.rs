//! Messages for the user: each once, from the first rank, where `CALI_LOG_LOGFILE` says.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::File;
use std::io::Write;

use ergscope_adapter_freestanding::{look_up, variable};
use ergscope_unsupported::Unsupported;
use ergscope_wire::launcher::Placement;

use crate::lock::Shared;

static TOLD: Shared<BTreeSet<String>> = Shared::new(BTreeSet::new());
static DESTINATION: Shared<Option<String>> = Shared::new(None);

pub fn send_to(destination: Option<String>) {
    DESTINATION.with(|current| *current = destination);
}

fn is_new(text: &str) -> bool {
    TOLD.with(|told| !told.contains(text) && told.insert(text.into()))
}

/// Names in one line the settings that were not named before.
pub fn unsupported(settings: impl IntoIterator<Item = String>) {
    let mut all = Unsupported::new("Caliper");
    (settings.into_iter().filter(|it| is_new(it))).for_each(|it| all.add(it, ""));
    if let Some(message) = all.message() {
        say(&format!("ergscope: {message}"));
    }
}

pub fn warn(message: &str) {
    if is_new(message) {
        say(&format!("ergscope: Caliper: {message}"));
    }
}

/// In Caliper's form, for which scripts look.
pub fn error(source: &str, message: &str) {
    if is_new(message) {
        say(&format!("== CALIPER: {source}: error: {message}"));
    }
}

pub fn is_first_rank() -> bool {
    let set = |name: &CStr| Some(variable(name)).filter(|value| !value.is_empty());
    Placement::find(set).is_none_or(|place| place.rank == 0)
}

fn say(message: &str) {
    if !is_first_rank() {
        return;
    }
    let line = message.replace(char::is_control, " ") + "\n";
    let to_file = |path: &str| File::options().append(true).create(true).open(path);
    // Standard output is the program's alone.
    let _ = look_up(|| match DESTINATION.with(|it| it.clone()).as_deref() {
        Some("none") => Ok(()),
        None | Some("stderr" | "stdout") => std::io::stderr().write_all(line.as_bytes()),
        Some(path) => (to_file(path).and_then(|mut file| file.write_all(line.as_bytes())))
            .or_else(|_| std::io::stderr().write_all(line.as_bytes())),
    });
}
