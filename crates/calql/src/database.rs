//! The attributes and chains of values that the rows of any number of files share.

mod chains;

use ergscope_formats::cali::{Properties, Type};
use rustc_hash::FxHashMap;

use crate::{Query, Value};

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

    /// Defines a query's result, now that it has a value. A global gives up its name for it.
    pub(crate) fn define_for(&mut self, key: Key, value: &Value, like: Key, more: Properties) {
        let known = self.attribute(key);
        if known.value_type.is_some() && !known.properties.has(Properties::GLOBAL) {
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
}
