use std::borrow::Cow;

/// What identifies an object and its state. Text that the object lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header<'a> {
    /// `metadata.name`.
    pub name: Cow<'a, str>,
    /// `metadata.namespace`.
    pub namespace: Cow<'a, str>,
    /// `metadata.uid`.
    pub uid: Cow<'a, str>,
    /// `metadata.resourceVersion`.
    pub resource_version: Cow<'a, str>,
    /// `metadata.generation`, for the kinds that count one.
    pub generation: Option<i64>,
    /// Whether `metadata.deletionTimestamp` is set.
    pub terminating: bool,
}
