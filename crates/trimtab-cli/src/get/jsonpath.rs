//! Paths as kubectl's users spell them.

/// Rewrites `{.a.b}`, `.a.b`, `[*]`, `a.b\.c` and `[?(@.k=="v")]` as a field selector spells them.
/// Anything else is left for the path parser to accept or refuse.
pub(super) fn to_field_path(text: &str) -> String {
    let text = text.trim();
    let text = between(text, "{", "}").unwrap_or(text);
    let mut path = String::new();
    for piece in split_outside_brackets(text.strip_prefix('$').unwrap_or(text), '.') {
        let (field, mut brackets) = piece.split_at(piece.find('[').unwrap_or(piece.len()));
        if field.contains(['\\', '/']) {
            path += &format!("['{}']", field.replace(r"\.", "."));
        } else {
            path += if path.is_empty() { "" } else { "." };
            path += field;
        }
        while let Some((bracket, rest)) = brackets.split_once(']') {
            path += &rewrite_bracket(bracket);
            path.push(']');
            brackets = rest;
        }
        path += brackets;
    }
    path
}

/// `bracket` lacks its closing `]`.
fn rewrite_bracket(bracket: &str) -> String {
    let filter = between(bracket, "[?(@.", ")").and_then(|filter| filter.split_once("=="));
    match filter {
        Some((key, value)) => format!("[{}={}", key.trim(), value.trim().trim_matches(['"', '\''])),
        None if bracket == "[*" => "[".to_owned(),
        None => bracket.replace(r"\.", "."),
    }
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// Splits at each `separator` that is neither in square brackets nor after a backslash.
pub(super) fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut in_brackets, mut is_escaped) = (false, false);
    text.split(move |c| {
        if std::mem::take(&mut is_escaped) {
            return false;
        }
        match c {
            '\\' => is_escaped = true,
            '[' | ']' => in_brackets = c == '[',
            _ => {}
        }
        c == separator && !in_brackets
    })
}
