//! A row of pieces in the order of time, at every resolution.
//!
//! The lowest level has the pieces themselves, and each level above joins [`FAN`] of the one
//! below. A walk starts at the top and opens only those pieces that are too long for its purpose.
//! They do not overlap, so its cost follows the pixels and not the pieces, however they cluster.

use std::io;

use ergscope_store::varint::{Put, Take};

use super::disk::{Disk, Extent};

const FAN: usize = 8;
/// So many pieces of a level are stored and read together. The top level has no more.
const PAGE: usize = 64;

/// What a piece holds besides its times.
pub trait Load: Copy + Default {
    fn absorb(&mut self, later: &Self);
    fn write(piece: &Piece<Self>, out: &mut Vec<u8>);
    fn read(start_ns: u64, length_ns: u64, bytes: &mut Take<'_>) -> Option<Self>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Piece<T> {
    pub start_ns: u64,
    pub end_ns: u64,
    pub load: T,
}

impl<T: Load> Piece<T> {
    #[inline(always)]
    pub fn length_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    #[inline(always)]
    fn absorb(&mut self, later: &Self) {
        self.end_ns = later.end_ns;
        self.load.absorb(&later.load);
    }
}

#[derive(Default)]
struct Level<T> {
    count: usize,
    /// The page in hand, and the end of its last piece.
    bytes: Vec<u8>,
    end_ns: u64,
    /// The last pieces joined, for the level above.
    joined: Piece<T>,
    pages: Vec<Extent>,
}

impl<T: Load> Level<T> {
    /// Says whether `joined` is complete.
    #[inline(always)]
    fn add(&mut self, piece: &Piece<T>) -> bool {
        self.bytes.put(piece.start_ns.wrapping_sub(self.end_ns));
        self.bytes.put(piece.length_ns());
        T::write(piece, &mut self.bytes);
        self.end_ns = piece.end_ns;
        match self.count % FAN {
            0 => self.joined = *piece,
            _ => self.joined.absorb(piece),
        }
        self.count += 1;
        self.count % FAN == 0
    }

    fn store_page(&mut self, disk: &mut Disk) {
        self.pages.push(disk.append(&self.bytes));
        self.bytes.clear();
        self.end_ns = 0;
    }
}

/// Makes a [`Pyramid`] in one pass.
#[derive(Default)]
pub struct Builder<T> {
    lowest: Level<T>,
    above: Vec<Level<T>>,
}

impl<T: Load> Builder<T> {
    /// It must not start before the last one ends.
    #[inline(always)]
    pub fn push(&mut self, piece: Piece<T>, disk: &mut Disk) {
        if self.lowest.add(&piece) {
            self.carry(0, disk);
        }
    }

    fn level(&mut self, height: usize) -> &mut Level<T> {
        if height > self.above.len() {
            self.above.push(Level::default());
        }
        match height.checked_sub(1) {
            None => &mut self.lowest,
            Some(index) => &mut self.above[index],
        }
    }

    /// Passes a level's joined pieces up.
    #[inline(never)]
    fn carry(&mut self, mut height: usize, disk: &mut Disk) {
        loop {
            let level = self.level(height);
            if level.count % PAGE == 0 {
                level.store_page(disk);
            }
            let joined = level.joined;
            height += 1;
            if !self.level(height).add(&joined) {
                return;
            }
        }
    }

    pub fn finish(mut self, disk: &mut Disk) -> Pyramid<T> {
        let mut pages = Vec::new();
        for height in 0.. {
            let count = self.level(height).count;
            if count > PAGE && count % FAN != 0 {
                self.carry(height, disk);
            }
            let level = self.level(height);
            if !level.bytes.is_empty() {
                level.store_page(disk);
            }
            pages.append(&mut level.pages);
            if count <= PAGE {
                break;
            }
        }
        Pyramid {
            count: self.lowest.count,
            pages: pages.into(),
            load: std::marker::PhantomData,
        }
    }
}

#[derive(Default)]
pub struct Pyramid<T> {
    count: usize,
    /// Level by level, from the lowest.
    pages: Box<[Extent]>,
    load: std::marker::PhantomData<T>,
}

/// What a walk does after seeing a piece.
#[derive(Clone, Copy, PartialEq)]
pub enum Go {
    Past,
    /// One that is not joined is passed.
    Inside,
    Home,
}

/// A stretch of time, and how long a pixel lasts in it.
#[derive(Clone, Copy)]
pub struct Window {
    pub from_ns: u64,
    pub to_ns: u64,
    /// With 0, nothing is merged.
    pub step_ns: u64,
    /// Pixels lie at multiples of the step from here, so that a pan does not regroup pieces.
    pub origin_ns: u64,
}

impl Window {
    fn end_of_pixel(&self, time_ns: u64) -> u64 {
        let passed_ns = time_ns.wrapping_sub(self.origin_ns) as i64;
        time_ns + self.step_ns - passed_ns.rem_euclid(self.step_ns as i64) as u64
    }
}

struct Walk<'a, T> {
    disk: &'a Disk,
    backwards: bool,
    bytes: Vec<u8>,
    levels: Vec<Reading<'a, T>>,
}

