//! Unsigned LEB128 numbers, and the few values that several frames share.

use ergscope_model::{NameId, PathId, Paths, Thread};

/// Appends numbers to a frame's content.
pub trait Put {
    fn put(&mut self, value: u64);

    /// A difference that may be negative, in zigzag form.
    fn put_difference(&mut self, value: u64, base: u64) {
        let difference = value.wrapping_sub(base) as i64;
        self.put((difference << 1 ^ difference >> 63) as u64);
    }

    fn put_thread(&mut self, thread: Thread, last: bool) {
        for field in [thread.process, thread.lane, thread.tid] {
            self.put(field.into());
        }
        self.put(u64::from(last) | u64::from(thread.nested) << 1);
    }

    fn put_paths(&mut self, paths: &Paths) {
        self.put(paths.count() as u64 - 1);
        for (_, parent, name) in paths.iter() {
            self.put(parent.0.into());
            self.put(name.0.into());
        }
    }
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }
}

/// Reads numbers. Each method gives `None` where the content is malformed.
#[derive(Clone, Copy)]
pub struct Take<'a>(pub &'a [u8]);

impl<'a> Take<'a> {
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let (&byte, rest) = self.0.split_first()?;
            self.0 = rest;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn small(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    pub fn name(&mut self) -> Option<NameId> {
        self.small().map(NameId)
    }

    #[inline]
    pub fn difference(&mut self, base: u64) -> Option<u64> {
        let zigzag = self.number()?;
        Some(base.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg()))
    }

    /// The time `start` plus the next number.
    pub fn after(&mut self, start: u64) -> Option<u64> {
        start.checked_add(self.number()?)
    }

    pub fn float(&mut self) -> Option<f64> {
        self.bytes(8)?.0.try_into().ok().map(f64::from_le_bytes)
    }

    pub fn bytes(&mut self, len: u64) -> Option<Take<'a>> {
        let (taken, rest) = self.0.split_at_checked(len.try_into().ok()?)?;
        self.0 = rest;
        Some(Take(taken))
    }

    /// A count, then that many items, each at least a byte long.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    /// The thread, and whether it ends here.
    pub fn thread(&mut self) -> Option<(Thread, bool)> {
        let (process, lane, tid, flags) =
            (self.small()?, self.small()?, self.small()?, self.number()?);
        Some((
            Thread {
                process,
                lane,
                tid,
                nested: flags & 2 != 0,
            },
            flags & 1 != 0,
        ))
    }

    pub fn paths(&mut self) -> Option<Paths> {
        let mut paths = Paths::default();
        for id in 1..=self.small()? {
            let parent = self.path(&paths)?;
            (paths.child(parent, self.name()?) == PathId(id)).then_some(())?;
        }
        (!paths.is_deeper_than(Paths::MAX_DEPTH)).then_some(paths)
    }

    pub fn path(&mut self, paths: &Paths) -> Option<PathId> {
        self.small()
            .map(PathId)
            .filter(|path| path.index() < paths.count())
    }
}
