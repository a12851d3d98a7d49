//! A position in the text being parsed.

use crate::predicate::Predicate;
use crate::{Error, SyntaxError, limits};

/// The whitespace of Kubernetes' label selectors, which is ours too.
pub(super) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n')
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    language: &'static str,
    text: &'a str,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(language: &'static str, text: &'a str) -> Result<Self, Error> {
        limits::check(text.len(), limits::SELECTOR_BYTES, "bytes in a selector")?;
        Ok(Self {
            language,
            text,
            rest: text,
        })
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub(super) fn bump(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    pub(super) fn expect(&mut self, token: &str, problem: &'static str) -> Result<(), Error> {
        if self.eat(token) {
            return Ok(());
        }
        Err(self.error(problem))
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    pub(super) fn skip_spaces(&mut self) {
        self.take_while(is_space);
    }

    /// The text between an earlier position and this one.
    pub(super) fn since(&self, start: Self) -> &'a str {
        let taken = self.text.get(start.position()..self.position());
        taken.unwrap_or_default()
    }

    pub(super) fn at_term_end(&self) -> bool {
        matches!(self.peek(), None | Some(','))
    }

    /// Reads `=`, `==` or `!=`, and says whether it negates.
    pub(super) fn equality(&mut self) -> Option<bool> {
        let negated = self.eat("!=");
        (negated || self.eat("==") || self.eat("=")).then_some(negated)
    }

    /// Reads `(a,b)`. Every gap is a member, so `()` holds the empty string.
    pub(super) fn set(
        &mut self,
        member: impl Fn(&mut Self) -> Result<String, Error>,
    ) -> Result<Predicate, Error> {
        self.skip_spaces();
        self.expect("(", "expected '(' to open the set")?;
        let mut members = Vec::new();
        while members.len() <= limits::SET_VALUES {
            members.push(member(self)?);
            self.skip_spaces();
            if self.eat(")") {
                break;
            }
            self.expect(",", "expected ',' or ')' in the set")?;
        }
        Predicate::one_of(members)
    }

    pub(super) fn error(&self, problem: &'static str) -> Error {
        SyntaxError::new(self.language, self.text, self.position(), problem).into()
    }

    fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }
}
