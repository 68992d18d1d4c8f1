//! `anchor.xml`: the metrics, the call tree and the system.

use std::collections::BTreeMap;
use std::str::FromStr;

use ergscope_model::MAX_DEPTH;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use rustc_hash::FxHashMap;

use super::archive::ANCHOR;
use crate::error::quoted;

/// The call tree, and the elements around and inside it.
const MAX_NESTING: usize = MAX_DEPTH + 16;
const MAX_METRICS: usize = 4096;

#[derive(Default)]
pub(super) struct Anchor {
    pub attributes: BTreeMap<String, String>,
    pub metrics: Vec<Metric>,
    pub regions: Vec<Region>,
    /// In preorder.
    pub calls: Vec<Call>,
    /// Machines, nodes and what else holds groups.
    pub places: Vec<Part>,
    pub groups: Vec<Part>,
    pub locations: Vec<Part>,
}

#[derive(Default)]
pub(super) struct Metric {
    pub id: u32,
    /// `INCLUSIVE`, `EXCLUSIVE`, `SIMPLE`, or a way of being derived.
    pub storage: String,
    pub name: String,
    pub value_type: String,
    pub unit: String,
}

#[derive(Default)]
pub(super) struct Region {
    pub name: String,
    pub paradigm: String,
    pub role: String,
    pub description: String,
}

pub(super) struct Call {
    pub id: u32,
    pub parent: Option<usize>,
    pub region: usize,
}

/// A part of the system.
#[derive(Default)]
pub(super) struct Part {
    pub id: u32,
    /// A location's group, or the place around a group.
    pub parent: Option<usize>,
    pub name: String,
    pub rank: String,
    /// Such as `process`, `accelerator`, `thread` or `gpu`.
    pub class: String,
    /// The name of the process that made an accelerator's group.
    pub creator: String,
}

/// An open element, with its index.
#[derive(Clone, Copy)]
enum Open {
    Cube,
    Metric(usize),
    Region(usize),
    Call(usize),
    Place(usize),
    Group(usize),
    Location(usize),
    Other,
}

#[derive(Default)]
struct Parser {
    anchor: Anchor,
    open: Vec<Open>,
    /// By id.
    regions: FxHashMap<u32, usize>,
    /// Since the last tag.
    text: String,
}

impl Anchor {
    pub(super) fn parse(xml: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut parser = Parser::default();
        match parser.read(&mut reader) {
            Ok(()) => Ok(parser.anchor),
            Err(cause) => {
                let read = xml.bytes().take(reader.buffer_position() as usize);
                let line = read.filter(|&byte| byte == b'\n').count() + 1;
                Err(format!(
                    "{ANCHOR}, line {line}: {cause}; copy the file again"
                ))
            }
        }
    }
}

impl Parser {
    fn read(&mut self, reader: &mut Reader<&[u8]>) -> Result<(), String> {
        loop {
            match reader.read_event().map_err(|cause| cause.to_string())? {
                Event::Start(_) if self.open.len() == MAX_NESTING => {
                    return Err(format!("regions nest over {MAX_DEPTH} deep"));
                }
                Event::Start(tag) => {
                    let open = self.start(&tag)?;
                    self.open.push(open);
                    self.text.clear();
                }
                Event::End(tag) => {
                    if let Some(Open::Cube) = self.open.pop() {
                        return Ok(());
                    }
                    let text = std::mem::take(&mut self.text);
                    self.field(tag.name().0)
                        .into_iter()
                        .for_each(|it| it.clone_from(&text));
                }
                Event::Text(text) => self.text += &text.xml10_content(),
                Event::CData(text) => self.text += &text.xml10_content(),
                Event::GeneralRef(name) => {
                    let spelt = format!("&{};", &*name);
                    self.text += &escape::unescape(&spelt).map_err(|cause| cause.to_string())?;
                }
                Event::Eof => return Err("it ends before </cube>".into()),
                _ => {}
            }
        }
    }

