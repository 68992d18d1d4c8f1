//! Addresses that can stand in for any function of MPI's, whose arguments are all words.
//!
//! A stub lays the argument registers out beside those on the stack, and calls [`dispatch`] with
//! that [`Frame`], its own number and the thread's state.

use core::ops::Range;

use crate::dispatch::{Open, dispatch};

/// Enough for two MPI libraries with their Fortran bindings and another tool.
pub const STUBS: usize = 8192;
const STUB_BYTES: usize = 16;

/// No function of MPI's takes more, in C or in Fortran.
pub const MAX_ARGUMENTS: usize = 14;

/// How many arguments travel in registers, and how many words lie between those and the others.
/// The last of these is the return address.
#[cfg(target_arch = "x86_64")]
const LAYOUT: (usize, usize) = (6, 1);
#[cfg(target_arch = "aarch64")]
const LAYOUT: (usize, usize) = (8, 2);

// The state is initial-exec storage, which stable Rust cannot declare.
macro_rules! stubs {
    ([$($stub:literal,)*], [$($common:literal,)*] $(, $option:ident)?) => {
        core::arch::global_asm!(
            ".pushsection .tbss,\"awT\",%nobits",
            ".p2align 3",
            "ergscope_mpi_open: .zero {state_bytes}",
            ".popsection",
            ".pushsection .text.ergscope_mpi_stubs,\"ax\",%progbits",
            ".globl ergscope_mpi_stubs",
            ".hidden ergscope_mpi_stubs",
            ".p2align 4",
            "ergscope_mpi_stubs:",
            ".cfi_startproc",
            ".set .Lnumber, 0",
            ".rept {stubs}",
            $($stub,)*
            ".p2align 4",
            ".set .Lnumber, .Lnumber + 1",
            ".endr",
            ".Lcommon:",
            $($common,)*
            ".cfi_endproc",
            ".popsection",
            state_bytes = const size_of::<Open>(),
            stubs = const STUBS,
            dispatch = sym dispatch,
            $(options($option))?
        );
    };
}

#[cfg(target_arch = "x86_64")]
stubs!(
    ["mov $.Lnumber, %r11d", "jmp .Lcommon",],
    [
        "sub $56, %rsp",
        ".cfi_def_cfa_offset 64",
        "mov %rdi, 8(%rsp)",
        "mov %rsi, 16(%rsp)",
        "mov %rdx, 24(%rsp)",
        "mov %rcx, 32(%rsp)",
        "mov %r8, 40(%rsp)",
        "mov %r9, 48(%rsp)",
        "lea 8(%rsp), %rdi",
        "mov %r11, %rsi",
        "mov %fs:0, %rdx",
        "add ergscope_mpi_open@gottpoff(%rip), %rdx",
        "call {dispatch}",
        "add $56, %rsp",
        ".cfi_def_cfa_offset 8",
        "ret",
    ],
    att_syntax
);

#[cfg(target_arch = "aarch64")]
stubs!(
    ["mov w9, #.Lnumber", "b .Lcommon",],
    [
        "sub sp, sp, #80",
        ".cfi_def_cfa_offset 80",
        "stp x29, x30, [sp, #64]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, #64",
        "stp x0, x1, [sp]",
        "stp x2, x3, [sp, #16]",
        "stp x4, x5, [sp, #32]",
        "stp x6, x7, [sp, #48]",
        "mov x0, sp",
        "mov x1, x9",
        "mrs x2, tpidr_el0",
        "adrp x3, :gottprel:ergscope_mpi_open",
        "ldr x3, [x3, #:gottprel_lo12:ergscope_mpi_open]",
        "add x2, x2, x3",
        "bl {dispatch}",
        "ldp x29, x30, [sp, #64]",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "add sp, sp, #80",
        ".cfi_def_cfa_offset 0",
        "ret",
    ]
);

unsafe extern "C" {
    fn ergscope_mpi_stubs();
}

/// The address of the stub with this number.
pub fn address(number: usize) -> usize {
    ergscope_mpi_stubs as *const () as usize + number * STUB_BYTES
}

pub fn addresses() -> Range<usize> {
    address(0)..address(STUBS)
}

/// The arguments of a call that is under way, which only a stub makes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(*mut usize);

impl Frame {
    /// Lower for a call inside another.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.0 as usize
    }

    /// Where the call returns to.
    pub fn caller(self) -> usize {
        // SAFETY: the stub has put it there.
        unsafe { self.0.add(LAYOUT.0 + LAYOUT.1 - 1).read() }
    }

    /// The argument with this index. The upper half of an `int` may be anything.
    #[inline(always)]
    pub fn argument(self, index: usize) -> *mut usize {
        let gap = if index < LAYOUT.0 { 0 } else { LAYOUT.1 };
        self.0.wrapping_add(index + gap)
    }

    /// Makes the call. Only `arguments` words are read, since the stack may end above them.
    ///
    /// # Safety
    ///
    /// `target` is the function that the caller meant, and takes no more words than that.
    #[inline(always)]
    pub unsafe fn forward(self, target: usize, arguments: u8) -> usize {
        type W = usize;
        type Short = unsafe extern "C" fn(W, W, W, W, W, W, W, W) -> W;
        type Long = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        // SAFETY: the words are the call's own, and a callee ignores those that it does not take.
        // They are read as volatile because the unused ones hold whatever the caller left.
        unsafe {
            let word = |index: usize| match index < LAYOUT.0 || index < arguments.into() {
                true => self.argument(index).read_volatile(),
                false => 0,
            };
            let (a, b, c, d) = (word(0), word(1), word(2), word(3));
            let (e, f, g, h) = (word(4), word(5), word(6), word(7));
            if arguments <= 8 {
                return core::mem::transmute::<usize, Short>(target)(a, b, c, d, e, f, g, h);
            }
            let (i, j, k, l, m, n) = (word(8), word(9), word(10), word(11), word(12), word(13));
            core::mem::transmute::<usize, Long>(target)(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
        }
    }
}
