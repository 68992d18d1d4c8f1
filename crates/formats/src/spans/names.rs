//! Numbers a trace's names as they come.

use ergscope_model::{Kind, NameId};
use rustc_hash::FxHashMap;

use crate::limits::NameIds;

#[derive(Default)]
pub(crate) struct Names {
    /// By kind.
    ids: Vec<FxHashMap<Box<[u8]>, NameId>>,
    list: Vec<(Kind, Box<str>)>,
    new: NameIds,
}

impl Names {
    /// Bytes that are not UTF-8 are replaced.
    #[inline]
    pub(crate) fn id(&mut self, kind: Kind, text: &[u8]) -> Result<NameId, String> {
        match self.ids.get(kind as usize).and_then(|ids| ids.get(text)) {
            Some(&id) => Ok(id),
            None => self.add(kind, text),
        }
    }

    #[cold]
    fn add(&mut self, kind: Kind, text: &[u8]) -> Result<NameId, String> {
        let id = self.new.next(text.len())?;
        self.list.push((kind, String::from_utf8_lossy(text).into()));
        let kinds = self.ids.len().max(kind as usize + 1);
        self.ids.resize_with(kinds, Default::default);
        self.ids[kind as usize].insert(text.into(), id);
        Ok(id)
    }

    #[inline]
    pub(crate) fn kind(&self, id: NameId) -> Kind {
        self.list[id.0 as usize].0
    }

    pub(crate) fn text(&self, id: NameId) -> &str {
        &self.list[id.0 as usize].1
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (NameId, Kind, &str)> {
        let list = self.list.iter().zip(0..);
        list.map(|((kind, text), id)| (NameId(id), *kind, &**text))
    }
}
