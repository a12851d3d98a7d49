//! Finds which element of a list each element of the edited list came from.

use std::collections::HashMap;

use serde_json::Value;

/// Fields by which Kubernetes' lists identify their elements, the most telling first.
const NATURAL_KEYS: &[&str] = &[
    "uid",
    "mountPath",
    "devicePath",
    "name",
    "id",
    "containerPort",
    "port",
    "key",
    "type",
    "host",
    "path",
    "ip",
    "topologyKey",
];

/// For each element of `after`, its position in `raw` and `before`, or `None` if it is new.
///
/// Gives up if a wrong guess could lose or misplace a field that only `raw` has.
pub(super) fn sources(
    raw: &[Value],
    before: &[Value],
    after: &[Value],
) -> Option<Vec<Option<usize>>> {
    let mut matching = Matching {
        raw,
        before,
        after,
        sources: vec![None; after.len()],
        taken: vec![false; before.len()],
    };
    if !in_same_order(raw, before) {
        return (after.is_empty() || !list_hides(raw, before)).then_some(matching.sources);
    }
    matching.by_equality()?;
    let keyed = matching.by_key();
    matching.by_position(keyed);
    // With leftovers on both sides, "removed one and added one" may as well be "edited one".
    let doubtful = matching.new_elements().next().is_some()
        && matching
            .old_elements()
            .any(|old| hides(&raw[old], &before[old]));
    (!doubtful).then_some(matching.sources)
}

struct Matching<'a> {
    raw: &'a [Value],
    before: &'a [Value],
    after: &'a [Value],
    sources: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Matching<'_> {
    fn pair(&mut self, old: usize, new: usize) {
        self.sources[new] = Some(old);
        self.taken[old] = true;
    }

    fn old_elements(&self) -> impl Iterator<Item = usize> {
        (0..self.before.len()).filter(|&old| !self.taken[old])
    }

    fn new_elements(&self) -> impl Iterator<Item = usize> {
        (0..self.after.len()).filter(|&new| self.sources[new].is_none())
    }

    fn by_equality(&mut self) -> Option<()> {
        let mut groups: HashMap<&Value, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (old, value) in self.before.iter().enumerate() {
            groups.entry(value).or_default().0.push(old);
        }
        for (new, value) in self.after.iter().enumerate() {
            groups.entry(value).or_default().1.push(new);
        }
        for (mut olds, news) in groups.into_values() {
            // Of several elements that look alike to the type, only some are still there.
            if news.len() < olds.len() {
                let in_place = self.before.len() == self.after.len()
                    && news.iter().all(|new| olds.binary_search(new).is_ok());
                if in_place {
                    olds.clone_from(&news);
                } else if !news.is_empty() && !self.interchangeable(&olds) {
                    return None;
                }
            }
            olds.into_iter()
                .zip(news)
                .for_each(|(old, new)| self.pair(old, new));
        }
        Some(())
    }

    fn interchangeable(&self, olds: &[usize]) -> bool {
        olds.windows(2)
            .all(|pair| self.raw[pair[0]] == self.raw[pair[1]])
            || !olds
                .iter()
                .any(|&old| hides(&self.raw[old], &self.before[old]))
    }

    /// Returns whether the unmatched elements have a key at all.
    fn by_key(&mut self) -> bool {
        let indexes = NATURAL_KEYS.iter().find_map(|key| {
            let olds = index(self.before, self.old_elements(), key)?;
            Some((olds, index(self.after, self.new_elements(), key)?))
        });
        let Some((olds, news)) = indexes else {
            return false;
        };
        for (key, new) in news {
            if let Some(&old) = olds.get(key) {
                self.pair(old, new);
            }
        }
        true
    }

    /// Pairs each run of unmatched elements with the run that follows the same neighbour.
    fn by_position(&mut self, keyed: bool) {
        let (mut old, mut new) = (0, 0);
        while new < self.after.len() {
            if let Some(source) = self.sources[new] {
                (old, new) = (source + 1, new + 1);
                continue;
            }
            let olds = self.taken[old..]
                .iter()
                .take_while(|taken| !**taken)
                .count();
            let news = self.sources[new..]
                .iter()
                .take_while(|source| source.is_none())
                .count();
            let next = self
                .sources
                .get(new + news)
                .copied()
                .flatten()
                .unwrap_or(self.before.len());
            let mut pairs = self.before[old..old + olds].iter().zip(&self.after[new..]);
            let certain = if olds == 1 && news == 1 && next == old + 1 {
                // Under another key it is the same element only if nothing else changed.
                !keyed || pairs.all(|(old, new)| changed_fields(old, new) <= 1)
            } else {
                olds <= news && pairs.all(|(old, new)| only_adds(old, new))
            };
            if certain {
                (0..olds).for_each(|step| self.pair(old + step, new + step));
            }
            new += news;
        }
    }
}

