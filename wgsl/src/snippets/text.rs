//! A module's text, put together from ours and the user's, and errors that point into the latter.

use std::fmt::Display;
use std::ops::Range;

use naga::{Scalar, Span};
use wycl_shaders::DType;

use super::names::RESERVED_PREFIX;
use crate::check::{dtype_of, error_at, tokens, unclosed_comment};
use crate::{Error, limits};

/// The text that a user gave for a parameter.
#[derive(Clone, Copy)]
pub(super) struct Snippet<'a> {
    parameter: &'static str,
    pub text: &'a str,
}

/// What a snippet must be, as far as that keeps it in its place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grammar {
    /// An expression, a type or a list of arguments.
    Expression,
    /// Statements or declarations.
    Statements,
}

impl<'a> Snippet<'a> {
    pub fn new(parameter: &'static str, text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self { parameter, text }
    }

    pub fn error(self, place: Range<usize>, message: impl Display) -> Error {
        // One past the start, since naga takes an empty span at zero for none.
        let span = Span::new(place.start as u32, place.end.max(place.start + 1) as u32);
        Error::Build(format!(
            "{}, {}",
            self.parameter,
            error_at(self.text, span, message)
        ))
    }

    /// Refuses what could end the function or the brackets around it, or swallow what follows.
    pub fn check_contained(self, grammar: Grammar) -> Result<(), Error> {
        if self.text.len() > limits::SOURCE_BYTES {
            return Err(Error::Build(format!(
                "{} has {} bytes, more than the limit of {}; pass large tables as arrays",
                self.parameter,
                self.text.len(),
                limits::SOURCE_BYTES
            )));
        }
        if let Some(start) = unclosed_comment(self.text) {
            return Err(self.error(start..start + 2, "this comment is never closed"));
        }
        let mut open = Vec::new();
        for token in tokens(self.text) {
            let problem = match token.text {
                ";" | "{" | "}" if grammar == Grammar::Expression => {
                    "has no place in an expression; put statements in a function in the preamble"
                }
                "(" | "[" | "{" => {
                    open.push(token);
                    continue;
                }
                ")" | "]" | "}" => match open.pop().map(|opener| (opener.text, token.text)) {
                    Some(("(", ")") | ("[", "]") | ("{", "}")) => continue,
                    _ => "closes no bracket of its kind",
                },
                "?" => "is not WGSL; write `select(if_false, if_true, condition)`",
                name if name.starts_with(RESERVED_PREFIX) => "has a prefix that is kept for wycl",
                _ => continue,
            };
            let place = token.start..token.start + token.text.len();
            return Err(self.error(place, format!("`{}` {problem}", token.text)));
        }
        match open.pop() {
            Some(token) => {
                let message = format!("this `{}` is never closed", token.text);
                Err(self.error(token.start..token.start + 1, message))
            }
            None => Ok(()),
        }
    }
}

/// Part of a snippet, in the text of a module.
#[derive(Clone)]
struct Piece<'a> {
    snippet: Snippet<'a>,
    part: Range<usize>,
    /// Where it starts in the module.
    start: usize,
    /// The end of our text around it, whose faults are its faults.
    reach: usize,
}

#[derive(Clone, Default)]
pub(super) struct Text<'a> {
    pub source: String,
    pieces: Vec<Piece<'a>>,
}

impl<'a> Text<'a> {
    pub fn push(&mut self, ours: &str) {
        self.source.push_str(ours);
    }

    /// Adds `part` of a snippet between our `before` and `after`.
    pub fn wrap_part(
        &mut self,
        before: &str,
        snippet: Snippet<'a>,
        part: Range<usize>,
        after: &str,
    ) {
        self.push(before);
        let start = self.source.len();
        self.push(&snippet.text[part.clone()]);
        // It may end in a line comment.
        self.push("\n");
        self.push(after);
        self.pieces.push(Piece {
            snippet,
            part,
            start,
            reach: self.source.len(),
        });
    }

    pub fn wrap(&mut self, before: &str, snippet: Snippet<'a>, after: &str) {
        self.wrap_part(before, snippet, 0..snippet.text.len(), after);
    }

    /// The first `len` bytes, for checking alone.
    pub fn up_to(&self, len: usize) -> Self {
        Self {
            source: self.source[..len].to_owned(),
            pieces: Vec::new(),
        }
    }

    /// Turns an error about the module into one about a snippet.
    pub fn blame(&self, error: Error) -> Error {
        let Error::BuildAt { place, message, .. } = error else {
            return error;
        };
        let mut pieces = self.pieces.iter();
        let Some(piece) = pieces
            .find(|piece| place.start < piece.reach)
            .or(self.pieces.last())
        else {
            return Error::Build(message);
        };
        let end = piece.snippet.text[piece.part.clone()].trim_end().len();
        let within = |at: usize| piece.part.start + at.saturating_sub(piece.start).min(end);
        (piece.snippet).error(
            within(place.start)..within(place.end),
            in_plain_words(&message),
        )
    }
}

/// One of naga's messages, without its numbering of the module and our names in it.
fn in_plain_words(message: &str) -> String {
    let cause = message.rsplit(" is invalid: ").next().unwrap_or(message);
    let mut plain = cause
        .replace(&format!("{RESERVED_PREFIX}Item"), "dtype")
        .replace(
            "Abstract types may only appear in constant expressions",
            "this literal does not have the type that is needed here",
        );
    for function in ["input", "starts", "combine", "neutral", "output"] {
        plain = plain.replace(&format!("`{RESERVED_PREFIX}{function}`"), "the snippet");
    }
    for scalar in [
        Scalar::BOOL,
        Scalar::I32,
        Scalar::U32,
        Scalar::F32,
        Scalar::I64,
        Scalar::U64,
        Scalar::F16,
        Scalar::F64,
    ] {
        let name = dtype_of(scalar).unwrap_or(DType::Bool).name();
        plain = plain
            .replace(&format!("Scalar({scalar:?})"), name)
            .replace(&format!("{scalar:?}"), name);
    }
    plain
}
