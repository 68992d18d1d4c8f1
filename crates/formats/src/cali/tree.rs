//! The nodes of a file. Attributes are nodes too, and their ancestors describe them.

use std::ops::BitOr;

use rustc_hash::FxHashMap;

/// A node's place in its [`Tree`], which need not be its id in a file. A parent's is the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// The attribute of the nodes that are attributes.
    pub const NAME: Self = Self(8);
    const TYPE: Self = Self(9);
    const PROPERTIES: Self = Self(10);

    /// For tables that have a row a node.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One value, under the values of its ancestors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it is a value of.
    pub attribute: NodeId,
    /// As the file spells it, unescaped.
    pub value: Box<str>,
    /// The next one outward.
    pub parent: Option<NodeId>,
}

/// The type of an attribute's values. The discriminant is the id of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are Caliper's own names")]
pub enum Type {
    Usr = 0,
    Int = 1,
    Uint = 2,
    String = 3,
    Addr = 4,
    Double = 5,
    Bool = 6,
    Type = 7,
    Ptr = 11,
}

const TYPES: [(Type, &str); 9] = [
    (Type::Usr, "usr"),
    (Type::Int, "int"),
    (Type::Uint, "uint"),
    (Type::String, "string"),
    (Type::Addr, "addr"),
    (Type::Double, "double"),
    (Type::Bool, "bool"),
    (Type::Type, "type"),
    (Type::Ptr, "ptr"),
];

impl Type {
    /// As files spell it.
    pub fn name(self) -> &'static str {
        let found = TYPES.iter().find(|it| it.0 == self);
        found.map_or("", |it| it.1)
    }
}

/// The bits of `cali_attr_properties`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Properties(pub u32);

impl Properties {
    /// Its values stand in records, not in nodes.
    pub const AS_VALUE: Self = Self(1);
    /// Setting it takes no snapshot.
    pub const SKIP_EVENTS: Self = Self(64);
    /// It is not meant to be shown.
    pub const HIDDEN: Self = Self(128);
    /// Its values are steps of a record's path.
    pub const NESTED: Self = Self(256);
    /// It is metadata of the run.
    pub const GLOBAL: Self = Self(512);
    /// Its values can be summed.
    pub const AGGREGATABLE: Self = Self(2048);

    /// Whether all bits of `other` are set.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether all threads share its value.
    pub fn is_of_process(self) -> bool {
        const SCOPE: u32 = 60;
        const PROCESS: u32 = 12;
        self.0 & SCOPE == PROCESS
    }
}

impl BitOr for Properties {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What values are values of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute<'a> {
    /// Its node.
    pub id: NodeId,
    /// Such as `region` or `sum#time.duration`.
    pub name: &'a str,
    /// `None` if the file gives none that is known.
    pub value_type: Option<Type>,
    /// How Caliper treats it.
    pub properties: Properties,
}

/// Starts with the twelve nodes that files leave out.
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    /// Of those that [`Tree::child`] made.
    ids: FxHashMap<Node, NodeId>,
}

impl Default for Tree {
    fn default() -> Self {
        let mut tree = Self {
            nodes: Vec::new(),
            ids: FxHashMap::default(),
        };
        let [early @ .., (_, pointer)] = TYPES;
        for (_, name) in early {
            tree.child(None, NodeId::TYPE, name);
        }
        for (name, value_type) in [
            ("cali.attribute.name", Type::String),
            ("cali.attribute.type", Type::Type),
            ("cali.attribute.prop", Type::Int),
        ] {
            tree.child(Some(NodeId(value_type as u32)), NodeId::NAME, name);
        }
        tree.child(None, NodeId::TYPE, pointer);
        tree
    }
}

impl Tree {
    /// How many nodes every tree starts with.
    pub(super) const IMPLICIT: u32 = 12;

    /// The nodes from the one with this index on, parents first.
    pub fn nodes_from(&self, index: usize) -> impl Iterator<Item = (NodeId, &Node)> {
        let nodes = self.nodes.get(index..).unwrap_or_default();
        (index as u32..).map(NodeId).zip(nodes)
    }

    /// How many nodes it has.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// Panics if the id is another tree's.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// A node and its ancestors, the innermost first.
    pub fn chain(&self, id: NodeId) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self.node(id)), |node| Some(self.node(node.parent?)))
    }

    /// The attribute that a [`Node`] or a [`Record`](super::Record) names.
    pub fn attribute(&self, id: NodeId) -> Attribute<'_> {
        let of = |key| Some(&*self.chain(id).find(|node| node.attribute == key)?.value);
        let value_type = of(NodeId::TYPE).and_then(|name| TYPES.iter().find(|it| it.1 == name));
        let bits = of(NodeId::PROPERTIES).and_then(|bits| bits.parse().ok());
        Attribute {
            id,
            name: &self.node(id).value,
            value_type: value_type.map(|it| it.0),
            properties: Properties(bits.unwrap_or(0)),
        }
    }

    /// What an attribute has under a key such as `attribute.unit`.
    pub fn about(&self, attribute: NodeId, key: &str) -> Option<&str> {
        let is_key = |node: &&Node| *self.node(node.attribute).value == *key;
        Some(&self.chain(attribute).skip(1).find(is_key)?.value)
    }

    /// The attribute so described, added if it is new. `about` has attributes and their values.
    pub fn define(
        &mut self,
        name: &str,
        value_type: Type,
        properties: Properties,
        about: &[(NodeId, &str)],
    ) -> NodeId {
        let bits = properties.0.to_string();
        let own = [(NodeId::PROPERTIES, &*bits), (NodeId::NAME, name)];
        let steps = about.iter().copied().chain(own);
        steps.fold(NodeId(value_type as u32), |parent, (key, value)| {
            self.child(Some(parent), key, value)
        })
    }

    /// The node with this value, added unless an earlier call made it.
    pub fn child(&mut self, parent: Option<NodeId>, attribute: NodeId, value: &str) -> NodeId {
        let node = Node {
            attribute,
            value: value.into(),
            parent,
        };
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    pub(super) fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }
}
