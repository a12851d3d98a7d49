//! The syntax of field selectors: the server's, and our additions.

use std::sync::Arc;

use super::cursor::Cursor;
use super::{Field, Requirement, Subject, path, print_term, text};
use crate::predicate::{Comparison, Predicate};
use crate::{Error, limits};

const PARENTHESES: [char; 2] = ['(', ')'];

pub(crate) fn parse(selector: &str) -> Result<Vec<Requirement>, Error> {
    let mut cursor = Cursor::new("field selector", selector)?;
    let mut terms = Vec::new();
    loop {
        // The server ignores a term that is empty, or is nothing but an operator.
        let mut blank = cursor;
        blank.equality();
        if blank.at_term_end() {
            cursor = blank;
        } else {
            terms.push(term(&mut cursor)?);
            limits::check(terms.len(), limits::TERMS, "terms")?;
            cursor.skip_spaces();
        }
        if cursor.peek().is_none() {
            return Ok(terms);
        }
        cursor.expect(",", "expected ',' or the end of the selector")?;
    }
}

fn term(cursor: &mut Cursor<'_>) -> Result<Requirement, Error> {
    let start = *cursor;
    cursor.skip_spaces();
    let absent = cursor.eat("!");
    cursor.skip_spaces();
    let field = field(cursor)?;
    cursor.skip_spaces();
    let label = cursor.since(start);
    let may_be_the_servers = matches!(&field, Field::Path(path) if path.as_str() == label);
    let subject = Subject::Field(field);
    if absent || cursor.at_term_end() {
        return Ok(Requirement::new(subject, Predicate::Exists, absent));
    }
    let Some(negated) = cursor.equality() else {
        let (predicate, negated) = order_or_set(cursor)?;
        return Ok(Requirement::new(subject, predicate, negated));
    };
    let mut server_cursor = *cursor;
    let own = text::value(cursor, &[]);
    match may_be_the_servers.then(|| text::server_value(&mut server_cursor)) {
        Some(Some(verbatim)) if own.as_ref() != Ok(&verbatim) => {
            *cursor = server_cursor;
            Ok(Requirement {
                own_reading: Some(Arc::new(own.map(Predicate::equals))),
                ..Requirement::new(subject, Predicate::equals(verbatim), negated)
            })
        }
        _ => Ok(Requirement::new(subject, Predicate::equals(own?), negated)),
    }
}

fn field(cursor: &mut Cursor<'_>) -> Result<Field, Error> {
    let mut ahead = *cursor;
    if ahead.eat("@")
        && let Some(name) = text::quoted(&mut ahead)?
    {
        *cursor = ahead;
        return Ok(Field::new(&name));
    }
    if cursor.peek() == Some('.') {
        // No path, but Go controllers customarily give indexes names like `.metadata.controller`.
        let name = cursor.take_while(|c| c == '.' || path::is_plain(c));
        return Ok(Field::Name(name.into()));
    }
    path::read(cursor).map(Field::Path)
}

fn order_or_set(cursor: &mut Cursor<'_>) -> Result<(Predicate, bool), Error> {
    use Comparison::{AtLeast, AtMost, Greater, Less};
    let orders = [AtMost, AtLeast, Less, Greater];
    if let Some(order) = orders.into_iter().find(|order| cursor.eat(order.symbol())) {
        cursor.skip_spaces();
        let start = *cursor;
        let predicate = Predicate::order(order, text::value(cursor, &[])?)
            .map_err(|_| start.error("expected a number, a quantity or an RFC 3339 timestamp"))?;
        return Ok((predicate, false));
    }
    let start = *cursor;
    let negated = match cursor.take_while(path::is_plain) {
        "in" => false,
        "notin" => true,
        _ => return Err(start.error("expected one of = == != < <= > >= in notin, or a comma")),
    };
    let set = cursor.set(|cursor| text::value(cursor, &PARENTHESES))?;
    Ok((set, negated))
}

/// Prints a term that means the same on every kind.
pub(crate) fn print(label: &str, predicate: &Predicate, negated: bool) -> String {
    print_term(label, predicate, negated, |value, in_set| {
        text::print_value(value, if in_set { &PARENTHESES } else { &[] })
    })
}

/// Prints one term of the server's grammar for each of `values`.
pub(crate) fn print_for_server(label: &str, values: &[Box<str>], negated: bool) -> String {
    let operator = if negated { "!=" } else { "=" };
    let term = |value: &str| format!("{label}{operator}{}", text::print_server_value(value));
    let terms: Vec<_> = values.iter().map(|value| term(value)).collect();
    terms.join(",")
}

/// Prints an index's name as a field label.
pub(crate) fn print_name(name: &str) -> String {
    match path::parse(name) {
        Ok(path) if path.as_str() == name => name.into(),
        _ => format!("@{}", text::print_quoted(name)),
    }
}
