//! A tree of call paths.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::NameId;

/// A call path's number in its [`Paths`]. A parent's is lower than its children's.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct PathId(pub u32);

impl PathId {
    /// The empty path: no region is open.
    pub const ROOT: Self = Self(0);

    /// For tables that have a row a path.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Call paths, each stored as its parent and its last name.
#[derive(Clone, Debug, PartialEq)]
pub struct Paths {
    steps: Vec<(PathId, NameId)>,
    ids: FxHashMap<u64, PathId>,
}

impl Default for Paths {
    fn default() -> Self {
        Self {
            steps: vec![Default::default()],
            ids: FxHashMap::default(),
        }
    }
}

impl Serialize for Paths {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.steps[1..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Paths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut paths = Self::default();
        for (parent, name) in Vec::<(PathId, NameId)>::deserialize(deserializer)? {
            if parent.index() >= paths.count() {
                return Err(serde::de::Error::custom("a path comes before its parent"));
            }
            paths.add(parent, name);
        }
        Ok(paths)
    }
}

#[inline]
fn key(parent: PathId, name: NameId) -> u64 {
    u64::from(parent.0) << 32 | u64::from(name.0)
}

impl Paths {
    /// No recording has a longer path: the open regions, then callers, calls and GPU work.
    pub const MAX_DEPTH: usize = 2 * crate::MAX_DEPTH;

    /// Whether a path is longer than `depth`. Work along paths grows with the square of that.
    pub fn is_deeper_than(&self, depth: usize) -> bool {
        if self.count() <= depth + 1 {
            return false;
        }
        let mut depths = vec![0_u32];
        self.iter().any(|(path, parent, _)| {
            depths.push(depths[parent.index()] + 1);
            depths[path.index()] as usize > depth
        })
    }

    /// How many there are, with the root.
    pub fn count(&self) -> usize {
        self.steps.len()
    }

    /// The path that extends `parent` by `name`, if it exists.
    #[inline]
    pub fn find(&self, parent: PathId, name: NameId) -> Option<PathId> {
        self.ids.get(&key(parent, name)).copied()
    }

    /// The path that extends `parent` by `name`, added if it is new.
    #[inline]
    pub fn child(&mut self, parent: PathId, name: NameId) -> PathId {
        self.find(parent, name)
            .unwrap_or_else(|| self.add(parent, name))
    }

    #[cold]
    fn add(&mut self, parent: PathId, name: NameId) -> PathId {
        let id = PathId(self.steps.len() as u32);
        self.steps.push((parent, name));
        self.ids.insert(key(parent, name), id);
        id
    }

    /// The path without its last name. The root is its own parent.
    #[inline]
    pub fn parent(&self, path: PathId) -> PathId {
        self.steps[path.index()].0
    }

    /// The last name of a path other than the root.
    pub fn name(&self, path: PathId) -> NameId {
        self.steps[path.index()].1
    }

    /// Every path but the root as (id, parent, last name), parents first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (PathId, PathId, NameId)> {
        let steps = self.steps.iter().enumerate().skip(1);
        steps.map(|(id, &(parent, name))| (PathId(id as u32), parent, name))
    }

    /// By path: whether its last name is nowhere above it. A name's inclusive figure is the sum of
    /// those of such paths.
    pub fn are_outermost(&self) -> Vec<bool> {
        let mut sizes = vec![1; self.count()];
        for (path, parent, _) in self.iter().rev() {
            sizes[parent.index()] += sizes[path.index()];
        }
        // In `order`, each path is followed by all that lie under it.
        let (mut order, mut free) = (vec![PathId::ROOT; self.count()], vec![1; self.count()]);
        for (path, parent, _) in self.iter() {
            let place = free[parent.index()];
            free[parent.index()] += sizes[path.index()];
            (order[place], free[path.index()]) = (path, place + 1);
        }
        let (mut ends, mut outermost) = (FxHashMap::default(), vec![false; self.count()]);
        for (place, &path) in order.iter().enumerate().skip(1) {
            let end = ends.entry(self.name(path)).or_insert(0);
            if *end <= place {
                (*end, outermost[path.index()]) = (place + sizes[path.index()], true);
            }
        }
        outermost
    }

    /// The names along a path, the innermost first.
    pub fn names_outward(&self, path: PathId) -> impl Iterator<Item = NameId> {
        std::iter::successors(Some(path), |&path| Some(self.parent(path)))
            .take_while(|&path| path != PathId::ROOT)
            .map(|path| self.name(path))
    }
}
