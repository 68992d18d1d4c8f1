//! A loaded program or library, and what the loader has bound its imports to.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ops::Range;

use ergscope_adapter_freestanding::narrow;
use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

/// Tags in the dynamic section.
const STRINGS: u64 = 5;
const SYMBOLS: u64 = 6;
/// Each table of relocations, with its size: those for calls, and those for data.
const TABLES: [(u64, u64); 2] = [(23, 2), (7, 8)];

/// The relocations that put a symbol's address in a word.
#[cfg(target_arch = "x86_64")]
const BINDING_KINDS: [u32; 2] = [6, 7];
#[cfg(target_arch = "aarch64")]
const BINDING_KINDS: [u32; 2] = [1025, 1026];

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// It may be used only while the module stays loaded.
pub struct Module {
    name: *const c_char,
    bias: usize,
    segments: &'static [Elf64_Phdr],
}

type Test<'a> = &'a mut dyn FnMut(&Module) -> bool;

impl Module {
    fn first(test: Test<'_>) -> Option<Self> {
        unsafe extern "C" fn visit(
            info: *mut dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes a module, and `search` is the pair below.
            let (module, (test, found)) = unsafe {
                let info = &*info;
                let module = Module {
                    name: info.dlpi_name,
                    bias: info.dlpi_addr as usize,
                    segments: core::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                };
                (module, &mut *search.cast::<(Test<'_>, Option<Module>)>())
            };
            *found = Some(module).filter(|module| test(module));
            found.is_some().into()
        }
        let mut search = (test, None::<Self>);
        // SAFETY: the callback expects this pair, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    pub fn holding(address: usize) -> Option<Self> {
        Self::first(&mut |module| module.addresses().contains(&address))
    }

    /// The modules that are named like an OpenMP runtime.
    pub fn runtimes() -> impl Iterator<Item = Self> {
        let is_runtime = |module: &Self| {
            let mut path = module.name().to_bytes().rsplit(|&byte| byte == b'/');
            let file = path.next().unwrap_or_default();
            let names = ["libgomp", "libomp", "libiomp"];
            names.iter().any(|name| file.starts_with(name.as_bytes()))
        };
        (1..).map_while(move |mut place: usize| {
            Self::first(&mut |module| {
                place -= usize::from(is_runtime(module));
                place == 0
            })
        })
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: the loader's names end in NUL; the program's is empty.
        unsafe { CStr::from_ptr(self.name) }
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        let segments = self.segments.iter().filter(move |it| it.p_type == kind);
        segments.map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        })
    }

    pub fn addresses(&self) -> Range<usize> {
        let loaded = self.segments(libc::PT_LOAD);
        let span = loaded.reduce(|all, next| all.start..next.end);
        span.unwrap_or_default()
    }

    fn dynamic(&self, tag: u64) -> Option<usize> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the segment is mapped, and holds pairs of a tag and a value.
        let pairs = unsafe {
            core::slice::from_raw_parts(section.start as *const [u64; 2], section.len() / 16)
        };
        let mut pairs = pairs.iter().take_while(|&&[tag, _]| tag != 0);
        pairs.find_map(|&[found, value]| (found == tag).then_some(value as usize))
    }

    /// The loader adds the bias to such an entry only where it can write to it.
    fn table(&self, tag: u64) -> Option<usize> {
        let address = self.dynamic(tag)?;
        let candidates = [address, address.wrapping_add(self.bias)];
        candidates
            .into_iter()
            .find(|address| self.addresses().contains(address))
    }

    /// Each imported symbol, with the address that the module has for it now.
    pub fn imports(&self) -> impl Iterator<Item = (&[u8], *mut c_void)> {
        let names = self.table(SYMBOLS).zip(self.table(STRINGS));
        let relocations = TABLES.into_iter().filter_map(|(table, size)| {
            let len = self.dynamic(size)? / size_of::<Relocation>();
            // SAFETY: the loader has read this very table.
            Some(unsafe {
                core::slice::from_raw_parts(self.table(table)? as *const Relocation, len)
            })
        });
        let bindings = relocations.flatten();
        let bindings = bindings.filter(|it| BINDING_KINDS.contains(&it.kind));
        bindings.filter_map(move |relocation| {
            let (symbols, strings) = names?;
            // SAFETY: the loader has followed the same indices, and has written the word.
            unsafe {
                let symbol = &*(symbols as *const Elf64_Sym).add(relocation.symbol as usize);
                let name = narrow((strings + symbol.st_name as usize) as *const c_char);
                let word = self.bias.wrapping_add(relocation.offset) as *const *mut c_void;
                Some((name, word.read_volatile()))
            }
        })
    }
}
