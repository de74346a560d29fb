//! Just enough of WGSL's lexical grammar to measure a module before naga sees it.

/// A word, a number, or one other character.
#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(self) -> naga::Span {
        naga::Span::new(self.start as u32, (self.start + self.text.len()) as u32)
    }
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(c: char) -> bool {
    is_line_break(c) || matches!(c, ' ' | '\t' | '\u{200e}' | '\u{200f}')
}

fn is_in_word(c: char) -> bool {
    c == '_' || c.is_ascii_alphanumeric() || !(c.is_ascii() || is_blank(c))
}

/// The length of the block comment that `text` starts with. They nest.
fn block_comment_len(text: &str) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        match text.as_bytes().get(at..at + 2) {
            Some(b"/*") => (at, depth) = (at + 2, depth + 1),
            Some(b"*/") => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    at
}

/// Where a block comment starts that `source` leaves open.
pub(crate) fn unclosed_comment(source: &str) -> Option<usize> {
    let probe = format!("{source}\n;");
    let last = tokens(&probe).last();
    if last.is_some_and(|token| token.start > source.len()) {
        return None;
    }
    let end = last.map_or(0, |token| token.start + token.text.len());
    source[end..].find("/*").map(|at| end + at)
}

/// The tokens of `source`, without blanks and comments.
pub(crate) fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = source;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches(is_blank);
            if rest.starts_with("//") {
                rest = rest.trim_start_matches(|c| !is_line_break(c));
            } else if rest.starts_with("/*") {
                rest = &rest[block_comment_len(rest)..];
            } else {
                break;
            }
        }
        let first = rest.chars().next()?;
        let word = rest.len() - rest.trim_start_matches(is_in_word).len();
        let start = source.len() - rest.len();
        let text;
        (text, rest) = rest.split_at(word.max(first.len_utf8()));
        Some(Token { text, start })
    })
}
