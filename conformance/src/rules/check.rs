//! The check rules.
