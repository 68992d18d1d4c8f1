//! Cube 4's `.cubex` files, as Score-P, Scalasca and TAU write them.

mod anchor;
pub(crate) mod archive;
pub(crate) mod order;
mod profile;
pub(crate) mod values;

use crate::{Error, InputFile, Nodes, Reader};

pub(crate) const READER: Reader = Reader {
    name: "cubex",
    recognises: archive::is_cube,
    open,
};

/// Marks the regions that our exports add to give Cube its one root.
pub(crate) const WRAPPER: &str = "Added by ergscope; it takes no time itself";

fn open(mut files: Vec<InputFile>) -> Result<Box<dyn Nodes>, Error> {
    if let [first, second, ..] = &files[..] {
        let cause = format!("it is a whole run, as {:?} is", first.path());
        return Err(Error::of_several_runs(second.path(), &cause));
    }
    let file = &mut files[0];
    let archive = archive::Archive::read(file.open()?);
    let nodes = archive.and_then(|archive| profile::read(&archive, file.path())?.into_nodes());
    nodes.map_err(|cause| Error::new(file.path(), cause))
}
