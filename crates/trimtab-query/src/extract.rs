//! Reading the values at a path in one pass over any serde `Deserializer`.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

use crate::{Document, Path, ReadError, Step, Value, Values};

/// What remains of a path: plain field names, which need no allocation, or its steps.
#[derive(Clone, Copy, Default)]
pub(crate) struct Route<'a> {
    names: &'a [&'a str],
    steps: &'a [Step],
    zero_filters: u64,
}

impl<'a> Route<'a> {
    pub(crate) fn fields(names: &'a [&'a str]) -> Self {
        Self {
            names,
            ..Self::default()
        }
    }

    pub(crate) fn path(path: &'a Path) -> Self {
        Self {
            names: &[],
            steps: path.steps(),
            zero_filters: path.zero_filters(),
        }
    }

    pub(crate) fn read(self, document: &impl Document) -> Result<Values, ReadError> {
        let mut found = Values::new();
        document.read(Walk::new(self, &mut found))?;
        Ok(found)
    }

    /// Collects the parts of a decoded tree at which [`read`](Self::read) finds something.
    pub(crate) fn reach<'j>(self, json: &'j Json, found: &mut Vec<&'j Json>) {
        let mut enter = |inner| self.advance().reach(inner, found);
        let elements = json.as_array().into_iter().flatten();
        match self.steps.first() {
            _ if json.is_null() => {}
            None => found.push(json),
            Some(Step::Field(name)) => enter(&json[&**name]),
            Some(Step::Index(index)) => enter(&json[index]),
            Some(Step::Any) => elements.for_each(enter),
            Some(Step::Where { key, value }) => {
                let condition = Condition::new(self, key, value);
                let is_met = |element: &&Json| {
                    let compared = Route::fields(&[key]).read(*element).unwrap_or_default();
                    element.is_object() && compared.iter().any(|it| condition.is_met_by(it))
                };
                elements.filter(is_met).for_each(enter);
            }
        }
    }

    fn is_done(self) -> bool {
        self.names.is_empty() && self.steps.is_empty()
    }

    fn next_field(self) -> Option<&'a str> {
        match (self.names.first(), self.steps.first()) {
            (Some(name), _) => Some(name),
            (None, Some(Step::Field(name))) => Some(name),
            _ => None,
        }
    }

    fn advance(self) -> Self {
        Self {
            names: self.names.get(1..).unwrap_or_default(),
            steps: self.steps.get(1..).unwrap_or_default(),
            zero_filters: self.zero_filters >> 1,
        }
    }

    /// Records the end of the walk at `value`. If steps remain, what they name is missing.
    fn end_at(self, value: impl FnOnce() -> Value, found: &mut Values) {
        if self.is_done() {
            found.push(value());
        } else if !self.steps.iter().any(Step::fans_out) {
            found.push(Value::Absent);
        }
    }
}

/// The `[key=value]` that a list element must satisfy.
#[derive(Clone, Copy)]
struct Condition<'a> {
    key: &'a str,
    value: &'a str,
    met_if_absent: bool,
}

impl<'a> Condition<'a> {
    /// Of the `[key=value]` that is the next step of `route`.
    fn new(route: Route<'_>, key: &'a str, value: &'a str) -> Self {
        Self {
            key,
            value,
            met_if_absent: value.is_empty() || route.zero_filters & 1 == 1,
        }
    }

    fn is_met_by(self, value: &Value) -> bool {
        match value {
            Value::Absent => self.met_if_absent,
            Value::Text(text) => &**text == self.value,
            Value::Composite => false,
        }
    }
}

struct Walk<'a> {
    route: Route<'a>,
    condition: Option<Condition<'a>>,
    found: &'a mut Values,
}

impl<'a> Walk<'a> {
    fn new(route: Route<'a>, found: &'a mut Values) -> Self {
        Self {
            route,
            condition: None,
            found,
        }
    }

    fn end_at<E>(self, value: impl FnOnce() -> Value) -> Result<(), E> {
        // Only an object can meet a condition.
        if self.condition.is_none() {
            self.route.end_at(value, self.found);
        }
        Ok(())
    }

    fn scalar<E>(self, scalar: impl ToString) -> Result<(), E> {
        self.end_at(|| Value::Text(scalar.to_string().into()))
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        // Go's JSON encoder switches to an exponent at these sizes.
        match value.abs() {
            size if size >= 1e21 => self.scalar(format!("{value:e}").replace('e', "e+")),
            size if size > 0.0 && size < 1e-6 => self.scalar(format_args!("{value:e}")),
            _ => self.scalar(value),
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.end_at(|| Value::Text(value.into()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.end_at(|| Value::Absent)
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let route = self.route.advance();
        let step = self.route.steps.first();
        let condition = match step.filter(|_| self.condition.is_none()) {
            Some(Step::Any) => None,
            Some(Step::Where { key, value }) => Some(Condition::new(self.route, key, value)),
            Some(&Step::Index(index)) => {
                if !skip(&mut list, index)?
                    || (list.next_element_seed(Walk::new(route, self.found))?).is_none()
                {
                    return self.end_at(|| Value::Absent);
                }
                return skip(&mut list, usize::MAX).map(drop);
            }
            Some(Step::Field(_)) | None => {
                skip(&mut list, usize::MAX)?;
                return self.end_at(|| Value::Composite);
            }
        };
        loop {
            let element = Walk {
                condition,
                ..Walk::new(route, self.found)
            };
            if list.next_element_seed(element)?.is_none() {
                return Ok(());
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let start = self.found.len();
        let inner = self.route.advance();
        let names = Names {
            next: self.route.next_field(),
            condition: self.condition.map(|condition| condition.key),
        };
        let mut reached = false;
        let mut compared = Value::Absent;
        while let Some((is_next, is_condition)) = map.next_key_seed(names)? {
            if is_next {
                // Of repeated keys the last wins, as it does in a decoded object.
                self.found.truncate(start);
                reached = true;
            }
            if is_condition {
                let mut leaf = Values::new();
                map.next_value_seed(Walk::new(Route::default(), &mut leaf))?;
                compared = leaf.pop().unwrap_or(Value::Absent);
                if is_next {
                    inner.end_at(|| compared.clone(), self.found);
                }
            } else if is_next {
                map.next_value_seed(Walk::new(inner, self.found))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        if self.condition.is_some_and(|c| !c.is_met_by(&compared)) {
            self.found.truncate(start);
        } else if !reached {
            self.route.end_at(|| Value::Composite, self.found);
        }
        Ok(())
    }
}

/// Passes over `count` elements, and says whether there were that many.
fn skip<'de, A: SeqAccess<'de>>(list: &mut A, count: usize) -> Result<bool, A::Error> {
    for _ in 0..count {
        if list.next_element::<IgnoredAny>()?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Compares a map's key with the two names that matter, without keeping it.
#[derive(Clone, Copy)]
struct Names<'a> {
    next: Option<&'a str>,
    condition: Option<&'a str>,
}

impl<'de> DeserializeSeed<'de> for Names<'_> {
    type Value = (bool, bool);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Names<'_> {
    type Value = (bool, bool);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok((self.next == Some(name), self.condition == Some(name)))
    }
}
