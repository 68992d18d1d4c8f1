//! Runs queries in CalQL, Caliper's language, and prints the results in Caliper's layouts.
//!
//! A [`Row`] is one record, whose names live in a [`Database`]. A [`Stage`] derives, filters and
//! adds up rows as a [`Query`] says, and a [`Pipeline`] is a stage that also prints them.
//!
//! ```
//! use ergscope_calql::{Database, Node, Pipeline, Query, Row};
//!
//! let query = Query::parse("select sum(bytes) as Bytes group by path format tree")?;
//! let (mut database, mut out) = (Database::default(), Vec::new());
//! let (region, bytes) = (database.nested("region"), database.count("bytes"));
//! let path = database.child(Node::NONE, region, "main".into())?;
//! let mut pipeline = Pipeline::new(&query, &mut database, &mut out);
//! for size in [3_u64, 4] {
//!     let mut row = Row::at(path);
//!     row.push(bytes, size);
//!     pipeline.take(&mut database, &mut row)?;
//! }
//! pipeline.finish(&mut database)?;
//! assert_eq!(String::from_utf8(out)?, "Path Bytes \nmain     7 \n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aggregate;
mod database;
mod derive;
mod import;
mod print;
mod query;
mod stage;
mod tally;
mod value;

pub use database::{Attribute, Database, Key, Node, Row};
pub use import::Importer;
pub use print::Pipeline;
pub use query::{Format, Layout, Query, SyntaxError};
pub use stage::Stage;
pub use value::Value;