/// The positions of the chosen elements by their `key`, if each has one of its own.
fn index<'a>(
    list: &'a [Value],
    chosen: impl Iterator<Item = usize>,
    key: &str,
) -> Option<HashMap<&'a Value, usize>> {
    let mut positions = HashMap::new();
    for at in chosen {
        let value = list[at].get(key).filter(|value| !value.is_null())?;
        if positions.insert(value, at).is_some() {
            return None;
        }
    }
    Some(positions)
}

fn changed_fields(old: &Value, new: &Value) -> usize {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else {
        return 1;
    };
    old.iter()
        .filter(|(name, value)| new.get(*name) != Some(value))
        .count()
        + new.keys().filter(|name| !old.contains_key(*name)).count()
}

/// Whether `new` still has all that `old` had.
fn only_adds(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Null, _) => true,
        (Value::Object(old), Value::Object(new)) => old
            .iter()
            .all(|(name, old)| only_adds(old, new.get(name).unwrap_or(&Value::Null))),
        (Value::Array(old), Value::Array(new)) => {
            old.len() <= new.len() && old.iter().zip(new).all(|(old, new)| only_adds(old, new))
        }
        _ => old == new,
    }
}

/// False where the type holds the list as a set, and so has sorted or shortened it.
fn in_same_order(raw: &[Value], view: &[Value]) -> bool {
    // A type may respell a value, such as a time. One such element cannot have moved by itself,
    // and several have not if their keys stayed in place.
    let respelled = || (0..view.len()).filter(|&at| !agree(&raw[at], &view[at]));
    let keys_in_place = |key: &&str| {
        index(view, respelled(), key).is_some_and(|keys| Some(keys) == index(raw, respelled(), key))
    };
    raw.len() == view.len() && (respelled().count() <= 1 || NATURAL_KEYS.iter().any(keys_in_place))
}

/// Whether the two say the same wherever both say something.
fn agree(raw: &Value, view: &Value) -> bool {
    match (raw, view) {
        (Value::Null, _) | (_, Value::Null) => true,
        (Value::Object(raw), Value::Object(view)) => view
            .iter()
            .all(|(name, view)| raw.get(name).is_none_or(|raw| agree(raw, view))),
        (Value::Array(raw), Value::Array(view)) => {
            raw.len() == view.len() && raw.iter().zip(view).all(|(raw, view)| agree(raw, view))
        }
        (Value::Number(raw), Value::Number(view)) => raw.as_f64() == view.as_f64(),
        _ => raw == view,
    }
}

/// Whether `raw` has a field that `view` lacks. Nulls and empty lists say nothing.
fn hides(raw: &Value, view: &Value) -> bool {
    match (raw, view) {
        (Value::Null, _) => false,
        (Value::Array(raw), Value::Null) => !raw.is_empty(),
        (_, Value::Null) => true,
        (Value::Object(raw), _) => raw
            .iter()
            .any(|(name, raw)| hides(raw, view.get(name).unwrap_or(&Value::Null))),
        (Value::Array(raw), Value::Array(view)) => list_hides(raw, view),
        _ => false,
    }
}

fn list_hides(raw: &[Value], view: &[Value]) -> bool {
    if raw.len() == view.len() {
        raw.iter().zip(view).any(|(raw, view)| hides(raw, view))
    } else {
        raw.iter()
            .any(|element| element.is_object() || element.is_array())
    }
}
