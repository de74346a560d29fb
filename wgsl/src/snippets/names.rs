//! Keeping the names of the snippets apart from those of their frame.

use rustc_hash::FxHashSet;

use crate::check::{Token, tokens};

/// The start of every name that the snippets' module declares, once it is joined to a frame.
pub(crate) const RESERVED_PREFIX: &str = "wycl_";

/// Words that the module needs in their usual meaning.
pub(super) const PREDECLARED: &[&str] = &[
    "all",
    "array",
    "bool",
    "f16",
    "f32",
    "f64",
    "function",
    "i16",
    "i32",
    "i64",
    "private",
    "read_write",
    "storage",
    "u16",
    "u32",
    "u64",
    "vec2",
];

/// The names that a valid module declares at its top level.
pub(super) fn declarations(source: &str) -> Vec<Token<'_>> {
    let (mut names, mut depth) = (Vec::new(), 0u32);
    let mut tokens = tokens(source);
    while let Some(token) = tokens.next() {
        match token.text {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            "fn" | "var" | "const" | "override" | "struct" | "alias" if depth == 0 => {
                let mut name = tokens.next();
                if name.is_some_and(|next| next.text == "<") {
                    name = tokens
                        .find(|next| next.text == ">")
                        .and_then(|_| tokens.next());
                }
                names.extend(name);
            }
            _ => {}
        }
    }
    names
}

/// Prefixes the names that a valid module declares, and the locals that hide them, wherever they are
/// not those of members or attributes.
pub(super) fn prefixed(source: &str) -> String {
    let names = declarations(source).into_iter().map(|name| name.text);
    let names: FxHashSet<_> = names
        .filter(|name| !name.starts_with(RESERVED_PREFIX))
        .collect();
    let mut text = String::with_capacity(2 * source.len());
    let (mut copied, mut previous, mut is_in_struct) = (0, "", false);
    let mut tokens = tokens(source).peekable();
    while let Some(token) = tokens.next() {
        match token.text {
            "struct" => is_in_struct = true,
            "}" => is_in_struct = false,
            _ => {}
        }
        let is_member = is_in_struct && tokens.peek().is_some_and(|next| next.text == ":");
        if names.contains(token.text) && !is_member && !matches!(previous, "." | "@") {
            text.extend([&source[copied..token.start], RESERVED_PREFIX, "user_"]);
            copied = token.start;
        }
        previous = token.text;
    }
    text + &source[copied..]
}

/// Whether a preamble has the directive `diagnostic(off, wycl.long_loops);`.
pub(super) fn vouches_for_loops(preamble: &str) -> bool {
    let directives = tokens(&preamble[..past_directives(preamble)]);
    let directives: String = directives.map(|token| token.text).collect();
    directives.contains("diagnostic(off,wycl.long_loops")
}

/// Where the declarations of a preamble start, after its directives.
pub(super) fn past_directives(preamble: &str) -> usize {
    let (mut end, mut tokens) = (0, tokens(preamble));
    while let Some("enable" | "requires" | "diagnostic") = tokens.next().map(|token| token.text)
        && let Some(last) = tokens.find(|token| token.text == ";")
    {
        end = last.start + 1;
    }
    end
}
