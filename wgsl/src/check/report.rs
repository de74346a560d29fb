//! Build errors that point into the source.

use std::fmt::{Display, Write};

use naga::Span;

use crate::Error;

/// How many characters of a long line are shown on either side of the fault.
const CONTEXT: usize = 100;

/// A build error with the line, the column and the text at `span`.
pub(crate) fn error_at(source: &str, span: Span, message: impl Display) -> Error {
    let Some(range) = span.to_range() else {
        return Error::Build(message.to_string());
    };
    let start = source.floor_char_boundary(range.start);
    let (before, after) = source.split_at(start);
    let line = before.matches('\n').count() + 1;
    let before = before.rsplit('\n').next().unwrap_or_default();
    let after = after.lines().next().unwrap_or_default();
    let indent = before.chars().count();

    let shown: String = (before.chars().skip(indent.saturating_sub(CONTEXT)))
        .chain(after.chars().take(CONTEXT))
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    let marked = after.char_indices().take(CONTEXT);
    let marks = marked.take_while(|&(at, _)| at < range.len()).count();
    let shown = format!(
        "line {line}, column {}: {message}\n    {shown}\n    {}{}",
        indent + 1,
        " ".repeat(indent.min(CONTEXT)),
        "^".repeat(marks.max(1)),
    );
    Error::BuildAt {
        place: range,
        message: message.to_string(),
        shown,
    }
}

pub(super) fn parse_error(source: &str, error: &naga::front::wgsl::ParseError) -> Error {
    let mut message = error.message().to_owned();
    let labels = error.labels().map(|(_, label)| label);
    for detail in labels.chain(error.notes()) {
        if !message.contains(detail) {
            let _ = write!(message, "; {detail}");
        }
    }
    let mut spans = error.labels().map(|(span, _)| span);
    error_at(
        source,
        spans.find(Span::is_defined).unwrap_or_default(),
        message,
    )
}

/// An error and its causes on one line.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes
        .map(|cause| match cause.downcast_ref() {
            Some(naga::valid::ExpressionError::InvalidPointerType(_)) => {
                "this is no value: an array that is an argument needs an index, as in `x[0]`".into()
            }
            _ => cause.to_string(),
        })
        .collect::<Vec<_>>()
        .join(": ")
}
