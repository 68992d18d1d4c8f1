//! The attributes and chains of values that the rows of any number of files share.

use std::io;

use ergscope_formats::cali::{Properties, Type};
use rustc_hash::FxHashMap;

use crate::{Query, Value};

const MAX_NODES: usize = 1 << 25;
/// Twice what a thread can have open, which leaves room for a sampled stack under that.
const MAX_DEPTH: u32 = 8192;

pub(crate) const ALIAS: &str = "attribute.alias";
pub(crate) const UNIT: &str = "attribute.unit";

/// An attribute's name. A query may have one that no record has yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(u32);

impl Key {
    /// Stands for the nested attributes together.
    pub(crate) const PATH: Self = Self(0);
}

/// A value under those of its ancestors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);

impl Node {
    /// The empty chain.
    pub const NONE: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What values are values of.
#[derive(Clone, Debug, Default)]
pub struct Attribute {
    /// Such as `region` or `sum#time.duration`.
    pub name: String,
    /// `None` while only a query has named it.
    pub value_type: Option<Type>,
    /// How Caliper treats it.
    pub properties: Properties,
    /// Such as its alias and unit.
    pub about: Vec<(String, String)>,
}

impl Attribute {
    pub(crate) fn about(&self, key: &str) -> Option<&str> {
        let found = self.about.iter().find(|it| it.0 == key);
        found.map(|it| it.1.as_str())
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.properties.has(Properties::NESTED)
    }

    /// Whether it is printed without being selected by name.
    pub(crate) fn is_shown(&self) -> bool {
        !self.properties.has(Properties::HIDDEN) && !self.properties.has(Properties::GLOBAL)
    }
}

/// One record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Row {
    /// The values of nested attributes.
    pub path: Node,
    /// The other values that records share.
    pub labels: Node,
    /// Its own.
    pub values: Vec<(Key, Value)>,
}

impl Row {
    /// One that has only a path.
    pub fn at(path: Node) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    /// Adds a value of its own.
    pub fn push(&mut self, key: Key, value: impl Into<Value>) {
        self.values.push((key, value.into()));
    }

    /// A value of its own.
    pub fn own(&self, key: Key) -> Option<&Value> {
        self.values.iter().find(|it| it.0 == key).map(|it| &it.1)
    }
}

struct Link {
    parent: Node,
    key: Key,
    value: Value,
    depth: u32,
}

/// Holds no rows.
pub struct Database {
    attributes: Vec<Attribute>,
    keys: FxHashMap<String, Key>,
    links: Vec<Link>,
    nodes: FxHashMap<(Node, Key, Value), Node>,
    joined: FxHashMap<(Node, Node), Node>,
    /// The run's metadata.
    pub globals: Vec<(String, Value)>,
}

impl Default for Database {
    fn default() -> Self {
        let none = Link {
            parent: Node::NONE,
            key: Key::PATH,
            value: "".into(),
            depth: 0,
        };
        let path = Attribute {
            name: "path".into(),
            value_type: Some(Type::String),
            ..Attribute::default()
        };
        Self {
            attributes: vec![path],
            keys: FxHashMap::default(),
            links: vec![none],
            nodes: FxHashMap::default(),
            joined: FxHashMap::default(),
            globals: Vec::new(),
        }
    }
}

impl Database {
    /// What a query means by a name.
    pub fn key(&mut self, name: &str) -> Key {
        match name {
            "path" | "prop:nested" => Key::PATH,
            _ => self.intern(name),
        }
    }

    fn intern(&mut self, name: &str) -> Key {
        if let Some(&key) = self.keys.get(name) {
            return key;
        }
        let key = Key(self.attributes.len() as u32);
        self.keys.insert(name.to_owned(), key);
        self.attributes.push(Attribute {
            name: name.to_owned(),
            ..Attribute::default()
        });
        key
    }

    /// The attribute of this name, if it is defined.
    pub fn find(&self, name: &str) -> Option<Key> {
        let key = self.keys.get(name).copied();
        key.filter(|&key| self.attribute(key).value_type.is_some())
    }

    /// Panics if the key is another database's.
    pub fn attribute(&self, key: Key) -> &Attribute {
        &self.attributes[key.0 as usize]
    }

    /// Those that are defined.
    pub fn attributes(&self) -> impl Iterator<Item = &Attribute> {
        let all = self.attributes.iter().skip(1);
        all.filter(|it| it.value_type.is_some())
    }

    /// Of a name's definitions the first counts.
    pub fn define(&mut self, attribute: Attribute) -> Key {
        let key = self.intern(&attribute.name);
        let known = &mut self.attributes[key.0 as usize];
        if known.value_type.is_none() {
            *known = attribute;
        }
        key
    }

    /// Defines an attribute that has no alias or unit.
    pub fn plain(&mut self, name: &str, value_type: Type, properties: Properties) -> Key {
        self.define(Attribute {
            name: name.to_owned(),
            value_type: Some(value_type),
            properties,
            about: Vec::new(),
        })
    }

    /// Defines one whose values are steps of paths.
    pub fn nested(&mut self, name: &str) -> Key {
        self.plain(name, Type::String, Properties::NESTED)
    }

    /// Defines one whose values are labels.
    pub fn label(&mut self, name: &str) -> Key {
        self.plain(name, Type::String, Properties::SKIP_EVENTS)
    }

    /// Defines one whose values are whole numbers that add up.
    pub fn count(&mut self, name: &str) -> Key {
        self.plain(name, Type::Uint, Self::metric())
    }

