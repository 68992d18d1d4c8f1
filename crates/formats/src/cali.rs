//! The records of Caliper's `.cali` files, with no meaning put on them.
//!
//! A file defines a [`Tree`] of nodes, each a value of an [`Attribute`]. A [`Record`] refers to
//! nodes, and so to their ancestors too, and adds values of its own.
//!
//! ```
//! use ergscope_formats::cali::{Properties, Reader, Record, Tree, Type, Writer};
//!
//! let mut tree = Tree::default();
//! let region = tree.define("region", Type::String, Properties::NESTED, &[]);
//! let count = tree.define("count", Type::Uint, Properties::AS_VALUE, &[]);
//! let mut record = Record::default();
//! record.references.push(tree.child(None, region, "main"));
//! record.push(count, 3);
//! let mut file = Vec::new();
//! Writer::new(&mut file).write(&tree, &record)?;
//!
//! let mut reader = Reader::new(&file[..]);
//! assert!(reader.read(&mut record)?);
//! let entries = record.entries(reader.tree());
//! let entries: Vec<_> = entries.map(|(attribute, value)| (attribute.name, value)).collect();
//! assert_eq!(entries, [("region", "main"), ("count", "3")]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod reader;
mod record;
mod tree;
mod writer;

pub use reader::{ReadError, Reader};
pub use record::Record;
pub use tree::{Attribute, Node, NodeId, Properties, Tree, Type};
pub use writer::{Writer, is_unwritable};
