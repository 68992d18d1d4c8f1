//! Where a process's code lies.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::process::{Pid, test_kill_process};

use crate::image::{Image, Images};

/// A stack that goes wrong ends in addresses that no list of mappings explains.
const PAUSE_AFTER_VAIN_LOOK: Duration = Duration::from_millis(500);

/// Executable memory.
#[derive(Clone)]
pub struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    file: Rc<MappedFile>,
}

struct MappedFile {
    inode: u64,
    path: Box<OsStr>,
    image: OnceCell<Option<Rc<Image>>>,
}

impl Mapping {
    pub fn new(addresses: Range<u64>, offset: u64, inode: u64, path: &OsStr) -> Self {
        let file = Rc::new(MappedFile {
            inode,
            path: path.into(),
            image: OnceCell::new(),
        });
        Self {
            addresses,
            offset,
            file,
        }
    }

    /// From a line of `/proc/PID/maps`, if that is of executable memory.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = text()?.split_once('-')?;
        text().filter(|access| access.contains('x'))?;
        let (offset, _device, inode) = (hex(text()?)?, text()?, text()?.parse().ok()?);
        let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start());
        Some(Self::new(hex(start)?..hex(end)?, offset, inode, path))
    }

    fn part(&self, addresses: Range<u64>) -> Self {
        Self {
            offset: self
                .offset
                .wrapping_add(addresses.start - self.addresses.start),
            addresses,
            file: Rc::clone(&self.file),
        }
    }

    /// The file, and the address that it gives to `address`. `None` for code without a file.
    pub fn locate(&self, address: u64, pid: u32, images: &mut Images) -> Option<(&Rc<Image>, u64)> {
        let MappedFile { inode, path, image } = &*self.file;
        let image = image
            .get_or_init(|| images.open(pid, path, *inode))
            .as_ref()?;
        let offset = self.offset.wrapping_add(address - self.addresses.start);
        Some((image, image.address_at(offset)))
    }
}

/// A process's mappings. A forked child shares them until either adds one.
#[derive(Clone, Default)]
pub struct Space {
    by_start: Rc<BTreeMap<u64, Mapping>>,
    is_stale: bool,
    looked_in_vain: Option<Instant>,
}

impl Space {
    pub fn find(&self, address: u64) -> Option<&Mapping> {
        let (_, mapping) = self.by_start.range(..=address).next_back()?;
        mapping.addresses.contains(&address).then_some(mapping)
    }

    /// It takes the place of what was there.
    pub fn add(&mut self, new: Mapping) {
        let (by_start, Range { start, end }) =
            (Rc::make_mut(&mut self.by_start), new.addresses.clone());
        while let Some((&key, old)) = by_start.range(..end).next_back()
            && old.addresses.end > start
        {
            let rests = [old.addresses.start..start, end..old.addresses.end];
            let rests = rests.map(|rest| (!rest.is_empty()).then(|| old.part(rest)));
            by_start.remove(&key);
            by_start.extend(
                rests
                    .into_iter()
                    .flatten()
                    .map(|it| (it.addresses.start, it)),
            );
        }
        by_start.insert(start, new);
    }

    /// Has the next sample look afresh.
    pub fn distrust(&mut self) {
        self.is_stale = true;
    }

    /// Before a sample at `instruction` is unwound.
    pub fn prepare(&mut self, instruction: u64, maps: &dyn Fn() -> Option<Vec<u8>>) {
        if self.is_stale || self.find(instruction).is_none() {
            self.is_stale &= !self.replace(instruction, maps);
        }
    }

    /// Whether a return address is in code, which may have been loaded since the last look.
    pub fn discover(&mut self, address: u64, maps: &dyn Fn() -> Option<Vec<u8>>) -> bool {
        if self.find(address).is_some() {
            return true;
        }
        if (self.looked_in_vain).is_some_and(|then| then.elapsed() < PAUSE_AFTER_VAIN_LOOK) {
            return false;
        }
        let is_found = self.replace(address, maps);
        self.looked_in_vain = (!is_found).then(Instant::now);
        is_found
    }

