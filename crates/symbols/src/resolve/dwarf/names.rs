//! Follows an entry to the declaration that has its name.

use std::rc::Rc;

use gimli::{AttributeValue, DebugInfoOffset, UnitOffset};
use rustc_hash::FxHashMap;

use super::{Bytes, Dwarf, Header, Unit, headers};

/// A chain is two or three links long, unless damage has closed it to a ring.
const MAX_LINKS: usize = 16;
/// Each takes some 100 kB.
const MAX_OPEN_UNITS: usize = 256;

/// Link-time optimisation refers to other units, and `dwz` to those of a shared file.
pub struct Names<'a, 'd> {
    dwarf: &'d Dwarf<'a>,
    headers: &'d [Header<'a>],
    shared_headers: Option<Vec<Header<'a>>>,
    /// By whether it is the shared file's, and its index.
    open: FxHashMap<(bool, usize), Rc<gimli::Unit<Bytes<'a>>>>,
}

impl<'a, 'd> Names<'a, 'd> {
    pub fn new(dwarf: &'d Dwarf<'a>, headers: &'d [Header<'a>]) -> Self {
        Self {
            dwarf,
            headers,
            shared_headers: None,
            open: FxHashMap::default(),
        }
    }

    /// The mangled name if there is one, and else the plain one.
    pub fn of(&mut self, unit: Unit<'a, '_>, entry: UnitOffset) -> Option<Bytes<'a>> {
        self.follow(unit, false, entry, MAX_LINKS)
    }

    fn follow(
        &mut self,
        unit: Unit<'a, '_>,
        is_shared: bool,
        entry: UnitOffset,
        links: usize,
    ) -> Option<Bytes<'a>> {
        let entry = unit.entry(entry).ok()?;
        let text = |name| unit.attr_string(entry.attr_value(name)?).ok();
        let mangled = text(gimli::DW_AT_linkage_name).or(text(gimli::DW_AT_MIPS_linkage_name));
        let declared = || {
            let link = entry.attr_value(gimli::DW_AT_abstract_origin);
            let links = links.checked_sub(1)?;
            let (is_shared, offset) = match link.or(entry.attr_value(gimli::DW_AT_specification))? {
                AttributeValue::UnitRef(entry) => {
                    return self.follow(unit, is_shared, entry, links);
                }
                AttributeValue::DebugInfoRef(offset) => (is_shared, offset),
                AttributeValue::DebugInfoRefSup(offset) => (true, offset),
                _ => return None,
            };
            let (dwarf, other) = self.unit_around(is_shared, offset)?;
            let entry = offset.to_unit_offset(&other.header)?;
            self.follow(other.unit_ref(dwarf), is_shared, entry, links)
        };
        mangled.or_else(declared).or(text(gimli::DW_AT_name))
    }

    fn unit_around(
        &mut self,
        is_shared: bool,
        offset: DebugInfoOffset,
    ) -> Option<(&'d Dwarf<'a>, Rc<gimli::Unit<Bytes<'a>>>)> {
        let (dwarf, headers) = if is_shared {
            let shared = self.dwarf.sup()?;
            let known = self.shared_headers.get_or_insert_with(|| headers(shared));
            (shared, &known[..])
        } else {
            (self.dwarf, self.headers)
        };
        let after = headers.partition_point(|it| it.debug_info_offset() <= Some(offset));
        let key = (is_shared, after.checked_sub(1)?);
        if !self.open.contains_key(&key) {
            if self.open.len() == MAX_OPEN_UNITS {
                self.open.clear();
            }
            let unit = dwarf.unit(headers[key.1]).ok()?;
            self.open.insert(key, Rc::new(unit));
        }
        Some((dwarf, Rc::clone(&self.open[&key])))
    }
}