    fn start(&mut self, tag: &BytesStart) -> Result<Open, String> {
        fn add<T>(list: &mut Vec<T>, item: T) -> usize {
            list.push(item);
            list.len() - 1
        }
        let (anchor, outer) = (&mut self.anchor, self.open.last().copied());
        let part = |parent| {
            Ok::<_, String>(Part {
                id: number(tag, "Id").or_else(|_| number(tag, "id"))?,
                parent,
                ..Part::default()
            })
        };
        Ok(match (tag.name().0, outer) {
            ("cube", None) => Open::Cube,
            (name, None) => return Err(format!("it starts with {}, not <cube>", quoted(name))),
            ("attr", Some(Open::Cube)) => {
                (anchor.attributes).insert(value(tag, "key")?, value(tag, "value")?);
                Open::Other
            }
            ("attr", Some(Open::Group(group))) => {
                if value(tag, "key")?.eq_ignore_ascii_case("creating location group") {
                    anchor.groups[group].creator = value(tag, "value")?;
                }
                Open::Other
            }
            ("metric", _) if anchor.metrics.len() == MAX_METRICS => {
                return Err(format!("there are over {MAX_METRICS} metrics"));
            }
            ("metric", _) => {
                let metric = Metric {
                    id: number(tag, "id")?,
                    storage: value(tag, "type")?,
                    ..Metric::default()
                };
                Open::Metric(add(&mut anchor.metrics, metric))
            }
            ("region", _) => {
                let index = add(&mut anchor.regions, Region::default());
                self.regions.insert(number(tag, "id")?, index);
                Open::Region(index)
            }
            ("cnode", outer) => {
                let callee = number(tag, "calleeId")?;
                let region = self.regions.get(&callee);
                let call = Call {
                    id: number(tag, "id")?,
                    parent: match outer {
                        Some(Open::Call(parent)) => Some(parent),
                        _ => None,
                    },
                    region: *region.ok_or_else(|| format!("there is no region {callee}"))?,
                };
                Open::Call(add(&mut anchor.calls, call))
            }
            // The later names of each are Cube 4.0's.
            ("systemtreenode" | "machine" | "node", _) => {
                Open::Place(add(&mut anchor.places, part(None)?))
            }
            ("locationgroup" | "process", Some(Open::Place(place))) => {
                Open::Group(add(&mut anchor.groups, part(Some(place))?))
            }
            ("location" | "thread", Some(Open::Group(group))) => {
                Open::Location(add(&mut anchor.locations, part(Some(group))?))
            }
            (name @ ("locationgroup" | "location"), _) => {
                return Err(format!("a <{name}> is out of place"));
            }
            _ => Open::Other,
        })
    }

    /// Where the text of an element belongs that has just ended.
    fn field(&mut self, name: &str) -> Option<&mut String> {
        let anchor = &mut self.anchor;
        let part = match (*self.open.last()?, name) {
            (Open::Metric(at), "uniq_name") => return Some(&mut anchor.metrics[at].name),
            (Open::Metric(at), "dtype") => return Some(&mut anchor.metrics[at].value_type),
            (Open::Metric(at), "uom") => return Some(&mut anchor.metrics[at].unit),
            (Open::Region(at), "name") => return Some(&mut anchor.regions[at].name),
            (Open::Region(at), "paradigm") => return Some(&mut anchor.regions[at].paradigm),
            (Open::Region(at), "role") => return Some(&mut anchor.regions[at].role),
            (Open::Region(at), "descr") => return Some(&mut anchor.regions[at].description),
            (Open::Place(at), _) => &mut anchor.places[at],
            (Open::Group(at), _) => &mut anchor.groups[at],
            (Open::Location(at), _) => &mut anchor.locations[at],
            _ => return None,
        };
        match name {
            "name" => Some(&mut part.name),
            "rank" => Some(&mut part.rank),
            "type" | "class" => Some(&mut part.class),
            _ => None,
        }
    }
}

/// Empty if the tag has no such attribute.
fn value(tag: &BytesStart, key: &str) -> Result<String, String> {
    let Some(found) = tag.try_get_attribute(key).map_err(|it| it.to_string())? else {
        return Ok(String::new());
    };
    let value = found.normalized_value(XmlVersion::Implicit1_0);
    Ok(value.map_err(|cause| cause.to_string())?.into_owned())
}

fn number<T: FromStr>(tag: &BytesStart, key: &str) -> Result<T, String> {
    let number = value(tag, key)?.trim().parse();
    number.map_err(|_| format!("a <{}> has no number as its {key}", tag.name().0))
}
