//! Checks and edits on the source text, made before naga recurses over it.

use super::report::error_at;
use super::tokens::{Token, tokens};
use crate::{Error, limits};

/// The expression being read between one pair of brackets.
#[derive(Default)]
struct Level {
    /// Operators since the last comma. In a chain, each is one level of the tree.
    operators: u32,
    /// The depth of the operand being read.
    operand: u32,
    /// The deepest operand since the last comma.
    deepest_operand: u32,
    /// The deepest expression before the last comma.
    deepest_item: u32,
}

impl Level {
    fn depth(&self) -> u32 {
        (self.operators + self.operand.max(self.deepest_operand)).max(self.deepest_item)
    }
}

/// Bounds the depth of the syntax tree of each expression from above.
fn check_expression_depth(source: &str) -> Result<(), Error> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut previous = "";
    for token in tokens(source) {
        match token.text {
            ";" | "{" | "}" if outer.is_empty() => level = Level::default(),
            "(" | "[" => outer.push(std::mem::take(&mut level)),
            ")" | "]" => {
                let inner = level.depth();
                level = outer.pop().unwrap_or_default();
                level.operand = level.operand.max(inner) + 1;
            }
            "," | ";" => {
                level = Level {
                    deepest_item: level.depth(),
                    ..Level::default()
                }
            }
            "." => level.operand += 1,
            "=" if matches!(previous, "<" | ">" | "!" | "=") => {}
            "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<" | ">" | "!" | "~" | "=" => {
                level.operators += 1;
                level.deepest_operand = level.deepest_operand.max(level.operand);
                level.operand = 0;
            }
            _ => {}
        }
        previous = token.text;
        if level.depth().max(outer.len() as u32) > limits::EXPRESSION_DEPTH {
            return Err(expression_too_deep(source, token.span()));
        }
    }
    Ok(())
}

pub(super) fn expression_too_deep(source: &str, span: naga::Span) -> Error {
    let message = format!(
        "this ends a chain of more than {} operations, the limit on expression depth; \
         use a loop, or accumulate in a `var`",
        limits::EXPRESSION_DEPTH
    );
    error_at(source, span, message)
}

/// Bounds the nesting of blocks and the number and length of declarations.
fn check_blocks(source: &str) -> Result<(), Error> {
    // The depth of the current block, and that plus the `else if`s read so far; saved at each brace.
    let mut open: Vec<(u32, u32)> = Vec::new();
    let (mut base, mut depth) = (0, 0);
    let (mut declarations, mut body_tokens) = (0, 0);
    let mut previous = "";
    for token in tokens(source) {
        match token.text {
            "{" => {
                open.push((base, depth));
                depth += 1;
                base = depth;
            }
            "}" => (base, depth) = open.pop().unwrap_or_default(),
            "if" if previous == "else" => depth += 1,
            "if" | ";" => depth = base,
            "fn" | "var" | "const" | "override" | "struct" | "alias" | "const_assert"
                if open.is_empty() =>
            {
                declarations += 1;
            }
            _ => {}
        }
        previous = token.text;
        if depth > limits::BLOCK_DEPTH {
            let message = format!(
                "blocks and `else if`s nest deeper than the limit of {}; use a `switch` or a function",
                limits::BLOCK_DEPTH
            );
            return Err(error_at(source, token.span(), message));
        }
        body_tokens = if open.is_empty() { 0 } else { body_tokens + 1 };
        if body_tokens > limits::BODY_TOKENS {
            let message = format!(
                "this declaration has more tokens than the limit of {}; use loops or functions",
                limits::BODY_TOKENS
            );
            return Err(error_at(source, token.span(), message));
        }
        if declarations > limits::DECLARATIONS {
            let message = format!(
                "the module has more declarations than the limit of {}; split it",
                limits::DECLARATIONS
            );
            return Err(error_at(source, token.span(), message));
        }
    }
    Ok(())
}

/// Refuses text that would overflow the stack of naga's parser.
pub(super) fn check_limits(source: &str) -> Result<(), Error> {
    if source.len() > limits::SOURCE_BYTES {
        return Err(Error::Build(format!(
            "the source has {} bytes, more than the limit of {}; pass large tables as buffers",
            source.len(),
            limits::SOURCE_BYTES
        )));
    }
    check_expression_depth(source)?;
    check_blocks(source)
}

/// Blanks `subgroups` out of `enable` directives, moving nothing.
///
/// WGSL demands the directive, but naga has subgroups without it and rejects it.
pub(super) fn without_enable_subgroups(source: &str) -> String {
    let mut text = source.to_owned();
    let mut blank = |token: &Token<'_>| {
        let len = token.text.len();
        text.replace_range(token.start..token.start + len, &" ".repeat(len));
    };
    let mut tokens = tokens(source);
    while let Some(keyword) = tokens.next()
        && matches!(keyword.text, "enable" | "requires" | "diagnostic")
    {
        let mut list = Vec::new();
        let Some(end) = tokens.find(|&token| {
            list.push(token);
            token.text == ";"
        }) else {
            break;
        };
        list.pop();
        let is_subgroups = |item: &[Token<'_>]| {
            item[0].text == "subgroups" && item.get(1).is_none_or(|next| next.text == ",")
        };
        if keyword.text == "enable" && !list.is_empty() {
            let items = list.chunks(2);
            if items.clone().all(is_subgroups) {
                blank(&keyword);
                blank(&end);
            }
            items
                .filter(|item| is_subgroups(item))
                .flatten()
                .for_each(&mut blank);
        }
    }
    text
}
