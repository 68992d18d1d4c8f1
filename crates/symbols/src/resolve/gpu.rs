//! Resolves offsets in GPU code: AMD's code objects and NVIDIA's cubins.

use std::time::Instant;

use ergscope_model::Location;
use object::Object;

use super::cubin::Cubin;
use super::dwarf::Debug;
use super::elf::{Elf, Storage};
use super::naming::{self, Findings, Texts};
use super::{Unreadable, disassembly, table};

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// An instruction, as a vendor's sampler gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuOffset<'a> {
    /// The symbol from which `offset` counts. Without one, `offset` is an ELF address.
    pub function: Option<&'a str>,
    /// In bytes.
    pub offset: u64,
}

/// The location of each offset in the file `code`, in order; `None` for one that lies outside it.
///
/// Instructions get their text if the vendor's disassembler is at hand, and ends before `deadline`.
pub fn resolve_gpu(
    code: &[u8],
    offsets: &[GpuOffset],
    deadline: Instant,
) -> Result<Vec<Option<Location>>, Unreadable> {
    let code = unbundle(code).unwrap_or(code);
    let elf = Elf::parse(code).map_err(|_| Unreadable::Malformed)?;
    let storage = Storage::default();
    let cubin = Cubin::open(&elf, code, &storage);
    let addresses: Vec<Option<u64>> = match &cubin {
        Some(cubin) => cubin.addresses(offsets),
        None => offsets.iter().map(|&it| amd_address(&elf, it)).collect(),
    };
    let mut sorted: Vec<u64> = addresses.iter().flatten().copied().collect();
    sorted.sort_unstable();
    sorted.dedup();

    let mut texts = Texts::default();
    let (findings, mut instructions) = match &cubin {
        Some(cubin) => (
            cubin.findings(&sorted, &mut texts),
            cubin.instructions(&sorted, deadline),
        ),
        None => {
            let findings = amd_findings(&elf, &sorted, &storage);
            let functions = findings.iter().filter_map(|it| it.function.as_ref());
            let symbols = functions.map(|function| function.symbol.as_str()).collect();
            let instructions = disassembly::amd(code, symbols, &sorted, deadline);
            (findings, instructions)
        }
    };
    let mut locations = naming::locations(findings, &mut texts);
    for (location, address) in locations.iter_mut().zip(&sorted) {
        location.instruction = instructions.remove(address).map(Into::into);
    }
    let of = |address: Option<u64>| Some(locations[sorted.binary_search(&address?).ok()?].clone());
    Ok(addresses.into_iter().map(of).collect())
}

fn amd_address(elf: &Elf, GpuOffset { function, offset }: GpuOffset) -> Option<u64> {
    use object::{ObjectSection, ObjectSymbol, SectionKind};
    let start = match function {
        Some(name) => elf.symbol_by_name(name)?.address(),
        None => 0,
    };
    let address = start.checked_add(offset)?;
    let mut code = elf.sections().filter(|it| it.kind() == SectionKind::Text);
    code.any(|it| address.wrapping_sub(it.address()) < it.size())
        .then_some(address)
}

fn amd_findings<'a>(elf: &Elf<'a>, addresses: &[u64], storage: &'a Storage) -> Vec<Findings> {
    let debug = Debug::whole(|name| storage.section(elf, name), storage);
    let frames = debug.map_or(Vec::new(), |debug| debug.frames(addresses));
    let mut frames = frames.into_iter();
    let functions = table::around(elf, |_| 0, addresses);
    let findings = addresses.iter().zip(functions);
    let findings = findings.map(|(&address, function)| Findings {
        address,
        function,
        frames: frames.next().unwrap_or_default(),
    });
    findings.collect()
}

/// The GPU code in one of clang's offload bundles, unless it has code for several GPUs: an address
/// would then not say which ran.
fn unbundle(bundle: &[u8]) -> Option<&[u8]> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        let (bytes, after) = rest.split_first_chunk()?;
        *rest = after;
        u64::from_le_bytes(*bytes).try_into().ok()
    }
    let rest = &mut bundle.strip_prefix(BUNDLE)?;
    let mut found = None;
    for _ in 0..number(rest)? {
        let (start, bytes, name_bytes) = (number(rest)?, number(rest)?, number(rest)?);
        let is_host = rest.split_off(..name_bytes)?.starts_with(b"host-");
        if !is_host && found.replace(bundle.get(start..)?.get(..bytes)?).is_some() {
            return None;
        }
    }
    found
}
