//! Values and names inside field selectors, with their escapes.

use super::cursor::{Cursor, is_space};
use crate::Error;

/// The only characters that the server's grammar escapes.
const SERVER_SPECIAL: [char; 3] = ['\\', ',', '='];
const QUOTES: [char; 2] = ['\'', '"'];

/// Reads a value as the server does, up to the end of the term, if the server would accept it.
pub(super) fn server_value(cursor: &mut Cursor<'_>) -> Option<String> {
    let mut value = String::new();
    loop {
        value.push_str(cursor.take_while(|c| !SERVER_SPECIAL.contains(&c)));
        if cursor.at_term_end() {
            return Some(value);
        }
        cursor.eat("\\").then_some(())?;
        value.push(cursor.bump().filter(|c| SERVER_SPECIAL.contains(c))?);
    }
}

pub(super) fn print_server_value(value: &str) -> String {
    let mut printed = String::with_capacity(value.len());
    for c in value.chars() {
        if SERVER_SPECIAL.contains(&c) {
            printed.push('\\');
        }
        printed.push(c);
    }
    printed
}

/// Reads a value up to a comma or one of `brackets`, without the spaces around it.
pub(super) fn value(cursor: &mut Cursor<'_>, brackets: &[char]) -> Result<String, Error> {
    cursor.skip_spaces();
    if cursor.peek().is_some_and(|c| QUOTES.contains(&c)) {
        return Err(cursor.error(
            "values are not quoted: drop the quotes, or put a backslash before one that belongs",
        ));
    }
    let mut value = String::new();
    loop {
        let plain = cursor.take_while(|c| !SERVER_SPECIAL.contains(&c) && !brackets.contains(&c));
        match cursor.peek() {
            Some('\\') => {
                value.push_str(plain);
                value.push(escape(cursor)?);
            }
            Some('=') => return Err(cursor.error("write '=' in a value as '\\='")),
            _ => {
                value.push_str(plain.trim_end_matches(is_space));
                return Ok(value);
            }
        }
    }
}

/// Prints a value so that [`value`] reads it back, and the server either agrees or refuses it.
pub(super) fn print_value(value: &str, brackets: &[char]) -> String {
    print_escaped(value, |at, c| {
        SERVER_SPECIAL.contains(&c)
            || brackets.contains(&c)
            || c == ' ' && (at == 0 || at + 1 == value.len())
            || at == 0 && QUOTES.contains(&c)
    })
}

/// Reads a name in quotes, if one starts here.
pub(super) fn quoted(cursor: &mut Cursor<'_>) -> Result<Option<String>, Error> {
    let start = *cursor;
    let Some(quote) = cursor.peek().filter(|c| QUOTES.contains(c)) else {
        return Ok(None);
    };
    cursor.bump();
    let mut name = String::new();
    loop {
        name.push_str(cursor.take_while(|c| c != quote && c != '\\'));
        if cursor.peek() != Some('\\') {
            let closed = cursor.bump().map(|_| Some(name));
            return closed.ok_or_else(|| start.error("this quote is never closed"));
        }
        name.push(escape(cursor)?);
    }
}

pub(super) fn print_quoted(name: &str) -> String {
    format!("'{}'", print_escaped(name, |_, c| c == '\'' || c == '\\'))
}

fn escape(cursor: &mut Cursor<'_>) -> Result<char, Error> {
    let start = *cursor;
    cursor.bump();
    let escaped = if cursor.eat("u{") {
        let code = u32::from_str_radix(cursor.take_while(|c| c.is_ascii_hexdigit()), 16);
        code.ok()
            .and_then(char::from_u32)
            .filter(|_| cursor.eat("}"))
    } else {
        cursor.bump().filter(|&c| "\\,=()[]'\" ".contains(c))
    };
    escaped.ok_or_else(|| start.error("unknown escape: write a backslash as '\\\\'"))
}

fn print_escaped(text: &str, is_special: impl Fn(usize, char) -> bool) -> String {
    let mut printed = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if c.is_control() {
            printed.extend(c.escape_unicode());
        } else if is_special(at, c) {
            printed.extend(['\\', c]);
        } else {
            printed.push(c);
        }
    }
    printed
}
