//! What a query sees of an object.

use serde::de::DeserializeSeed;
use smallvec::SmallVec;

/// What was found at one place in an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Missing or null.
    Absent,
    /// A string, number or boolean, as the server prints it.
    Text(Box<str>),
    /// A list or an object.
    Composite,
}

/// Everything that one key reads from one object: one value for each place that it reaches.
pub type Values = SmallVec<[Value; 1]>;

/// The type of a field whose zero a built-in kind leaves out of its JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zero {
    /// A missing value reads as `0`.
    Number,
    /// A missing value reads as `false`.
    Boolean,
}

impl Zero {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Number => "0",
            Self::Boolean => "false",
        }
    }
}

/// An object in any form that serde can walk.
pub trait Document {
    /// Runs `seed` over the whole object.
    fn read<S, T>(&self, seed: S) -> Result<T, ReadError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>;
}

impl Document for serde_json::Value {
    fn read<S, T>(&self, seed: S) -> Result<T, ReadError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        seed.deserialize(self)
            .map_err(|error| ReadError(error.to_string()))
    }
}

/// A [`Document`] is malformed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read the object: {0}")]
pub struct ReadError(pub String);