/// A level, with the page that was read last.
struct Reading<'a, T> {
    count: usize,
    pages: &'a [Extent],
    page: Option<usize>,
    pieces: Vec<Piece<T>>,
}

impl<T: Load> Walk<'_, T> {
    /// Sees up to `count` pieces of one page. False if the walk is over.
    fn through(
        &mut self,
        height: usize,
        (first, count): (usize, usize),
        see: &mut impl FnMut(&Piece<T>, bool) -> Go,
    ) -> io::Result<bool> {
        self.load(height, first / PAGE)?;
        let count = count.min(self.levels[height].count - first);
        for turn in 0..count {
            let index = first
                + if self.backwards {
                    count - 1 - turn
                } else {
                    turn
                };
            match see(&self.levels[height].pieces[index % PAGE], height > 0) {
                Go::Home => return Ok(false),
                Go::Inside if height > 0 => {
                    if !self.through(height - 1, (index * FAN, FAN), see)? {
                        return Ok(false);
                    }
                }
                _ => {}
            }
        }
        Ok(true)
    }

    fn load(&mut self, height: usize, page: usize) -> io::Result<()> {
        let level = &mut self.levels[height];
        if level.page.replace(page) == Some(page) {
            return Ok(());
        }
        self.disk.read(level.pages[page], &mut self.bytes)?;
        let (mut bytes, mut end_ns) = (Take(&self.bytes), 0_u64);
        let mut next = || {
            let (start_ns, length_ns) = (end_ns.wrapping_add(bytes.number()?), bytes.number()?);
            end_ns = start_ns.checked_add(length_ns)?;
            Some(Piece {
                start_ns,
                end_ns,
                load: T::read(start_ns, length_ns, &mut bytes)?,
            })
        };
        level.pieces.clear();
        for _ in 0..PAGE.min(level.count - page * PAGE) {
            level.pieces.push(next().ok_or(io::ErrorKind::InvalidData)?);
        }
        Ok(())
    }
}

impl<T: Load> Pyramid<T> {
    /// How many pieces it was given.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Shows `see` the pieces in order, from the top, each with whether it is joined.
    pub fn walk(
        &self,
        disk: &Disk,
        backwards: bool,
        mut see: impl FnMut(&Piece<T>, bool) -> Go,
    ) -> io::Result<()> {
        let (mut levels, mut pages, mut count) = (Vec::new(), &self.pages[..], self.count);
        while !pages.is_empty() {
            let (own, above) = pages.split_at(count.div_ceil(PAGE));
            levels.push(Reading {
                count,
                pages: own,
                page: None,
                pieces: Vec::new(),
            });
            (pages, count) = (above, count.div_ceil(FAN));
        }
        let Some(top) = levels.len().checked_sub(1) else {
            return Ok(());
        };
        let mut walk = Walk {
            disk,
            backwards,
            bytes: Vec::new(),
            levels,
        };
        walk.through(top, (0, PAGE), &mut see).map(drop)
    }

    /// Gives what touches the window. Pieces shorter than a pixel that start in one are merged.
    pub fn slice(
        &self,
        disk: &Disk,
        window: Window,
        mut each: impl FnMut(&Piece<T>),
    ) -> io::Result<()> {
        let (mut held, mut takes_until_ns) = (None::<Piece<T>>, 0);
        self.walk(disk, false, |piece, is_joined| {
            let is_short = piece.length_ns() < window.step_ns;
            if piece.start_ns > window.to_ns {
                return Go::Home;
            } else if piece.end_ns < window.from_ns {
                return Go::Past;
            } else if is_joined && !is_short {
                return Go::Inside;
            }
            match &mut held {
                Some(held) if is_short && piece.start_ns < takes_until_ns => held.absorb(piece),
                _ => {
                    held.replace(*piece).iter().for_each(&mut each);
                    takes_until_ns = match is_short {
                        true => window.end_of_pixel(piece.start_ns),
                        false => 0,
                    };
                }
            }
            Go::Past
        })?;
        held.iter().for_each(each);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
