//! Reads JSON with `serde_json`, and turns its errors into ones with a path and no values.

use std::{borrow::Cow, fmt, sync::LazyLock};

use memchr::memmem::Finder;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};

use super::{
    Error, Header,
    error::{Fault, Step},
};

pub(super) fn deserialize<'de, S: DeserializeSeed<'de>>(
    bytes: &'de [u8],
    seed: S,
) -> Result<S::Value, Error> {
    Ok(parse(bytes, |json| seed.deserialize(json))?)
}

type Parser<'de> = serde_json::Deserializer<serde_json::de::SliceRead<'de>>;

/// Lets `read` take one value, which must be all that `bytes` holds.
pub(super) fn parse<'de, T>(
    bytes: &'de [u8],
    read: impl FnOnce(&mut Parser<'de>) -> serde_json::Result<T>,
) -> Result<T, Fault> {
    let mut json = Parser::from_slice(bytes);
    read(&mut json)
        .and_then(|value| json.end().map(|()| value))
        .map_err(|error| explain(bytes, &error))
}

/// A `serde_json::Value` takes an object that begins with this key for the JSON in its string, so
/// whoever writes the object could make a reader see something other than what the server holds.
const RESERVED_KEY: &[u8] = br#""$serde_json::private::RawValue":"#;

/// If there are such keys, a copy that fails to decode as the types which they would mislead.
pub(super) fn spoil_reserved_keys(bytes: &[u8]) -> Option<Vec<u8>> {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(RESERVED_KEY));
    FINDER.find(bytes)?;
    let (mut spoiled, mut rest) = (Vec::new(), bytes);
    while let Some(at) = FINDER.find(rest) {
        let through_key = rest.split_off(..at + RESERVED_KEY.len())?;
        spoiled.extend([through_key, br#""","#, RESERVED_KEY].concat());
    }
    spoiled.extend(rest);
    Some(spoiled)
}

pub(super) fn header(bytes: &[u8]) -> Result<Header<'_>, Error> {
    let mut found = None;
    let outcome = Parser::from_slice(bytes).deserialize_map(UntilMetadata(&mut found));
    // The parser complains of being left in mid-object, which is the point.
    if found.is_none() {
        outcome.map_err(|error| explain(bytes, &error))?;
    }
    let metadata = found.flatten().unwrap_or_default();
    Ok(Header {
        name: metadata.name.unwrap_or_default().0,
        namespace: metadata.namespace.unwrap_or_default().0,
        uid: metadata.uid.unwrap_or_default().0,
        resource_version: metadata.resource_version.unwrap_or_default().0,
        generation: metadata.generation,
        terminating: metadata.deletion_timestamp.is_some(),
    })
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Metadata<'a> {
    name: Option<Borrowed<'a>>,
    namespace: Option<Borrowed<'a>>,
    uid: Option<Borrowed<'a>>,
    resource_version: Option<Borrowed<'a>>,
    generation: Option<i64>,
    deletion_timestamp: Option<IgnoredAny>,
}

// Serde copies a `Cow` that sits directly in an `Option`.
#[derive(Default, Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

struct UntilMetadata<'f, 'de>(&'f mut Option<Option<Metadata<'de>>>);

impl<'de> Visitor<'de> for UntilMetadata<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Borrowed(key)) = map.next_key()? {
            if key == "metadata" {
                *self.0 = Some(map.next_value()?);
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

#[cold]
fn explain(bytes: &[u8], error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = message.strip_suffix(&position).unwrap_or(&message);
    let cause = if error.is_data() {
        Error::mismatch(message)
    } else {
        Error::malformed(message)
    };
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let earlier_lines = lines.take(error.line().saturating_sub(1));
    let offset = earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column();
    let path = path_at_end(bytes.get(..offset).unwrap_or(bytes));
    let shown = path.into_iter().take(LONGEST_PATH).rev();
    Fault::new(
        shown.flatten().fold(cause, Error::under),
        message.to_owned(),
    )
}

/// Deeper steps are left out of an error.
const LONGEST_PATH: usize = 32;

/// The path to the place where a prefix of a JSON text ends. An object with no key yet is `None`.
///
/// Working it out after a failure costs a successful read nothing, in time or in code size.
fn path_at_end(prefix: &[u8]) -> Vec<Option<Step<'_>>> {
    let mut path = Vec::new();
    let mut rest = prefix.strip_suffix(b",").unwrap_or(prefix);
    // A refused list or object is reported just inside its bracket, but is itself at fault.
    rest = rest.strip_suffix(b"[").unwrap_or(rest);
    while let Some((&byte, tail)) = rest.split_first() {
        rest = tail;
        match (byte, path.last_mut()) {
            (b'{', _) => path.push(None),
            (b'[', _) => path.push(Some(Step::Index(0))),
            (b'}' | b']', _) => drop(path.pop()),
            (b',', Some(Some(Step::Index(index)))) => *index += 1,
            (b',', Some(key)) => *key = None,
            (b'"', last) => {
                let mut escaped = false;
                let mut halves = rest.splitn(2, |&byte| {
                    let ends = byte == b'"' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    ends
                });
                let (Some(text), Some(tail)) = (halves.next(), halves.next()) else {
                    break;
                };
                rest = tail;
                if let Some(key @ None) = last {
                    *key = Some(Step::Key(text));
                }
            }
            _ => {}
        }
    }
    path
}
