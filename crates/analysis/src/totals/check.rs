//! Whether totals that came from a shard refer only to what they hold. Merging relies on that.

use ergscope_model::{NameId, PathId, Paths};

use super::Totals;

/// How many names and call paths some totals have.
#[derive(Clone, Copy)]
pub struct Extent {
    names: usize,
    paths: usize,
}

impl Extent {
    pub fn has_name(self, name: NameId) -> bool {
        (name.0 as usize) < self.names
    }

    pub fn has_path(self, path: PathId) -> bool {
        path.index() < self.paths
    }

    pub fn has_paths<'a>(self, mut paths: impl Iterator<Item = &'a PathId>) -> bool {
        paths.all(|&path| self.has_path(path))
    }
}

impl Totals {
    fn extent(&self) -> Extent {
        Extent {
            names: self.names.len(),
            paths: self.paths.count(),
        }
    }

    pub fn has_sound_paths(&self) -> bool {
        (self.paths.iter()).all(|(.., name)| self.extent().has_name(name))
            && !self.paths.is_deeper_than(Paths::MAX_DEPTH)
    }

    pub fn is_sound(&self) -> bool {
        let Self {
            own,
            ledger,
            accounts,
            samples,
            range_draws,
            gpu,
            losses,
            mpi,
            counters,
            cpu_counts,
            imported,
            waits,
            // These hold no ids, or are checked together.
            names: _,
            name_ids: _,
            paths: _,
            overflow: _,
            by_rank: _,
            source: _,
            threads: _,
            events: _,
            marks: _,
            metrics: _,
        } = self;
        let extent = self.extent();
        let mut grouped = accounts.groups.iter().flat_map(|(names, _)| names);
        self.has_sound_paths()
            && own.len() == extent.paths
            && grouped.all(|&name| extent.has_name(name))
            && extent.has_paths(range_draws.keys().chain(losses.by_path.keys()))
            && ledger.as_ref().is_none_or(|it| it.fits(extent))
            && gpu.fits(extent)
            && mpi.fits(extent)
            && counters.fits(extent)
            && cpu_counts.fits(extent)
            && imported.fits(extent)
            && samples.is_sound()
            && waits.is_sound()
    }
}
