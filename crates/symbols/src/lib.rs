//! Functions, source lines and readable names for CPU and GPU code.
//!
//! [`identify`] describes a file that a program has loaded, and [`resolve()`] later finds what
//! addresses in it stand for, provided that it is still the same file. [`resolve_gpu`] does
//! so for GPU code.
//!
//! [`demangle`] turns symbols into whole names, and [`shorten`] fits a set of names into a
//! column without making any two alike.
//!
//! ```
//! use ergscope_symbols::{Name, Origin, demangle, shorten};
//!
//! let whole = demangle(&["_ZN4blas4axpyIfEEviT_PS1_"]);
//! assert_eq!(whole[0], "void blas::axpy<float>(int, float, float*)");
//!
//! let name = Name { text: &whole[0], origin: Origin::Compiler, width: 12 };
//! assert_eq!(shorten(&[name]), ["axpy<float>"]);
//! ```

pub mod columns;
mod demangle;
#[cfg(feature = "resolve")]
mod resolve;
mod shorten;

pub use demangle::demangle;
#[cfg(feature = "resolve")]
pub use resolve::*;
pub use shorten::{Name, Origin, shorten};
