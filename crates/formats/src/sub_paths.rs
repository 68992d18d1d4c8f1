//! The few of a file's call paths that one batch or one host needs.

use ergscope_model::{NameId, PathId, Paths};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct SubPaths {
    pub paths: Paths,
    /// By the file's ids.
    known: FxHashMap<PathId, PathId>,
}

impl SubPaths {
    /// The id here of a path that was added.
    #[inline]
    pub(crate) fn find(&self, path: PathId) -> Option<PathId> {
        match path {
            PathId::ROOT => Some(path),
            _ => self.known.get(&path).copied(),
        }
    }

    /// Adds a path of `all` with its ancestors, and gives its id here.
    pub(crate) fn add(
        &mut self,
        mut path: PathId,
        all: &Paths,
        mut rename: impl FnMut(NameId) -> NameId,
    ) -> PathId {
        let mut unknown = Vec::new();
        let outer = loop {
            match self.find(path) {
                Some(outer) => break outer,
                None => unknown.push(path),
            }
            path = all.parent(path);
        };
        unknown.into_iter().rfold(outer, |outer, path| {
            let own = self.paths.child(outer, rename(all.name(path)));
            self.known.insert(path, own);
            own
        })
    }
}
