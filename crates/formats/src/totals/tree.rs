//! The names and call paths that a file spells out, within the model's limits.

use ergscope_model::{Kind, MAX_DEPTH, NameId, PathId, Paths};
use rustc_hash::FxHashMap;

use crate::limits;
use crate::names::Names;

const MAX_PATHS: usize = 1 << 23;

/// Its errors say which limit was passed.
pub(crate) struct CallTree {
    names: Names,
    paths: Paths,
    /// By path.
    depths: Vec<u16>,
    joined: FxHashMap<[PathId; 2], PathId>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self {
            names: Names::default(),
            paths: Paths::default(),
            depths: vec![0],
            joined: FxHashMap::default(),
        }
    }
}

impl CallTree {
    pub(crate) fn names(&self) -> &Names {
        &self.names
    }

    pub(crate) fn paths(&self) -> &Paths {
        &self.paths
    }

    pub(crate) fn depth(&self, path: PathId) -> usize {
        self.depths[path.index()].into()
    }

    /// The last name of a path other than the root.
    pub(crate) fn last(&self, path: PathId) -> Option<(Kind, &str)> {
        let name = (path != PathId::ROOT).then(|| self.paths.name(path))?;
        Some((self.names.kind(name), self.names.text(name)))
    }

    pub(crate) fn is_on_device(&self, path: PathId) -> bool {
        self.last(path).is_some_and(|it| it.0.runs_on_device())
    }

    pub(crate) fn name(&mut self, kind: Kind, text: &str) -> Result<NameId, String> {
        self.names.id(kind, text.as_bytes())
    }

    pub(crate) fn child(
        &mut self,
        parent: PathId,
        kind: Kind,
        text: &str,
    ) -> Result<PathId, String> {
        let name = self.name(kind, text)?;
        self.extend(parent, name)
    }

    fn extend(&mut self, parent: PathId, name: NameId) -> Result<PathId, String> {
        if let Some(known) = self.paths.find(parent, name) {
            return Ok(known);
        }
        if self.depth(parent) == MAX_DEPTH {
            return Err(limits::too_deep());
        }
        if self.paths.count() == MAX_PATHS {
            return Err(format!(
                "there are over {MAX_PATHS} call paths; record fewer with a filter"
            ));
        }
        self.depths.push(self.depths[parent.index()] + 1);
        Ok(self.paths.child(parent, name))
    }

    /// The names of `outer`, then those of `inner`.
    #[inline]
    pub(crate) fn join(&mut self, outer: PathId, inner: PathId) -> Result<PathId, String> {
        if outer == PathId::ROOT || inner == PathId::ROOT {
            return Ok(outer.max(inner));
        }
        if let Some(&known) = self.joined.get(&[outer, inner]) {
            return Ok(known);
        }
        let names = Vec::from_iter(self.paths.names_outward(inner));
        let mut names = names.into_iter().rev();
        let path = names.try_fold(outer, |path, name| self.extend(path, name))?;
        self.joined.insert([outer, inner], path);
        Ok(path)
    }
}

/// For a file that does not say what its regions are.
pub(crate) fn kind_by_name(name: &str) -> Kind {
    let is_call = |prefix: &str| {
        let rest = name.strip_prefix(prefix).unwrap_or_default();
        rest.starts_with(|first: char| first.is_ascii_uppercase())
            && rest
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    if is_call("MPI_") {
        Kind::Mpi
    } else if is_call("cuda") || is_call("hip") {
        Kind::GpuApi
    } else if name.starts_with("!$omp") {
        Kind::OpenMp
    } else {
        Kind::User
    }
}
