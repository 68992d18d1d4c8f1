//! Makes a [`Pyramid`] in one pass.
//!
//! Among short pieces, a long one or a long gap would make every joined piece above it long, and
//! each walk would have to go all the way down to it. So such an outlier goes up alone.

use ergscope_store::varint::Put;

use super::page::Page;
use super::{FAN, Load, PAGE, Piece, Pyramid};
use crate::index::disk::{Disk, Extent};

/// An outlier with the gap before it lasts this many times as long as the last full group.
const OUTLIER: u64 = 4;
/// Each full group allows one outlier, and no more than this are saved up. So every level is
/// still a fraction of the one below.
const MOST_ALLOWED: u32 = 8;

/// The pieces of the level below that one stands for.
#[derive(Clone, Copy, Default)]
struct Group {
    members: usize,
    /// Whether it is, through all levels, a single piece of the lowest.
    is_exact: bool,
}

#[derive(Default)]
struct Level<T> {
    count: usize,
    /// How many pieces of the level below those stand for.
    covered: usize,
    pages: Vec<Extent>,
    /// The page in hand, and the end of its last piece.
    page: Page,
    end_ns: u64,
    /// The last pieces, which have not gone up yet.
    group: Group,
    joined: Piece<T>,
    outlier_ns: u64,
    outliers_allowed: u32,
}

impl<T: Load> Level<T> {
    /// The lowest level has nothing `below`.
    #[inline(always)]
    fn add(&mut self, piece: &Piece<T>, below: Option<Group>, disk: &mut Disk) {
        let mut pen = self.page.pen();
        if let Some(below) = below {
            if self.count.is_multiple_of(PAGE) {
                pen.put(self.covered as u64);
            }
            pen.put((below.members as u64) << 1 | u64::from(below.is_exact));
            self.covered += below.members;
        }
        pen.put(piece.start_ns.wrapping_sub(self.end_ns));
        pen.put(piece.length_ns());
        T::write(piece, &mut pen);
        pen.lift();
        self.end_ns = piece.end_ns;
        match self.group.members {
            0 => (self.joined, self.group.is_exact) = (*piece, below.is_none_or(|it| it.is_exact)),
            _ => self.joined.absorb(piece),
        }
        self.group.members += 1;
        self.count += 1;
        if self.count.is_multiple_of(PAGE) {
            self.store_page(disk);
        }
    }

    #[inline(never)]
    fn store_page(&mut self, disk: &mut Disk) {
        self.pages.push(disk.append(self.page.bytes()));
        self.page.clear();
        self.end_ns = 0;
    }
}

#[derive(Default)]
pub struct Builder<T> {
    lowest: Level<T>,
    above: Vec<Level<T>>,
}

impl<T: Load> Builder<T> {
    /// It must not start before the last one ends.
    #[inline(always)]
    pub fn push(&mut self, piece: Piece<T>, disk: &mut Disk) {
        self.add(0, &piece, None, disk);
    }

    #[inline(always)]
    fn level(&mut self, height: usize) -> &mut Level<T> {
        match height.checked_sub(1) {
            None => &mut self.lowest,
            Some(index) => &mut self.above[index],
        }
    }

    #[inline(always)]
    fn add(&mut self, height: usize, piece: &Piece<T>, below: Option<Group>, disk: &mut Disk) {
        let level = self.level(height);
        let reach_ns = piece.end_ns.wrapping_sub(level.joined.end_ns);
        let is_outlier = reach_ns > level.outlier_ns && level.outliers_allowed > 0;
        if is_outlier {
            level.outliers_allowed -= 1;
            self.carry(height, disk);
        }
        let level = self.level(height);
        level.add(piece, below, disk);
        if is_outlier || level.group.members == FAN {
            self.carry(height, disk);
        }
    }

    /// Passes a level's last pieces up as one.
    #[inline(never)]
    fn carry(&mut self, height: usize, disk: &mut Disk) {
        let level = self.level(height);
        let (joined, mut group) = (level.joined, std::mem::take(&mut level.group));
        match group.members {
            0 => return,
            FAN => {
                level.outlier_ns = joined.length_ns().saturating_mul(OUTLIER);
                level.outliers_allowed = MOST_ALLOWED.min(level.outliers_allowed + 1);
            }
            _ => {}
        }
        group.is_exact &= group.members == 1;
        if height == self.above.len() {
            self.above.reserve_exact(1);
            self.above.push(Level::default());
        }
        self.add(height + 1, &joined, Some(group), disk);
    }

    pub fn finish(mut self, disk: &mut Disk) -> Pyramid<T> {
        let (mut counts, mut pages) = (Vec::new(), Vec::new());
        for height in 0.. {
            let level = self.level(height);
            if !level.count.is_multiple_of(PAGE) {
                level.store_page(disk);
            }
            counts.push(level.count);
            pages.append(&mut level.pages);
            if level.count <= PAGE {
                break;
            }
            self.carry(height, disk);
        }
        Pyramid {
            counts: counts.into(),
            pages: pages.into(),
            load: std::marker::PhantomData,
        }
    }
}
