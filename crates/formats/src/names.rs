//! Numbers a file's names as they come, within the limits.

use std::rc::Rc;

use ergscope_model::{Fact, Kind, NameId};
use rustc_hash::FxHashMap;

use crate::limits;

#[derive(Default)]
pub(crate) struct Names {
    /// By kind.
    ids: Vec<FxHashMap<Rc<[u8]>, NameId>>,
    list: Vec<(Kind, Rc<str>)>,
    bytes: usize,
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
        limits::check_name(text.len())?;
        limits::check_names(self.list.len() + 1, self.bytes + text.len())?;
        let id = NameId(self.list.len() as u32);
        let shown: Rc<str> = String::from_utf8_lossy(text).into();
        let key = match shown.as_bytes() == text {
            true => Rc::clone(&shown).into(),
            false => text.into(),
        };
        self.list.push((kind, shown));
        self.bytes += text.len();
        let kinds = self.ids.len().max(kind as usize + 1);
        self.ids.resize_with(kinds, Default::default);
        self.ids[kind as usize].insert(key, id);
        Ok(id)
    }

    #[inline]
    pub(crate) fn kind(&self, id: NameId) -> Kind {
        self.list[id.0 as usize].0
    }

    pub(crate) fn text(&self, id: NameId) -> &str {
        &self.list[id.0 as usize].1
    }

    pub(crate) fn facts(&self, each: &mut dyn FnMut(Fact)) {
        for (id, kind, text) in self.iter() {
            let text = text.to_owned();
            each(Fact::Name { id, kind, text });
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (NameId, Kind, &str)> {
        let list = self.list.iter().zip(0..);
        list.map(|((kind, text), id)| (NameId(id), *kind, &**text))
    }
}