    /// Mappings that lack `address` may be those of the process's next program, and are ignored.
    fn replace(&mut self, address: u64, maps: &dyn Fn() -> Option<Vec<u8>>) -> bool {
        let text = maps().unwrap_or_default();
        let mut mappings: Vec<_> = (text.split(|&byte| byte == b'\n'))
            .filter_map(Mapping::parse)
            .collect();
        if !mappings.iter().any(|it| it.addresses.contains(&address)) {
            return false;
        }
        for new in &mut mappings {
            // A file that was opened stays known after it is deleted.
            let old = self.find(new.addresses.start);
            if let Some(old) = old.filter(|old| {
                let path = new.file.path.as_bytes();
                old.file.inode == new.file.inode
                    && path.strip_suffix(b" (deleted)") == Some(old.file.path.as_bytes())
            }) {
                new.file = Rc::clone(&old.file);
            }
        }
        let by_start = mappings.into_iter().map(|it| (it.addresses.start, it));
        self.by_start = Rc::new(by_start.collect());
        true
    }
}

/// The first thread's list is empty once it has ended, while others may go on.
pub fn read_maps(pid: u32, tid: u32) -> Option<Vec<u8>> {
    let read = |path| std::fs::read(path).ok().filter(|text| !text.is_empty());
    read(format!("/proc/{pid}/maps")).or_else(|| read(format!("/proc/{pid}/task/{tid}/maps")))
}

pub fn has_ended(pid: u32) -> bool {
    let pid = Pid::from_raw(pid.min(i32::MAX as u32) as i32);
    pid.is_none_or(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

/// What is known of each process, until it has ended.
#[derive(Default)]
pub struct Processes<T>(FxHashMap<u32, (T, bool)>);

impl<T: Default> Processes<T> {
    pub fn get(&mut self, pid: u32) -> &mut T {
        let (process, is_doomed) = self.0.entry(pid).or_default();
        *is_doomed = false;
        process
    }

    pub fn each(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut().map(|(process, _)| process)
    }

    /// It takes two calls, since an ended process's last samples may still be on their way.
    pub fn forget_ended(&mut self) {
        (self.0).retain(|&pid, (_, is_doomed)| !std::mem::replace(is_doomed, has_ended(pid)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_cuts_those_that_it_overlaps() {
        let mut space = Space::default();
        for (addresses, inode) in [
            (0..100, 1),
            (100..200, 2),
            (200..300, 3),
            (50..250, 4),
            (60..70, 5),
        ] {
            space.add(Mapping::new(addresses, 1000, inode, "/lib".as_ref()));
        }
        let at = |address| {
            let found = space.find(address)?;
            Some((
                found.file.inode,
                found.offset + address - found.addresses.start,
            ))
        };
        let found = [49, 50, 65, 70, 249, 250].map(|address| at(address).unwrap());
        assert_eq!(
            found,
            [
                (1, 1049),
                (4, 1000),
                (5, 1005),
                (4, 1020),
                (4, 1199),
                (3, 1050)
            ]
        );
        assert_eq!(at(300), None);
    }

    #[test]
    fn a_path_keeps_its_spaces_and_only_code_is_listed() {
        let line = b"7f00-7f10 r-xp 00001000 fe:01 42        /my dir/lib a.so";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!(&*mapping.file.path, "/my dir/lib a.so");
        assert_eq!(
            (mapping.addresses, mapping.offset),
            (0x7f00..0x7f10, 0x1000)
        );
        assert!(Mapping::parse(b"7f00-7f10 rw-p 00001000 fe:01 42 /data").is_none());
        assert!(Mapping::parse(b"7f00-7f10 rwxp 00000000 00:00 0 ").is_some());
    }
}
