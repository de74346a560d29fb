//! Completes a kernel with the parts of the library that it names.

use std::collections::HashSet;

use super::library::Library;
use crate::{Aspect, PlanError, Target};

const ENABLE_F64: &str = "enable wgpu_f64;";

/// Appends to `kernel` the library's items that it uses and does not declare, and all that those
/// use. Enables `f64` if it occurs. The result is for [`parse`](super::parse).
///
/// The kernel must have the `params` of `common/launch.wgsl`, or its own `opaque_zero`.
pub fn link(kernel: &str, target: &Target) -> Result<String, PlanError> {
    let library = Library::new(target);
    let mut seen = HashSet::new();
    let mut previous = "";
    for (_, word) in words(kernel) {
        if matches!(previous, "fn" | "const" | "struct" | "alias") {
            seen.insert(word.to_owned());
        }
        previous = word;
    }
    let mut linked = String::new();
    let mut needs_f64 = false;
    let mut pending = vec![kernel.to_owned()];
    while let Some(text) = pending.pop() {
        for (_, word) in words(&text) {
            needs_f64 |= word == "f64";
            // Every name in the library has an underscore, and few others do.
            if word.contains('_') && !seen.contains(word) {
                seen.insert(word.to_owned());
                pending.extend(library.definition(word));
            }
        }
        linked += &text;
        linked.push('\n');
    }
    if needs_f64 && !target.aspects.has(Aspect::Fp64) {
        return Err(PlanError::MissingAspect {
            what: "arithmetic on f64 or c128".into(),
            aspect: Aspect::Fp64,
        });
    }
    if needs_f64 && !kernel.contains(ENABLE_F64) {
        linked = format!("{ENABLE_F64}\n{linked}");
    }
    Ok(linked)
}

/// The names and numbers outside line comments, and where each starts.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < bytes.len() {
            let start = at;
            while at < bytes.len()
                && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_')
            {
                at += 1;
            }
            if at > start {
                return Some((start, &text[start..at]));
            }
            at += match bytes[at..] {
                [b'/', b'/', ..] => text[at..].find('\n')?,
                _ => 1,
            };
        }
        None
    })
}

/// Appends `text` to `result`, leaving it to `replace` to append each name or number.
pub(super) fn rewrite(text: &str, result: &mut String, replace: impl Fn(&str, &mut String)) {
    let mut done = 0;
    for (start, word) in words(text) {
        result.push_str(&text[done..start]);
        replace(word, result);
        done = start + word.len();
    }
    result.push_str(&text[done..]);
}
