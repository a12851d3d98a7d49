//! The shape of a kind's objects, as far as paths depend on it.

mod check;
mod metadata;
mod openapi;

pub(crate) use check::Usage;

use crate::Path;

/// Which paths one kind's objects can have.
#[derive(Clone, Debug)]
pub struct Schema {
    nodes: Vec<Node>,
    root: NodeId,
    /// The labels of a custom resource's `selectableFields`.
    selectable: Vec<String>,
}

type NodeId = usize;

#[derive(Clone, Debug)]
enum Node {
    /// Anything at all.
    Open,
    Scalar(Scalar),
    List(NodeId),
    Object {
        /// Sorted by name.
        fields: Box<[(Box<str>, NodeId)]>,
        /// The type under any other key, where there can be one.
        others: Option<NodeId>,
    },
    /// A named type, which may contain itself.
    Reference(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scalar {
    Boolean,
    Number,
    Time,
    /// Any other string, or a choice of string and number.
    Text,
}

/// Where every schema keeps a [`Node::Open`].
const OPEN: NodeId = 0;

impl Schema {
    /// A schema that allows any path, for a kind that publishes none.
    pub fn open() -> Self {
        Self {
            nodes: vec![Node::Open],
            root: OPEN,
            selectable: Vec::new(),
        }
    }

    /// Whether the server has published nothing about the kind.
    pub fn is_open(&self) -> bool {
        self.root == OPEN
    }

    pub(crate) fn is_selectable(&self, path: &Path) -> bool {
        self.selectable.iter().any(|label| label == path.as_str())
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn node(&self, mut id: NodeId) -> &Node {
        // Bounded, because references could form a circle.
        for _ in 0..8 {
            match self.nodes.get(id) {
                Some(Node::Reference(target)) => id = *target,
                Some(node) => return node,
                None => break,
            }
        }
        &Node::Open
    }
}

impl Node {
    fn object<'a>(
        fields: impl IntoIterator<Item = (&'a str, NodeId)>,
        others: Option<NodeId>,
    ) -> Self {
        let mut fields: Box<[_]> = fields.into_iter().map(|(n, id)| (n.into(), id)).collect();
        fields.sort_unstable();
        Self::Object { fields, others }
    }
}
