//! Puts the functions that made a call into its call path, for `--call-stacks`.

use core::ffi::c_void;
use core::fmt::Write;
use core::ops::Range;

use ergscope_adapter_freestanding::elf::find_object;
use ergscope_adapter_freestanding::{Name, variable};
use ergscope_python_frames::Interpreter;
use ergscope_wire::adapter::{Api, NameKind, Text};
use ergscope_wire::gpu::Orders;
use ergscope_wire::record::OVERFLOW_NAME;

use crate::redirect::is_mpi_code;

/// The innermost ones are kept.
const MAX_CALLERS: usize = 64;

/// What a process needs in order to name its callers.
pub struct Callers {
    python: Option<Interpreter>,
    /// Where libc lies, from which `main` and every thread are called.
    libc: Range<usize>,
}

impl Callers {
    /// `None` unless they were asked for.
    pub fn if_asked() -> Option<Self> {
        let mut name = Name::of(&[Orders::VARIABLE.as_bytes()]);
        name.push(&[0]);
        let orders = variable(core::ffi::CStr::from_bytes_with_nul(name.bytes()).ok()?);
        (Orders::parse(core::str::from_utf8(orders).ok()?)?.call_stacks).then_some(())?;
        let libc = find_object(|it| it.is_libc().then(|| it.extent()));
        Some(Self {
            python: Interpreter::find(),
            libc: libc.unwrap_or(0..0),
        })
    }

    /// Moves the thread under the callers of the call that returns to `caller`. Returns the path
    /// that it must move back to.
    #[inline(never)]
    pub fn enter(&self, caller: usize, api: &Api) -> u32 {
        let mut names = [0; MAX_CALLERS];
        if self.in_python(&mut names, api).is_none() {
            self.native(caller, &mut names, api);
        }
        let around = (api.path)();
        let mut outward = names.into_iter().filter(|&name| name != 0);
        let path = outward.try_rfold(around, |parent, name| {
            let step = (u64::from(name) << 32 | u64::from(parent)).to_le_bytes();
            Some((api.define)(NameKind::Path, Text::new(&step))).filter(|&id| id != OVERFLOW_NAME)
        });
        (api.move_to)(path.unwrap_or(around), (api.ticks)());
        around
    }

    /// Python's frames stand for the whole stack, whose native part is the interpreter's.
    fn in_python(&self, names: &mut [u32], api: &Api) -> Option<()> {
        let mut slots = names.iter_mut();
        self.python?.frames(&mut |frame| {
            let file = frame.file.rsplit(|&byte| byte == b'/').next();
            let mut text = Name::of(&[frame.function, b"@", file.unwrap_or_default()]);
            if frame.line != 0 {
                let _ = write!(text, ":{}", frame.line);
            }
            let name = (api.define)(NameKind::CallSite, Text::new(text.bytes()));
            slots.next().map(|slot| *slot = name).is_some()
        });
        (slots.len() < MAX_CALLERS).then_some(())
    }

    fn native(&self, caller: usize, names: &mut [u32], api: &Api) {
        let mut stack = [core::ptr::null_mut::<c_void>(); MAX_CALLERS];
        // SAFETY: the array is that long. glibc loads its unwinder on the first call.
        unsafe { libc::backtrace(stack.as_mut_ptr(), MAX_CALLERS as i32) };
        let outer = stack.map(|it| it as usize).into_iter();
        let outer = outer.skip_while(|&it| it != caller).skip(1);
        // Beyond a callback's own frames lie MPI's, and those that are in the path already.
        let is_programs = |it: &usize| *it != 0 && !self.libc.contains(it) && !is_mpi_code(*it);
        let addresses = [caller].into_iter().chain(outer).take_while(is_programs);
        for (slot, address) in names.iter_mut().zip(addresses) {
            *slot = (api.define_code)(NameKind::CallSite, address - 1, Text::new(b""));
        }
    }
}
