//! The syntax of label selectors, exactly as Kubernetes reads them.

use super::cursor::{Cursor, is_space};
use super::{Requirement, Subject, print_term};
use crate::predicate::{Comparison, Predicate};
use crate::{Error, limits};

/// The rule that a label key or value breaks, if any.
pub(crate) type Check = fn(&str) -> Result<(), &'static str>;

pub(crate) fn check_key(key: &str) -> Result<(), &'static str> {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_subdomain(prefix) => name,
        Some(_) => return Err("a key's prefix is a lowercase DNS name of at most 253 characters"),
        None => key,
    };
    is_name(name).then_some(()).ok_or(
        "a key is 1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end",
    )
}

pub(crate) fn check_value(value: &str) -> Result<(), &'static str> {
    (value.is_empty() || is_name(value)).then_some(()).ok_or(
        "a value is up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end",
    )
}

fn is_name(name: &str) -> bool {
    name.len() <= 63 && is_made_of(name, u8::is_ascii_alphanumeric, b"-_.")
}

fn is_subdomain(name: &str) -> bool {
    let lowercase = |b: &u8| b.is_ascii_lowercase() || b.is_ascii_digit();
    name.len() <= 253
        && name
            .split('.')
            .all(|part| is_made_of(part, lowercase, b"-"))
}

fn is_made_of(text: &str, anywhere: impl Fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(&anywhere)
        && bytes.last().is_some_and(&anywhere)
        && bytes.iter().all(|b| anywhere(b) || inside.contains(b))
}

pub(crate) fn parse(selector: &str) -> Result<Vec<Requirement>, Error> {
    let mut cursor = Cursor::new("label selector", selector)?;
    let mut nul = cursor;
    nul.take_while(|c| c != '\0');
    if nul.peek().is_some() {
        // The server stops reading there, and so selects more than was asked for.
        return Err(nul.error("a selector cannot contain NUL"));
    }
    let mut terms = Vec::new();
    cursor.skip_spaces();
    while cursor.peek().is_some() {
        if !terms.is_empty() {
            cursor.expect(",", "expected ',' or the end of the selector")?;
        }
        terms.push(term(&mut cursor)?);
        limits::check(terms.len(), limits::TERMS, "terms")?;
        cursor.skip_spaces();
    }
    Ok(terms)
}

fn term(cursor: &mut Cursor<'_>) -> Result<Requirement, Error> {
    cursor.skip_spaces();
    let absent = cursor.eat("!");
    let subject = Subject::Label(checked_word(cursor, check_key)?.into());
    cursor.skip_spaces();
    let value = |cursor: &mut Cursor<'_>| checked_word(cursor, check_value).map(str::to_owned);
    let operator = *cursor;
    let (predicate, negated) = if absent || cursor.at_term_end() {
        (Predicate::Exists, absent)
    } else if let Some(negated) = cursor.equality() {
        (Predicate::equals(value(cursor)?), negated)
    } else if cursor.eat("<") {
        (Predicate::Integer(Comparison::Less, bound(cursor)?), false)
    } else if cursor.eat(">") {
        let bound = bound(cursor)?;
        (Predicate::Integer(Comparison::Greater, bound), false)
    } else {
        match word(cursor) {
            "in" => (cursor.set(value)?, false),
            "notin" => (cursor.set(value)?, true),
            _ => return Err(operator.error("expected one of = == != < > in notin, or a comma")),
        }
    };
    Ok(Requirement::new(subject, predicate, negated))
}

fn word<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    cursor.take_while(|c| !is_space(c) && !matches!(c, '=' | '!' | '(' | ')' | ',' | '<' | '>'))
}

fn checked_word<'a>(cursor: &mut Cursor<'a>, check: Check) -> Result<&'a str, Error> {
    cursor.skip_spaces();
    let start = *cursor;
    let word = word(cursor);
    check(word).map_err(|problem| start.error(problem))?;
    Ok(word)
}

fn bound(cursor: &mut Cursor<'_>) -> Result<i64, Error> {
    cursor.skip_spaces();
    let start = *cursor;
    let bound = checked_word(cursor, check_value).ok();
    let bound = bound.and_then(|digits| digits.parse().ok());
    bound.ok_or_else(|| start.error("expected digits that fit a 64-bit integer"))
}

/// Prints a term, unless a label selector cannot say it.
pub(crate) fn print(key: &str, predicate: &Predicate, negated: bool) -> Option<String> {
    let expressible = match predicate {
        Predicate::Exists | Predicate::Integer(..) => true,
        Predicate::In(set) => !set.is_empty() && set.iter().all(|v| check_value(v).is_ok()),
        Predicate::Order(..) => false,
    };
    expressible.then(|| print_term(key, predicate, negated, |value, _| value.into()))
}
