//! Detail frames, and those that hold GPU code.

use ergscope_model::{CodePart, Detail, Details};

use crate::varint::{Put, Take};

pub fn encode(batch: &Details, content: &mut Vec<u8>) {
    content.put_paths(&batch.paths);
    for detail in &batch.list {
        serde_json::to_writer(&mut *content, detail).expect("memory takes any detail");
        content.push(b'\n');
    }
}

pub fn decode(mut content: Take<'_>) -> Option<Details> {
    let paths = content.paths()?;
    let is_sound = |detail: &Detail| detail.path.index() < paths.count() && detail.values.count > 0;
    let list = serde_json::Deserializer::from_slice(content.0).into_iter();
    let list = list.map(|detail| detail.ok().filter(is_sound));
    let list = list.collect::<Option<_>>()?;
    Some(Details { paths, list })
}

pub fn encode_code(part: CodePart<'_>, content: &mut Vec<u8>) {
    for field in [part.code, part.total_bytes, part.offset] {
        content.put(field);
    }
    content.extend(part.bytes);
}

pub fn decode_code(mut content: Take<'_>) -> Option<CodePart<'_>> {
    let part = CodePart {
        code: content.number()?,
        total_bytes: content.number()?,
        offset: content.number()?,
        bytes: content.0,
    };
    (part.offset.checked_add(part.bytes.len() as u64)? <= part.total_bytes).then_some(part)
}
