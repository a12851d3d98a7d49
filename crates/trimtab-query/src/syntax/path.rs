//! The syntax of paths.

use super::cursor::Cursor;
use super::text;
use crate::{Error, Path, Step, limits};

const BRACKETS: [char; 2] = ['[', ']'];

/// Whether a name with this character needs no quotes.
pub(super) fn is_plain(c: char) -> bool {
    let reserved = matches!(
        c,
        '.' | '[' | ']' | '(' | ')' | '<' | '>' | '=' | '!' | ',' | '\'' | '"' | '\\'
    );
    // An invisible byte order mark would otherwise name a field that no object has.
    !(reserved || c.is_whitespace() || c.is_control() || c == '\u{feff}')
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_plain)
}

pub(crate) fn parse(text: &str) -> Result<Path, Error> {
    let mut cursor = Cursor::new("path", text)?;
    let path = read(&mut cursor)?;
    match cursor.peek() {
        None => Ok(path),
        Some(_) => Err(cursor.error("expected '.', '[' or the end of the path")),
    }
}

pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Path, Error> {
    let start = *cursor;
    let first = match cursor.peek() {
        Some('.') => return Err(start.error("a path starts with a field name, not with a dot")),
        Some('[') => bracket(cursor)?,
        _ => Step::Field(name(cursor)?),
    };
    if !matches!(first, Step::Field(_)) {
        return Err(start.error("a path starts with a field name"));
    }
    let mut steps = Vec::with_capacity(4);
    steps.push(first);
    loop {
        if cursor.eat(".") {
            steps.push(Step::Field(name(cursor)?));
        } else if cursor.peek() == Some('[') {
            steps.push(bracket(cursor)?);
        } else {
            return Ok(Path::new(steps));
        }
        limits::check(steps.len(), limits::PATH_STEPS, "steps in a path")?;
    }
}

fn name(cursor: &mut Cursor<'_>) -> Result<Box<str>, Error> {
    match cursor.take_while(is_plain) {
        "" => Err(cursor.error("expected a field name")),
        name => Ok(name.into()),
    }
}

fn bracket(cursor: &mut Cursor<'_>) -> Result<Step, Error> {
    cursor.bump();
    cursor.skip_spaces();
    let start = *cursor;
    let quoted = text::quoted(cursor)?;
    let is_quoted = quoted.is_some();
    let word = quoted.unwrap_or_else(|| cursor.take_while(is_plain).into());
    cursor.skip_spaces();
    let step = if (is_quoted || !word.is_empty()) && (cursor.eat("==") || cursor.eat("=")) {
        Step::Where {
            key: word.into(),
            value: text::value(cursor, &BRACKETS)?.into(),
        }
    } else if is_quoted {
        Step::Field(word.into())
    } else if word.is_empty() {
        Step::Any
    } else {
        let problem = "expected [], [0], [key=value] or ['a.key']";
        Step::Index(word.parse().map_err(|_| start.error(problem))?)
    };
    cursor.expect("]", "expected ']'")?;
    Ok(step)
}

pub(crate) fn print(steps: &[Step]) -> String {
    let mut printed = String::with_capacity(32);
    for step in steps {
        let inside = match step {
            Step::Field(name) if is_plain_name(name) => {
                if !printed.is_empty() {
                    printed.push('.');
                }
                printed.push_str(name);
                continue;
            }
            Step::Field(name) => text::print_quoted(name),
            Step::Any => String::new(),
            Step::Index(index) => index.to_string(),
            Step::Where { key, value } => {
                let value = text::print_value(value, &BRACKETS);
                if is_plain_name(key) {
                    format!("{key}={value}")
                } else {
                    format!("{}={value}", text::print_quoted(key))
                }
            }
        };
        printed.extend(["[", &inside, "]"]);
    }
    printed
}
