//! The items of a JSON list, whatever the order of its keys.

use serde::{Deserialize, de::IgnoredAny};

use super::{Fault, MAX_PIECE, PageEnd, Window};

#[derive(Default)]
pub(in crate::api) struct JsonList {
    place: Place,
    /// The list without its items and white space, for serde to read at the end.
    outline: Vec<u8>,
    outline_nesting: Nesting,
    item_nesting: Nesting,
}

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Outline,
    BetweenItems,
    Item,
}

/// Enough of JSON's grammar to find where an object ends.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Reads on to the brace that closes the outermost object, and gives the length up to and with it.
    fn scan(&mut self, bytes: &[u8]) -> Option<usize> {
        let Self {
            mut depth,
            mut in_string,
            escaped,
        } = *self;
        let mut at = usize::from(escaped);
        'bytes: while let Some(&byte) = bytes.get(at) {
            if !in_string {
                at += 1;
                match byte {
                    b'"' => in_string = true,
                    b'{' => depth += 1,
                    b'}' if depth <= 1 => {
                        *self = Self::default();
                        return Some(at);
                    }
                    b'}' => depth -= 1,
                    _ => {}
                }
            }
            while in_string {
                let rest = bytes.get(at..).unwrap_or_default();
                let Some(found) = memchr::memchr2(b'"', b'\\', rest) else {
                    break 'bytes;
                };
                in_string = rest.get(found) == Some(&b'\\');
                at += found + 1 + usize::from(in_string);
            }
        }
        *self = Self {
            depth,
            in_string,
            escaped: at > bytes.len(),
        };
        None
    }
}

impl JsonList {
    pub(super) fn advance(&mut self, window: &mut Window) -> Result<bool, Fault> {
        window.release();
        while let Some(&byte) = window.unread().first() {
            match (&self.place, byte) {
                (Place::Item, _) | (Place::BetweenItems, b'{') => {
                    let end = self.item_nesting.scan(window.unread());
                    window.extend(end.unwrap_or(window.unread().len()));
                    self.place = Place::Item;
                    if end.is_some() {
                        self.place = Place::BetweenItems;
                        window.complete();
                    }
                    return Ok(end.is_some());
                }
                (Place::BetweenItems, b',' | b' ' | b'\n' | b'\r' | b'\t') => {}
                (Place::BetweenItems, b']') | (Place::Outline, _) => self.add_to_outline(byte)?,
                (Place::BetweenItems, _) => return Err(Fault::NotAList),
            }
            window.skip(1);
        }
        Ok(false)
    }

    fn add_to_outline(&mut self, byte: u8) -> Result<(), Fault> {
        let Nesting {
            depth, in_string, ..
        } = self.outline_nesting;
        if !in_string && byte.is_ascii_whitespace() {
            return Ok(());
        }
        if self.outline.len() >= MAX_PIECE || (self.outline.is_empty() && byte != b'{') {
            return Err(Fault::NotAList);
        }
        let after_key = matches!(
            self.outline.strip_suffix(br#""items":"#),
            Some([.., b'{' | b','])
        );
        let opens_items = byte == b'[' && depth == 1 && !in_string && after_key;
        self.place = if opens_items {
            Place::BetweenItems
        } else {
            Place::Outline
        };
        self.outline.push(byte);
        self.outline_nesting.scan(&[byte]);
        Ok(())
    }

    pub(super) fn finish(&self) -> Result<PageEnd, Fault> {
        #[derive(Deserialize)]
        struct Outline {
            #[serde(default)]
            kind: String,
            metadata: Option<Metadata>,
            items: Option<[IgnoredAny; 0]>,
        }
        /// Flattening makes serde insist on an object, where it would also take a list of fields.
        #[derive(Default, Deserialize)]
        struct Metadata {
            #[serde(flatten)]
            end: PageEnd,
        }
        if self.place != Place::Outline || self.outline_nesting.depth > 0 || self.outline.is_empty()
        {
            return Err(Fault::Cut);
        }
        match serde_json::from_slice::<Outline>(&self.outline) {
            // Some other JSON object must not pass for an empty list.
            Ok(list) if list.items.is_some() || list.kind.ends_with("List") => {
                Ok(list.metadata.unwrap_or_default().end)
            }
            _ => Err(Fault::NotAList),
        }
    }
}
