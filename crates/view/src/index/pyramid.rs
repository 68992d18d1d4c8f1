//! A row of pieces in the order of time, at every resolution.
//!
//! The lowest level has the pieces themselves, and each level above joins up to [`FAN`] of the
//! one below. A walk starts at the top and opens only those pieces that are too long for its
//! purpose. They do not overlap, so its cost follows the pixels and not the pieces.

mod builder;
mod page;

use std::io;
use std::ops::Range;

use ergscope_store::varint::{Put, Take};

pub use builder::Builder;

use super::disk::{Disk, Extent};

const FAN: usize = 8;
/// So many pieces of a level are stored and read together. The top level has no more.
const PAGE: usize = 64;

/// What a piece holds besides its times.
pub trait Load: Copy + Default {
    fn absorb(&mut self, later: &Self);
    /// At most five numbers.
    fn write(piece: &Piece<Self>, out: &mut impl Put);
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

pub struct Pyramid<T> {
    /// Both go level by level, from the lowest.
    counts: Box<[usize]>,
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
    /// Each with its members in the level below, which are none if it is exact.
    pieces: Vec<(Piece<T>, Range<usize>)>,
}

impl<T: Load> Walk<'_, T> {
    /// False if the walk is over.
    fn through(
        &mut self,
        height: usize,
        mut indices: Range<usize>,
        see: &mut impl FnMut(&Piece<T>, bool) -> Go,
    ) -> io::Result<bool> {
        while let Some(index) = match self.backwards {
            true => indices.next_back(),
            false => indices.next(),
        } {
            if self.levels[height].page != Some(index / PAGE) {
                (self.load(height, index / PAGE)?).ok_or(io::ErrorKind::InvalidData)?;
            }
            let (piece, members) = &self.levels[height].pieces[index % PAGE];
            let goes_on = match see(piece, !members.is_empty()) {
                Go::Home => false,
                Go::Inside if !members.is_empty() => {
                    self.through(height - 1, members.clone(), see)?
                }
                _ => true,
            };
            if !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if the bytes are not as they were written.
    fn load(&mut self, height: usize, page: usize) -> io::Result<Option<()>> {
        let level = &mut self.levels[height];
        self.disk.read(level.pages[page], &mut self.bytes)?;
        level.page = Some(page);
        level.pieces.clear();
        let (mut bytes, mut end_ns) = (Take(&self.bytes), 0_u64);
        let mut decode = || {
            let mut first = if height > 0 {
                bytes.number()? as usize
            } else {
                0
            };
            for _ in 0..PAGE.min(level.count - page * PAGE) {
                let group = if height > 0 {
                    bytes.number()? as usize
                } else {
                    0
                };
                let (count, is_exact) = (group >> 1, group & 1 == 1);
                let start_ns = end_ns.wrapping_add(bytes.number()?);
                end_ns = bytes.after(start_ns)?;
                let piece = Piece {
                    start_ns,
                    end_ns,
                    load: T::read(start_ns, end_ns - start_ns, &mut bytes)?,
                };
                (level.pieces).push((piece, first..first + if is_exact { 0 } else { count }));
                first += count;
            }
            Some(())
        };
        Ok(decode())
    }
}

impl<T: Load> Pyramid<T> {
    /// How many pieces it was given.
    pub fn count(&self) -> usize {
        self.counts[0]
    }

    /// Shows `see` the pieces in order, from the top, each with whether it is joined.
    pub fn walk(
        &self,
        disk: &Disk,
        backwards: bool,
        mut see: impl FnMut(&Piece<T>, bool) -> Go,
    ) -> io::Result<()> {
        let mut rest = &self.pages[..];
        let levels = self.counts.iter().map(|&count| {
            let pages;
            (pages, rest) = rest.split_at(count.div_ceil(PAGE));
            Reading {
                count,
                pages,
                page: None,
                pieces: Vec::new(),
            }
        });
        let mut walk = Walk {
            disk,
            backwards,
            bytes: Vec::new(),
            levels: levels.collect(),
        };
        let top = self.counts.len() - 1;
        walk.through(top, 0..self.counts[top], &mut see).map(drop)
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
