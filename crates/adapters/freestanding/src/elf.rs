//! The dynamic symbols and relocations of loaded objects, as they lie in memory.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ops::Range;

use libc::{Elf64_Phdr, Elf64_Sym, PF_W, PF_X, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, dl_phdr_info};

mod tag {
    pub const PLT_RELOCATION_BYTES: usize = 2;
    pub const HASH: usize = 4;
    pub const STRINGS: usize = 5;
    pub const SYMBOLS: usize = 6;
    pub const RELOCATIONS: usize = 7;
    pub const RELOCATION_BYTES: usize = 8;
    pub const PLT_RELOCATIONS: usize = 23;
    pub const GNU_HASH: usize = 0x6fff_fef5;
    pub const RELATIVE_RELOCATIONS: usize = 0x6fff_fff9;
}

/// The relocations that leave a symbol's address in a word.
#[cfg(target_arch = "x86_64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
#[cfg(target_arch = "aarch64")]
const ADDRESS_RELOCATIONS: [u32; 3] = [257, 1025, 1026];

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// Gives each loaded object, the program first, until `visit` returns false. Meanwhile the loader
/// holds a lock that the same thread can take again, and unloads nothing. Unlike that of `dlsym`,
/// it is free while constructors run.
pub fn each_object(mut visit: impl FnMut(Object<'_>) -> bool) {
    type Visit<'a> = &'a mut dyn FnMut(Object<'_>) -> bool;
    unsafe extern "C" fn step(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live description, and our own pointer.
        let (info, visit) = unsafe { (&*info, &mut *visit.cast::<Visit<'_>>()) };
        (!visit(Object(info))).into()
    }
    let mut visit: Visit<'_> = &mut visit;
    // SAFETY: `step` takes the pointer as what it is.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

/// The first answer that `look` has for a loaded object.
pub fn find_object<T>(mut look: impl FnMut(Object<'_>) -> Option<T>) -> Option<T> {
    let mut found = None;
    each_object(|object| {
        found = look(object);
        found.is_none()
    });
    found
}

/// What `look` says of the object that holds `address`.
pub fn object_at<T>(address: usize, mut look: impl FnMut(Object<'_>) -> Option<T>) -> Option<T> {
    find_object(|object| object.extent().contains(&address).then(|| look(object)))?
}

/// The program, or a library.
#[derive(Clone, Copy)]
pub struct Object<'a>(&'a dl_phdr_info);

impl<'a> Object<'a> {
    /// How many objects the process has loaded so far, and how many it has unloaded.
    pub fn changes(self) -> (u64, u64) {
        (self.0.dlpi_adds, self.0.dlpi_subs)
    }

    /// The program's is empty.
    pub fn path(self) -> &'a CStr {
        if self.0.dlpi_name.is_null() {
            return c"";
        }
        // SAFETY: the loader's own text, which ends in NUL.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    /// The path without its folder.
    pub fn file_name(self) -> &'a [u8] {
        let path = self.path().to_bytes();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// Whether it is the C library.
    pub fn is_libc(self) -> bool {
        ergscope_wire::lookup::is_libc(self.file_name())
    }

    fn base(self) -> usize {
        self.0.dlpi_addr as usize
    }

    fn segments(self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        // SAFETY: the loader gives the headers with their number.
        let all =
            unsafe { core::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        let place = move |header: &Elf64_Phdr| {
            let start = self.base().wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        };
        all.iter().filter(move |it| it.p_type == kind).map(place)
    }

    /// From its first address to its last.
    pub fn extent(self) -> Range<usize> {
        let loaded = self.segments(PT_LOAD).map(|(range, _)| range);
        loaded.reduce(|a, b| a.start..b.end).unwrap_or(0..0)
    }

    fn dynamic(self, wanted: usize) -> Option<usize> {
        let (section, _) = self.segments(PT_DYNAMIC).next()?;
        // SAFETY: the section is mapped, and is a row of tags with their values.
        let entries = section
            .step_by(16)
            .map(|at| unsafe { *(at as *const [usize; 2]) });
        let mut entries = entries.take_while(|&[tag, _]| tag != 0);
        entries.find_map(|[tag, value]| (tag == wanted).then_some(value))
    }

    /// glibc adds the base to these only where the section is writable.
    fn pointer<T>(self, tag: usize) -> Option<*mut T> {
        let (value, extent) = (self.dynamic(tag)?, self.extent());
        let mut places = [value, value.wrapping_add(self.base())].into_iter();
        Some(places.find(|place| extent.contains(place))? as *mut T)
    }

    /// `None` for a static program.
    pub fn symbols(self) -> Option<Symbols<'a>> {
        let gnu = self.pointer(tag::GNU_HASH).map(Hash::Gnu);
        Some(Symbols {
            object: self,
            table: self.pointer(tag::SYMBOLS)?,
            strings: self.pointer(tag::STRINGS)?,
            hash: gnu.or_else(|| self.pointer(tag::HASH).map(Hash::Classic))?,
        })
    }

    /// Each word of its data that the loader fills with a symbol's address, and that symbol's index.
    pub fn bindings(self) -> impl Iterator<Item = (usize, u32)> {
        let table = move |start, bytes| {
            let len = self.dynamic(bytes)? / size_of::<Relocation>();
            // SAFETY: the dynamic section gives the table with its length.
            Some(unsafe { core::slice::from_raw_parts(self.pointer::<Relocation>(start)?, len) })
        };
        let data = table(tag::RELOCATIONS, tag::RELOCATION_BYTES).unwrap_or_default();
        let calls = table(tag::PLT_RELOCATIONS, tag::PLT_RELOCATION_BYTES).unwrap_or_default();
        let relative = self.dynamic(tag::RELATIVE_RELOCATIONS).unwrap_or(0);
        (data.iter().skip(relative).chain(calls))
            .filter(|it| ADDRESS_RELOCATIONS.contains(&it.kind) && it.addend == 0)
            .map(move |it| (self.base().wrapping_add(it.offset), it.symbol))
            .filter(|(place, _)| place % align_of::<usize>() == 0)
    }

    /// Runs `write` while the pages of `bytes`, which lie in one segment, are writable.
    pub fn unprotected(self, bytes: Range<usize>, write: impl FnOnce()) -> Option<()> {
        // SAFETY: the call only reads the auxiliary vector.
        let page = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        let down = |address: usize| address & !(page - 1);
        let mut segments = self.segments(PT_LOAD);
        let (_, flags) = segments.find(|(range, _)| range.contains(&bytes.start))?;
        let mut sealed = self.segments(PT_GNU_RELRO);
        let is_sealed = sealed.any(|(it, _)| (down(it.start)..down(it.end)).contains(&bytes.start));
        if flags & PF_W != 0 && !is_sealed {
            write();
            return Some(());
        }
        let usual = libc::PROT_READ
            | if flags & PF_X != 0 {
                libc::PROT_EXEC
            } else {
                0
            };
        let start = down(bytes.start);
        // SAFETY: the pages are the object's, and keep every right that they had.
        let protect = |rights| unsafe { libc::mprotect(start as _, bytes.end - start, rights) };
        (protect(usual | libc::PROT_WRITE) == 0).then(|| {
            write();
            protect(usual);
        })
    }
}

#[derive(Clone, Copy)]
enum Hash {
    Gnu(*mut u32),
    Classic(*mut u32),
}

/// An object's table of dynamic symbols, which the loader has checked by using it.
#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    /// Whose it is.
    pub object: Object<'a>,
    table: *mut Elf64_Sym,
    strings: *mut c_char,
    hash: Hash,
}

impl Symbols<'_> {
    fn symbol(self, index: u32) -> Elf64_Sym {
        // SAFETY: every index comes from the object's own tables.
        unsafe { self.table.add(index as usize).read() }
    }

    /// It lasts while the object stays loaded.
    pub fn name(self, index: u32) -> &'static [u8] {
        // SAFETY: a symbol's name lies in the strings, and ends in NUL.
        unsafe { CStr::from_ptr(self.strings.add(self.symbol(index).st_name as usize)) }.to_bytes()
    }

    /// `None` if the object only uses the symbol.
    pub fn address(self, index: u32) -> Option<usize> {
        let symbol = self.symbol(index);
        (symbol.st_shndx != 0).then(|| self.object.base().wrapping_add(symbol.st_value as usize))
    }

    /// Whether the symbol is a plain function's.
    pub fn is_function(self, index: u32) -> bool {
        const FUNCTION: u8 = 2;
        self.symbol(index).st_info & 0xf == FUNCTION
    }

    /// Makes the loader give `address` for the symbol from now on.
    ///
    /// # Safety
    ///
    /// [`Self::bytes`] are writable, and `address` can stand in for the symbol.
    pub unsafe fn set_address(self, index: u32, address: usize) {
        let value = address.wrapping_sub(self.object.base()) as u64;
        // SAFETY: by this function's contract.
        unsafe { (&raw mut (*self.table.add(index as usize)).st_value).write_volatile(value) };
    }

    /// Where the table lies.
    pub fn bytes(self) -> Range<usize> {
        self.table as usize..self.table.wrapping_add(self.count() as usize) as usize
    }

    fn hash_word(self, index: u32) -> u32 {
        let (Hash::Gnu(words) | Hash::Classic(words)) = self.hash;
        // SAFETY: every index comes from the hash table's own layout.
        unsafe { words.add(index as usize).read() }
    }

    /// The symbols in a bucket of the GNU hash table, each with its hash.
    fn chain(self, bucket: u32) -> impl Iterator<Item = (u32, u32)> {
        let [buckets, first_hashed, filter_len] = [0, 1, 2].map(|index| self.hash_word(index));
        let buckets_at = 4 + 2 * filter_len;
        let link = move |index| {
            (
                index,
                self.hash_word(buckets_at + buckets + index - first_hashed),
            )
        };
        let first = Some(self.hash_word(buckets_at + bucket)).filter(|&index| index != 0);
        core::iter::successors(first.map(link), move |&(index, hash)| {
            (hash & 1 == 0).then(|| link(index + 1))
        })
    }

    /// How many symbols there are.
    pub fn count(self) -> u32 {
        match self.hash {
            Hash::Classic(_) => self.hash_word(1),
            Hash::Gnu(_) => {
                let last = (0..self.hash_word(0))
                    .rev()
                    .find_map(|it| self.chain(it).last());
                last.map_or(0, |(index, _)| index + 1)
            }
        }
    }

    /// The index of a symbol that the object defines.
    pub fn find(self, name: &CStr) -> Option<u32> {
        let (name, buckets) = (name.to_bytes(), self.hash_word(0));
        let is_it = |&index: &u32| self.name(index) == name && self.address(index).is_some();
        let letters = name.iter().map(|&letter| u32::from(letter));
        match self.hash {
            Hash::Gnu(_) => {
                let hash = letters.fold(5381, |it: u32, letter| {
                    it.wrapping_mul(33).wrapping_add(letter)
                });
                let chain = self.chain(hash.checked_rem(buckets)?);
                chain
                    .filter(|it| it.1 | 1 == hash | 1)
                    .map(|it| it.0)
                    .find(is_it)
            }
            Hash::Classic(_) => {
                let hash = letters.fold(0, |hash: u32, letter| {
                    let hash = (hash << 4).wrapping_add(letter);
                    (hash ^ hash >> 24 & 0xf0) & 0x0fff_ffff
                });
                let first = self.hash_word(2 + hash.checked_rem(buckets)?);
                let next = |index: &u32| Some(self.hash_word(2 + buckets + index));
                let chain = core::iter::successors(Some(first), next);
                chain.take_while(|&index| index != 0).find(is_it)
            }
        }
    }

    /// The address of a symbol that the object defines.
    pub fn address_of(self, name: &CStr) -> Option<usize> {
        self.address(self.find(name)?)
    }
}
