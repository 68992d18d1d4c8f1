//! Fact frames: one JSON object a line.

use ergscope_model::{Fact, Kind, NameId};
use serde::Deserialize;

use crate::varint::Take;

/// Most facts are names, and a [`Fact`] is read by way of a copy of all its fields.
#[derive(Deserialize)]
struct Name {
    id: NameId,
    kind: Kind,
    text: String,
}

pub fn decode(content: Take<'_>, each: &mut dyn FnMut(Fact)) -> Option<()> {
    for line in std::str::from_utf8(content.0).ok()?.lines() {
        each(match line.starts_with(r#"{"fact":"name","#) {
            true => {
                let Name { id, kind, text } = serde_json::from_str(line).ok()?;
                Fact::Name { id, kind, text }
            }
            false => serde_json::from_str(line).ok()?,
        });
    }
    Some(())
}
