//! Finds the function around an address, and the calls that were inlined there.

use std::sync::Arc;

use gimli::{AttributeSpecification, AttributeValue, DwLang, UnitOffset};

use super::super::naming::Texts;
use super::lines::At;
use super::names::Names;
use super::{Bytes, Unit, within};

type Entries<'a, 'u> = gimli::EntriesRaw<'u, Bytes<'a>>;

/// A function, or an inlined call of one.
#[derive(Clone, Default)]
pub struct Scope {
    pub name: Option<Arc<str>>,
    /// Where it was called, if it was inlined.
    pub call: At,
    entry: usize,
}

/// The scopes of each of the sorted `addresses`, the outermost first, and whether they are Fortran.
pub fn find<'a>(
    unit: Unit<'a, '_>,
    addresses: &[u64],
    names: &mut Names<'a, '_>,
    texts: &mut Texts,
) -> (Vec<Vec<Scope>>, bool) {
    let mut search = Search {
        unit,
        addresses,
        found: vec![Vec::new(); addresses.len()],
        missing: addresses.len(),
    };
    let mut name = |entry| Some(texts.get(&names.of(unit, entry)?.to_string_lossy()));
    // Most functions are outermost, but lambdas and nested procedures lie inside other entries.
    let has_leapt = search.walk(true, &mut name);
    if search.missing > 0 && has_leapt != Ok(false) {
        let _ = search.walk(false, &mut name);
    }
    (search.found, language(unit).is_some_and(is_fortran))
}

struct Search<'a, 'u> {
    unit: Unit<'a, 'u>,
    addresses: &'u [u64],
    found: Vec<Vec<Scope>>,
    /// Addresses that have no function yet.
    missing: usize,
}

impl<'a> Search<'a, '_> {
    /// Says whether it leapt over the children of any entry, as gcc's `DW_AT_sibling` allows.
    fn walk(
        &mut self,
        may_leap: bool,
        name: &mut impl FnMut(UnitOffset) -> Option<Arc<str>>,
    ) -> gimli::Result<bool> {
        let unit = self.unit.unit;
        let mut entries = unit.entries_raw(None)?;
        // The depth and offset of each scope around the entry that holds some address.
        let mut open: Vec<(isize, usize)> = Vec::new();
        let (mut depth, mut has_leapt) = (0, false);
        while !entries.is_empty() {
            while open.pop_if(|scope| scope.0 >= depth).is_some() {}
            if self.missing == 0 && open.is_empty() {
                break;
            }
            let offset = entries.next_offset();
            let Some(entry) = entries.read_abbreviation()? else {
                depth -= 1;
                continue;
            };
            let (tag, attributes) = (entry.tag(), entry.attributes());
            let outer = open.last().map(|scope| scope.1);
            let is_function = tag == gimli::DW_TAG_subprogram;
            let is_call = tag == gimli::DW_TAG_inlined_subroutine && outer.is_some();
            let mut is_wanted = matches!(tag, gimli::DW_TAG_module | gimli::DW_TAG_lexical_block);
            if (is_function || is_call) && attributes.iter().any(gives_addresses) {
                let outer = outer.filter(|_| is_call);
                is_wanted = self.enter(offset, outer, entries.clone(), attributes, name)?;
                open.extend(is_wanted.then_some((depth, offset.0)));
            }
            let sibling = match attributes.split_last() {
                Some((&last, others)) if last.name() == gimli::DW_AT_sibling => {
                    entries.skip_attributes(others)?;
                    Some(entries.read_attribute(last)?.value())
                }
                _ => entries.skip_attributes(attributes).map(|()| None)?,
            };
            match sibling {
                Some(AttributeValue::UnitRef(next)) if may_leap && !is_wanted && next > offset => {
                    (entries, has_leapt) = (unit.entries_raw(Some(next))?, true);
                }
                _ => depth += isize::from(entry.has_children()),
            }
        }
        Ok(has_leapt)
    }

    /// Adds a scope to those of its addresses that are in `outer`, and says whether there are any.
    fn enter(
        &mut self,
        entry: UnitOffset,
        outer: Option<usize>,
        mut entries: Entries<'a, '_>,
        attributes: &[AttributeSpecification],
        name: &mut impl FnMut(UnitOffset) -> Option<Arc<str>>,
    ) -> gimli::Result<bool> {
        let (mut begin, mut end, mut list, mut call) = (None, None, None, At::default());
        for &attribute in attributes {
            let attribute = entries.read_attribute(attribute)?;
            match attribute.name() {
                gimli::DW_AT_low_pc => begin = self.unit.attr_address(attribute.value())?,
                gimli::DW_AT_high_pc => end = Some(attribute.value()),
                gimli::DW_AT_ranges => list = self.unit.attr_ranges(attribute.value())?,
                gimli::DW_AT_call_file => call.0 = attribute.udata_value(),
                gimli::DW_AT_call_line => call.1 = attribute.udata_value().unwrap_or(0),
                _ => {}
            }
        }
        let end = match end {
            Some(AttributeValue::Udata(bytes)) => begin.and_then(|it| it.checked_add(bytes)),
            Some(address) => self.unit.attr_address(address)?,
            None => None,
        };
        let single = (begin.zip(end)).map(|(begin, end)| gimli::Range { begin, end });
        let listed = std::iter::from_fn(|| list.as_mut()?.next().ok()?);
        let mut scope = None;
        for range in single.into_iter().chain(listed) {
            for scopes in &mut self.found[within(self.addresses, range)] {
                if scopes.last().map(|scope| scope.entry) == outer {
                    self.missing -= usize::from(scopes.is_empty());
                    let scope = scope.get_or_insert_with(|| Scope {
                        name: name(entry),
                        call,
                        entry: entry.0,
                    });
                    scopes.push(scope.clone());
                }
            }
        }
        Ok(scope.is_some())
    }
}

fn gives_addresses(attribute: &AttributeSpecification) -> bool {
    matches!(attribute.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges)
}

fn language(unit: Unit) -> Option<DwLang> {
    let root = unit.entry(unit.header.root_offset()).ok()?;
    match root.attr_value(gimli::DW_AT_language)? {
        AttributeValue::Language(language) => Some(language),
        _ => None,
    }
}

fn is_fortran(language: DwLang) -> bool {
    const FORTRAN_2018: DwLang = DwLang(0x2d);
    matches!(
        language,
        gimli::DW_LANG_Fortran77
            | gimli::DW_LANG_Fortran90
            | gimli::DW_LANG_Fortran95
            | gimli::DW_LANG_Fortran03
            | gimli::DW_LANG_Fortran08
            | FORTRAN_2018
    )
}
