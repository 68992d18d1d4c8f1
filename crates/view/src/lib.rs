//! Gives a run to the viewer's page, from a server or in one file.
//!
//! A [`Page`] holds the page's code and the report. An [`Indexer`] reads each node into an
//! [`Index`], which gives any stretch of the timeline at any resolution for about the same cost.
//! A [`Server`] answers from both, and [`single_file`] writes the answers for the whole run into
//! the page. `docs/viewer.md` lists the requests.

mod file;
mod index;
mod page;
mod server;

pub use file::{SingleFile, single_file};
pub use index::{Index, Indexer, Messages, Unlinked};
pub use page::{Bundle, Page};
pub use server::Server;
