//! Bounding how far names expand.
//!
//! naga copies a constant array wherever it is used and walks a struct wherever it is named, so
//! thirty short lines that each double the one before would exhaust memory inside its parser.

use rustc_hash::FxHashMap;

use super::report::error_at;
use super::tokens::{Token, tokens};
use crate::{Error, limits};

/// A `const`, `alias` or `struct`.
#[derive(Clone, Copy)]
struct Definition<'t, 's> {
    name: &'s str,
    is_struct: bool,
    /// What follows the `=`, or the members.
    body: &'t [Token<'s>],
}

impl<'t, 's> Definition<'t, 's> {
    /// The definition that `tokens` start with.
    fn parse(tokens: &'t [Token<'s>]) -> Option<Self> {
        let [keyword, name, rest @ ..] = tokens else {
            return None;
        };
        let (open, close) = match keyword.text {
            "const" | "alias" => ("=", ";"),
            "struct" => ("{", "}"),
            _ => return None,
        };
        // Stopping at the next keyword keeps this linear in text that lacks its terminators.
        let is_end = |token: &Token<'_>| [close, "const", "alias", "struct"].contains(&token.text);
        let rest = rest.split(is_end).next()?;
        let body = &rest[rest.iter().position(|token| token.text == open)? + 1..];
        Some(Self {
            name: name.text,
            is_struct: open == "{",
            body,
        })
    }
}

/// How many elements each name stands for; zero unless it is an array or a struct.
#[derive(Default)]
struct Sizes<'t, 's> {
    /// Module-scope definitions, which may come in any order, that have not been measured.
    pending: FxHashMap<&'s str, Definition<'t, 's>>,
    global: FxHashMap<&'s str, u64>,
    local: FxHashMap<&'s str, u64>,
}

impl<'t, 's> Sizes<'t, 's> {
    fn of_global(&mut self, name: &'s str) -> u64 {
        if let Some(definition) = self.pending.remove(name) {
            let size = self.measure(definition, Self::of_global);
            self.global.insert(name, size);
        }
        self.global.get(name).copied().unwrap_or(0)
    }

    fn of_any(&mut self, name: &'s str) -> u64 {
        self.of_global(name)
            .max(self.local.get(name).copied().unwrap_or(0))
    }

    fn measure(
        &mut self,
        definition: Definition<'t, 's>,
        size_of: fn(&mut Self, &'s str) -> u64,
    ) -> u64 {
        // Operators and built-in functions give no arrays, so the first word decides.
        let mut words = definition.body.iter().map(|token| token.text);
        let first = words.clone().find(|&word| word != "(").unwrap_or_default();
        if !definition.is_struct && first != "array" && size_of(self, first) == 0 {
            return 0;
        }
        let mut size = 1u64;
        while let Some(word) = words.next() {
            let is_member_name = word == "." || words.clone().next() == Some(":");
            if word == "." {
                words.next();
            }
            if !is_member_name {
                size = size.saturating_add(if word == "," { 1 } else { size_of(self, word) });
            }
        }
        size
    }
}

/// Refuses a module whose arrays and structs, written out at each use, are too many elements.
/// Call it on a large stack.
pub(super) fn check(source: &str) -> Result<(), Error> {
    let tokens: Vec<_> = tokens(source).collect();
    let scopes = || {
        tokens
            .iter()
            .enumerate()
            .scan(0usize, |depth, (at, token)| {
                match token.text {
                    "{" => *depth += 1,
                    "}" => *depth = depth.saturating_sub(1),
                    _ => {}
                }
                Some((token, *depth == 0, Definition::parse(&tokens[at..])))
            })
    };
    let mut sizes = Sizes::default();
    for (_, is_global, definition) in scopes() {
        if let (true, Some(definition)) = (is_global, definition) {
            sizes.pending.insert(definition.name, definition);
        }
    }
    let mut total = 0u64;
    for (token, is_global, definition) in scopes() {
        if token.text == "fn" {
            sizes.local = FxHashMap::default();
        }
        if let (false, Some(definition)) = (is_global, definition) {
            let size = sizes
                .measure(definition, Sizes::of_any)
                .max(sizes.of_any(definition.name));
            sizes.local.insert(definition.name, size);
        }
        total = total.saturating_add(sizes.of_any(token.text));
        if total > limits::EXPANDED_ELEMENTS {
            let message = format!(
                "constant arrays and structs, written out at each use, have more elements than the \
                 limit of {}; keep a large table in a `var<private>` or a buffer",
                limits::EXPANDED_ELEMENTS
            );
            return Err(error_at(source, token.span(), message));
        }
    }
    Ok(())
}
