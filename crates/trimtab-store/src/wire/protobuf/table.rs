//! Loads messages from the generated text, each when it is first needed.

use std::{cmp::Ordering, collections::BTreeMap};

use memchr::memmem::Finder;
use parking_lot::Mutex;
use trimtab_query::Kind;

use super::{
    Node,
    message::{Empty, Field, Implied, Layout, Message, Shape, Type},
    scalars::Precision,
};

static KINDS: &str = include_str!("kinds.txt");
static MESSAGES: &str = include_str!("messages.txt");

/// The protobuf schemas of Kubernetes' built-in kinds, from 1.30 on.
///
/// `tools/protobuf-table` generates it. Custom resources have no protobuf, and
/// `CustomResourceDefinition` and `APIService` are not in it: those are read as JSON.
#[derive(Debug)]
pub struct Table {
    loaded: Mutex<BTreeMap<&'static str, Message>>,
    /// Pairs of a message and a field to leave out.
    hidden: Vec<(String, String)>,
}

impl Table {
    /// The table that this build carries.
    pub fn builtin() -> &'static Self {
        static BUILTIN: Table = Table::hiding(Vec::new());
        &BUILTIN
    }

    /// The schema of a kind, or `None` if the kind must be fetched as JSON.
    pub fn message(&'static self, kind: &Kind) -> Option<Message> {
        let key = format!("\n{}/{} ", kind.api_version(), kind.kind);
        let (_, rest) = KINDS.split_once(&key)?;
        self.load(rest.lines().next()?)
    }

    /// The schema of `PartialObjectMetadata`, which the server offers for every kind.
    pub fn metadata_only(&'static self) -> Message {
        self.load("meta.v1.PartialObjectMetadata")
            .unwrap_or_else(|| unreachable!("the generator always writes PartialObjectMetadata"))
    }

    /// A table that lacks one field, as if it were older than the server. It is never freed.
    ///
    /// The message is named in full (`core.v1.PodSpec`) or by its end (`PodSpec`), the field as in
    /// JSON.
    #[doc(hidden)]
    pub fn without_field(&self, message: &str, field: &str) -> &'static Self {
        let mut hidden = self.hidden.clone();
        hidden.push((format!(".{message}"), field.to_owned()));
        Box::leak(Box::new(Self::hiding(hidden)))
    }

    const fn hiding(hidden: Vec<(String, String)>) -> Self {
        Self {
            loaded: Mutex::new(BTreeMap::new()),
            hidden,
        }
    }

    /// Loads a message and all that it reaches. The generator refuses cycles, which bounds the
    /// recursion here and in every reader.
    fn load(&self, name: &'static str) -> Option<Message> {
        if let Some(&message) = self.loaded.lock().get(name) {
            return Some(message);
        }
        let layout = self.parse_message(name)?;
        let mut loaded = self.loaded.lock();
        let entry = loaded.entry(name);
        Some(*entry.or_insert_with(|| Message(Box::leak(Box::new(layout)))))
    }

    fn hides(&self, message: &str, field: &str) -> bool {
        let mut hidden = self.hidden.iter();
        hidden.any(|(end, name)| name == field && format!(".{message}").ends_with(end))
    }

    fn parse_message(&self, message: &'static str) -> Option<Layout> {
        let (mut fields, mut implied) = (Vec::new(), Vec::new());
        for line in paragraph(message)?.lines() {
            let mut words = line.split_ascii_whitespace();
            let number: u16 = words.next()?.parse().ok()?;
            let (name, written, rule) = (words.next()?, words.next()?, words.next()?);
            if self.hides(message, name) {
                continue;
            }
            let mut imply = |value| {
                let number = number.into();
                implied.push(Implied {
                    number,
                    name,
                    value,
                });
            };
            let empty = match rule {
                "keep" => Empty::Keep,
                "omit" => Empty::Omit,
                "optional" => Empty::Optional,
                "null" => {
                    imply(Node::Null);
                    Empty::Optional
                }
                "constant" => {
                    imply(Node::String(written.as_bytes()));
                    continue;
                }
                _ => return None,
            };
            fields.resize(number.into(), None);
            fields.push(Some(self.parse_field(name, written, empty)?));
        }
        Some(Layout {
            name: message,
            fields: fields.into(),
            implied: implied.into(),
        })
    }

    fn parse_field(
        &self,
        name: &'static str,
        written: &'static str,
        empty: Empty,
    ) -> Option<Field> {
        let (shape, element) = match written.split_at_checked(2)? {
            ("[]", element) => (Shape::List, element),
            ("{}", element) => (Shape::Map, element),
            _ if name == "." => (Shape::Inline, written),
            _ => (Shape::Single, written),
        };
        Some(Field {
            name,
            shape,
            element: self.parse_type(element)?,
            empty,
        })
    }

    fn parse_type(&self, name: &'static str) -> Option<Type> {
        Some(match name {
            "bool" => Type::Bool,
            "int" => Type::Int,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "time" => Type::Time(Precision::Seconds),
            "microtime" => Type::Time(Precision::Microseconds),
            "quantity" => Type::Quantity,
            "intorstring" => Type::IntOrString,
            "json" => Type::Json,
            "strings" => Type::Strings,
            message => Type::Message(self.load(message)?),
        })
    }
}

/// The lines under a message's name. Paragraphs are sorted, so a binary search finds them with no
/// index to build.
fn paragraph(name: &str) -> Option<&'static str> {
    let blank_line = Finder::new("\n\n");
    let next_break = |from| Some(from + blank_line.find(MESSAGES.as_bytes().get(from..)?)?);
    // The blank line before the wanted paragraph starts in `low..high`.
    let (mut low, mut high) = (0, MESSAGES.len());
    while low < high {
        let middle = low.midpoint(high);
        let Some(at) = next_break(middle) else {
            high = middle;
            continue;
        };
        let (title, _) = MESSAGES.get(at + 2..)?.split_once('\n')?;
        match name.cmp(title) {
            Ordering::Less => high = middle,
            Ordering::Greater => low = at + 1,
            Ordering::Equal => {
                let start = at + 2 + title.len();
                let end = next_break(start).unwrap_or(MESSAGES.len());
                return Some(MESSAGES.get(start..end)?.trim());
            }
        }
    }
    None
}
