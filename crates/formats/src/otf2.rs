//! OTF2, the traces of Score-P and Vampir.
//!
//! An archive is an [`anchor`] file, the global definitions, and for each location (a thread, a
//! GPU stream or a source of metrics) its events and its own definitions. All but the anchor are
//! rows of chunks, which hold records of [`fields`].

mod anchor;
mod codes;
mod fields;
mod read;
mod write;

use crate::Reader;
pub(crate) use write::WRITER;

pub(crate) const READER: Reader = Reader {
    name: "otf2",
    recognises: anchor::is_anchor,
    open: read::open,
};
