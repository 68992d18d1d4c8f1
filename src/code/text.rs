//! Keeps the text of the source lines on which samples fell.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use ergscope_model::{CodeFact, Fact, Location};

/// These bound what a run grows by, and the time that a slow file server can add to its close.
const MAX_LINES: usize = 20_000;
const MAX_FILES: usize = 1_000;
const MAX_LINE_CHARS: usize = 200;
const MAX_FILE_BYTES: u64 = 64 << 20;

/// By file and line: when the oldest code that has it was built, on the wall clock.
#[derive(Default)]
pub struct HotLines {
    files: BTreeMap<Arc<str>, BTreeMap<u32, u64>>,
    lines: usize,
}

impl HotLines {
    /// Wants the lines of `location`, as they were at `built_ns`.
    pub fn add(&mut self, location: &Location, built_ns: u64) {
        for frame in &location.frames {
            // A relative path counts from a folder that the compiler did not record.
            let file = frame.file.as_ref().filter(|file| file.starts_with('/'));
            let (Some(file), Some(line)) = (file, frame.line) else {
                continue;
            };
            let has_room = self.files.len() < MAX_FILES || self.files.contains_key(file);
            if has_room && self.lines < MAX_LINES {
                let lines = self.files.entry(Arc::clone(file)).or_default();
                self.lines += usize::from(!lines.contains_key(&line));
                let oldest_ns = lines.entry(line).or_insert(built_ns);
                *oldest_ns = built_ns.min(*oldest_ns);
            }
        }
    }

    pub fn read(self) -> impl Iterator<Item = Fact> {
        self.files.into_iter().filter_map(|(file, wanted)| {
            let lines = read(Path::new(&*file), wanted).filter(|lines| !lines.is_empty())?;
            let file = file.to_string();
            Some(Fact::Code(CodeFact::Text { file, lines }))
        })
    }
}

fn read(path: &Path, mut wanted: BTreeMap<u32, u64>) -> Option<Vec<(u32, String)>> {
    let file = open_plain(path)?;
    // In a file that was edited since, the number may be another line's.
    let modified_ns = modified_ns(&file)?;
    wanted.retain(|_, built_ns| modified_ns <= *built_ns);
    let (&last, _) = wanted.last_key_value()?;
    let lines = BufReader::new(std::io::Read::take(file, MAX_FILE_BYTES)).split(b'\n');
    let numbered = (1..=last).zip(lines.map_while(Result::ok));
    let kept = numbered.filter(|(number, _)| wanted.contains_key(number));
    Some(kept.map(|(number, line)| (number, tidy(&line))).collect())
}

fn tidy(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let mut chars = line.trim_start_matches('\u{feff}').trim().chars();
    let mut kept: String = chars.by_ref().take(MAX_LINE_CHARS).collect();
    kept.extend(chars.next().map(|_| '…'));
    kept
}

/// Code compiled from a pipe names it as its source, and opening that could block.
pub fn open_plain(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

pub fn modified_ns(file: &File) -> Option<u64> {
    let modified = file.metadata().ok()?.modified().ok()?;
    let since = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().ok()
}
