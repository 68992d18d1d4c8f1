//! Resolves addresses in executables and libraries.

use std::path::Path;

use ergscope_model::{Location, Module};
use object::Object;

use super::debug_files::{self, Found};
use super::dwarf::Debug;
use super::elf::{self, Elf, Storage};
use super::naming::{self, Findings, Texts};
use super::plt::Stubs;
use super::{Function, Unreadable, identity, table};

/// What is left of a module. At least one of the two is present.
struct Files<'a> {
    own: Option<Elf<'a>>,
    separate: Option<Found<'a>>,
}

impl<'a> Files<'a> {
    fn find(module: &Module, storage: &'a Storage) -> Result<Self, Unreadable> {
        let own = identity::open(module, storage);
        let separate = match &own {
            Ok(own) if elf::has_dwarf(own) && own.symbol_table().is_some() => None,
            own => debug_files::separate(module, own.as_ref().ok(), storage),
        };
        match (own, separate) {
            (Err(cause), None) => Err(cause),
            (own, separate) => Ok(Self {
                own: own.ok(),
                separate,
            }),
        }
    }

    /// The one with the most symbols.
    fn with_symbols(&self) -> Result<&Elf<'a>, Unreadable> {
        let separate = self.separate.as_ref().map(|found| &found.elf);
        let whole = separate.filter(|elf| elf.symbol_table().is_some());
        (whole.or(self.own.as_ref()).or(separate)).ok_or(Unreadable::Missing)
    }

    fn debug(&self, module: &Path, thorough: bool, storage: &'a Storage) -> Option<Debug<'a>> {
        match (&self.own, &self.separate) {
            (Some(own), _) if elf::has_dwarf(own) => Debug::open(own, module, module, storage),
            (_, Some(Found { elf, path })) if thorough || !elf::is_dwarf_packed(elf) => {
                Debug::open(elf, path, module, storage)
            }
            _ => None,
        }
    }
}

/// Every function in the module's symbol table, by rising address.
pub fn functions(module: &Module) -> Result<Vec<Function>, Unreadable> {
    let storage = Storage::default();
    Ok(table::all(Files::find(module, &storage)?.with_symbols()?))
}

/// The location of each address, in order.
///
/// A stripped function is named by where it starts, as in `liblzma.so.5+0x15a20`.
pub fn resolve(module: &Module, addresses: &[u64]) -> Result<Vec<Location>, Unreadable> {
    Resolver::default().resolve(module, addresses)
}

/// As [`resolve`], for a module that stacks only pass through. A distribution's compressed debug
/// file then gives only function names: unpacking libc's lines would outlast a short run.
pub fn resolve_calls(module: &Module, addresses: &[u64]) -> Result<Vec<Location>, Unreadable> {
    locate(module, addresses, false, &Storage::default())
}

/// For addresses that come a few at a time. It keeps the debug sections that it has unpacked.
#[derive(Default)]
pub struct Resolver(Storage);

impl Resolver {
    /// As [`resolve`].
    pub fn resolve(
        &mut self,
        module: &Module,
        addresses: &[u64],
    ) -> Result<Vec<Location>, Unreadable> {
        let found = locate(module, addresses, true, &self.0);
        self.0.close_files();
        found
    }
}

fn locate(
    module: &Module,
    addresses: &[u64],
    thorough: bool,
    storage: &Storage,
) -> Result<Vec<Location>, Unreadable> {
    let files = Files::find(module, storage)?;
    let mut sorted = addresses.to_vec();
    sorted.sort_unstable();
    sorted.dedup();

    let functions = table::around(files.with_symbols()?, |_| 0, &sorted);
    let debug = files.debug(Path::new(&module.path), thorough, storage);
    let mut stubs = files.own.as_ref().map(Stubs::of);
    let frames = debug.map_or(Vec::new(), |debug| debug.frames(&sorted));
    let mut frames = frames.into_iter();
    let findings = sorted.iter().zip(functions).map(|(&address, function)| {
        let stub = stubs.as_mut().and_then(|stubs| stubs.around(address));
        let frames = frames.next().filter(|_| stub.is_none()).unwrap_or_default();
        let stripped = || {
            let is_nameless = frames.last().is_none_or(|real| real.symbol.is_none());
            let own = files.own.as_ref().filter(|_| is_nameless)?;
            let start = table::start_by_unwinding(own, address)?;
            Some(Function {
                address: start,
                bytes: 0,
                symbol: format!("{}+{start:#x}", module.name()),
            })
        };
        Findings {
            address,
            function: stub.or(function).or_else(stripped),
            frames,
        }
    });
    let locations = naming::locations(findings.collect(), &mut Texts::default());
    let of = |address| locations[sorted.partition_point(|other| other < address)].clone();
    Ok(addresses.iter().map(of).collect())
}
