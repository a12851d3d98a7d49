//! `ObjectMeta`, which is the same for every kind and so needs no fetch.

use std::sync::LazyLock;

use super::{Node, OPEN, Scalar, Schema};

impl Schema {
    /// The schema of an object that has nothing but `metadata`.
    pub(crate) fn of_metadata() -> &'static Self {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(build);
        &SCHEMA
    }
}

fn build() -> Schema {
    let mut schema = Schema::open();
    let mut add = |node| schema.add(node);
    let [boolean, number, time, text] =
        [Scalar::Boolean, Scalar::Number, Scalar::Time, Scalar::Text].map(|s| add(Node::Scalar(s)));
    let map = add(Node::object([], Some(text)));
    let owner = [
        ("apiVersion", text),
        ("blockOwnerDeletion", boolean),
        ("controller", boolean),
        ("kind", text),
        ("name", text),
        ("uid", text),
    ];
    let owner = add(Node::object(owner, None));
    let manager = [
        ("apiVersion", text),
        ("fieldsType", text),
        ("fieldsV1", OPEN),
        ("manager", text),
        ("operation", text),
        ("subresource", text),
        ("time", time),
    ];
    let manager = add(Node::object(manager, None));
    let metadata = [
        ("annotations", map),
        ("creationTimestamp", time),
        ("deletionGracePeriodSeconds", number),
        ("deletionTimestamp", time),
        ("finalizers", add(Node::List(text))),
        ("generateName", text),
        ("generation", number),
        ("labels", map),
        ("managedFields", add(Node::List(manager))),
        ("name", text),
        ("namespace", text),
        ("ownerReferences", add(Node::List(owner))),
        ("resourceVersion", text),
        ("selfLink", text),
        ("uid", text),
    ];
    let metadata = add(Node::object(metadata, None));
    schema.root = add(Node::object([("metadata", metadata)], None));
    schema
}