    /// Defines one whose values are real numbers that add up.
    pub fn amount(&mut self, name: &str, unit: &str) -> Key {
        self.define(Attribute {
            name: name.to_owned(),
            value_type: Some(Type::Double),
            properties: Self::metric(),
            about: vec![(UNIT.into(), unit.into())],
        })
    }

    pub(crate) fn metric() -> Properties {
        Properties::AS_VALUE | Properties::SKIP_EVENTS | Properties::AGGREGATABLE
    }

    /// Defines a query's result, now that it has a value.
    pub(crate) fn define_for(&mut self, key: Key, value: &Value, like: Key, more: Properties) {
        if self.attribute(key).value_type.is_some() {
            return;
        }
        let is_signed = self.attribute(like).value_type == Some(Type::Int);
        let attribute = &mut self.attributes[key.0 as usize];
        attribute.properties = Self::metric() | more;
        attribute.value_type = Some(value.value_type(is_signed));
    }

    /// Gives the attributes the aliases and units that a query has for them.
    pub fn describe(&mut self, query: &Query) {
        for (key, given) in [(ALIAS, &query.aliases), (UNIT, &query.units)] {
            for (name, value) in given {
                let Key(index) = self.intern(name);
                let about = &mut self.attributes[index as usize].about;
                about.retain(|it| it.0 != key);
                about.push((key.into(), value.clone()));
            }
        }
    }

    /// A node's value, made safe to print.
    pub fn shown(&self, node: Node) -> String {
        ergscope_report::visible(&self.links[node.index()].value.to_string()).into_owned()
    }

    /// The node with this value, added if it is new. Fails past the limits.
    pub fn child(&mut self, parent: Node, key: Key, value: Value) -> io::Result<Node> {
        let wanted = (parent, key, value);
        if let Some(&node) = self.nodes.get(&wanted) {
            return Ok(node);
        }
        let (node, depth) = (Node(self.links.len() as u32), self.depth(parent) as u32 + 1);
        if node.index() > MAX_NODES || depth > MAX_DEPTH {
            return Err(io::Error::other(format!(
                "the records have over {MAX_NODES} nodes, or nest over {MAX_DEPTH} deep"
            )));
        }
        self.links.push(Link {
            parent,
            key,
            value: wanted.2.clone(),
            depth,
        });
        self.nodes.insert(wanted, node);
        Ok(node)
    }

    /// The chain of `outer`, and then that of `inner`.
    pub fn join(&mut self, outer: Node, inner: Node) -> io::Result<Node> {
        if outer == Node::NONE || inner == Node::NONE {
            return Ok(outer.max(inner));
        }
        if let Some(&node) = self.joined.get(&(outer, inner)) {
            return Ok(node);
        }
        let node = self.extend(outer, self.steps(inner))?;
        self.joined.insert((outer, inner), node);
        Ok(node)
    }

    pub(crate) fn extend(&mut self, outer: Node, steps: Vec<(Key, Value)>) -> io::Result<Node> {
        let mut steps = steps.into_iter();
        steps.try_fold(outer, |at, (key, value)| self.child(at, key, value))
    }

    /// The next node outward.
    pub fn parent(&self, node: Node) -> Node {
        self.links[node.index()].parent
    }

    pub(crate) fn depth(&self, node: Node) -> usize {
        self.links[node.index()].depth as usize
    }

    /// A node's value and its ancestors', the innermost first.
    pub(crate) fn chain(&self, node: Node) -> impl Iterator<Item = (Key, &Value)> {
        let links = std::iter::successors(Some(&self.links[node.index()]), |link| {
            Some(&self.links[link.parent.index()])
        });
        (links.take(self.depth(node))).map(|link| (link.key, &link.value))
    }

    /// The same, the outermost first.
    pub(crate) fn steps(&self, node: Node) -> Vec<(Key, Value)> {
        let mut steps = Vec::from_iter(self.chain(node).map(|(key, it)| (key, it.clone())));
        steps.reverse();
        steps
    }

    /// All that a row says, the innermost first.
    pub(crate) fn entries<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (Key, &'a Value)> {
        let own = row.values.iter().map(|(key, value)| (*key, value));
        (self.chain(row.path).chain(self.chain(row.labels))).chain(own)
    }

    /// A row's values of one attribute, the innermost first.
    pub(crate) fn all<'a>(&'a self, row: &'a Row, key: Key) -> impl Iterator<Item = &'a Value> {
        let own = row.own(key);
        let chain = match own {
            Some(_) => Node::NONE,
            None if key == Key::PATH || self.attribute(key).is_nested() => row.path,
            None => row.labels,
        };
        let shared = self.chain(chain);
        let shared = shared.filter(move |it| it.0 == key || key == Key::PATH);
        own.into_iter().chain(shared.map(|it| it.1))
    }

    /// The innermost of them.
    pub(crate) fn get<'a>(&'a self, row: &'a Row, key: Key) -> Option<&'a Value> {
        row.own(key).or_else(|| self.all(row, key).next())
    }

    /// All of them as one, with `/` between.
    pub(crate) fn cell(&self, row: &Row, key: Key) -> Option<Value> {
        match &Vec::from_iter(self.all(row, key))[..] {
            [] => None,
            [only] => Some((*only).clone()),
            all => {
                let texts = Vec::from_iter(all.iter().rev().map(ToString::to_string));
                Some(texts.join("/").as_str().into())
            }
        }
    }
}
