//! The means to lay out text: pages, tables, units and safe strings.

pub(crate) mod escape;
mod labels;
mod page;
mod sparkline;
mod table;
pub(crate) mod units;

pub(crate) use labels::Label;
pub use page::wrap;
pub(crate) use page::{Page, Style};
pub(crate) use sparkline::Sparkline;
pub(crate) use table::{Column, MIN_NAME_WIDTH, Table, say_left_out};
